"""The posterior of every coefficient, from that of a problem with absorbed categories."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix
from bayeslin.inference.conditionals.conditional import Conditional, LeftOut, Marginals, freedom
from bayeslin.inference.posterior.posterior import Members, Posterior
from bayeslin.numerics.distributions.student_t import inflation
from bayeslin.summary.absorbed import Absorbed


@dataclass(frozen=True)
class WithLevels(Conditional):
    """The `inner` conditional, and the levels that follow from it."""

    inner: Conditional
    levels: Absorbed

    def __post_init__(self) -> None:
        for name in ("dof", "noise", "frame", "log_marginal", "is_conjugate"):
            object.__setattr__(self, name, getattr(self.inner, name))
        object.__setattr__(self, "size", self.inner.size + len(self.levels.effects))

    def marginals(self, rows: Matrix) -> Marginals:
        """The law of Aβ at each node."""
        own, offset, loads = self.levels.split(rows)
        found = self.inner.marginals(own)
        variances = found.variances + np.outer(self.levels.errors.variances(loads), self.noise)
        return replace(found, locations=found.locations + offset[:, None], variances=variances)

    def moments(self, rows: Matrix) -> tuple[Array, Array]:
        """The mean and the variance of Aβ at each node."""
        found = self.marginals(rows)
        return found.locations, found.variances * inflation(self.dof)

    def covariance(self, rows: Matrix, weights: Array) -> Array:
        """The weighted sum over the nodes of the covariance of Aβ."""
        own, _, loads = self.levels.split(rows)
        noise = weights @ self.noise * inflation(self.dof)
        return self.inner.covariance(own, weights) + self.levels.errors.covariance(loads) * noise

    def mean(self, weights: Array) -> Array:
        """The weighted sum over the nodes of the mean of β."""
        mean = self.inner.mean(weights)
        return np.append(mean, self.levels.effects @ np.append(-mean, weights.sum()))

    def draw(self, nodes: Indices, rng: np.random.Generator) -> tuple[Array, Array]:
        """A draw of β and of σ at each of some nodes."""
        own, sd = self.inner.draw(nodes, rng)
        errors = self.levels.errors.draw(len(sd), rng) * self.levels.mean_weight**0.5
        return np.hstack([own, self.levels.given(own) + errors * sd[:, None]]), sd

    def without_each(self, rows: Matrix, response: Array, variances: Array) -> LeftOut:
        """Each row's prediction from the others, given its noise variance d over σ².

        If its levels' errors have the variance q, it bears on β as a row of the variance d - q
        would, and its residual is d / (d - q) times that row's.
        """
        own, offset, loads = self.levels.split(rows)
        left = freedom(self.levels.errors.variances(loads)[:, None] / variances)
        found = self.inner.without_each(own, response - offset, variances * left)
        return found._replace(residuals=found.residuals / left, variances=found.variances / left**2)

    def take(self, nodes: Indices) -> Self:
        """Some of the nodes."""
        return replace(self, inner=self.inner.take(nodes))

    def merged(self, cells: Indices, weights: Array) -> Self:
        """One node for each cell."""
        return replace(self, inner=self.inner.merged(cells, weights))

    def positions(self) -> Array:
        """Those of the inner one."""
        return self.inner.positions()


class WithAbsorbed(Posterior):
    """The `inner` posterior, whose moments may be surer than its members', and the `levels`."""

    def __init__(self, inner: Posterior, levels: Absorbed) -> None:
        def members() -> Members:
            return [
                (replace(each, conditional=WithLevels(each.conditional, levels)), probability)
                for each, probability in inner.members
            ]

        super().__init__(inner.size + len(levels.effects), members)
        self._inner, self._levels = inner, levels
        self.pooled, self.noise_terms = None, inner.noise_terms
        self._noise = float(sum(moments.sum() for *_, moments in inner.noise_terms))
        self.mean = np.append(inner.mean, levels.given(inner.mean))

    def moments(self, rows: Matrix) -> tuple[Array, Array]:
        """The mean and the variance of Aβ."""
        own, offset, loads = self._levels.split(rows)
        means, variances = self._inner.moments(own)
        return means + offset, variances + self._levels.errors.variances(loads) * self._noise

    def covariance(self, rows: Matrix) -> Array:
        """The covariance of Aβ."""
        own, _, loads = self._levels.split(rows)
        return self._inner.covariance(own) + self._levels.errors.covariance(loads) * self._noise
