"""Where a variable's values lie."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin.arrays import Array, dense, is_sparse
from bayeslin.data.columns import Column, Kind, Labels, common_zone, kind_of, sorted_levels, stored
from bayeslin.errors import InputError
from bayeslin.parallel import over_rows
from bayeslin.summary.clock import Cadence

_LAG = 1e-3  # the share of the range by which a centre may trail the mean
_SUMMABLE = 1e300  # a sample of larger values could overflow when it is added up


@dataclass(frozen=True)
class Extent:
    """The limits and a central value of numbers (one each per matrix column), or the levels."""

    kind: Kind = "number"
    low: Any = np.nan
    high: Any = np.nan
    centre: Any = 0.0
    levels: tuple[str, ...] = ()
    declared: bool = False
    cadence: Cadence | None = None  # if it rises from row to row; only looked for in a series
    spread: float | None = None  # the sd about the centre, kept only where old rows fade
    zone: str = ""  # of dates, if they had one
    headings: tuple[str, ...] = ()  # of a matrix that came as a frame
    unit: str = ""  # that was written beside its numbers
    order: tuple[str, ...] = ()  # all the declared levels, whether or not they occur

    @property
    def finite(self) -> bool:
        """Whether no value was missing or infinite."""
        if self.kind == "matrix":
            return bool(np.isfinite(self.low).all() and np.isfinite(self.high).all())
        return bool(-np.inf < self.low <= self.high < np.inf)

    @property
    def shape(self) -> tuple[str, ...] | int | None:
        """What the columns depend on: the levels, a matrix's width, or nothing."""
        if self.kind == "category":
            return self.levels
        return len(self.low) if self.kind == "matrix" else None

    def centred_like(self, other: "Extent") -> "Extent":
        """This extent with the other's centre, if that lies within it."""
        if self.kind != other.kind or self.shape != other.shape:
            return self
        inside = (self.low <= other.centre) & (other.centre <= self.high)
        return replace(self, centre=other.centre) if np.all(inside) else self

    def weighted(self, values: Array, weights: Array) -> "Extent":
        """This extent, with the centre and the spread of the rows that still count."""
        if self.shape is not None:
            return self
        gaps = np.asarray(values, float) - values[-1]
        shift = np.average(gaps, weights=weights)
        spread = float(np.average((gaps - shift) ** 2, weights=weights)) ** 0.5
        return replace(self, centre=float(values[-1] + shift), spread=spread)

    def union(self, other: "Extent", share: float) -> "Extent":
        """The extent of both, when `share` of the weight is in the other."""
        levels = tuple(dict.fromkeys(self.levels + other.levels))
        order = max(self.order, other.order, key=len)
        if self.kind == "category" and not (self.declared and other.declared):
            levels = sorted_levels(levels)
        elif len(levels) > len(self.levels) and (seen := set(levels)) <= set(order):
            levels = tuple(level for level in order if level in seen)
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        centre, spread = self.centre, None
        if self.spread is not None and other.spread is not None:
            gap = other.centre - centre
            variance = (1 - share) * (self.spread**2 + share * gap**2) + share * other.spread**2
            centre, spread = centre + share * gap, float(variance) ** 0.5
        elif other.centre is not centre:  # moving the centre costs time and rounding, so it lags
            shift = share * (other.centre - centre)
            centre = centre + shift * (np.abs(shift) > _LAG * (high - low))
        return Extent(
            self.kind,
            low,
            high,
            centre,
            levels=levels,
            declared=self.declared and other.declared,
            cadence=self.cadence and self.cadence.then(other.cadence),
            spread=spread,
            zone=common_zone(self.zone, other.zone) or "",
            headings=self.headings or other.headings,
            unit=self.unit or other.unit,
            order=order,
        )


def ranges_of(extents: Mapping[str, Extent]) -> dict[str, tuple[float, float]]:
    """The limits of those variables that are one column of numbers or dates."""
    return {text: (float(e.low), float(e.high)) for text, e in extents.items() if e.shape is None}


def measure(column: Column) -> Extent:
    """The extent of a column with at least one row. Missing values make it not `finite`."""
    if isinstance(column, Labels):
        if column.codes.min() < 0:
            return Extent("category")
        seen = np.bincount(column.codes, minlength=len(column.levels))
        if column.in_order and seen.all():
            return Extent("category", 0.0, 0.0, 0.0, column.levels)
        levels = tuple(dict.fromkeys(v for v, n in zip(column.levels, seen, strict=True) if n))
        if column.declared:
            return Extent("category", 0.0, 0.0, 0.0, levels, declared=True, order=column.levels)
        return Extent("category", 0.0, 0.0, 0.0, sorted_levels(levels))
    values = stored(column)
    if is_sparse(values):
        low, high = dense(values.min(axis=0)).ravel(), dense(values.max(axis=0)).ravel()
        return Extent("matrix", low, high, np.clip(0.0, low, high))
    sample = values[:: len(values) // 256 + 1]
    if values.ndim == 1:
        zone = getattr(column, "zone", "")
        least, most = float(values.min()), float(values.max())
        if not -_SUMMABLE < least <= most < _SUMMABLE:
            return Extent(kind_of(column), least, most, least, zone=zone)
        mean = float(sample.sum(dtype=float)) / len(sample)
        return Extent(kind_of(column), least, most, min(max(mean, least), most), zone=zone)
    shares = over_rows(lambda rows: limits(values[rows]), *values.shape)
    low, high = np.min([s[0] for s in shares], axis=0), np.max([s[1] for s in shares], axis=0)
    with np.errstate(all="ignore"):
        return Extent("matrix", low, high, np.clip(sample.mean(axis=0, dtype=float), low, high))


def limits(matrix: Array) -> tuple[Array, Array]:
    """Column minima and maxima."""
    rows, width = matrix.shape
    fold = 2000 // max(width, 1)
    if not (matrix.flags.c_contiguous and width and 1 < fold < rows):
        return matrix.min(axis=0).astype(float), matrix.max(axis=0).astype(float)
    # NumPy is slow down the columns of narrow rows, so several rows are taken as one.
    wide = matrix[: rows - rows % fold].reshape(-1, fold * width)
    ends = np.vstack([wide.min(axis=0), wide.max(axis=0), matrix[-fold:].ravel()])
    ends = ends.reshape(-1, width)
    return ends.min(axis=0).astype(float), ends.max(axis=0).astype(float)


def check_alike(text: str, first: Extent, second: Extent) -> None:
    """Refuse a variable that has changed its kind or its width."""
    was, now = (
        f"a matrix of {extent.shape} columns" if extent.kind == "matrix" else f"a {extent.kind}"
        for extent in (first, second)
    )
    if was != now:
        raise InputError(
            f"{text} was {was} in the earlier rows and is {now} in these. Give it one form "
            "throughout; C(name) makes a column a category whatever it holds."
        )
