"""A pinned local linear trend at new times: its mean given each column, and its error.

The trend is zero at the first and the last time, and its first slope is a flat coefficient, c.
Many times are answered by a smoother over every row, and a few by a chain over stretches of rows.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices, slices
from bayeslin.caching import cached_property
from bayeslin.numerics.local_trend import Filter, simulated, steps_over
from bayeslin.numerics.trend_chain import Chain

_CELLS = 600_000  # numbers that are worked on together
_LONG = 1000  # rows, below which stretches save nothing
_APART = 12  # the rows for each new time, likewise
_CHAINED = 256  # nodes in one chain, enough to repay its loop over the cuts
_KEPT = 4096  # nodes whose chains are kept for draws


class Variances(NamedTuple):
    """Those of the fitted rows, (rows, nodes or 1); and q₁ and q₂, (nodes,)."""

    of_rows: Array
    of_level: Array
    of_slope: Array


class Series(NamedTuple):
    """The fitted rows, the pin, and any new rows, in order of their `times`, in steps.

    `fitted` and `asked` are the places of the first and the last kind. A new row may share a fitted
    row's place. One beyond the data is placed at the nearer end, and is `beyond` it by some steps.
    """

    times: Array
    fitted: Indices
    pin: int
    asked: Indices
    beyond: Array

    def columns(self, matrix: Array) -> Array:
        """The column of c, and then some of the fitted rows'."""
        out = np.zeros((len(self.times), 1 + matrix.shape[1]), order="F")
        out[:, 0], out[self.fitted, 1:] = self.times / self.times[-1], matrix
        return out

    def filter(self, variances: Variances) -> Filter:
        """The filter that reads the fitted rows, and the pin without error."""
        of_rows, of_level, of_slope = variances
        every = np.full((len(of_level), len(self.times)), np.inf)
        every[:, self.fitted], every[:, self.pin] = of_rows.T, 0.0
        return Filter(np.diff(self.times, prepend=0.0), every, of_level, of_slope)


@dataclass(frozen=True)
class Smoother(ABC):
    """For the new rows of a `series`, whose fitted rows have the columns of a `matrix`."""

    series: Series
    matrix: Array

    @cached_property
    def _columns(self) -> Array:
        return self.series.columns(self.matrix)

    @property
    @abstractmethod
    def nodes_at_once(self) -> int:
        """How many are best asked about together."""

    @abstractmethod
    def _moments(self, variances: Variances, is_slope: bool) -> tuple[Array, Array]:
        """The moments, but for the steps that are taken beyond the data."""

    @abstractmethod
    def errors(
        self, variances: Variances, is_slope: bool, count: int, rng: np.random.Generator
    ) -> Array:
        """Joint draws of the level or the slope less its mean, at one node; (rows, count)."""

    def moments(self, variances: Variances, is_slope: bool) -> tuple[Array, Array]:
        """The level's or the slope's means, (nodes, rows, columns); and variance, (nodes, rows)."""
        means, within = self._moments(variances, is_slope)
        far = np.abs(self.series.beyond)
        steps = steps_over(far, variances.of_level[:, None], variances.of_slope[:, None])
        return means, within + steps[2 if is_slope else 0]

    def _variance(self, of_level: Array, of_slope: Array, is_slope: bool) -> Array:
        """Beyond the data the level starts from a pin, so only the slope's error counts."""
        beyond = self.series.beyond
        return of_slope if is_slope else np.where(beyond, beyond**2 * of_slope, of_level)


