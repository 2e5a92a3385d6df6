"""A module for each tool whose logs can be read."""
