"""The back end for effects by group in a series, where a whitened row bears on two groups.

The rows are T = Z·u + errors, where u ~ N(0, σ²I) are the standardised effects, and T has a column
for each other coefficient and the response. Given those coefficients, u has the mean F·(-β, 1) and
the covariance σ²Q⁻¹, for Q = I + ZᵀZ and F = Q⁻¹ZᵀT. The rows T - Z·F and F are what is left to say
of β. Q is banded if each group has few neighbours, as in a panel sorted by group or by time.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, RowSelection, dense, squared_norms
from bayeslin.caching import cached_property
from bayeslin.errors import InputError
from bayeslin.inference.conditionals.blocked import BlockedSolver
from bayeslin.inference.conditionals.by_group import ByGroup, GivenCore, Touched
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.numerics.integration import Theta
from bayeslin.numerics.integration.hyperparameter import node_count, taken
from bayeslin.numerics.linalg import banded
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.system import LinkedRows

_MOST_WORK = 3000**3  # the effects, times the square of the band's width
_REMEMBERED = 60_000_000  # numbers in the eliminations that a posterior keeps
_FLAT = 1e5  # a prior sd, over what one row says, that is as good as flat


class Elimination(NamedTuple):
    """Q⁻¹ and F in the band's order, T - Z·F, and the `root` that takes u to the effects."""

    inverse: banded.Inverse
    fitted: Array
    residuals: Array
    root: Array


class Chain:
    """Where the loads of linked rows fall in the band, for some `effects` in `count` groups."""

    def __init__(self, groups: Indices, count: int, effects: Indices) -> None:
        self.effects, size = effects, len(effects)
        unknowns = (groups[:, :, None] * size + np.arange(size)).reshape(len(groups), -1)
        first, second = np.broadcast_arrays(unknowns[:, :, None], unknowns[:, None])
        self.band = banded.Band.of(first.ravel(), second.ravel(), count * size)
        if count * size * self.band.width**2 > _MOST_WORK:
            raise InputError(
                f'Under noise="ar1" the rows are one series, and here it hops among {count - 1:,} '
                "groups in no order, which ties too many of them together. Sort the rows by group "
                "and then by time."
            )
        self.positions = self.band.position.reshape(count, size)
        self._columns = self.band.position[unknowns].ravel()
        row, one, other = np.nonzero(first >= second)
        self._cells = self.band.cells(first[row, one, other], second[row, one, other])
        self._products = row * 2 * size + one, row * 2 * size + other

    def eliminate(
        self, rows: Array, second: Array, columns: RowSelection, root: Array
    ) -> Elimination | None:
        """For linked rows at one θ, of which T has some `columns`; None beyond floating point."""
        from scipy.sparse import csr_array

        second = second[:, self.effects]
        loads = np.hstack([(rows[:, self.effects] - second) @ root, second @ root]).ravel()
        size, width = self.band.shape
        one, other = self._products
        lower = np.bincount(self._cells, loads[one] * loads[other], size * width)
        lower = lower.reshape(size, width)
        lower[:, 0] += 1
        factor = lower.copy()
        if not banded.cholesky(factor):
            return None
        starts = np.arange(len(rows) + 1) * 2 * len(root)
        z = csr_array((loads, self._columns, starts), (len(rows), size))
        rows = rows[:, columns]
        fitted = banded.solve(factor, z.T @ rows)
        return Elimination(banded.Inverse(lower, factor), fitted, rows - z @ fitted, root)


def unexplained(linked: LinkedRows, index: int, effects: Indices) -> Array:
    """What some effects leave of the rows at one θ, were they not penalised."""
    rows, second = linked.rows[index], linked.second[index]
    if not len(effects):
        return rows
    units = np.sqrt(squared_norms(rows[:, effects]) / len(rows))
    root = np.diag(_FLAT / np.where(units > 0, units, 1))
    chain = Chain(linked.groups, int(linked.groups.max()) + 2, effects)
    found = chain.eliminate(rows, second, slice(None), root)
    return rows * np.nan if found is None else found.residuals


