"""Every subset, by a walk down and back up the tree of decisions to include or drop a term.

Going down, each node holds the factor of the columns not yet decided, less their parts along
those included. To include a column is to discard its row; to drop it is to rotate that row into
the rest. At a leaf only the residual is left. Coming back up, each node holds the second moments
of its undecided coefficients, and one step of back substitution adds the next. Nodes run along
the last axis, and a batch that grows too large is halved, so memory does not grow with the tree.
"""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, slices
from bayeslin.inference.subsets.space import Space
from bayeslin.inference.subsets.tally import SAMPLED, SHOWN, Subsets, Tally, priority_sample
from bayeslin.numerics.linalg.triangular import squared_up
from bayeslin.parallel import in_threads

_MOST_NODES = 2**15
_MOST_CELLS = 2**19
_RULED_OUT = 10**6  # added to the rank of a subset that the rows cannot fit
_NO_WEIGHT = -1e300  # stands for the log of none, so that differences are defined
_MOST_LIFT = 23  # minus the log of the least uniform number, which has 32 bits


@dataclass(frozen=True)
class _Nodes:
    """Factors (columns, columns, nodes), ranks, and the terms included so far as bits."""

    factors: Array
    ranks: Array
    masks: Array

    def __getitem__(self, part: slice) -> "_Nodes":
        return _Nodes(self.factors[..., part], self.ranks[part], self.masks[part])


@dataclass
class _Sums:
    """Sums over the leaves below each node, in units of exp(`scale`).

    `totals` is over all the nodes: each term's weight, and then that of σ².
    """

    scale: float
    products: Array
    shrunk_noise: Array
    totals: Array

    @classmethod
    def joined(cls, parts: list["_Sums"]) -> "_Sums":
        scale = max(part.scale for part in parts)
        for part in parts:
            if part.scale != scale:
                for array in (part.products, part.shrunk_noise, part.totals):
                    array *= np.exp(part.scale - scale)
        products = np.concatenate([part.products for part in parts], axis=-1)
        noise = np.concatenate([part.shrunk_noise for part in parts])
        return cls(scale, products, noise, np.sum([part.totals for part in parts], axis=0))


class _Best:
    """The leaves with the highest keys so far. Each row is (key, score, mask, rank, rss)."""

    def __init__(self, count: int) -> None:
        self.rows, self.floor = np.empty((0, 5)), -np.inf
        self._count, self._lock = count, threading.Lock()

    def offer(self, keys: Array, *fields: Array) -> None:
        good = np.flatnonzero(keys > self.floor)
        if len(good) > self._count:
            good = good[np.argpartition(-keys[good], self._count)[: self._count]]
        if len(good):
            offered = np.column_stack([each[good] for each in (keys, *fields)])
            with self._lock:
                rows = np.vstack([self.rows, offered])
                if len(rows) > self._count:
                    rows = rows[np.argpartition(-rows[:, 0], self._count - 1)[: self._count]]
                    self.floor = rows[:, 0].min()
                self.rows = rows

    def sorted(self) -> Array:
        return self.rows[np.lexsort((self.rows[:, 2], -self.rows[:, 0]))]


def enumerate_subsets(space: Space, seed: int, advance: Callable[[float], None]) -> Tally:
    """The exact averages over all subsets."""
    tally = _Walk(space, np.zeros(len(space.columns)), seed, advance).tally()
    mean, square = tally.products[-2, :-2], tally.products.diagonal()[:-2]
    if (square - mean**2 < 1e-7 * square).any():
        # A variance so small beside its mean has lost digits, so measure from that mean.
        return _Walk(space, mean, seed, lambda _: None).tally()
    return tally


