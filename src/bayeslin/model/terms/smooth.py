"""The penalised part of a P-spline."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.model.terms.spline import BSplines, Cubic, evenly_spaced


class Smooth(Cubic):
    """What `size` B-splines can do beyond a line, in size - 2 columns.

    Equal independent priors on the columns make the second differences of the B-spline
    coefficients independent. Uneven knots take differences of slopes, times the local spacing, so
    a line still costs nothing, and the curve may bend faster where the knots are dense.
    A prior sd of one gives curves of unit mean square over the range.
    """

    gloss = (
        "smooth() is a penalised spline of cubic B-splines, with an unpenalised linear part and "
        "independent zero-mean normal priors on the second differences of its coefficients"
    )
    penalised = True
    adapts = True
    default_size: ClassVar[int] = 20
    max_size = 300

    @classmethod
    def objection(cls, size: int, options: Mapping[str, Any]) -> str | None:
        """A cubic needs four B-splines."""
        return None if size >= 4 else "A smooth needs at least 4 B-splines."

    @property
    def width(self) -> int:
        """The line is an ordinary term."""
        return self.size - 2

    @cached_property
    def mixing(self) -> Array:
        """Each column as a sum of the B-splines."""
        return _wiggles(self._layout)

    @property
    def _layout(self) -> BSplines:
        return self.splines if self.knots else evenly_spaced(self.size - 3)

    @cached_property
    def bend(self) -> float:
        """The sd of a second difference, under a prior sd of one."""
        return float(np.linalg.norm(_bends(self._layout)[0] @ self.mixing.T))

    def beyond(self, x: Array) -> tuple[Array, Array]:
        """How many of the last spacings of the knots each x is past an end; and that spacing."""
        gaps = np.diff(self.knots) if self.knots else [(self.high - self.low) / (self.size - 3)]
        spacings = np.where(x < self.low, gaps[0], gaps[-1])
        return np.nan_to_num(x - np.clip(x, self.low, self.high)) / spacings, spacings


def _bends(splines: BSplines) -> Array:
    """The second differences, as sums of the B-splines' coefficients."""
    gaps = np.diff(splines.centres)
    slopes = np.diff(np.eye(len(splines.centres)), axis=0) / gaps[:, None]
    return np.diff(slopes, axis=0) * np.sqrt(gaps[1:] * gaps[:-1])[:, None]


@lru_cache(maxsize=64)
def _wiggles(splines: BSplines) -> Array:
    """Rows W, (size - 2, size), with `_bends`·Wᵀ orthogonal, scaled to a unit mean square."""
    bends, size = _bends(splines), len(splines.centres)
    # Any rotation gives the same prior. This one makes the columns of even knots orthogonal, and
    # does not depend on the knots, so that no rounding can turn a saved fit's columns round.
    rotation, _, shapes = np.linalg.svd(np.diff(np.eye(size), 2, axis=0), full_matrices=False)
    wiggles = (np.linalg.pinv(bends) @ (rotation * np.sign(shapes[:, 0]))).T[::-1]
    evenly = np.interp(np.linspace(0, size - 3, 20 * size), np.arange(size - 2), splines.edges)
    return wiggles / np.sqrt(np.sum((wiggles @ splines.at(evenly)) ** 2) / len(evenly))
