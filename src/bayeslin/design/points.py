"""New rows become inner columns, one row out for each row in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayeslin.arrays import Array, Matrix, dense, slices
from bayeslin.data.columns import Batch, Column, Labels, kind_of, stored
from bayeslin.design.design import Design
from bayeslin.design.extent import Extent, check_alike, measure
from bayeslin.design.rows import (
    check_finite,
    gaps_in,
    numbers_in,
    taken,
    values_of,
    with_missing_levels,
)
from bayeslin.design.sparse import is_mostly_zeros, sparse_rows
from bayeslin.errors import InputError, unknown
from bayeslin.formula.expressions import slope
from bayeslin.names import quoted
from bayeslin.numerics.linalg.tall_qr import block_rows
from bayeslin.parallel import over_rows

_NO_LEVEL = "\0"


@dataclass(frozen=True)
class Points:
    """Rows of inner columns. Those with a missing value are `absent`, and hold filler.

    `groups` has each grouping variable's codes; those of unseen groups count down from -1. A
    variable that the rows are `lacking` counts as one unseen group.
    """

    inner: Matrix
    absent: Array | None
    outside: Array
    groups: dict[str, Array]
    lacking: frozenset[str] = frozenset()
    inestimable: int = 0  # how many rows a fit has found that it cannot answer

    def codes(self, texts: Sequence[str], rows: Array | slice = slice(None)) -> list[Array]:
        """Those of some variables, with -1 for every unseen group."""
        return [np.maximum(self.groups[text][rows], -1) for text in texts]


def points_of(design: Design, batch: Batch, slope_by: str | None = None) -> Points:
    """The inner columns of a batch, or their derivatives by one of its columns."""
    model_space = design.model.model_space
    if not (lacking := design.model.predictors.keys() - batch.columns.keys()):
        return _points_of(design, batch, slope_by)
    unseen = dict.fromkeys(lacking, Labels(np.zeros(batch.size, np.intp), (_NO_LEVEL,)))
    points = _points_of(design, replace(batch, columns={**batch.columns, **unseen}), slope_by)
    own = (t for t in model_space.groupings if lacking & set(model_space.variables[t].columns))
    return replace(points, lacking=frozenset(own))


def _points_of(design: Design, batch: Batch, slope_by: str | None) -> Points:
    size = batch.size
    texts = (*design.model.model_space.groupings, *design.plan.absorbed)
    groups = {text: np.zeros(size, np.intp) for text in texts}
    if not size:
        return Points(np.zeros((0, design.width)), None, np.zeros(0, bool), groups)
    given = design.model.model_space.variables.keys() & batch.columns.keys()
    batch = replace(
        batch, columns={n: batch.columns[n] for n in {*design.model.predictors, *given}}
    )
    batch = with_missing_levels(design.model, batch)
    extents = {quoted(name): measure(column) for name, column in batch.columns.items()}
    gaps = [gaps_in(c) for n, c in batch.columns.items() if not extents[quoted(n)].finite]
    if gaps and (absent := np.logical_or.reduce(gaps)).any():
        present = _points_of(design, taken(batch, np.flatnonzero(~absent)), slope_by)
        if absent.all():
            return Points(np.zeros((size, design.width)), absent, ~absent, groups)
        inner = present.inner[np.maximum(np.cumsum(~absent) - 1, 0)]
        outside = ~absent
        outside[~absent] = present.outside
        for text, codes in groups.items():
            codes[~absent] = present.groups[text]
        return Points(inner, absent, outside, groups)
    variables, functions = design.model.model_space.variables, design.model.functions
    values = values_of(variables.values(), batch, functions)
    outside = np.zeros(size, bool)
    for text, column in ((t, c) for t, c in values.items() if t in design.extents):
        extent = extents.get(text) or measure(column)
        check_finite(text, column, extent, batch)
        if text not in design.model.pooled:
            check_known(text, design.extents[text], extent, column, batch)
        if text in extents:
            outside |= _beyond(design.extents[text], extent, column)
    prepared = design.prepared(values)
    for text, codes in groups.items():
        codes[:] = np.where(
            prepared[text] < 0, -1 - values[text].codes.astype(np.intp), prepared[text]
        )
    if slope_by is not None:
        with np.errstate(all="ignore"):
            slopes = {
                text: slope(node, partial(numbers_in, batch), functions, slope_by)
                for text, node in variables.items()
                if slope_by in node.columns and not isinstance(values[text], Labels)
            }
        inner = design.slopes(prepared, slopes, size).T
        steep = np.isnan(inner.sum(axis=1))
        inner[steep] = 0
        return Points(inner, steep if steep.any() else None, outside, groups)
    if is_mostly_zeros(design, prepared):
        return Points(sparse_rows(design, prepared, slice(None), size), None, outside, groups)
    out = np.empty((design.width, size))

    def share(whole: slice) -> None:
        for part in slices(whole.stop, block_rows(design.width), whole.start):
            design.fill(prepared, part, out[:, part])

    over_rows(share, size, design.width)
    return Points(out.T, None, outside, groups)


def check_known(text: str, known: Extent, found: Extent, column: Column, batch: Batch) -> None:
    """Refuse a variable of another kind than the fit saw, or with a level that it has not seen."""
    check_alike(text, known, found)
    if isinstance(column, Labels) and not set(found.levels) <= set(known.levels):
        row = int((column.coded_as(known.levels, absent=-2) == -2).argmax())
        level = column.levels[column.codes[row]]
        advice = unknown("level", level, known.levels)
        if text in batch.columns:
            advice += (
                f" To predict for a new level, as in cross-validation, pool them: (1 | {text})."
            )
        raise InputError(
            f"In {batch.place(row)}, {text} has a level that the fit has not seen. {advice}"
        )


def _beyond(known: Extent, found: Extent, column: Column) -> Array | bool:
    """Which rows lie beyond the limits of the data."""
    if kind_of(column) == "category":
        return False
    if not known.finite:
        return True
    strays = (found.low < known.low) | (found.high > known.high)
    if not np.any(strays):
        return False
    values = stored(column)
    if values.ndim == 1:
        return np.asarray((values < known.low) | (values > known.high))
    out, strays = np.empty(values.shape[0], bool), np.flatnonzero(strays)
    low, high = known.low[strays, None], known.high[strays, None]

    def share(whole: slice) -> None:
        for part in slices(whole.stop, block_rows(values.shape[1]), whole.start):
            block = dense(values[part].T[strays])
            np.any((block < low) | (block > high), axis=0, out=out[part])

    over_rows(share, len(out), len(strays))
    return out
