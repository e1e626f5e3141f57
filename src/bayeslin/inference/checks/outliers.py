"""Rows that the others contradict, even where several hide one another.

For each size, the set whose removal helps most is sought by exchange, starting from every pair.
A set counts if its gain is significant among all sets of its size (Bonferroni), and each member
is an outlier by itself once the set is out.
"""

import math
from collections.abc import Iterator

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.inference.checks.residuals import Residuals
from bayeslin.model.noise.remedy import OUTLIER_LEVEL

_SUSPECTS = 200
_MOST = 25


def find_outliers(residuals: Residuals, known: bool) -> tuple[Indices, Array]:
    """The outliers, and the residuals once they are left out (zero for themselves).

    The noise level is taken as quoted if `known`, and from the other rows if not.
    """
    from scipy.special import chdtrc, fdtrc, stdtrit

    values, count, dof = residuals.values, len(residuals.values), residuals.dof
    sizes = np.abs(residuals.standardised)
    suspects = np.argpartition(-sizes, min(_SUSPECTS, count - 1))[:_SUSPECTS]
    left, own = np.eye(len(suspects)) - residuals.hat(suspects), values[suspects]
    total, found, most = (
        residuals.total,
        np.arange(0),
        min(_MOST, int(dof / (2 if known else 3))),
    )
    cleaned = values
    for chosen in _best_sets(left, own, most):
        size, inverse = len(chosen), np.linalg.inv(left[np.ix_(chosen, chosen)])
        shifts = inverse @ own[chosen]
        gain, spare = float(shifts @ own[chosen]), dof - size
        rest = max(total - gain, np.sum((own - left[:, chosen] @ shifts) ** 2), 1e-14 * total)
        variance = 1.0 if known else rest / (spare + residuals.pooled)
        chance = chdtrc(size, gain) if known else fdtrc(size, spare, gain / size / variance)
        sets = math.lgamma(count + 1) - math.lgamma(size + 1) - math.lgamma(count - size + 1)
        limit = -stdtrit(1e18 if known else spare, OUTLIER_LEVEL / (2 * count))
        alone = shifts**2 > limit**2 * variance * inverse.diagonal()
        if alone.all() and math.log(chance + 1e-300) + sets < math.log(
            OUTLIER_LEVEL / size**2 / 1.6
        ):
            found, cleaned = suspects[chosen], values.copy()
            cleaned[suspects] -= left[:, chosen] @ shifts
    if len(found) == _MOST:  # with so many, masking no longer matters
        typical = 1.0 if known else 1.4826 * np.median(sizes)
        found = np.union1d(
            found, np.flatnonzero(sizes > -typical * stdtrit(dof, OUTLIER_LEVEL / (2 * count)))
        )
        cleaned[found] = 0
    return np.sort(found), cleaned


def _gains(left: Array, own: Array, chosen: list[int]) -> Array:
    """What removing each other row gains, once the chosen are out."""
    pull = np.linalg.solve(left[np.ix_(chosen, chosen)], left[chosen])
    room = left.diagonal() - np.einsum("ij,ij->j", pull, left[chosen])
    return np.where(room > 1e-6, (own - own[chosen] @ pull) ** 2 / np.maximum(room, 1e-6), -1.0)


def _best_sets(left: Array, own: Array, most: int) -> Iterator[list[int]]:
    chosen: list[int] = []
    for size in range(1, most + 1):
        gains = _gains(left, own, chosen)
        if gains.max() <= 0 or (size > 6 and gains.max() < 1e-3 * (own @ own) / len(own)):
            return
        chosen = [*chosen, int(gains.argmax())]
        if size == 2:
            room = np.outer(left.diagonal(), left.diagonal()) - left**2
            squares = np.outer(own**2, left.diagonal())
            pairs = (squares + squares.T - 2 * left * np.outer(own, own)) / np.where(
                room > 1e-6, room, np.inf
            )
            chosen = [int(index) for index in np.unravel_index(pairs.argmax(), pairs.shape)]
        for _ in range(2 * size if 2 < size <= 6 else 0):
            chosen = [*chosen[1:], int(_gains(left, own, chosen[1:]).argmax())]
        yield chosen
