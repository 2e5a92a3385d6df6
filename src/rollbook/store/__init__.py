"""The on-disk format, which nothing outside this package knows. docs/format.md describes it."""
