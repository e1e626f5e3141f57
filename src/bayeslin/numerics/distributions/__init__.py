"""One-dimensional distributions, a vector at a time."""
