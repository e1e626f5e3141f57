"""Whatever the user passed as data becomes a source of batches."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bayeslin.data.alignment import aligned, labels_of
from bayeslin.data.arrow import ArrowStream
from bayeslin.data.columns import Batch, row_place, stored
from bayeslin.data.convert import convert
from bayeslin.data.options import File
from bayeslin.data.partitions import Partitions
from bayeslin.data.source import Source, Wanted
from bayeslin.errors import InputError, listed


class InMemory(Source):
    """A pandas or polars frame, or a mapping of arrays. A single value stands for every row."""

    def __init__(self, table: Any) -> None:
        self._table = table
        keys = list(table.keys() if isinstance(table, Mapping) else table.columns)
        self.names = tuple(map(str, keys))
        self._keys = dict(zip(self.names, keys, strict=True))

    def batches(self, wanted: Wanted, written: bool = False) -> Iterator[Batch]:
        """The whole table as one batch, sharing the caller's memory."""
        self.require(wanted)
        given = {name: self._table[self._keys[name]] for name in wanted}
        if isinstance(self._table, Mapping) and (labels := self.labels(wanted)) is not None:
            given = _by_label(given, labels)
        columns = {name: convert(given[name], name, wanted[name], row_place) for name in wanted}
        lengths = {n: stored(c).shape[0] for n, c in columns.items() if not _single(given[n])}
        if len(set(lengths.values())) > 1:
            found = listed(f"{name!r} has {length:,}" for name, length in lengths.items())
            raise InputError(f"The columns differ in length: {found}. Give one value per row.")
        size = next(iter(lengths.values())) if lengths else self._length()
        if size != 1:
            everywhere = np.zeros(size if len(lengths) < len(columns) else 0, np.intp)
            columns = {n: c if n in lengths else c[everywhere] for n, c in columns.items()}
        headings = {
            name: tuple(map(str, getattr(value, "column_names", value.columns)))
            for name, value in given.items()
            if hasattr(type(value), "columns")
        }
        yield Batch(columns, size, headings=headings)

    def labels(self, wanted: Wanted) -> Any:
        """A frame's index, or that of the first series among a mapping's wanted columns."""
        if isinstance(self._table, Mapping):
            used = (self._table[key] for name, key in self._keys.items() if name in wanted)
            return next((labels for labels in map(labels_of, used) if labels is not None), None)
        return labels_of(self._table)

    def _length(self) -> int:
        if not isinstance(self._table, Mapping):
            return len(self._table)
        return next((np.shape(v)[0] for v in self._table.values() if not _single(v)), 1)


def _by_label(given: dict[str, Any], labels: Any) -> dict[str, Any]:
    """A mapping's series in one order. Beside plain arrays they must be in that order already."""
    found = {name: aligned(value, labels, name) for name, value in given.items()}
    moved = [name for name in given if found[name] is not given[name]]
    plain = [
        name for name, value in given.items() if not (_single(value) or hasattr(value, "iloc"))
    ]
    longer = [name for name in moved if len(given[name]) != len(labels)]
    if longer or (moved and plain):
        raise InputError(
            f"{(longer or moved)[0]!r} has another index than the first series among the columns, "
            "so there is no telling which values make a row. Put the columns in one data frame."
        )
    return found


def _single(value: object) -> bool:
    return isinstance(value, str) or not (
        hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    )


def open_source(data: Any, named: Sequence[str] = ()) -> Source:
    """The source for a frame, a mapping, an Arrow stream, a path or a Dask frame.

    `named` are columns that it is known to need, which choose among a file's tables.
    """
    if isinstance(data, Source):
        return data
    if hasattr(data, "npartitions") and hasattr(data, "columns"):
        return Partitions.of_frame(data, open_source)
    if isinstance(data, Mapping) or (
        (hasattr(data, "iloc") or hasattr(data, "to_struct")) and hasattr(data, "columns")
    ):
        return InMemory(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return InMemory({name: data[name] for name in data.dtype.names})
    if isinstance(data, str | os.PathLike | File):
        from bayeslin.data.files import open_files  # which data in memory need not wait for

        return open_files(data if isinstance(data, File) else File(data), named)
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        return ArrowStream(data)
    if hasattr(type(data), "collect"):
        raise InputError("The data are a query that has not been run. Pass its .collect().")
    raise InputError(
        f"The data are a {type(data).__name__}, which has no column names. Pass a data frame, "
        'a path, or a mapping such as {"x": x, "y": y}.'
    )
