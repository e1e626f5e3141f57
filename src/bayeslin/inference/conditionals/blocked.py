"""The back end for effects by group, whose cost is linear in the number of groups.

A group's rows are T = L·u + errors, where u ~ N(0, σ²I) are its standardised effects, and
T has a column for each other coefficient and the response. Givens rotations turn [[L, T], [I, 0]]
into [[R, S], [0, W]]. Then W is what the group says of the other coefficients, and given those,
R·u = S·(-β, 1) + σ·N(0, I). Arrays have the groups on their last axis and the frames before it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense, slices
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.by_group import ByGroup, GivenCore, Touched
from bayeslin.inference.conditionals.dense import DenseSolver
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.numerics.integration import Theta
from bayeslin.numerics.integration.hyperparameter import distinct, node_count
from bayeslin.numerics.linalg.triangular import qr_factor, qr_factors
from bayeslin.summary.system import LinearSystem

_CELLS = 150_000  # numbers that are rotated together, and stay in the cache
_MANY = 300  # groups, beyond which a grid costs more than its further digits are worth
_EQUAL = 1e-12  # the relative difference that rounding can leave between equal loads
_KEY_GAP = 1e-13  # between sorted keys, which parts the groups that are then compared


def rotate(loads: Array, others: Array) -> tuple[Array, Array, Array]:
    """R, S and W, for L of shape (rows, effects, ...) and T of shape (rows, columns, ...)."""
    rows, size, *rest = loads.shape
    upper = np.zeros((size, size + others.shape[1], *rest))
    lower = np.empty((rows, *upper.shape[1:]))
    lower[:, :size], lower[:, size:] = loads, others
    for index in range(size):
        top = upper[index, index + 1 :]
        pivot: Array | float = 1.0
        for number, row in enumerate(lower):
            loose, length = row[index + 1 :], np.sqrt(row[index] ** 2 + pivot**2)
            cosine, sine = pivot / length, row[index] / length
            if number:
                turned = sine * top
                top *= cosine
                top += sine * loose
                loose *= cosine
                loose -= turned
            else:  # the upper row is still zero
                np.multiply(sine, loose, out=top)
                loose *= cosine
            pivot = length
        upper[index, index] = pivot
    return upper[:, :size], upper[:, size:], lower[:, size:]


def back_substitute(factor: Array, right: Array) -> Array:
    """R⁻¹b, in place."""
    for index in reversed(range(len(right))):
        right[index] -= np.sum(factor[index, index + 1 :] * right[index + 1 :], axis=0)
        right[index] /= factor[index, index]
    return right


@dataclass(frozen=True)
class GroupRows:
    """`loads` and `others`, (rows, columns, systems, groups); each frame's `system`.

    `roots`, (effects, effects, frames), take standard effects u to the effects themselves.
    """

    loads: Array
    others: Array
    system: Indices
    roots: Array

    def _of(self, rows: Array, frames: Indices | slice, groups: Indices | slice) -> Array:
        systems = self.system[frames] if rows.shape[2] > 1 else slice(None)
        some = rows[..., groups] if isinstance(groups, slice) else rows.take(groups, axis=3)
        return some[:, :, systems]

    def loads_at(self, frames: Indices | slice, groups: Indices | slice = slice(None)) -> Array:
        """L, (rows, effects, frames, groups)."""
        plain, roots = self._of(self.loads, frames, groups), self.roots[:, :, frames, None]
        return reduce(np.add, (plain[:, index, None] * root for index, root in enumerate(roots)))

    def others_at(self, frames: Indices | slice, groups: Indices | slice = slice(None)) -> Array:
        """T, which broadcasts to (rows, columns, frames, groups)."""
        return self._of(self.others, frames, groups)

    @cached_property
    def sparse_others(self) -> Matrix | None:
        """T by (row, group), if it is wide and mostly zeros, as a second grouping makes it."""
        from scipy.sparse import csr_array

        rows, width, systems, groups = self.others.shape
        if width < 300 or systems > 1 or 10 * np.count_nonzero(self.others) > self.others.size:
            return None
        return csr_array(self.others[:, :, 0].swapaxes(1, 2).reshape(rows * groups, width))

    def parts(self, frames: int, groups: int, columns: int) -> Iterator[slice]:
        """Runs of frames that are worked on together."""
        return slices(frames, _CELLS // (max(groups, 1) * len(self.loads) * (columns + 2)) + 1)


@dataclass(frozen=True)
class _Layout:
    """A system's `loads` and `others`, (rows, columns, systems, groups)."""

    loads: Array
    others: Array

    @cached_property
    def padded(self) -> tuple[Array, Array]:
        """With one more group, which has not been seen."""
        loads, others = (
            np.concatenate([each, 0 * each[..., :1]], axis=3) for each in (self.loads, self.others)
        )
        return np.ascontiguousarray(loads), np.ascontiguousarray(others)

    @cached_property
    def condensed(self) -> tuple[Array, Array, Array]:
        """Fewer groups that say the same of the other coefficients, and how many each stands for.

        Groups with equal loads, such as those of one size, are rotated alike. So any orthogonal
        mixing of them changes nothing, and their triangular factor will do in their place.
        """
        rows, width, systems, count = self.others.shape
        loads, others = self.loads.reshape(-1, count), self.others.reshape(-1, count)
        alone, pieces = np.ones(count, bool), []
        for members in _alike(loads, 2 * rows * width) if systems == 1 else ():
            alone[members] = False
            factor = qr_factor(others[:, members].T).T
            kept = factor.shape[1]
            pieces.append((loads[:, members[:kept]], factor, np.full(kept, len(members) / kept)))
        pieces.append((loads[:, alone], others[:, alone], np.ones(alone.sum())))
        loads, others, counts = (np.concatenate(each, -1) for each in zip(*pieces, strict=True))
        shape = rows, -1, systems, len(counts)
        return (
            np.ascontiguousarray(loads).reshape(shape),
            np.ascontiguousarray(others).reshape(shape),
            counts,
        )


