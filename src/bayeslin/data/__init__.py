"""Frames and files become batches of typed columns."""
