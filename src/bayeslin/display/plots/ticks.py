"""Tick labels that keep apart, at whatever size the picture is drawn.

This module imports Matplotlib, so the others import it only as they draw.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedLocator, Locator, LogLocator, NullFormatter, NullLocator

from bayeslin.display.plots.style import size_in_points

_GAP = 0.5  # between labels side by side, in sizes of their type
_LINE = 1.25  # the height of a label, in the same
_SMALLEST_TYPE = 5.0  # points
_FEW_DECADES = 2.5  # within so many, 2 and 5 have labels too


def log_ticks(axis: Any, threshold: float) -> None:
    """Label a log axis in plain numbers, with zero if it is linear below a `threshold`."""
    axis.set_major_locator(_Decades(threshold))
    axis.set_major_formatter(_plain)
    axis.set_minor_formatter(NullFormatter())
    if threshold:
        axis.set_minor_locator(NullLocator())


def _plain(value: float, _: object) -> str:
    words = f"{value:,.10g}" if 1e-4 <= abs(value) < 1e7 else f"{value:g}"
    return words.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-").replace("-", "\u2212")


class _Decades(LogLocator):
    def __init__(self, threshold: float) -> None:
        super().__init__()
        self._threshold = threshold

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low = max(vmin, self._threshold)
        if not 0 < low < vmax:
            return np.zeros(1 if self._threshold else 0)
        decades = math.log10(vmax / low)
        subs = range(1, 10) if decades < 0.7 else (1, 2, 5) if decades < _FEW_DECADES else (1,)
        ticks = LogLocator(subs=subs, numticks=12).tick_values(low, vmax)
        if not self._threshold:
            return ticks
        return np.array([0, *(tick for tick in ticks if tick > 0.7 * self._threshold)])

    def nonsingular(self, vmin: float, vmax: float) -> tuple[float, float]:
        return (Locator if self._threshold else LogLocator).nonsingular(self, vmin, vmax)

    def view_limits(self, vmin: float, vmax: float) -> tuple[float, float]:
        return self.nonsingular(vmin, vmax)


def keep_apart(ax: Axes) -> None:
    """Turn or shrink names that lack room, and from then on leave out any labels that collide."""
    for each in (ax, *ax.child_axes):
        for axis in (each.xaxis, each.yaxis):
            locator = axis.get_major_locator()
            if isinstance(locator, _Apart | NullLocator):
                continue
            if isinstance(locator, FixedLocator) and (each is ax or axis is each.yaxis):
                _make_room(axis)
            axis.set_major_locator(_Apart(locator))


def _make_room(axis: Any) -> None:
    if len(labels := axis.get_ticklabels()) < 2:
        return
    is_across, font = axis.axis_name == "x", labels[0].get_fontproperties()
    room = _length(axis) / len(labels)
    size = font.get_size_in_points()
    if not is_across:
        axis.set_tick_params(labelsize=min(size, max(0.9 * room / _LINE, _SMALLEST_TYPE)))
    elif max(_width(label.get_text(), font) for label in labels) + _GAP * size > 0.9 * room:
        for label in labels:
            label.set(rotation=45, ha="right", rotation_mode="anchor", fontsize="small")


def _length(axis: Any) -> float:
    """The length of an axis in points."""
    width, height = size_in_points(axis.axes)
    return width if axis.axis_name == "x" else height


def _width(words: str, font: FontProperties) -> float:
    """The width of a label in points. The font is copied, since a cache key must not change."""
    return _measured(words, font.copy())


@lru_cache(maxsize=4096)
def _measured(words: str, font: FontProperties) -> float:
    lines = filter(None, words.split("\n"))
    sizes = (text_to_path.get_text_width_height_descent(line, font, False) for line in lines)
    return max((float(width) for width, *_ in sizes), default=0.0)


class _Apart(Locator):
    """Every tick of another locator, or every second, third and so on, until their labels fit."""

    def __init__(self, inner: Locator) -> None:
        self._inner = inner

    def __call__(self) -> Sequence[float]:
        axis: Any = self.axis
        every = np.asarray(self._inner(), float)
        low, high = sorted(axis.get_view_interval())
        slack = 1e-10 * (high - low)
        ticks = every[(low - slack <= every) & (every <= high + slack)]
        for step in range(1, len(ticks)):
            if self._have_room(ticks[::step]):
                return list(every if step == 1 else ticks[::step])
        return list(ticks[:1] if len(ticks) > 1 else every)

    def _have_room(self, ticks: Any) -> bool:
        axis: Any = self.axis
        label, is_across = axis.majorTicks[0].label1, axis.axis_name == "x"
        along = axis.get_transform().transform
        gaps = (
            np.abs(np.diff(along(ticks))) * _length(axis) / np.ptp(along(axis.get_view_interval()))
        )
        size = label.get_fontsize()
        if not is_across:
            return bool((gaps >= _LINE * size).all())
        if angle := math.radians(label.get_rotation()):
            return bool((gaps * abs(math.sin(angle)) >= _LINE * size).all())
        words = axis.get_major_formatter().format_ticks(ticks)
        widths = np.array([_width(each, label.get_fontproperties()) for each in words])
        return bool((gaps >= (widths[1:] + widths[:-1]) / 2 + _GAP * size).all())

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        return self._inner.tick_values(vmin, vmax)

    def set_params(self, **options: Any) -> None:
        self._inner.set_params(**options)

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self._inner.nonsingular(v0, v1)

    def view_limits(self, vmin: float, vmax: float) -> tuple[float, float]:
        return self._inner.view_limits(vmin, vmax)
