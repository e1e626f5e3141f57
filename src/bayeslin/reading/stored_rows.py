"""The rows behind a summary, kept or given again."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import joined_batches
from bayeslin.data.sources import open_source
from bayeslin.design.conforming import conformed
from bayeslin.design.rows import Rows, usable_rows
from bayeslin.errors import InputError
from bayeslin.reading.data_summary import DataSummary, joined_kept
from bayeslin.reading.fold import Arrays, batches_of, kinds_in
from bayeslin.reading.summarising import statistics_like
from bayeslin.summary.statistics import SufficientStatistics

_SAME = 1e-6  # relative; far above the rounding that other batches of the same rows cause
_ROUNDING = 1e-12  # of a value, for a variable with next to no range


def rows_behind(summary: DataSummary, data: Any, arrays: Arrays) -> Rows:
    """All the rows of a fit, with their positions among the rows read."""
    model = summary.model
    if data is None and summary.kept is None:
        raise InputError(
            "This needs the rows, and the fit does not keep them (they took more than 32 MB, "
            "or it was loaded from a file). Pass them again as data=."
        )
    if data is None and arrays:
        raise InputError(f"{next(iter(arrays))}= goes with data=. Pass both, or neither.")
    positions: Array | None = None
    if data is None:
        kept = joined_kept(summary.kept or (), model)
        batch, positions = kept.batch, kept.positions
    else:
        wanted = kinds_in(summary.design, model.columns)
        batch = joined_batches(
            list(batches_of(model, open_source(data, model.named), wanted, arrays)), wanted
        )
        batch = conformed(batch, summary.design.extents)
    rows = usable_rows(model, batch)
    if positions is None:
        positions = np.arange(rows.size) if rows.positions is None else rows.positions
    if data is not None:
        _check_same(summary, rows)
    return replace(rows, positions=positions)


def _check_same(summary: DataSummary, rows: Rows) -> None:
    if rows.size != summary.statistics.rows:
        raise InputError(
            f"The fit used {summary.statistics.rows:,} rows and these data have {rows.size:,}. "
            "Pass the same rows that were fitted."
        )
    for text, found in rows.extents.items():
        known = summary.design.extents[text]
        slack = _SAME * (known.high - known.low) + _ROUNDING * np.abs(known.high)
        is_reshaped = found.shape != known.shape and set(found.levels) != set(known.levels or [""])
        if is_reshaped or np.any(np.abs([found.low - known.low, found.high - known.high]) > slack):
            raise InputError(f"{text} differs from what was fitted. Pass the same rows again.")
    if rows.size and not _agree(summary.statistics, statistics_like(summary, rows)):
        raise InputError(
            "These rows are not those that were fitted: their values are paired, weighted or "
            "ordered differently. Pass the same rows again."
        )


def _agree(fitted: SufficientStatistics, given: SufficientStatistics) -> bool:
    """Whether two summaries give the same sums of squares, along a few random directions."""

    def factors(each: SufficientStatistics) -> list[Array]:
        groups = [] if each.group_blocks is None else [each.group_blocks]
        if each.levels:
            cells = each.levels.cells
            groups = [(cells.sums(each.levels.effects) / np.sqrt(cells.totals)[:, None])[:, None]]
        return [each.factor[None], *groups, *([each.lags.all_pairs[None]] if each.lags else [])]

    blocks: Any = [] if fitted.group_blocks is None else fitted.group_blocks
    norms = np.linalg.norm(np.vstack([fitted.factor, *blocks]), axis=0)
    norms = np.sqrt(norms**2 + fitted.levels.squares) if fitted.levels else norms
    directions = np.random.default_rng(0).normal(size=(2, len(norms), 8))
    directions /= np.where(norms, norms, 1)[:, None]
    for ours, theirs in zip(factors(fitted), factors(given), strict=True):
        along = directions.reshape(-1, 8)[: ours.shape[2]]
        first, second = (((each @ along) ** 2).sum(axis=1) for each in (ours, theirs))
        if np.abs(first - second).sum(axis=0).max() > _SAME * len(norms) ** 0.5:
            return False
    return True
