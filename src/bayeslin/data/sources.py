"""Whatever the user passed as data becomes a source of batches."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from bayeslin.data.columns import Batch, Column, Kind, row_place, stored
from bayeslin.data.convert import convert
from bayeslin.errors import InputError, listed, unknown

Wanted = Mapping[str, Kind | None]
"""The columns to read, each with the kind it must have, or None to take it as it comes."""


class Source(ABC):
    """A table that is read in batches. Only a `repeatable` one can be read twice."""

    names: tuple[str, ...]
    repeatable = True

    @abstractmethod
    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        """The wanted columns, a batch at a time."""

    def require(self, wanted: Wanted) -> None:
        """Refuse a wanted column that is absent or is there twice."""
        times = Counter(self.names)
        for name in wanted:
            if not times[name]:
                raise InputError(unknown("column", name, self.names))
            if times[name] > 1:
                raise InputError(f"{times[name]} columns are named {name!r}. Rename all but one.")


class InMemory(Source):
    """A pandas frame or a mapping of arrays. A single value stands for every row."""

    def __init__(self, table: Any) -> None:
        self._table = table
        keys = list(table.keys())
        self.names = tuple(map(str, keys))
        self._keys = dict(zip(self.names, keys, strict=True))

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        """The whole table as one batch, sharing the caller's memory."""
        self.require(wanted)
        given = {name: self._table[self._keys[name]] for name in wanted}
        columns = {name: convert(given[name], name, wanted[name], row_place) for name in wanted}
        lengths = {n: stored(c).shape[0] for n, c in columns.items() if not _single(given[n])}
        if len(set(lengths.values())) > 1:
            found = listed(f"{name!r} has {length:,}" for name, length in lengths.items())
            raise InputError(f"The columns differ in length: {found}. Give one value per row.")
        size = next(iter(lengths.values())) if lengths else self._length()
        if size != 1:
            everywhere = np.zeros(size if len(lengths) < len(columns) else 0, np.intp)
            columns = {n: c if n in lengths else c[everywhere] for n, c in columns.items()}
        yield Batch(columns, size)

    def _length(self) -> int:
        if not isinstance(self._table, Mapping):
            return len(self._table)
        return next((np.shape(v)[0] for v in self._table.values() if not _single(v)), 1)


def _single(value: object) -> bool:
    return isinstance(value, str) or not (
        hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    )


class ArrowStream(Source):
    """Anything with the Arrow stream interface: polars, pyarrow, DuckDB."""

    def __init__(self, table: Any) -> None:
        import pyarrow as pa

        self._open = partial(pa.RecordBatchReader.from_stream, table)
        self._unread = self._open()
        self.names = tuple(self._unread.schema.names)
        self.repeatable = hasattr(type(table), "shape")

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        """The stream's batches, joined where they are small."""
        self.require(wanted)
        reader, self._unread = self._unread or self._open(), None
        return arrow_batches((batch.select(list(wanted)) for batch in reader), wanted, row_place)


def arrow_batches(
    records: Iterator[Any], wanted: Wanted, place: Callable[[int], str]
) -> Iterator[Batch]:
    """Arrow record batches as our batches, of about 16 MB each."""
    kinds = dict(wanted)
    first = 0
    for table in _gathered(records):
        here = partial(_shifted, place, first)
        columns: dict[str, Column] = {
            name: convert(table[name], name, kinds[name], here) for name in kinds
        }
        yield Batch(columns, table.num_rows, here)
        first += table.num_rows


def _shifted(place: Callable[[int], str], first: int, row: int) -> str:
    return place(first + row)


def _gathered(records: Iterator[Any]) -> Iterator[Any]:
    import pyarrow as pa

    waiting, size = [], 0
    for record in records:
        waiting.append(record)
        size += record.nbytes
        if size >= 2**24:
            yield pa.Table.from_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)


def open_source(data: Any) -> Source:
    """The source for a frame, a mapping, an Arrow stream or a path."""
    if isinstance(data, Source):
        return data
    if isinstance(data, Mapping) or (hasattr(data, "iloc") and hasattr(data, "columns")):
        return InMemory(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return InMemory({name: data[name] for name in data.dtype.names})
    if isinstance(data, str | os.PathLike):
        import pyarrow as pa
        from pyarrow import csv

        try:
            options = csv.ConvertOptions(strings_can_be_null=True)
            return ArrowStream(csv.read_csv(os.fspath(data), convert_options=options))
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"Cannot read {data}: {error}") from None
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        return ArrowStream(data)
    raise InputError(
        f"The data are a {type(data).__name__}, which has no column names. Pass a data frame, "
        'a path, or a mapping such as {"x": x, "y": y}.'
    )