def _alike(vectors: Array, fewest: int) -> Iterator[Indices]:
    """Each set of at least so many columns that are equal but for rounding."""
    units = np.abs(vectors).max(axis=1, keepdims=True)
    vectors = vectors / np.where(units > 0, units, 1)
    keys = np.sqrt(np.arange(2, 2 + len(vectors))) @ vectors
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-np.inf, append=np.inf) > _KEY_GAP)
    for index in np.flatnonzero(np.diff(starts) >= fewest):
        members = order[starts[index] : starts[index + 1]]
        own = vectors[:, members]
        if np.ptp(own, axis=1).max() <= _EQUAL * np.abs(own).max():
            yield members


class BlockedSolver(DenseSolver):
    """Eliminates the groups' effects, and leaves the rest to the dense back end."""

    _laid_out: tuple[Array, _Layout] | None = None

    @property
    def is_peaked(self) -> bool:
        """Whether there are so many groups that the posterior of θ may well be nearly normal."""
        return self.problem.groups is not None and self.problem.groups.count >= _MANY

    @cached_property
    def _effects(self) -> Indices:
        return np.concatenate([block.indices for block in self.prior.grouped])

    def _roots(self, theta: Theta) -> Array:
        size, start = len(self._effects), 0
        roots = np.zeros((node_count(theta), size, size))
        for block in self.prior.grouped:
            own = slice(start, start + len(block.indices))
            start = own.stop
            shape = block.covariance.root(theta) if block.covariance else np.eye(len(block.indices))
            roots[:, own, own] = shape * np.exp(theta[block.name] / 2)[:, None, None]
        return np.ascontiguousarray(roots.transpose(1, 2, 0))

    def _layout(self, system: LinearSystem) -> _Layout:
        blocks = system.group_blocks
        assert blocks is not None
        if self._laid_out is None or self._laid_out[0] is not blocks:
            turned = blocks.transpose(2, 3, 0, 1)
            self._laid_out = blocks, _Layout(turned[:, self._effects], turned[:, self.columns])
        return self._laid_out[1]

    @property
    def _cells_in_a_frame(self) -> int:
        return super()._cells_in_a_frame + (self.problem.size if self.noise_names else 0)

    def _data_rows(self, theta: Theta) -> tuple[Array, Array]:
        system, which = self._system(theta)
        pooled, log_det = system.factor[:, :, self.columns][which], system.log_det[which]
        loads, others, counts = self._layout(system).condensed
        groups, said = GroupRows(loads, others, which, self._roots(theta)), []
        for part in groups.parts(len(pooled), len(counts), len(self.columns)):
            upper, _, rest = rotate(groups.loads_at(part), groups.others_at(part))
            log_det[part] -= sum(np.log(upper[j, j]) @ counts for j in range(len(upper)))
            rest = rest.transpose(2, 1, 0, 3).reshape(rest.shape[2], rest.shape[1], -1)
            said.append(qr_factors(rest.mT))
        return self._in_coordinates(np.concatenate([pooled, np.concatenate(said)], axis=1)), log_det

    def at(self, theta: Theta) -> ByGroup:
        """The posterior at each node."""
        core, layout = super().at(theta), self.problem.groups
        assert layout is not None
        assert isinstance(core, Gaussians)
        slots = np.array([layout.slots(effect) for effect in self._effects])
        return self._with_effects(core, slots, distinct(self._settings(theta), self.frame_names)[0])

    def _with_effects(self, core: Gaussians, slots: Indices, frames: Theta) -> ByGroup:
        system, which = self._system(frames)
        groups = GroupRows(*self._layout(system).padded, which, self._roots(frames))
        return Blocked(core, slots, groups)


