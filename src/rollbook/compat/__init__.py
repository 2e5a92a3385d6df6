"""Drop-in replacements for existing loggers."""
