"""The HTML pages, and their tables as LaTeX."""
