"""Slopes and leave-one-out figures of a transformed response, on its own scale."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin.arrays import Array, log_sum_exp
from bayeslin.caching import cached_property
from bayeslin.data.alignment import labels_of
from bayeslin.data.columns import Dates, joined_batches, stored
from bayeslin.data.sources import open_source
from bayeslin.design.rows import Rows, numbers_in, usable_rows
from bayeslin.formula.expressions import slope
from bayeslin.names import quoted
from bayeslin.results.analysis import Analysis
from bayeslin.results.checks.loo import Loo
from bayeslin.results.estimate import Estimate
from bayeslin.results.questions import at_rows, predictor_kinds, whole
from bayeslin.results.response import transform_for
from bayeslin.results.transforms.weighing import Member

_STEP = 1e-5  # of the predictor's range


def slopes_of_median(analysis: Analysis, new: Any, x: str) -> Estimate:
    """By differences of joint draws of the curve."""
    source = open_source(new, tuple(predictor_kinds(analysis, ())))
    batch, extent = (
        whole(analysis, source, predictor_kinds(analysis, source.names)),
        analysis.summary.design.extents[quoted(x)],
    )
    column, step = batch.columns[x], _STEP * float(extent.high - extent.low)
    moved = (stored(column) + side * step for side in (-1, 1))
    columns = (Dates(each, column.zone) if isinstance(column, Dates) else each for each in moved)
    both = joined_batches(
        [replace(batch, columns={**batch.columns, x: c}) for c in columns], batch.columns
    )

    def differences(draws: Array) -> Array:
        before, after = np.hsplit(draws, 2)
        return np.asarray((after - before) / (2 * step))

    origin = at_rows(analysis, both, scale="response").origin.mapped(differences, batch.size)
    return Estimate.of(origin, labels_of(new), outside=at_rows(analysis, batch).outside.copy)


class LooAcrossTransforms(Loo):
    """Without a row, each transform's probability is divided by the density that it gave that."""

    def __init__(self, members: Sequence[Member], rows: Rows) -> None:
        self._members, self._rows, tables = members, rows, []
        for analysis, probability in members:
            model, left = analysis.model, analysis.model.model_space.response
            own = Loo(analysis, values := usable_rows(model, rows.batch))
            slopes = slope(left, partial(numbers_in, rows.batch), model.functions, left.columns[0])
            density, residual = own._density + np.log(np.abs(slopes)), own._residual
            if transform := transform_for(analysis.summary.design, "response"):
                centres = transform.backward(values.values[left.text] - residual)
                residual = numbers_in(rows.batch, left.columns[0]) - centres
            cdf = np.where(slopes > 0, own.cdf, 1 - own.cdf)
            tables.append([np.log(probability) - density, residual, cdf])
        logs, residuals, cdfs = np.transpose(tables, (1, 2, 0))
        weights = np.exp(logs - (total := log_sum_exp(logs))[:, None])
        self._density = np.log(sum(own.probability for own in members)) - total
        self._residual, self.cdf = np.vecdot(weights, residuals), np.vecdot(weights, cdfs)
        self._counts, self.notes, self.exact = own._counts, own.notes, False

    @cached_property
    def candidates(self) -> dict[str, Loo]:
        """The results of each transform that matters; of a learned power, the most probable."""
        found: dict[str, Loo] = {}
        for member in self._members:
            left = member.analysis.model.model_space.response
            if left.value != "boxcox" or not any(key.startswith("boxcox(") for key in found):
                found[left.text] = LooAcrossTransforms([member], self._rows)
        return found

    @property
    def _is_single(self) -> bool:
        return False
