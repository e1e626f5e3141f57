"""The plane of two coefficients, over which a heat map is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.display.plots import style
from bayeslin.display.plots.options import check_range, range_for_each
from bayeslin.errors import InputError

if TYPE_CHECKING:
    from bayeslin.results.fit import Results

DRAWS_PER_BATCH = 10_000
_GRID_POINTS = 161


@dataclass(frozen=True)
class Plane:
    """Two of the p coefficients, with the location and shape of their distribution."""

    names: list[str]
    pair: list[int]
    centre: Array  # (p,)
    scale: Array  # (p,): a quarter of the 95% interval, which exists when the sd does not
    correlation: Array  # (2, p): of the pair with every coefficient

    @classmethod
    def through(cls, fit: Results, coefficients: Sequence[str] | None, kind: str) -> Plane:
        """That of the named `coefficients`, or of the first two; errors name the `kind`."""
        if len(fit.models) > 1:
            raise InputError(
                f"plot: the kind {kind!r} shows one candidate, and this fit has several. "
                f"Use fit.best.plot({kind!r}), or fit one formula."
            )
        table = fit.coefficients
        known = list(table.index)
        names = _choose_pair(known, coefficients)
        pair = [known.index(name) for name in names]
        lower, upper = (table[end].to_numpy(dtype=np.float64) for end in ("lower", "upper"))
        centre, scale = (lower + upper) / 2, (upper - lower) / 4
        if not (scale > 0).all():
            raise InputError(
                "plot: a coefficient has no uncertainty, as after an exact fit, so there is no "
                f"{kind} to draw. Pass sigma= to the fit if the noise level is known."
            )
        moments = fit.covariance.to_numpy(dtype=np.float64)
        if not np.isfinite(moments).all():
            # Directions keep the shape of a distribution whose tails deny it a covariance.
            offsets = fit.draw(DRAWS_PER_BATCH, seed=0).to_numpy(dtype=np.float64) - centre
            offsets /= np.linalg.norm(offsets / scale, axis=1, keepdims=True)
            moments = offsets.T @ offsets
        spread = np.sqrt(np.diag(moments))
        return cls(names, pair, centre, scale, moments[pair] / np.outer(spread[pair], spread))

    @property
    def tilt(self) -> float:
        """The correlation within the pair."""
        return float(np.clip(self.correlation[0, self.pair[1]], -1 + 1e-15, 1 - 1e-15))

    def grid(self, limits: Any) -> Array:
        """Points (m, m, 2) that fill the window and crowd along the ridge.

        An even grid would break the thin ridge of two correlated coefficients into beads.
        """
        centre, scale = self.centre[self.pair], self.scale[self.pair]
        window = np.column_stack([centre - 4 * scale, centre + 4 * scale])
        if limits is not None:
            window = np.array([check_range(each) for each in range_for_each(limits)])
        ends = (window - centre[:, np.newaxis]) / scale[:, np.newaxis]
        across = _crowded(ends[0], 0.0, 4.0)
        up = _crowded(ends[1], self.tilt * across, 4 * np.sqrt(1 - self.tilt**2))
        points: Array = centre + scale * np.stack(np.broadcast_arrays(across, up), axis=-1)
        return points

    def whiten(self, pairs: Array) -> Array:
        """Pairs (..., 2) in coordinates where their distribution is round, of unit scale."""
        first, second = np.moveaxis((pairs - self.centre[self.pair]) / self.scale[self.pair], -1, 0)
        return np.stack([first, (second - self.tilt * first) / np.sqrt(1 - self.tilt**2)], axis=-1)

    def complete(self, pairs: Array) -> Array:
        """Whole coefficient vectors (..., p), the others at their regression on the pair."""
        first, second = self.correlation
        slopes = np.stack([first, (second - self.tilt * first) / np.sqrt(1 - self.tilt**2)])
        vectors: Array = self.centre + self.scale * (self.whiten(pairs) @ slopes)
        vectors[..., self.pair] = pairs
        return vectors


def _choose_pair(known: list[str], coefficients: Sequence[str] | None) -> list[str]:
    if len(known) < 2:
        raise InputError(
            f"plot: a heat map needs two coefficients, and this fit has {len(known)}. "
            "Read its interval from fit.coefficients, or draw the kind 'fit'."
        )
    if coefficients is None:
        return known[:2]
    names = list(coefficients) if np.ndim(coefficients) == 1 else []
    if len(names) != 2 or names[0] == names[1] or any(name not in known for name in names):
        raise InputError(
            f"plot: coefficients is {coefficients!r}. "
            f"Pass two different names out of {style.shorten(', '.join(known), 200)}."
        )
    return names


def _crowded(ends: Array, middle: Array | float, width: float) -> Array:
    """Points between two ends, evenly within `width` of `middle` and geometrically beyond."""
    start, stop = (np.arcsinh((end - middle) / width) for end in ends)
    points: Array = middle + width * np.sinh(np.linspace(start, stop, _GRID_POINTS))
    return points
