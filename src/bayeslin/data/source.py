"""A table that is read in batches."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bayeslin.data.columns import Batch, Column, Kind, Labels, has_values, kind_of
from bayeslin.errors import InputError, unknown

Wanted = Mapping[str, Kind | None]
"""The columns to read, each with the kind it must have, or None to take it as it comes."""


class Source(ABC):
    """A table that is read in batches. Only a `repeatable` one can be read twice."""

    names: tuple[str, ...]
    repeatable = True

    @abstractmethod
    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        """The wanted columns, a batch at a time."""

    def addresses(self) -> list[str]:
        """A name for each column in turn, by which it can be asked for."""
        return list(self.names)

    def describe(self) -> list[str]:
        """Sentences on how it was read."""
        return []

    def written(self) -> tuple[list[str], Iterator[Sequence[str]]]:
        """The header and the rows, as text."""
        batches = self.batches(dict.fromkeys(self.names, "category"))
        rows = (
            row
            for batch in batches
            for row in zip(*map(_cells, batch.columns.values()), strict=True)
        )
        return list(self.names), rows

    def require(self, wanted: Wanted) -> None:
        """Refuse a wanted column that is absent or is there twice."""
        times = Counter(self.names)
        for name in wanted:
            if not times[name]:
                raise InputError(unknown("column", name, self.names))
            if times[name] > 1:
                raise InputError(f"{times[name]} columns are named {name!r}. Rename all but one.")


class Ready(Source):
    """A batch that has already been read."""

    def __init__(self, batch: Batch) -> None:
        self._batch, self.names = batch, tuple(batch.columns)

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        """The one batch."""
        self.require(wanted)
        yield replace(self._batch, columns={name: self._batch.columns[name] for name in wanted})


def settled_by(wanted: Wanted, batch: Batch) -> dict[str, Kind | None]:
    """The kinds that later batches must have. A column with no values yet settles nothing."""
    return {
        name: kind or (kind_of(batch.columns[name]) if has_values(batch.columns[name]) else None)
        for name, kind in wanted.items()
    }


def _cells(column: Column) -> list[str]:
    if isinstance(column, Labels):
        return [column.levels[code] if code >= 0 else "" for code in column.codes.tolist()]
    return list(map(str, column.tolist()))
