"""From clues to each run's algo, env, seed and variant, in one pass over the whole folder."""
