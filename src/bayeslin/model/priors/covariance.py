"""The prior on the covariance of a group's effects.

The effects' columns are made orthonormal over the rows. In that basis the covariance has uniformly
random axes, so no origin, unit, baseline level or order of the effects matters. Along each axis the
variance λ has a prior to itself, so a large one and a small one leave each other alone. It is a
lone effect's, but leans more to zero, since not knowing the axes already widens every interval. A
factor |λᵢ - λⱼ| / (λᵢ + λⱼ) for each pair keeps the density finite where two are equal.

Axes are awkward to integrate over. So the unknowns are the trace g, the logits of the diagonal's
shares of it, and those of the partial correlations. They have independent Beta priors, which make a
Wishart matrix over its trace (Lewandowski, Kurowicka and Joe, 2009), and `log_tilt` corrects that.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.model.variance import BetaPrime, VariancePrior
from bayeslin.numerics.integration import Hyperparameter, Theta
from bayeslin.numerics.linalg.triangular import inverse, log_determinant, qr_factor
from bayeslin.summary.candidates import Correlated, Penalty
from bayeslin.summary.problem import Problem

_AXIS = BetaPrime(0.0, rise=0.25)
_LEAST_SD = 1e-7  # of the smaller of the noise's sd and the effects' own
_LEAST_LENGTH = 1e-17  # under the rounding of a unit vector; it keeps a log finite
_LEAST_SHARE = 1e-34  # its square, for a share of the trace


@dataclass(frozen=True)
class Covariance:
    """The prior on the `effects` of the block `name`. `basis` makes their columns orthonormal."""

    name: str
    effects: Correlated
    basis: Array

    @classmethod
    def of(cls, problem: Problem, penalty: Penalty) -> "Covariance | None":
        """For a penalty whose effects are correlated."""
        if (effects := penalty.correlated) is None:
            return None
        size = len(effects.names)
        columns = problem.factor[:, effects.columns].sum(axis=2)
        factor = qr_factor(np.vstack([columns, np.zeros((size, size))]))
        errors = problem.rounding_error[effects.columns].sum(axis=1)
        factor = factor * np.where(factor.diagonal() < 0, -1, 1)[:, None]
        for index in np.flatnonzero(factor.diagonal() <= 30 * errors):  # the data cannot see it
            factor[index, index] = np.linalg.norm(factor[:, index]) or 1.0
        return cls(penalty.name, effects, inverse(factor) * np.sqrt(problem.count or 1.0))

    @cached_property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        """The shares of the trace, and then the partial correlations, row by row."""
        size = len(self.basis)
        half = size / 2  # of the Wishart's degrees of freedom
        laws = {f"share {i}": BetaPrime(0.0, half, half * (size - 1 - i)) for i in range(size - 1)}
        for row, column in zip(*np.tril_indices(size, -1), strict=True):
            shape = half - (1 + column) / 2
            laws[f"partial {row} {column}"] = BetaPrime(0.0, shape, shape)
        each = (law.hyperparameter(f"{self.name} {name}") for name, law in laws.items())
        # Past this, the rules draw in a logit's long tail. More effects are more often unequal.
        likely = 2.5 if size == 2 else 7.0
        return tuple(Hyperparameter(h.name, h.log_prior, -likely, likely) for h in each)

    def root(self, theta: Theta) -> Array:
        """A root of the effects' covariance over g·σ²; (nodes, effects, effects)."""
        return self.basis @ self._shape(theta)

    def inverse_root(self, theta: Theta) -> tuple[Array, Array]:
        """The inverse of that root, and its log determinant.

        An sd far below both the noise's and the others' is as good as zero, and is held there, or
        its row of the inverse would take the digits of the data's rows.
        """
        shape, own = self._shape(theta), np.arange(len(self.basis))
        least = _LEAST_SD * np.exp(-np.maximum(theta[self.name], 0) / 2)
        shape[:, own, own] = sds = np.maximum(shape[:, own, own], least[:, None])
        log_det = -np.log(sds).sum(axis=1) - log_determinant(self.basis)
        return np.linalg.inv(shape.mT).mT @ inverse(self.basis), log_det

    def log_tilt(self, theta: Theta, scale: VariancePrior) -> Array:
        """The log of the prior over that of the unknowns, where a lone effect has this `scale`."""
        shares = (
            np.linalg.svd(np.nan_to_num(self._shape(theta)), compute_uv=False) ** 2 + _LEAST_SHARE
        )
        logs = np.log(shares)
        log_g, size = theta[self.name], len(self.basis)
        first, second = np.triu_indices(size, 1)
        each = np.sum(_AXIS.log_density(log_g[:, None] - scale.centre + logs) - logs / 2, axis=1)
        pairs = np.log(shares[:, first] + shares[:, second]).sum(axis=1)
        return each - pairs - scale.log_density(log_g) + _log_constant(size)

    def _shape(self, theta: Theta) -> Array:
        """Lower triangular L, (nodes, effects, effects), with LLᵀ the covariance over its trace."""
        size = len(self.basis)
        logits = iter([theta[each.name] for each in self.hyperparameters])
        shape = np.zeros((len(theta[self.name]), size, size))
        sds, left = [], 1.0
        for _ in range(size - 1):
            odds = np.exp(next(logits))
            left = left / (1 + odds)
            sds.append(np.sqrt(left * odds))
        for row, sd in enumerate([*sds, np.sqrt(left)]):
            for column in range(row):
                half = next(logits) / 2
                shape[:, row, column] = sd * np.tanh(half)  # the partial correlation's part
                sd = sd / np.cosh(half)
            shape[:, row, row] = sd
        return shape

    def derived(self, theta: Theta) -> Theta:
        """The values of what is `reported`: log variances over σ², and artanh of correlations."""
        root = self.effects.to_printed @ self.root(theta)
        lengths = np.linalg.norm(root, axis=2)
        root /= lengths[:, :, None]
        values = [theta[self.name] + 2 * np.log(each) for each in lengths.T]
        for a, b in combinations(root.swapaxes(0, 1), 2):  # artanh ρ keeps its digits near ±1
            apart = (
                np.maximum(np.linalg.norm(each, axis=1), _LEAST_LENGTH) for each in (a + b, a - b)
            )
            values.append(np.log(np.divide(*apart)))
        return dict(zip((each.name for each in reported(self.effects)), values, strict=True))


