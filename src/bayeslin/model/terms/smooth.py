"""The penalised part of a P-spline."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.model.terms.spline import Cubic, uniform_splines


class Smooth(Cubic):
    """What `size` uniform B-splines can do beyond a line, in size - 2 columns.

    Equal independent priors on the columns make the second differences of the B-spline
    coefficients independent. A prior sd of one gives curves of unit mean square over the range.
    """

    gloss = (
        "smooth(x, k) is a penalised spline on k evenly spaced cubic B-splines (20 unless a number "
        "is given), with an unpenalised linear part and independent zero-mean normal priors on the "
        "second differences of its coefficients"
    )
    penalised = True
    default_size = 20
    max_size = 300

    @classmethod
    def objection(cls, size: int, options: Mapping[str, Any]) -> str | None:
        """A cubic needs four B-splines."""
        return None if size >= 4 else "A smooth needs at least 4 B-splines."

    @property
    def width(self) -> int:
        """The line is an ordinary term."""
        return self.size - 2

    @property
    def mixing(self) -> Array:
        """Each column as a sum of the uniform B-splines."""
        return _wiggles(self.size)


@lru_cache(maxsize=64)
def _wiggles(size: int) -> Array:
    _, roughness, shapes = np.linalg.svd(np.diff(np.eye(size), 2, axis=0), full_matrices=False)
    wiggles = (shapes * np.sign(shapes[:, :1]) / roughness[:, None])[::-1]
    values = wiggles @ uniform_splines(np.linspace(0, size - 3, 20 * size), size - 3)
    return wiggles / np.sqrt(np.sum(values**2) / values.shape[1])
