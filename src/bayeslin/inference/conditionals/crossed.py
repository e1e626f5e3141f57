"""The back end for a second grouping of many levels, whose columns Z are mostly zeros.

The first grouping is eliminated group by group, which leaves Z sparse. Z has a prior, so ZᵀZ plus
that is well conditioned, and its Cholesky factor will do (as in MixedModels.jl; arXiv
2505.11674). The few other columns are replaced by their residuals about Z, to keep their digits.
"""

import math

import numpy as np
from scipy.linalg import cho_solve, lapack

from bayeslin.arrays import Array, Indices, Matrix
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.blocked import BlockedSolver, GroupRows, rotate
from bayeslin.model.priors.forms import GaussianPrior, ScaledBlock
from bayeslin.numerics.integration import Theta
from bayeslin.numerics.integration.hyperparameter import node_count, taken
from bayeslin.summary.problem import Problem
from bayeslin.summary.system import LinearSystem

_LARGE = 150  # columns, beyond which Householder's reflections are too slow for each θ
_SLOW = 2e7  # or so many multiplications in those reflections


def large_blocks(problem: Problem, prior: GaussianPrior) -> list[ScaledBlock]:
    """The blocks that make up Z, if the prior has effects by group to eliminate first."""
    if problem.groups is None or not prior.grouped:
        return []
    most = min(_LARGE, max(30, math.sqrt(_SLOW / problem.groups.group_blocks[..., 0].size)))
    return [b for b in prior.blocks if b.penalty and b.penalty.by_group and len(b.indices) > most]


class CrossedSolver(BlockedSolver):
    """Factorises Z first, and leaves the rest to the dense back end."""

    _split_up: tuple[Array, dict[int, tuple[Array, ...]]] | None = None

    @cached_property
    def _large(self) -> list[ScaledBlock]:
        return large_blocks(self.problem, self.prior)

    @cached_property
    def _first(self) -> Indices:
        return np.concatenate([block.indices for block in self._large])

    @property
    def is_peaked(self) -> bool:
        """So many levels fix their scales well."""
        return True

    def _split(self, system: LinearSystem, index: int) -> tuple[Matrix, ...]:
        """One system's pooled ZᵀZ, Z and other columns; and its groups' Z and other columns."""
        from scipy.sparse import csr_array

        assert system.group_blocks is not None
        if self._split_up is None or self._split_up[0] is not system.group_blocks:
            self._split_up = system.group_blocks, {}
        if index not in self._split_up[1]:
            blocks = system.group_blocks[index].reshape(-1, system.factor.shape[2])
            rest, z = self.order[len(self._first) :], self.prior.columns[self._first]
            transform = self.prior.transform
            transform = np.diag(transform) if transform.ndim == 1 else transform
            pooled, grouped = (
                np.column_stack(
                    [rows[:, self.prior.columns] @ transform[:, rest[:-1]], rows[:, -1]]
                )
                for rows in (system.factor[index], blocks)
            )
            own = system.factor[index][:, z]
            self._split_up[1][index] = own.T @ own, own, pooled, csr_array(blocks[:, z]), grouped
        return self._split_up[1][index]

    def _factors(self, theta: Theta) -> tuple[Array, Array]:
        each = (self._factor(taken(theta, slice(j, j + 1))) for j in range(node_count(theta)))
        factors, log_dets = zip(*each, strict=True)
        return np.array(factors), np.array(log_dets)

    def _factor(self, theta: Theta) -> tuple[Array, float]:
        from scipy.sparse import bsr_array, vstack

        (system, which), size = self._system(theta), len(self._first)
        gram, z, others, grouped_z, grouped = self._split(system, int(which[0]))
        # What the rotations would do to any columns, as a matrix for each group.
        loads = self._layout(system).loads
        unit = np.eye(len(loads))[:, :, None, None] * np.ones((loads.shape[2], 1))
        groups = GroupRows(loads, unit, which, self._roots(theta))
        upper, _, left = rotate(groups.loads_at(slice(1)), groups.others_at(slice(1)))
        count = loads.shape[3]
        left = bsr_array((left[:, :, 0].transpose(2, 0, 1), np.arange(count), np.arange(count + 1)))
        grouped_z, grouped = left.tocsr() @ grouped_z, left @ grouped

        # The prior is more rows, in which the other columns are zero.
        prior_z, log_det = self._prior_of_z(theta)
        grouped_z = vstack([grouped_z, prior_z], format="csr")
        grouped = np.vstack([grouped, np.zeros((size, grouped.shape[1]))])
        whole = (grouped_z.T @ grouped_z).toarray(order="F")
        whole += gram.T
        lower, failed = lapack.dpotrf(whole, lower=True, overwrite_a=True)
        root = lower.T
        if failed or not np.isfinite(root.diagonal()).all():  # θ is beyond floating point
            return np.eye(len(self.order)), -np.inf

        fitted = np.zeros((size, others.shape[1]))
        for _ in range(2):  # the second pass takes up what rounding left in the first
            pull = z.T @ others + grouped_z.T @ grouped
            step = cho_solve((lower, True), pull, check_finite=False)
            fitted, others, grouped = fitted + step, others - z @ step, grouped - grouped_z @ step
        small = [block for block in self.prior.blocks if all(block is not b for b in self._large)]
        prior_rows, own = self._prior_rows(theta, small)
        prior_rows = [rows[0][:, self.order[size:]] for rows in prior_rows]
        rest = np.vstack([others, grouped, *prior_rows])
        last = self._triangular(rest[None])[0]
        factor = np.block([[root, root @ fitted], [np.zeros((len(last), size)), last]])
        log_det += own[0] + system.log_det[which[0]]
        return factor, log_det - sum(np.log(upper[j, j]).sum() for j in range(len(upper)))

    def _prior_of_z(self, theta: Theta) -> tuple[Matrix, float]:
        """The root of its prior precision at one θ, and the log determinant of that."""
        from scipy.sparse import block_diag, eye_array, kron

        roots, log_det = [], 0.0
        for block in self._large:
            root, own = np.ones((1, 1, 1)), np.zeros(1)
            if block.covariance:
                root, own = block.covariance.inverse_root(theta)
            levels, log_sd = len(block.indices) // root.shape[1], theta[block.name][0] / 2
            roots.append(kron(root[0] * np.exp(-log_sd), eye_array(levels), "coo"))
            log_det += levels * own[0] - len(block.indices) * log_sd
        return block_diag(roots, "csr"), log_det
