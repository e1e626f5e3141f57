"""Every line from a table's start to its end is a row, or is passed over and accounted for."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from bayeslin.data.cells.forms import NO_VALUE, is_value
from bayeslin.data.options import flag
from bayeslin.data.tables.account import FOOTER, Account
from bayeslin.data.tables.blocks import Block, Record
from bayeslin.data.tables.footer import MOST_FOOTER, Totals, footer_size
from bayeslin.data.tables.layout import Layout, Role, is_marked, names_a_statistic
from bayeslin.data.tables.page import Page
from bayeslin.errors import InputError, counted


class Walk:
    """One reading of a table. Once it is done, `end` is the line that ended it, if one did."""

    def __init__(self, page: Page, layout: Layout, account: Account | None = None) -> None:
        self._page, self._layout, self._account = page, layout, account or Account()
        self.end: Record | None = None
        self.apart = False  # whether a blank line precedes that one
        self.share = 0.0  # of the page, read so far

    def candidates(self) -> Iterator[Block]:
        """The rows, and perhaps a footer that looks like rows."""
        layout, page, account = self._layout, self._page, self._account
        titled = False  # whether a title or a comment has come since the last row
        blank = np.empty(0, np.int64)
        for whole, self.share in page.blocks(
            layout.start, layout.delimiter, layout.fields, layout.long
        ):
            ignored, filled = page.ignores(whole.lines), whole.filled()
            block = whole[filled & ~ignored]
            plain = layout.surely_rows(block)
            rows, odd = plain.copy(), np.flatnonzero(~plain)
            blanks = {*blank[-1:].tolist(), *whole.lines[~filled & ~ignored].tolist()}
            for place, record in zip(odd, block.records(odd), strict=True):
                if place and plain[place - 1]:
                    titled = False
                apart = record.line - 1 in blanks and record.line > layout.start + 1
                role = layout.role(record.cells, apart)
                if role is Role.WORDS or (role is Role.HEADER and titled):
                    self.end, self.apart = record, apart
                    rows[place:] = False
                    ignored &= whole.lines < record.line
                    break
                if role is Role.BLANK:
                    blanks.add(record.line)
                elif role is Role.ROW:
                    rows[place] = True
                    titled = not layout.readings(record.cells)[0] and bool(layout.valued)
                    titled |= names_a_statistic(record.cells[0])
                else:
                    account.add(role, [record.line])
                    titled = role is Role.COMMENT
            if len(plain) and plain[-1]:
                titled = False
            account.add("as asked", whole.lines[ignored])
            blank = np.union1d(blank[-(10**6) :], np.fromiter(blanks, np.int64))
            if rows.any():
                block = replace(block, odd=~plain)[rows]
                account.add(Role.BLANK, blank[blank < block.lines[-1]])
                blank = blank[blank > block.lines[-1]]
                yield block
            if self.end:
                return

    def rows(self, totals: Callable[[int], Totals]) -> Iterator[Block]:
        """The rows. `totals` gives the statistics of the columns above a line."""
        held: list[Block] = []
        for block in self.candidates():
            held.append(block)
            while sum(map(len, held[1:])) > MOST_FOOTER:
                yield self._checked(held.pop(0))
        ends = (block[-MOST_FOOTER - 1 :] for block in held)
        tail = [record for end in ends for record in end.records(np.arange(len(end)))]
        tail = tail[-MOST_FOOTER - 1 :]
        keeps_footer = self._layout.options.footer == "keep"
        size = 0 if keeps_footer else footer_size(tail, self._layout, totals)
        footer = [record.line for record in tail[len(tail) - size :]]
        self._account.add(FOOTER, footer)
        if self.end and not self.apart and self.end.cells[0] in {r.cells[0] for r in tail}:
            self._check_width(self.end)  # it has a row's label, so it is a row cut short
        blocks = (block[~np.isin(block.lines, footer)] for block in held)
        yield from map(self._checked, filter(len, blocks))

    def _checked(self, block: Block) -> Block:
        layout = self._layout
        for record in block.records(np.flatnonzero(block.odd)):
            cells = record.cells
            self._check_quotes(record)
            self._check_width(record)
            if any(cells[layout.width :]):
                self._account.add("words", [record.line])
            if is_marked(cells[0], layout.options):
                self._account.add("#", [record.line])
            if names_a_statistic(cells[0]):
                self._account.add("total", [record.line])
        return block

    def _check_quotes(self, record: Record) -> None:
        """Refuse a cell of several lines that would be rows if its quotes were not there."""
        layout = self._layout
        mark = " " if layout.is_spaced else layout.delimiter
        if layout.options.quote or "\n" not in (text := mark.join(record.cells)):
            return
        lines = ([cell.strip() for cell in line.split(mark)] for line in text.split("\n"))
        counts = (layout.readings(cells) for cells in lines if len(cells) == layout.fields)
        if sum(values and not words for values, words in counts) > 1:
            raise InputError(
                f"In line {record.line} of {self._page.where}, a quotation mark opens a cell that "
                "takes in the next rows. Correct it; or if quotation marks enclose nothing here, "
                f"add {flag('quote', 'none')}; or if that is one cell, --quote '\"'."
            )

    def _check_width(self, record: Record) -> None:
        """Refuse a row that runs beyond the header, stops too soon, or has slipped sideways."""
        layout, cells = self._layout, record.cells
        extra = [cell for cell in cells[layout.width :] if cell not in NO_VALUE]
        slipped = layout.readings(cells)[1] > 0
        if extra and (slipped or any(map(is_value, extra)) or layout.forms[-1] not in "vi"):
            hint = "If a cell holds the delimiter, put it in quotes"
            if layout.delimiter == "," and extra[0].isdecimal():
                hint = "If its numbers have decimal commas, save it with semicolons between fields"
            hint += f"; if the header is not line {layout.header_line}, name it with --header"
        elif len(cells) < min(layout.fields, layout.width) and (
            slipped or len(cells) < layout.least
        ):
            hint = "Add the missing fields"
        else:
            return
        raise InputError(
            f"In line {record.line} of {self._page.where}, there {'are' if cells[1:] else 'is'} "
            f"{counted(len(cells), 'field')} where the table has {layout.width} "
            f"({' | '.join(cells)[:80]!r}). {hint}; or to pass over the line, add "
            f"{flag('ignore', record.line)}, or --ignore {record.line}- for all from there on."
        )
