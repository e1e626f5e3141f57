"""A costly smooth function at very many points, from its values at a few."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from bayeslin.arrays import Array

_DEGREE = 15


def interpolated(exact: Callable[[Array], tuple[Array, Array]], x: Array, edges: Array) -> Array:
    """A function at each x, by Chebyshev series on pieces that are halved until they converge.

    `exact` gives the function and the error allowed in it. Pieces with too few points to be
    worth a series are worked out exactly.
    """
    nodes = chebyshev.chebpts1(_DEGREE + 1)
    to_series = np.linalg.inv(chebyshev.chebvander(nodes, _DEGREE)).T
    order = np.argsort(x)
    ordered, values = x[order], np.empty(len(x))
    left, right = edges[:-1], edges[1:]
    first = np.append(0, np.searchsorted(ordered, edges[1:-1]))
    last = np.append(first[1:], len(x))
    direct = np.zeros(len(x), bool)
    while len(left):
        few = (last - first <= 2 * len(nodes)) | (right - left <= 1e3 * np.spacing(np.abs(left)))
        for start, stop in zip(first[few], last[few], strict=True):
            direct[start:stop] = True
        left, right, first, last = left[~few], right[~few], first[~few], last[~few]
        if not len(left):
            break
        middle, half = (left + right) / 2, (right - left) / 2
        heights, allowed = exact((middle[:, None] + half[:, None] * nodes).ravel())
        series = heights.reshape(len(left), -1) @ to_series
        good = np.abs(series[:, -2:]).sum(axis=1) <= allowed.reshape(len(left), -1).min(axis=1)
        for piece in np.flatnonzero(good):
            rows = slice(first[piece], last[piece])
            values[rows] = chebyshev.chebval(
                (ordered[rows] - middle[piece]) / half[piece], series[piece]
            )
        split = np.searchsorted(ordered, middle[~good])
        left, right = np.append(left[~good], middle[~good]), np.append(middle[~good], right[~good])
        first, last = np.append(first[~good], split), np.append(split, last[~good])
    if direct.any():
        distinct, which = np.unique(ordered[direct], return_inverse=True)
        values[direct] = exact(distinct)[0][which]
    result = np.empty(len(x))
    result[order] = values
    return result