class LinkedSolver(BlockedSolver):
    """Eliminates the groups' effects together, and leaves the rest to the dense back end."""

    @property
    def is_peaked(self) -> bool:
        """Groups are linked only where they are many."""
        return True

    @cached_property
    def _chain(self) -> Chain:
        linked = self.whitener({name: np.zeros(1) for name in self.noise_names}).linked
        assert linked is not None
        assert self.problem.groups is not None
        return Chain(linked.groups, self.problem.groups.count + 1, self._effects)

    def _eliminated(self, theta: Theta, frame: int) -> tuple[Elimination | None, Array, float]:
        """One frame's elimination, its pooled rows, and the log determinant of its whitening."""
        theta = taken(theta, slice(frame, frame + 1))
        system = self._system(theta)[0]
        assert system.linked is not None
        rows = system.linked.rows
        second = system.linked.second
        root = self._roots(theta)
        found = self._chain.eliminate(rows[0], second[0], self.columns, root[:, :, 0])
        return found, system.factor[0][:, self.columns], system.log_det[0]

    def _data_rows(self, theta: Theta) -> tuple[Array, Array]:
        width = len(self.columns)
        factors = np.full((node_count(theta), width, width), np.nan)
        log_dets = np.full(len(factors), -np.inf)
        for frame in range(len(factors)):
            found, pooled, log_det = self._eliminated(theta, frame)
            if found is not None:
                rows = [pooled, found.residuals, found.fitted, np.zeros((width, width))]
                factors[frame] = qr_factor(np.vstack(rows))
                log_dets[frame] = log_det - np.log(found.inverse.factor[:, 0]).sum()
        return self._in_coordinates(factors), log_dets

    def _with_effects(self, core: Gaussians, slots: Indices, frames: Theta) -> "Linked":
        size, width = self._chain.band.shape

        @lru_cache(_REMEMBERED // (size * (6 * width + len(self.columns))) + 1)
        def at_frame(frame: int) -> Elimination:
            if (found := self._eliminated(frames, frame)[0]) is None:  # a node with no weight
                unit, root = np.ones((size, 1)), np.zeros((len(slots), len(slots)))
                nothing = np.zeros((size, len(self.columns)))
                return Elimination(banded.Inverse(unit, unit), nothing, nothing, root)
            return found._replace(residuals=np.empty(0))

        return Linked(core, slots, self._chain.positions, at_frame)


@dataclass(frozen=True)
class Linked(ByGroup):
    """u has its `positions_in_band`, (groups, effects), and is worked out `at_frame` on demand."""

    positions_in_band: Indices
    at_frame: Callable[[int], Elimination]

    def _effects(self, frames: Indices, multipliers: Array, noise: Array | None = None) -> Array:
        out = np.empty((len(frames), *self.slots.shape))
        for frame in np.unique(frames).tolist():
            own, found = frames == frame, self.at_frame(frame)
            standard = found.fitted @ multipliers[own].T
            if noise is not None:
                normals = noise[own].reshape(-1, self.slots.size).T
                standard += banded.solve_root(found.inverse.factor, normals, transposed=True)
            out[own] = found.root @ standard[self.positions_in_band].T
        return out

    def _standard(self, touched: Touched, frames: Indices) -> Iterator[tuple[Elimination, Matrix]]:
        """Each frame's elimination, and the rows as they apply to its u."""
        from scipy.sparse import csr_array

        columns = self.positions_in_band[touched.group].ravel()
        starts = np.searchsorted(touched.row, np.arange(touched.size + 1)) * len(self.slots)
        for found in map(self.at_frame, frames.tolist()):
            values = (touched.values.T @ found.root).ravel()
            yield found, csr_array((values, columns, starts), (touched.size, self.slots.size))

    def _given_core(self, touched: Touched, frames: Indices) -> GivenCore:
        each = (
            (rows @ found.fitted, found.inverse.quadratic(rows))
            for found, rows in self._standard(touched, frames)
        )
        follows, variances = map(np.array, zip(*each, strict=True))
        return GivenCore(dense(touched.of_core) - follows[..., :-1], follows[..., -1], variances)

    def _covariance_given_core(self, touched: Touched, frames: Indices, weights: Array) -> Array:
        total = np.zeros((touched.size, touched.size))
        for (found, rows), weight in zip(self._standard(touched, frames), weights, strict=True):
            total += weight * rows @ banded.solve(found.inverse.factor, dense(rows).T)
        return total
