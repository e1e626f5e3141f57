"""The functions and operators of a formula. Each takes the complex step, and so has a slope."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

_LORENTZ = 0.5346  # in a Voigt profile's width, to 0.02% (Olivero and Longbothum, 1977)
_LEAST_GAUSSIAN = 1e-8  # of the squared width, so that a pure Lorentzian does not divide by zero


def _exp(x: Any) -> Any:
    """A step is too small to turn the result, so the slow complex function is not needed."""
    return np.exp(x.real) * (1 + 1j * x.imag) if np.iscomplexobj(x) else np.exp(x)


def _power(base: Any, exponent: Any) -> Any:
    return base * base if type(exponent) is float and exponent == 2 else np.power(base, exponent)


def _condition(test: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """One or zero, and undefined if either side is."""

    def holds(left: Any, right: Any) -> Any:
        left, right = np.real(left), np.real(right)
        return np.where(np.isnan(left) | np.isnan(right), np.nan, test(left, right))

    return holds


def _either(left: Any, right: Any) -> Any:
    return np.where((np.abs(left) > 0) | (np.abs(right) > 0), 1.0, np.real(left + right))


def _both(left: Any, right: Any) -> Any:
    return np.where((left == 0) | (right == 0), 0.0, np.abs(np.sign(np.real(left * right))))


def _greater(one: Any, other: Any) -> Any:
    if not (np.iscomplexobj(one) or np.iscomplexobj(other)):
        return np.maximum(one, other)
    return np.where((np.real(one) < np.real(other)) | np.isnan(other), other, one)


def _boxcox(y: Any, power: Any) -> Any:
    logs = np.log(y)
    return np.where(power == 0, logs, np.expm1(power * logs) / np.where(power == 0, 1, power))


def _voigt(x: Any, width: Any, share: Any) -> Any:
    """The density with this full width at half height, of which a share is the Lorentzian's."""
    from scipy.special import wofz

    squared = (1 - _LORENTZ * share) ** 2 - ((1 - _LORENTZ) * share) ** 2
    unit = width * np.sqrt(
        (squared + _LEAST_GAUSSIAN) / (4 * math.log(2))
    )  # √2 of the Gaussian's sds
    along, up = x / unit, share * width / 2 / unit
    z = np.real(along) + 1j * np.real(up)
    faddeeva = wofz(z)
    height = faddeeva.real
    if np.iscomplexobj(along):  # the function is complex itself, so it takes the step by its slope
        slope = 2j / math.sqrt(math.pi) - 2 * z * faddeeva
        height = height + 1j * (slope * (np.imag(along) + 1j * np.imag(up))).real
    return height / (unit * math.sqrt(math.pi))


ELEMENTARY: dict[str, Callable[..., Any]] = {
    "I": lambda x: x,
    "abs": lambda x: x * np.sign(np.real(x)),
    "sqrt": np.sqrt,
    "exp": _exp,
    "expm1": np.expm1,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
}
# With their arguments. A function of the user's own may take the place of one of these.
FURTHER: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "max": (_greater, ("a", "b")),
    "min": (lambda one, other: -_greater(-one, -other), ("a", "b")),
    "boxcox": (_boxcox, ("y", "power")),
    "voigt": (_voigt, ("x", "width", "share")),
}
FUNCTIONS = {name: (function, ("x",)) for name, function in ELEMENTARY.items()} | FURTHER
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": _power,
    "<": _condition(np.less),
    "<=": _condition(np.less_equal),
    ">": _condition(np.greater),
    ">=": _condition(np.greater_equal),
    "==": _condition(np.equal),
    "!=": _condition(np.not_equal),
    "and": _both,
    "or": _either,
}
