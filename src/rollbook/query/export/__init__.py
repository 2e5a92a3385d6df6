"""Runs as pandas frames, Arrow streams and files."""
