"""A table in pieces that Dask works on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from bayeslin.data.columns import Batch
from bayeslin.data.source import Source, Wanted, settled_by

Result = TypeVar("Result")
Opener = Callable[[Any], Source]


class Partitions(Source):
    """`pieces` gives, for some columns, a delayed table for each partition. `opener` reads one."""

    def __init__(
        self,
        names: Sequence[str],
        pieces: Callable[[Wanted], Sequence[Any]],
        count: int,
        opener: Opener,
    ) -> None:
        self.names, self.count, self._pieces, self._opener = tuple(names), count, pieces, opener

    @classmethod
    def of_frame(cls, frame: Any, opener: Opener) -> "Partitions":
        """The partitions of a Dask frame."""
        keys = {str(key): key for key in frame.columns}
        return cls(
            list(keys),
            lambda wanted: frame[[keys[name] for name in wanted]].to_delayed(),
            frame.npartitions,
            opener,
        )

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        """Each partition in turn, fetched from the workers."""
        self.require(wanted)
        for number, piece in enumerate(self._pieces(wanted)):
            for batch in _batches(piece.compute(), number, wanted, self._opener):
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
            task(piece, number, _Job(wanted, self._opener, work))
            for number, piece in enumerate(pieces)
        ]
        while len(level) > 1:
            pairs = (level[start : start + 2] for start in range(0, len(level), 2))
            level = [dask.delayed(join)(*pair) if len(pair) == 2 else pair[0] for pair in pairs]
        return level[0].compute()


class _Job:
    """A plain object, which Dask passes on without looking inside."""

    def __init__(
        self, wanted: Wanted, opener: Opener, work: Callable[[Iterator[Batch]], Any]
    ) -> None:
        self.wanted, self.opener, self.work = wanted, opener, work


def _worked(table: Any, number: int, job: _Job) -> Any:
    return job.work(_batches(table, number, job.wanted, job.opener))


def _batches(table: Any, number: int, wanted: Wanted, opener: Opener) -> Iterator[Batch]:
    for batch in opener(table).batches(wanted):
        if batch.size:
            yield replace(batch, place=partial(_place, batch.place, number))


def _place(within: Callable[[int], str], number: int, row: int) -> str:
    return f"{within(row)} of partition {number}"
