"""Linear and logarithmic axes, and the choice between them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayeslin.arrays import Array
from bayeslin.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DECADES = 100  # the least ratio, among the central 90% of the values, that calls for a log axis
_CROWDED = 0.15  # of a linear axis, within which half of the values then lie
_NEAR_ZERO = 0.01  # of the greatest reading: how far below zero that of a blank may fall
_REACH = 3  # times the range of the data, by which an undone band may stretch a linear axis
_BELOW_DATA = 3  # the ratio by which a band may stretch a log axis downwards


class Wanted(NamedTuple):
    """Whether each axis is to be logarithmic; None leaves that to the data."""

    x: bool | None
    y: bool | None


def check_log(log: object, axes: str = "xy") -> Wanted:
    """The option `log`, for a picture in which only some `axes` can be logarithmic."""
    if log is None:
        return Wanted(None, None)
    if not isinstance(log, str) or log not in ("x", "y", "xy", "none"):
        raise InputError(f"plot: log is {log!r}. Choose 'x', 'y', 'xy' or 'none', or leave it out.")
    if log != "none" and not set(log) <= set(axes):
        raise InputError(
            f"plot: log is {log!r}, and only the {axes} axis of this picture can be logarithmic. "
            f"Choose {axes!r} or 'none'."
        )
    return Wanted("x" in log, "y" in log)


@dataclass(frozen=True)
class Scale:
    """The scale of one axis. A log axis that has to show zero is linear up to its `threshold`."""

    is_log: bool = False
    threshold: float = 0.0

    @classmethod
    def suiting(cls, values: Array, wanted: bool | None, name: str, blanks: bool = False) -> Scale:
        """The scale for an axis of values. With `blanks`, some may be a little below zero."""
        values = values[np.isfinite(values)]
        positive, least = values[values > 0], float(values.min(initial=np.inf))
        is_possible = len(positive) > 0 and least >= (-_NEAR_ZERO * positive.max() if blanks else 0)
        if wanted and not is_possible:
            raise InputError(
                f"plot: {name} goes down to {least:.3g}, so it cannot have a log axis. "
                "Leave that axis out of log=."
            )
        if wanted or (wanted is None and is_possible and _is_crowded(positive)):
            return cls(True, 0.0 if least > 0 else max(float(positive.min()), -least))
        return cls()

    def spaced(self, low: float, high: float, count: int) -> Array:
        """Values that are evenly spread along the axis."""
        if not self.is_log:
            return np.linspace(low, high, count)
        if not self.threshold:
            return np.geomspace(low, high, count)
        ends = np.arcsinh(np.array([low, high]) / self.threshold)
        values = self.threshold * np.sinh(np.linspace(ends[0], ends[1], count))
        values[[0, -1]] = low, high
        return values

    def apply(self, ax: Axes, which: str) -> None:
        """Set this scale on the "x" or the "y" axis."""
        if not self.is_log:
            return
        from bayeslin.display.plots.ticks import log_ticks

        set_scale = ax.set_xscale if which == "x" else ax.set_yscale
        if self.threshold:
            set_scale("symlog", linthresh=self.threshold, linscale=0.6)
        else:
            set_scale("log")
        log_ticks(ax.xaxis if which == "x" else ax.yaxis, self.threshold)


def _is_crowded(positive: Array) -> bool:
    low, high = np.quantile(positive, [0.05, 0.95], method="nearest")
    return bool(
        high >= _DECADES * low * (1 - 1e-9)
        and np.median(positive) - positive.min() < _CROWDED * np.ptp(positive)
    )


def scale_heights(ax: Axes, heights: Array, wanted: bool | None, name: str) -> None:
    """Choose the vertical scale from the heights that must be seen, once any bands are drawn.

    Readings of zero keep the axis linear, unless they may be the blanks of a log horizontal one.
    """
    heights = heights[np.isfinite(heights)]
    has_blanks = bool(wanted) or ax.get_xscale() != "linear"
    if not has_blanks and (heights <= 0).any():
        return
    scale = Scale.suiting(heights, wanted, name, has_blanks)
    if not scale.is_log:
        return
    scale.apply(ax, "y")
    least = float(heights.min())
    floor = least - scale.threshold if scale.threshold else least / _BELOW_DATA
    ends = [np.clip(ax.dataLim.y0, floor, least), max(ax.dataLim.y1, heights.max())]
    if ends[0] < ends[1]:
        ax.set_ylim(*stretched(ax.yaxis, ends, 0.05, 0.05))


def keep_in_view(ax: Axes, heights: Array) -> None:
    """Cut a linear axis short, if a band that grows without bound would flatten these heights."""
    heights = heights[np.isfinite(heights)]
    if ax.get_yscale() != "linear" or not len(heights) or not (reach := _REACH * np.ptp(heights)):
        return
    ends = np.clip(ax.dataLim.intervaly, heights.min() - reach, heights.max() + reach)
    if (ends != ax.dataLim.intervaly).any():
        ends = [min(ends[0], heights.min()), max(ends[1], heights.max())]
        ax.set_ylim(*stretched(ax.yaxis, ends, 0.05, 0.05))


def stretched(axis: Any, ends: Any, below: float, above: float) -> tuple[float, float]:
    """Two ends, moved apart by shares of the distance between them along an axis."""
    transform = axis.get_transform()
    low, high = transform.transform(np.array(ends, float))
    wider = np.array([low - below * (high - low), high + above * (high - low)])
    low, high = transform.inverted().transform(wider)
    return float(low), float(high)
