"""Rows that arrive one at a time wait, and are summarised together."""

from typing import Any

import numpy as np

from bayeslin.caching import cached_property
from bayeslin.data.sources import open_source
from bayeslin.design.rows import LARGEST
from bayeslin.errors import InputError
from bayeslin.names import quoted
from bayeslin.reading.data_summary import DataSummary
from bayeslin.reading.fold import Arrays, read, with_others
from bayeslin.reading.regrouping import on_its_clock

MOST_WAITING = 1024

Rule = tuple[str, float | None, int | None]  # a column, a number's lower limit, a matrix's width
Chain = tuple[Any, "Chain"] | None


class Stream:
    """A summary and the rows that wait to join it, the latest first. It never changes.

    A row may wait only if nothing in it could be refused later, so that errors still come at once.
    """

    __slots__ = ("__dict__", "_base", "_count", "_rules", "_waiting")

    def __init__(
        self,
        base: DataSummary,
        rules: list[Rule] | None = None,
        waiting: Chain = None,
        count: int = 0,
    ) -> None:
        self._base, self._rules, self._waiting, self._count = base, rules, waiting, count

    @cached_property
    def summary(self) -> DataSummary:
        """The summary of all the rows."""
        rows, chain = [], self._waiting
        while chain is not None:
            row, chain = chain
            rows.append(row)
        if not rows or self._rules is None:
            return self._base
        columns = zip(self._rules, zip(*reversed(rows), strict=True), strict=True)
        return updated(self._base, {rule[0]: np.array(values) for rule, values in columns}, {})

    def extended(self, rows: Any, arrays: Arrays) -> "Stream":
        """The stream with more rows."""
        if type(rows) is dict and not arrays:
            if self._rules is None:
                self._rules = _rules(self._base)
            if self._rules and (row := _plain_row(rows, self._rules)) is not None:
                if self._count < MOST_WAITING and "summary" not in self.__dict__:
                    return Stream(self._base, self._rules, (row, self._waiting), self._count + 1)
                return Stream(self.summary, self._rules, (row, None), 1)
        return Stream(updated(self.summary, rows, arrays))


def updated(summary: DataSummary, rows: Any, arrays: Arrays) -> DataSummary:
    """The summary with more rows."""
    check_extensible(summary)
    source = open_source(rows, summary.model.named)
    known = summary.design if summary.statistics.rows else None
    later = read(with_others(summary.model, source), source, arrays, known)
    return on_its_clock(summary.merged(later)).recentred()


def check_extensible(summary: DataSummary) -> None:
    """Refuse to add rows to a fit whose noise model needs earlier rows that are gone."""
    needing = [noise for noise in summary.model.noise_models if noise.needs_rows]
    if summary.model.needs_rows and summary.kept is None:
        what = needing[0].lead.spelling if needing else "a learned shape"
        raise InputError(
            f"Models with {what} need every row, and a saved fit has none. "
            "Fit the old and the new rows together."
        )


def _rules(summary: DataSummary) -> list[Rule]:
    """What each column must hold; nothing, if the model computes anything that might fail."""
    model = summary.model
    nodes = (*model.model_space.variables.values(), model.model_space.response)
    plain = all(node.kind == "name" or node.value == "C" for node in nodes)
    if (
        not plain
        or not summary.statistics.rows
        or model.needs_rows
        or model.correlated
        or model.where
    ):
        return []
    if any(part.places for part in model.noise_parts):  # a row may come out of step
        return []
    rules: list[Rule] = []
    for name in model.columns:
        extent = summary.design.extents[quoted(name)]
        least = 1 / LARGEST if name in model.per_row.values() else -LARGEST
        width = len(extent.low) if extent.kind == "matrix" else None
        rules.append((name, None if extent.kind == "category" else least, width))
    return rules


def _plain_row(rows: dict[str, Any], rules: list[Rule]) -> list[Any] | None:
    row = []
    for name, least, width in rules:
        value = rows.get(name)
        if width is not None:
            if (
                type(value) is not np.ndarray
                or value.shape != (1, width)
                or value.dtype.kind != "f"
            ):
                return None
            if not abs(value).max() < np.float64(LARGEST):
                return None
            row.append(value[0].copy())
            continue
        if type(value) is list or (type(value) is np.ndarray and value.ndim == 1):
            value = value[0] if len(value) == 1 else None
        if least is None:
            if not isinstance(value, str):
                return None
        elif isinstance(value, float) or type(value) in (int, np.int64):
            if not least < value < LARGEST:  # type: ignore[operator]
                return None
            value = float(value)  # type: ignore[arg-type]
        else:
            return None
        row.append(value)
    return row
