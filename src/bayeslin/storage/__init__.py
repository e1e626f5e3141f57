"""Fits as JSON files, with no code and no rows in them."""
