"""Checks of the plain arguments that questions take."""

from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.errors import InputError


def checked_count(n: int) -> int:
    """A number of draws."""
    if not isinstance(n, int | np.integer) or n < 0:
        raise InputError(f"The number of draws must be a whole number, not {n!r}.")
    return int(n)


def floats_of(given: Any, what: str) -> Array:
    """Numbers, of any shape."""
    try:
        return np.asarray(given, float)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be numbers, not {given!r:.60}.") from None


def generator(seed: Any) -> np.random.Generator:
    """The random numbers that a seed stands for."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(
            f"The seed must be a whole number, zero or more, or a NumPy Generator, not {seed!r}."
        ) from None
