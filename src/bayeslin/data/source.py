"""A table that is read in batches."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bayeslin.data.columns import Batch, Column, Labels, Request, has_values, kind_of
from bayeslin.errors import InputError, unknown

Wanted = Mapping[str, Request]
"""The columns to read, each with what is asked of it."""


class Source(ABC):
    """A table that is read in batches. Only a `repeatable` one can be read twice."""

    names: tuple[str, ...]
    repeatable = True
    files: tuple[str, ...] = ()  # their names, without their folders

    def labels(self, wanted: Wanted) -> Any:
        """The pandas labels of its rows, if it has any."""
        return None

    @abstractmethod
    def batches(self, wanted: Wanted, written: bool = False) -> Iterator[Batch]:
        """The wanted columns, a batch at a time. A file can add all its cells as `written`."""

    def addresses(self) -> dict[str, str]:
        """Each column's heading, under a name by which it can be asked for."""
        return {name: name for name in self.names}

    def describe(self) -> list[str]:
        """Sentences on how it was read."""
        return []

    def pieces(self) -> list["Source"]:
        """Consecutive parts that can be read apart."""
        return [self]

    def require(self, wanted: Wanted) -> None:
        """Refuse a wanted column that is absent or is there twice."""
        self._require(wanted, self.names)

    @staticmethod
    def _require(wanted: Wanted, names: Sequence[str]) -> None:
        times = Counter(names)
        for name in wanted:
            if not times[name]:
                raise InputError(unknown("column", name, names))
            if times[name] > 1:
                raise InputError(f"{times[name]} columns are named {name!r}. Rename all but one.")


class Ready(Source):
    """A batch that has already been read."""

    def __init__(self, batch: Batch, files: tuple[str, ...] = ()) -> None:
        self._batch, self.names, self.files = batch, tuple(batch.columns), files

    def batches(self, wanted: Wanted, written: bool = False) -> Iterator[Batch]:
        """The one batch."""
        self.require(wanted)
        yield replace(self._batch, columns={name: self._batch.columns[name] for name in wanted})


def settled_by(wanted: Wanted, batch: Batch) -> dict[str, Request]:
    """The kinds that later batches must have. A column with no values yet settles nothing."""
    return {
        name: kind or (kind_of(batch.columns[name]) if has_values(batch.columns[name]) else None)
        for name, kind in wanted.items()
    }


def as_written(column: Column) -> list[str]:
    """A category's labels, or a matrix's rows, as text."""
    if isinstance(column, Labels):
        return [column.levels[code] if code >= 0 else "" for code in column.codes.tolist()]
    return list(map(str, column.tolist()))
