"""Fits to several transforms of one response, weighed and averaged."""