@cache
def _log_constant(size: int) -> float:
    """The Wishart shares' normaliser, by Selberg's integral; over ours, on a Kronecker lattice."""
    halves = np.arange(1, size + 1) / 2
    wishart = sum(math.lgamma(h) + math.lgamma(1 + h) - math.lgamma(1.5) for h in halves)
    points = np.outer(np.arange(1, 2**14), np.sqrt([2, 3, 5, 7, 11, 13][:size])) % 1
    logs = np.linspace(-100, 60, 4001)
    density = np.exp(_AXIS.log_density(logs))
    variances = np.exp(
        np.interp(points.T, (np.cumsum(density) - density / 2) / density.sum(), logs)
    )
    ours = np.prod([abs(a - b) / (a + b) for a, b in combinations(variances, 2)], axis=0).mean()
    return wishart - math.lgamma(size**2 / 2) - math.log(ours)


def reported(effects: Correlated) -> Sequence[Hyperparameter]:
    """Each effect's sd and each pair's correlation, in the user's units. None is integrated."""
    sds = [BetaPrime(0.0).hyperparameter(f"{name}|{effects.group}") for name in effects.names]
    pairs = (f"cor({a}, {b}|{effects.group})" for a, b in combinations(effects.names, 2))
    return [*sds, *(Hyperparameter(name, np.zeros_like, -4, 4, report=np.tanh) for name in pairs)]
