"""The latest readings, and the fan of forecasts that follows them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.data.columns import label_of
from bayeslin.display.plots import marks, style
from bayeslin.display.plots.given import Given
from bayeslin.display.plots.labels import Labels
from bayeslin.display.plots.scaling import check_log, keep_in_view, scale_heights
from bayeslin.display.plots.sketch import Sketch
from bayeslin.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results

_HISTORY = 4  # times the forecast's length
_BANDS = {0.95: style.PALE_BLUE, 0.8: style.MID_BLUE}


def plot_forecast(
    fit: Results,
    ax: Axes,
    given: Given,
    *,
    steps: int | None = None,
    at: Any = None,
    log: str | None = None,
    scale: str | None = None,
    legend: bool = True,
    labels: Labels,
) -> None:
    """The median and the 80% and 95% bands of `forecast(steps, at=at)`, after the latest rows."""
    steps = int(np.clip(fit.rows_used // 5, 3, 200)) if steps is None else steps
    sketch, wanted, shown = Sketch.of(fit, scale), check_log(log, "y").y, given.rows_at_hand(fit)
    ask = partial(fit.forecast, steps, given.data, at=at, scale=sketch.scale)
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
        observed = shown.observed
        rows = np.ones(len(observed.response), bool)
        for name in observed.places.keys() & set(() if at is None else at):
            rows &= np.array(list(map(label_of, observed.places[name]))) == label_of(
                np.ravel(at[name])[0]
            )
        past = (observed.columns | observed.places).get(index.name)
        past = np.arange(1 - rows.sum(), 1) if past is None else past[rows]
        latest = np.argsort(past, kind="stable")[-max(_HISTORY * steps, 50) :]
        past = np.rint(past * 86_400e3).astype("datetime64[ms]") if is_dated else past
        look: dict[str, Any] = {"color": style.INK, "markersize": 3, "linewidth": 0.6}
        readings = sketch.readings(shown)[rows][latest]
        ax.plot(past[latest], readings, ".-", label="data", **look)
        heights = np.append(heights, readings)
    scale_heights(ax, heights, wanted, sketch.name)
    if sketch.scale is not None and shown is not None:
        keep_in_view(ax, heights)
    style.label_axes(ax, labels(index.name or ""), labels(sketch.name))
    if is_dated:
        marks.date_ticks(ax)
    if legend:
        marks.add_legend(ax)
