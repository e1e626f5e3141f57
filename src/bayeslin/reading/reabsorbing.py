"""Statistics are taken from one design to another, where either absorbs some categories."""

from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array, Matrix, dense
from bayeslin.data.columns import Labels
from bayeslin.design.design import Design
from bayeslin.design.maps import between
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.levels import split_by_indicators
from bayeslin.summary.statistics import SufficientStatistics


def reabsorbed(statistics: SufficientStatistics, old: Design, new: Design) -> SufficientStatistics:
    """The same rows' summary in the new design, which may have more levels."""
    if statistics.levels is None or list(old.plan.absorbed) != list(new.plan.absorbed):
        return _refitted(statistics.ungrouped(), old, new)
    levels = statistics.levels
    if any(old.plan.levels(text) != new.plan.levels(text) for text in new.plan.absorbed):
        places = [*(_places(text, old, new) for text in new.plan.absorbed), np.zeros(1, np.intp)]
        levels = levels.recoded(places[:2], new.plan.cells_shape)
    return replace(statistics, levels=levels).mapped(between(old, new))


def _places(text: str, old: Design, new: Design) -> Array:
    """Where the new design has each of the old one's levels of a category."""
    levels = old.plan.levels(text)
    return Labels(np.arange(len(levels)), levels).coded_as(new.plan.levels(text))


def _refitted(statistics: SufficientStatistics, old: Design, new: Design) -> SufficientStatistics:
    """By way of rows that amount to the data, in which every level has an indicator."""
    from scipy.sparse import csr_array, eye_array

    rows, of_absorbed = statistics.factor, {}
    if statistics.levels is not None:
        rows = np.vstack([statistics.levels.fitted(), rows])
        of_absorbed = dict(
            zip(old.plan.absorbed, statistics.levels.cells.indicators(), strict=False)
        )

    def indicators(text: str) -> Matrix:
        if text in of_absorbed:
            own = eye_array(len(rows), of_absorbed[text].shape[0]) @ of_absorbed[text]
        else:
            own = csr_array(rows[:, old.plan.indicators(text)])
        return own @ eye_array(len(new.plan.levels(text)), format="csr")[_places(text, old, new)]

    columns = np.asarray(rows @ between(old, new))
    for text in of_absorbed.keys() - new.plan.absorbed.keys():
        columns[:, new.plan.indicators(text)] = dense(indicators(text))
    if not new.plan.absorbed:
        return replace(statistics, factor=qr_factor(columns), levels=None)
    crossed = [*map(indicators, new.plan.absorbed), columns[:, :1]]
    factor, levels = split_by_indicators(crossed[:2], columns)
    return replace(statistics, factor=factor, levels=levels, lags=None)
