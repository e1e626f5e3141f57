"""Lines of text become records of cells. Every line of every table is split here, by pyarrow."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayeslin.arrays import Array, slices
from bayeslin.data.buffers import as_numpy, at, characters, strings

SPACE, GAPS, TIMED = SPACED = "spaces", "two or more spaces", "spaces, but for those before a time"
BEFORE_TIME = re.compile(rb"(?<=\d[-/.]\d\d) (?=\d\d?:\d\d)|(?<=[-/.]\d{4}) (?=\d\d?:\d\d)")
_MOST_REGULAR = 500  # pyarrow spends much time and memory on each column


class Record(NamedTuple):
    """The cells that start on one line, which counts from 1. It may be known to begin `quoted`."""

    line: int
    cells: list[str]
    quoted: bool = False

    @property
    def height(self) -> int:
        """The number of its lines."""
        return 1 + sum(cell.count("\n") for cell in self.cells)


@dataclass(frozen=True)
class Block:
    """Consecutive records as Arrow strings, with the line on which each starts.

    Those of the usual width are held as `regular` columns, and the cells of the others end to end
    in `flat`. A record's `first` is its row in the one or its first cell in the other, where it
    has `counts` cells. Records of another width or of several lines are `odd`.
    """

    regular: list[Any]
    flat: Any
    first: Array
    counts: Array
    lines: Array
    odd: Array
    quoted: Array

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, keep: Array | slice) -> "Block":
        if isinstance(keep, np.ndarray) and keep.dtype == bool and keep.all():
            return self
        each = self.first, self.counts, self.lines, self.odd, self.quoted
        return Block(self.regular, self.flat, *(array[keep] for array in each))

    def column(self, place: int) -> Any:
        """Each record's cell at this place, which is empty if it has none."""
        import pyarrow as pa

        own = self.regular[place] if place < len(self.regular) else self.flat[:0]
        if len(own) and len(self) and not self.counts.any():
            start, stop = self.first[0], self.first[-1] + 1
            return own[start:stop] if stop - start == len(self) else at(own, self.first)
        cells = pa.concat_arrays([own, self.flat]) if len(own) else self.flat
        places = np.where(place < self.counts, len(own) + self.first + place, len(cells) - 1)
        return at(cells, np.where((self.counts == 0) & bool(len(own)), self.first, places))

    def records(self, positions: Array) -> Iterator[Record]:
        """Some records, with their cells stripped."""
        for part in slices(len(positions), 256):
            some = self[positions[part]]
            rows = zip(
                *(at(column, some.first[some.counts == 0]).to_pylist() for column in self.regular),
                strict=True,
            )
            each = (array.tolist() for array in (some.first, some.counts, some.lines, some.quoted))
            for first, count, line, quoted in zip(*each, strict=True):
                cells = self.flat[first : first + count].to_pylist() if count else next(rows)
                yield Record(
                    line, [cell if "\n" in cell else cell.strip() for cell in cells], quoted
                )

    def filled(self, start: int = 0) -> Array:
        """Which records have any text, in their cells from `start` on."""
        ends = characters(self.flat)[1]
        found, long = np.zeros(len(self), bool), np.flatnonzero(self.counts > start)
        found[long] = ends[self.first[long] + self.counts[long]] > ends[self.first[long] + start]
        for place in range(start, len(self.regular)):
            if found.all():
                break
            found |= np.diff(characters(self.column(place))[1]) > 0
        return found


class Split(NamedTuple):
    """The whole records in some text, their number of lines, and the text of an unfinished one."""

    block: Block
    lines: int
    rest: bytes


def split(text: bytes, delimiter: str, quote: str, fields: int) -> Split:
    """Whole lines of text as records, numbered from 0. Most are expected to have so many fields."""
    from pyarrow import compute

    text, mark = _plain(text, delimiter, quote)
    quote = quote if quote.encode() in text else ""
    if quote:  # only a quote that is left open takes in the empty line that is added here
        text = (re.sub(rb"\r\n?", b"\n", text) if b"\r" in text else text) + b"\n"
    others: list[Any] = []
    regular = _parsed(text, mark, quote, fields if fields <= _MOST_REGULAR else 1, others)
    size = len(regular[0]) + len(others)
    places = [row.number - 1 for row in others]
    first = np.arange(size)
    counts = np.zeros(size, np.int32)
    quoted = np.zeros(size, bool)
    if others:
        counts[places] = [row.actual_columns for row in others]
        quoted[places] = [row.text[0] == quote for row in others]
        first = np.where(counts, np.cumsum(counts) - counts, np.cumsum(counts == 0) - 1)
    lines, heights = np.arange(size), np.ones(size, np.int32)
    if quote and text.count(b"\n") > size:
        heights[counts == 0] += sum(as_numpy(compute.count_substring(c, "\n")) for c in regular)
        heights[places] = [1 + row.text.count("\n") for row in others]
        lines = np.cumsum(heights) - heights
    odd = (np.where(counts, counts, len(regular)) != fields) | (heights > 1)
    left_open = bool(quote) and heights[-1] > 1
    closed = others[:-1] if left_open and counts[-1] else others
    flat = _flat([row.text for row in closed], mark, quote)
    block = Block(regular, flat, first, counts, lines, odd, quoted)
    if not quote:
        return Split(block, size, b"")
    rest = text.split(b"\n", lines[-1])[-1][:-1] if left_open else b""
    return Split(block[:-1], int(lines[-1]), rest)


def _flat(records: list[str], mark: str, quote: str) -> Any:
    """The records' cells and then an empty one. A line each, they are one column."""
    if not records:
        return strings(b"", np.zeros(2, np.int32))
    swap = bytes.maketrans(f"{mark}\n".encode(), f"\n{mark}".encode())
    text = mark.join([*records, "", ""]).encode().translate(swap)
    data, ends = characters(_parsed(text, mark, quote, 1, [])[0])
    return strings(data.tobytes().translate(swap), ends)


def _plain(text: bytes, delimiter: str, quote: str) -> tuple[bytes, str]:
    """UTF-8 with no byte-order marks, one character between fields, and none before a quote."""
    if not text.isascii():
        text = text.decode("utf-8", "backslashreplace").replace("\ufeff", "").encode()
    if delimiter in SPACED:
        lines = (BEFORE_TIME.sub(b"T", text) if delimiter == TIMED else bytes(text)).splitlines()
        if delimiter != GAPS:
            if b'\\"' in text:  # as R escapes a quote
                lines = [line.replace(b'\\"', b'""') for line in lines]
            return b"\n".join([*(b" ".join(line.split()) for line in lines), b""]), " "
        return re.sub(rb"[ \t]{2,}", b"\t", b"\n".join([*map(bytes.strip, lines), b""])), "\t"
    if quote and quote.encode() in text and f" {quote}".encode() in text:
        text = re.sub(f"({re.escape(delimiter)}) +(?={quote}[^{quote}])".encode(), rb"\1", text)
    return text, delimiter


def _parsed(text: bytes, mark: str, quote: str, fields: int, others: list[Any]) -> list[Any]:
    """The columns of the records with so many fields. The other records join `others`."""
    import pyarrow as pa
    from pyarrow import csv

    names = list(map(str, range(fields)))
    table = csv.read_csv(
        pa.py_buffer(text),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
        csv.ParseOptions(
            delimiter=mark,
            quote_char=quote or False,
            newlines_in_values=bool(quote),
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: others.append(row) or "skip",  # type: ignore[func-returns-value]
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
