"""Subsets that have no closed form, sampled jointly with the unknowns θ of their models."""
