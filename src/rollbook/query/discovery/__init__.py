"""Finding the runs under some paths."""
