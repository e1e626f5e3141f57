"""Categories with free levels, taken out of a problem (Frisch and Waugh, 1933)."""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Matrix, dense
from bayeslin.summary.level_errors import LevelErrors

_CANCELLED = 1e-9  # what is left of a sum's terms, below which it is zero


@dataclass(frozen=True)
class Absorbed:
    """Each level's least-squares effect on [columns, response], and the `errors` of those.

    The first column is the constant. The levels' coefficients follow the problem's own, β. Given
    those they are effects·[-β, 1], plus the errors times σ·√`mean_weight`. So the intercept in β
    cancels from every curve.
    """

    effects: Array
    errors: LevelErrors
    mean_weight: float

    def split(self, rows: Matrix) -> tuple[Array, Array, Matrix]:
        """Products with all the coefficients, as own·β + offset + σ·loads·errors."""
        from scipy.sparse import csr_array

        width = self.effects.shape[1] - 1
        loads = csr_array(rows[:, width:])
        through = loads @ self.effects
        own = dense(rows[:, :width]) - through[:, :-1]
        return own, through[:, -1], loads * self.mean_weight**0.5

    def given(self, coefficients: Array) -> Array:
        """The levels' mean coefficients, for β along the last axis."""
        return self.effects[:, -1] - coefficients @ self.effects[:, :-1].T

    def sizes(self, rows: Matrix) -> Array:
        """How large the parts of `own` are before they cancel. Every level counts as a constant."""
        width, sizes = self.effects.shape[1] - 1, abs(rows)
        parts = np.column_stack([np.ones(len(self.effects)), abs(self.effects[:, 1:-1])])
        return np.asarray(sizes[:, :width] + sizes[:, width:] @ parts)

    def across_components(self, rows: Matrix) -> Array:
        """Which products change if a constant passes between the categories in a component."""
        from scipy.sparse import csr_array

        cells, loads = self.errors.cells, self.split(rows)[2]
        members = csr_array(
            (np.ones(cells.shape[1]), (np.arange(cells.shape[1]), cells.components))
        )
        changes = self.errors.split(loads)[1] @ members[:, cells.components[cells.redundant]]
        return np.asarray(abs(changes).sum(axis=1) > _CANCELLED * abs(loads).sum(axis=1))
