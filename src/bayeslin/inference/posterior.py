"""A distribution over the coefficients, and the few things that are asked of one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, is_sparse, log_sum_exp, squared_norms
from bayeslin.errors import InputError
from bayeslin.inference.bounds.one import Truncated
from bayeslin.inference.components import CORRELATION, Components, Part, inflation
from bayeslin.inference.grouped import Grouped
from bayeslin.inference.wide import Wide
from bayeslin.numerics.distributions.distribution import Blend, Distribution, NoiseLevel
from bayeslin.numerics.linalg.triangular import qr_factor

NEGLIGIBLE = 1e-100  # a candidate less probable than this is left out of the average


class Posterior:
    """A weighted set of parts, over `width` coefficients.

    Where the parts sample the noise sd only at nodes, `level` finds its distribution, and
    `heavy` and `heavy_noise` say that the coefficients and the noise have no variance.
    """

    level: "Callable[[Posterior], Distribution] | None" = None
    heavy = heavy_noise = False
    _members: "Sequence[tuple[Posterior, float]]" = ()

    def __init__(
        self,
        width: int,
        parts: Sequence[Part],
        weights: Array | None = None,
        heavy: bool = False,
        level: "Callable[[Posterior], Distribution] | None" = None,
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
        members = list(zip(posteriors, weights / weights.sum(), strict=True))
        mixture = cls(
            posteriors[0].width,
            [part for posterior in posteriors for part in posterior.parts],
            np.concatenate([posterior.weights * weight for posterior, weight in members]),
            heavy=any(posterior.heavy for posterior in posteriors),
            heavy_noise=any(posterior.heavy_noise for posterior in posteriors),
        )
        mixture._members = members
        return mixture

    @cached_property
    def log_weights(self) -> Array:
        """The logs of the weights, which a builder may know beyond the range of floats."""
        return np.log(self.weights)

    @property
    def members(self) -> "Sequence[tuple[Posterior, float]]":
        """The posteriors that this is the average of, with their weights."""
        return self._members or [(self, 1.0)]

    @cached_property
    def has_variance(self) -> bool:
        """Whether the tails are light enough for variances to exist."""
        return not self.heavy and all(part.dof > 2 for part in self.parts)

    @cached_property
    def _moments(self) -> tuple[Array, Array] | None:
        """The mean and a root of the covariance, unless that would be too large to write out."""
        parts = [part for part in self.parts if isinstance(part, Components | Truncated)]
        if len(parts) < len(self.parts):
            return None
        return pooled_moments(self.width, ((p.columns, *p.moments()) for p in parts), self.weights)

    @cached_property
    def mean(self) -> Array:
        """The mean of the coefficients."""
        if self._moments is not None:
            return self._moments[0]
        total = np.zeros(self.width)
        for part, weight in zip(self.parts, self.weights, strict=True):
            (part if isinstance(part, Grouped) else components_in(part)[0]).add_mean(total, weight)
        return total

    def _nodes(self, rows: Matrix) -> Iterator[tuple[Any, Array, Array, Array]]:
        for part, share in zip(self.parts, self.weights, strict=True):
            yield part, share * part.weights, *part.project(rows)

    def moments(self, rows: Matrix) -> tuple[Array, Array]:
        """The mean and variance of each row's product with the coefficients.

        Unless `has_variance`, a variance only says whether the product varies at all.
        """
        if self._moments is not None:
            mean, root = self._moments
            spread = (rows @ root).T if is_sparse(rows) else root.T @ rows.T
            return np.asarray(rows @ mean), squared_norms(spread)
        base, shift, square = None, np.zeros(rows.shape[0]), np.zeros(rows.shape[0])
        for part, weights, locations, variances in self._nodes(rows):
            base = locations[:, [weights.argmax()]] if base is None else base
            shift += (locations - base) @ weights
            square += ((locations - base) ** 2 + variances * inflation(part.dof)) @ weights
        return np.ravel(base) + shift, np.maximum(square - shift**2, 0)  # type: ignore[arg-type]

    def covariance(self, rows: Matrix) -> Array:
        """The covariance of the products."""
        if self._moments is not None:
            root = np.asarray(rows @ self._moments[1])
            return root @ root.T
        mean, total = self.moments(rows)[0], np.zeros((rows.shape[0], rows.shape[0]))
        for part, weights, locations, _ in self._nodes(rows):
            gaps = locations - mean[:, None]
            total += part.within(rows, weights * inflation(part.dof)) + gaps * weights @ gaps.T
        return total

    def _noise_nodes(self) -> Iterator[tuple[Array, float, Array]]:
        for part, share in zip(self.parts, self.weights, strict=True):
            noise, dof, weights = (
                part.noise_nodes()
                if isinstance(part, Truncated)
                else (part.noise, part.dof, part.weights)
            )
            yield noise, dof, share * weights

    @cached_property
    def _tails(self) -> Array:
        return np.array([inflation(components_in(part)[0].tails) for part in self.parts])

    @cached_property
    def noise_variance(self) -> float:
        """The mean variance of the noise that was not quoted."""
        each = [noise @ weights * inflation(dof) for noise, dof, weights in self._noise_nodes()]
        return float(self._tails @ each)

    @cached_property
    def quoted_factor(self) -> float:
        """The mean variance of the noise that a quoted error bar of one stands for."""
        return float(self._tails @ self.weights)

    def noise_sd(self, quoted: float = 0.0) -> Distribution:
        """The noise sd, given the part of it that was quoted."""
        if self._members:
            live = [(member, weight) for member, weight in self._members if weight > 1e-14]
            return Blend(
                [member.noise_sd(quoted) for member, _ in live], np.array([w for _, w in live])
            )
        if self.level is not None:
            return self.level(self)
        nodes = [
            (np.sqrt(noise + quoted**2), np.full(len(weights), dof), weights)
            for noise, dof, weights in self._noise_nodes()
        ]
        return NoiseLevel(*map(np.concatenate, zip(*nodes, strict=True)))

    def draw(
        self, count: int, rng: np.random.Generator, blocks: Sequence[int] = ()
    ) -> tuple[Array, Array, Array]:
        """Joint draws of the coefficients, the sd of the unquoted noise, and some blocks' sds."""
        coefficients, noise = np.zeros((count, self.width)), np.zeros(count)
        scales = np.zeros((count, len(blocks)))
        chosen = rng.choice(len(self.parts), count, p=self.weights)
        for index in np.unique(chosen):
            part, rows = self.parts[index], np.flatnonzero(chosen == index)
            nodes = rng.choice(len(part.weights), len(rows), p=part.weights)
            out = np.zeros((len(rows), self.width))
            spread = part.draw(nodes, rng, out)
            coefficients[rows], noise[rows] = out, np.sqrt(part.noise[nodes]) * spread
            for place, name in enumerate(blocks):
                if (variances := prior_variances(part, name)) is not None:
                    scales[rows, place] = np.sqrt(variances[nodes]) * spread
        return coefficients, noise, scales

    def log_density(self, coefficients: Array) -> Array:
        """The log density of each row of coefficients, if all parts have the same columns."""
        each = []
        for part in self.parts:
            if (
                not isinstance(part, Components | Truncated)
                or not components_in(part)[0].variances.all()
            ):
                raise InputError(
                    "This posterior is not held as a density. Use draw() to explore it."
                )
            each.append(part.log_density(coefficients[:, part.columns]))
        return log_sum_exp(np.array(each).T + np.log(self.weights))


