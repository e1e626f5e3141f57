"""Rows that are too many for memory, sorted by key on disk.

They are written in runs as they come. Once every key and level is known, each run is sorted by key,
so the rows of any range of keys are one slice of each run.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import (
    Batch,
    Column,
    Dates,
    Labels,
    bytes_in,
    joined,
    joined_batches,
    row_place,
    stored,
)
from bayeslin.data.keys import grouped
from bayeslin.data.scratch import Saved, Scratch
from bayeslin.data.source import Source, Wanted
from bayeslin.progress import progress

_LEVEL_BYTES = 64  # a short string
_NUMBER = re.compile("[0-9]+")
_NUMBER_BITS = 40  # of a place on disk; the rest say which words go around the number


def take(batches: Iterator[Batch], room: float) -> tuple[list[Batch], bool]:
    """The next batches, until they overflow so many bytes, and whether they did."""
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += 8 * batch.size  # for the numbers of their lines
        for column in batch.columns.values():
            size += bytes_in(column) + _LEVEL_BYTES * len(getattr(column, "levels", ()))
        if size > room:
            return held, True
    return held, False


class Spill:
    """The `kept` columns of some batches, in groups by others, sorted in runs of `room` bytes.

    `keys` has a row for each group, in their order, and `sizes` the bytes of each one's rows.
    """

    def __init__(
        self, batches: Iterator[Batch], by: Sequence[str], kept: Collection[str], room: int
    ) -> None:
        self._by, self._kept, self._room = by, tuple(kept), room
        self._wordings: dict[tuple[str, ...], int] = {}
        self._whole = Batch({}, 0)  # the units and remarks of all the rows
        # A few rows of each column, which have the kind, levels and zone of all its rows joined.
        self._samples: dict[str, Column] = {}
        self._file = Scratch()
        try:
            with closing(Scratch()) as unsorted:
                runs, is_more = [], True
                while is_more:
                    held, is_more = take(batches, room)
                    runs += self._written(held, unsorted)
                    held.clear()
                self.keys = {name: self._samples[name] for name in by}
                self._sort(runs, unsorted)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Remove the rows now, and not when the last reference to them goes."""
        self._file.close()

    def _written(self, held: list[Batch], file: Scratch) -> list[tuple[Saved, dict[str, type]]]:
        """Where the rows now are, if there are any, and the types of their columns."""
        self._whole = replace(joined_batches([self._whole, *held], ()), place=row_place)
        if not (held := [batch for batch in held if batch.size]):
            return []
        columns = dict(joined_batches(held, held[0].columns).columns)
        keys = grouped({name: columns[name] for name in self._by})[1]
        for name, column in columns.items():
            earlier = [self._samples[name]] if name in self._samples else []
            sample = joined([*earlier, keys[name] if name in keys else _one_value(column)])
            if isinstance(column, Labels):
                columns[name] = replace(column, codes=column.coded_as(sample.levels))
            self._samples[name] = sample
        self._samples |= grouped({name: self._samples[name] for name in self._by})[1]
        places = np.concatenate([self._places(batch) for batch in held])
        saved = file.append(_records([places, *map(stored, columns.values())]))
        return [(saved, {name: type(column) for name, column in columns.items()})]

    def _places(self, batch: Batch) -> Array:
        """Each row's place as one integer, since a batch's own `place` may hold an array."""
        wording = tuple(_NUMBER.split(batch.place(0), maxsplit=1))
        index = self._wordings.setdefault(wording, len(self._wordings))
        return (index << _NUMBER_BITS) + _numbers(batch.place, 0, batch.size)

    def _sort(self, runs: list[tuple[Saved, dict[str, type]]], unsorted: Scratch) -> None:
        count = len(stored(self.keys[self._by[0]]))
        self.sizes = np.zeros(count, np.int64)
        self._runs: list[tuple[Saved, Saved]] = []  # the rows, and where each key's begin
        with progress("Sorting", len(runs)) as advance:
            for saved, types in reversed(runs):  # so one file shrinks as the other grows
                places, *arrays = _fields(unsorted.pop(saved))
                columns = {
                    name: self._after_sample(name, array, types[name])
                    for name, array in zip(types, arrays, strict=True)
                }
                codes = grouped({name: columns[name] for name in self._by})[0][count:]
                own = [stored(columns[name])[-len(codes) :] for name in self._kept]
                records = _records([places, *own]).take(np.argsort(codes, kind="stable"))
                counts = np.bincount(codes, minlength=count)
                starts = np.append(0, np.cumsum(counts))
                self._runs.insert(0, (self._file.append(records), self._file.append(starts)))
                self.sizes += counts * records.itemsize
                advance(1)

    def _after_sample(self, name: str, array: Array, kind: type) -> Column:
        """A run's column joined to the sample, which gives it the form of the whole."""
        sample = self._samples[name]
        if kind is Labels:
            return replace(sample, codes=np.append(sample.codes, array).astype(np.int32))
        return joined([sample, Dates(array, "") if kind is Dates else array])

    def parts(self, room: int) -> list[range]:
        """Ranges of groups of under twice so many bytes. No group that is larger is in any."""
        is_large = self.sizes > room
        begins = np.diff(np.cumsum(self.sizes) // room, prepend=-1) > 0
        begins[1:] |= is_large[:-1]
        cuts = [*np.flatnonzero(begins).tolist(), len(begins)]
        return [range(start, stop) for start, stop in pairwise(cuts) if not is_large[start]]

    def rows(self, groups: range, runs: slice = slice(None)) -> tuple[Batch, Array]:
        """The rows of some groups, each group's in their first order, and their codes from 0."""
        pieces, codes = [], []
        for records, index in self._runs[runs]:
            starts = np.frombuffer(self._file.read(index, groups.start, groups.stop + 1), np.int64)
            pieces.append(self._file.read(records, int(starts[0]), int(starts[-1])))
            codes.append(np.repeat(np.arange(len(groups)), starts[1:] - starts[:-1]))
        places, *arrays = _fields(np.frombuffer(b"".join(pieces), records.dtype))
        columns = {
            name: _like(self._samples[name], array.copy())
            for name, array in zip(self._kept, arrays, strict=True)
        }
        place = partial(_place, list(self._wordings), places.copy())
        batch = replace(self._whole, columns=columns, size=len(places), place=place)
        return batch, np.concatenate(codes)

    def streamed(self, group: int) -> Iterator[Batch]:
        """One group's rows, in batches as large as a run, since the first may settle the model."""
        own = range(group, group + 1)
        pieces = (self.rows(own, slice(run, run + 1))[0] for run in range(len(self._runs)))
        remarks = self._whole.remarks
        while held := take(pieces, self._room)[0]:
            yield replace(joined_batches(held, self._kept), remarks=remarks)
            remarks = ()


class Streamed(Source):
    """One group of a spill, which has these columns."""

    def __init__(self, spill: Spill, group: int, names: Collection[str]) -> None:
        self._spill, self._group, self.names = spill, group, tuple(names)

    def batches(self, wanted: Wanted, written: bool = False) -> Iterator[Batch]:
        """Its rows, in their first order."""
        self.require(wanted)
        for batch in self._spill.streamed(self._group):
            yield replace(batch, columns={name: batch.columns[name] for name in wanted})


def _one_value(column: Column) -> Column:
    """One row, which is not a gap unless all are."""
    values = stored(column)
    is_there = values >= 0 if isinstance(column, Labels) else values == values
    return column[np.array([is_there.argmax() if values.ndim == 1 else 0])]


def _like(sample: Column, array: Array) -> Column:
    if isinstance(sample, Labels):
        return Labels(array, sample.levels, sample.declared)
    return Dates(array, sample.zone) if isinstance(sample, Dates) else array


def _records(arrays: list[Array]) -> Array:
    records = np.empty(len(arrays[0]), [("", each.dtype, each.shape[1:]) for each in arrays])
    for field, array in zip(_fields(records), arrays, strict=True):
        field[:] = array
    return records


def _fields(records: Array) -> list[Array]:
    return [records[name] for name in records.dtype.names or ()]


def _numbers(place: Callable[[int], str], start: int, stop: int) -> Array:
    """The first number in each row's place. These rise, and by one unless lines are passed over."""

    def number(row: int) -> int:
        return int(_NUMBER.findall(place(row))[0])

    first = number(start)
    if number(stop - 1) - first == stop - 1 - start:
        return np.arange(first, first + stop - start)
    if stop - start <= 64:
        return np.array([number(row) for row in range(start, stop)])
    middle = (start + stop) // 2
    return np.append(_numbers(place, start, middle), _numbers(place, middle, stop))


def _place(wordings: list[tuple[str, ...]], places: Array, row: int) -> str:
    index, number = divmod(int(places[row]), 1 << _NUMBER_BITS)
    return str(number).join(wordings[index])
