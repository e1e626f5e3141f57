"""The back end for a second grouping of many levels, whose columns Z are mostly zeros.

The first grouping is eliminated group by group, which leaves Z sparse. Z has a prior, so ZᵀZ plus
that is well conditioned, and its Cholesky factor will do (as in MixedModels.jl; arXiv
2505.11674). The few other columns are replaced by their residuals about Z, to keep their digits.
Where the first grouping is nested in the second, ZᵀZ is a narrow band.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import TINY, Array, Indices, Matrix, dense
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.blocked import BlockedSolver, rotate
from bayeslin.inference.conditionals.frames import within_reach
from bayeslin.model.priors.forms import GaussianPrior, ScaledBlock
from bayeslin.numerics.integration import Theta
from bayeslin.numerics.integration.hyperparameter import node_count, taken
from bayeslin.numerics.linalg import banded
from bayeslin.summary.problem import Problem
from bayeslin.summary.system import LinearSystem

_LARGE = 150  # columns, beyond which Householder's reflections are too slow for each θ
_SLOW = 2e7  # or so many multiplications in those reflections
_MOST_PRODUCTS = 3e7  # of two entries of Z in one group, which are worked out once for every θ
_MEETS = 1e12  # a product of two columns, in units of their rounding errors, that is not rounding


def large_blocks(problem: Problem, prior: GaussianPrior) -> list[ScaledBlock]:
    """The blocks that make up Z, if the prior has effects by group to eliminate first."""
    if problem.groups is None or not prior.grouped:
        return []
    most = min(_LARGE, max(30, math.sqrt(_SLOW / problem.groups.group_blocks[..., 0].size)))
    return [b for b in prior.blocks if b.penalty and b.penalty.by_group and len(b.indices) > most]


@dataclass(frozen=True)
class _Split:
    """One system's rows, parted into Z and the other columns T: those pooled, and those by group.

    `z` is sparse. The groups' rows are in the order (row, group), and `others` has that shape.
    """

    pooled_z: Array
    pooled: Array
    z: Matrix
    others: Array
    band: banded.Band

    @cached_property
    def _pooled_gram(self) -> Array:
        return banded.packed(self.pooled_z.T @ self.pooled_z, self.band.width)

    @cached_property
    def _products(self) -> Matrix | None:
        """The matrix that takes the entries of every M to the band of ZᵀMZ, unless too large."""
        from scipy.sparse import csc_array

        rows, groups = self.others.shape[:2]
        counts = np.diff(self.z.indptr).reshape(rows, groups)
        if np.sum(counts.sum(axis=0).astype(float) ** 2) > _MOST_PRODUCTS:
            return None
        starts = self.z.indptr[:-1].reshape(rows, groups)
        one, other, group = np.indices((rows, rows, groups)).reshape(3, -1)
        sizes = counts[one, group] * counts[other, group]
        entry = np.repeat(np.arange(len(sizes)), sizes)
        within = np.arange(len(entry)) - (np.cumsum(sizes) - sizes)[entry]
        first, second = np.divmod(within, counts[other, group][entry])
        first, second = first + starts[one, group][entry], second + starts[other, group][entry]
        lower = np.flatnonzero(self.z.indices[first] <= self.z.indices[second])
        first, second = first[lower], second[lower]
        cells = self.z.indices[first] * np.intp(self.band.width) + self.z.indices[second]
        return csc_array(
            (
                self.z.data[first] * self.z.data[second],
                cells,
                np.searchsorted(entry[lower], np.arange(len(sizes) + 1)),
            ),
            (self._pooled_gram.size, len(sizes)),
        )

    def grams(self, weights: Array) -> Array:
        """The band of ZᵀMZ at each θ, for the `weights` M of a group's rows, (r, r, groups, θ)."""
        from scipy.sparse import block_array, diags_array

        if self._products is not None:
            found = (self._products @ weights.reshape(-1, weights.shape[3])).T
            found = np.ascontiguousarray(found).reshape(-1, *self.band.shape)
        else:
            each = (
                block_array([list(map(diags_array, row)) for row in own])
                for own in np.moveaxis(weights, 3, 0)
            )
            z = self.z if self.z.nnz < np.prod(self.z.shape) / 20 else dense(self.z)
            found = np.array([banded.packed(dense(z.T @ (m @ z)), self.band.width) for m in each])
        found += self._pooled_gram
        return found


