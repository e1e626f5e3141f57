"""The back ends: the coefficients and the noise level, given the hyperparameters."""
