"""Exact Bayesian linear regression: which model, what coefficients, and how sure."""

from bayeslin.api import Fit
from bayeslin.data.options import File
from bayeslin.errors import InputError, TooFewRowsError
from bayeslin.fitting import fit, load
from bayeslin.fitting_many import fit_many
from bayeslin.many import Fits
from bayeslin.model.noise import AR1, Robust, Spread, Student
from bayeslin.model.priors import ARD, Flat, HyperG, Normal, Ridge, Zellner, ZellnerSiow
from bayeslin.numerics.integration import Accuracy
from bayeslin.results.checks.loo import Loo
from bayeslin.results.estimate import Estimate
from bayeslin.results.note import Note

__version__ = "0.1.0"

__all__ = [
    "AR1",
    "ARD",
    "Accuracy",
    "Estimate",
    "File",
    "Fit",
    "Fits",
    "Flat",
    "HyperG",
    "InputError",
    "Loo",
    "Normal",
    "Note",
    "Ridge",
    "Robust",
    "Spread",
    "Student",
    "TooFewRowsError",
    "Zellner",
    "ZellnerSiow",
    "fit",
    "fit_many",
    "load",
]
