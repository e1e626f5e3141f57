"""The learned scales of ridge, smooths and group effects, and their degrees of freedom."""

from typing import Any

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, from_columns, slices
from bayeslin.inference.components import CORRELATION, Part
from bayeslin.inference.grouped import Grouped
from bayeslin.inference.levels import root_of, where_present
from bayeslin.inference.posterior import components_in, prior_variances
from bayeslin.model.noise.scatter import SCATTER
from bayeslin.model.priors import Ridge
from bayeslin.model.priors.forms import OWN
from bayeslin.model.priors.ridge import standardised
from bayeslin.numerics.distributions.distribution import Distribution
from bayeslin.numerics.distributions.tabulated import Link
from bayeslin.results.analysis import Analysis
from bayeslin.results.estimate import Estimate

COLUMNS = ("name", "mean", "sd", "lower", "upper", "edf")


def scales_table(analysis: Analysis) -> dict[str, Any]:
    """One row for each scale, averaged over the models that have it."""
    plan, rows = analysis.summary.design.plan, []
    names = {OWN: "ridge"} if isinstance(analysis.model.prior, Ridge) else {}
    for name, label in (names | dict(enumerate(plan.penalties))).items():
        if (distribution := where_present(analysis.posterior, name)) is not None:
            edf = _edf(analysis, name) + label.startswith("smooth(")
            rows.append((label, *_figures(distribution), edf))
    links = {
        CORRELATION: Link(np.tanh, np.arctanh),
        SCATTER: root_of((analysis.problem.noise_sd or 1) ** 2),
    }
    for label, link in () if analysis.settings.is_normal else links.items():
        if (distribution := where_present(analysis.posterior, label, link)) is not None:
            rows.append((label, *_figures(distribution), np.nan))
    return {column: [row[index] for row in rows] for index, column in enumerate(COLUMNS)}


def _figures(distribution: Distribution) -> list[float]:
    return [float(column[0]) for column in Estimate(distribution).table().values()]


def _edf(analysis: Analysis, name: int) -> float:
    """The effective degrees of freedom: the mean of Σ (1 - posterior / prior variance)."""
    posterior, mass = analysis.posterior, 0.0
    total: Any = 0.0
    known: dict[bytes, Matrix] = {}
    for part, share in zip(posterior.parts, posterior.weights, strict=True):
        if (prior := prior_variances(part, name)) is not None:
            inner = components_in(part)[0]
            if not inner.variances.any():  # the part is a set of draws
                return np.nan
            size, left = _variance_left(analysis, name, part, known)
            total, mass = total + share * part.weights @ (size - left / prior), mass + share
    return total / mass


def _variance_left(
    analysis: Analysis, name: int, part: Part, known: dict[bytes, Matrix]
) -> tuple[int, Array]:
    """The size of a block, and the sum of its coordinates' squared scales at each node."""
    if isinstance(part, Grouped) and name != OWN:
        for index in np.flatnonzero(part.slots[:, 0] == analysis.basis_map.penalised(name)[0]):
            return part.slots.shape[1] - 1, part.totals[1][index]
    columns = components_in(part)[0].columns
    if (key := columns.tobytes()) not in known:
        known[key] = _coordinates(analysis, name, columns)
    rows, step = known[key], 2_000_000 // len(part.weights) + 1
    sums = [part.project(rows[some])[1].sum(axis=0) for some in slices(rows.shape[0], step)]
    return rows.shape[0], np.sum(sums, axis=0)


def _coordinates(analysis: Analysis, name: int, columns: Indices) -> Matrix:
    """The rows that give a block's coordinates, in a model that has these columns."""
    basis_map, width = analysis.basis_map, analysis.posterior.width
    if name != OWN:
        return from_columns([{int(column): 1.0} for column in basis_map.penalised(name)], width).T
    columns = columns[basis_map.candidates.penalty[columns] < 0]
    transform, indices = standardised(analysis.problem, basis_map.candidates, columns)
    if transform.ndim == 1:
        entries = [{int(columns[j]): 1 / transform[j]} for j in indices if transform[j]]
        return from_columns(entries, width).T
    # A constant column has no coefficient, so its coordinate does not count.
    live = np.count_nonzero(transform, axis=0) > 0
    rows = np.zeros((len(columns), width))
    rows[:, columns] = np.linalg.inv(
        np.where(live, transform, basis_map.candidates.unprinted(columns))
    )
    return rows[indices[live[indices]]]
