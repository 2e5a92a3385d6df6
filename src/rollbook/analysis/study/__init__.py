"""What is asked: the keys of a study, in Python and as a file."""
