"""One module per command, named after it, each with a function `command`.

`--help` and shell completion import them all, so whatever loads numpy is imported inside a function.
"""
