"""Numbers and arrays in strict JSON, which has no infinity and no NaN."""

import base64
import math
from typing import Any

import numpy as np

from bayeslin.arrays import Array

HUGE = 1e300  # a few such numbers can still be added
MOST_SQUARABLE = 1e154
MOST_EXPONENT = 700  # whose exp is still finite
_SLACK = 1e-9  # by which rounding may take a probability past 1
_FLOATS = {"float32": "<f4", "float64": "<f8"}


def packed(value: Any) -> Any:
    """A number or an array as nested lists, with "inf", "-inf" and "nan" as text."""
    array = np.asarray(value)
    if array.dtype.kind != "f" or np.isfinite(array).all():
        return array.tolist()
    return np.where(np.isfinite(array), array.astype(object), array.astype(str)).tolist()


def compact(value: Any) -> dict[str, Any]:
    """A bulky array as little-endian floats in Base64, which take half the room of digits."""
    kind = "float32" if np.asarray(value).dtype == np.float32 else "float64"
    array = np.asarray(value, _FLOATS[kind])
    return {"shape": array.shape, kind: base64.b64encode(array.tobytes()).decode()}


def as_bits(flags: Array) -> str:
    """Booleans in Base64, eight to a byte."""
    return base64.b64encode(np.packbits(flags).tobytes()).decode()


def from_bits(text: str, shape: list[int]) -> Array:
    """The inverse of `as_bits`."""
    bits = np.unpackbits(np.frombuffer(base64.b64decode(text), np.uint8))
    return bits[: math.prod(shape)].reshape(shape).astype(bool)


def indices(value: Any, count: int, *shape: int) -> Array:
    """An array of whole numbers from 0 to count - 1."""
    return between(0, count - 1, value, *shape).astype(np.intp)


def floats(value: Any, *shape: int) -> Array:
    """The array that was packed. It must have the shape, if one is given; -1 is any length."""
    if isinstance(value, dict):
        kind = "float32" if "float32" in value else "float64"
        value = np.frombuffer(base64.b64decode(value[kind]), _FLOATS[kind]).reshape(value["shape"])
    array = np.array(value, float)
    if shape and array.ndim != len(shape):
        if array.size:
            raise ValueError("an array has the wrong number of axes")
        array = array.reshape(shape)  # nested lists lose the axes after an empty one
    if any(wanted not in (-1, found) for wanted, found in zip(shape, array.shape, strict=False)):
        raise ValueError("an array has the wrong shape")
    return array


def finite(value: Any, *shape: int) -> Array:
    """As `floats`, with no infinity or NaN."""
    return between(-HUGE, HUGE, value, *shape)


def nonnegative(value: Any, *shape: int) -> Array:
    """As `finite`, for numbers such as variances."""
    return between(0, HUGE, value, *shape)


def squarable(value: Any, *shape: int) -> Array:
    """As `floats`, for numbers whose squares must not overflow."""
    return between(-MOST_SQUARABLE, MOST_SQUARABLE, value, *shape)


def shares(value: Any, *shape: int) -> Array:
    """As `floats`, for probabilities."""
    return between(0, 1 + _SLACK, value, *shape)


def between(low: float, high: float, value: Any, *shape: int) -> Array:
    """As `floats`, for numbers from low to high."""
    array = floats(value, *shape)
    if not ((low <= array) & (array <= high)).all():
        raise ValueError("a number is out of range")
    return array
