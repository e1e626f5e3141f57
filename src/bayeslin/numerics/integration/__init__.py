"""Integrals over the few unknowns that have no closed form: scales, correlations, periods.

One grid rule serves up to three of them, and one adaptive sampler serves the rest.
"""

from bayeslin.numerics.integration.accuracy import Accuracy, ConvergenceError
from bayeslin.numerics.integration.hyperparameter import Hyperparameter, Theta
from bayeslin.numerics.integration.integrate import GRID_DIMENSIONS, Latent, integrate, maximise
from bayeslin.numerics.integration.rule import Axis, Rule

__all__ = [
    "GRID_DIMENSIONS",
    "Accuracy",
    "Axis",
    "ConvergenceError",
    "Hyperparameter",
    "Latent",
    "Rule",
    "Theta",
    "integrate",
    "maximise",
]
