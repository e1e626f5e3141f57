"""A summary whose groups can no longer be kept apart, or whose series needs its rows after all."""

from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.design.maps import between
from bayeslin.design.spec import ModelSpec
from bayeslin.errors import InputError
from bayeslin.model.noise import AR1
from bayeslin.names import quoted
from bayeslin.numerics.linalg.tall_qr import stacked
from bayeslin.reading.data_summary import DataSummary, check_size
from bayeslin.summary.lags import Lags


def uneven_clock(summary: DataSummary) -> str | None:
    """The time of a series that is summarised in row order, if the rows are not a step apart."""
    for noise in summary.model.noise_models if summary.statistics.rows else ():
        if isinstance(noise, AR1) and noise.is_serial and noise.time:
            extent = summary.design.extents[quoted(noise.time)]
            if extent.cadence is None or not extent.cadence.is_even(extent.kind == "date"):
                return noise.time
    return None


def from_rows(model: ModelSpec) -> ModelSpec:
    """The model, with each series to be worked out from the rows."""
    noises = (replace(n, from_rows=True) if isinstance(n, AR1) else n for n in model.noise)
    return replace(model, noise=tuple(noises))


def on_its_clock(summary: DataSummary, always: bool = False) -> DataSummary:
    """The same summary, with no lags if the clock is uneven, or `always`."""
    time = uneven_clock(summary)
    if not time and not (always and summary.model.is_serial):
        return summary
    if summary.kept is None:
        raise InputError(
            f"The rows are not each one step of {time or 'the clock'} after the last, so the "
            "series needs them all, and the fit does not keep them. Fit the old and the new rows "
            "together, from a table that can be read twice; or take the rows' order for time, "
            "with noise=AR1(time=False)."
        )
    model = from_rows(summary.model)
    design = replace(summary.design, model=model)
    summary = replace(summary, design=design, statistics=replace(summary.statistics, lags=None))
    if model.grouping and not model.keeps_apart(model.grouping):
        return groups_as_columns(summary)
    return summary


def groups_as_columns(summary: DataSummary) -> DataSummary:
    """The same summary with no groups kept apart, and a column for each effect in each group."""
    old, statistics, grouping = summary.design, summary.statistics, summary.model.grouping
    design = replace(old, model=replace(summary.model, grouping=""))
    if not grouping or statistics.group_blocks is None:
        return replace(summary, design=design)
    check_size(design, statistics.rows)
    codes = {level: code for code, level in enumerate(old.plan.levels(grouping))}
    added = [
        (index, old.plan.place[tuple(a for a in key if a != atom)], codes.get(atom.label, -1))
        for index, key in enumerate(design.plan.keys)
        for atom in key
        if atom.variable == grouping and key not in old.plan.place
    ]
    columns, sources, levels = np.array(added).T
    matrix = between(old, design)

    def written(rows: Array, groups: Indices) -> Array:
        out = np.array(rows @ matrix)
        out[:, columns] = rows[:, sources] * (groups[:, None] == levels)
        return out

    count, size, width = statistics.group_blocks.shape
    apart = written(statistics.group_blocks.reshape(-1, width), np.repeat(np.arange(count), size))
    whole, lags = statistics.mapped(matrix), statistics.lags
    if lags and lags.links and whole.lags:
        linked = map(written, np.hsplit(lags.links.rows, 2), lags.links.groups.T)
        first, last = written(np.array([lags.first, lags.last]), lags.links.ends)
        lags = Lags(stacked(whole.lags.pairs, np.hstack(list(linked))), first, last)
    whole = replace(whole, factor=stacked(whole.factor, apart), group_blocks=None, lags=lags)
    summed = summary.sums_in(design) if summary.kept is None else None
    return replace(summary, design=design, statistics=whole, summed=summed)
