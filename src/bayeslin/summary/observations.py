"""The rows themselves, for what a summary cannot do."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense


@dataclass(frozen=True)
class Observations:
    """`rows` gives any selection of the rows that apply to the coefficients.

    `precision` has a mean of one. `correlation` is that of a quoted covariance, if there is one.
    """

    rows: Callable[[slice | Indices], Matrix]
    response: Array
    precision: Array
    counts: Array
    correlation: Array | None = None

    def __len__(self) -> int:
        return len(self.response)

    @cached_property
    def whole(self) -> Array:
        """All the rows, with the response as the last column."""
        return np.column_stack([dense(self.rows(slice(0, len(self)))), self.response])
