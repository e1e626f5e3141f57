"""The linear model that is tangent to a curve at its best fit, and a sandwich from that."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.errors import InputError
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.posterior.sandwich import Sandwich
from bayeslin.inference.shapes.nodes import evenly, points_of
from bayeslin.numerics.integration import Rule
from bayeslin.numerics.integration.hyperparameter import taken
from bayeslin.numerics.integration.sampler import Normals
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.observations import Covariates, Observations
from bayeslin.summary.problem import Problem
from bayeslin.summary.shapes import ABOUT

_DRAWS = 8192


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
    """Draws from a Student-t with the sandwich of the tangent, whose curves are on that tangent.

    The tangent's columns are the coefficients at these `slots`. All share the fewest degrees of
    freedom that any of them has.
    """
    from scipy.special import chdtri, ndtr

    points, own = points_of(component), slots[sandwich.columns]
    if len(own) < len(slots) or _is_far_from_normal(component, sandwich, own):
        raise InputError(
            "A sandwich needs a curve that is nearly straight in its unknowns, as far as the data "
            'leave them open, and this is not. Model the noise with "power", Spread or AR1.'
        )
    root, dof = qr_factor(sandwich.root.T), fewest_dof(sandwich)
    normals = Normals(1 + len(root), np.random.default_rng(0))(_DRAWS)
    normals[0], nodes = 0, evenly(component.weights, _DRAWS)
    moved = np.tile(points[0], (_DRAWS, 1))
    moved[:, own] += normals[:, 1:] @ root * np.sqrt(dof / chdtri(dof, ndtr(normals[:, :1])))
    about = {f"{ABOUT}{index}": np.full(_DRAWS, value) for index, value in enumerate(points[0])}
    rule = Rule(
        {**taken(component.rule.theta, nodes), **about}, np.zeros(_DRAWS), component.rule.accuracy
    )
    conditional = Gaussians.exactly(moved, component.conditional.noise[nodes])
    return replace(component, conditional=conditional, rule=rule)


def fewest_dof(sandwich: Sandwich) -> float:
    """The fewest degrees of freedom that any coefficient has."""
    return float(sandwich.dof(np.eye(len(sandwich.columns))).min())


def _is_far_from_normal(component: Component, sandwich: Sandwich, own: Indices) -> bool:
    """Whether the likelihood's own posterior puts a fifth of its mass in a far tail."""
    points = points_of(component)
    scales = np.linalg.norm(sandwich.survey["inverse"], axis=1)
    scores = (points - points[0])[:, own] / np.outer(np.sqrt(component.conditional.noise), scales)
    return bool(component.weights @ (np.abs(scores).max(axis=1) > 4) > 0.2)
