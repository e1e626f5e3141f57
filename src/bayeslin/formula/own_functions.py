"""The user's own functions in a formula: their values, checked, and their slopes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.errors import InputError
from bayeslin.formula.tree import Node

_SAME = 1e-9  # relative; vectorised code may round a row differently in another batch
_STEPS = 0.5 ** np.arange(3, 44)  # as shares of the argument
_LEAST_ARGUMENT = 1e-3  # so that there are steps at zero too
_ROUNDING = 1e-15  # of a function's value, relative to it
_RULED_OUT = 1e300  # an error above any real one, and below that of a step that gives NaN


def call_own(node: Node, function: Callable[..., Any], values: list[Any]) -> Array:
    """The function at its arguments' values; (rows,) or (rows, columns)."""
    if any(np.ndim(value) == 3 for value in values):  # at many values of an equation's unknowns
        shape = np.broadcast_shapes(*map(np.shape, values))
        flat = [np.broadcast_to(v, shape).ravel() if np.ndim(v) else v for v in values]
        return call_own(node, function, flat).reshape(shape)
    if any(np.iscomplexobj(value) for value in values):
        return _with_complex_step(node, function, values)
    whole: list[Any] = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
    rows = next((len(value) for value in values if np.ndim(value)), 1)
    try:
        result = np.asarray(function(*whole), float)
    except TypeError as error:
        if "scalar" not in str(error):
            raise
        raise InputError(
            f"{node.value}() is given whole arrays, and takes only single numbers. Write it with "
            "NumPy's functions, such as numpy.exp for math.exp."
        ) from error
    if result.ndim not in (1, 2) or len(result) != rows:
        raise InputError(
            f"{node.text} gave an array of shape {result.shape} for {rows:,} rows. "
            "It must give one value, or one row of values, for each row."
        )
    if rows > 2 and not _is_row_by_row(function, whole, result):
        raise InputError(
            f"{node.text} gives a row other values when the rows around it change, so "
            "predictions would use another basis. Fix its centres or scale in advance."
        )
    return result


def _is_row_by_row(function: Callable[..., Any], values: list[Any], result: Array) -> bool:
    """Whether two of the rows, taken alone, get the same `result` as among the others."""
    pair = [len(result) // 3, len(result) - 1]
    alone = np.asarray(function(*(v[pair] if np.ndim(v) else v for v in values)), float)
    expected = result[pair]
    slack = _SAME * np.abs(np.nan_to_num(expected)).max(initial=0)
    return alone.shape == expected.shape and np.allclose(
        alone, expected, rtol=0, atol=slack, equal_nan=True
    )


def _with_complex_step(node: Node, function: Callable[..., Any], values: list[Any]) -> Array:
    """f(x) + i·Σ hⱼ·∂f/∂xⱼ, for the arguments xⱼ + i·hⱼ.

    A user's function may not take complex numbers, so its slope comes from differences.
    Steps halve from the size of the argument down, and each row keeps the fourth-order estimate
    that changed least from the one before, after allowing for rounding. SciPy's `derivative` stops
    at the first steps that agree, and so gives a narrow bump far from zero no slope.
    """
    real = [np.real(value) for value in values]
    result = call_own(node, function, real).astype(complex)
    shape = (-1,) + (1,) * (result.ndim - 1)

    def at_each(index: int, points: Array) -> Array:
        arguments = ([*real[:index], point, *real[index + 1 :]] for point in points)
        return np.array([call_own(node, function, each) for each in arguments])

    for index, value in enumerate(values):
        if not np.iscomplexobj(value):
            continue
        x = value.real
        steps = np.maximum(np.abs(x), _LEAST_ARGUMENT) * _STEPS[:, None]
        above, below = at_each(index, x + steps), at_each(index, x - steps)
        width = np.array([((x + h) - (x - h)).reshape(shape) for h in steps])
        central = (above - below) / width
        extrapolated = (4 * central[1:] - central[:-1]) / 3
        size = np.abs(above) + np.abs(below)
        # A step so wide that it leaves a bump altogether agrees with the next, on nothing.
        is_too_wide = np.abs(above + below - 2 * result.real) > 0.1 * size
        error = np.abs(np.diff(extrapolated, axis=0)) + (_ROUNDING * size / width)[2:]
        error += np.where(is_too_wide[:-2], _RULED_OUT, 0)
        best = np.nan_to_num(error, nan=np.inf).argmin(axis=0)[None]
        result += 1j * value.imag.reshape(shape) * np.take_along_axis(extrapolated[1:], best, 0)[0]
    return result
