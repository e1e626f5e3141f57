"""The parts that a curve with a learned shape is the sum of."""

from typing import Any

import numpy as np

from bayeslin.arrays import dense
from bayeslin.data.alignment import labels_of
from bayeslin.data.sources import open_source
from bayeslin.design.points import points_of
from bayeslin.design.shapes import shapes_at
from bayeslin.errors import InputError
from bayeslin.numerics.distributions.sample import Sample
from bayeslin.results.analysis import Analysis
from bayeslin.results.estimate import Estimate
from bayeslin.results.questions import predictor_kinds, whole
from bayeslin.results.shaped.draws import even_draws

BASELINE = "baseline"


def components(analysis: Analysis, new: Any) -> dict[str, Estimate]:
    """The most probable model's parts at some rows: any ordinary terms, and each shaped part."""
    source = open_source(new, tuple(predictor_kinds(analysis, ())))
    design = analysis.summary.design
    batch = whole(analysis, source, predictor_kinds(analysis, source.names))
    if (shapes := shapes_at(design, batch)) is None:
        raise InputError("components() are those of a learned shape. For a term, see effects.")
    points, draws, found = points_of(design, batch), even_draws(analysis)[2::4], {}
    if len(analysis.comparison.winner.columns):
        found[BASELINE] = draws @ dense(analysis.basis_map.rows(points.inner, [])).T
    with np.errstate(all="ignore"):
        found |= analysis.winning_shapes.parts(draws, shapes.inputs)
    absent = False if points.absent is None else points.absent
    return {
        name: Estimate(
            Sample(np.where(absent, np.nan, values)),
            index=labels_of(new),
            outside=points.outside.copy,
            skewed=True,
        )
        for name, values in found.items()
    }
