"""Tables of results, for a page and for LaTeX."""
