"""New readings that continue a series whose residuals are correlated."""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Matrix, dense


@dataclass(frozen=True)
class Continuation:
    """Each new row is `ahead` of the `last` weighted row of [columns, response] by some steps.

    Infinity stands for a row outside the series. `relative` is each one's noise sd over that of a
    row of mean weight.
    """

    last: Array
    ahead: Array
    relative: Array

    def __getitem__(self, rows: Array | slice) -> "Continuation":
        return Continuation(self.last, self.ahead[rows], self.relative[rows])

    def given(self, rows: Matrix, correlation: float) -> tuple[Array, Array, Array]:
        """The rows and offsets that add the last residual's echo, and the share of noise left."""
        echo = _power(correlation, self.ahead)
        carried = echo * self.relative
        return dense(rows) - np.outer(carried, self.last[:-1]), carried * self.last[-1], 1 - echo**2

    def errors(self, coefficients: Array, correlation: float, fresh: Array) -> Array:
        """Joint residuals, (draws, rows), from independent ones."""
        errors = fresh / self.relative
        state, reached = self.last[-1] - coefficients @ self.last[:-1], 0.0
        for row in np.argsort(self.ahead)[: np.isfinite(self.ahead).sum()]:
            echo = correlation ** (self.ahead[row] - reached)
            errors[:, row] = state = echo * state + np.sqrt(1 - echo**2) * errors[:, row]
            reached = self.ahead[row]
        return errors * self.relative


def _power(correlation: float, steps: Array) -> Array:
    return np.where(np.isfinite(steps), correlation ** np.where(np.isfinite(steps), steps, 1), 0.0)
