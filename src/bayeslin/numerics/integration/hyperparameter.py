"""An unknown that is integrated numerically."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias

import numpy as np

from bayeslin.arrays import Array

Theta: TypeAlias = Mapping[str, Array]
"""The value of each hyperparameter at some nodes, by name. Each array is (nodes,)."""

CORE = 4.0  # the coordinate u runs from -CORE to CORE as the value runs from low to high
FARTHEST = 30.0  # of u, where the value is 10¹⁶ ranges away
_FOLD = 0.7  # beyond the core, the distance from it grows e-fold in this much of u


@dataclass(frozen=True)
class Hyperparameter:
    """A real unknown with a prior.

    The rules work in a coordinate u, in which the value is linear from `low` to `high` and runs
    away exponentially beyond them. That draws in the long tails that a scale's posterior has.

    Attributes:
        name: its key in θ, and its row in a fit's `scales`.
        log_prior: the log density of the prior, for an array of values.
        low, high: the range in which every peak of the posterior is likely to lie.
        search: "smooth" for a posterior with a peak or two; "multimodal" for one with many, none
            narrower than `resolution`; "discrete" for the whole numbers from `low` to `high`.
        bounded: whether each of `low` and `high` is a limit that the value cannot pass.
        report: an increasing function that gives the figure which users see.
        in_noise_sds: whether that figure is still to be multiplied by σ.
    """

    name: str
    log_prior: Callable[[Array], Array]
    low: float
    high: float
    _: KW_ONLY
    search: Literal["smooth", "multimodal", "discrete"] = "smooth"
    resolution: float | None = None
    bounded: tuple[bool, bool] = (False, False)
    report: Callable[[Array], Array] = np.positive
    in_noise_sds: bool = False

    @property
    def is_discrete(self) -> bool:
        """Whether it takes whole numbers, each of which owns a cell of unit width in u."""
        return self.search == "discrete"

    def at(self, u: Array) -> tuple[Array, Array]:
        """The values at some coordinates, and the log density of the prior in that coordinate."""
        if self.is_discrete:
            values = np.clip(np.rint(u), self.low, self.high)
            return values, np.where(np.abs(u - values) <= 0.5, self.log_prior(values), -np.inf)
        near = np.minimum(np.maximum(u, -FARTHEST), FARTHEST)
        gain = 2 * math.exp(-CORE / _FOLD)
        stretched = near + gain * _FOLD * np.sinh(near / _FOLD)
        values, log_slope = self._within_limits(stretched)
        log_slope = log_slope + np.log1p(gain * np.cosh(near / _FOLD))
        return values, np.where(near == u, self.log_prior(values) + log_slope, -np.inf)

    def _within_limits(self, w: Array) -> tuple[Array, Array | float]:
        """The values for w on the whole line, and the log of their slope in w."""
        width = self.high - self.low
        if not any(self.bounded):
            unit = width / (2 * CORE)
            return (self.low + self.high) / 2 + unit * w, math.log(unit)
        rising, falling = np.logaddexp(0, w), np.logaddexp(0, -w)
        if all(self.bounded):
            return self.low + width * np.exp(-falling), math.log(width) - rising - falling
        if self.bounded[0]:
            return self.low + width / CORE * rising, math.log(width / CORE) - falling
        return self.high - width / CORE * falling, math.log(width / CORE) - rising

    def coordinate(self, value: float) -> float:
        """The u at which it has about this value."""
        if self.is_discrete:
            return value
        u = np.arange(-3 * CORE, 3 * CORE, 0.05)
        with np.errstate(all="ignore"):
            return float(np.interp(value, self.at(u)[0], u))

    def scan(self, count: int) -> Array:
        """Evenly spaced u across the range: `count` steps, or enough to miss no peak."""
        if self.is_discrete:
            return np.arange(self.low, self.high + 1, dtype=float)
        if self.search == "multimodal":
            peaks = (self.high - self.low) / self.resolution if self.resolution else 32
            count = max(count, math.ceil(peaks * (2 if any(self.bounded) else 1)))
        return np.linspace(-CORE, CORE, count + 1)


def theta_at(hyperparameters: Sequence[Hyperparameter], u: Array) -> tuple[Theta, Array]:
    """θ at some points, (nodes, hyperparameters), and the log prior density of each point."""
    theta, log_prior = {}, np.zeros(len(u))
    for each, coordinates in zip(hyperparameters, u.T, strict=True):
        theta[each.name], own = each.at(coordinates)
        log_prior += own
    return theta, log_prior


def taken(theta: Theta, nodes: Array | slice) -> Theta:
    """θ at some of its nodes."""
    return {name: values[nodes] for name, values in theta.items()}


def node_count(theta: Theta) -> int:
    """The number of nodes. With no hyperparameters there is one."""
    return next(map(len, theta.values()), 1)


def distinct(theta: Theta, names: Sequence[str]) -> tuple[Theta, Array]:
    """The distinct values that some hyperparameters take together, and which one each node has."""
    which = np.zeros(node_count(theta), np.intp)
    if not names:
        return {}, which
    columns = np.array([theta[name] for name in names])
    order = np.lexsort(columns[::-1])
    columns = columns[:, order]
    new = np.append(True, (columns[:, 1:] != columns[:, :-1]).any(axis=0))
    which[order] = np.cumsum(new) - 1
    return dict(zip(names, columns[:, new], strict=True)), which
