"""An Arrow array becomes a column, of the type that it declares."""

import json
import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bayeslin.arrays import Array, days_since_1970
from bayeslin.data.buffers import as_numpy, present
from bayeslin.data.columns import (
    LONG_INTEGER,
    Column,
    Dates,
    Labels,
    as_labels,
    label_of,
    relabelled,
)
from bayeslin.errors import InputError

INTERVAL = b"parquet interval"  # marks months, days and milliseconds as three 32-bit integers
_MONTH = 365.2425 / 12
_A_DAY = {"day": 1, "s": 86_400, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


class Described(NamedTuple):
    """An array with its field's metadata, in which pandas and polars say what Arrow cannot."""

    array: Any
    metadata: Mapping[bytes, bytes]


def from_arrow(given: Described, name: str, exact: bool) -> Column:
    """The column. If `exact`, whole numbers that floats would merge come as labels."""
    import pyarrow as pa

    array, metadata = given
    types = pa.types
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    extension, detail = (metadata.get(b"ARROW:extension:" + k, b"") for k in (b"name", b"metadata"))
    if isinstance(array, pa.ExtensionArray):
        extension, array = array.type.extension_name.encode(), array.storage
        detail = getattr(given.array.type, "__arrow_ext_serialize__", bytes)()
    kind = array.type
    if types.is_dictionary(kind):
        # polars lists a Categorical's levels as it met them, which is no order of the user's.
        declared = not any(key.startswith(b"_PL_CATEGORICAL") for key in metadata)
        levels = as_labels(from_arrow(Described(array.dictionary, {}), name, exact=True))
        return relabelled(_codes(array), levels, declared)
    if extension == b"pandas.period":
        return _periods(array, json.loads(detail)["freq"])
    if types.is_fixed_size_list(kind):
        cells = array.values.slice(array.offset * kind.list_size, len(array) * kind.list_size)
        matrix = _floats(cells).reshape(len(array), kind.list_size)
        return np.where(present(array)[:, None], matrix, np.nan) if array.null_count else matrix
    if types.is_interval(kind) or INTERVAL in metadata:
        return _intervals(array)
    if types.is_temporal(kind):
        counts = _floats(array.view(pa.int32() if kind.bit_width == 32 else pa.int64()))
        unit = getattr(kind, "unit", "ms" if kind.bit_width == 64 else "day")  # a date has none
        days = counts / _A_DAY[unit]
        moments = types.is_timestamp(kind) or types.is_date(kind)
        return Dates(days, getattr(kind, "tz", None) or "") if moments else days
    if types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind):
        values = _floats(array)
        if not exact or types.is_floating(kind) or not (np.abs(values) >= LONG_INTEGER).any():
            return values
    if types.is_null(kind):
        return np.full(len(array), np.nan)
    if types.is_nested(kind) and extension != b"pandas.interval":
        raise InputError(f"{name!r} holds {kind} values. Give numbers, text or dates.")
    if types.is_nested(kind):
        closed = json.loads(detail)["closed"]
        left = "[" if closed in ("left", "both") else "("
        right = "]" if closed in ("right", "both") else ")"
        ends = array.to_pylist()
        array = pa.array([e and f"{left}{e['left']}, {e['right']}{right}" for e in ends], "string")
    coded = array.dictionary_encode()
    labels = coded.dictionary.to_pylist()
    if types.is_fixed_size_binary(kind) and kind.byte_width == 16:
        labels = [uuid.UUID(bytes=label) for label in labels]
    return Labels(_codes(coded), tuple(map(label_of, labels)))


def _codes(coded: Any) -> Array:
    indices = coded.indices
    return np.where(present(indices), as_numpy(indices).astype(np.int32), np.int32(-1))


def _floats(array: Any) -> Array:
    """The numbers as floats, with NaN for nulls."""
    values = as_numpy(array if array.type == "double" else array.cast("double", False))
    return np.where(present(array), values, np.nan) if array.null_count else values


def _periods(ordinals: Any, frequency: str) -> Dates:
    import pandas as pd

    known = present(ordinals)
    periods = pd.PeriodIndex.from_ordinals(as_numpy(ordinals) * known, freq=frequency)
    return Dates(np.where(known, days_since_1970(periods.to_timestamp().to_numpy()), np.nan), "")


def _intervals(array: Any) -> Array:
    """In days, with a month of the mean length."""
    fine = array.type.byte_width == 16  # nanoseconds, and otherwise milliseconds
    layout = np.dtype("<i4,<i4,<i8" if fine else "<u4,<u4,<u4")
    parts = np.frombuffer(
        array.buffers()[1] or b"", layout, len(array), array.offset * layout.itemsize
    )
    days = parts["f0"] * _MONTH + parts["f1"] + parts["f2"] / _A_DAY["ns" if fine else "ms"]
    return np.where(present(array), days, np.nan)
