"""Automatic relevance determination: one scale for each column, chosen by the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from bayeslin.arrays import Array, squared_norms
from bayeslin.errors import InputError
from bayeslin.model.priors.forms import CoefficientPrior, GaussianPrior, ScaledBlock
from bayeslin.model.priors.prior import Prior
from bayeslin.model.priors.ridge import standardised
from bayeslin.model.variance import Fixed
from bayeslin.numerics.linalg.triangular import inverse, qr_factor, solve, squared_up
from bayeslin.parallel import serial_blas
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span

_ENOUGH = 1e-7  # a gain in log evidence too small to take
_STIFF = (
    1e-7  # with less of its prior variance left than this, a column's updates lose their digits
)


@dataclass(frozen=True)
class ARD(Prior):
    """Each coefficient ~ N(0, g σ²) with its own g, and a flat intercept.

    The g maximise the evidence, which sets many to zero. Intervals ignore that choice.
    """

    name = "ard"
    needs_rank = False
    is_diagonal = True
    is_maximised = True
    allows_saturation = True

    def check(self, candidates: Candidates) -> None:
        """Refuse to rank by a maximised evidence, or to choose scales beside other scales."""
        if len(candidates) > 1 or candidates.options:
            raise InputError(
                "ARD cannot rank candidates, because its maximised evidence favours the largest. "
                "Give it the largest formula, which it will prune, or use Ridge() or the default."
            )
        if (candidates.penalty >= 0).any():
            raise InputError("ARD does not combine with smooths or group effects. Use Ridge().")

    def coefficient_priors(
        self, problem: Problem, candidates: Candidates, spans: Sequence[Span]
    ) -> Sequence[CoefficientPrior]:
        """The columns scaled by their chosen √g, in one block of fixed scale."""
        (columns,) = candidates.columns
        transform, indices = standardised(problem, candidates, columns)
        first = len(columns) - len(indices)
        values = GaussianPrior(columns, transform).of_coordinates(problem.factor[first:, columns])
        with serial_blas():
            g = relevance(
                values[:, first:],
                problem.factor[first:, -1],
                problem.count - first,
                problem.noise_sd,
            )
        units = np.append(np.ones(first), np.sqrt(g))
        if transform.ndim == 1:
            columns, transform, units = columns[units > 0], transform[units > 0], units[units > 0]
        blocks = (
            (ScaledBlock(self.name, np.arange(first, len(columns)), Fixed(0.0)),)
            if len(columns) > first
            else ()
        )
        return [GaussianPrior(columns, transform * units, blocks)]

    def sentence(self, which: str, compared: bool) -> str:
        """The prior as a paper would state it."""
        return (
            f"{self.opening(which)} had independent N(0, gσ²) priors, each with its own g chosen "
            "to maximise the marginal likelihood (automatic relevance determination). The "
            "intervals ignore the uncertainty of that choice."
        )

    def describe(self, compared: bool) -> str:
        """The prior in words."""
        return "automatic relevance determination, with a flat intercept"


def relevance(columns: Array, response: Array, dof: float, noise_sd: float | None) -> Array:
    """The g that maximise the evidence, one best change at a time (Tipping and Faul, 2003).

    With C = I + X G Xᵀ the covariance of y over σ², the state is C^(-1/2)·[X, y]. A change in one
    g is a rank-one change in that. An unknown σ is integrated out, not estimated.
    """
    g = np.zeros(columns.shape[1])
    least = 1e-26 * (response @ response) + 1e-300
    # With σ unknown and more columns than rows, the evidence grows without limit as all are used.
    most = dof // 2 if noise_sd is None and columns.shape[1] >= dof - 1 else np.inf
    for _ in range(100):
        state, stiff, moved = _refreshed(columns, response, g, dof, noise_sd, least)
        taken = 0
        while taken < 2 * len(g) and len(g):
            whitened, y = state[:, :-1], state[:, -1]
            sparsity, quality = squared_norms(whitened) + 1e-300, y @ whitened
            left = np.maximum(1 - g * sparsity, _STIFF / 2)
            # What each column would explain unshrunk, if it alone were changed.
            explains = quality**2 / (sparsity * left)
            rest = np.maximum(y @ y - explains * left, least)
            best = explains * ((dof - 1) / rest if noise_sd is None else 1 / noise_sd**2)
            wanted = 1 / np.maximum(best, 1)
            change = explains * (wanted - left)
            penalised_rss = (
                np.log1p(change / (rest + explains * left) + 1e-16) * dof
                if noise_sd is None
                else change / noise_sd**2
            )
            gains = (np.log(wanted / left) - penalised_rss) / 2
            gains[stiff | (left < _STIFF) | ((g == 0) & (np.count_nonzero(g) >= most))] = 0
            if not gains[index := int(gains.argmax())] > _ENOUGH:
                break
            new = (1 / wanted[index] - 1) * left[index] / sparsity[index]
            shrink = (np.sqrt(wanted[index] / left[index]) - 1) / sparsity[index]
            vector = state[:, index].copy()
            state = blas.dger(shrink, vector, vector @ state, a=state, overwrite_a=True)
            g[index], taken = new, taken + 1
        if not taken and not moved:
            break
    return g


def _refreshed(
    columns: Array, response: Array, g: Array, dof: float, noise_sd: float | None, least: float
) -> tuple[Array, Array, bool]:
    """The state worked out afresh, which columns are stiff, and whether their g had to move.

    Those g are set here, in place, by MacKay's rule.
    """
    active, stiff = np.flatnonzero(g), np.zeros(len(g), bool)
    rows = np.column_stack([columns[:, active] * np.sqrt(g[active]), response])
    factor = squared_up(qr_factor(np.vstack([rows, np.eye(len(active), len(active) + 1)])))
    stiff[active] = squared_norms(inverse(factor[:-1, :-1]), 1) < _STIFF
    noise = max(factor[-1, -1] ** 2, least) / dof if noise_sd is None else noise_sd**2
    ratio = np.maximum(solve(factor[:-1, :-1], factor[:-1, -1])[stiff[active]] ** 2 / noise, 0.1)
    g[stiff] *= ratio
    root = qr_factor(np.vstack([(columns[:, active] * np.sqrt(g[active])).T, np.eye(len(columns))]))
    state = solve(root, np.column_stack([columns, response]), transposed=True)
    return np.asfortranarray(state), stiff, bool((np.abs(np.log(ratio)) > 1e-3).any())