class CrossedSolver(BlockedSolver):
    """Factorises Z first, and leaves the rest to the dense back end."""

    _split_up: tuple[Array, dict[int, _Split]] | None = None

    @cached_property
    def _large(self) -> list[ScaledBlock]:
        return large_blocks(self.problem, self.prior)

    @cached_property
    def _coordinates(self) -> Indices:
        return np.concatenate([block.indices for block in self._large])

    @cached_property
    def _levels(self) -> list[Indices]:
        """Each large block's places among those coordinates; (effects, levels)."""
        ends = np.cumsum([len(block.indices) for block in self._large])
        return [
            np.arange(end - len(block.indices), end).reshape(block.effect_count, -1)
            for block, end in zip(self._large, ends, strict=True)
        ]

    @cached_property
    def _band(self) -> banded.Band:
        """Two columns meet if they share a group or a row, or are effects of one level."""
        from scipy.sparse import csr_array

        groups, columns = self.problem.groups, self.prior.columns[self._coordinates]
        assert groups is not None
        touched = csr_array(np.asarray(groups.group_blocks.any(axis=1))[:, columns])
        pooled = groups.pooled[:, columns] / np.maximum(self.problem.rounding_error[columns], TINY)
        meet = dense(touched.T @ touched)
        is_sparse = 2 * np.count_nonzero(meet, axis=0).max() < len(meet)
        real = np.abs(pooled) > 1
        if is_sparse and real.any():
            meet |= np.abs((real * pooled).T @ (real * pooled)) > _MEETS
        for places in self._levels:
            meet[places[:, None], places] = True
        first, second = np.nonzero(meet)
        return banded.Band.of(first, second, len(meet))

    @cached_property
    def _first(self) -> Indices:
        return self._coordinates[np.argsort(self._band.position)]

    @property
    def is_peaked(self) -> bool:
        """So many levels fix their scales well."""
        return True

    @property
    def _cells_in_a_frame(self) -> int:
        rest = len(self.order) - len(self._first)
        return (math.prod(self._band.shape) + self.problem.size * rest) // 4

    def _split(self, system: LinearSystem, index: int) -> _Split:
        from scipy.sparse import csr_array

        assert system.group_blocks is not None
        if self._split_up is None or self._split_up[0] is not system.group_blocks:
            self._split_up = system.group_blocks, {}
        if index not in self._split_up[1]:
            blocks, pooled = system.group_blocks[index].swapaxes(0, 1), system.factor[index]
            rest = np.sort(self.order[len(self._first) : -1])
            z, transform = self.prior.columns[self._first], self.prior.transform
            transform = np.diag(transform) if transform.ndim == 1 else transform
            transform = transform[rest][:, self.order[len(self._first) : -1]]

            def others(rows: Array) -> Array:
                return np.concatenate(
                    [rows[..., self.prior.columns[rest]] @ transform, rows[..., -1:]], -1
                )

            sparse = csr_array(blocks.reshape(-1, blocks.shape[2]))[:, z]
            self._split_up[1][index] = _Split(
                pooled[:, z], others(pooled), sparse, others(blocks), self._band
            )
        return self._split_up[1][index]

    def _factors(self, theta: Theta, whole: bool) -> tuple[Array, Array]:
        """Unless they are to be `whole`, they lack Z, whose part is in the log determinants."""
        system, which = self._system(theta)
        size = len(self.order) - (0 if whole else len(self._first))
        factors, log_dets = np.zeros((len(which), size, size)), system.log_det[which]
        for index in np.unique(which).tolist():
            own = np.flatnonzero(which == index)
            assert system.group_blocks is not None
            loads = system.group_blocks[index][:, :, self._effects].transpose(1, 2, 0)
            rest, lower, fitted, log_det = self._eliminated(
                self._split(system, index), loads, taken(theta, own), passes=2 if whole else 1
            )
            factors[own, -rest.shape[2] :, -rest.shape[2] :] = rest
            log_dets[own] += log_det
            if not whole:
                log_dets[own] -= np.log(lower[:, :, 0]).sum(axis=1)
                continue
            for node, factor, follows in zip(own, lower, fitted, strict=True):
                root = factors[node, : len(factor), : len(factor)]
                root[:] = banded.square(factor).T
                factors[node, : len(factor), len(factor) :] = root @ follows
        return factors, log_dets

    def _add_priors(self, grams: Array, theta: Theta) -> tuple[list[tuple[Array, Indices]], Array]:
        """The prior is more rows, P for each level, in which T is zero. PᵀP is added in place.

        It gives each block's P with its levels' places in the band, and the log determinant.
        """
        priors, cells, log_det = [], grams.reshape(len(grams), -1), np.zeros(len(grams))
        for block, places in zip(self._large, self._levels, strict=True):
            root, of_level = block.level_root(theta)
            log_sd = theta[block.name] / 2
            root = root * np.exp(-log_sd)[:, None, None]
            log_det += places.shape[1] * of_level - places.size * log_sd
            for one, other in zip(*np.tril_indices(len(places)), strict=True):
                entries = np.sum(root[:, :, one] * root[:, :, other], axis=1)[:, None]
                cells[:, self._band.cells(places[one], places[other])] += entries
            priors.append((root, self._band.position[places]))
        return priors, log_det

    def _eliminated(
        self, split: _Split, loads: Array, theta: Theta, passes: int
    ) -> tuple[Array, Array, Array, Array]:
        """The factor of T's residuals; Z's factor and T's regression on Z; and the log determinant.

        A second pass takes up what rounding left in that regression.
        """
        count = node_count(theta)
        rows, groups, width = split.others.shape
        # What the rotations would do to any columns, as a matrix W for each group.
        standard = np.einsum("rag,aef->regf", loads, self._roots(theta))
        upper, _, left = rotate(standard, np.eye(rows)[:, :, None, None])
        log_det = -np.log(upper.diagonal()).sum(axis=(0, 2))

        lower = split.grams(np.einsum("abgf,acgf->bcgf", left, left))
        priors, of_prior = self._add_priors(lower, theta)
        log_det += of_prior
        for node in np.flatnonzero([not banded.cholesky(each) for each in lower]).tolist():
            lower[node], log_det[node] = np.eye(1, lower.shape[2]), -np.inf  # beyond floating point

        def residuals(fitted: Array) -> tuple[Array, Array, list[Array]]:
            """Those of the pooled rows, the groups' and the prior's, with (columns, θ) last."""
            flat = fitted.reshape(len(fitted), -1)
            pooled = split.pooled[..., None] - (split.pooled_z @ flat).reshape(-1, width, count)
            plain = split.others[..., None] - (split.z @ flat).reshape(rows, groups, width, count)
            own = [-np.einsum("fab,blcf->alcf", root, fitted[at]) for root, at in priors]
            return pooled, np.einsum("abgf,bgcf->agcf", left, plain), own

        fitted = np.zeros((len(self._first), width, count))
        pooled, own = split.pooled[..., None], list[Array]()
        grouped = np.einsum("abgf,bgc->agcf", left, split.others)
        for _ in range(passes):
            weighted = np.einsum("abgf,agcf->bgcf", left, grouped).reshape(rows * groups, -1)
            pull = (split.z.T @ weighted).reshape(fitted.shape)
            of_pooled = split.pooled_z.T @ pooled.reshape(len(pooled), -1)
            pull += of_pooled.reshape(len(pull), width, -1)
            for (root, at), each in zip(priors, own, strict=False):
                pull[at] += np.einsum("fab,alcf->blcf", root, each)
            for node, factor in enumerate(lower):
                fitted[..., node] += banded.solve(factor, pull[..., node])
            pooled, grouped, own = residuals(fitted)

        small = [block for block in self.prior.blocks if all(block is not b for b in self._large)]
        prior_rows, small_log_det = self._prior_rows(theta, small)
        rest = [
            each.reshape(-1, width, count).transpose(2, 0, 1) for each in (pooled, grouped, *own)
        ]
        rest += [each[:, :, self.order[len(self._first) :]] for each in prior_rows]
        whole, log_det = within_reach(np.concatenate(rest, axis=1), log_det + small_log_det)
        return self._triangular(whole), lower, fitted.transpose(2, 0, 1), log_det
