"""Follows the runs as they appear, grow and end."""
