"""The learned scales of ridge, smooths and group effects, and their degrees of freedom."""

from typing import Any

import numpy as np

from bayeslin.arrays import Array, from_columns, slices
from bayeslin.inference.belief import OWN
from bayeslin.inference.levels import scale_of
from bayeslin.inference.posterior import Posterior, components_in, prior_variances
from bayeslin.inference.priors import Ridge
from bayeslin.results.analysis import Analysis
from bayeslin.results.estimate import Estimate

COLUMNS = ("name", "mean", "sd", "lower", "upper", "edf")


def scales_table(analysis: Analysis) -> dict[str, Any]:
    """One row for each scale, averaged over the models that have it."""
    plan, rows = analysis.digest.design.plan, []
    names = {OWN: "ridge"} if isinstance(analysis.model.prior, Ridge) else {}
    for name, label in (names | dict(enumerate(plan.penalties))).items():
        if (distribution := scale_of(analysis.posterior, name)) is not None:
            figures = (float(column[0]) for column in Estimate(distribution).table().values())
            edf = (
                np.nan
                if name == OWN
                else _edf(analysis.posterior, name, analysis.layout.penalised(name))
            )
            rows.append((label, *figures, edf + label.startswith("smooth(")))
    return {column: [row[place] for row in rows] for place, column in enumerate(COLUMNS)}


def _edf(posterior: Posterior, name: int, columns: Array) -> float:
    """The effective degrees of freedom: the mean of Σ (1 - posterior / prior variance)."""
    rows = from_columns([{int(column): 1.0} for column in columns], posterior.width).T
    total: Any = 0.0
    mass = 0.0
    for part, share in zip(posterior.parts, posterior.weights, strict=True):
        if (prior := prior_variances(part, name)) is not None:
            if not components_in(part)[0].variances.any():  # the part is a set of draws
                return np.nan
            step = 2_000_000 // len(prior) + 1
            left = sum(
                part.project(rows[some])[1].sum(axis=0) for some in slices(len(columns), step)
            )
            total, mass = total + share * part.weights @ (len(columns) - left / prior), mass + share
    return total / mass
