"""All that the rows have to say about any linear model of their columns."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix
from bayeslin.numerics.linalg.tall_qr import Fill, Sparse, factor_rows, stacked
from bayeslin.numerics.linalg.triangular import log_determinant, qr_factor, solve
from bayeslin.summary.cells import Crossing
from bayeslin.summary.groups import Grouping, regrouped, split_by_group, split_sparse
from bayeslin.summary.lags import Lags
from bayeslin.summary.levels import Levels, split_by_level


@dataclass(frozen=True)
class SufficientStatistics:
    """The factor of √(c·w)·[columns, responses], for rows with counts c and precisions w.

    `count` is Σc, `weight` is Σc·w and `log_weight` is Σc·log w. With effects by group, some of
    the factor's rows are kept apart in `group_blocks`, (groups, rows, columns). A series also has
    `lags`. Where old rows fade, the noise level needs the factor of the rows `twice_faded`.
    Where categories are absorbed, the factor is that of what their `levels` leave.
    """

    factor: Array
    rows: int = 0
    count: float = 0.0
    weight: float = 0.0
    log_weight: float = 0.0
    group_blocks: Array | None = None
    lags: Lags | None = None
    twice_faded: Array | None = None
    levels: Levels | None = None

    def mapped(self, matrix: Matrix) -> "SufficientStatistics":
        """The summary of the columns times a matrix. Its factor may not be triangular."""
        group_blocks = self.group_blocks
        if group_blocks is not None:
            groups, rows, width = group_blocks.shape
            flat = np.asarray(group_blocks.reshape(-1, width) @ matrix)
            group_blocks = flat.reshape(groups, rows, -1)
        lags = self.lags and self.lags.mapped(lambda rows: np.asarray(rows @ matrix))
        return replace(
            self,
            factor=np.asarray(self.factor @ matrix),
            group_blocks=group_blocks,
            lags=lags,
            twice_faded=None if self.twice_faded is None else np.asarray(self.twice_faded @ matrix),
            levels=self.levels and replace(self.levels, effects=self.levels.effects @ matrix),
        )

    def faded(self, share: float) -> "SufficientStatistics":
        """The summary of the same rows, each counting for only a share of what it did."""
        if share == 1:
            return self
        return SufficientStatistics(
            self.factor * share**0.5,
            rows=self.rows,
            count=share * self.count,
            weight=share * self.weight,
            log_weight=share * self.log_weight,
            group_blocks=None if self.group_blocks is None else self.group_blocks * share**0.5,
            twice_faded=None if self.twice_faded is None else self.twice_faded * share,
        )

    def ungrouped(self) -> "SufficientStatistics":
        """The same summary with no rows kept apart."""
        if self.group_blocks is None:
            return self
        return replace(
            self,
            factor=stacked(self.factor, self.group_blocks.reshape(-1, self.group_blocks.shape[2])),
            group_blocks=None,
        )

    def triangular(self, by_group: Indices | None) -> "SufficientStatistics":
        """The same summary, compact. `by_group` are the columns that have effects by group."""
        if self.group_blocks is None or by_group is None:
            return replace(self, factor=qr_factor(self.factor))
        group_blocks, rest = regrouped(self.group_blocks, by_group)
        return replace(self, factor=stacked(self.factor, rest), group_blocks=group_blocks)

    def stacked(
        self, other: "SufficientStatistics", by_group: Indices | None
    ) -> "SufficientStatistics":
        """The summary of both sets of rows."""
        factors = [self.factor, other.factor]
        levels = group_blocks = twice_faded = None
        if self.levels and other.levels:
            between, levels = self.levels.joined(other.levels)
            factors.append(between)
        if self.group_blocks is not None and other.group_blocks is not None:
            group_blocks = np.hstack([self.group_blocks, other.group_blocks])
        if self.twice_faded is not None and other.twice_faded is not None:
            twice_faded = stacked(self.twice_faded, other.twice_faded)
        both = SufficientStatistics(
            np.vstack(factors),
            rows=self.rows + other.rows,
            count=self.count + other.count,
            weight=self.weight + other.weight,
            log_weight=self.log_weight + other.log_weight,
            group_blocks=group_blocks,
            lags=self.lags and other.lags and self.lags.followed_by(other.lags, by_group),
            twice_faded=twice_faded,
            levels=levels,
        )
        return both.triangular(by_group)


def statistics_of(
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
    indicators: Indices | None = None,
    absorbed: Crossing | None = None,
) -> SufficientStatistics:
    """The summary of the rows that `fill` writes. None stands for all ones.

    Rows with a `grouping` are taken in `sparse` form if some columns are `indicators`. A
    `correlation` comes as its upper Cholesky factor.
    """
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

    weight = count if weights is None else float(weights.sum())
    summary = partial(
        SufficientStatistics, rows=rows, count=count, weight=weight, log_weight=log_weight
    )
    if correlation is not None:
        matrix = np.empty((width, rows))
        weighted(slice(0, rows), matrix)
        whitened = solve(correlation, matrix.T, transposed=True)
        return summary(
            qr_factor(whitened), log_weight=log_weight - 2 * log_determinant(correlation)
        )
    if absorbed is not None:
        factor, levels = split_by_level(fill, width, absorbed, weights)
        return summary(factor, levels=levels)
    lags = Lags.of(weighted, rows, width, grouping) if serial else None
    if lags is not None and grouping is None:
        return summary(stacked(lags.first[None], lags.halves[0]), lags=lags)
    scaled = sparse if sparse is None or weights is None else partial(_scaled, sparse, weights)
    if grouping is None:
        return summary(factor_rows(weighted, rows, width, scaled))
    if scaled is not None and indicators is not None:
        factor, group_blocks = split_sparse(scaled(slice(0, rows)).tocsc(), indicators, grouping)
    else:
        factor, group_blocks = split_by_group(weighted, rows, width, grouping)
    return summary(factor, group_blocks=group_blocks, lags=lags)


def _scaled(sparse: Sparse, weights: Array, part: slice) -> Matrix:
    return sparse(part) * np.sqrt(weights[part])[:, None]
