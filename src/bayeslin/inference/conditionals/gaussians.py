"""Conditionals that are written out in full."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense, is_sparse, slices, squared_norms
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.conditional import Conditional, GaussianConditional, Pooled
from bayeslin.numerics.distributions.student_t import inflation
from bayeslin.numerics.linalg.triangular import qr_factor

_CELLS = 2_000_000  # numbers in a temporary array
_ROUNDING = 1e-24  # the share of a row's squared length that rounding can put on another axis


@dataclass(frozen=True)
class Gaussians(GaussianConditional):
    """At node j, in the frame f, the coefficients of `columns` are centre[f] + axes[f]·z.

    z has the location `offsets[j]` and the diagonal scale matrix `variances[j]`. Any other
    coefficient is zero. A `coarse` mixture is an approximation already, so speed may cost digits.

    `centre` is (frames, columns) and `axes` is (frames, columns, rank). `offsets` and `variances`
    are (nodes, rank), and `frame`, `noise` and `log_marginal` are (nodes,).
    """

    size: int
    columns: Indices
    centre: Array
    axes: Array
    frame: Indices
    offsets: Array
    variances: Array
    noise: Array
    dof: float
    log_marginal: Array
    coarse: bool = False

    @classmethod
    def exactly(cls, draws: Array, noise: Array) -> "Gaussians":
        """Point masses at draws of β, (draws, size), each with its σ² in `noise`.

        They are on the coefficients' own axes, where draws that span decades keep their digits.
        """
        columns = np.flatnonzero(draws.any(axis=0))
        offsets = draws[:, columns]
        return cls(
            draws.shape[1],
            columns,
            centre=np.zeros((1, len(columns))),
            axes=np.eye(len(columns))[None],
            frame=np.zeros(len(draws), np.intp),
            offsets=offsets,
            variances=0 * offsets,
            noise=noise,
            dof=np.inf,
            log_marginal=np.zeros(len(draws)),
        )

    @classmethod
    def stacked(cls, each: Sequence["Gaussians"]) -> "Gaussians":
        """The nodes of several that have the same degrees of freedom, as one coarse mixture."""
        columns = np.unique(np.concatenate([one.columns for one in each]))
        frames = np.cumsum([0, *(len(one.centre) for one in each)])
        nodes = np.cumsum([0, *(len(one.frame) for one in each)])
        rank = max(one.rank for one in each)
        centre = np.zeros((frames[-1], len(columns)))
        axes = np.zeros((*centre.shape, rank))
        offsets, variances = np.zeros((2, nodes[-1], rank))
        for index, one in enumerate(each):
            own, where = slice(*frames[index : index + 2]), np.searchsorted(columns, one.columns)
            centre[own, where], axes[own, where, : one.rank] = one.centre, one.axes
            own = slice(*nodes[index : index + 2])
            offsets[own, : one.rank], variances[own, : one.rank] = one.offsets, one.variances
        return Gaussians(
            each[0].size,
            columns,
            centre=centre,
            axes=axes,
            frame=np.concatenate(
                [one.frame + first for one, first in zip(each, frames, strict=False)]
            ),
            offsets=offsets,
            variances=variances,
            noise=np.concatenate([one.noise for one in each]),
            dof=each[0].dof,
            log_marginal=np.zeros(nodes[-1]),
            coarse=True,
        )

    @property
    def rank(self) -> int:  # type: ignore[override]
        """The number of axes."""
        return self.axes.shape[2]

    @cached_property
    def by_frame(self) -> tuple[Indices, list[Indices]]:
        """The frames in use, and the nodes of each."""
        if len(self.centre) == 1:
            return self.frame[:1], [np.arange(len(self.frame))]
        order = np.argsort(self.frame, kind="stable")
        used, starts = np.unique(self.frame[order], return_index=True)
        return used, [order[a:b] for a, b in pairwise([*starts.tolist(), len(order)])]

    @cached_property
    def _shifts(self) -> Array:
        """Each node's mean less its frame's centre; (nodes, columns)."""
        return self._along_axes(self.frame, self.offsets)

    @cached_property
    def points(self) -> Array:
        """Each node's mean of all the coefficients; (nodes, size)."""
        found = np.zeros((len(self.frame), self.size))
        found[:, self.columns] = self.centre[self.frame] + self._shifts
        return found

    def _along_axes(self, frames: Indices, z: Array) -> Array:
        if len(self.axes) == 1:
            return z @ self.axes[0].T
        parts = slices(len(z), _CELLS // max(self.axes[0].size, 1) + 1)
        each = [(self.axes[frames[part]] @ z[part, :, None])[..., 0] for part in parts]
        return np.concatenate([np.empty((0, len(self.columns))), *each])

    def project(self, rows: Matrix) -> tuple[Array, Array]:
        """The location and the squared scale of Aβ at each node; (rows, nodes)."""
        own = rows[:, self.columns]
        if len(self.axes) == 1:
            along = own @ self.axes[0]
            locations = along @ self.offsets.T
            locations += (own @ self.centre[0])[:, None]
            along *= along
            if not self.variances[0].all():  # a point mass is not to be blurred by rounding
                along[along < _ROUNDING * along.sum(axis=1, keepdims=True)] = 0
            return locations, along @ self.variances.T
        width, frames = len(self.columns), len(self.by_frame[0])
        if is_sparse(own) and width >= 300 and 20 * own.nnz < math.prod(own.shape):
            return self.project_by_frame([own] * frames)
        own = dense(own)
        if self.coarse and len(self.frame) * width < 4 * frames * self.rank < 2e5:
            first, second = np.triu_indices(width)
            variances = (own[:, first] * own[:, second]) @ self._packed_scales
            locations = own @ (self.centre[self.frame] + self._shifts).T
            return locations, np.abs(variances, out=variances)
        return self.project_by_frame(np.broadcast_to(own, (frames, *own.shape)))

    def along_axes_of(self, own: Array | list[Matrix], frames: Indices) -> Array:
        """Each frame's rows, dense or sparse, times its axes."""
        return _times(own, self.axes, frames)

    def project_by_frame(self, own: Array | list[Matrix]) -> tuple[Array, Array]:
        """As `project`, for rows that differ by frame: (frames in use, rows, `columns`)."""
        used, members = self.by_frame
        locations, variances = np.empty((2, len(self.frame), own[0].shape[0]))
        for part in slices(len(used), 50_000 // (math.prod(own[0].shape) + 1) + 1):
            along = _times(own[part], self.axes, used[part])
            centres = _times(own[part], self.centre[:, :, None], used[part])[..., 0]
            if len(used) == len(self.frame):
                nodes = np.concatenate(members[part])
                locations[nodes] = centres + (along @ self.offsets[nodes, :, None])[..., 0]
                variances[nodes] = (along**2 @ self.variances[nodes, :, None])[..., 0]
                continue
            for nodes, each, centre in zip(members[part], along, centres, strict=True):
                locations[nodes] = centre + self.offsets[nodes] @ each.T
                variances[nodes] = self.variances[nodes] @ np.square(each, out=each).T
        return locations.T, variances.T

    @cached_property
    def _packed_scales(self) -> Array:
        """The multiplier of each product of two columns in a squared scale; (products, nodes)."""
        axes, (first, second) = self.axes[self.frame], np.triu_indices(len(self.columns))
        matrices = axes * self.variances[:, None] @ axes.transpose(0, 2, 1)
        return np.ascontiguousarray(
            (matrices[:, first, second] * np.where(first == second, 1, 2)).T
        )

    def frame_variances(self, weights: Array) -> Array:
        """The weighted sum of `variances` over the nodes of each frame in use."""
        used, members = self.by_frame
        if len(used) == len(self.frame):
            return (weights[:, None] * self.variances)[np.argsort(self.frame)]
        return np.array([weights[nodes] @ self.variances[nodes] for nodes in members])

    def scale_matrix(self, rows: Matrix, weights: Array) -> Array:
        """The weighted sum over the nodes of the scale matrix of Aβ."""
        own, total = rows[:, self.columns], np.zeros((rows.shape[0], rows.shape[0]))
        for frame, variances in zip(self.by_frame[0], self.frame_variances(weights), strict=True):
            along = own @ self.axes[frame]
            total += along * variances @ along.T
        return total

    def loadings(self, rows: Array) -> Array:
        """A·root; (nodes, rows, rank)."""
        return (rows[:, self.columns] @ self.axes)[self.frame] * np.sqrt(self.variances)[:, None]

    def transform(self, nodes: Indices, normals: Array, centred: bool = False) -> Array:
        """β at each of some nodes for the given normals; less its mean, if `centred`."""
        z, frames = normals[:, : self.rank] * np.sqrt(self.variances[nodes]), self.frame[nodes]
        out = np.zeros((len(nodes), self.size))
        if centred:
            out[:, self.columns] = self._along_axes(frames, z)
        else:
            shifts = self._along_axes(frames, z + self.offsets[nodes])
            out[:, self.columns] = self.centre[frames] + shifts
        return out

    def frame_means(self, weights: Array) -> Array:
        """The weighted sum of the means of the coefficients of `columns`, in each frame in use."""
        used, members = self.by_frame
        offsets = np.array([weights[nodes] @ self.offsets[nodes] for nodes in members])
        masses = np.bincount(self.frame, weights)[used, None]
        return masses * self.centre[used] + self._along_axes(used, offsets)

    def mean(self, weights: Array) -> Array:
        """The weighted sum over the nodes of the mean of β."""
        total = np.zeros(self.size)
        total[self.columns] = self.frame_means(weights).sum(axis=0)
        return total

    def pooled(self, weights: Array) -> Pooled:
        """The mean and a covariance root of the whole mixture."""
        centre = self.centre[self.frame[weights.argmax()]]
        sds = np.sqrt(self.frame_variances(weights) * inflation(self.dof))
        if len(weights) == 1:
            return Pooled(self.columns, centre, self._shifts[0], self.axes[self.frame[0]] * sds)
        gaps = self.centre[self.frame] - centre + self._shifts
        shift, used = weights @ gaps, self.by_frame[0]
        root = (gaps - shift) * np.sqrt(weights)[:, None]
        for part in slices(len(used), _CELLS // max(self.axes[0].size, 1) + 1):
            within = (self.axes[used[part]] * sds[part, None]).transpose(0, 2, 1)
            root = np.vstack([root, within.reshape(len(within) * self.rank, len(centre))])
            root = qr_factor(root) if len(root) > 4 * len(centre) else root
        return Pooled(self.columns, centre, shift, root.T)

    def log_density(self, coefficients: Array) -> Array:
        """The log density of each row of coefficients at each node."""
        from scipy.special import betaln, gammaln

        size, dof = len(self.columns), self.dof
        if self.rank != size or not self.variances.all():
            return super().log_density(coefficients)
        distances = np.empty((len(coefficients), len(self.frame)))
        for frame, nodes in zip(*self.by_frame, strict=True):
            gaps = coefficients[:, self.columns] - self.centre[frame]
            z = np.linalg.solve(self.axes[frame], gaps.T).T
            for node in nodes:
                standard = (z - self.offsets[node]) / np.sqrt(self.variances[node])
                distances[:, node] = squared_norms(standard, 1)
        log_det = (
            np.log(self.variances).sum(axis=1) / 2 + np.linalg.slogdet(self.axes)[1][self.frame]
        )
        if np.isinf(dof):
            return -(distances + size * np.log(2 * np.pi)) / 2 - log_det
        constant = gammaln(size / 2) - betaln(dof / 2, size / 2) - size / 2 * np.log(dof * np.pi)
        return constant - (dof + size) / 2 * np.log1p(distances / dof) - log_det

    def take(self, nodes: Indices) -> Self:
        """Some of the nodes."""
        by_node = ("frame", "offsets", "variances", "noise", "log_marginal")
        return replace(self, **{name: getattr(self, name)[nodes] for name in by_node})

    def positions(self) -> Array:
        """Each node's offsets and the logs of its sds, in units that make the two count alike."""
        spread = self.offsets.var(axis=0) if len(self.axes) == 1 else 0.0
        units = np.sqrt(np.median(self.variances, axis=0) + spread)
        offsets = self.offsets / np.where(units > 0, units, 1)
        return np.hstack([offsets, np.log(np.where(self.variances > 0, self.variances, 1)) / 4])

    def merged(self, cells: Indices, weights: Array) -> "Gaussians":
        """One node for each cell, with its nodes' mean and their variance along each axis."""
        from scipy.sparse import csr_array

        shares = weights / np.bincount(cells, weights)[cells]
        average = csr_array((shares, (cells, np.arange(len(cells)))))
        offsets, frame = average @ self.offsets, np.empty(average.shape[0], np.intp)
        between = (self.offsets - offsets[cells]) ** 2 / inflation(self.dof)
        frame[cells] = self.frame
        noise = average @ self.noise
        return Gaussians(
            self.size,
            self.columns,
            centre=self.centre,
            axes=self.axes,
            frame=frame,
            offsets=offsets,
            variances=average @ (self.variances + between),
            noise=noise,
            dof=self.dof,
            log_marginal=0 * noise,
            coarse=True,
        )


@dataclass(frozen=True)
class Extended(GaussianConditional):
    """Written-out Gaussians for some coefficients, the `core`, and more that follow from them."""

    core: Gaussians

    def __post_init__(self) -> None:
        for name in ("size", "dof", "noise", "frame", "log_marginal"):
            object.__setattr__(self, name, getattr(self.core, name))

    def take(self, nodes: Indices) -> Self:
        """Some of the nodes."""
        return replace(self, core=self.core.take(nodes))

    def merged(self, cells: Indices, weights: Array) -> Self:
        """One node for each cell."""
        return replace(self, core=self.core.merged(cells, weights))

    def positions(self) -> Array:
        """Those of the core."""
        return self.core.positions()


def _times(rows: Array | list[Matrix], matrices: Array, frames: Indices) -> Array:
    if not isinstance(rows, list):
        return rows @ matrices[frames]
    each = [own @ matrices[frame] for own, frame in zip(rows, frames, strict=True)]
    return each[0][None] if len(each) == 1 else np.array(each)


def written_out(conditional: Conditional) -> Gaussians | None:
    """The conditional, if it is wholly written out, so that it can be stacked or saved as it is."""
    return conditional if isinstance(conditional, Gaussians) else None
