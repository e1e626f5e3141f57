"""The range and the prior of a shaped term's unknown follow from its role, and from the rows."""

import numpy as np

from bayeslin.arrays import Array
from bayeslin.errors import InputError, TooFewRowsError
from bayeslin.summary.shapes import Unknown


def in_its_role(unknown: Unknown, role: str, x: Array) -> Unknown:
    """For the distinct values of the term's variable, in order."""
    if len(x) < 4:
        raise TooFewRowsError(f"{unknown.name} needs four distinct values or more. Add rows.")
    gaps, span = np.diff(x), float(x[-1] - x[0])
    spacing, sizes = float(np.median(gaps)), (span, max(span, float(np.abs(x).max())))
    if role == "scale":
        return unknown._replace(low=0.0, is_positive=True)
    if role == "share":
        return Unknown(unknown.name, (1.0,), False, 0.0, 1.0, np.zeros_like, True)
    if role == "width":  # uniform in its log
        return Unknown(
            unknown.name, (spacing, span), False, spacing, span, lambda w: -np.log(w), True
        )
    if role == "period":  # uniform in frequency
        period = Unknown(unknown.name, (2 * np.pi * span,), True, 2 * spacing, 2 * span)
        return period._replace(log_prior=lambda period: -2 * np.log(period), is_positive=True)
    if role in ("place", "corner"):  # a corner needs two values on each side
        low, high = x[[0, -1] if role == "place" else [1, -2]].tolist()
        return Unknown(unknown.name, sizes, False, low, high, np.zeros_like, places=x)
    if role == "gap":  # each is as likely as the next

        def log_prior(places: Array) -> Array:
            return -np.log(gaps[np.clip(np.searchsorted(x, places) - 1, 0, len(gaps) - 1)])

        step = Unknown(unknown.name, sizes, False, float(x[0]), float(x[-1]), log_prior)
        return step._replace(places=x[:-1] + gaps / 2, grain=spacing)
    return unknown


def within(unknown: Unknown, low: float, high: float) -> Unknown:
    """With the user's bounds in place of its own, where those are given."""
    low = max(low, 0 if unknown.is_positive else -np.inf) if low > -np.inf else unknown.low
    if not low < (high := high if high < np.inf else unknown.high):
        raise InputError(
            f"The bounds of {unknown.name} leave no room. Without them it lies from "
            f"{unknown.low:g} to {unknown.high:g}, so give both ends."
        )
    return unknown._replace(low=low, high=high)
