"""The latest readings, and the fan of forecasts that follows them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.data.columns import label_of
from bayeslin.display.plots import marks, style
from bayeslin.display.plots.given import Given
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
    legend: bool = True,
) -> None:
    """The median and the 80% and 95% bands of `forecast(steps, at=at)`, after the latest rows."""
    steps = int(np.clip(fit.rows_used // 5, 3, 200)) if steps is None else steps
    observed = given.rows_at_hand(fit)
    try:
        forecast = fit.forecast(steps, given.data, at=at)
    except InputError:
        if observed is None or observed.sigma is None:
            raise
        forecast = fit.forecast(steps, given.data, at=at, sigma=float(np.median(observed.sigma)))
    labels = forecast.to_frame().index
    is_dated = labels.dtype.kind == "M"
    times = labels.tz_localize(None).to_numpy() if is_dated else labels.to_numpy()
    for level, colour in _BANDS.items():
        ends = forecast.interval(level)
        ax.fill_between(times, *ends, color=colour, linewidth=0, label=f"{level:.0%} for a reading")
    ax.plot(times, forecast.median, color=style.BLUE, linewidth=1.5, label="forecast")
    if observed is not None:
        rows = np.ones(len(observed.response), bool)
        for name in observed.places.keys() & set(() if at is None else at):
            rows &= np.array(list(map(label_of, observed.places[name]))) == label_of(
                np.ravel(at[name])[0]
            )
        past = (observed.columns | observed.places).get(labels.name)
        past = np.arange(1 - rows.sum(), 1) if past is None else past[rows]
        latest = np.argsort(past, kind="stable")[-max(_HISTORY * steps, 50) :]
        past = np.rint(past * 86_400e3).astype("datetime64[ms]") if is_dated else past
        look: dict[str, Any] = {"color": style.INK, "markersize": 3, "linewidth": 0.6}
        ax.plot(past[latest], observed.response[rows][latest], ".-", label="data", **look)
    style.label_axes(ax, labels.name, fit.response)
    if is_dated:
        marks.date_ticks(ax)
    if legend:
        marks.add_legend(ax)
