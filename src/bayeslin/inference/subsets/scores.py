"""Bayes factors and shrinkage for millions of models, from one table.

With κ = 1/(1 + g), a model that adds k directions, gains G and leaves S has the Bayes factor

    (1 + z/ν)^(ν/2) · E[κ^(k/2) (1 + κz/ν)^(-ν/2)],    z = νG/S,

over the prior of g, or its limit at infinite ν with z = G/σ². The log of the expectation, and the
posterior means of κ and κ², are smooth in log(1 + z), and are tabulated there for each k. With σ
known, the first factor is taken as exp(-S/2σ²), as `GPriorIntegral` takes it.
"""

import math

import numpy as np

from bayeslin.arrays import Array, slices
from bayeslin.inference.conditionals.g_prior import GPriorIntegral
from bayeslin.numerics.distributions.student_t import inflation

_STEP = 0.02  # in log(1 + z)
_LEAST_LOG = -340  # a product of two such factors is still a normal floating-point number
# The cubic through four equally spaced values, in powers of the distance from the second.
_CUBIC = np.linalg.inv(np.vander(np.arange(-1.0, 3.0), increasing=True))


class Scores:
    """For models of up to `most` directions, none of which leaves less than `least`.

    Where g is unknown, each direction earns the `rebate`.
    """

    def __init__(self, rule: GPriorIntegral, most: int, least: float, rebate: float) -> None:
        self.rule, self.most, self.least, self._rebate = rule, most, least, rebate
        self._dof = rule.dof if rule.noise_sd is None else math.inf
        if not rule.scale.is_known:
            reach = math.log1p(float(self._signal(np.array(least))))
            self._cells = int(reach / _STEP) + 2
            self._table = self._tabulate(reach)

    def _signal(self, rss: Array) -> Array:
        """z."""
        gain = np.maximum(self.rule.rss - rss, 0)
        if self.rule.noise_sd is None:
            return gain * self.rule.dof / np.maximum(rss, self.least)
        return gain / self.rule.noise_sd**2

    def _lift(self, z: Array) -> Array:
        """The log of (1 + z/ν)^(ν/2)."""
        return z / 2 if math.isinf(self._dof) else self._dof / 2 * np.log1p(z / self._dof)

    def _tabulate(self, reach: float) -> Array:
        """Cubic coefficients; (function, power, size and cell)."""
        log_g, log_weights = self.rule.scale.nodes(self.most, reach)
        log_kept = -np.logaddexp(0, log_g)
        kept = np.exp(log_kept)
        by_size = np.arange(self.most + 1)[:, None] / 2 * log_kept + log_weights
        signals = np.expm1(_STEP * np.arange(-1, self._cells + 2))
        values = np.empty((3, self.most + 1, len(signals)))
        # The integrand is a product of a function of k and one of z, so the sums are matrix
        # products. Each run of z is scaled by its first, to stay within floating point.
        for part in slices(len(signals), max(4, min(64, 10_000 // (self.most + 1)))):
            by_signal = -self._lift(kept[:, None] * signals[part])
            first = by_size + by_signal[:, 0]
            top = first.max(axis=1, keepdims=True)
            left = np.exp(np.maximum(first - top, _LEAST_LOG))
            right = np.exp(np.maximum(by_signal - by_signal[:, :1], _LEAST_LOG))
            total = left @ right
            values[0, :, part] = np.log(total) + top
            values[1, :, part] = (left * kept) @ right / total
            values[2, :, part] = (left * kept**2) @ right / total
        values[0, 0] = -self._lift(signals)  # with no directions, the Bayes factor is one
        values[0] += self._rebate * np.arange(self.most + 1)[:, None]
        windows = np.lib.stride_tricks.sliding_window_view(values, 4, axis=2)
        return np.einsum("pw,fkcw->fpkc", _CUBIC, windows).reshape(3, 4, -1)

    def __call__(self, sizes: Array, rss: Array, moments: bool = False) -> list[Array]:
        """The log Bayes factors; and if asked, the posterior means of κ and κ²."""
        z = self._signal(rss)
        if self.rule.scale.is_known:
            kept = 1 / (1 + math.exp(self.rule.scale.centre))
            found = [sizes * (math.log(kept) / 2) - self._lift(kept * z)]
            if moments:
                found += [np.full(z.shape, kept), np.full(z.shape, kept**2)]
        else:
            t = np.log1p(z)
            t /= _STEP
            cell = np.minimum(t.astype(np.intp), self._cells - 1)
            t -= cell
            cell += np.minimum(sizes, self.most).astype(np.intp) * self._cells
            found = [_horner(function, cell, t) for function in self._table[: 3 if moments else 1]]
        sd = self.rule.noise_sd
        found[0] += self._lift(z) if sd is None else rss / (-2 * sd**2)
        return found

    def noise(self, rss: Array, kept: Array, kept_squared: Array) -> tuple[Array, Array]:
        """The posterior means of σ² and of (1 - κ)σ²."""
        if self.rule.noise_sd is not None:
            return np.full(rss.shape, self.rule.noise_sd**2), (1 - kept) * self.rule.noise_sd**2
        gain, scale = self.rule.rss - rss, inflation(self._dof) / self._dof
        whole = (rss + gain * kept) * scale
        return whole, whole - (rss * kept + gain * kept_squared) * scale


def _horner(coefficients: Array, cell: Array, t: Array) -> Array:
    total = coefficients[3].take(cell, mode="clip")
    for row in coefficients[2::-1]:
        total *= t
        total += row.take(cell, mode="clip")
    return total
