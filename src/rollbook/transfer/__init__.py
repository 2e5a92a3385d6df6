"""Moving runs between folders and machines."""
