"""All that the rows have to say about any linear model of their columns."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix
from bayeslin.inference.groups import Grouping, regrouped, split_by_group
from bayeslin.inference.kernel import Fill, Sparse, factor_rows, stacked
from bayeslin.inference.lags import Lags
from bayeslin.inference.triangle import factor_of, log_determinant, solve


@dataclass(frozen=True)
class Summary:
    """The factor of √(c·w)·[columns, responses], for rows with counts c and precisions w.

    `count` is Σc, `weight` is Σc·w and `log_weight` is Σc·log w. With effects by group, some of
    the factor's rows are kept apart in `tops`, (groups, rows, columns). A series also has `lags`.
    """

    factor: Array
    rows: int = 0
    count: float = 0.0
    weight: float = 0.0
    log_weight: float = 0.0
    tops: Array | None = None
    lags: Lags | None = None

    def mapped(self, matrix: Matrix) -> "Summary":
        """The summary of the columns times a matrix. Its factor may not be triangular."""
        tops = self.tops
        if tops is not None:
            tops = np.asarray(tops.reshape(-1, tops.shape[2]) @ matrix).reshape(*tops.shape[:2], -1)
        lags = self.lags and self.lags.mapped(lambda rows: np.asarray(rows @ matrix))
        return replace(self, factor=np.asarray(self.factor @ matrix), tops=tops, lags=lags)

    def faded(self, share: float) -> "Summary":
        """The summary of the same rows, each counting for only a share of what it did."""
        if share == 1:
            return self
        totals = share * self.count, share * self.weight, share * self.log_weight
        tops = None if self.tops is None else self.tops * share**0.5
        return Summary(self.factor * share**0.5, self.rows, *totals, tops)

    def ungrouped(self) -> "Summary":
        """The same summary with no rows kept apart."""
        if self.tops is None:
            return self
        return replace(
            self, factor=stacked(self.factor, self.tops.reshape(-1, self.tops.shape[2])), tops=None
        )

    def triangular(self, by_group: Indices | None) -> "Summary":
        """The same summary, compact. `by_group` are the columns that have effects by group."""
        if self.tops is None or by_group is None:
            return replace(self, factor=factor_of(self.factor))
        tops, rest = regrouped(self.tops, by_group)
        return replace(self, factor=stacked(self.factor, rest), tops=tops)

    def stacked(self, other: "Summary", by_group: Indices | None) -> "Summary":
        """The summary of both sets of rows."""
        return Summary(
            np.vstack([self.factor, other.factor]),
            self.rows + other.rows,
            self.count + other.count,
            self.weight + other.weight,
            self.log_weight + other.log_weight,
            None if self.tops is None or other.tops is None else np.hstack([self.tops, other.tops]),
            self.lags and other.lags and self.lags.followed_by(other.lags),
        ).triangular(by_group)


def summarise(
    fill: Fill,
    rows: int,
    width: int,
    precision: Array | None,
    counts: Array | None,
    *,
    grouping: Grouping | None = None,
    correlation: Array | None = None,
    serial: bool = False,
    sparse: Sparse | None = None,
) -> Summary:
    """The summary of the rows that `fill` writes. None stands for all ones."""
    count = float(rows if counts is None else counts.sum())
    counts = None if counts is None or (counts == 1).all() else counts
    weights, log_weight = counts, 0.0
    if precision is not None:
        weights = precision if counts is None else precision * counts
        log_weight = float(
            np.log(precision).sum() if counts is None else counts @ np.log(precision)
        )

    def weighted(part: slice, out: Array) -> None:
        fill(part, out)
        if weights is not None:
            out *= np.sqrt(weights[part])

    totals = rows, count, count if weights is None else float(weights.sum()), log_weight
    if correlation is not None:
        weighted(slice(0, rows), matrix := np.empty((width, rows)))
        root = np.linalg.cholesky(correlation).T
        whitened = Summary(factor_of(solve(root, matrix.T, transposed=True)), *totals)
        return replace(whitened, log_weight=log_weight - 2 * log_determinant(root))
    if serial:
        lags = Lags.of(weighted, rows, width)
        return Summary(stacked(lags.first[None], lags.halves[0]), *totals, lags=lags)
    if grouping is None:
        scaled = sparse if sparse is None or weights is None else partial(_scaled, sparse, weights)
        return Summary(factor_rows(weighted, rows, width, scaled), *totals)
    factor, tops = split_by_group(weighted, rows, width, grouping)
    return Summary(factor, *totals, tops)


def _scaled(sparse: Sparse, weights: Array, part: slice) -> Matrix:
    return sparse(part) * np.sqrt(weights[part])[:, None]
