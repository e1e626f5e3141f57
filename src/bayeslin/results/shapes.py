"""What is particular to a fit with a learned shape: its figures, its equation and its notes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense
from bayeslin.data.columns import date_text
from bayeslin.errors import InputError, listed
from bayeslin.formatting.numbers import rounded, to_step
from bayeslin.formula.equations import with_values
from bayeslin.inference.checks.residuals import Residuals, residuals_of
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.inference.settings import Settings
from bayeslin.inference.shapes.solving import MODE
from bayeslin.inference.weighing import compare_models
from bayeslin.model.priors import Default, Flat, Normal
from bayeslin.names import quoted
from bayeslin.numerics.distributions.sample import Sample
from bayeslin.numerics.integration.hyperparameter import taken
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.results.analysis import Analysis
from bayeslin.results.note import Note
from bayeslin.summary.observations import Covariates, Observations

_EVEN = 2**14  # draws of equal weight
_HEAVY = 15.0  # the 0.5% tail's distance from the median over the quartile's; a normal has 3.8


def _draws(analysis: Analysis) -> tuple[Array, Array]:
    """The coefficients at each node, and the nodes' weights."""
    ((component, _),) = analysis.of_coefficients.members
    assert isinstance(component.conditional, Gaussians)
    return component.conditional.points, component.weights


def _evenly(weights: Array) -> Indices:
    return np.searchsorted(np.cumsum(weights), (np.arange(_EVEN) + 0.5) / _EVEN * weights.sum())


def sample_of(analysis: Analysis, rows: Matrix) -> Sample:
    """Some products with the coefficients, which may have no moments."""
    points, weights = _draws(analysis)
    return Sample((points @ dense(rows).T)[_evenly(weights)])


def best_fit(analysis: Analysis) -> Array:
    """The coefficients at the top of the most probable peak."""
    return _draws(analysis)[0][0]


def on_shapes(analysis: Analysis) -> Iterator[Note]:
    """Several peaks of the posterior, and unknowns that the data bound on one side only."""
    if not (names := analysis.winning_shapes.names):
        return
    points, weights = _draws(analysis)
    values = points[even := _evenly(weights)][:, analysis.winning_shapes.slots]
    yield from _on_dates(analysis, np.median(values, axis=0))
    yield from _conflicts(analysis)
    modes = analysis.of_coefficients.members[0][0].rule.theta[MODE][even].astype(np.intp)
    shares = np.bincount(modes) / len(modes)
    likely = [mode for mode in np.argsort(-shares).tolist() if shares[mode] > 0.025]
    quartiles = np.array(
        [np.quantile(values[modes == m], [0.25, 0.5, 0.75], axis=0) for m in likely]
    )
    if shares.max() < 0.975 and len(likely) < 2:
        yield Note("several-modes", "Many shapes fit about as well. Add rows, or give bounds=.")
    elif len(likely) > 1:
        widths = quartiles[:, 2] - quartiles[:, 0]
        own = int(np.argmax(np.ptp(quartiles[:, 1], axis=0) / (widths.min(axis=0) + 1e-300)))
        each = (
            f"{rounded(median, 10 * width)} ({shares[mode]:.0%})"
            for mode, median, width in zip(
                likely, quartiles[:, 1, own], widths[:, own], strict=True
            )
        )
        yield Note(
            "several-modes",
            f"Distinct shapes fit the data, with {names[own]} near {listed(each)}. The figures "
            "mix them. Add rows that tell them apart, or rule some out with bounds=.",
        )
    if likely:
        ends = np.quantile(values[modes == likely[0]], [0.005, 0.995], axis=0)
        reaches = np.abs(ends - quartiles[0, 1]) > _HEAVY * np.abs(
            quartiles[0, ::2] - quartiles[0, 1]
        )
        sides = {(True, False): " from below", (False, True): " from above", (True, True): ""}
        each = (
            n + sides[own]
            for n, own in zip(names, map(tuple, reaches.T.tolist()), strict=True)
            if any(own)
        )
        if open_ended := listed(each):
            yield Note(
                "unbounded",
                f"The data hardly bound {open_ended}, so the far end of such an interval comes "
                "from the prior. Add rows over a wider range, or use a simpler curve.",
            )


def _on_dates(analysis: Analysis, medians: Array) -> Iterator[Note]:
    shapes, extents = analysis.winning_shapes, analysis.summary.design.extents
    dated = (t for t in shapes.terms if t.variable and extents[t.variable.text].kind == "date")
    roles = (pair for term in dated for pair in zip(term.unknowns, term.roles, strict=True))
    places = (name for name, role in roles if role in ("place", "corner", "gap"))
    if each := listed(
        f"{n} is near {date_text(round(medians[shapes.names.index(n)]))}" for n in places
    ):
        yield Note("dates", f"Dates count in days since 1970, so {each}.")


