"""A seeded campaign of faults, judged by a model of the calls that were acknowledged."""
