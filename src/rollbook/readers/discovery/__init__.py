"""Which of the files below a path make up which run."""
