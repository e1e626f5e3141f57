"""Tests for a missing term, or a changing spread, in what a fit leaves unexplained."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.model.noise.remedy import Unexplained
from bayeslin.numerics.linalg.triangular import orthonormal

_BINS = 128
_FEWEST_CYCLES = 3
_NEW = 1e-8  # the share of a column's square that must be its own
_NEW_IF_BINNED = 1e-3  # binning alone leaves a little of a curve that the model already has
_LEAST_REST = 1e-12  # of a sum of squares; less than this, left by a subtraction, is rounding
_LEAST_SQUARE = 1e-8  # over the mean square, so that a residual of zero has a log


class Explained(NamedTuple):
    """Some `size` directions take the part `gained` of a sum of squares on `dof` degrees."""

    gained: float
    size: int
    total: float
    dof: float

    def deflated(self, inflation: float) -> "Explained":
        """With the gain that independent residuals would have shown."""
        return self._replace(gained=self.gained / inflation)

    @property
    def ratio(self) -> float:
        """Their mean square over that of the rest; 1 if that cannot be told."""
        if self.size < 1 or self.dof - self.size < 3 or not self.total > 0:
            return 1.0
        rest = max(self.total - self.gained, _LEAST_REST * self.total) / (self.dof - self.size)
        return self.gained / self.size / rest

    @property
    def chance(self) -> float:
        """The probability of so large a ratio, were there only noise."""
        from scipy.special import fdtrc

        return float(fdtrc(self.size, self.dof - self.size, self.ratio)) if self.ratio > 1 else 1.0

    @property
    def share(self) -> float:
        """The part of the variance that they explain beyond chance."""
        return 1 - 1 / (1 + (self.ratio - 1) * self.size / self.dof) if self.ratio > 1 else 0.0

    @property
    def gain(self) -> float:
        """The log Bayes factor for random coefficients on them, of the variance that suits best."""
        if self.ratio <= 1:
            return 0.0
        excess = (self.ratio - 1) * self.size / self.dof
        return (self.dof * math.log1p(excess) - self.size * math.log(self.ratio)) / 2


def _by_cell(cells: Indices, matrix: Array) -> Array:
    """The sums of the rows in each cell."""
    count, width = cells.max() + 1, matrix.shape[1]
    indices = cells[:, None] * width + np.arange(width)
    return np.bincount(indices.ravel(), matrix.ravel(), count * width).reshape(count, width)


def by_cells(left: Unexplained, cells: Indices, column: Array) -> Explained:
    """What a coefficient of one column for each cell would explain."""
    basis, residuals = left.basis, left.residuals
    lengths = np.sqrt(np.bincount(cells, column**2))
    sums = _by_cell(cells, np.column_stack([basis, residuals]) * column[:, None])
    sums = sums[lengths > 0] / lengths[lengths > 0, None]
    shared, along = sums[:, :-1], sums[:, -1]
    # The cells' own parts are I - shared·sharedᵀ, inverted through the smaller matrix.
    values, vectors = np.linalg.eigh(shared.T @ shared)
    new = values < 1 - _NEW
    gained = along @ along + np.sum((along @ shared @ vectors[:, new]) ** 2 / (1 - values[new]))
    return Explained(float(gained), len(along) - int(np.sum(~new)), left.total, left.dof)


def by_columns(left: Unexplained, columns: Array) -> Explained:
    """What some columns of like size would explain, apart from any that the model nearly has."""
    vectors, lengths, _ = np.linalg.svd(columns - left.basis @ (left.basis.T @ columns), False)
    along = left.residuals @ vectors[:, lengths > 0.14 * np.linalg.norm(columns, axis=0).max()]
    return Explained(float(along @ along), len(along), left.total, left.dof)


def by_curves(left: Unexplained, x: Array, constant: Array) -> Iterator[tuple[str, Explained]]:
    """What ever more flexible curves of x would explain, each with a template for its term.

    The rows are gathered into narrow bins of x, so that many curves cost little.
    """
    values, which = np.unique(x, return_inverse=True)
    count = min(len(values), _BINS)
    bins, residuals = which * count // len(values), left.residuals
    sums = _by_cell(bins, np.column_stack([left.basis, residuals, constant]) * constant[:, None])
    centres = np.bincount(bins, x - values[0]) / np.bincount(bins)

    def explained(curves: Array) -> Explained:
        curves = orthonormal(curves * np.sqrt(sums[:, -1:])) / np.sqrt(sums[:, -1:])
        shared, along = sums[:, :-2].T @ curves, sums[:, -2] @ curves
        own, vectors = np.linalg.eigh(np.eye(len(along)) - shared.T @ shared)
        new = own > (_NEW if count == len(values) else _NEW_IF_BINNED)
        gained = np.sum((along @ vectors[:, new]) ** 2 / own[new])
        return Explained(float(gained), int(new.sum()), left.total, left.dof)

    along_x, by_rank = centres / centres[-1], (np.arange(count) + 0.5) / count
    for degree in (2, 3):
        yield f"poly({{}}, {degree})", explained(np.vander(along_x, degree + 1))
    if 0 < 10 * values[0] < values[-1]:
        yield "log({})", explained(np.log(centres + values[0])[:, None])
    for position, size in [(by_rank, 6), (by_rank, 24), *product([along_x], (5, 9, 18, 48))]:
        if size + 2 < min(count, left.dof / 3):
            waves = np.cos(np.pi * np.outer(position, np.arange(size)))
            yield "smooth({})", explained(np.column_stack([waves, along_x, along_x**2]))


def by_season(left: Unexplained, x: Array, constant: Array) -> tuple[float, int, Explained] | None:
    """The strongest period in an evenly spaced x, its harmonics, and what they would explain."""
    values = np.unique(x)
    step = float(np.median(np.diff(values)))
    cells = np.rint(np.diff(values) / step)
    if (
        len(values) < 16
        or cells.sum() > 20_000
        or np.abs(np.diff(values) / step - cells).max() > 0.11
    ):
        return None
    positions = np.append(0, np.cumsum(cells)).astype(np.intp)[np.searchsorted(values, x)]
    span, padded = int(cells.sum()), 16 * (int(cells.sum()) + 1)
    power = np.abs(np.fft.rfft(np.bincount(positions, left.residuals * constant), padded))
    period = padded / (_FEWEST_CYCLES * 16 + int(power[_FEWEST_CYCLES * 16 :].argmax()))
    if abs(1 / period - 1 / round(period)) < 0.25 / span:  # as a calendar's would be
        period = round(period)
    best = None
    for harmonics in range(1, min(int(period / 2), 6) + 1):
        angles = 2 * np.pi / period * np.outer(positions, np.arange(1, harmonics + 1))
        waves = np.hstack([np.cos(angles), np.sin(angles)]) * constant[:, None]
        explained = by_columns(left, waves)
        if best is None or explained.gain > best[2].gain:
            best = period * float(np.ptp(values)) / span, harmonics, explained
    return best


def spread_explained(left: Unexplained, basis: Array, judged: Array) -> Explained:
    """What a basis, which spans the constant, explains of the `judged` residuals' sizes.

    Their square roots are nearly Gaussian, and are little moved by an outlier.
    """
    sizes = np.sqrt(np.abs(left.standardised))
    sizes = (sizes - sizes[judged].mean()) * judged
    gained = float(np.sum((sizes @ basis) ** 2))
    # Residuals that share few degrees of freedom are alike in size, as those of a pair are.
    count = int(judged.sum())
    return Explained(gained * left.dof / count, basis.shape[1] - 1, sizes @ sizes, count - 1)


def log_variances(left: Unexplained, basis: Array) -> Array:
    """The likeliest log variances of the residuals within a basis, by Fisher's scoring."""
    squares = left.standardised**2
    squares = np.maximum(squares, _LEAST_SQUARE * squares.mean())
    logs = basis @ (np.log(squares) @ basis) + 1.27  # less the mean log of a χ² on one degree
    for _ in range(12):
        logs = logs + np.clip(basis @ ((squares * np.exp(-logs) - 1) @ basis), -1, 1)
    return logs
