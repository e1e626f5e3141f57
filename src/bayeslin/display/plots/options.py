"""Checks of the options that several kinds of picture take."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Integral
from typing import Any

from bayeslin.errors import InputError


def check_count(n: object, name: str = "n") -> int:
    """The option called `name` as a positive integer."""
    if not isinstance(n, Integral) or int(n) < 1:
        raise InputError(f"plot: {name} is {n!r}. Pass a whole number of at least 1.")
    return int(n)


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
