"""The linear model that is tangent to a curve at its best fit, and a sandwich from that."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.errors import InputError
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.posterior.sandwich import Sandwich
from bayeslin.numerics.integration.hyperparameter import taken
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.observations import Covariates, Observations
from bayeslin.summary.problem import Problem


def points_of(component: Component) -> Array:
    """The coefficients at each node. The first is the best fit."""
    assert isinstance(component.conditional, Gaussians)
    return component.conditional.points


def evenly(weights: Array, count: int) -> Indices:
    """Nodes that stand for all with equal weight."""
    return np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count * weights.sum())


def tangent(
    problem: Problem,
    rows: Observations,
    component: Component,
    columns: Indices,
    slopes: Callable[[Array, Array], Array],
) -> Problem:
    """For the ordinary `columns`, then the curve's `slopes`, and the residuals as the response."""
    assert rows.shapes is not None
    best, theta = points_of(component)[:1], component.rule.theta
    curve = rows.curves(best, theta, slice(None))
    variances = component.noise.variance(
        rows.covariates, taken(theta, evenly(component.weights, 64)), curve
    )
    matrix = np.column_stack(
        [rows.matrix[:, columns], slopes(best[0], rows.shapes.inputs), rows.response - curve[:, 0]]
    )
    left = Observations(
        matrix[:, :-1].__getitem__,
        matrix.shape[1] - 1,
        matrix[:, -1],
        rows.counts,
        Covariates(np.median(variances, axis=1, keepdims=True), rows.covariates.columns),
        correlation=rows.correlation,
    )
    apart = left.decorrelated
    factor = qr_factor(apart.matrix * np.sqrt(rows.counts[:, None] / apart.covariates.relative))
    errors = 1e-13 * np.linalg.norm(factor, axis=0)
    return replace(
        problem, factor=factor, rounding_error=errors, unknowns=0, observations=lambda: left
    )


def with_sandwich(component: Component, sandwich: Sandwich, slots: Indices) -> Component:
    """The draws, stretched about the best fit to the sandwich of its tangent (Shaby, 2014).

    The tangent's columns are the coefficients at these `slots`. All share the fewest degrees of
    freedom that any of them has.
    """
    from scipy.special import chdtri

    points, noise, size = np.array(points_of(component)), component.conditional.noise, len(slots)
    to_coefficients = sandwich.survey["inverse"]
    if len(sandwich.columns) == size:
        normals = np.linalg.solve(
            to_coefficients, (points - points[0])[:, slots[sandwich.columns]].T
        )
        normals /= np.sqrt(noise)
    if (
        len(sandwich.columns) < size
        or component.weights @ (np.sum(normals**2, axis=0) > 2 * chdtri(size, 0.01)) > 0.1
    ):
        raise InputError(
            "A sandwich needs a curve that is nearly straight in its unknowns, as far as the data "
            'leave them open, and this is not. Model the noise with "power", Spread or AR1.'
        )
    _, lengths, axes = np.linalg.svd(
        np.vstack([sandwich.survey["seen"], sandwich.survey["hidden"]]), False
    )
    dof = float(sandwich.dof(np.eye(size)).min())
    shares = (np.arange(len(points)) * (5**0.5 - 1) / 2 + 0.5) % 1  # even, and apart from the draws
    moves = (
        to_coefficients @ (axes.T * lengths) @ axes @ normals * np.sqrt(dof / chdtri(dof, shares))
    )
    points[:, slots[sandwich.columns]] = points[0, slots[sandwich.columns]] + moves.T
    return replace(component, conditional=Gaussians.exactly(points, noise))
