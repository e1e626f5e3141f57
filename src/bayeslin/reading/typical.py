"""Where the numeric predictors are held, when they are not asked about."""

from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, dense
from bayeslin.data.columns import Batch, stored
from bayeslin.design.blocks import Atom
from bayeslin.design.design import Design
from bayeslin.names import quoted
from bayeslin.summary.statistics import SufficientStatistics

_ROUNDING = 1e-9  # the relative error of a variance that is worked out from the factor


class Typical(NamedTuple):
    """A predictor's mean over the rows, and whether it only ever has two values."""

    mean: Array
    is_binary: bool


def _numeric(design: Design) -> list[str]:
    return [n for n in design.model.predictors if design.extents[quoted(n)].kind != "category"]


def typical_of_rows(design: Design, batch: Batch) -> dict[str, Typical]:
    """From the rows, each as often as it counts."""
    name = design.model.counts
    counts = np.ones(batch.size) if name is None else np.asarray(batch.columns[name], float)
    found = {}
    for name in _numeric(design):
        values, extent = stored(batch.columns[name]), design.extents[quoted(name)]
        is_binary = (
            extent.kind == "number"
            and extent.low < extent.high
            and bool(np.all((values == extent.low) | (values == extent.high)))
        )
        found[name] = Typical(np.asarray(dense(counts @ values)) / counts.sum(), is_binary)
    return found


def typical_of_summary(design: Design, statistics: SufficientStatistics) -> dict[str, Typical]:
    """Without the rows: a plain term's weighted mean, and otherwise the mean of a sample."""
    found = {
        n: Typical(np.asarray(design.extents[quoted(n)].centre), False) for n in _numeric(design)
    }
    if not statistics.rows or statistics.levels:
        return found
    factor = statistics.ungrouped().factor
    for name in found:
        atom = Atom(quoted(name), 1)
        if (index := design.plan.place.get((atom,))) is None:
            continue
        extent = design.extents[atom.variable]
        centre, scale = design.frame(atom)
        first, second = factor[:, [0, index]].T @ factor[:, index] / (factor[:, 0] @ factor[:, 0])
        mean, variance = centre + scale * first, scale**2 * (second - first**2)
        most = (mean - extent.low) * (extent.high - mean)  # which only two values reach
        is_binary = extent.kind == "number" and bool(0 < most < variance * (1 + _ROUNDING))
        found[name] = Typical(np.asarray(mean), is_binary)
    return found
