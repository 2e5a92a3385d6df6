"""The on-disk format, which nothing outside this package knows. See docs/reference/file-format.md."""
