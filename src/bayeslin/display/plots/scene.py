"""What pictures along a predictor share: the axes' scales, the rows, the labels and the caption."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.display.plots import marks, style
from bayeslin.display.plots.given import Shown
from bayeslin.display.plots.legends import add_legend
from bayeslin.display.plots.reference import Reference
from bayeslin.display.plots.scaling import check_log, keep_in_view, scale_heights
from bayeslin.display.plots.sketch import Sketch
from bayeslin.display.plots.transect import Transect
from bayeslin.display.plots.view import View

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Scene:
    """A picture along one predictor. Call `set`, draw the curves, and then call `finish`."""

    ax: Axes
    view: View
    sketch: Sketch
    transect: Transect
    others: Reference
    shown: Shown | None
    window: Array | None
    log_y: bool | None

    @classmethod
    def set(cls, ax: Axes, sketch: Sketch, transect: Transect, view: View, limits: Any) -> Scene:
        """Choose the horizontal scale. The scene's own `transect` is spaced to suit it."""
        shown, wanted = view.given.rows_at_hand(sketch.fit), check_log(view.log)
        transect = transect.within(limits, shown, wanted.x)
        transect.scale.apply(ax, "x")
        window = None if limits is None else transect.grid(limits)[[0, -1]]
        return cls(ax, view, sketch, transect, transect.reference(), shown, window, wanted.y)

    def is_inside(self, positions: Array) -> Array:
        """Which positions are within the window; rows beyond would stretch the vertical axis."""
        low, high = (-np.inf, np.inf) if self.window is None else self.window
        return (low <= positions) & (positions <= high)

    def finish(self, curve: Array, baseline: float = np.nan) -> None:
        """Add the data, less any `baseline`, the labels and the legend to the drawn `curve`."""
        if self.shown is None or not self._draw_rows(self.shown, curve, baseline):
            self.frame(np.empty(0), curve)
        self.label()
        if self.transect.holds_others:
            lacking = "no curve: the data cannot vary this apart from the other predictors"
            notes = [lacking] if np.isnan(curve).all() else self.others.caveats()
            style.add_note(self.ax, "; ".join(notes))
        if self.view.legend:
            add_legend(self.ax)

    def frame(self, heights: Array, curve: Array) -> None:
        """Give the vertical axis a scale that suits the rows' `heights`, or else the `curve`."""
        scale_heights(self.ax, heights if len(heights) else curve, self.log_y, self.sketch.name)
        if self.sketch.scale is not None and len(heights):
            keep_in_view(self.ax, heights if self.window is None else np.append(heights, curve))

    def label(self) -> None:
        """Name the axes, and give the horizontal one its range and its ticks."""
        labels = self.view.labels
        style.label_axes(self.ax, labels(self.transect.label), labels(self.sketch.name))
        if self.window is not None:
            self.ax.set_xlim(*self.transect.coordinates(self.window))
        marks.set_ticks(self.ax, self.transect)

    def _draw_rows(self, shown: Shown, curve: Array, baseline: float) -> bool:
        """Draw the rows within the window, and say whether there were any."""
        transect, sketch = self.transect, self.sketch
        positions = transect.positions(shown.observed.columns)
        if not (inside := self.is_inside(positions)).any():
            return False
        left, heights, label = shown.observed.response, sketch.readings(shown), "data"
        if transect.holds_others:
            moved = sketch.moved(shown, self.others, transect.rows(positions))
            if moved is not None:
                left, heights, label = moved, sketch.undone(moved), "partial residuals"
        bars, weights = sketch.error_bars(shown, left), shown.observed.weights
        if not np.isnan(baseline):
            heights, label = heights - baseline, "partial residuals"
        if not transect.is_smooth:
            positions = marks.jittered(positions)
        self.frame(heights[inside], curve)
        bars, weights = (None if each is None else each[..., inside] for each in (bars, weights))
        where = transect.coordinates(positions[inside])
        marks.draw_points(self.ax, where, heights[inside], bars, weights, label)
        return True
