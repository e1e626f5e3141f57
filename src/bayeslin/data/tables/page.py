"""A text file or a sheet, which can be read from any line on."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data import arrow
from bayeslin.data.options import File, flag
from bayeslin.data.tables.blocks import Block, Record, split
from bayeslin.errors import InputError
from bayeslin.parallel import several_ahead

MAX_LINE = 2**24
SMALL = 2**16  # bytes at a time, where only the next few lines are wanted
EPOCH_1900, EPOCH_1904 = 25_569, 24_107  # 1970-01-01 in a spreadsheet's two ways to count days


@dataclass(frozen=True)
class Page:
    """`open` gives its UTF-8 bytes, and a function for the share of them that has been read.

    `epoch` is the serial number of 1970-01-01, if that is known.
    """

    open: Callable[[], AbstractContextManager[tuple[IO[bytes], Callable[[], float]]]]
    where: str
    options: File
    epoch: int | None = EPOCH_1900
    is_text: bool = True

    @property
    def quote(self) -> str:
        """What encloses a field, if anything does."""
        return "" if self.options.quote == "none" else self.options.quote or '"'

    def _chunks(self, start: int, size: int) -> Iterator[tuple[bytes, float]]:
        """Ever more whole lines from line `start` on, with the share of the page they complete."""
        rest, before = b"", start - 1
        with self.open() as (file, share):
            ended = False
            while not ended:
                text: Any = bytearray(len(rest) + size)  # filled and cut in place, to spare copies
                text[: len(rest)] = rest
                more = file.readinto(memoryview(text)[len(rest) :])  # type: ignore[attr-defined]
                end = len(rest) + more  # but a final carriage return may be half of a line's end
                cut = text.rfind(b"\n", 0, end) + 1 or text.rfind(b"\r", 0, max(end - 1, 0)) + 1
                ended = more < size
                if ended:
                    cut = end
                rest = bytes(text[cut:end])
                del text[cut:]
                size = max(size, min(2 * size, arrow.BATCH_BYTES // 2))
                if len(rest) > MAX_LINE:
                    raise InputError(
                        f"{self.where} has a line of over {MAX_LINE:,} bytes, so it is not a table."
                    )
                if before:
                    lines = text.splitlines(True)
                    text = text[sum(map(len, lines[:before])) :]
                    before = max(before - len(lines), 0)
                if text:
                    yield text if text.endswith((b"\n", b"\r")) else text + b"\n", share()

    def blocks(
        self, start: int, delimiter: str, fields: int, long: bool
    ) -> Iterator[tuple[Block, float]]:
        """The records from line `start` on. A `long` run of them is split on several threads."""
        parse = partial(split, delimiter=delimiter, quote=self.quote, fields=fields)
        chunks = self._chunks(start, arrow.BATCH_BYTES // 2 if long else SMALL)
        rest = b""
        for (text, share), found in several_ahead(lambda c: parse(c[0]), chunks, long):
            if rest and self.quote.encode() not in text:
                rest += text
            else:
                block, lines, rest = parse(rest + text) if rest else found
                yield replace(block, lines=block.lines + start), share
                start += lines
            if len(rest) > MAX_LINE:
                break
        if rest:
            raise UnclosedQuoteError(
                f"In line {start} of {self.where}, a quotation mark is never closed. Correct it; "
                f"or if quotation marks enclose nothing here, add {flag('quote', 'none')}.",
                start,
            )

    def window(self, start: int, delimiter: str, most: int) -> tuple[list[Record], bool]:
        """About so many records with any text, or fewer if wide; and whether they are the last."""
        records: list[Record] = []
        cells = 0
        try:
            for block, _ in self.blocks(start, delimiter, 1, long=False):
                wanted = np.flatnonzero(block.filled() & ~self.ignores(block.lines))
                for record in (each for each in block.records(wanted) if any(each.cells)):
                    records.append(record)
                    cells += len(record.cells)
                    if len(records) >= most or (cells > 50 * most and len(records) > most / 20):
                        return records, False
        except UnclosedQuoteError as error:  # which matters only if it is among the rows
            more, ended = self.window(error.line + 1, delimiter, most)
            return records + more, ended
        return records, True

    def ignores(self, lines: Array) -> Array:
        """Which of these lines the user asked to pass over."""
        found = np.zeros(len(lines), bool)
        for each in self.options.ignored:
            found |= (each.start <= lines) & (lines < each.stop)
        return found

    def head(self) -> bytes:
        """The first lines that are not skipped."""
        return next(self._chunks(self.options.skip + 1, 16 * SMALL), (b"", 0))[0]

    def last_line(self, start: int) -> int:
        """The last line with any text, if there is one from `start` on."""
        last = done = start - 1
        for text, _ in self._chunks(start, 16 * SMALL):
            if kept := text.rstrip(b" \t\r\n,;"):
                last = done + len(kept.splitlines())
            done += len(text.splitlines())
        return last


class UnclosedQuoteError(InputError):
    """A quoted field runs on from this line to the end."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line
