"""The neighbours of subsets whose columns are nearly dependent, from the columns themselves.

A Gram matrix holds half the digits, so it takes a column for redundant when little of it is its
own. Yet that little may be what matters, as with the times at which something starts and ends.
Orthogonalising the columns costs several times as much, and so is done once `Audit` shows the need.
"""

import numpy as np

from bayeslin.arrays import Array, Indices, squared_norms
from bayeslin.inference.subsets.neighbours import Around, Fits, Neighbours, true_first
from bayeslin.inference.subsets.space import Space
from bayeslin.summary.span import Span

_SPARE_ROWS = 3  # with fewer left over, chance alone makes some columns nearly dependent
_SAME_ROOT = 1e-13  # the sine between rows of a root that is only rounding


class NearlyDependentError(Exception):
    """A Gram matrix has lost a direction that the columns have."""


class Audit:
    """Checks a term that is said to bring redundant columns, beside the fewest terms so far."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.fewest = np.full(len(space.widths), np.inf)

    def check(self, chosen: Array, around: Around) -> None:
        """Raise `NearlyDependentError` if a neighbour has a higher rank than was found."""
        space, problem = self.space, self.space.required.problem
        most = np.minimum(around.rank[:, None] + space.widths, problem.rows - _SPARE_ROWS)
        is_short = ~chosen & (around.near_rank < most)
        if not is_short.any():
            return
        sizes = np.where(is_short, chosen.sum(axis=1, keepdims=True), np.inf)
        for term in np.flatnonzero(sizes.min(axis=0) < self.fewest / 2):
            subset = sizes[:, term].argmin()
            self.fewest[term] = sizes[subset, term]
            larger = chosen[subset] | (np.arange(len(space.widths)) == term)
            if Span(problem, space.columns_of(larger)).rank > around.near_rank[subset, term]:
                raise NearlyDependentError


def _orthonormalised(vectors: Array, tolerances: Array) -> tuple[Array, Array]:
    """Q and T, where Q = T·vectors has orthonormal rows, by Gram-Schmidt done twice.

    `vectors` is (..., count, length), and becomes Q. A row of Q and of T is zero if errors of the
    `tolerances`' lengths in the vectors could account for what is new in it.
    """
    count = vectors.shape[-2]
    inverse = np.zeros((*vectors.shape[:-1], count))
    for row in range(count):
        known, new = vectors[..., :row, :], vectors[..., row, None, :]
        weights = inverse[..., row, None, :]
        weights[..., row] = 1
        for _ in range(2 if row else 0):
            along = new @ known.mT
            new -= along @ known
            weights -= along @ inverse[..., :row, :]
        squares, errors = np.vecdot(new, new), weights * tolerances[..., None, :]
        is_new = squares > np.vecdot(errors, errors)
        scale = (is_new / np.sqrt(np.where(is_new, squares, 1)))[..., None]
        new *= scale
        weights *= scale
    return vectors, inverse


def _outside(basis: Array, vector: Array) -> Array:
    """The part of a vector at right angles to the rows of a basis."""
    along = vector[..., None, :] @ basis.mT
    return np.asarray(vector - (along @ basis)[..., 0, :])


def _rank(inverse: Array) -> Indices:
    return np.asarray(np.count_nonzero(inverse.diagonal(0, -2, -1), axis=-1))


class Orthogonal(Neighbours):
    """Gives what `Neighbours` does, down to the columns' own rounding."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.tolerances = np.zeros(len(self.lengths))
        if len(space.full.redundant):  # otherwise no subset has a redundant column
            self.tolerances[:-1] = space.tolerances / self.lengths[:-1]

    def _fits_and_basis(self, chosen: Array) -> tuple[Fits, Array]:
        indices, _ = self._indices(chosen)
        basis, inverse = _orthonormalised(self.columns[indices], self.tolerances[indices])
        along, independent = basis @ self.response, inverse.diagonal(0, 1, 2) > 0
        fits = Fits(
            indices,
            estimate=np.vecdot(inverse.mT, along[:, None]),
            root=inverse.mT,
            independent=independent,
            residual=_outside(basis, self.response),
            rank=self.space.required.rank + independent.sum(axis=1),
        )
        return fits, basis

    def fits(self, chosen: Array) -> Fits:
        """Least squares for subsets given as rows of booleans by term."""
        return self._fits_and_basis(chosen)[0]

    def around(self, chosen: Array) -> Around:
        """For subsets given as rows of booleans by term."""
        fits, basis = self._fits_and_basis(chosen)
        around = Around.unchanged(fits.rank, squared_norms(fits.residual, 1), chosen.shape[1], fits)
        parts = self.columns @ basis.mT
        residuals = parts @ basis
        self._enter(around, fits, parts, np.subtract(self.columns, residuals, out=residuals))
        self._leave(around, fits, parts, basis @ self.response, chosen)
        return around

    def _enter(self, around: Around, fits: Fits, parts: Array, residuals: Array) -> None:
        """Fill in every term as if it were outside. It brings the span of its `residuals`."""
        inherited = parts @ (fits.root.mT * self.tolerances[fits.indices][:, None])
        tolerances = np.sqrt(self.tolerances**2 + np.vecdot(inherited, inherited))
        for terms, columns in self.by_width:
            gained, inverse = _orthonormalised(residuals.take(columns, 1), tolerances[:, columns])
            along = np.vecdot(gained, fits.residual[:, None, None])
            around.near_rank[:, terms] += _rank(inverse)
            around.near_rss[:, terms] = np.maximum(around.rss[:, None] - np.vecdot(along, along), 0)

    def _leave(
        self, around: Around, fits: Fits, parts: Array, fitted: Array, chosen: Array
    ) -> None:
        """Fill in the terms that are inside. Vectors are in each subset's orthonormal coordinates.

        A term's rows of the root span what it alone explains, which is lost but for what the
        redundant columns of other terms can make good.
        """
        each, term_of = np.arange(len(chosen))[:, None], np.append(self.term_of, -1)
        roots = np.zeros_like(parts)
        roots[each, fits.indices] = fits.root
        positions, is_spare = true_first(~fits.independent & (term_of[fits.indices] >= 0))
        spares = np.take_along_axis(fits.indices, positions, 1)
        for terms, columns in self.by_width:
            subsets, inside = np.nonzero(chosen[:, terms])
            own, spare = roots[subsets[:, None], columns[inside]], spares[subsets]
            lost, of_lost = _orthonormalised(own, _SAME_ROOT * np.linalg.norm(own, axis=2))
            is_other = is_spare[subsets] & (term_of[spare] != terms[inside, None])
            stand_ins = (parts[subsets[:, None], spare] @ lost.mT) * is_other[..., None]
            kept, of_kept = _orthonormalised(stand_ins, self.tolerances[spare])
            left = _outside(kept, np.vecdot(lost, fitted[subsets, None]))
            cells = subsets, terms[inside]
            around.near_rank[cells] = around.rank[subsets] - _rank(of_lost) + _rank(of_kept)
            around.near_rss[cells] = around.rss[subsets] + np.vecdot(left, left)
