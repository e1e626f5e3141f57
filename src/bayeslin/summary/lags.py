"""What a summary adds for residuals that are correlated in row order."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array
from bayeslin.numerics.linalg.tall_qr import Fill, factor_rows, stacked


@dataclass(frozen=True)
class Lags:
    """The factor of [row, previous row] over all pairs, and the first and the last row."""

    pairs: Array
    first: Array
    last: Array

    @classmethod
    def of(cls, fill: Fill, rows: int, width: int) -> "Lags":
        """For the rows that `fill` writes."""

        def paired(part: slice, out: Array) -> None:
            fill(slice(part.start + 1, part.stop + 1, part.step), out[:width])
            fill(part, out[width:])

        first, last = np.empty((2, width, 1))
        fill(slice(0, 1), first)
        fill(slice(rows - 1, rows), last)
        return cls(factor_rows(paired, rows - 1, 2 * width), first[:, 0], last[:, 0])

    @property
    def halves(self) -> list[Array]:
        """The columns of the later rows, and of the earlier."""
        return np.hsplit(self.pairs, 2)

    def mapped(self, change: Callable[[Array], Array]) -> "Lags":
        """The same in other columns, given a linear change of a matrix's columns."""
        first, last = change(np.array([self.first, self.last]))
        return Lags(np.hstack([change(half) for half in self.halves]), first, last)

    def followed_by(self, later: "Lags") -> "Lags":
        """For these rows and then the later ones."""
        pairs = stacked(self.pairs, np.append(later.first, self.last)[None], later.pairs)
        return Lags(pairs, self.first, later.last)
