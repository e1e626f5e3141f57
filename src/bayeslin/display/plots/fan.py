"""The latest readings, and the fan of forecasts that follows them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.data.columns import label_of
from bayeslin.display.plots import marks, style
from bayeslin.display.plots.legends import add_legend
from bayeslin.display.plots.scaling import check_log, keep_in_view, scale_heights
from bayeslin.display.plots.sketch import Sketch
from bayeslin.display.plots.view import View
from bayeslin.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results
    from bayeslin.results.observed import Observed

_HISTORY = 4  # times the forecast's length
_BANDS = {0.95: style.PALE_BLUE, 0.8: style.MID_BLUE}


def plot_forecast(
    fit: Results, ax: Axes, view: View, *, steps: int | None = None, at: Any = None
) -> None:
    """The median and the 80% and 95% bands of `forecast(steps, at=at)`, after the latest rows."""
    steps = int(np.clip(fit.rows_used // 5, 3, 200)) if steps is None else steps
    sketch, wanted, shown = (
        Sketch.of(fit, view.scale),
        check_log(view.log, "y").y,
        view.given.rows_at_hand(fit),
    )
    ask = partial(fit.forecast, steps, view.given.data, at=at, scale=sketch.scale)
    try:
        forecast = ask()
    except InputError:
        if shown is None or shown.observed.sigma is None:
            raise
        forecast = ask(sigma=float(np.median(shown.observed.sigma)))
    index = forecast.to_frame().index
    is_dated = index.dtype.kind == "M"
    times = index.tz_localize(None).to_numpy() if is_dated else index.to_numpy()
    for level, colour in _BANDS.items():
        ends = forecast.interval(level)
        marks.shade(ax, times, ends, color=colour, label=f"{level:.0%} for a reading")
    heights = forecast.median
    ax.plot(times, heights, color=style.BLUE, linewidth=1.5, label="forecast")
    if shown is not None:
        past, rows = _history(shown.observed, index.name, at, max(_HISTORY * steps, 50))
        if is_dated:
            past = np.rint(past * 86_400e3).astype("datetime64[ms]")
        look: dict[str, Any] = {"color": style.INK, "markersize": 3, "linewidth": 0.6}
        readings = sketch.readings(shown)[rows]
        ax.plot(past, readings, ".-", label="data", **look)
        heights = np.append(heights, readings)
    scale_heights(ax, heights, wanted, sketch.name)
    if sketch.scale is not None and shown is not None:
        keep_in_view(ax, heights)
    style.label_axes(ax, view.labels(index.name or ""), view.labels(sketch.name))
    if is_dated:
        marks.date_ticks(ax)
    if view.legend:
        add_legend(ax)


def _history(observed: Observed, clock: str, at: Any, count: int) -> tuple[Array, Indices]:
    """The times and the indices of the latest `count` rows, in the series that `at` picks.

    Without a column for the `clock`, the times count the rows, up to zero at the last.
    """
    is_own = np.ones(len(observed.response), bool)
    for name in observed.places.keys() & set(() if at is None else at):
        series = np.array([label_of(each) for each in observed.places[name]])
        is_own &= series == label_of(np.ravel(at[name])[0])
    rows = np.flatnonzero(is_own)
    column = (observed.columns | observed.places).get(clock)
    times = np.arange(1 - len(rows), 1) if column is None else column[rows]
    latest = np.argsort(times, kind="stable")[-count:]
    return times[latest], rows[latest]