class ByRow(Smoother):
    """Kalman's smoother."""

    @property
    def nodes_at_once(self) -> int:
        """Few enough to stay in the cache."""
        return _CELLS // self._columns.size + 1

    def _smoothed(self, filtered: Filter, columns: Array, is_slope: bool) -> tuple[Array, Array]:
        """The means given each column but c's; and c's part in the variance."""
        series = self.series
        levels, slopes, gram = filtered.smoothed(columns, series.asked)
        line = np.full(len(series.asked), 1 / series.times[-1])
        found = slopes
        if not is_slope:
            found = levels + series.beyond[:, None] * slopes
            line *= series.times[series.asked] + series.beyond
        left = line - found[:, :, 0]
        found = found[:, :, 1:] + left[:, :, None] * (gram[:, 1:] / gram[:, :1])[:, None]
        return found, left**2 / gram[:, :1]

    def _moments(self, variances: Variances, is_slope: bool) -> tuple[Array, Array]:
        filtered = self.series.filter(variances)
        means, of_line = self._smoothed(filtered, self._columns, is_slope)
        return means, of_line + self._variance(*filtered.uncertainty(self.series.asked), is_slope)

    def errors(
        self, variances: Variances, is_slope: bool, count: int, rng: np.random.Generator
    ) -> Array:
        """A simulated wander less its own estimate (Durbin and Koopman, 2002)."""
        series, filtered = self.series, self.series.filter(variances)
        wanted = np.append(series.times, series.times[series.asked] + series.beyond)
        times, which = np.unique(wanted, return_inverse=True)
        sds = np.sqrt(np.where(np.isinf(filtered.variances), 0, filtered.variances)).T
        out, known = np.empty((len(series.asked), count)), len(series.times)
        for part in slices(count, _CELLS // len(times) + 1):
            size = part.stop - part.start
            levels, slopes = simulated(times, variances.of_level, variances.of_slope, size, rng)
            levels = (levels - levels[which[0]])[which]
            read = levels[:known] + sds * rng.standard_normal((known, size))
            columns = np.column_stack([series.times / series.times[-1], read])
            out[:, part] = slopes[which[known:]] if is_slope else levels[known:]
            out[:, part] -= self._smoothed(filtered, columns, is_slope)[0][0]
        return out


@dataclass(frozen=True)
class ByStretch(Smoother):
    """A chain over stretches of rows. Draws take up the chains that the moments made."""

    _chains: dict[tuple[float, ...], tuple[Chain, int]] = field(default_factory=dict)

    @property
    def nodes_at_once(self) -> int:
        """Many, unless the chain is very long or wide."""
        cuts = len(self.series.asked) + int(len(self.series.times) ** 0.5)
        return min(_CHAINED, 4 * _CELLS // (cuts * (self.matrix.shape[1] + 8)) + 1)

    @staticmethod
    def _keys(variances: Variances) -> list[tuple[float, ...]]:
        of_rows = [hash(each.tobytes()) for each in variances.of_rows.T]
        of_rows *= len(variances.of_level) // len(of_rows)
        return list(zip(of_rows, *variances[1:], strict=True))

    def _chain(self, variances: Variances) -> Chain:
        series = self.series
        every = np.full((len(series.times), variances.of_rows.shape[1]), np.inf)
        every[series.fitted] = variances.of_rows
        gaps = np.diff(series.times, prepend=0.0)
        chain = Chain.at(series.asked, gaps, every, self._columns[:, 1:], variances[1:])
        if len(self._chains) > _KEPT:
            self._chains.clear()
        self._chains.update({key: (chain, node) for node, key in enumerate(self._keys(variances))})
        return chain

    def _moments(self, variances: Variances, is_slope: bool) -> tuple[Array, Array]:
        chain = self._chain(variances)
        levels, slopes = chain.means.transpose(2, 1, 0, 3)
        means = slopes if is_slope else levels + self.series.beyond[:, None] * slopes
        of_level, of_slope = chain.variances.T
        return means, self._variance(of_level, of_slope, is_slope)

    def errors(
        self, variances: Variances, is_slope: bool, count: int, rng: np.random.Generator
    ) -> Array:
        """The chain's, with a wander of its own outward from each end of the data."""
        chain, node = self._chains.get(self._keys(variances)[0]) or (self._chain(variances), 0)
        beyond = self.series.beyond
        levels, slopes = chain.errors(node, count, rng).swapaxes(0, 1)
        found = slopes if is_slope else levels + beyond[:, None] * slopes
        for side in (-1, 1):
            if (outside := side * beyond > 0).any():
                far, which = np.unique(np.append(0, side * beyond[outside]), return_inverse=True)
                rises, turns = simulated(far, variances.of_level, variances.of_slope, count, rng)
                found[outside] += (side * turns if is_slope else rises)[which[1:]]
        return np.asarray(found)


def smoother_for(series: Series, matrix: Array) -> Smoother:
    """Whichever is quicker."""
    if len(series.fitted) < max(_LONG, _APART * len(series.asked)):
        return ByRow(series, matrix)
    return ByStretch(series, matrix)
