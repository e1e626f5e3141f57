"""A table of text cells becomes batches of typed columns."""

import logging
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from bayeslin.data.cells.numbers import clues_in
from bayeslin.data.cells.reader import BadCell, ColumnReader, folded
from bayeslin.data.columns import Batch, Column, Labels
from bayeslin.data.options import File
from bayeslin.data.source import Source, Wanted
from bayeslin.data.tables.body import check_widths, rows_among, split_footer
from bayeslin.data.tables.layout import Layout
from bayeslin.data.tables.records import Record
from bayeslin.errors import InputError, listed, unknown
from bayeslin.parallel import one_ahead


@dataclass(frozen=True)
class Piece:
    """Some of a table's lines. The `last` one may end with a footer."""

    last: bool

    @abstractmethod
    def records(self) -> list[Record]:
        """Its records."""

    def quickly(self, readers: dict[int, ColumnReader]) -> dict[int, Column] | None:
        """The columns at these places, or None unless every line is a plain row."""
        return None


class Table(Source):
    """A table whose columns answer to their names in any case, and to c1, c2 and so on."""

    def __init__(self, where: str, options: File, layout: Layout, named: Sequence[str]) -> None:
        self.where, self.options, self.layout = where, options, layout
        self._said: set[str] = set()
        self.clues: Counter[str] = Counter()  # to its decimal mark, before any cell is read
        self.columns = [name or f"c{place + 1}" for place, name in enumerate(layout.header)]
        shown = {
            p: name
            for p, name in enumerate(self.columns)
            if layout.header[p] or not layout.header_line
        }
        shown |= {places[0]: name for name in named if len(places := self._places(name)) == 1}
        self.names = tuple(name for _, name in sorted(shown.items()))

    @abstractmethod
    def pieces(self) -> Iterator[Piece]:
        """The table's lines, from its start."""

    @cached_property
    def _index(self) -> dict[tuple[bool, str], list[int]]:
        index: dict[tuple[bool, str], list[int]] = {}
        for place, name in enumerate(self.columns):
            for key in {(True, name), (False, folded(name)), (False, folded(name.lstrip("# ")))}:
                index.setdefault(key, []).append(place)
        return index

    def _places(self, name: str) -> list[int]:
        places = self._index.get((True, name)) or self._index.get((False, folded(name)), [])
        if (
            not places
            and re.fullmatch("c[1-9][0-9]{0,5}", name)
            and int(name[1:]) <= len(self.columns)
        ):
            return [int(name[1:]) - 1]
        return places

    def require(self, wanted: Wanted) -> None:
        """Refuse a wanted column that is absent or is there twice."""
        for name in wanted:
            if not (places := self._places(name)):
                raise InputError(
                    f"{unknown('column', name, self.columns)} `bayeslin columns` shows how "
                    f"{self.where} was read; if it is not in UTF-8, name its --encoding."
                )
            if len(places) > 1:
                numbers = listed(f"c{place + 1}" for place in places)
                raise InputError(
                    f"{len(places)} columns are named {name!r}. Call them {numbers}, or rename "
                    "them."
                )

    def _rows(self, piece: Piece, least: int) -> tuple[list[Record], list[Record]]:
        rows = rows_among(piece.records(), self.layout)
        rows, footer = split_footer(rows, self.layout) if piece.last else (rows, [])
        check_widths(rows, self.layout, least, self.where)
        return rows, footer

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        """The rows, read a batch ahead. The first cell that cannot be read is an error."""
        self.require(wanted)
        return one_ahead(self._batches(wanted))

    def _batches(self, wanted: Wanted) -> Iterator[Batch]:
        places = {name: self._places(name)[0] for name in wanted}
        around = self.clues.copy()
        readers = {
            name: ColumnReader(name, kind, self.options, around) for name, kind in wanted.items()
        }
        least = max(places.values(), default=-1) + 1
        by_place = {places[name]: reader for name, reader in readers.items()}
        self._pass_over(self.layout.units, "units")
        for number, piece in enumerate(one_ahead(self.pieces())):
            quick = piece.quickly(by_place) if number and len(by_place) == len(places) else None
            if quick is not None:
                place = _Place(self, piece, None)
                yield Batch({name: quick[places[name]] for name in wanted}, len(quick[-1]), place)
                continue
            rows, footer = self._rows(piece, least)
            if not number:
                cells = (
                    c
                    for row in rows[:1000]
                    for c, able in zip(row.cells, self.layout.valued, strict=False)
                    if able
                )
                around += clues_in(cells)
            texts = {name: _labels(rows, places[name]) for name in wanted}
            for name, reader in readers.items():
                reader.survey(texts[name])
            if not number:
                self._look_ahead(
                    {places[name]: r for name, r in readers.items() if r.in_doubt}, least
                )
            place = _Place(self, None, [row.line for row in rows])
            self._pass_over([record.line for record in footer], "a footer or totals")
            yield Batch(_read(readers, texts, place), len(rows), place)

    def _pass_over(self, lines: Sequence[int], what: str) -> None:
        """Say, once, that lines which might have been rows were not taken as such."""
        if lines and what not in self._said:
            self._said.add(what)
            where = f"line{'s' * (len(lines) > 1)} {listed(lines)} of {self.where}"
            logging.getLogger("bayeslin").warning("Passed over %s as %s.", where, what)

    def addresses(self) -> list[str]:
        """Each column's name, or its number where the name is not its own."""
        return [n if self._places(n) == [p] else f"c{p + 1}" for p, n in enumerate(self.columns)]

    def describe(self) -> list[str]:
        """Where the header and the rows are."""
        line = self.layout.header_line
        header = f"The header is line {line}" if line else "There is no header"
        return [f"{header} of {self.where}, and the rows begin at line {self.layout.start}."]

    def _look_ahead(self, readers: dict[int, ColumnReader], least: int) -> None:
        """Read on for as long as later cells might settle what the first ones leave in doubt."""
        for piece in islice(self.pieces(), 1, None) if readers else ():
            rows, _ = self._rows(piece, least)
            for place, reader in readers.items():
                reader.survey(_labels(rows, place))
            if not any(reader.in_doubt for reader in readers.values()):
                return

    def written(self) -> tuple[list[str], Iterator[Sequence[str]]]:
        """The header and the rows, as they were written."""
        width = self.layout.width
        rows = (
            (r.cells + [""] * width)[:width]
            for piece in self.pieces()
            for r in self._rows(piece, 0)[0]
        )
        return self.columns, rows


class _Place:
    """Names a row by its line, which for a piece that was read quickly is found only if needed."""

    def __init__(self, table: Table, piece: Piece | None, lines: list[int] | None) -> None:
        self._where, self._piece, self._lines = table.where, piece, lines

    def __call__(self, row: int) -> str:
        if self._lines is None and self._piece is not None:
            self._lines = [record.line for record in self._piece.records()]
        lines: Any = self._lines
        return f"line {lines[min(row, len(lines) - 1)]} of {self._where}"


def _labels(rows: list[Record], place: int) -> Labels:
    levels: dict[str, int] = {}
    codes = [levels.setdefault(row.cells[place], len(levels)) for row in rows]
    return Labels(np.array(codes, np.int32), tuple(levels))


def _read(
    readers: dict[str, ColumnReader], texts: dict[str, Labels], place: _Place
) -> dict[str, Column]:
    columns, faults = {}, []
    for name, reader in readers.items():
        try:
            columns[name] = reader.read(texts[name], place)
        except BadCell as fault:
            faults.append(fault)
    if faults:
        raise InputError(str(min(faults, key=lambda fault: fault.row)))
    return columns
