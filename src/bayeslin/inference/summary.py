"""All that the rows have to say about any linear model of their columns."""

from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, Matrix
from bayeslin.inference.kernel import Fill, factor_rows, stacked
from bayeslin.inference.triangle import factor_of


@dataclass(frozen=True)
class Summary:
    """The factor of √(c·w)·[columns, responses], for rows with counts c and precisions w.

    `count` is Σc, `weight` is Σc·w and `log_weight` is Σc·log w.
    """

    factor: Array
    rows: int = 0
    count: float = 0.0
    weight: float = 0.0
    log_weight: float = 0.0

    def mapped(self, matrix: Matrix) -> "Summary":
        """The summary of the columns times a matrix. Its factor may not be triangular."""
        return replace(self, factor=np.asarray(self.factor @ matrix))

    def triangular(self) -> "Summary":
        """The same summary with a triangular factor."""
        return replace(self, factor=factor_of(self.factor))

    def stacked(self, other: "Summary") -> "Summary":
        """The summary of both sets of rows."""
        return Summary(
            stacked(self.factor, other.factor),
            self.rows + other.rows,
            self.count + other.count,
            self.weight + other.weight,
            self.log_weight + other.log_weight,
        )


def summarise(
    fill: Fill, rows: int, width: int, precision: Array | None, counts: Array | None
) -> Summary:
    """The summary of the rows that `fill` writes. None stands for all ones."""
    count = float(rows if counts is None else counts.sum())
    weights, log_weight = counts, 0.0
    if precision is not None:
        weights = precision if counts is None else precision * counts
        log_weight = float(
            np.log(precision).sum() if counts is None else counts @ np.log(precision)
        )
    if weights is None:
        return Summary(factor_rows(fill, rows, width), rows, count, count)

    def weighted(part: slice, out: Array) -> None:
        fill(part, out)
        out *= np.sqrt(weights[part])

    return Summary(
        factor_rows(weighted, rows, width), rows, count, float(weights.sum()), log_weight
    )
