"""A run's algorithm, environment and seed, where its files do not state them."""