class _Walk:
    def __init__(
        self, space: Space, reference: Array, seed: int, advance: Callable[[float], None]
    ) -> None:
        self.space, self.reference, self.advance = space, reference, advance
        self.starts = np.append(0, np.cumsum(space.widths))
        self.collinear = len(space.full.redundant) > 0
        self.needs = {1 << t: sum(1 << p for p in ps) for t, ps in enumerate(space.parents) if ps}
        self.scores = space.scores
        self.salt = np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
        self.top, self.sample = _Best(SHOWN), _Best(SAMPLED + 1)

    def tally(self) -> Tally:
        space = self.space
        root = _Nodes(
            squared_up(space.factor)[..., None],
            np.array([space.required.rank]),
            np.zeros(1, np.int64),
        )
        sums = self._below(root, 0, threads=True)
        total = sums.products[-2, -2, 0]
        top, drawn = self.top.sorted(), self.sample.sorted()
        kept, log_weights = priority_sample(drawn[:, 1], drawn[:, 0])

        def subsets(rows: Array, log_weight: Array) -> Subsets:
            chosen = rows[:, 2:3].astype(np.int64) >> np.arange(len(space.options)) & 1
            return Subsets(chosen.astype(bool), rows[:, 3].astype(np.intp), rows[:, 4], log_weight)

        return Tally(
            log_total=float(np.log(total) + sums.scale),
            inclusion=np.minimum(sums.totals[:-1] / total, 1),
            reference=self.reference,
            products=sums.products[..., 0] / total,
            noise=float(sums.totals[-1] / total),
            shrunk_noise=float(sums.shrunk_noise[0] / total),
            top=subsets(top, top[:, 1]),
            sample=subsets(drawn[kept], log_weights),
            whole=bool(np.exp(drawn[SAMPLED:, 0] - sums.scale).sum() < 1e-12 * total),
        )

    def _below(self, nodes: _Nodes, term: int, threads: bool = False) -> _Sums:
        """The sums over all decisions on this term and the later ones."""
        left = len(self.space.options) - term
        if not left:
            return self._leaves(nodes)
        size, count = nodes.factors.shape[1:]
        # Threads get shares large enough to pay, and small enough for an interrupt to be prompt.
        spread = threads and count >= 16 and 13 <= left <= 21
        if count > 1 and (spread or count > _MOST_NODES or count * size**2 > _MOST_CELLS):
            step = min(count // 8, 2 ** (21 - left)) if spread else math.ceil(count / 2)
            parts = [nodes[part] for part in slices(count, step)]
            run = in_threads if threads else map
            return _Sums.joined(list(run(lambda part: self._below(part, term), parts)))
        columns = range(self.starts[term], self.starts[term + 1])
        factors = np.empty((size - len(columns), size - len(columns), 2 * count))
        ranks, steps = nodes.ranks, []
        dropped = included = nodes.factors
        for column in columns:
            dropped = _drop(dropped, factors[..., :count] if column == columns[-1] else None)
            included, ranks, step = self._include(included, ranks, column)
            steps.append(step)
        if not columns:
            factors[..., :count] = dropped
        factors[..., count:] = included
        masks = np.concatenate([nodes.masks, nodes.masks | 1 << term])
        sums = self._below(
            _Nodes(factors, np.concatenate([nodes.ranks, ranks]), masks), term + 1, threads
        )
        return self._fold(sums, term, columns, steps)

    def _include(
        self, factors: Array, ranks: Array, column: int
    ) -> tuple[Array, Array, tuple[Array, Array]]:
        """The rest of the factors, the new ranks, and the discarded row with 1 / its pivot."""
        pivot, row, rest = factors[0, 0], factors[0, 1:], factors[1:, 1:]
        if not self.collinear:
            return rest, ranks + 1, (row, 1 / pivot)
        new = np.abs(pivot) > self.space.tolerances[column]
        # A column that adds nothing only because the rows have run out rules its subset out.
        spent = ~new & (ranks >= self.space.required.problem.rows)
        inverse = np.divide(1, pivot, out=np.zeros(len(pivot)), where=new)
        return (
            np.where(new, rest, _drop(factors, None)),
            ranks + new + _RULED_OUT * spent,
            (row, inverse),
        )

    def _leaves(self, nodes: _Nodes) -> _Sums:
        space, masks, ranks = self.space, nodes.masks, nodes.ranks
        rss = nodes.factors[0, 0] ** 2
        scores, kept, kept_squared = self.scores(ranks - space.flat.rank, rss, moments=True)
        scores += space.log_prior.take(np.bitwise_count(masks))
        if self.collinear or space.full.rank > space.max_rank:
            scores[ranks > min(space.max_rank, _RULED_OUT - 1)] = -np.inf
        for bit, needed in self.needs.items():
            scores[(masks & bit != 0) & (masks & needed != needed)] = -np.inf
        scale = max(float(scores.max()), _NO_WEIGHT)
        if scale > self.top.floor:
            self.top.offer(scores, scores, masks, ranks, rss)
        if scale + _MOST_LIFT > self.sample.floor:
            self.sample.offer(scores - self._log_uniform(masks), scores, masks, ranks, rss)
        products = np.empty((2, 2, len(rss)))
        weights = np.exp(scores - scale, out=products[0, 0])
        products[1, 0] = np.multiply(weights, kept, out=products[0, 1])
        np.multiply(weights, kept_squared, out=products[1, 1])
        noise, shrunk_noise = self.scores.noise(rss, kept, kept_squared)
        totals = np.zeros(len(space.options) + 1)
        totals[-1] = np.einsum("i,i", weights, noise)
        self.advance(len(rss))
        return _Sums(scale, products, weights * shrunk_noise, totals)

    def _log_uniform(self, masks: Array) -> Array:
        """The log of a uniform number that depends on the subset and the seed alone."""
        bits = masks.view(np.uint64) ^ self.salt
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            bits *= np.uint64(multiplier)
            bits ^= bits >> np.uint64(32)
        return np.log((bits.astype(np.uint32).astype(np.float32) + 1) * 2.0**-32)

    def _fold(
        self, sums: _Sums, term: int, columns: range, steps: list[tuple[Array, Array]]
    ) -> _Sums:
        """The sums for the parents of the nodes whose sums these are."""
        count, width = sums.products.shape[-1] // 2, len(columns)
        without, within = sums.products[..., :count], sums.products[..., count:]
        noise = sums.shrunk_noise[count:]
        sums.totals[term] += within[-2, -2].sum()
        size = len(within) + width
        products = np.empty((size, size, count))
        products[width:, width:] = within
        for index in reversed(range(width)):
            row, inverse = steps[index]
            reference = self.reference[columns[index] :]
            slopes = np.empty((size - index - 1, count))  # of this coefficient on the rest of v
            np.multiply(row[:-1], -inverse, out=slopes[:-2])
            np.negative(np.multiply(row[-1], inverse, out=slopes[-2]), out=slopes[-1])
            if reference.any():
                slopes[-2] += reference[1:] @ slopes[:-2] - reference[0]
            cross = products[index, index + 1 :]
            np.einsum("ijn,jn->in", products[index + 1 :, index + 1 :], slopes, out=cross)
            products[index + 1 :, index] = cross
            products[index, index] = np.einsum("in,in->n", cross, slopes) + noise * inverse**2
        products[width:, width:] += without
        reference = self.reference[columns.start : columns.stop]
        if reference.any():  # without the term, its part of v is minus the reference
            cross = reference[:, None, None] * without[-2]
            products[:width, width:] -= cross
            products[width:, :width] -= cross.swapaxes(0, 1)
            products[:width, :width] += np.outer(reference, reference)[..., None] * without[-2, -2]
        return _Sums(sums.scale, products, noise + sums.shrunk_noise[:count], sums.totals)


def _drop(factors: Array, out: Array | None) -> Array:
    """The factors without their first column, by Givens rotations. Below the diagonal is unset."""
    size = len(factors) - 1
    out = np.zeros((size, size, factors.shape[2])) if out is None else out
    loose = factors[0, 1:]
    for index in range(size):
        row = factors[index + 1, index + 1 :]
        length = row[0] * row[0]
        length += loose[0] * loose[0]
        np.sqrt(length, out=out[index, index])
        if index < size - 1:
            length = out[index, index]
            if not length.all():  # where both entries are zero, the rotation is by no angle
                empty = length == 0
                row, length = np.vstack([row[0] + empty, row[1:]]), length + empty
            cosine, sine = row[0] / length, loose[0] / length
            np.multiply(row[1:], cosine, out=out[index, index + 1 :])
            out[index, index + 1 :] += loose[1:] * sine
            loose = loose[1:] * cosine
            loose -= row[1:] * sine
    return out
