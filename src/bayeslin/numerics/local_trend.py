"""Kalman's filter and smoother for a level and a slope that wander, for many variances at once.

Over a gap d the level gains d times the slope, and both take normal steps, with the covariance

    q₁·[[d, 0], [0, 0]] + q₂·[[d³/3, d²/2], [d²/2, d]].

Both start at zero, and each row reads the level with an error of the variance v. With the gains
known, the filter and the smoother are banded triangular solves. Arrays are (nodes, rows).
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bayeslin.arrays import Array
from bayeslin.caching import cached_property

Symmetric = tuple[Array, Array, Array]  # the entries 11, 12 and 22


def steps_over(gaps: Array, of_level: Array, of_slope: Array) -> Symmetric:
    """The covariance of the steps."""
    return of_level * gaps + of_slope * (gaps**3 / 3), of_slope * (gaps**2 / 2), of_slope * gaps


def simulated(
    times: Array, of_level: Array, of_slope: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Levels and slopes at some rising times, from zero at the first; (times, count)."""
    gaps = np.diff(times, prepend=times[0])[:, None]
    normals = rng.standard_normal((2, len(times), count))
    kicks = normals[0] * np.sqrt(of_slope * gaps)
    slopes = np.cumsum(kicks, axis=0)
    rises = gaps * (slopes - kicks / 2)
    rises += normals[1] * np.sqrt(of_level * gaps + of_slope * gaps**3 / 12)
    return np.cumsum(rises, axis=0), slopes


def predicted(state: Symmetric, gap: Array, steps: Array | Symmetric) -> Symmetric:
    """The state's covariance after a gap."""
    across = state[1] + gap * state[2]
    return state[0] + gap * (state[1] + across) + steps[0], across + steps[1], state[2] + steps[2]


def updated(state: Symmetric, variance: Array) -> Symmetric:
    """The state's covariance once a row is read."""
    left = 1 / (1 + state[0] / variance)
    return state[0] * left, state[1] * left, state[2] - state[1] ** 2 / (state[0] + variance)


