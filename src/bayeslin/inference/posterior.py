"""A distribution over the coefficients, and the few things that are asked of one."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, log_sum_exp, squared_norms
from bayeslin.inference.components import Components, Part, inflation
from bayeslin.inference.distributions import Blend, Distribution, NoiseLevel
from bayeslin.inference.triangle import factor_of

NEGLIGIBLE = 1e-100  # a candidate less probable than this is left out of the average


class Posterior:
    """A weighted set of parts, over `width` coefficients.

    Where the parts sample the noise sd only at nodes, `level` gives its distribution, and
    `heavy` and `heavy_noise` say that the coefficients and the noise have no variance.
    """

    level: Callable[[], Distribution] | None = None
    heavy = heavy_noise = False

    def __init__(
        self,
        width: int,
        parts: Sequence[Part],
        weights: Array | None = None,
        heavy: bool = False,
        level: Callable[[], Distribution] | None = None,
        heavy_noise: bool = False,
    ) -> None:
        self.width, self.parts, self.weights = (
            width,
            parts,
            np.ones(1) if weights is None else weights,
        )
        self.heavy, self.level, self.heavy_noise = heavy, level, heavy_noise

    @classmethod
    def average(cls, posteriors: Sequence["Posterior"], weights: Array) -> "Posterior":
        """The mixture of several posteriors."""
        if len(posteriors) == 1:
            return posteriors[0]
        weights = weights / weights.sum()
        return cls(
            posteriors[0].width,
            [part for posterior in posteriors for part in posterior.parts],
            np.concatenate([p.weights * w for p, w in zip(posteriors, weights, strict=True)]),
            any(posterior.heavy for posterior in posteriors),
            lambda: Blend([posterior.noise_sd() for posterior in posteriors], weights),
            any(posterior.heavy_noise for posterior in posteriors),
        )

    @cached_property
    def has_variance(self) -> bool:
        """Whether the tails are light enough for variances to exist."""
        return not self.heavy and all(part.dof > 2 for part in self.parts)

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        each = (
            (part.columns, *part.moments()) for part in self.parts if isinstance(part, Components)
        )
        return pooled_moments(self.width, each, self.weights)

    def means(self, rows: Matrix) -> Array:
        """The mean of each row's product with the coefficients."""
        return np.asarray(rows @ self._moments[0])

    def variances(self, rows: Matrix) -> Array:
        """The variance of each product; only its pattern of zeros counts unless `has_variance`."""
        return squared_norms(np.asarray(self._moments[1].T @ rows.T))

    def covariance(self, rows: Matrix) -> Array:
        """The covariance of the products."""
        root = np.asarray(rows @ self._moments[1])
        return np.asarray(root @ root.T)

    @cached_property
    def noise_variance(self) -> float:
        """The mean variance of the noise that was not quoted."""
        each = [part.weights @ part.noise * inflation(part.dof) for part in self.parts]
        return float(self.weights @ each)

    def noise_sd(self) -> Distribution:
        """The sd of the noise that was not quoted."""
        if self.level is not None:
            return self.level()
        weights = [w * part.weights for w, part in zip(self.weights, self.parts, strict=True)]
        dof = [np.full(len(part.weights), part.dof) for part in self.parts]
        noise = np.concatenate([part.noise for part in self.parts])
        return NoiseLevel(np.sqrt(noise), np.concatenate(dof), np.concatenate(weights))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Joint draws of the coefficients and of the sd of the noise that was not quoted."""
        coefficients, noise = np.zeros((count, self.width)), np.zeros(count)
        chosen = rng.choice(len(self.parts), count, p=self.weights)
        for index in np.unique(chosen):
            part, rows = self.parts[index], np.flatnonzero(chosen == index)
            nodes = rng.choice(len(part.weights), len(rows), p=part.weights)
            spread = np.ones(len(rows))
            if np.isfinite(part.dof):
                spread = np.sqrt(part.dof / rng.chisquare(part.dof, len(rows)))
            out = np.zeros((len(rows), self.width))
            part.draw(nodes, spread, rng, out)
            coefficients[rows], noise[rows] = out, np.sqrt(part.noise[nodes]) * spread
        return coefficients, noise

    def log_density(self, coefficients: Array) -> Array:
        """The log density of each row of coefficients, if all parts have the same columns."""
        each = []
        for part in self.parts:
            assert isinstance(part, Components)
            each.append(part.log_density(coefficients[:, part.columns]))
        return log_sum_exp(np.array(each).T + np.log(self.weights))


def pooled_moments(
    width: int, members: Iterable[tuple[Indices, Array, Array]], weights: Array
) -> tuple[Array, Array]:
    """The mean and covariance root of a mixture, from each member's columns, mean and root."""
    means = np.zeros((len(weights), width))
    roots = []
    for (columns, own_mean, own_root), weight, mean in zip(members, weights, means, strict=True):
        mean[columns] = own_mean
        roots.append(np.zeros((own_root.shape[1], width)))
        roots[-1][:, columns] = own_root.T * np.sqrt(weight)
        if len(roots) > 1 and sum(map(len, roots)) > 8 * width:
            roots = [factor_of(np.vstack(roots))]
    # Measured from the heaviest member, so that what all agree on keeps every digit.
    base = means[weights.argmax()]
    shift = weights @ (means - base)
    if len(weights) > 1:
        roots.append((means - base - shift) * np.sqrt(weights)[:, None])
    root = roots[0] if len(roots) == 1 else np.vstack(roots)
    return base + shift, (root if len(root) <= width else factor_of(root)).T