@dataclass(frozen=True)
class Solution:
    """A log marginal likelihood, its `error` if it is not exact, and the posterior on demand."""

    log_marginal: float
    build: Callable[[], Posterior]
    error: float | None = None

    @cached_property
    def posterior(self) -> Posterior:
        """The posterior, built on first use."""
        return self.build()


def components_in(part: Part) -> Sequence[Components]:
    """The plain components behind a part, whose nodes in turn are the part's."""
    if isinstance(part, Grouped):
        return part.inner
    inner = (
        part.seen if isinstance(part, Wide) else part.whole if isinstance(part, Truncated) else part
    )
    assert isinstance(inner, Components)
    return [inner]


def correlation_of(part: Part) -> float | None:
    """The correlation between neighbouring residuals, if the part has one."""
    values = components_in(part)[0].unknowns.get(CORRELATION)
    return None if values is None else float(np.tanh(values[0]))


def prior_variances(part: Part, name: int) -> Array | None:
    """The squared scale of a block's prior at each node, if the part has the block."""
    inner = components_in(part)
    if name not in inner[0].unknowns:
        return None
    return np.concatenate([np.exp(each.unknowns[name]) * each.level for each in inner])


def pooled_moments(
    width: int, members: Iterable[tuple[Indices, Array, Array, Array]], weights: Array
) -> tuple[Array, Array]:
    """The mean and covariance root of a mixture, from its members' columns and moments."""
    centres, shifts = np.zeros((2, len(weights), width))
    roots = []
    for index, (columns, centre, shift, own_root) in enumerate(members):
        centres[index, columns], shifts[index, columns], weight = centre, shift, weights[index]
        roots.append(np.zeros((own_root.shape[1], width)))
        roots[-1][:, columns] = own_root.T * np.sqrt(weight)
        if len(roots) > 1 and sum(map(len, roots)) > 8 * width:
            roots = [qr_factor(np.vstack(roots))]
    # Measured from the heaviest member, so that what all agree on keeps every digit.
    base = centres[weights.argmax()]
    gaps = centres - base + shifts
    shift = weights @ gaps
    if len(weights) > 1:
        roots.append((gaps - shift) * np.sqrt(weights)[:, None])
    root = roots[0] if len(roots) == 1 else np.vstack(roots)
    return base + shift, np.ascontiguousarray((root if len(root) <= width else qr_factor(root)).T)