@dataclass(frozen=True)
class Blocked(ByGroup):
    """Given the core, the `groups` are independent."""

    groups: GroupRows

    def _effects(self, frames: Indices, multipliers: Array, noise: Array | None = None) -> Array:
        groups, out = self.groups, np.empty((len(frames), *self.slots.shape))
        for part in groups.parts(len(frames), self.slots.shape[1], 1):
            loads, others = groups.loads_at(frames[part]), groups.others_at(frames[part])
            residuals = (multipliers[part, None] @ others.swapaxes(1, 2)).swapaxes(1, 2)
            factor, right, _ = rotate(loads, residuals)
            right = right[:, 0] if noise is None else right[:, 0] + noise[part].swapaxes(0, 1)
            standard = back_substitute(factor, right).swapaxes(0, 1)
            out[part] = groups.roots[:, :, frames[part]].transpose(2, 0, 1) @ standard
        return out

    def _loads(self, touched: Touched, frames: Indices) -> tuple[Array, Array]:
        """Each pair's loads on the normals, (effects, frames, pairs), and on its group's rows."""
        groups, which = np.unique(touched.group, return_inverse=True)
        plain = self.groups.loads_at(frames, groups)
        factor, turned, _ = rotate(plain, np.eye(len(plain))[:, :, None, None])
        factor = factor.take(which, axis=3)
        loads = self.groups.roots[:, :, frames].transpose(1, 2, 0) @ touched.values
        for index in range(len(loads)):  # R⁻ᵀ, by forward substitution
            loads[index] -= np.sum(factor[:index, index] * loads[:index], axis=0)
            loads[index] /= factor[index, index]
        return loads, np.einsum("efp,erfp->rfp", loads, turned.take(which, axis=3))

    def _given_core(self, touched: Touched, frames: Indices) -> GivenCore:
        loads, on_rows = self._loads(touched, frames)
        variances, sparse = _summed(np.sum(loads**2, axis=0), touched), self.groups.sparse_others
        if sparse is None:
            others = self.groups.others_at(frames, touched.group)
            follows = _summed(np.einsum("rfp,rcfp->cfp", on_rows, others), touched)
            own = dense(touched.of_core) - follows[:-1].transpose(1, 2, 0)
            return GivenCore(own, follows[-1], variances)
        from scipy.sparse import csr_array

        rows = np.tile(touched.row, len(on_rows))
        sources = (np.arange(len(on_rows))[:, None] * self.slots.shape[1] + touched.group).ravel()
        shape, of_core = (touched.size, sparse.shape[0]), csr_array(touched.of_core)
        each = [
            csr_array((w.ravel(), (rows, sources)), shape) @ sparse for w in on_rows.swapaxes(0, 1)
        ]
        offsets = np.array([dense(follows[:, [-1]])[:, 0] for follows in each])
        return GivenCore([of_core - follows[:, :-1] for follows in each], offsets, variances)

    def _covariance_given_core(self, touched: Touched, frames: Indices, weights: Array) -> Array:
        first, second = np.nonzero(touched.group[:, None] == touched.group)
        total, products = np.zeros((touched.size, touched.size)), np.zeros(len(first))
        for part in self.groups.parts(len(frames), len(first), 1):
            loads = self._loads(touched, frames[part])[0]
            products += weights[part] @ np.sum(loads[..., first] * loads[..., second], axis=0)
        np.add.at(total, (touched.row[first], touched.row[second]), products)
        return total


def _summed(values: Array, touched: Touched) -> Array:
    """Values by pair, on the last axis, added up for each row."""
    rows, starts = np.unique(touched.row, return_index=True)
    if len(rows) == touched.size == len(touched.row):
        return values
    total = np.zeros((*values.shape[:-1], touched.size))
    if len(rows):
        sums = np.add.reduceat(values, starts, axis=-1) if len(rows) < len(touched.row) else values
        total[..., slice(rows[0], rows[-1] + 1) if np.ptp(rows) < len(rows) else rows] = sums
    return total
