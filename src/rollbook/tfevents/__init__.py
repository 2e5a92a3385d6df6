"""TensorBoard's file format, for both writing and reading."""
