"""Whether to trust a fit: leave-one-out predictions, and tests on the residuals."""
