"""From a run's points to curves and scores."""
