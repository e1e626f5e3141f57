"""Rows that the others contradict, even where several hide one another.

For each size, the set whose removal helps most is sought by exchange, starting from every pair.
A set counts if its gain is significant among all sets of its size (Bonferroni), and each member
is an outlier by itself once the set is out.
"""

import math
from collections.abc import Iterator

import numpy as np

from bayeslin.arrays import TINY, Array, Indices
from bayeslin.inference.checks.residuals import SELF_FITTED, Residuals
from bayeslin.inference.conditionals.conditional import ROUNDING_SHARE
from bayeslin.model.noise.remedy import OUTLIER_LEVEL
from bayeslin.numerics.distributions.student_t import GAUSSIAN_DOF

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
    total = residuals.total
    most = min(_MOST, int(dof / (2 if known else 3)))
    level = OUTLIER_LEVEL / (2 * count)  # for each tail of each row
    found, cleaned = np.arange(0), values
    for chosen in _best_sets(left, own, most):
        size, inverse = len(chosen), np.linalg.inv(left[np.ix_(chosen, chosen)])
        shifts = inverse @ own[chosen]
        gain, spare = float(shifts @ own[chosen]), dof - size
        rest = max(
            total - gain, np.sum((own - left[:, chosen] @ shifts) ** 2), ROUNDING_SHARE * total
        )
        variance = 1.0 if known else rest / (spare + residuals.pooled)
        chance = chdtrc(size, gain) if known else fdtrc(size, spare, gain / size / variance)
        sets = math.lgamma(count + 1) - math.lgamma(size + 1) - math.lgamma(count - size + 1)
        limit = -stdtrit(GAUSSIAN_DOF if known else spare, level)
        alone = shifts**2 > limit**2 * variance * inverse.diagonal()
        set_level = OUTLIER_LEVEL / size**2 / 1.6  # Σ 1/size² is about 1.6
        if alone.all() and math.log(chance + TINY) + sets < math.log(set_level):
            found, cleaned = suspects[chosen], values.copy()
            cleaned[suspects] -= left[:, chosen] @ shifts
    if len(found) == _MOST:  # with so many, masking no longer matters
        typical = 1.0 if known else 1.4826 * np.median(sizes)
        found = np.union1d(found, np.flatnonzero(sizes > -typical * stdtrit(dof, level)))
        cleaned[found] = 0
    return np.sort(found), cleaned


def _gains(left: Array, own: Array, chosen: list[int]) -> Array:
    """What removing each other row gains, once the chosen are out."""
    pull = np.linalg.solve(left[np.ix_(chosen, chosen)], left[chosen])
    room = left.diagonal() - np.einsum("ij,ij->j", pull, left[chosen])
    return np.where(
        room > SELF_FITTED, (own - own[chosen] @ pull) ** 2 / np.maximum(room, SELF_FITTED), -1.0
    )


def _best_sets(left: Array, own: Array, most: int) -> Iterator[list[int]]:
    """A set of each size with a large rᵀ(I - H)⁻¹r, for `left` = I - H and the residuals `own`."""
    chosen: list[int] = []
    for size in range(1, most + 1):
        gains = _gains(left, own, chosen)
        if gains.max() <= 0 or (size > 6 and gains.max() < 1e-3 * (own @ own) / len(own)):
            return
        chosen = [*chosen, int(gains.argmax())]
        if size == 2:
            room = np.outer(left.diagonal(), left.diagonal()) - left**2
            squares = np.outer(own**2, left.diagonal())
            pairs = squares + squares.T - 2 * left * np.outer(own, own)
            pairs /= np.where(room > SELF_FITTED, room, np.inf)
            chosen = [int(index) for index in np.unravel_index(pairs.argmax(), pairs.shape)]
        for _ in range(2 * size if 2 < size <= 6 else 0):
            chosen = [*chosen[1:], int(_gains(left, own, chosen[1:]).argmax())]
        yield chosen
