"""The neighbours of large subsets, from a Gram matrix swept on the columns that most of them share.

Sweeping A = [X y]ᵀ[X y] on some columns leaves -(XᵀX)⁻¹ among them, the coefficients of the other
columns beside that, and the products of residuals in the rest. A subset is reached by sweeping only
the columns in which it differs from the shared ones. Each starts from the same matrix, so rounding
does not build up along a chain.

A sweep on the columns K is A - s·UᵀU - 2s·I_K, where LLᵀ = s·A[K, K] and U = L⁻¹(A - s·I)[K]. The
sign s is 1 for columns that enter, and -1 for those that leave.
"""

from itertools import groupby

import numpy as np
from scipy.linalg import blas, lapack

from bayeslin.arrays import Array, Indices, squared_norms
from bayeslin.inference.subsets.neighbours import NEW, Around, Neighbours, true_first
from bayeslin.inference.subsets.space import Space

_MANY_COLUMNS = 30  # with fewer, it is about as quick to factorise every subset afresh
_MOST_KEPT = 256  # sweeps of columns that leave
_LEAST_RSS = 1e-5  # as a share of the total; a sweep finds it by subtraction
_MOST_INFLATION = 1e4  # a shared column's variance inflation costs digits when it leaves


def suits_sweeping(space: Space) -> bool:
    """Whether subsets or terms are wide enough to gain, and none fits too well for the digits."""
    total = space.factor[:, -1] @ space.factor[:, -1]
    columns = space.clear_columns + len(space.columns) - len(space.widths)
    return columns >= _MANY_COLUMNS and space.full.rss > _LEAST_RSS * total


class Swept:
    """For subsets like those `chosen`. Its columns are in order of their terms' widths, then y."""

    def __init__(self, neighbours: Neighbours, chosen: Array) -> None:
        self.space = space = neighbours.space
        order = np.argsort(space.widths[neighbours.term_of], kind="stable")
        self.term_of = neighbours.term_of[order]
        self.by_width, start = [], 0
        for width, run in groupby(space.widths[self.term_of]):
            span = slice(start, start + len(list(run)))
            self.by_width.append((self.term_of[span][::width], span))
            start = span.stop
        along, total = neighbours.along[order], neighbours.response @ neighbours.response
        gram = np.block([[neighbours.gram[np.ix_(order, order)], along[:, None]], [along, total]])

        common = np.flatnonzero(chosen.mean(axis=0)[self.term_of] > 0.5)
        common, update = _sweep(gram[common], common, 1)
        common = common[squared_norms(update[:, common]) < _MOST_INFLATION]
        common, update = _sweep(gram[common], common, 1)
        self.matrix = gram - update.T @ update
        self.matrix[common, common] -= 2
        self.shared = np.isin(np.arange(len(order)), common)
        self._leavings: dict[bytes, Array] = {}

    def _leaving(self, out: Array) -> Array:
        """U for the shared columns that are `out`. Few sets of them are, so it is kept."""
        key = out.tobytes()
        if key not in self._leavings:
            if len(self._leavings) == _MOST_KEPT:
                self._leavings.clear()
            columns = out.nonzero()[0]
            self._leavings[key] = _sweep(self.matrix[columns], columns, -1)[1]
        return self._leavings[key]

    def _updates(self, active: Array) -> tuple[Array, Array, Array]:
        """For each subset, the rows of U, their signs, and the columns that end up swept."""
        most = (active != self.shared).sum(axis=1).max()
        updates = np.zeros((len(active), most, len(self.matrix)))
        signs, basis = np.ones((len(active), most, 1)), active & self.shared
        for each, (out, new) in enumerate(zip(self.shared & ~basis, active & ~basis, strict=True)):
            back, entering = self._leaving(out), new.nonzero()[0]
            rows = self.matrix[entering] + back[:, entering].T @ back
            entering, forth = _sweep(rows, entering, 1)
            split = len(back)
            updates[each, :split], updates[each, split : split + len(forth)] = back, forth
            signs[each, :split], basis[each, entering] = -1, True
        return updates, signs, basis

    def around(self, chosen: Array) -> Around:
        """For subsets given as rows of booleans by term."""
        active, count = chosen[:, self.term_of], len(chosen)
        updates, signs, basis = self._updates(active)
        signed = updates * signs
        shift = 2.0 * self.shared - 2.0 * basis

        # The rows of the response, and of the columns that are in a subset but add nothing to it.
        redundant = active & ~basis
        spares, is_spare = true_first(redundant)
        wanted = np.column_stack([np.full(count, -1), spares])
        rows = self.matrix[wanted] - signed[np.arange(count)[:, None], :, wanted] @ updates
        rank, rss = self.space.required.rank + basis.sum(axis=1), rows[:, 0, -1]
        rows = rows[..., :-1]
        # Such a column may stand in for a column of another term, should that term leave.
        is_other = self.term_of[spares, None] != self.term_of
        rows[:, 1:] *= is_spare[..., None] & basis[:, None] & is_other

        around = Around.unchanged(rank, rss, chosen.shape[1])
        for terms, span in self.by_width:
            columns = np.arange(span.start, span.stop).reshape(len(terms), -1)
            width, sign = columns.shape[1], np.where(chosen[:, terms], -1, 1)
            left, right = (
                each[..., span].reshape(*updates.shape[:2], *columns.shape)
                for each in (signed, updates)
            )
            if width == 1:
                change = np.einsum("cktv,cktw->ctvw", left, right)
            else:
                change = left.transpose(0, 2, 3, 1) @ right.transpose(0, 2, 1, 3)
            blocks = self.matrix[columns[:, :, None], columns[:, None, :]] - change
            blocks[..., np.arange(width), np.arange(width)] += shift[:, columns]
            blocks *= (sign[..., None] * ~redundant[:, columns])[..., None]
            around.flip(terms, chosen[:, terms], blocks, rows[:, :, columns])
        return around


def _sweep(rows: Array, columns: Indices, sign: int) -> tuple[Indices, Array]:
    """Those of some columns that are independent, and U for them, given their `rows` of A."""
    if not len(columns):
        return columns, rows
    factor, pivots, rank, _ = lapack.dpstrf(sign * rows[:, columns], tol=NEW, lower=True)
    if not rank or factor[0, 0] ** 2 <= NEW:  # LAPACK does not hold the first pivot to `tol`
        return columns[:0], rows[:0]
    kept = pivots[:rank] - 1
    columns, rows = columns[kept], rows[kept]
    rows[np.arange(rank), columns] -= sign
    inverse = lapack.dtrtri(factor[:rank, :rank], lower=True)[0]
    return columns, blas.dtrmm(1.0, inverse, rows.T, side=1, lower=1, trans_a=1, overwrite_b=1).T
