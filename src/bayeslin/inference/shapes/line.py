"""A shape of one unknown under white noise, whose posterior a few dozen fits describe.

Between neighbouring nodes, the log density and the linear coefficients are taken to be straight in
z. Cells are split until that holds wherever there is mass, and draws then need no rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.inference.shapes.joint import Drawn, Joint
from bayeslin.inference.shapes.profile import Fits
from bayeslin.numerics.integration import Accuracy
from bayeslin.numerics.integration.modes import Mode
from bayeslin.numerics.integration.sampler import Normals, Sample

_SDS = np.append(np.arange(0.25, 4, 0.5), 5 * 2.0 ** np.arange(50))  # out from each peak
_WIDEST = 2.0  # cell, in z
_STRAIGHT = 0.05  # the miss in the middle of a cell: in the log density, or in a coefficient's sds
_SLIGHT = 2e-4  # a cell's mass times a greater miss
_MOST_NODES, _MOST_ROUNDS = 20_000, 12


@dataclass(frozen=True)
class Line:
    """The `fits` and the log densities at some `z`, in order."""

    joint: Joint
    z: Array
    fits: Fits
    logs: Array

    @staticmethod
    def suits(joint: Joint) -> bool:
        """Whether the noise is white, and the shape has one unknown that moves it smoothly."""
        guide = joint.guide
        return guide is joint.given and len(guide.others) == 1 and not guide.unknowns[0].grain

    @classmethod
    def mapped(
        cls, joint: Joint, modes: list[Mode], is_kept: Callable[[Array], Array]
    ) -> "Line | None":
        """Nodes about some peaks and out to the limits; or None if too many are needed."""
        low, high = joint.guide.limits[:, 0]
        centres = np.sort([mode.point[0] for mode in modes])
        fences = np.concatenate([[low], (centres[1:] + centres[:-1]) / 2, [high]])
        starts = [fences, np.arange(max(low, -12), min(high, 12), _WIDEST)]
        for mode in modes:
            index = np.searchsorted(centres, mode.point[0])
            own = mode.point[0] + np.append(-_SDS, _SDS) * mode.covariance[0, 0] ** 0.5
            starts.append(own[(fences[index] < own) & (own < fences[index + 1])])
        line, added = None, np.unique(np.concatenate(starts))
        for _ in range(_MOST_ROUNDS):
            line = cls._with(joint, line, added, is_kept)
            if not len(rough := np.flatnonzero(line._is_rough())):
                return line
            if len(line.z) + 3 * len(rough) > _MOST_NODES:
                break
            added = (line.z[rough] + np.outer([0.25, 0.5, 0.75], np.diff(line.z)[rough])).ravel()
        return None

    @classmethod
    def _with(
        cls, joint: Joint, line: "Line | None", added: Array, is_kept: Callable[[Array], Array]
    ) -> "Line":
        pieces = [] if line is None else [(line.z, line.fits, line.logs)]
        for z in (added[run, None] for run in joint.guide.runs(len(added))):
            fits, logs = joint.fits(z)
            pieces.append((z[:, 0], Fits(*fits[:5]), np.where(is_kept(z), logs, -np.inf)))
        places, each, heights = zip(*pieces, strict=True)
        z = np.concatenate(places)
        order = np.argsort(z)
        return cls(joint, z[order], Fits.joined(each).at(order), np.concatenate(heights)[order])

    def _is_rough(self) -> Array:
        """Which cells have mass, and an end at which the line bends."""
        fits, widths, profile = self.fits, np.diff(self.z), self.joint.guide
        linear = fits.values[:, profile.form.linear]
        plain = fits.along[-1] - np.einsum("jnc,nj->nc", fits.along[:-1], linear)
        slopes = np.diff(np.column_stack([self.logs, linear, plain]), axis=0) / widths[:, None]
        bends = np.pad(
            np.diff(slopes, axis=0) / (widths[1:] + widths[:-1])[:, None], [(1, 1), (0, 0)]
        )
        of_log, of_linear, of_plain = np.hsplit(bends, [1, 1 + linear.shape[1]])
        moves = np.hstack(
            [
                np.vecdot(fits.factor[:, :-1, :-1], of_linear[:, None]),
                of_plain + np.einsum("jnc,nj->nc", fits.along[:-1], of_linear),
            ]
        )
        sizes = np.sqrt(of_log[:, 0] ** 2 + np.vecdot(moves, moves) / profile.variance(fits.rss))
        misses = np.fmin(np.maximum(sizes[1:], sizes[:-1]) * widths**2 / 4, 1)
        most = np.maximum(self.logs[1:], self.logs[:-1]) + np.log(widths)
        return (misses > _STRAIGHT) & (
            misses * np.exp(most - log_sum_exp(self._masses())) > _SLIGHT
        )

    def _masses(self) -> Array:
        """The log of each cell's integral."""
        from scipy.special import exprel

        ends = self.logs[1:], self.logs[:-1]
        found = np.maximum(*ends) + np.log(np.diff(self.z) * exprel(-np.abs(ends[0] - ends[1])))
        return np.fmax(found, -np.inf)

    def sample(self, count: int, rng: np.random.Generator) -> Sample:
        """Draws of equal weight, with z at even steps of its distribution."""
        masses, shares = self._masses(), (np.arange(count) + 0.5) / count
        below = np.append(0, np.cumsum(normalised(masses)))
        cells = np.searchsorted(below, shares) - 1
        within = (shares - below[cells]) / np.diff(below)[cells]
        rises = np.clip(np.diff(self.logs)[cells], -700, 700) + 1e-12
        z = self.z[cells] + np.diff(self.z)[cells] * np.log1p(within * np.expm1(rises)) / rises
        normals = Normals(1 + self.joint.latent, rng)(count)
        return Sample(
            z[:, None],
            normals[np.argsort(normals[:, 0]), 1:],
            np.full(count, log_sum_exp(masses) - np.log(count)),
            Accuracy("grid", _STRAIGHT / 2, _STRAIGHT / 2, len(self.z)),
        )

    def drawn(self, points: Array, normals: Array) -> Drawn:
        """Each draw is a blend of those that its normals give at the ends of its cell."""
        cells = np.clip(np.searchsorted(self.z, points[:, 0]) - 1, 0, len(self.z) - 2)
        share = (points[:, 0] - self.z[cells]) / np.diff(self.z)[cells]
        ends = (self.fits.at(cells + step) for step in (0, 1))
        left, right = ((*self.joint.linear(fits, normals), fits.rss) for fits in ends)
        plain, values, variances, rss = (
            (a.T + share * (b - a).T).T for a, b in zip(left, right, strict=True)
        )
        values[:, self.joint.guide.others] = self.joint.guide.theta(points)
        return Drawn(self.joint.coefficients(plain, values), variances, rss)
