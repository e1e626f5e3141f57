"""Pictures that follow no predictor: the kinds ``predicted``, ``histogram``, ``coefficients``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.display.plots import marks, style
from bayeslin.display.plots.labels import Labels
from bayeslin.display.plots.legends import add_legend
from bayeslin.display.plots.options import check_count, check_level
from bayeslin.display.plots.reference import Reference
from bayeslin.display.plots.scaling import Scale, check_log
from bayeslin.display.plots.sketch import Sketch
from bayeslin.display.plots.view import View
from bayeslin.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results


def plot_predicted(fit: Results, ax: Axes, view: View) -> None:
    """Each reading against its fitted value."""
    sketch, wanted, shown = Sketch.of(fit, view.scale), check_log(view.log), view.given.rows(fit)
    fitted, readings = sketch.fitted(shown), sketch.readings(shown)
    if view.log is None:  # the axes are alike, so that equality is a straight line
        both, blanks = np.append(fitted, readings), bool((readings > 0).all())
        across = up = Scale.suiting(both, None, sketch.name, blanks)
    else:
        across = Scale.suiting(fitted, wanted.x, "the fitted value")
        up = Scale.suiting(readings, wanted.y, sketch.name, blanks=True)
    across.apply(ax, "x")
    up.apply(ax, "y")
    finite = fitted[np.isfinite(fitted)]
    line = across.spaced(finite.min(), finite.max(), 100)
    ax.plot(line, line, color=style.BLUE, linewidth=1.8, zorder=4, label="equality")
    bars = sketch.error_bars(shown, shown.observed.response)
    marks.draw_points(ax, fitted, readings, bars, shown.observed.weights, "data")
    style.label_axes(ax, "fitted value", view.labels(sketch.name))
    if view.legend:
        add_legend(ax)


def plot_histogram(fit: Results, ax: Axes, view: View, *, level: float = 0.95) -> None:
    """The readings of a model with no predictor, and their level with its central interval."""
    if fit.predictors:
        raise InputError("plot: the kind 'histogram' is for y ~ 1. Draw the kind 'predicted'.")
    level, sketch = check_level(level), Sketch.of(fit, view.scale)
    response = sketch.readings(view.given.rows(fit))
    across = Scale.suiting(response, check_log(view.log, "x").x, sketch.name)
    across.apply(ax, "x")
    bins: Any = int(np.clip(2 * len(response) ** (1 / 3), 5, 80))
    if across.is_log and np.ptp(response):
        bins = across.spaced(response.min(), response.max(), bins + 1)
    ax.hist(response, bins, color=style.PALE_GREY, edgecolor="white", linewidth=0.5, label="data")
    row = {"rows": np.zeros(1)}
    lower, upper = sketch.band(Reference(fit), row, level, is_smooth=False)[:, 0]
    (centre,) = sketch.line(Reference(fit), row, is_smooth=False)
    label = f"{100 * level:g}% for level"
    ax.axvspan(lower, upper, 0, 0.85, color=style.MID_BLUE, alpha=0.7, linewidth=0, label=label)
    ax.axvline(centre, 0, 0.85, color=style.BLUE, linewidth=1.8, label="level")
    ax.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    style.label_axes(ax, view.labels(sketch.name), "rows")
    if view.legend:
        add_legend(ax)


def plot_coefficients(
    fit: Results, ax: Axes, *, n: int = 20, level: float = 0.95, labels: Labels
) -> None:
    """The `n` coefficients furthest from zero for their sd, with central intervals.

    The intercept is left out unless it is alone, since it would dwarf the rest.
    """
    n, means = check_count(n), fit.coefficient_means()
    names = [name for name in means if name != "Intercept"] or list(means)
    if len(names) > n:
        table = fit.coefficients.loc[names]
        leading = set((table["mean"].abs() / table["sd"]).nlargest(n).index)
        style.add_note(ax, f"the {n} clearest of {len(names):,} coefficients")
        names = [name for name in names if name in leading]
    rows = np.arange(len(names))
    lower, upper = fit.coefficient_intervals(names, level)
    if names != ["Intercept"]:
        ax.axvline(0, **style.DOTTED)
    ax.hlines(rows, lower, upper, color=style.MID_BLUE, linewidth=4)
    ax.plot([means[name] for name in names], rows, "o", color=style.BLUE, markersize=5)
    ax.set_yticks(rows, [style.shorten(labels(name), 32) for name in names], **style.LITERAL)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    source = "coefficient" if fit.rows_used else "prior of the coefficient"
    style.label_axes(ax, f"{source}, with {100 * level:g}% interval", "")
