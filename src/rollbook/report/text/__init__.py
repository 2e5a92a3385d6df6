"""The words of a report, and how users' text is kept as text."""
