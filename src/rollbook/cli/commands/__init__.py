"""One module per command, named after it, each with a function `command`.

Heavy packages are imported inside that function, so that `--help` and `ls` stay quick.
"""
