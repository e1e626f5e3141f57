"""Least squares for a batch of subsets, and for every subset one term away from each.

As in `Span`, a column that the columns before it can express is redundant, and has no coefficient.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bayeslin.arrays import Array, Indices, squared_norms
from bayeslin.inference.subsets.space import Space

_RIDGE = 1e-12  # lets Cholesky's method pass redundant columns, and so show them all at once
NEW = 1e-7  # the share of a column that must be its own; its square is well above rounding
_ONE_BY_ONE = 48  # columns, from which a call to LAPACK for each subset is quicker


@dataclass(frozen=True)
class Fits:
    """Subsets down the first axis. `indices` are their columns, padded with one that is zero.

    `root` times its transpose is (XᵀX)⁻¹ for the `independent` ones, and zero for the rest.
    """

    indices: Indices
    estimate: Array
    root: Array
    independent: Array
    residual: Array
    rank: Array


@dataclass(frozen=True)
class Around:
    """Subsets down the first axis. `near_rank` and `near_rss` have a column for each term.

    Their `fits` are kept if they were found on the way.
    """

    rank: Array
    rss: Array
    near_rank: Array
    near_rss: Array
    fits: Fits | None = None

    @classmethod
    def unchanged(cls, rank: Array, rss: Array, terms: int, fits: Fits | None = None) -> "Around":
        """With each neighbour the same as its subset, until `flip` fills it in."""
        near_rank, near_rss = (np.repeat(each[:, None], terms, axis=1) for each in (rank, rss))
        return cls(rank, rss, near_rank, near_rss, fits)

    def flip(self, terms: Indices, inside: Array, blocks: Array, beside: Array) -> None:
        """Fill in the neighbours for some terms of one width, which leave if they are `inside`.

        `blocks` is (subsets, terms, width, width), and `beside` (subsets, vectors, terms, width).
        For a term outside, they hold the products of its residuals with themselves and with the
        response. For one inside, they hold its part of (XᵀX)⁻¹, and its coefficients for the
        response and then for each redundant column of another term.
        """
        width, length = blocks.shape[-1], blocks.shape[-1] + beside.shape[1]
        system = np.empty((width, length, *inside.shape))
        system[:, :width] = blocks.transpose(2, 3, 0, 1)
        system[:, width:] = beside.transpose(3, 1, 0, 2)
        directions, squares = _explained(system.reshape(width, length, -1))
        sign = np.where(inside, -1, 1)
        self.near_rank[:, terms] += sign * directions.reshape(sign.shape)
        change = sign * squares.reshape(sign.shape)
        self.near_rss[:, terms] = np.maximum(self.rss[:, None] - change, 0)


def _invert_factor(gram: Array, ridge: float) -> Array:
    """L⁻¹, where LLᵀ is a Gram matrix without its redundant columns, which get zeros.

    Those are struck out of `gram` as they are found. Only the first attempt has the `ridge`.
    """
    size = len(gram)
    diagonal, redundant = gram.ravel()[:: size + 1], np.zeros(size, bool)
    while True:
        trial = gram.copy()
        trial.ravel()[:: size + 1] += ridge
        factor, failed = lapack.dpotrf(trial.T, overwrite_a=True)
        lost = factor.diagonal() ** 2 <= NEW
        if failed:
            lost[failed - 1], lost[failed:] = True, False
        if not ridge:
            if not lost.any():
                break
            lost[lost.argmax() + 1 :] = False  # the later pivots were divided by rounding
        gram[lost], gram[:, lost], diagonal[lost] = 0, 0, 1
        redundant, ridge = redundant | lost, 0.0
    inverse: Array = lapack.dtrtri(factor, overwrite_c=True)[0].T
    inverse[redundant] = 0
    return inverse


class Neighbours:
    """Works on columns scaled to unit length, whose true `lengths` it keeps."""

    def __init__(self, space: Space) -> None:
        self.space = space
        lengths = np.sqrt(squared_norms(space.factor[:, :-1]))
        self.lengths = np.append(np.where(lengths > space.tolerances, lengths, np.inf), np.inf)
        self.columns, self.response = (space.factor / self.lengths).T.copy(), space.factor[:, -1]
        self.gram = self.columns @ self.columns.T
        self.along = self.columns @ self.response
        self.term_of = np.repeat(np.arange(len(space.widths)), space.widths)
        starts = np.cumsum(space.widths) - space.widths
        self.by_width = []  # the terms of each width, and their columns
        for width in np.unique(space.widths[space.widths > 0]):
            terms = np.flatnonzero(space.widths == width)
            self.by_width.append((terms, starts[terms, None] + np.arange(width)))

    def _inverse_factors(self, indices: Indices, sizes: Indices) -> Array:
        """L⁻¹ for each subset's Gram matrix LLᵀ; if small, a row at a time for all at once."""
        count, size = indices.shape
        if size >= _ONE_BY_ONE:
            ridge = _RIDGE if len(self.space.full.redundant) else 0.0
            inverse = np.zeros((count, size, size))
            for each in np.flatnonzero(sizes):
                own = indices[each, : sizes[each]]
                gram = self.gram[own].take(own, axis=1)
                inverse[each, : len(own), : len(own)] = _invert_factor(gram, ridge)
            return inverse
        inverse, indices = np.zeros((size, size, count)), indices.T
        for row in range(size):
            gram = self.gram.take(indices[: row + 1] * len(self.gram) + indices[row])
            known = inverse[:row, :row]
            along = np.einsum("ijc,jc->ic", known, gram[:-1])
            new = gram[-1] - squared_norms(along)
            inverse[row, row] = scale = (new > NEW) / np.sqrt(np.maximum(new, NEW))
            inverse[row, :row] = np.einsum("ijc,ic->jc", known, along * -scale)
        return inverse.transpose(2, 0, 1).copy()

    def _indices(self, chosen: Array) -> tuple[Indices, Indices]:
        """Each subset's columns, padded with the one that is zero, and how many it has."""
        active = chosen[:, self.term_of]
        sizes = active.sum(axis=1)
        filled = np.arange(max(sizes.max(), 1)) < sizes[:, None]
        indices = np.full(filled.shape, len(self.term_of))
        indices[filled] = np.nonzero(active)[1]
        return indices, sizes

    def fits(self, chosen: Array) -> Fits:
        """Least squares for subsets given as rows of booleans by term."""
        indices, sizes = self._indices(chosen)
        inverse = self._inverse_factors(indices, sizes)
        independent, root = inverse.diagonal(0, 1, 2) > 0, inverse.mT
        estimate = (root @ (inverse @ self.along[indices][..., None]))[..., 0]
        fitted = (estimate[:, None, :] @ self.columns[indices])[:, 0]
        rank = self.space.required.rank + independent.sum(axis=1)
        return Fits(indices, estimate, root, independent, self.response - fitted, rank)

    def _stand_ins(self, fits: Fits) -> Array:
        """Each redundant column's coefficients on other terms; (subsets, redundant, columns)."""
        redundant = ~fits.independent & (fits.indices < len(self.term_of))
        positions, is_real = true_first(redundant)
        stand_ins = np.zeros((*positions.shape, len(self.columns)))
        if positions.size:
            columns, each = np.take_along_axis(fits.indices, positions, 1), np.arange(len(is_real))
            products = self.gram[fits.indices[:, :, None], columns[:, None, :]]
            stand_ins[each[:, None], :, fits.indices] = fits.root @ (fits.root.mT @ products)
            term_of = np.append(self.term_of, -1)
            stand_ins *= is_real[..., None] & (term_of[columns, None] != term_of)
        return stand_ins

    def around(self, chosen: Array) -> Around:
        """For subsets given as rows of booleans by term."""
        fits = self.fits(chosen)
        rank, rss = fits.rank, squared_norms(fits.residual, 1)

        # For a column outside, its parts along the subset; for one inside, its row of the root.
        parts = fits.root.mT @ self.gram[fits.indices]
        pulls = fits.residual @ self.columns.T
        each = np.arange(len(chosen))[:, None]
        parts[each, :, fits.indices], pulls[each, fits.indices] = fits.root, fits.estimate
        beside = np.concatenate([pulls[:, None], self._stand_ins(fits)], axis=1)
        own = np.einsum("ckp,ckp->cp", parts, parts)

        around = Around.unchanged(rank, rss, chosen.shape[1], fits)
        for terms, columns in self.by_width:
            inside = chosen[:, terms]
            if columns.shape[1] == 1:
                blocks = own[:, columns, None]
            else:
                blocks = np.einsum("cktv,cktw->ctvw", parts[:, :, columns], parts[:, :, columns])
            whole = self.gram[columns[:, :, None], columns[:, None, :]]
            blocks = np.where(inside[..., None, None], blocks, whole - blocks)
            around.flip(terms, inside, blocks, beside[:, :, columns])
        return around


