"""The one question: what rows, applied to the posterior, come to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense, is_sparse, slices
from bayeslin.inference.components import Part
from bayeslin.inference.marginals import Reading, mixture_of, moments_of
from bayeslin.inference.posterior import Posterior, components_in, correlation_of
from bayeslin.numerics.distributions.distribution import Distribution
from bayeslin.numerics.distributions.t_mixture import Mixture
from bayeslin.numerics.interpolation import interpolated
from bayeslin.numerics.linalg.tall_qr import block_rows
from bayeslin.parallel import in_threads, over_rows

__all__ = ["Projection", "Reading", "Selection", "Sweep", "Unseen"]

Selection = slice | Indices
UNSEEN = 1e-11  # the total weight of the components that quantiles leave out


@dataclass(frozen=True)
class Unseen:
    """Unseen groups share the coefficient `slot` of a `block`, but each code is its own group."""

    slot: int
    block: int
    codes: Array


@dataclass(frozen=True)
class Sweep:
    """Rows that differ only in `x`. `at` gives those for any x, smooth between the `edges`."""

    x: Array
    edges: Array
    at: Callable[[Array], "Projection"]

    def quantile(self, share: float) -> Array:
        """Each row's quantile, to 1e-7 of its sd, at a cost that hardly grows with their number."""

        def exact(x: Array) -> tuple[Array, Array]:
            rows = self.at(x)
            allowed = 1e-7 * rows.moments[1]
            return rows.quantile(np.full((1, len(x)), share))[0], np.nan_to_num(allowed, posinf=0)

        return interpolated(exact, self.x, self.edges)


class Projection(Distribution):
    """The products of `size` rows with the coefficients, plus a reading's noise if given.

    `rows` gives any selection of the rows. Those marked `absent` come out as NaN.
    """

    def __init__(
        self,
        posterior: Posterior,
        rows: Callable[[Selection], Matrix],
        size: int,
        reading: Reading | None = None,
        absent: Array | None = None,
    ) -> None:
        self.posterior, self.rows, self.size = posterior, rows, size
        self.reading, self.absent = reading, absent
        self.sweep: Sweep | None = None
        self.unseen: list[Unseen] = []

    def first(self, count: int) -> "Projection":
        """The first `count` rows."""
        part = slice(0, min(count, self.size))
        absent = None if self.absent is None else self.absent[part]
        return Projection(
            self.posterior, self.rows, part.stop, self.reading and self.reading[part], absent
        )

    def _masked(self, values: Array) -> Array:
        if self.absent is not None:
            values[..., self.absent] = np.nan
        return values

    @cached_property
    def _step(self) -> int:
        return 2000 if is_sparse(self.rows(slice(0, 1))) else block_rows(self.posterior.width + 1)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The means and standard deviations."""
        posterior, reading = self.posterior, self.reading
        means, sds = np.empty(self.size), np.empty(self.size)
        posterior.moments(self.rows(slice(0, 1)))  # prepared once, before the threads start

        def share(whole: slice) -> None:
            for part in slices(whole.stop, self._step, whole.start):
                means[part], variances = moments_of(
                    posterior, self.rows(part), reading and reading[part]
                )
                np.sqrt(variances, out=sds[part])

        over_rows(share, self.size, posterior.width)
        return self._masked(means), self._masked(sds)

    @cached_property
    def _nodes(self) -> list[tuple[Part, Indices, Array]]:
        """Each part that matters, with its nodes that do and their weights."""
        posterior = self.posterior
        weights = [w * p.weights for w, p in zip(posterior.weights, posterior.parts, strict=True)]
        ordered = np.sort(np.concatenate(weights))
        least = ordered[np.searchsorted(np.cumsum(ordered), UNSEEN)]
        total = ordered[ordered >= least].sum()
        return [
            (part, nodes, each[nodes] / total)
            for part, each in zip(posterior.parts, weights, strict=True)
            if len(nodes := np.flatnonzero(each >= least))
        ]

    @property
    def node_count(self) -> int:
        """The number of components in each row's distribution."""
        return sum(len(weights) for _, _, weights in self._nodes)

    def mixture(self, selection: Selection) -> Mixture:
        """The marginal distributions of some of the rows."""
        rows = self.rows(selection)
        rows = dense(rows) if len(self._nodes) > 8 and self.posterior.width < 3000 else rows
        return mixture_of(self._nodes, rows, self.reading and self.reading[selection])

    def _each(self, ask: Callable[[Mixture, Array], Array], values: Array) -> Array:
        flat = values.ravel()
        # Few enough rows to stay in cache, unless that would repeat a long loop over the parts.
        cells = max(30_000, 500 * len(self._nodes))
        step = max(16, min(cells // self.node_count, self._step))

        def work(part: slice) -> Array:
            rows = part if len(values) == 1 else np.arange(part.start, part.stop) % self.size
            return ask(self.mixture(rows), flat[part])

        parts = list(slices(len(flat), step))
        answers = in_threads(work, parts) if len(parts) > 3 else map(work, parts)
        return self._masked(np.concatenate([np.empty(0), *answers]).reshape(values.shape))

    def cdf(self, values: Array) -> Array:
        """The probability of a value or less."""
        return self._each(Mixture.cdf, values)

    def logpdf(self, values: Array) -> Array:
        """The log density; infinite at a point mass."""
        return self._each(Mixture.logpdf, values)

    def quantile(self, shares: Array) -> Array:
        """The least value whose `cdf` reaches each share."""
        if self.sweep is not None and self.node_count > 1 and not np.ptp(shares, axis=1).any():
            return np.array([self.sweep.quantile(share) for share in shares[:, 0]])
        return self._each(Mixture.quantile, shares)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Joint draws; (count, size)."""
        posterior, rows = self.posterior, self.rows(slice(0, self.size))
        counts = rng.multinomial(count, posterior.weights / posterior.weights.sum())
        draws = [
            self._draw(part, rows, n, rng)
            for part, n in zip(posterior.parts, counts, strict=True)
            if n
        ]
        return self._masked(rng.permutation(np.vstack([np.empty((0, self.size)), *draws])))

    def _draw(self, part: Part, rows: Matrix, count: int, rng: np.random.Generator) -> Array:
        blocks, reading = [each.block for each in self.unseen], self.reading
        coefficients, noise, scales = Posterior(self.posterior.width, [part]).draw(
            count, rng, blocks
        )
        coefficients[:, [each.slot for each in self.unseen]] = 0
        draws = np.asarray(rows @ coefficients.T).T
        for each, scale in zip(self.unseen, scales.T, strict=True):
            labels, which = np.unique(each.codes, return_inverse=True)
            effects = rng.standard_normal((count, len(labels))) * scale[:, None]
            draws = draws + effects[:, which] * dense(rows[:, [each.slot]])[:, 0]
        if reading is None:
            return draws
        tails, correlation = components_in(part)[0].tails, correlation_of(part)
        errors = (
            rng.standard_t(tails, draws.shape)
            if np.isfinite(tails)
            else rng.standard_normal(draws.shape)
        )
        errors *= np.sqrt(reading.quoted + reading.relative * noise[:, None] ** 2)
        if reading.continuation is not None and correlation is not None:
            errors = reading.continuation.errors(coefficients, correlation, errors)
        return draws + errors
