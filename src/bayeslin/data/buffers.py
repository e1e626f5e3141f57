"""Arrow arrays to NumPy and back, by their buffers.

Arrow's own conversions import pandas, which takes longer than the command's whole run.
"""

from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import Labels


def as_numpy(array: Any) -> Array:
    """Numbers or truth values, with whatever happens to lie under a null."""
    import pyarrow as pa

    if pa.types.is_boolean(array.type):
        return _bits(array, 1)
    kind = np.dtype(str(array.type))  # the integers and "double" have the same names in both
    if not len(array):
        return np.empty(0, kind)
    return np.frombuffer(array.buffers()[1], kind, len(array), kind.itemsize * array.offset)


def present(array: Any) -> Array:
    """Which values are not null."""
    return _bits(array, 0) if array.null_count else np.ones(len(array), bool)


def _bits(array: Any, buffer: int) -> Array:
    if not len(array):
        return np.empty(0, bool)
    bits = np.unpackbits(np.frombuffer(array.buffers()[buffer], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def at(values: Any, positions: Array) -> Any:
    """Some rows of an Arrow array or table."""
    import pyarrow as pa

    buffer = pa.py_buffer(np.ascontiguousarray(positions, np.int64))
    return values.take(pa.Array.from_buffers(pa.int64(), len(positions), [None, buffer]))


def characters(text: Any) -> tuple[Array, Array]:
    """The bytes of an array of strings, and the offsets at which the strings begin and end."""
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return np.frombuffer(data or b"\0", np.uint8), ends


def strings(data: bytes | Array, offsets: Array) -> Any:
    """The inverse of `characters`."""
    import pyarrow as pa

    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def matching(text: Any, pattern: str) -> Array:
    """Which strings match a pattern from end to end, in any case and but for padding."""
    from pyarrow import compute

    return as_numpy(compute.match_substring_regex(text, rf"(?is)^\s*(?:{pattern})\s*$"))


def distinct(text: Any) -> Labels:
    """Strings without nulls as codes into the different ones, in order of appearance."""
    coded = text.dictionary_encode()
    return Labels(as_numpy(coded.indices), tuple(coded.dictionary.to_pylist()))
