"""A table of text cells becomes batches of typed columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.cells.reader import ColumnReader
from bayeslin.data.cells.spelling import Context
from bayeslin.data.columns import Batch, Column, Remark, Request
from bayeslin.data.options import flag
from bayeslin.data.source import Source, Wanted
from bayeslin.data.tables.account import AFTER, Account
from bayeslin.data.tables.blocks import Block, Record
from bayeslin.data.tables.choice import chosen, following, is_rival, numbered, with_categories
from bayeslin.data.tables.footer import Totals
from bayeslin.data.tables.layout import Layout
from bayeslin.data.tables.page import Page
from bayeslin.data.tables.walk import Walk
from bayeslin.errors import InputError, listed, unknown
from bayeslin.parallel import workers
from bayeslin.progress import progress


class Table(Source):
    """A table whose columns answer to their names in any case, and to c1, c2 and so on."""

    def __init__(self, page: Page, named: Sequence[str]) -> None:
        layout = chosen(page, named)
        self.page, self.layout, self._named = page, layout, named
        shown = {
            p: n for p, n in enumerate(layout.names) if layout.header[p] or not any(layout.header)
        }
        shown |= {places[0]: name for name in named if len(places := layout.places(name)) == 1}
        self.names = tuple(name for _, name in sorted(shown.items()))

    def addresses(self) -> dict[str, str]:
        """Each column's name, under its number where the name is not its own."""
        names = enumerate(self.layout.names)
        return {n if self.layout.places(n) == [p] else f"c{p + 1}": n for p, n in names}

    def describe(self) -> list[str]:
        """Where the header and the rows are, and what separates the fields."""
        line, delimiter = self.layout.header_line, self.layout.delimiter
        header = f"The header is line {line} of" if line else "There is no header in"
        words = "tabs" if delimiter == "\t" else delimiter if delimiter[1:] else repr(delimiter)
        return [
            f"{header} {self.page.where}, and the rows begin at line {self.layout.start}.",
            *([f"Fields are separated by {words}."] if self.page.is_text else []),
        ]

    def require(self, wanted: Wanted) -> None:
        """Refuse a wanted column that is absent or is there twice."""
        for name in wanted:
            self._place(self.layout, name)

    def _place(self, layout: Layout, name: str) -> int:
        if len(places := layout.places(name)) > 1:
            numbers = listed(f"c{place + 1}" for place in places)
            raise InputError(
                f"{len(places)} columns are named {name!r}. Call them {numbers}, or rename them."
            )
        if places:
            return places[0]
        hint = "If that is wrong, give its --header or --delimiter."
        if any("\\x" in each for each in layout.header) or b"\0" in self.page.head():
            hint = f"It is not UTF-8: name its encoding, as in {flag('encoding', 'cp1252')}."
        elif layout.is_spaced and not layout.header_line:
            hint = "No line has one name for each column, so call the columns c1, c2 and so on."
        raise InputError(
            f"{unknown('column', name, layout.names)} The rows were taken to begin at line "
            f"{layout.start} of {self.page.where}. {hint}"
        )

    def _blocks(self, account: Account, wanted: Wanted) -> Iterator[tuple[Layout, Block, float]]:
        """The table's rows, and those of any tables that are pooled with it."""
        page, layout, done = self.page, self.layout, 0
        pooled = page.options.table == "all"
        picked = page.options.table or page.options.header
        categories = [name for name, kind in wanted.items() if kind in ("category", "key")]
        while True:
            layout = with_categories(page, layout, categories)
            top = layout.header_line or layout.start
            account.add("between tables" if done else "above the table", range(done + 1, top))
            account.add("units or other headings", range(top + layout.header_height, layout.start))
            walk = Walk(page, layout, account)
            for block in walk.rows(cache(partial(self._totals, layout))):
                yield layout, block, walk.share
            if (end := walk.end) is None:
                return
            rivals = (
                later
                for later in following(page, layout, end)
                if is_rival(layout, later, self._named, walk.apart)
                and (pooled or not picked or not later.header_line)
            )
            rival = None if isinstance(page.options.table, int) else next(rivals, None)
            if rival is None:
                account.add(AFTER, range(end.line, page.last_line(end.line) + 1))
                return
            if not pooled:
                raise self._several(layout, end, rival)
            layout, done = rival, end.line - 1

    def _several(self, layout: Layout, end: Record, rival: Layout) -> InputError:
        text = " | ".join(filter(None, end.cells))[:60]
        line = rival.header_line or rival.start
        starts = takewhile(
            lambda start: start <= rival.start, (t.start for t in numbered(self.page))
        )
        numbers = {start: number for number, start in enumerate(starts, 1)}
        first, second = (
            ("table", numbers[each.start])
            if each.start in numbers
            else ("header", each.header_line or 0)
            for each in (layout, rival)
        )
        return InputError(
            f"Line {end.line} of {self.page.where} ({text!r}) is not a row, and another table "
            f"begins at line {line}. Choose one with {flag(*first)} or --{second[0]} {second[1]}, "
            f"or pool them with --table all. If line {end.line} is only a stray, add --ignore "
            f"{end.line}; if its words mean missing values, name them with --na."
        )

    def _reader(self, name: str, kind: Request, whole: Callable[[], Iterable[Any]]) -> ColumnReader:
        context = Context(name, self.page.options, self.layout.clues, self.page.epoch)
        return ColumnReader(context, kind, whole)

    def _cells(self, name: str, wanted: Wanted) -> Iterator[Any]:
        for layout, block, _ in self._blocks(Account(), wanted):
            yield block.column(self._place(layout, name))

    def _totals(self, layout: Layout, last: int) -> Totals:
        """The statistics of the columns of values, over the rows down to a line."""
        readers = {place: self._reader("", None, tuple) for place in layout.valued}
        blocks = (block[block.lines <= last] for block in Walk(self.page, layout).candidates())

        def numbers(block: Block, place: int) -> Array:
            column = readers[place].read(block.column(place), lambda *_: None)
            return column if isinstance(column, np.ndarray) else np.full(len(block), np.nan)

        return Totals.of(
            np.transpose([numbers(b, p) for p in readers]) for b in filter(len, blocks)
        )

    def batches(self, wanted: Wanted, written: bool = False) -> Iterator[Batch]:
        """The rows, and then any remarks. The first cell that cannot be read is an error."""
        self.require(wanted)
        readers = {
            n: self._reader(n, kind, partial(self._cells, n, wanted)) for n, kind in wanted.items()
        }
        account, where, done = Account(), self.page.where, 0.0
        with (
            ThreadPoolExecutor(workers()) as pool,
            progress(f"Reading {Path(where).name}", 1) as advance,
        ):
            for layout, block, share in self._blocks(account, wanted):
                place = partial(_line_of, block.lines, where)
                reading = {
                    name: pool.submit(
                        reader.read,
                        block.column(self._place(layout, name)),
                        partial(_refuse, name, place),
                    )
                    for name, reader in readers.items()
                }
                text = self._written(layout, block) if written else None
                columns = _gathered(reading)
                units = {
                    n: r.spelling.unit for n, r in readers.items() if r.spelling and r.spelling.unit
                }
                yield Batch(columns, len(block), place, units=units, written=text)
                advance(share - done)
                done = share
        if remarks := tuple(self._remarks(account, readers)):
            yield Batch(dict.fromkeys(wanted, np.empty(0)), 0, remarks=remarks)

    def _remarks(self, account: Account, readers: dict[str, ColumnReader]) -> Iterator[Remark]:
        where = self.page.where
        if passed := account.passed_over():
            keep = (
                " To keep such last lines as rows, add --footer keep." if account.has_footer else ""
            )
            yield Remark("passed-over", f"Passed over in {where}: {passed}.{keep}")
        if self.layout.row_names:
            yield Remark(
                "read-as",
                f"The header of {where} is one name short, so its first column was taken for row "
                "names, as R writes them. If it is not, give that column a name.",
            )
        for words in account.doubtful():
            yield Remark("read-as", f"From {where}, used {words}.")
        for name, reader in readers.items():
            for how in reader.spelling.remarks.values() if reader.spelling else ():
                yield Remark("read-as", f"In {where}, {name!r} {how}.")

    def _written(self, layout: Layout, block: Block) -> dict[str, list[str]]:
        cells = {name: [""] * len(block) for name in self.addresses()}
        for name in cells:
            for place in layout.places(name)[:1]:
                cells[name] = list(map(str.strip, block.column(place).to_pylist()))
        return cells


def _line_of(lines: Array, where: str, row: int) -> str:
    return f"line {lines[row]} of {where}"


class _RefusedError(Exception):
    """A cell that cannot be read: its row, and the message."""


def _refuse(name: str, place: Callable[[int], str], row: int, cell: str, why: Exception) -> None:
    raise _RefusedError(row, f"In {place(row)}, {name!r} is {cell[:60]!r}, {why}")


def _gathered(reading: dict[str, Future[Column]]) -> dict[str, Column]:
    """The columns; or of their cells that cannot be read, the earliest as an error."""
    faults = (future.exception() for future in reading.values())
    if refused := [fault.args for fault in faults if isinstance(fault, _RefusedError)]:
        raise InputError(min(refused)[1])
    return {name: future.result() for name, future in reading.items()}
