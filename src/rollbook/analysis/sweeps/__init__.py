"""Searches over settings, tuned methods and ablations."""
