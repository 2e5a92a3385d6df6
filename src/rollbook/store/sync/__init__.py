"""Bringing one copy of a store up to date with another."""
