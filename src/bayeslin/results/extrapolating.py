"""How far new rows lie beyond the knots of each smooth."""

import numpy as np

from bayeslin.arrays import dense, squared_norms
from bayeslin.data.columns import Batch
from bayeslin.design.blocks import is_penalised
from bayeslin.design.points import Points
from bayeslin.design.rows import values_of
from bayeslin.inference.posterior.beyond import Beyond
from bayeslin.model.terms.smooth import Smooth
from bayeslin.results.analysis import Analysis


def beyond_knots(
    analysis: Analysis, batch: Batch, points: Points, slope_by: str | None
) -> list[Beyond]:
    """One for each smooth of one variable that some row lies beyond."""
    design, found = analysis.summary.design, []
    for index, term in enumerate(design.plan.penalised_terms if batch.size else ()):
        blocks = list(filter(is_penalised, design.plan.blocks_of[term]))
        parts = {part for block in blocks for part in block if part.kind == "smooth"}
        if len(parts) != 1:
            continue
        part = parts.pop()
        basis = design.bases[part]
        if not isinstance(basis, Smooth):
            continue
        node = design.model.model_space.variables[part.variable]
        values = design.prepared(values_of([node], batch, design.model.functions))
        x = np.asarray(values[part.variable], float)
        distances, unit = basis.beyond(x)
        rows = np.flatnonzero(distances)
        if not len(rows):
            continue
        # The row's columns are the basis's, times whatever else the term has.
        own, is_slope = np.empty((basis.width, len(rows))), slope_by in node.columns
        basis.fill(x[rows], own)
        own = basis.slopes(x[rows]) if is_slope else own
        columns = dense(
            analysis.basis_map.working(points.inner[rows])[:, design.plan.penalty == index]
        )
        loads = np.zeros(batch.size)
        loads[rows] = basis.bend * np.sqrt(squared_norms(columns, 1) / squared_norms(own))
        found.append(
            Beyond(
                design.plan.penalties[index],
                distances,
                loads / unit if is_slope else loads,
                is_slope,
            )
        )
    return found
