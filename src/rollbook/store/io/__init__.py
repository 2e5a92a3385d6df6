"""Reading and writing a run's files, on a disk or in a bucket."""