def true_first(flags: Array) -> tuple[Indices, Array]:
    """The positions of each row's true flags, padded to one length; and which are not padding."""
    positions = np.argsort(~flags, axis=1, kind="stable")[:, : flags.sum(axis=1).max()]
    return positions, np.take_along_axis(flags, positions, axis=1)


def _explained(system: Array) -> tuple[Array, Array]:
    """The rank and the sum of squares that a term alone accounts for; terms along the last axis.

    Each system is [B b C]: the term's block LLᵀ, and its parts of the response and of the columns
    that may stand in for it. The squares are those of L⁻¹b, outside the span of L⁻¹C.
    """
    width, directions = len(system), _eliminate(system)
    squares, stand_ins = squared_norms(system[:, width]), system[:, width + 1 :]
    covered = np.flatnonzero(np.einsum("kjt,kjt->t", stand_ins, stand_ins) > NEW)
    if len(covered):
        solved = np.roll(system[:, width:, covered], -1, axis=1)
        products = np.einsum("kit,kjt->ijt", solved[:, :-1], solved)
        directions[covered] -= _eliminate(products)
        squares[covered] -= squared_norms(products[:, -1])
    return directions, squares


def _eliminate(system: Array) -> Array:
    """Turn each [LLᵀ R] into [Lᵀ L⁻¹R] above the diagonal, with redundant rows zero; the ranks."""
    ranks = np.zeros(system.shape[2], np.intp)
    for index in range(len(system)):
        row = system[index, index:]
        if index:
            row -= np.einsum("kt,kjt->jt", system[:index, index], system[:index, index:])
        new = row[0] > NEW
        row *= new / np.sqrt(np.maximum(row[0], NEW))
        ranks += new
    return ranks
