"""What is kept of absorbed categories: each column's least-squares effects of their levels.

A column is its fitted values, which are the same throughout a cell, plus residuals at right angles
to every level. So the rows amount to one row for each cell and the factor of the residuals, and
no digit of the residuals is lost however large the effects are.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Matrix, dense, slices, squared_norms
from bayeslin.numerics.linalg.tall_qr import Fill, block_rows, factor_rows, fill_from
from bayeslin.summary.cells import Cells, Crossing

_MOST_REFINEMENTS = 2
_EXPLAINED = 1e-3  # residuals this much shorter than the effects may feel the solver's error
_EMPTY = 1e-10  # the cosine between two levels' indicators that is only rounding


@dataclass(frozen=True)
class Levels:
    """The `effects`, (levels, columns), in some `cells`. The first column is the constant."""

    cells: Cells
    effects: Array

    @property
    def squares(self) -> Array:
        """The weighted sum of each column's squared effects."""
        return np.asarray(np.einsum("i,ij,ij->j", self.cells.totals, self.effects, self.effects))

    @property
    def totals(self) -> Array:
        """The weighted sum of each column."""
        return np.asarray(self.cells.totals @ self.effects)

    def fitted(self) -> Array:
        """The weighted row for each cell."""
        first, second = self.cells.indicators()
        return np.asarray(
            first @ self.effects[: first.shape[1]] + second @ self.effects[first.shape[1] :]
        )

    def recoded(self, places: Sequence[Array], shape: tuple[int, int]) -> "Levels":
        """The same, with each category's levels at these places among more."""
        (first, second), weights = self.cells.filled()
        effects = np.zeros((sum(shape), self.effects.shape[1]))
        effects[np.append(places[0], shape[0] + places[1])] = self.effects
        crossing = Crossing([places[0][first], places[1][second]], shape)
        return Levels(Cells.of(crossing, weights), effects)

    def joined(self, other: "Levels") -> tuple[Array, "Levels"]:
        """The factor of what common effects leave of both's cells, and those effects."""
        mine, my_weights = self.cells.filled()
        theirs, their_weights = other.cells.filled()
        first, count = self.cells.shape[0], len(self.effects)
        both = np.vstack([self.effects, other.effects]).T.copy()
        places = [np.append(mine[0], count + theirs[0]), np.append(mine[1], count + theirs[1])]

        def fill(part: slice, out: Array) -> None:
            np.add(both[:, places[0][part]], both[:, first + places[1][part]], out=out)

        codes = [np.append(*pair) for pair in zip(mine, theirs, strict=True)]
        weights = np.append(my_weights, their_weights)
        return split_by_level(fill, len(both), Crossing(codes, self.cells.shape), weights)


def split_by_level(
    fill: Fill, width: int, crossing: Crossing, weights: Array | None
) -> tuple[Array, Levels]:
    """The factor of the residuals and the effects, for the unweighted rows that `fill` writes."""
    codes, shape = crossing
    cells, rows = Cells.of(crossing, weights), len(codes[0])
    parts = list(slices(rows, max(block_rows(width), min(4 * shape[0], 4_000_000 // width))))

    def residuals(effects: Array | None, part: slice, out: Array) -> Array:
        """Those of all the columns but the constant, which has none."""
        fill(part, out)
        if effects is not None:
            for own, of_levels in zip(codes, np.split(effects, [shape[0]]), strict=True):
                out[1:] -= of_levels.take(own[part], axis=0).T
        return out[1:]

    def sums_left(effects: Array | None) -> Array:
        sums = np.zeros((width - 1, sum(shape)))
        for part in parts:
            block = residuals(effects, part, np.empty((width, part.stop - part.start)))
            if weights is not None:
                block *= weights[part]
            for own, totals in zip(codes, np.split(sums, [shape[0]], axis=1), strict=True):
                for total, column in zip(totals, block, strict=True):
                    total += np.bincount(own[part], column, len(total))
        return sums.T

    def factor_left(effects: Array) -> Array:
        def weighted(part: slice, out: Array) -> None:
            out[:] = residuals(effects, part, np.empty((width, out.shape[1])))
            if weights is not None:
                out *= np.sqrt(weights[part])

        return factor_rows(weighted, rows, width - 1)

    return _refined(cells, sums_left, factor_left)


def split_by_indicators(indicators: Sequence[Matrix], rows: Array) -> tuple[Array, Levels]:
    """`split_by_level` for rows that only have the data's Gram matrix, and so are in no one cell.

    Each category's `indicators` are (rows, levels), and `rows` is (rows, columns).
    """
    from scipy.sparse import coo_array, csr_array, hstack

    first, second = map(csr_array, indicators)
    table, rest = coo_array(first.T @ second), rows[:, 1:]
    lengths = [np.sqrt(each.power(2).sum(axis=0)) for each in (first, second)]
    real = table.data > _EMPTY * lengths[0][table.row] * lengths[1][table.col]
    cells = Cells.of(Crossing([table.row[real], table.col[real]], table.shape), table.data[real])
    both = hstack([first, second], format="csr")

    def factor_left(effects: Array) -> Array:
        left = rest - both @ effects
        return factor_rows(fill_from(left), *left.shape)

    return _refined(
        cells,
        lambda effects: dense(both.T @ (rest if effects is None else rest - both @ effects)),
        factor_left,
    )


def _refined(
    cells: Cells, sums_left: Callable[[Array | None], Array], factor_left: Callable[[Array], Array]
) -> tuple[Array, Levels]:
    """Effects are fitted to the residuals again while that may still change them.

    The two functions give the levels' sums and the factor of what some effects leave. None
    stands for no effects.
    """
    effects = step = cells.solve(sums_left(None))
    factor = factor_left(effects)
    for _ in range(_MOST_REFINEMENTS):
        if (squared_norms(factor) >= _EXPLAINED**2 * Levels(cells, step).squares).all():
            break
        step = cells.solve(sums_left(effects))
        effects = effects + step
        factor = factor_left(effects)
    constant = np.repeat([1.0, 0.0], cells.shape)
    return np.pad(factor, ((0, 0), (1, 0))), Levels(cells, np.column_stack([constant, effects]))
