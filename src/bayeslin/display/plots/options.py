"""Checks of the options that several kinds of picture take."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from bayeslin.errors import InputError


def check_count(n: object, name: str = "n") -> int:
    """The option called `name` as a positive integer."""
    if not isinstance(n, Integral) or int(n) < 1:
        raise InputError(f"plot: {name} is {n!r}. Pass a whole number of at least 1.")
    return int(n)


def check_level(level: Any) -> float:
    """The option `level` as a probability."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"plot: level is {level!r}. Pass a probability, such as 0.95.")
    return float(level)


def check_range(limits: Any, convert: Callable[[Any], float] = float) -> tuple[float, float]:
    """The option `limits` as two finite, increasing numbers."""
    try:
        low, high = map(convert, limits)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise InputError(
            f"plot: limits holds {limits!r}. Pass a range as (low, high), finite and increasing."
        )
    return low, high


def range_for_each(limits: Any) -> tuple[Any, Any]:
    """The option `limits` of a map, which is one range for both axes or a range for each."""
    is_pair = isinstance(limits, tuple | list | np.ndarray) and len(limits) == 2
    if is_pair and np.ndim(limits[0]):
        return limits[0], limits[1]
    return limits, limits
