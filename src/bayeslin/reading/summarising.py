"""One batch becomes a summary."""

from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array, Matrix
from bayeslin.data.columns import Batch, bytes_in, stored
from bayeslin.design.conforming import conformed
from bayeslin.design.design import Design, Knots, Watch
from bayeslin.design.effects import sums_over
from bayeslin.design.extent import limits
from bayeslin.design.rows import LARGEST, Rows, usable_rows
from bayeslin.design.sparse import indicators_in, is_mostly_zeros, sparse_rows
from bayeslin.design.spec import ModelSpec
from bayeslin.errors import InputError
from bayeslin.names import quoted
from bayeslin.reading.data_summary import DataSummary, Kept, check_size, empty
from bayeslin.summary.cells import Crossing
from bayeslin.summary.clock import Cadence
from bayeslin.summary.groups import Grouping
from bayeslin.summary.statistics import SufficientStatistics, statistics_of


class _UnfitError(Exception):
    """A matrix that was taken on trust has a value that is missing or too large."""


def summary_of(
    model: ModelSpec, batch: Batch, knots: Knots, keep: bool, near: Design | None
) -> DataSummary:
    """The summary of one batch, with the centres of the design that it is `near` where they suit.

    A pass over a large matrix costs as much as half the fit, so its limits are found block by
    block while it is being summarised. Only if it proves to have gaps is it read first.
    """
    batch = batch if near is None else conformed(batch, near.extents)
    computed = {name for node in model.variables.values() if node.parts for name in node.columns}
    large = [
        name
        for name, column in batch.columns.items()
        if isinstance(column, np.ndarray) and column.ndim == 2 and column.size > 10**6
        if name in model.predictors and name not in computed
    ]
    try:
        rows = usable_rows(model, batch, large)
        if large and rows.size < batch.size:
            raise _UnfitError
        summary = _summarised(model, rows, knots, near, large)
    except _UnfitError:
        rows = usable_rows(model, batch)
        summary = _summarised(model, rows, knots, near, [])
    size = sum(map(bytes_in, rows.batch.columns.values()))
    if model.correlated:
        size += 8 * rows.size**2
    kept = None
    if not rows.size or (keep and size <= model.kept_bytes):
        columns = {name: column.copy() for name, column in rows.batch.columns.items()}
        copy = Batch(columns, rows.size, correlation=rows.batch.correlation)
        kept = (Kept(copy, rows.positions),) if rows.size else ()
    return DataSummary(
        summary.design,
        summary.statistics,
        read=batch.size,
        incomplete=rows.incomplete,
        missing=rows.missing,
        kept=kept,
        kept_bytes=size,
        remarks=batch.remarks,
        summed=sums_over(summary.design, rows) if kept is None else None,
        excluded=rows.excluded,
    )


def statistics_like(summary: DataSummary, rows: Rows) -> SufficientStatistics:
    """The statistics of some rows, in the columns of a summary."""
    design = summary.design
    return _summarised(design.model, rows, design.knots, design, []).statistics_in(design)


def _summarised(
    model: ModelSpec, rows: Rows, knots: Knots, near: Design | None, large: list[str]
) -> DataSummary:
    if not rows.size:
        return empty(model, knots)
    extents, response = dict(rows.extents), model.model_space.target.text
    if extents[response].kind == "matrix":
        raise InputError(f"The response {response} is a matrix. Use fit_many for that.")
    if near is not None:
        extents = {
            text: extent.centred_like(near.extents[text]) for text, extent in extents.items()
        }
    if model.discount:
        ages = model.discount ** np.arange(rows.size)[::-1]
        counts = ages if rows.counts is None else ages * rows.counts
        rows, twice_faded = replace(rows, counts=counts), replace(rows, counts=counts * ages)
        extents = {t: e.weighted(stored(rows.values[t]), counts) for t, e in extents.items()}
    seen: dict[str, list[Array]] = {quoted(name): [] for name in large}

    def watch(text: str, columns: Array) -> None:
        if text not in seen:
            return
        ends = limits(columns.T)
        if not np.abs(ends).max() < LARGEST:
            raise _UnfitError
        if len(columns) == extents[text].shape:
            seen[text].extend(ends)

    statistics = _statistics_of(Design(model, extents, knots), rows, watch)
    if model.discount and model.sigma is None:
        squared = _statistics_of(Design(model, extents, knots), twice_faded, watch)
        statistics = replace(statistics, twice_faded=squared.ungrouped().factor)
    for text, found in seen.items():
        if not found:  # no block had the whole matrix
            watch(text, rows.values[text].T)
        extents[text] = replace(
            extents[text], low=np.min(found, axis=0), high=np.max(found, axis=0)
        )
    for text in map(quoted, model.timed):
        if extents[text].shape is None:
            extents[text] = replace(extents[text], cadence=Cadence.of(stored(rows.values[text])))
    return DataSummary(Design(model, extents, knots), statistics)


def _statistics_of(design: Design, rows: Rows, watch: Watch) -> SufficientStatistics:
    """The summary of some rows in a design's columns. `watch` sees their matrices."""
    check_size(design, rows.size)
    values = design.prepared(rows.values)
    response = values[design.model.model_space.target.text]
    centre = np.reshape(design.response.centre, (-1, 1))
    width = design.width

    def fill(part: slice, out: Array) -> None:
        design.fill(values, part, out[:width], watch)
        np.subtract(response[part].T, centre, out=out[width:])

    def sparse(part: slice) -> Matrix:
        from scipy.sparse import csr_array, hstack

        inner = sparse_rows(design, values, part, part.stop - part.start, watch)
        return hstack([inner, csr_array((response[part].T - centre).T)], format="csr")

    grouping = indicators = None
    if (indices := design.plan.by_group) is not None:
        grouping = Grouping(values[str(design.plan.grouping)], design.plan.group_count, indices)
        indicators = indicators_in(design)
    absorbed = None
    if design.plan.absorbed:
        codes = [*(values[text] for text in design.plan.absorbed), np.zeros(rows.size, np.intp)]
        absorbed = Crossing(codes[:2], design.plan.cells_shape)
    return statistics_of(
        fill,
        rows.size,
        width + len(centre),
        rows.precision,
        rows.counts,
        grouping=grouping,
        correlation=rows.batch.correlation,
        serial=design.model.is_serial,
        sparse=sparse if indicators is not None or is_mostly_zeros(design, values) else None,
        indicators=indicators,
        absorbed=absorbed,
    )
