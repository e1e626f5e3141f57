"""Curves with a learned shape: their linear unknowns are eliminated, and the rest searched."""
