"""The range and the prior of a shaped term's unknown follow from its role, and from the rows."""

import numpy as np

from bayeslin.arrays import Array
from bayeslin.errors import InputError, TooFewRowsError
from bayeslin.summary.shapes import Unknown


def in_its_role(unknown: Unknown, role: str, x: Array) -> Unknown:
    """The unknown with the range and the prior of its role; x is distinct and in order."""
    if len(x) < 4:
        raise TooFewRowsError(f"{unknown.name} needs four distinct values or more. Add rows.")
    gaps, span = np.diff(x), float(x[-1] - x[0])
    spacing = float(np.median(gaps))
    sizes = span, max(span, float(np.abs(x).max()))
    if role == "scale":
        return unknown._replace(low=0.0, is_positive=True)
    if role == "share":
        return Unknown(
            unknown.name, (1.0,), low=0.0, high=1.0, log_prior=np.zeros_like, is_positive=True
        )
    if role == "width":  # uniform in its log
        return Unknown(
            unknown.name,
            (spacing, span),
            low=spacing,
            high=span,
            log_prior=lambda width: -np.log(width),
            is_positive=True,
        )
    if role == "period":  # uniform in frequency
        return Unknown(
            unknown.name,
            (2 * np.pi * span,),
            cycles=True,
            low=2 * spacing,
            high=2 * span,
            log_prior=lambda period: -2 * np.log(period),
            is_positive=True,
        )
    if role in ("place", "corner"):  # a corner needs two values on each side
        low, high = x[[0, -1] if role == "place" else [1, -2]].tolist()
        return Unknown(unknown.name, sizes, low=low, high=high, log_prior=np.zeros_like, places=x)
    if role == "gap":  # each is as likely as the next

        def log_prior(places: Array) -> Array:
            return -np.log(gaps[np.clip(np.searchsorted(x, places) - 1, 0, len(gaps) - 1)])

        return Unknown(
            unknown.name,
            sizes,
            low=float(x[0]),
            high=float(x[-1]),
            log_prior=log_prior,
            places=x[:-1] + gaps / 2,
            grain=spacing,
        )
    return unknown


def within(unknown: Unknown, low: float, high: float) -> Unknown:
    """With the user's bounds in place of its own, where those are given."""
    low = max(low, 0 if unknown.is_positive else -np.inf) if low > -np.inf else unknown.low
    high = high if high < np.inf else unknown.high
    if not low < high:
        raise InputError(
            f"The bounds of {unknown.name} leave no room. Without them it lies from "
            f"{unknown.low:g} to {unknown.high:g}, so give both ends."
        )
    return unknown._replace(low=low, high=high)
