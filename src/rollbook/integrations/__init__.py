"""One module per framework. Each imports its framework, so none is imported here."""
