"""A posterior whose effects by group are Gaussian given the other coefficients, the core."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, RowSelection, slices
from bayeslin.inference.conditionals.conditional import Deferred, chi_spread
from bayeslin.inference.conditionals.gaussians import Extended
from bayeslin.parallel import in_threads

_CELLS = 1_500_000  # numbers in the rows that are projected together


class Touched(NamedTuple):
    """Each pair of a `row` and a `group` that it touches, in order of row.

    `values`, (effects, pairs), are the pair's multipliers of the effects, and `of_core` are the
    rows' multipliers of the core's coefficients.
    """

    row: Indices
    group: Indices
    values: Array
    of_core: Matrix

    @property
    def size(self) -> int:
        """The number of rows."""
        return int(self.of_core.shape[0])


class GivenCore(NamedTuple):
    """The law of Aβ in each of some frames, given the core's coefficients.

    Aβ is `own`·(core's β) + `offsets` + an error with the `variances` over σ². The first has a
    matrix of (rows, columns) for each frame, and the others are (frames, rows).
    """

    own: Array | list[Matrix]
    offsets: Array
    variances: Array


@dataclass(frozen=True)
class ByGroup(Extended):
    """The `core`, and the effects, whose indices are the `slots`, (effects, groups)."""

    slots: Indices

    @abstractmethod
    def _effects(self, frames: Indices, multipliers: Array, noise: Array | None = None) -> Array:
        """The effects, (frames, effects, groups), given (-core's β, 1) and σ·N(0, I)."""

    @abstractmethod
    def _given_core(self, touched: Touched, frames: Indices) -> GivenCore:
        """The law of some rows."""

    @abstractmethod
    def _covariance_given_core(self, touched: Touched, frames: Indices, weights: Array) -> Array:
        """The weighted sum over some frames of their covariance over σ²."""

    @property
    def rank(self) -> int:  # type: ignore[override]
        """The core's normals, and then one for each effect in each group."""
        return self.core.rank + self.slots.size

    @property
    def effort(self) -> int:
        """In each frame, a row's group is worked on with all the core's columns."""
        return len(self.noise) + len(self.core.by_frame[0]) * (len(self.core.columns) // 32)

    def transform(self, nodes: Indices, normals: Array, centred: bool = False) -> Array:
        """β at each of some nodes for the given normals; less its mean, if `centred`."""
        out = self.core.transform(nodes, normals, centred)
        multipliers = np.column_stack([-out[:, self.core.columns], np.full(len(out), not centred)])
        noise = normals[:, self.core.rank :] * np.sqrt(self.noise[nodes, None])
        noise = noise.reshape(len(out), *self.slots.shape)
        out[:, self.slots] = self._effects(self.frame[nodes], multipliers, noise)
        return out

    def begin_draw(self, nodes: Indices, rng: np.random.Generator) -> tuple[Array, Array, Deferred]:
        """The core's coefficients and σ, with the effects deferred."""
        spread = chi_spread(self.dof, len(nodes), rng)
        of_core, seed = rng.standard_normal((len(nodes), self.core.rank)), rng.integers(2**63)

        def finish() -> Array:
            normals = np.random.default_rng(seed).standard_normal((len(nodes), self.rank))
            normals[:, : self.core.rank] = of_core
            normals *= spread[:, None]
            return self.transform(nodes, normals)

        begun = self.core.transform(nodes, of_core * spread[:, None])
        return begun, np.sqrt(self.noise[nodes]) * spread, Deferred(self.slots.ravel(), finish)

    def mean(self, weights: Array) -> Array:
        """The weighted sum over the nodes of the mean of β."""
        total, used = self.core.mean(weights), self.core.by_frame[0]
        masses = np.bincount(self.frame, weights)[used]
        multipliers = np.column_stack([-self.core.frame_means(weights), masses])
        for part in slices(len(used), _CELLS // self.slots.size + 1):
            total[self.slots] += self._effects(used[part], multipliers[part]).sum(axis=0)
        return total

    def loadings(self, rows: Array) -> Array:
        """A·root for rows of ordinary coefficients, which only the core's normals move."""
        return self.core.loadings(rows)

    def _touched(self, rows: Matrix) -> Touched:
        from scipy.sparse import coo_array

        entries, count = coo_array(rows[:, self.slots.ravel()]), self.slots.shape[1]
        keys = entries.row.astype(np.int64) * count + entries.col % count
        keys, pair = np.unique(keys, return_inverse=True)
        values = np.zeros((len(self.slots), len(keys)))
        values[entries.col // count, pair] = entries.data
        return Touched(keys // count, keys % count, values, rows[:, self.core.columns])

    def project(self, rows: Matrix) -> tuple[Array, Array]:
        """The location and the squared scale of Aβ at each node; (rows, nodes)."""
        used, members = self.core.by_frame
        cells = len(self.slots) * (len(self.core.columns) + 3)
        step = max(_CELLS // (len(used) * cells), 1000)  # rows enough to repay each frame
        locations, variances = np.empty((2, rows.shape[0], len(self.frame)))

        def work(part: slice) -> None:
            touched = self._touched(rows if step >= rows.shape[0] else rows[part])
            for run in slices(len(used), _CELLS // (cells * touched.size) + 1):
                core = self.core
                nodes: RowSelection = slice(None)
                if len(used[run]) < len(used):
                    core = core.take(nodes := np.concatenate(members[run]))
                own, offsets, private = self._given_core(touched, used[run])
                mean, variance = core.project_by_frame(own)
                frame = np.searchsorted(used[run], core.frame)
                locations[part, nodes] = mean + offsets[frame].T
                variances[part, nodes] = variance + private[frame].T * core.noise

        list(in_threads(work, list(slices(rows.shape[0], step))))
        return locations, variances

    def scale_matrix(self, rows: Matrix, weights: Array) -> Array:
        """The weighted sum over the nodes of the scale matrix of Aβ."""
        touched, cells = self._touched(rows), len(self.slots) * (len(self.core.columns) + 3)
        used, variances = self.core.by_frame[0], self.core.frame_variances(weights)
        noise = np.bincount(self.frame, weights * self.noise)
        total = self._covariance_given_core(touched, used, noise[used])
        for run in slices(len(used), _CELLS // (cells * touched.size + 1) + 1):
            along = self.core.along_axes_of(self._given_core(touched, used[run]).own, used[run])
            along = np.hstack(list(along * np.sqrt(variances[run, None])))
            total += along @ along.T
        return total
