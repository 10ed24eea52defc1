"""Everything between a text and its verdict."""
