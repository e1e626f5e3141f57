"""A table in a text file."""

import bz2
import gzip
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any

from bayeslin.data import arrow
from bayeslin.data.cells.reader import NO_VALUE, BadCell, ColumnReader
from bayeslin.data.columns import Column, Dates
from bayeslin.data.convert import from_arrow
from bayeslin.data.options import File
from bayeslin.data.tables.body import MOST_FOOTER
from bayeslin.data.tables.layout import Layout, find_layout
from bayeslin.data.tables.records import DELIMITERS, GAPS, SPACE, Record, records_in
from bayeslin.data.tables.table import Piece, Table
from bayeslin.errors import InputError
from bayeslin.progress import progress

HEAD_LINES = 1_000  # the header must be among these
MAX_LINE = 2**24
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class Delimited(Table):
    """Its first and last lines are read with care, and the rest by pyarrow wherever it can."""

    def __init__(self, path: Path, where: str, options: File, named: Sequence[str]) -> None:
        options.refuse("a text file", "sheet")
        self._path, self.where, self.options = path, where, options
        with self._open() as (text, _):
            head = self._head(text)
        given = {"tab": "\t", "\\t": "\t", " ": SPACE}.get(
            options.delimiter or "", options.delimiter
        )
        best: tuple[Layout, str, list[Record]] | None = None
        failure = InputError(f"{where} is empty. Export it again.")
        for delimiter in (
            [given] if given else [d for d in DELIMITERS if d in head or d in (GAPS, SPACE)]
        ):
            try:
                records = list(records_in(head, delimiter, options.skip + 1, where))
            except InputError as error:
                failure = error
                continue
            layout = find_layout(records, named)
            if layout is not None and (best is None or layout.score > best[0].score):
                best = layout, delimiter, records
                if layout.score > (True, 0.85):
                    break
        if best is None or (
            not best[0].score[0] and "is empty" not in str(failure) and best[0].score[1] < 0.7
        ):
            raise failure
        layout, self.delimiter, records = best
        widths = Counter(len(record.cells) for record in records if record.line >= layout.start)
        self.fields = max(widths, key=widths.__getitem__, default=layout.width)
        super().__init__(where, options, layout, named)
        self.clues[";"] = int(self.delimiter == ";")

    def describe(self) -> list[str]:
        """Where the header and the rows are, and what separates the fields."""
        words = {"\t": "tabs", GAPS: "two or more spaces", SPACE: "spaces"}
        return [
            *super().describe(),
            f"Fields are separated by {words.get(self.delimiter, repr(self.delimiter))}.",
        ]

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[str], IO[bytes]]]:
        try:
            with self._path.open("rb") as raw:
                opener = _OPENERS.get(self._path.suffix.lower())
                encoding = self.options.encoding or "utf-8-sig"
                with TextIOWrapper(
                    opener(raw) if opener else raw, encoding, "backslashreplace"
                ) as text:
                    for _ in zip(range(self.options.skip), text, strict=False):
                        pass
                    yield text, raw
        except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(
                f"Cannot read {self.where}: {reason}. Check that it is whole, and its name and "
                "encoding."
            ) from None

    def _line(self, text: IO[str]) -> str:
        if len(line := text.readline(MAX_LINE)) == MAX_LINE:
            raise InputError(
                f"{self.where} has a line of over {MAX_LINE:,} characters, so it is not a table."
            )
        return line

    def _head(self, text: IO[str]) -> str:
        lines: list[str] = []
        size = 0
        while (
            len(lines) < HEAD_LINES
            and (size < 2**20 or len(lines) < 20)
            and (line := self._line(text))
        ):
            lines.append(line)
            size += len(line)
        return self._closed("".join(lines), text)

    def _closed(self, start: str, text: IO[str]) -> str:
        """The text, carried on to the end of any quoted cell that it stops within."""
        lines, quotes, size = [start], start.count('"') if '"' in start else 0, 0
        while quotes % 2 and len(lines) < 200 and size < MAX_LINE and (line := self._line(text)):
            lines.append(line)
            quotes, size = quotes + line.count('"'), size + len(line)
        return "".join(lines)

    def pieces(self) -> Iterator[Piece]:
        """The head, the middle in large pieces, and the lines that could be a footer."""
        size = self._path.stat().st_size
        with (
            self._open() as (text, raw),
            progress(f"Reading {Path(self.where).name}", size) as advance,
        ):
            line, done, held = self.options.skip + 1, 0, self._head(text)
            while more := text.read(arrow.BATCH_BYTES // 2):
                more = self._closed(more + self._line(text), text)
                cut = _before_last_lines(more, MOST_FOOTER + 1)
                if not cut:
                    held += more
                    continue
                for part in (
                    (held, more[:cut]) if line == self.options.skip + 1 else (held + more[:cut],)
                ):
                    yield _Lines(False, part, line, self)
                    line += part.count("\n")
                held = more[cut:]
                advance(raw.tell() - done)
                done = raw.tell()
            advance(size - done)
            yield _Lines(True, held, line, self)


def _before_last_lines(text: str, count: int) -> int:
    """Where the last so many lines begin, outside any quotes; 0 if there are too few."""
    cut = len(text.rstrip(" \t\n,;"))
    while cut > 0 and (count > 0 or text.count('"', cut) % 2) and count > -200:
        cut, count = text.rfind("\n", 0, cut), count - 1
    return cut + 1 if cut > 0 else 0


@dataclass(frozen=True)
class _Lines(Piece):
    text: str
    first: int
    table: Delimited

    def records(self) -> list[Record]:
        return list(records_in(self.text, self.table.delimiter, self.first, self.table.where))

    def quickly(self, readers: dict[int, ColumnReader]) -> dict[int, Column] | None:
        import pyarrow as pa

        if self.last or not readers or self.table.fields < self.table.layout.width:
            return None
        if "#" in self.text and re.search(r"(?m)^[^\S\n]*#", self.text):
            return None
        # Numbers and ISO dates are tried as such, and then as text for the readers.
        for native in (True, False):
            with suppress(pa.ArrowInvalid, BadCell):
                return self._parsed(readers, native)
        return None

    def _parsed(self, readers: dict[int, ColumnReader], native: bool) -> dict[int, Column] | None:
        import pyarrow as pa
        from pyarrow import csv

        delimiter, text, fields = self.table.delimiter, self.text, self.table.fields
        if delimiter in (GAPS, SPACE):
            if '"' in text:
                return None
            gap = r"[^\S\n]+" if delimiter == SPACE else r"[^\S\n]{2,}|\t"
            delimiter, text = "\t", re.sub(gap, "\t", "\n".join(map(str.strip, text.split("\n"))))
        elif '"' in text and f'{delimiter} "' in text:
            return None
        marks = {reader.marks for reader in readers.values() if reader.kind == "number"}
        point = marks.pop() if len(marks) == 1 else None
        native = native and not any(
            reader.options.na and reader.kind == "date" for reader in readers.values()
        )
        types = (
            {"number": pa.float64() if point else None, "date": pa.timestamp("us")}
            if native
            else {}
        )
        kinds = {place: types.get(reader.kind or "") for place, reader in readers.items()}
        spare = dict.fromkeys(range(self.table.layout.width, fields))
        table = csv.read_csv(
            pa.py_buffer(text.encode()),
            csv.ReadOptions(column_names=list(map(str, range(fields)))),
            csv.ParseOptions(delimiter=delimiter, newlines_in_values='"' in text),
            csv.ConvertOptions(
                column_types={str(p): kind or pa.string() for p, kind in kinds.items()}
                | dict.fromkeys(map(str, spare), pa.null()),
                include_columns=list(map(str, [*kinds, *spare])),
                null_values=[*NO_VALUE, *map(str, self.table.options.na)],
                decimal_point=point.decimal if point else ".",
                check_utf8=False,
            ),
        )
        if '"' in text and table.num_rows < text.count("\n"):
            return None  # blank lines, or a quote that swallowed rows
        columns: dict[int, Column] = {-1: range(table.num_rows)}
        for place, reader in readers.items():
            values = table[str(place)]
            if kinds[place] is None:
                reader.survey(cells := from_arrow(values, reader.name))
                columns[place] = reader.read(cells, str)
            elif reader.kind == "date":
                columns[place] = Dates(from_arrow(values.cast(pa.int64()), reader.name) / 86_400e6)
            else:
                columns[place] = reader.without_markers(from_arrow(values, reader.name))
        return columns
