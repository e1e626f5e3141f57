"""Subsets as rows of booleans, with a column for each term."""

from collections.abc import Sequence

import numpy as np

from bayeslin.arrays import Array

_RAKINGS = 5
_UNSEEN = 1e-9  # a share of the weight too small to be scaled up


def keys_of(bits: Array) -> Array:
    """One sortable value for each subset, from its row of `np.packbits`."""
    return np.ascontiguousarray(bits).view(f"V{bits.shape[1]}")[:, 0]


def unpacked(bits: Array, terms: int) -> Array:
    """The subsets whose rows of `np.packbits` these are."""
    return np.unpackbits(bits, axis=1, count=terms).astype(bool)


def pruned(chosen: Array, parents: Sequence[Sequence[int]]) -> Array:
    """Without the terms that lack any of their `parents`, which precede them."""
    chosen = chosen.copy()
    for term, own in enumerate(parents):
        if own:
            chosen[:, term] &= chosen[:, own].all(axis=1)
    return chosen


def by_option(values: Array, ids: Sequence[int], count: int) -> Array:
    """Values for one candidate's terms, which are the options `ids`, as values for all `count`."""
    spread = np.zeros((*values.shape[:-1], count), values.dtype)
    spread[..., ids] = values
    return spread


def raked(weights: Array, chosen: Array, inclusion: Array) -> Array:
    """Probabilities for some subsets, scaled term by term until they give that `inclusion`."""
    weights = weights / weights.sum()
    for _ in range(_RAKINGS):
        for held, wanted in zip(chosen.T, inclusion, strict=True):
            found = weights @ held
            if _UNSEEN < found < 1 - _UNSEEN and 0 < wanted < 1:
                weights *= np.where(held, wanted / found, (1 - wanted) / (1 - found))
    return np.asarray(weights / weights.sum())
