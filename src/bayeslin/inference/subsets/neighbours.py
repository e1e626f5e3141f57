"""Least squares for a batch of subsets, and for every subset one term away from each."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bayeslin.arrays import Array, Indices, squared_norms
from bayeslin.inference.subsets.space import Space

_RIDGE = 1e-12  # lets a subset with redundant columns be factorised, and scored by its rank
NEW = 1e-9  # the share of a column that must be its own
_ONE_BY_ONE = 48  # columns, from which a call to LAPACK for each subset is quicker


@dataclass(frozen=True)
class Fits:
    """Subsets down the first axis. `indices` are their columns, padded with one that is zero.

    `root` times its transpose is (XᵀX)⁻¹. `inverse` is L⁻¹, which keeps the redundant columns.
    """

    indices: Indices
    estimate: Array
    root: Array
    inverse: Array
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


def _invert_factor(gram: Array) -> bool:
    """Overwrite a C-ordered LLᵀ with L⁻¹. It fails if rounding has outweighed the ridge."""
    factor, failed = lapack.dpotrf(gram.T, overwrite_a=True)
    gram[:] = lapack.dtrtri(factor, overwrite_c=True)[0].T
    return not failed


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
        self.by_width = [
            (terms, starts[terms, None] + np.arange(width))
            for width in np.unique(space.widths)
            if len(terms := np.flatnonzero(space.widths == width)) and width
        ]

    def _inverse_factors(self, indices: Indices, ridge: Array) -> Array:
        """L⁻¹ for each subset's Gram matrix LLᵀ; if small, a row at a time for all at once."""
        size, count = indices.shape
        if size >= _ONE_BY_ONE:
            grams = np.array([self.gram[own].take(own, axis=1) for own in indices.T])
            grams[:, np.arange(size), np.arange(size)] += ridge.T
            if all(map(_invert_factor, grams)):
                return grams
        inverse = np.zeros((size, size, count))
        for row in range(size):
            gram = self.gram.take(indices[: row + 1] * len(self.gram) + indices[row])
            known = inverse[:row, :row]
            along = np.einsum("ijc,jc->ic", known, gram[:-1])
            new = np.maximum(gram[-1] - squared_norms(along), 0) + ridge[row]
            inverse[row, row] = scale = 1 / np.sqrt(new)
            inverse[row, :row] = np.einsum("ijc,ic->jc", known, along * -scale)
        return inverse.transpose(2, 0, 1).copy()

    def fits(self, chosen: Array) -> Fits:
        """Least squares for subsets given as rows of booleans by term."""
        active = chosen[:, self.term_of]
        spare = active.shape[1]
        sizes = active.sum(axis=1)
        filled = np.arange(max(sizes.max(), 1)) < sizes[:, None]
        indices = np.full(filled.shape, spare)
        indices[filled] = np.nonzero(active)[1]
        inverse = self._inverse_factors(indices.T, np.where(filled, _RIDGE, 1.0).T)
        new = filled & (np.einsum("cii->ci", inverse) ** 2 < 1 / NEW)
        root = inverse.transpose(0, 2, 1) * new[:, None, :]
        estimate = (root @ (inverse @ self.along[indices][..., None]))[..., 0]
        residual = self.response - (estimate[:, None, :] @ self.columns[indices])[:, 0]
        rank = self.space.required.rank + new.sum(axis=1)
        return Fits(indices, estimate, root, inverse, residual, rank)

    def around(self, chosen: Array) -> Around:
        """For subsets given as rows of booleans by term."""
        fits = self.fits(chosen)
        indices, estimate, inverse = fits.indices, fits.estimate, fits.inverse
        rank, rss = fits.rank, squared_norms(fits.residual, 1)

        # For a column outside, its parts along the subset; for one inside, its row of the root.
        parts = inverse @ self.gram[indices]
        pulls = fits.residual @ self.columns.T
        each = np.arange(len(chosen))[:, None]
        parts[each, :, indices], pulls[each, indices] = inverse.transpose(0, 2, 1), estimate
        near_rank = np.repeat(rank[:, None], chosen.shape[1], axis=1)
        near_rss = np.repeat(rss[:, None], chosen.shape[1], axis=1)
        own = np.einsum("ckp,ckp->cp", parts, parts)
        for terms, columns in self.by_width:
            inside = chosen[:, terms, None]
            if columns.shape[1] == 1:
                values = np.where(
                    inside, own[:, columns], self.gram.diagonal()[columns] - own[:, columns]
                )
                squares = pulls[:, columns] ** 2
            else:
                block = np.einsum("cktv,cktw->ctvw", parts[:, :, columns], parts[:, :, columns])
                whole = self.gram[columns[:, :, None], columns[:, None, :]]
                values, vectors = np.linalg.eigh(np.where(inside[..., None], block, whole - block))
                squares = np.einsum("ctvw,ctv->ctw", vectors, pulls[:, columns]) ** 2
            counts = np.where(inside, values < 1 / NEW, values > NEW)
            sign = np.where(inside[..., 0], -1, 1)
            near_rank[:, terms] += sign * counts.sum(axis=2)
            near_rss[:, terms] -= sign * (counts * squares / np.maximum(values, NEW)).sum(axis=2)
        return Around(rank, rss, near_rank, np.maximum(near_rss, 0), fits)
