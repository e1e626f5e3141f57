"""The posterior averaged over models, and the few things that are asked of one."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from bayeslin.arrays import Array, Matrix, is_sparse, log_sum_exp, squared_norms
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.conditional import Pooled
from bayeslin.inference.posterior.component import Component, Draws
from bayeslin.model.noise import Noise
from bayeslin.numerics.distributions.distribution import Distribution
from bayeslin.numerics.distributions.mixture import Mixture
from bayeslin.numerics.integration import Hyperparameter, Theta
from bayeslin.numerics.integration.hyperparameter import distinct
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.observations import Covariates

NEGLIGIBLE = 1e-100  # a candidate less probable than this is left out of the average
_UNSEEN = 1e-14  # and one less probable than this, out of the law of a scale

Members = Sequence[tuple[Component, float]]


class Posterior:
    """A mixture of models over `size` coefficients. Its members are made when first needed."""

    def __init__(self, size: int, find_members: Callable[[], Members]) -> None:
        self.size, self._find_members = size, find_members

    @classmethod
    def of(cls, members: Members) -> "Posterior":
        """The mixture of some components, whose probabilities need not add up to one."""
        total = sum(probability for _, probability in members)
        shared = [(component, probability / total) for component, probability in members]
        return Posterior(members[0][0].conditional.size, lambda: shared)

    @cached_property
    def members(self) -> Members:
        """Each model's posterior, with its probability."""
        return self._find_members()

    @cached_property
    def node_count(self) -> int:
        """How many conditionals are mixed."""
        return sum(len(component.weights) for component, _ in self.members)

    @cached_property
    def has_variance(self) -> bool:
        """Whether the tails are light enough for the coefficients to have variances."""
        return all(component.has_variance for component, _ in self.members)

    @cached_property
    def pooled(self) -> tuple[Array, Array] | None:
        """The mean and a root of the covariance, unless that would be too large to write out."""
        return self._pooled_members()

    def _pooled_members(self) -> tuple[Array, Array] | None:
        each = [component.conditional.pooled(component.weights) for component, _ in self.members]
        written = [one for one in each if one is not None]
        if len(written) < len(each):
            return None
        return pooled_moments(self.size, written, np.array([p for _, p in self.members]))

    @cached_property
    def mean(self) -> Array:
        """The mean of the coefficients."""
        if self.pooled is not None:
            return self.pooled[0]
        return np.sum([p * c.conditional.mean(c.weights) for c, p in self.members], axis=0)

    def moments(self, rows: Matrix) -> tuple[Array, Array]:
        """The mean and the variance of Aβ, for A of shape (rows, size).

        Unless `has_variance`, a variance only says whether that row varies at all.
        """
        if self.pooled is not None:
            mean, root = self.pooled
            spread = (rows @ root).T if is_sparse(rows) else root.T @ rows.T
            return np.asarray(rows @ mean), squared_norms(spread)
        base, shift, square = None, np.zeros(rows.shape[0]), np.zeros(rows.shape[0])
        for component, probability in self.members:
            weights = probability * component.weights
            means, variances = component.conditional.moments(rows)
            base = means[:, weights.argmax()] if base is None else base
            gaps = means - base[:, None]
            shift += gaps @ weights
            square += (gaps**2 + variances) @ weights
        return base + shift, np.maximum(square - shift**2, 0)

    def unbounded(self, rows: Matrix) -> Array | bool:
        """Which of the products Aβ have no variance, because some learned scale has none."""
        each = [c.unbounded(rows) for c, p in self.members if c.ranks and p > _UNSEEN]
        return np.logical_or.reduce(each) if each else False

    def covariance(self, rows: Matrix) -> Array:
        """The covariance of Aβ."""
        if self.pooled is not None:
            root = np.asarray(rows @ self.pooled[1])
            return root @ root.T
        mean, total = np.asarray(rows @ self.mean), np.zeros((rows.shape[0], rows.shape[0]))
        for component, probability in self.members:
            weights = probability * component.weights
            gaps = component.conditional.moments(rows)[0] - mean[:, None]
            total += component.conditional.covariance(rows, weights) + gaps * weights @ gaps.T
        return total

    @cached_property
    def noise_terms(self) -> list[tuple[Noise, Theta, Array, Array]]:
        """Each noise model at its distinct θ, with their probabilities and those times E[σ²]."""
        terms: list[tuple[Noise, Theta, Array, Array]] = []
        for noise in dict.fromkeys(component.noise for component, _ in self.members):
            own = [(c, p) for c, p in self.members if c.noise == noise]
            masses = np.concatenate([p * c.weights for c, p in own])
            moments = np.concatenate([p * c.noise_moments for c, p in own])
            every = {n: np.concatenate([c.rule.theta[n] for c, _ in own]) for n in noise.names}
            theta, which = distinct(every, noise.names)
            which = np.broadcast_to(which, masses.shape)
            terms.append((noise, theta, np.bincount(which, masses), np.bincount(which, moments)))
        return terms

    @cached_property
    def noise_has_variance(self) -> bool:
        """Whether σ, if it is learned, has a variance."""
        return all(component.noise_has_variance for component, _ in self.members)

    def noise_sd(self, row: Covariates, mean: float) -> Distribution:
        """The scale of the error of one row, whose curve is at `mean`."""

        def of(component: Component) -> Distribution:
            def factor(theta: Theta) -> Array:
                variance = component.noise.variance(row, theta, np.full((1, 1), mean))
                return np.sqrt(variance).ravel()

            return component.noise_sd_times(factor, component.noise.names)

        return _mixed((of(c), p) for c, p in self.members if p > _UNSEEN)

    @cached_property
    def hyperparameters(self) -> list[Hyperparameter]:
        """Those that some model reports."""
        likely = (c for c, probability in self.members if probability > _UNSEEN)
        return list({each.name: each for c in likely for each in c.hyperparameters}.values())

    def _having(self, name: str) -> Members:
        return [(c, p) for c, p in self.members if p > _UNSEEN and name in c.rule.theta]

    def reported(self, hyperparameter: Hyperparameter) -> Distribution:
        """The posterior of a hyperparameter as users see it, over the models that have it."""
        return _mixed((c.reported(hyperparameter), p) for c, p in self._having(hyperparameter.name))

    def edf(self, name: str) -> float:
        """The effective degrees of freedom of a block, over those models; NaN for no block."""
        each, weights = np.array([(c.edf.get(name, np.nan), p) for c, p in self._having(name)]).T
        return float(np.average(each, weights=weights))

    def allotted(self, count: int, rng: np.random.Generator) -> list[tuple[Component, int]]:
        """The models that some independent draws fall on, with how many each has."""
        probabilities = np.array([probability for _, probability in self.members])
        counts = rng.multinomial(count, probabilities / probabilities.sum())
        return [(c, n) for (c, _), n in zip(self.members, counts, strict=True) if n]

    def draws(self, count: int, rng: np.random.Generator) -> tuple[list[Draws], Array]:
        """Independent draws, model by model, and an order that shuffles them when joined."""
        each = [component.draw(n, rng) for component, n in self.allotted(count, rng)]
        return each, rng.permutation(count)

    def log_density(self, coefficients: Array) -> Array:
        """The log density of each row of coefficients, if all models have the same ones."""
        each = [
            c.conditional.log_density(coefficients)
            + c.rule.log_weights
            - c.rule.log_integral
            + np.log(p)
            for c, p in self.members
        ]
        return log_sum_exp(np.hstack(each))


