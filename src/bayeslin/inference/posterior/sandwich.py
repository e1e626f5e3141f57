"""The posterior under Robust: each Aβ is a Student-t with degrees of freedom of its own.

A Student-t is a normal whose variance has a law. Its quantiles at some normal scores are the nodes,
so rows with different degrees of freedom share their nodes' weights.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from bayeslin.arrays import TINY, Array, Indices, Matrix, dense, slices, squared_norms
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.conditional import Conditional, Marginals, Pooled
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.model.noise.noise import Survey
from bayeslin.numerics.integration import Rule
from bayeslin.numerics.linalg.triangular import qr_factor

_SCORES = np.linspace(-6, 6, 41)
_ROOTS = np.linspace(0, 1.5, 751)  # of one over the degrees of freedom
_CELLS = 1_000_000
_FEW = 24  # columns, whose pairs are then quicker to go through than the clusters
_MOST_DOF = 1e12  # for a row with no variance, whose ratio is 0/0


@cache
def _table() -> Array:
    """The log of ν/χ² at each score, for each of those roots."""
    from scipy.special import chdtri, ndtr

    dof = _ROOTS[1:, None] ** -2.0
    return np.vstack([0 * _SCORES, np.log(dof / chdtri(dof, ndtr(_SCORES)))])


def _inflations(dof: Array, nodes: Indices) -> Array:
    """ν/χ² at some of the scores; (rows, nodes)."""
    index, share = np.divmod(np.minimum(dof**-0.5 / _ROOTS[1], len(_ROOTS) - 1.001), 1)
    lower, upper = (_table()[:, nodes][index.astype(np.intp) + step] for step in (0, 1))
    return np.exp(lower + share[:, None] * (upper - lower))


@dataclass(frozen=True)
class Sandwich:
    """The covariance and the degrees of freedom that Robust surveyed; σ has `spare` of those."""

    survey: Survey
    spare: float

    @cached_property
    def columns(self) -> Indices:
        """Those that are fitted."""
        return np.asarray(self.survey["columns"], np.intp)

    @cached_property
    def root(self) -> Array:
        """A root of the covariance of their coefficients."""
        return self.survey["inverse"] @ np.vstack([self.survey["seen"], self.survey["hidden"]]).T

    @cached_property
    def _sums(self) -> Matrix:
        """Adds up each cluster's axes."""
        from scipy.sparse import csr_array

        owners, clusters = self.survey["owners"].astype(np.intp), len(self.survey["weights"])
        return csr_array(
            (np.ones(len(owners)), (owners, np.arange(len(owners)))), (clusters, len(owners))
        )

    def _by_cluster(self, loads: Array) -> tuple[Array, Array]:
        """Each cluster's o, (rows, clusters), and its row of Z, (rows, clusters, columns)."""
        axes = self.survey["axes"]
        along = axes @ loads.T * (1 - squared_norms(axes, 1))[:, None] ** -0.5
        z = self._sums @ (along[:, :, None] * axes[:, None]).reshape(len(axes), -1)
        return (self._sums @ along**2).T, z.reshape(len(z), -1, axes.shape[1]).swapaxes(0, 1)

    def _traces(self, loads: Array) -> tuple[Array, Array, Array, Array]:
        """tr Ω, and three vectors: ‖Ω‖² is the first's square, plus the second's, less the third's.

        Each entry is a quadratic form in a row of loads.
        """
        own, z = self._by_cluster(loads)
        weights = self.survey["weights"]
        lengths = np.einsum("rcp,rcp->rc", z, z)
        diagonal, gram = own - lengths, (z.mT * weights @ z).reshape(len(z), -1)
        return diagonal @ weights[:, None], diagonal * weights**0.5, gram, lengths * weights

    @cached_property
    def _forms(self) -> list[Array]:
        """Factors that give vectors as long as those, from the products of pairs of loads."""
        found = []
        for one, other in combinations_with_replacement(np.eye(len(self.columns)), 2):
            both = self._traces(np.array([one + other, one - other]))
            found.append([(plus - minus) / (2 + 2 * one @ other) for plus, minus in both])
        return [qr_factor(np.transpose(each)).T for each in zip(*found, strict=True)]

    def _ratios(self, loads: Array) -> Iterator[Array]:
        """‖Ω‖² / (tr Ω)² for some rows at a time."""
        width = loads.shape[1]
        first, second = np.triu_indices(width)
        is_by_pairs = width <= _FEW and len(loads) > width**2
        cells = len(first) if is_by_pairs else self.survey["axes"].size
        for part in slices(len(loads), _CELLS // cells + 1):
            if is_by_pairs:
                products = loads[part][:, first] * loads[part][:, second]
                found: Iterable[Array] = (products @ form for form in self._forms)
            else:
                found = self._traces(loads[part])
            trace, diagonal, gram, lengths = (squared_norms(each, 1) for each in found)
            yield (diagonal + np.maximum(gram - lengths, 0)) / np.maximum(trace, TINY)

    def dof(self, rows: Matrix) -> Array:
        """Satterthwaite's for each row.

        The estimate of the variance is a quadratic form in the errors, whose matrix has the
        eigenvalues of Ω = diag(o) - ZZᵀ, and so ν = (tr Ω)² / ‖Ω‖².
        """
        survey, loads = self.survey, dense(rows[:, self.columns]) @ self.survey["inverse"]
        ratios = np.zeros(len(loads))
        if len(loads) and survey["axes"].size:
            ratios = np.concatenate(list(self._ratios(loads))) / survey["share"]
        seen = squared_norms(loads @ survey["seen"].T, 1)
        unseen = squared_norms(loads @ survey["hidden"].T, 1)
        share = seen / np.maximum(seen + unseen, TINY)
        reciprocal = share**2 * np.minimum(ratios, 1) + (1 - share) ** 2 / self.spare
        return 1 / np.maximum(reciprocal, 1 / _MOST_DOF)


@dataclass(frozen=True)
class Sandwiched(Conditional):
    """About the `centre`, at some `nodes` among the scores. Its sds are the standard errors.

    Joint draws are from one multivariate t, on `joint_dof` or else the fewest of any coefficient.
    """

    sandwich: Sandwich
    centre: Array
    variance: float
    nodes: Indices
    joint_dof: float | None = None

    is_conjugate = False
    dof = np.inf

    def __post_init__(self) -> None:
        noise = self.variance * _inflations(np.array([self.sandwich.spare]), self.nodes)[0]
        own = {
            "size": len(self.centre),
            "noise": noise,
            "frame": 0 * self.nodes,
            "log_marginal": 0 * noise,
        }
        for name, value in own.items():
            object.__setattr__(self, name, value)

    def _loadings(self, rows: Matrix) -> Array:
        return np.asarray(rows[:, self.sandwich.columns] @ self.sandwich.root)

    def moments(self, rows: Matrix) -> tuple[Array, Array]:
        """The estimates and the squares of their standard errors, at every node."""
        each = rows @ self.centre, squared_norms(self._loadings(rows), 1)
        means, variances = (np.repeat(one[:, None], len(self.nodes), axis=1) for one in each)
        return means, variances

    def marginals(self, rows: Matrix) -> Marginals:
        """The law of Aβ at each node."""
        means, variances = self.moments(rows)
        return Marginals(
            means, variances * _inflations(self.sandwich.dof(rows), self.nodes), np.inf
        )

    def covariance(self, rows: Matrix, weights: Array) -> Array:
        """The sandwich."""
        loadings = self._loadings(rows)
        return weights.sum() * loadings @ loadings.T

    def mean(self, weights: Array) -> Array:
        """The estimate."""
        return weights.sum() * self.centre

    def pooled(self, weights: Array) -> Pooled:
        """The estimate and the sandwich."""
        columns = self.sandwich.columns
        return Pooled(columns, self.centre[columns], np.zeros(len(columns)), self.sandwich.root)

    def draw(self, nodes: Indices, rng: np.random.Generator) -> tuple[Array, Array]:
        """The coefficients and σ."""
        sandwich, out = self.sandwich, np.tile(self.centre, (len(nodes), 1))
        dof = np.array([self.joint_dof or sandwich.dof(np.eye(self.size)[sandwich.columns]).min()])
        normals = rng.standard_normal((len(nodes), sandwich.root.shape[1]))
        out[:, sandwich.columns] += (
            normals @ sandwich.root.T * _inflations(dof, self.nodes[nodes]).T ** 0.5
        )
        return out, np.sqrt(self.noise[nodes])

    def take(self, nodes: Indices) -> Self:
        """Some of the nodes."""
        return replace(self, nodes=self.nodes[nodes])

    def merged(self, cells: Indices, weights: Array) -> Self:
        """The node that is nearest the middle of each cell."""
        middles = np.bincount(cells, weights * self.nodes) / np.bincount(cells, weights)
        return replace(self, nodes=np.rint(middles).astype(np.intp))

    def positions(self) -> Array:
        """The scores."""
        return _SCORES[self.nodes, None]


def sandwiched(plain: Posterior, sandwich: Sandwich, joint_dof: float | None = None) -> Posterior:
    """The posterior of one model under a flat prior, with its covariance replaced."""
    ((component, _),) = plain.members
    variance, nodes = float(component.conditional.noise[0]), np.arange(len(_SCORES))
    conditional = Sandwiched(sandwich, plain.mean, variance, nodes, joint_dof)
    return Posterior.of([(Component(conditional, Rule({}, -(_SCORES**2) / 2)), 1.0)])
