"""Numbers and arrays in strict JSON, which has no infinity and no NaN."""

import base64
import math
from typing import Any

import numpy as np

from bayeslin.arrays import Array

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
    if shape and array.size and array.ndim != len(shape):
        raise ValueError("an array has the wrong number of axes")
    array = array.reshape(shape) if shape and not array.size and array.ndim != len(shape) else array
    if any(wanted not in (-1, found) for wanted, found in zip(shape, array.shape, strict=False)):
        raise ValueError("an array has the wrong shape")
    return array


def finite(value: Any, *shape: int) -> Array:
    """The same, for an array that holds only ordinary numbers."""
    return between(-1e300, 1e300, value, *shape)


def squarable(value: Any, *shape: int) -> Array:
    """The same, for an array whose squares must not overflow."""
    return between(-1e154, 1e154, value, *shape)


def shares(value: Any, *shape: int) -> Array:
    """The same, for probabilities, which rounding can take just past 1."""
    return between(0, 1 + 1e-9, value, *shape)


def between(low: float, high: float, value: Any, *shape: int) -> Array:
    """The same, for an array with these limits."""
    if not ((low <= (array := floats(value, *shape))) & (array <= high)).all():
        raise ValueError("a number is out of range")
    return array
