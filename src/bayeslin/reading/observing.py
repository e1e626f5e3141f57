"""Usable rows become the observations that inference takes."""

import numpy as np

from bayeslin.arrays import Indices, Matrix
from bayeslin.design.covariates import NoiseDesign
from bayeslin.design.reparameterise import BasisMap
from bayeslin.design.rows import Rows
from bayeslin.design.shapes import shapes_at
from bayeslin.design.sparse import inner_rows, is_mostly_zeros
from bayeslin.model.noise.errors_in_x import RATIOS
from bayeslin.reading.data_summary import DataSummary
from bayeslin.summary.observations import Covariates, Observations


def observations_of(basis_map: BasisMap, summary: DataSummary, rows: Rows) -> Observations:
    """The rows as inference takes them. Their columns are made when they are asked for."""
    design, statistics = basis_map.design, summary.statistics
    values = design.prepared(rows.values)
    grouping = design.plan.grouping
    sparse = is_mostly_zeros(design, values)

    def some(selection: slice | Indices) -> Matrix:
        count = len(range(rows.size)[selection] if isinstance(selection, slice) else selection)
        inner = inner_rows(design, values, selection, count, sparse=sparse)
        return basis_map.rows(inner, [values[text][selection] for text in design.plan.kept_apart])

    relative = ones = np.broadcast_to(1.0, rows.size)
    if rows.precision is not None:
        relative = statistics.weight / statistics.count / rows.precision
    columns = NoiseDesign(basis_map).columns(rows.batch, fitted=True)
    if RATIOS in columns:  # they are to each row's own sd
        columns[RATIOS] *= np.sqrt(relative)[:, None]
    return Observations(
        some,
        width=len(design.plan.working),
        response=np.asarray(values[design.model.model_space.target.text], float),
        counts=ones if rows.counts is None else rows.counts,
        covariates=Covariates(relative[:, None], columns),
        groups=values[grouping] if grouping else None,
        correlation=rows.batch.correlation,
        shapes=shapes_at(design, rows.batch),
    )
