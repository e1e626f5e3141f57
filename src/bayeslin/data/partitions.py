"""A table in pieces that Dask works on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from bayeslin.data.columns import Batch, Labels
from bayeslin.data.source import Source, Wanted, settled_by
from bayeslin.errors import InputError

Result = TypeVar("Result")
Opener = Callable[[Any], Source]


class Partitions(Source):
    """`pieces` gives, for some columns, a delayed table for each partition. `opener` reads one.

    The levels of the `unordered` categories are sorted, whatever order a partition lists them in.
    """

    def __init__(
        self,
        names: Sequence[str],
        pieces: Callable[[Wanted], Sequence[Any]],
        count: int,
        opener: Opener,
        unordered: frozenset[str] = frozenset(),
    ) -> None:
        self.names, self.count, self._pieces = tuple(names), count, pieces
        self._reader = _Reader(opener, unordered)

    @classmethod
    def of_frame(cls, frame: Any, opener: Opener) -> "Partitions":
        """The partitions of a Dask frame."""
        keys = {str(key): key for key in frame.columns}

        def pieces(wanted: Wanted) -> Sequence[Any]:
            return frame[[keys[name] for name in wanted]].to_delayed()

        # Where Dask does not know a category's levels, each partition lists those that it met.
        unknown = {
            name
            for name, kind in zip(keys, frame.dtypes, strict=False)
            if "__UNKNOWN_CATEGORIES__" in getattr(kind, "categories", ())
        }
        return cls(list(keys), pieces, frame.npartitions, opener, frozenset(unknown))

    def batches(self, wanted: Wanted, written: bool = False) -> Iterator[Batch]:
        """Each partition in turn, fetched from the workers."""
        self.require(wanted)
        for number, piece in enumerate(self._pieces(wanted)):
            for batch in self._reader.batches(_computed(piece), number, wanted):
                yield batch
                wanted = settled_by(wanted, batch)

    def reduce(
        self,
        wanted: Wanted,
        work: Callable[[Iterator[Batch]], Result],
        join: Callable[[Result, Result], Result],
    ) -> Result:
        """`work` on each partition where it lies, and a tree of joins that keeps their order."""
        import dask

        self.require(wanted)
        pieces, task = self._pieces(wanted), dask.delayed(_worked)
        level = [
            task(piece, number, _Job(wanted, self._reader, work))
            for number, piece in enumerate(pieces)
        ]
        while len(level) > 1:
            pairs = (level[start : start + 2] for start in range(0, len(level), 2))
            level = [dask.delayed(join)(*pair) if len(pair) == 2 else pair[0] for pair in pairs]
        return _computed(level[0])


def _computed(task: Any) -> Any:
    try:
        return task.compute()
    except Exception as error:
        if type(error).__name__ != "KilledWorker":  # by name, since there may be no `distributed`
            raise
        raise InputError(
            "Dask's workers kept dying on one partition, most likely for want of memory. Use "
            "smaller partitions or larger workers, and see the workers' logs."
        ) from error


@dataclass(frozen=True)
class _Reader:
    opener: Opener
    unordered: frozenset[str]

    def batches(self, table: Any, number: int, wanted: Wanted) -> Iterator[Batch]:
        source = self.opener(table)
        for batch in source.batches(wanted):
            columns = {
                name: replace(column, declared=False)
                if name in self.unordered and isinstance(column, Labels)
                else column
                for name, column in batch.columns.items()
            }
            place = batch.place if source is table else partial(_place, batch.place, number)
            if batch.size or batch.remarks:
                yield replace(batch, columns=columns, place=place)


class _Job:
    """A plain object, which Dask passes on without looking inside."""

    def __init__(
        self, wanted: Wanted, reader: _Reader, work: Callable[[Iterator[Batch]], Any]
    ) -> None:
        self.wanted, self.reader, self.work = wanted, reader, work


def _worked(table: Any, number: int, job: _Job) -> Any:
    return job.work(job.reader.batches(table, number, job.wanted))


def _place(within: Callable[[int], str], number: int, row: int) -> str:
    return f"{within(row)} of partition {number}"
