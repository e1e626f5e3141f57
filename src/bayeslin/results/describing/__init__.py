"""A fit in words and as an equation."""
