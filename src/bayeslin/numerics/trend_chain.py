"""The smoothed level and slope of a long series at a few times, for many variances at once.

The model is that of `local_trend`, with the first slope flat and the last level pinned at zero.
The rows are cut into stretches at those times. Given the state x at its start, a stretch's rows
have the log likelihood ηᵀx - xᵀJx/2, and leave the state at its end as N(Ax + b, C). Only b and η
depend on the readings, and are sums of them, so stretches with the same gaps and variances share
all their recursions. Given every row, the states at the cuts are a Markov chain.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from bayeslin.arrays import Array, Indices, slices
from bayeslin.numerics.local_trend import predicted, steps_over, updated

_CELLS = 16_000  # stretches times nodes that stay in the cache


class _Stretch(NamedTuple):
    """A, C and J, (nodes, 2, 2); and b and η, (nodes, 2, columns)."""

    transition: Array
    covariance: Array
    information: Array
    offset: Array
    pull: Array


def _cuts(asked: Indices, rows: int) -> Indices:
    """The rows before each cut, from none to all. Stretches are about equal, and at most √rows."""
    needed = np.unique(np.concatenate([[0], asked + 1, [rows]]))
    longest = min(math.isqrt(rows), rows // (len(needed) - 1)) + 2
    each = map(np.arange, needed[:-1], needed[1:], [longest] * len(needed))
    return np.concatenate([*each, [rows]])


def _recursions(gaps: Array, variances: Array, of_level: Array, of_slope: Array) -> list[Array]:
    """A, C, J and the rows' weights in (b, η), for stretches side by side.

    The gaps are (rows, stretches, 1), and the variances broadcast to (rows, stretches, nodes).
    The weights are (stretches, rows, 4, nodes).
    """
    shape = (gaps.shape[1], len(of_level))
    zeros = np.zeros(shape)
    state, information = (zeros, zeros, zeros), np.zeros((2, 2, *shape))
    level, slope = transition = np.eye(2)[:, :, None, None] + zeros
    history = []
    for gap, variance in zip(gaps, variances, strict=True):
        state = predicted(state, gap, steps_over(gap, of_level, of_slope))
        level += gap * slope
        precision = 1 / (state[0] + variance)
        scaled = level * precision
        information += scaled[:, None] * level
        slope -= state[1] * scaled
        level -= state[0] * scaled
        history.append((scaled, state[0] * precision, state[1] * precision))
        state = updated(state, variance)

    # The filter's adjoint: how (b, η) move with the filtered level and slope, from the last row.
    by_level, by_slope = np.eye(2, 4)[:, :, None, None] + zeros
    weights = np.empty((shape[0], len(gaps), 4, shape[1]))
    for row in reversed(range(len(gaps))):
        scaled, level_gain, slope_gain = history.pop()
        weight = level_gain * by_level + slope_gain * by_slope
        weight[2:] += scaled
        by_level -= weight
        by_slope += gaps[row] * by_level
        weights[:, row] = weight.swapaxes(0, 1)
    matrices = transition, np.array([state[:2], state[1:]]), information
    return [*(each.transpose(2, 3, 0, 1).copy() for each in matrices), weights]


def _stretches(
    cuts: Indices, gaps: Array, variances: Array, columns: Array, scales: tuple[Array, Array]
) -> list[_Stretch]:
    """Those between the cuts. The variances are (rows, nodes or 1)."""
    alike: dict[bytes, list[slice]] = {}
    for rows in map(slice, cuts[:-1], cuts[1:]):
        alike.setdefault(gaps[rows].tobytes() + variances[rows].tobytes(), []).append(rows)
    kinds = list(alike.values())
    longest = np.diff(cuts).max()
    nodes = len(scales[0])
    found = {}
    for some in (kinds[part] for part in slices(len(kinds), _CELLS // nodes + 1)):
        own_gaps = np.zeros((longest, len(some), 1))
        own_variances = np.full((longest, len(some), variances.shape[1]), np.inf)
        for index, (rows, *_) in enumerate(some):
            own_gaps[: rows.stop - rows.start, index, 0] = gaps[rows]
            own_variances[: rows.stop - rows.start, index] = variances[rows]
        each = _recursions(own_gaps, own_variances, *scales)
        for kind, transition, covariance, information, weights in zip(some, *each, strict=True):
            for rows in kind:
                sums = weights[: rows.stop - rows.start].reshape(-1, 4 * nodes).T @ columns[rows]
                offset, pull = sums.reshape(2, 2, nodes, -1).swapaxes(1, 2)
                found[rows.start] = _Stretch(transition, covariance, information, offset, pull)
    return [found[start] for start in cuts[:-1]]


def _inverse(matrices: Array) -> Array:
    (a, b), (c, d) = matrices.transpose(1, 2, 0)
    return np.ascontiguousarray((np.array([[d, -b], [-c, a]]) / (a * d - b * c)).transpose(2, 0, 1))


@dataclass(frozen=True)
class Chain:
    """The states, a level and a slope, at some rows.

    `means` are (rows, nodes, 2, columns), and `variances` (rows, nodes, 2). Before the pin, the
    error at each cut is its `transitions` times that at the one before, plus an independent step
    with the covariance `steps`. The rows are the cuts `asked`, and the pin takes from each its
    `gains` times the last level.
    """

    means: Array
    variances: Array
    transitions: Array
    steps: Array
    gains: Array
    asked: Indices

    @classmethod
    def at(
        cls,
        rows: Indices,
        gaps: Array,
        variances: Array,
        columns: Array,
        scales: tuple[Array, Array],
    ) -> "Chain":
        """Given each of the `columns` as readings, and q₁ and q₂.

        The readings' variances are (rows, nodes or 1), and may be infinite.
        """
        cuts, nodes = _cuts(rows, len(gaps)), len(scales[0])
        transitions, steps = np.zeros((2, len(cuts), nodes, 2, 2))
        means = np.zeros((len(cuts), nodes, 2, columns.shape[1]))
        reach = np.zeros((len(cuts), nodes, 2, 1))  # how the last level moves with each state
        reach[-1, :, 0] = 1

        # Back from the end, with J and η for all the later rows.
        information, pull = np.zeros((nodes, 2, 2)), np.zeros(means.shape[1:])
        stretches = _stretches(cuts, gaps, variances, columns, scales)
        identity = np.eye(2)
        for cut, own in reversed(list(enumerate(stretches, start=1))):
            left = _inverse(identity + own.covariance @ information)
            transitions[cut], steps[cut] = left @ own.transition, left @ own.covariance
            back, unexplained = transitions[cut].mT, pull - information @ own.offset
            means[cut] = own.offset + steps[cut] @ unexplained
            pull = own.pull + back @ unexplained
            information = own.information + back @ information @ own.transition
            reach[cut - 1] = back @ reach[cut]

        # On from the start, where the level is zero and the slope is flat.
        steps[0, :, 1, 1] = 1 / information[:, 1, 1]
        means[0, :, 1] = pull[:, 1] / information[:, 1, 1:]
        covariances = steps.copy()
        for cut, transition in enumerate(transitions[1:], start=1):
            means[cut] += transition @ means[cut - 1]
            covariances[cut] += transition @ covariances[cut - 1] @ transition.mT

        asked = np.searchsorted(cuts, rows + 1)
        with_last = covariances[asked] @ reach[asked]
        gains = with_last / covariances[-1, :, :1, :1]
        pinned = np.diagonal(covariances[asked], 0, 2, 3) - (gains * with_last)[..., 0]
        means = means[asked] - gains * means[-1, :, :1]
        return cls(means, np.maximum(pinned, 0), transitions, steps, gains, asked)

    def errors(self, node: int, count: int, rng: np.random.Generator) -> Array:
        """Joint draws of the states less their means; (rows, 2, count)."""
        (of_level, across), (_, of_slope) = self.steps[:, node].transpose(1, 2, 0)
        follows = np.divide(across, of_level, out=np.zeros(len(across)), where=of_level > 0)
        kicks = rng.standard_normal((count, len(across), 2))
        kicks *= np.sqrt(np.maximum([of_level, of_slope - follows * across], 0)).T
        kicks[..., 1] += follows * kicks[..., 0]
        band = np.zeros((len(across), 2, 4))
        band[:-1, 0, 2:], band[:-1, 1, 1:3] = -self.transitions[1:, node].transpose(2, 0, 1)
        flat = kicks.reshape(count, -1).T
        flat = lapack.dtbtrs(band.reshape(-1, 4).T, flat, uplo="L", diag="U", overwrite_b=True)[0]
        states = flat.reshape(-1, 2, count)
        return np.asarray(states[self.asked] - self.gains[:, node] * states[-1, 0])
