"""The distribution of Aβ under the posterior, for A of shape (rows, size), a few rows at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, RowSelection, dense, is_sparse, slices
from bayeslin.caching import cached_property
from bayeslin.inference.posterior.component import Draws
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.inference.posterior.predictive import PredictiveNoise, draw_errors
from bayeslin.inference.posterior.row_laws import mixture_of, moments_of
from bayeslin.inference.posterior.thinning import coarsest, compacted, pruned
from bayeslin.model.priors.covariance import Covariance
from bayeslin.numerics.distributions.distribution import Distribution, pooled
from bayeslin.numerics.distributions.rough_quantiles import LEAST_SHARE, rough_quantiles
from bayeslin.numerics.distributions.student_t import inflation
from bayeslin.numerics.distributions.t_mixture import TMixture
from bayeslin.numerics.interpolation import interpolated
from bayeslin.numerics.linalg.tall_qr import block_rows
from bayeslin.parallel import in_threads, over_rows

# Past this many rows times nodes, answers may come from a thinned posterior, good to 0.01 sd.
MANY = 5_000_000
_CELLS = 30_000  # rows times nodes that stay in the cache
_HELD = 2_000_000  # rows times nodes that are kept
_BY_PIECE = 20  # how many times dearer a node is, if it has a piece of a law
_TRIAL_ROWS = 256
_TRIAL_ERROR = 0.003  # in sds, on the trial rows, which leaves room for the others
_LINE_ERROR = 1e-7  # in sds, of a quantile that is interpolated along a line


@dataclass(frozen=True)
class UnseenGroups:
    """They share the coefficients `slots` of the `block`, but each of the `codes` is a group."""

    slots: Indices
    block: str
    covariance: Covariance | None
    codes: Array

    def draw(self, draws: Draws, rows: Matrix, rng: np.random.Generator) -> Array:
        """What each group's own effects add to its rows; (draws, rows)."""
        labels, which = np.unique(self.codes, return_inverse=True)
        effects = rng.standard_normal((len(draws.sd), len(self.slots), len(labels)))
        effects = self.covariance.root(draws.theta) @ effects if self.covariance else effects
        sums = np.einsum("der,re->dr", effects[:, :, which], dense(rows[:, self.slots]))
        return sums * (draws.sd * np.exp(draws.theta[self.block] / 2))[:, None]


@dataclass(frozen=True)
class Line:
    """Rows that differ only in `x`. `at` gives those for any x, smooth between the `edges`."""

    x: Array
    edges: Array
    at: Callable[[Array], "Projection"]

    def quantile(self, share: float) -> Array:
        """Each row's quantile, to 1e-7 of its sd, at a cost that hardly grows with their number."""

        def exact(x: Array) -> tuple[Array, Array]:
            rows = self.at(x)
            allowed = np.nan_to_num(_LINE_ERROR * rows.moments[1], posinf=0)
            return rows.exact_quantile(np.full((1, len(x)), share))[0], allowed

        return interpolated(exact, self.x, self.edges)


