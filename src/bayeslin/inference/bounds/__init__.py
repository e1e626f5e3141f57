"""Limits on coefficients, which truncate the prior and so the posterior."""
