"""Exact Bayesian linear regression: which model, what coefficients, and how sure."""

from bayeslin.errors import InputError, TooFewRowsError
from bayeslin.fitting import fit
from bayeslin.inference.noise import Student
from bayeslin.inference.priors import ARD, Flat, HyperG, Normal, Ridge, Zellner, ZellnerSiow
from bayeslin.results.estimate import Estimate
from bayeslin.results.fit import Fit
from bayeslin.results.note import Note

__version__ = "0.1.0"

__all__ = [
    "ARD",
    "Estimate",
    "Fit",
    "Flat",
    "HyperG",
    "InputError",
    "Normal",
    "Note",
    "Ridge",
    "Student",
    "TooFewRowsError",
    "Zellner",
    "ZellnerSiow",
    "fit",
]