@dataclass
class Projection(Distribution):
    """Aβ, plus the error of a new reading if its `noise` is given.

    `rows` gives any selection of the `size` rows of A. Those marked `absent` come out as NaN.
    Each row may have its own `offsets` added.
    """

    posterior: Posterior
    rows: Callable[[RowSelection], Matrix]
    size: int = 1
    noise: PredictiveNoise | None = None
    absent: Array | None = None
    line: Line | None = None
    unseen: Sequence[UnseenGroups] = ()
    offsets: Array | None = None

    def first(self, count: int) -> "Projection":
        """The first `count` rows."""
        return self._some(np.arange(min(count, self.size)))

    def _some(self, chosen: Indices) -> "Projection":
        return Projection(
            self.posterior,
            lambda rows: self.rows(chosen[rows]),
            len(chosen),
            self.noise and self.noise[chosen],
            None if self.absent is None else self.absent[chosen],
            offsets=None if self.offsets is None else self.offsets[chosen],
        )

    def _masked(self, values: Array) -> Array:
        if self.absent is not None:
            values[..., self.absent] = np.nan
        return values

    @cached_property
    def _step(self) -> int:
        return 2000 if is_sparse(self.rows(slice(0, 1))) else block_rows(self.posterior.size + 1)

    @cached_property
    def _pruned(self) -> Posterior:
        # What is carried, or has a shape, differs from model to model in more than its numbers.
        if self.noise is not None and self.noise.is_by_node(self.posterior):
            return pruned(self.posterior)
        return compacted(self.posterior)

    @property
    def node_count(self) -> int:  # type: ignore[override]
        """The number of laws that are mixed in each row's distribution."""
        return self._pruned.node_count

    @cached_property
    def _effort(self) -> int:
        effort = sum(component.conditional.effort for component, _ in self._pruned.members)
        return effort * (_BY_PIECE if self._has_pieces else 1)

    @property
    def _has_pieces(self) -> bool:
        return any(component.conditional.has_pieces for component, _ in self._pruned.members)

    @property
    def _is_large(self) -> bool:
        if self.noise is not None and self.noise.shapes:  # its nodes cannot be merged
            return False
        return self.size > 8 * _TRIAL_ROWS and self.size * self._effort > MANY

    @cached_property
    def _held(self) -> TMixture | None:
        """Every row's law, where the moments need them too and they are few enough to keep."""
        posterior = self.posterior
        if self.offsets is not None:
            return None
        if self.noise or self.size * posterior.node_count > _HELD or posterior.pooled is not None:
            return None
        if not self.size or not all(c.conditional.is_conjugate for c, _ in posterior.members):
            return None
        return mixture_of(posterior, self.rows(slice(0, self.size)), None)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The means and standard deviations."""
        posterior, step, held = self.posterior, self._step, self._held
        if held is not None and posterior.has_variance and not held.cuts:
            inflations = np.array([inflation(dof) for dof in held.dof.tolist()])
            means, sds = pooled(held.weights, held.locations.T, (held.scales * inflations**0.5).T)
            sds[posterior.unbounded(self.rows(slice(0, self.size)))] = np.inf
            return self._masked(means), self._masked(sds)
        is_carried = self.noise is not None and self.noise.is_by_node(posterior)
        varies = self.noise is not None and any(n.names for n, *_ in posterior.noise_terms)
        by_node = posterior.pooled is None or is_carried or varies
        if by_node and self._is_large and posterior.has_variance:
            trial = self._trial_rows
            posterior = coarsest(
                posterior,
                trial.rows(slice(None)),
                lambda each: np.array(replace(trial, posterior=each).moments),
                _TRIAL_ERROR / 2 * trial.moments[1],
            )
        if by_node:
            step = min(step, 1_000_000 // posterior.node_count + 1)
        if is_carried:  # each node then has rows of its own
            step = min(step, 4 * _HELD // (posterior.node_count * posterior.size + 1) + 16)
        means, sds = np.empty(self.size), np.empty(self.size)

        def work(whole: slice) -> None:
            for part in slices(whole.stop, step, whole.start):
                noise = self.noise and self.noise[part]
                means[part], variances = moments_of(posterior, self.rows(part), noise)
                np.sqrt(variances, out=sds[part])

        over_rows(work, self.size, posterior.size)
        means += 0 if self.offsets is None else self.offsets
        return self._masked(means), self._masked(sds)

    @property
    def means(self) -> Array:
        """The means alone, which for plain Aβ cost the same however many nodes there are."""
        if self.noise is not None or not self.size:
            return self.moments[0]
        parts = slices(self.size, self._step)
        means = np.concatenate([self.rows(part) @ self.posterior.mean for part in parts])
        return self._masked(means if self.offsets is None else means + self.offsets)

    @cached_property
    def _trial_rows(self) -> "Projection":
        """Rows from all over, and those that lie furthest out, on which to try a thinning."""
        rng = np.random.default_rng(0)
        spread = rng.choice(self.size, _TRIAL_ROWS, replace=False)
        directions = rng.standard_normal((self.posterior.size, 16))
        parts = slices(self.size, self._step)
        along = np.hstack([(self.rows(part) @ directions).T.astype(np.float32) for part in parts])
        along -= along.mean(axis=1, keepdims=True)
        reach = np.einsum("ij,ij->j", along, along)
        ends = np.argpartition(reach, [16, -32])
        far = along.argmin(axis=1), along.argmax(axis=1), ends[:16], ends[-32:]
        return self._some(np.unique(np.concatenate([spread, *far])))

    def mixture(self, selection: RowSelection, posterior: Posterior | None = None) -> TMixture:
        """The marginal distributions of some of the rows."""
        if posterior is None and self._held is not None:
            return self._held[selection]
        posterior, rows = posterior or self._pruned, self.rows(selection)
        if len(posterior.members) > 8 and posterior.size < 3000:
            rows = dense(rows)
        found = mixture_of(posterior, rows, self.noise and self.noise[selection])
        if self.offsets is None:
            return found
        return replace(found, locations=found.locations + self.offsets[selection, None])

    def _parts(self, posterior: Posterior, cells: int) -> list[slice]:
        """Few enough rows to stay in cache, unless that repeats a long loop over the models."""
        loops = sum(len(np.unique(c.conditional.frame)) // 4 + 1 for c, _ in posterior.members)
        cells = max(cells, 1000 * min(loops, 1000))
        if self.noise is not None and self.noise.is_by_node(posterior):
            cells = max(cells, 4 * _HELD // (posterior.size + 1))
        return list(slices(self.size, max(16, min(cells // posterior.node_count, self._step))))

    def _each(self, ask: Callable[[TMixture, Array], Array], values: Array) -> Array:
        if not values.size:
            return np.empty(values.shape)
        table = values.reshape(-1, self.size)

        def work(part: slice) -> Array:
            mixture, own = self.mixture(part), table[:, part]
            count = own.shape[1]
            step = max(1, _CELLS // (count * len(mixture.weights)))
            found = []
            for some in slices(len(own), step):
                block = own[some].ravel()
                laws = mixture[np.arange(len(block)) % count] if len(block) > count else mixture
                found.append(ask(laws, block))
            return np.concatenate(found).reshape(own.shape)

        parts = [slice(0, self.size)]
        if self.size > 16:
            parts = self._parts(self._pruned, _CELLS)
        answers = in_threads(work, parts) if len(parts) > 3 else map(work, parts)
        return self._masked(np.hstack(list(answers)).reshape(values.shape))

    def cdf(self, values: Array) -> Array:
        """The probability of a value or less."""
        return self._each(TMixture.cdf, values)

    def logpdf(self, values: Array) -> Array:
        """The log density; infinite at a point mass."""
        return self._each(TMixture.logpdf, values)

    def exact_quantile(self, shares: Array) -> Array:
        """The least value whose `cdf` reaches each share, however long that takes."""
        return self._each(TMixture.quantile, shares)

    def quantile(self, shares: Array) -> Array:
        """The least value whose `cdf` reaches each share; to 0.01 sd, for very many rows."""
        if self.size < 2000 or self.node_count == 1 or np.ptp(shares, axis=1).any():
            return self.exact_quantile(shares)
        shares, is_sample = shares[:, 0], self._sampling_error > 0
        if self.line is not None and not is_sample:
            return np.array([self.line.quantile(share) for share in shares])
        if not self._is_large or np.abs(shares - 0.5).max() > 0.5 - LEAST_SHARE:
            return self.exact_quantile(np.repeat(shares[:, None], self.size, axis=1))
        return self._rough_quantiles(shares, self._thinned_for(shares))

    @cached_property
    def _sampling_error(self) -> float:
        """The Monte Carlo error of the curve's mean, in sds, if the posterior is point masses."""
        if self.noise is not None and self.noise.is_reading:
            return 0.0
        mixture = self.mixture(slice(0, 1))
        return float(np.linalg.norm(mixture.weights[mixture.scales[0] == 0]))

    def _thinned_for(self, shares: Array) -> Posterior:
        if self._has_pieces:  # no trial rows can speak for the shape of another group's law
            return self._pruned
        trial = self._trial_rows
        middle = trial._rough_quantiles(np.array([0.16, 0.84]), self._pruned)
        sd = np.diff(middle, axis=0) / 2
        return coarsest(
            self._pruned,
            trial.rows(slice(None)),
            lambda each: trial._rough_quantiles(shares, each),
            _TRIAL_ERROR * sd,
            wiggle=3 * min(self._sampling_error, 0.01) * sd,  # as at a normal's 2.5% point
        )

    def _rough_quantiles(self, shares: Array, posterior: Posterior) -> Array:
        def work(part: slice) -> Array:
            return rough_quantiles(self.mixture(part, posterior), shares)

        parts = self._parts(posterior, 150_000)
        return self._masked(np.hstack(list(in_threads(work, parts))))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Joint draws; (count, size)."""
        each, order = self.posterior.draws(count, rng)
        return self.at(each, rng)[order]

    def at(self, each: Sequence[Draws], rng: np.random.Generator) -> Array:
        """The values at some draws of the posterior, model by model; (draws, size)."""
        rows = self.rows(slice(0, self.size))
        seen = self._without_unseen(rows)
        values = [self._values(draws, rows, seen, rng) for draws in each]
        found = values[0] if len(values) == 1 else np.vstack([np.empty((0, self.size)), *values])
        return self._masked(found if self.offsets is None else found + self.offsets)

    def _without_unseen(self, rows: Matrix) -> Matrix:
        """The rows, with zeros in the slots that unseen groups share, as each draws its own."""
        if not self.unseen:
            return rows
        is_seen = np.ones(rows.shape[1], bool)
        for each in self.unseen:
            is_seen[each.slots] = False
        return rows.multiply(is_seen).tocsr() if is_sparse(rows) else rows * is_seen

    def _values(self, draws: Draws, rows: Matrix, seen: Matrix, rng: np.random.Generator) -> Array:
        if is_sparse(seen) and seen.nnz < 0.2 * math.prod(seen.shape):
            values = (seen @ draws.coefficients.T).T
        else:
            values = draws.coefficients @ dense(seen).T
        for each in self.unseen:
            if each.block in draws.theta:
                values = values + each.draw(draws, rows, rng)
        if self.noise is None:
            return values
        return values + draw_errors(draws, values, self.noise, rng)