def _mixed(members: Iterable[tuple[Distribution, float]]) -> Distribution:
    each, weights = zip(*members, strict=True)
    return each[0] if len(each) == 1 else Mixture(each, np.array(weights))


def pooled_moments(size: int, members: Iterable[Pooled], weights: Array) -> tuple[Array, Array]:
    """The mean and a covariance root of a mixture, from its members' moments."""
    centres, shifts = np.zeros((2, len(weights), size))
    roots = []
    for index, (columns, centre, shift, own_root) in enumerate(members):
        centres[index, columns], shifts[index, columns] = centre, shift
        roots.append(np.zeros((own_root.shape[1], size)))
        roots[-1][:, columns] = own_root.T * np.sqrt(weights[index])
        if len(roots) > 1 and sum(map(len, roots)) > 8 * size:
            roots = [qr_factor(np.vstack(roots))]
    # Measured from the heaviest member, so that what all agree on keeps every digit.
    base = centres[weights.argmax()]
    gaps = centres - base + shifts
    shift = weights @ gaps
    if len(weights) > 1:
        roots.append((gaps - shift) * np.sqrt(weights)[:, None])
    root = roots[0] if len(roots) == 1 else np.vstack(roots)
    return base + shift, np.ascontiguousarray((root if len(root) <= size else qr_factor(root)).T)
