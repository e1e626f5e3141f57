"""The groups that some columns' values make of the rows."""

import re
from collections.abc import Hashable, Mapping

import numpy as np

from bayeslin.arrays import Array, numbered
from bayeslin.data.columns import (
    LONG_INTEGER,
    Column,
    Labels,
    date_text,
    kind_of,
    sorted_levels,
    stored,
)
from bayeslin.errors import InputError


def grouped(columns: Mapping[str, Column]) -> tuple[Array, dict[str, Column]]:
    """Each row's group, numbered from 0 in the order of the keys, and a row for each group."""
    codes, *others = (_ranks(name, column) for name, column in columns.items())
    for ranks in others:
        codes = numbered(codes * (ranks.max() + 1) + ranks)[1].astype(np.int64)
    rows = np.empty(codes.max() + 1, np.intp)
    rows[codes] = np.arange(len(codes))
    return codes, {name: column[rows] for name, column in columns.items()}


def _ranks(name: str, column: Column) -> Array:
    """Each row's place among the column's distinct values, with gaps last."""
    if kind_of(column) == "matrix":
        raise InputError(f"by= takes plain columns, and {name!r} is a matrix.")
    if not isinstance(column, Labels):
        return np.unique(stored(column), return_inverse=True)[1].astype(np.int64)
    levels = column.levels if column.declared else sorted_levels(set(column.levels))
    codes = column.coded_as(levels).astype(np.int64)
    return numbered(np.where(codes < 0, len(levels), codes))[1].astype(np.int64)


def keys_of(columns: Mapping[str, Column]) -> list[Hashable]:
    """Each row's key: its value, or for several columns a tuple of them. A gap is None."""
    each = [_values(column) for column in columns.values()]
    return each[0] if len(each) == 1 else list(zip(*each, strict=True))


def _values(column: Column) -> list[Hashable]:
    if not isinstance(column, Labels):
        as_key = date_text if kind_of(column) == "date" else _whole_as_int
        return [as_key(value) if value == value else None for value in stored(column).tolist()]
    levels = column.levels
    values: list[Hashable] = list(levels)
    if set(levels) <= {"False", "True"}:
        values = [level == "True" for level in levels]
    elif all(re.fullmatch("-?[1-9][0-9]*|0", level) for level in levels) and any(
        abs(int(level)) >= LONG_INTEGER for level in levels
    ):
        values = list(map(int, levels))  # they came as labels because floats would merge them
    return [values[code] if code >= 0 else None for code in column.codes.tolist()]


def _whole_as_int(value: float) -> Hashable:
    return int(value) if value % 1 == 0 else value
