"""What is particular to a fit with a learned shape."""
