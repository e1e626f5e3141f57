"""A category with free levels, taken out of a problem (Frisch and Waugh, 1933)."""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Matrix, dense
from bayeslin.caching import cached_property


@dataclass(frozen=True)
class Absorbed:
    """Each level's weighted sum of [columns, response], over the root of its weight.

    The first column is the constant. The levels' coefficients follow the problem's own, β, and
    given those each is independent: its mean response less its mean columns·β, and an error of the
    variance σ² over its weight. So the intercept in β cancels from every curve.
    """

    blocks: Array

    @cached_property
    def means(self) -> Array:
        """Each level's mean of [columns, response]."""
        return self.blocks / self.blocks[:, :1]

    @cached_property
    def sds(self) -> Array:
        """Those of the levels' errors, over σ."""
        return 1 / np.abs(self.blocks[:, 0])

    def split(self, rows: Matrix) -> tuple[Array, Array, Matrix]:
        """Products with all the coefficients, as own·β + offset + σ·loads·N(0, I)."""
        from scipy.sparse import csr_array

        width = self.blocks.shape[1] - 1
        loads = csr_array(rows[:, width:], copy=True)
        through = loads @ self.means
        loads.data *= self.sds[loads.indices]
        return dense(rows[:, :width]) - through[:, :-1], through[:, -1], loads


def grand_mean(blocks: Array) -> Array:
    """The one row that the levels' `blocks` come to when they are all one level."""
    return blocks[:, 0] @ blocks / np.linalg.norm(blocks[:, 0])