def _covariances(gaps: Array, variances: Array, of_level: Array, of_slope: Array) -> Symmetric:
    """The state's covariance before each row is read.

    The recursion runs in many blocks of rows side by side. A first pass from zero finds what each
    block does to any covariance P, which is C + A(I + PJ)⁻¹PAᵀ, and so where each block starts.
    """
    nodes, rows = variances.shape
    length = math.isqrt(rows) + 1
    blocks = -(-rows // length)

    def laid_out(values: Array, filler: float) -> Array:
        padded = np.full((len(values), blocks * length), filler)
        padded[:, :rows] = values
        return np.ascontiguousarray(padded.reshape(-1, blocks, length).T)

    gap, variance = laid_out(gaps[None], 0.0), laid_out(variances, np.inf)
    steps = np.stack(steps_over(gap, of_level, of_slope), axis=1)
    zeros = np.zeros((3, blocks, nodes))
    state = (zeros[0],) * 3  # C
    seen = zeros.copy()  # J
    level, slope = zeros[:2].copy(), zeros[:2].copy()  # the rows of A
    level[0] = slope[1] = 1
    for d, q, v in zip(gap, steps, variance, strict=True):
        state = predicted(state, d, q)
        level += d * slope
        scaled = level / (state[0] + v)
        seen[:2] += scaled * level[0]
        seen[2] += scaled[1] * level[1]
        slope -= state[1] * scaled
        level -= state[0] * scaled
        state = updated(state, v)

    starts = zeros.copy()
    for block in range(blocks - 1):
        (p, r, s), (j, k, m) = starts[:, block], seen[:, block]
        size = np.maximum(p * s - r * r, 0)
        scale = 1 + p * j + 2 * r * k + s * m + size * np.maximum(j * m - k * k, 0)
        p, r, s = (p + size * m) / scale, (r - size * k) / scale, (s + size * j) / scale
        (a, b), (c, e) = level[:, block], slope[:, block]
        first, second = a * p + b * r, a * r + b * s
        starts[0, block + 1] = state[0][block] + first * a + second * b
        starts[1, block + 1] = state[1][block] + first * c + second * e
        starts[2, block + 1] = state[2][block] + (c * p + e * r) * c + (c * r + e * s) * e

    state = starts[0], starts[1], starts[2]
    found = np.empty((3, length, blocks, nodes))
    for row, (d, q, v) in enumerate(zip(gap, steps, variance, strict=True)):
        found[0, row], found[1, row], found[2, row] = state = predicted(state, d, q)
        state = updated(state, v)
    first, second, third = (each.T.reshape(nodes, -1)[:, :rows] for each in found)
    return first, second, third


@dataclass(frozen=True)
class Filter:
    """Kalman's filter for rows that are `gaps` after the one before, and the first by none.

    `variances` are v, (nodes, rows); `of_level` and `of_slope` are q₁ and q₂, (nodes,). A row's
    variance may be infinite, and that of the last that is not so may be zero.
    """

    gaps: Array
    variances: Array
    of_level: Array
    of_slope: Array

    @cached_property
    def _state(self) -> Symmetric:
        with np.errstate(all="ignore"):
            return _covariances(self.gaps, self.variances, self.of_level, self.of_slope)

    @cached_property
    def precisions(self) -> Array:
        """1/F, for each innovation's variance F = P₁₁ + v; (nodes, rows)."""
        return 1 / (self._state[0] + self.variances)

    @cached_property
    def _gains(self) -> tuple[Array, Array, Array]:
        """The share of an innovation that the level leaves, the slope's gain, and the next gap."""
        left = 1 - self._state[0] * self.precisions
        left[:, -1] = 0  # so that one node's rows do not run on into the next's
        return left, self._state[1] * self.precisions, np.append(self.gaps[1:], 0.0)

    @cached_property
    def _band(self) -> Array:
        """For each innovation e and slope b: e′ = Δy + left·e - d·b, and b′ = b + gain·e′."""
        left, gain, gap = self._gains
        band = np.zeros((*left.shape, 2, 3))
        band[..., 0, 1], band[..., 0, 2] = -gain, -left
        band[..., 1, 1], band[:, :-1, 1, 2] = gap, -1
        return band

    def _solved(self, right: Array, transposed: bool) -> Array:
        """For the first of each row's two unknowns on the right, (columns, nodes, last rows)."""
        both = np.zeros((len(right), len(self._band), right.shape[2], 2))
        both[..., 0] = right
        band, flat = self._band[:, -right.shape[2] :].reshape(-1, 3), both.reshape(len(right), -1)
        flat = lapack.dtbtrs(
            band.T, flat.T, uplo="L", trans="T" if transposed else "N", diag="U", overwrite_b=True
        )[0]
        return np.asarray(flat.T.reshape(both.shape))

    def _filtered(self, columns: Array) -> Array:
        return self._solved(np.diff(columns.T, prepend=0.0)[:, None], transposed=False)

    def innovations(self, columns: Array) -> Array:
        """Each of some columns' errors of prediction over their sds; (nodes, rows, columns)."""
        return (self._filtered(columns)[..., 0] * np.sqrt(self.precisions)).transpose(1, 2, 0)

    def weighted(self, columns: Array) -> Array:
        """Cov⁻¹·columns; (nodes, rows, columns)."""
        pulls = self._solved(self._filtered(columns)[..., 0] * self.precisions, transposed=True)
        return -np.diff(pulls[..., 0], append=0.0).transpose(1, 2, 0)

    def smoothed(self, columns: Array, rows: Array) -> tuple[Array, Array, Array]:
        """The level and the slope at some rows, given each column; (nodes, rows, columns).

        Third is firstᵀ·Cov⁻¹·columns, for the first column. The pass back stops at the first row.
        """
        filtered = self._filtered(columns)
        p, r, s = (each[:, rows] for each in self._state)
        start = rows.min(initial=len(columns) - 1)
        pulls = self._solved(
            filtered[:, :, start:, 0] * self.precisions[:, start:], transposed=True
        )
        on_level, on_slope = pulls[:, :, rows - start, 0], -pulls[:, :, rows - start, 1]
        errors, slopes = filtered[:, :, rows, 0], filtered[:, :, rows, 1]
        levels = columns.T[:, None, rows] - errors + p * on_level + r * on_slope
        slopes = slopes - self._gains[1][:, rows] * errors + r * on_level + s * on_slope
        gram = np.einsum("nr,cnr->nc", filtered[0, ..., 0] * self.precisions, filtered[..., 0])
        return levels.transpose(1, 2, 0), slopes.transpose(1, 2, 0), gram

    @cached_property
    def _information(self) -> Array:
        """What each row and the later ones say of its state: N = zzᵀ/F + LᵀN′L, as 11, 12, 22."""
        left, gain, gap = self._gains
        a, b, c = left - gap * gain, np.broadcast_to(gap, left.shape), -gain  # L = [[a, b], [c, 1]]
        multipliers = [[a * a, 2 * a * c, c * c], [a * b, a + b * c, c], [b * b, 2 * b, 1 + 0 * b]]
        band = np.zeros((*left.shape, 3, 6))
        for own, row in enumerate(multipliers):
            for later, multiplier in enumerate(row):
                band[:, :-1, own, 3 + later - own] = -multiplier[:, :-1]
        right = np.zeros((*left.shape, 3))
        right[..., 0] = self.precisions
        found = lapack.dtbtrs(
            band.reshape(-1, 6).T,
            right.reshape(-1, 1),
            uplo="L",
            trans="T",
            diag="U",
            overwrite_b=True,
        )[0]
        return np.asarray(found.reshape(right.shape).transpose(2, 0, 1))

    def uncertainty(self, rows: Array) -> tuple[Array, Array]:
        """The variances of the level and of the slope at some rows, given all the readings."""
        p, r, s = (each[:, rows] for each in self._state)
        j, k, m = self._information[..., rows]
        level = p - (p * p * j + 2 * p * r * k + r * r * m)
        return np.maximum(level, 0), np.maximum(s - (r * r * j + 2 * r * s * k + s * s * m), 0)

    @property
    def given_others(self) -> Array:
        """Each reading's precision given all the others, which is the diagonal of Cov⁻¹."""
        _, gain, gap = self._gains
        later = np.roll(self._information, -1, axis=2)
        later[..., -1] = 0
        moved = self._state[0] * self.precisions + gap * gain
        return (
            self.precisions + moved**2 * later[0] + 2 * moved * gain * later[1] + gain**2 * later[2]
        )