def _conflicts(analysis: Analysis) -> Iterator[Note]:
    """Bounds and priors that the winner, fitted without them, lies far from."""
    model, names = analysis.model, analysis.winning_shapes.names
    if analysis.saved or not (model.bounds or isinstance(model.prior, Normal)):
        return
    formula = analysis.models["formula"][0]
    free = Analysis(
        analysis.summary.narrowed(replace(model, formulas=(formula,), bounds=(), prior=Default()))
    )
    try:
        points, weights = _draws(free)
    except InputError:  # then it is they that settle the shape
        return
    draws = dict(zip(names, points[_evenly(weights)][:, free.winning_shapes.slots].T, strict=True))
    ranges = [each for each in model.bounds if each[0] in draws]
    if isinstance(model.prior, Normal):
        covered, means, covariance = model.prior.moments(names)
        reaches = 2 * np.sqrt(covariance.diagonal())
        reaches = np.maximum(
            reaches, [0.2 * np.ptp(np.quantile(draws[n], [0.16, 0.84])) for n in covered]
        )
        ranges += zip(covered, means - reaches, means + reaches, strict=True)
    far = (n for n, low, high in ranges if np.mean((low <= draws[n]) & (draws[n] <= high)) < 0.002)
    if words := listed(dict.fromkeys(far)):
        yield Note(
            "prior-conflict",
            f"The data lie far from the bounds or the prior of {words}, which pull the estimate "
            "hard. Check them, the units and the curve.",
        )


def linearised(analysis: Analysis, rows: Observations) -> tuple[Residuals, Indices]:
    """The residuals of the curve's tangent at the best fit, and that tangent's columns."""
    assert rows.shapes is not None
    point, component = best_fit(analysis), analysis.of_coefficients.members[0][0]
    curve = rows.curves(point[None], component.rule.theta, slice(None))[:, 0]
    slopes = analysis.winning_shapes.slopes(point, rows.shapes.inputs)
    theta = taken(component.rule.theta, _evenly(component.weights)[::256])
    relative = component.noise.variance(rows.covariates, theta, curve[:, None])
    relative = np.median(relative, axis=1, keepdims=True)
    matrix = np.column_stack(
        [rows.matrix[:, analysis.comparison.winner.columns], slopes, rows.response - curve]
    )
    width = matrix.shape[1] - 1
    left = Observations(
        matrix[:, :-1].__getitem__, width, matrix[:, -1], rows.counts, Covariates(relative)
    )
    factor = qr_factor(matrix * np.sqrt(rows.counts[:, None] / relative))
    errors = 1e-13 * np.linalg.norm(factor, axis=0)
    problem = replace(
        analysis.problem,
        factor=factor,
        rounding_error=errors,
        unknowns=0,
        observations=lambda: left,
    )
    every = np.flatnonzero(factor[:, :-1].any(axis=0))
    candidates = replace(
        analysis.basis_map.candidates,
        columns=[every],
        log_mass=np.zeros(1),
        optional=[()],
        intercept=None,
        penalty=np.full(width, -1),
    )
    comparison = compare_models(problem, candidates, Flat(), Settings())
    found = residuals_of(problem, comparison.posterior, left)
    return replace(found, fitted=found.fitted + curve), comparison.winner.columns


def equation_with_numbers(analysis: Analysis, allowed: float) -> str:
    """The shapes at the best fit. Rounding an unknown moves the curve by up to `allowed`."""
    shapes, point, design = analysis.winning_shapes, best_fit(analysis), analysis.summary.design
    extents = (design.extents[quoted(name)] for name in analysis.model.model_space.shaped)
    grid = np.array([np.linspace(own.low, own.high, 2001) for own in extents])
    reaches = np.abs(shapes.slopes(point, grid)).max(axis=0) + 1e-300
    points, weights = _draws(analysis)
    widths = np.ptp(
        np.quantile(points[_evenly(weights)][:, shapes.slots], [0.25, 0.75], axis=0), axis=0
    )
    steps = np.minimum(allowed / reaches, 0.01 * np.abs(point[shapes.slots]))
    steps = steps if analysis.comparison.fits_exactly else np.minimum(steps, 0.05 * widths)
    each = zip(shapes.names, point[shapes.slots].tolist(), steps.tolist(), strict=True)
    values = {name: float(to_step(value, step)) for name, value, step in each}
    return with_values(shapes.expression, values | shapes.firsts).text
