"""A column of dates, all in the same order, and all with a time zone or all without."""

from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np

from bayeslin.data.buffers import as_numpy, at, distinct
from bayeslin.data.cells.dates import date_parts, days_and_times, days_of, order_shown, time_of
from bayeslin.data.cells.forms import BadCellError
from bayeslin.data.cells.numbers import plain_number
from bayeslin.data.cells.spelling import Context, Fault, Spelling, each_once
from bayeslin.data.columns import SECONDS_A_DAY, Dates, Labels, common_zone
from bayeslin.data.options import flag


class Moments(Spelling):
    """Arrow reads a run of bare ISO dates. Otherwise each different day and time is read once."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._orders: dict[str | None, None] = {}  # those shown, the earliest first
        # Votes on whether a two-digit "year" moves from one date to the next as a day would.
        self._steps: Counter[bool] = Counter()
        self._last: dict[str, str] = {}
        self._zone: str | None = None

    @property
    def in_doubt(self) -> bool:
        """Whether no date has shown its order yet, though some depend on it."""
        return self._ends_in_a_day or (self._order is None and bool(self._orders.keys() - {None}))

    @property
    def _order(self) -> str | None:
        shown = (self.options.dates, *self._orders)
        return next((order for order in shown if order and order.endswith("-first")), None)

    @property
    def _ends_in_a_day(self) -> bool:
        settled = self.options.century or (self.options.dates and "first" in self._last)
        return not settled and self._steps[True] > self._steps[False]

    def survey(self, cells: Any) -> Dates | tuple[Labels, Any]:
        """The dates if Arrow can read them; or else the different days, and the times."""
        import pyarrow as pa

        with suppress(pa.ArrowInvalid):
            if not self.options.na and not self._zone and cells[:20].cast(pa.timestamp("us")):
                microseconds = as_numpy(cells.cast(pa.timestamp("us")).cast(pa.int64()))
                self._zone = ""
                return Dates(microseconds / (1e6 * SECONDS_A_DAY), "")
        days, times = days_and_times(cells)
        text = distinct(days)
        for parts in filter(None, (date_parts(self._day(cell))[0] for cell in text.levels)):
            self._orders[order_shown(parts)] = None
            if len(parts["year"]) == 2 and "day" not in parts:  # as in Jan-20 or 21.04.08
                self._vote_on_short_year(parts)
        return text, times

    def _vote_on_short_year(self, parts: dict[str, str]) -> None:
        changed = {n for n in parts if parts[n] != self._last.get(n, parts[n])}
        moves_like_a_day = changed == {"year"} if "first" in parts else "year" in changed
        is_spaced = parts.get("mark") == " "  # Jan 20 is more often a day than Jan-20
        if changed or is_spaced:
            self._steps[(moves_like_a_day or is_spaced) and parts["year"] <= "31"] += 1
        self._last = parts

    def read(self, surveyed: Dates | tuple[Labels, Any], fault: Fault) -> Dates:
        """Days from 1970-01-01."""
        if isinstance(surveyed, Dates):
            return surveyed
        text, times = surveyed
        seconds = SECONDS_A_DAY * np.array(each_once(text, self._days, fault), float)[text.codes]
        rows = np.flatnonzero(~np.isnan(seconds))
        clocks = distinct(at(times, rows))

        def whole(row: int, time: str, reason: BadCellError) -> None:
            fault(int(rows[row]), text.levels[text.codes[rows[row]]].lstrip() + time, reason)

        seconds[rows] += np.array(each_once(clocks, self._seconds, whole), float)[clocks.codes]
        return Dates(seconds / SECONDS_A_DAY, self._zone or "")

    def _day(self, cell: str) -> str:
        """The cell, cleaned, and without the T, _ or comma that joined it to its time."""
        cell = self.context.cleaned(cell)
        return cell[:-1] if cell[-2:-1].isdecimal() and cell[-1] in "T_," else cell

    def _days(self, cell: str) -> float | None:
        cell = self._day(cell)
        if self.context.is_absent(cell):
            return None
        parts = date_parts(cell, compact=True)[0]
        order = self._order
        if parts is None and (number := plain_number(cell)) is not None:
            return self._serial(number)
        if parts and self._ends_in_a_day:
            remedy = f"add {flag('dates', 'year-first')}" if "first" in parts else "add the year"
            raise BadCellError(
                f"whose last number stands like a year, but is like a day. If it is the day, "
                f"{remedy}; if the year, say which hundred years it lies in, as in --century 1950."
            )
        if parts and order is None and order_shown(parts) == "either":
            raise BadCellError(
                "in which the day could come first or the month could. "
                f"Say which with {flag('dates', 'day-first')} or --dates month-first."
            )
        if parts and "first" in parts and order == "year-first":
            parts = parts | {"first": parts["year"], "year": parts["first"].zfill(2)}
        with suppress(ValueError):
            if parts:
                return days_of(parts, order != "month-first", self.options.century)
        how = f" with the {order.replace('-', ' ')}" if order and "first" in (parts or {}) else ""
        raise BadCellError(f"which is not a date{how}. {self.context.remedies(cell)}")

    def _serial(self, number: float) -> float:
        if (epoch := self.context.epoch) is not None and self.options.dates == "serial":
            return number - epoch
        remedy = "format its cells as dates" if epoch is None else f"add {flag('dates', 'serial')}"
        raise BadCellError(
            f"which could be a spreadsheet's count of days. If so, {remedy}; "
            "if the column holds plain numbers, --dates numbers."
        )

    def _seconds(self, time: str) -> float:
        seconds, zone = time_of(self.context.cleaned(time))
        if (shared := common_zone(zone if self._zone is None else self._zone, zone)) is None:
            raise BadCellError("and only some of the times have a zone. Give each its zone.")
        self._zone = shared
        return seconds
