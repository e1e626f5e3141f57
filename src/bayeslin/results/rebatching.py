"""Groups whose predictors lie far apart are batched with their neighbours.

A batch has one set of polynomials, which is ill conditioned in a group that covers little of their
range. Such groups are split in two by where they lie, and each half gets polynomials of its own.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.data.columns import stored
from bayeslin.design.rows import Rows, taken, usable_rows
from bayeslin.design.spec import ModelSpec
from bayeslin.results.batched import BatchedTables, batched_tables

_FEWEST = 8  # groups that repay two more batches
_NARROW = 0.25  # a share of a variable's range; groups that cover more have some other fault


def batched_groups(
    model: ModelSpec, rows: Rows, codes: Array, count: int
) -> Iterator[BatchedTables]:
    """The tables of as many as can be batched, of `count` groups with these codes."""
    is_left = np.bincount(codes, minlength=count) > 0
    if (found := batched_tables(model, rows, codes, count)) is not None:
        is_left[found.indices] = False
        yield found
    for half in _halves(model, rows, codes, is_left):
        positions = np.flatnonzero(np.isin(codes, half))
        own = usable_rows(model, taken(rows.batch, positions))
        for each in batched_groups(model, own, np.searchsorted(half, codes[positions]), len(half)):
            yield replace(each, indices=half[each.indices])


def _halves(model: ModelSpec, rows: Rows, codes: Array, is_left: Array) -> list[Indices]:
    """The groups that are left, split along the variable in which they are narrowest, if any."""
    left = np.flatnonzero(is_left)
    if len(left) < _FEWEST:
        return []
    narrowest, order = _NARROW, None
    for text in model.model_space.variables:
        extent = rows.extents[text]
        if extent.shape is not None or not extent.low < extent.high:
            continue
        values = np.asarray(stored(rows.values[text]), float)
        low, high = np.full(len(is_left), np.inf), np.full(len(is_left), -np.inf)
        np.minimum.at(low, codes, values)
        np.maximum.at(high, codes, values)
        share = float(np.median((high - low)[left])) / (extent.high - extent.low)
        if 0 < share < narrowest:
            narrowest, order = share, np.argsort(high[left], kind="stable")
    return [] if order is None else [np.sort(half) for half in np.array_split(left[order], 2)]
