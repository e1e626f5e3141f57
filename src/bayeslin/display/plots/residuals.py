"""Each reading less the curve, over its own noise sd: the kind ``residuals``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayeslin.arrays import Array, slices
from bayeslin.display.plots import marks, style
from bayeslin.display.plots.given import Shown
from bayeslin.display.plots.legends import add_legend
from bayeslin.display.plots.scaling import Scale, check_log
from bayeslin.display.plots.sketch import Sketch
from bayeslin.display.plots.transect import Transect, column_count
from bayeslin.display.plots.view import View
from bayeslin.inference.posterior.predictive import PredictiveNoise, error_variances
from bayeslin.inference.posterior.thinning import subsampled
from bayeslin.reading.observing import observations_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results

_MOST_NUMBERED = 12
_NODES, _ROWS_AT_ONCE = 300, 2_000  # so many nodes give a noise sd to about 1%


def plot_residuals(fit: Results, ax: Axes, view: View, *, x: str | None = None) -> None:
    """Standardised residuals, on the left side's scale.

    Outliers are ringed, and numbered from 1 as in their note.
    The horizontal axis is the predictor `x`: by default the only one, or else the fitted value.
    """
    sketch, wanted = Sketch.additive(fit, view.scale, "residuals"), check_log(view.log, "x").x
    shown = view.given.rows(fit)
    observed, fitted = shown.observed, sketch.fitted(shown)
    residuals = (observed.response - fitted) / _noise_sds(shown)
    where: NDArray[Any] = fitted
    transect = None
    if column_count(fit) == 1 or x is not None:
        transect = Transect.along(fit, x).within(None, shown, wanted)
        transect.scale.apply(ax, "x")
        positions = transect.positions(observed.columns)
        where = transect.coordinates(positions if transect.is_smooth else marks.jittered(positions))
    else:
        Scale.suiting(fitted, wanted, "the fitted value").apply(ax, "x")

    ax.axhline(0, color=style.BLUE, linewidth=1.2, zorder=1)
    for height in (-2, 2):
        ax.axhline(height, **style.DOTTED, zorder=1)
    marks.draw_points(ax, where, residuals, None, None, "residuals")
    notes = (
        fit.notes if view.given.data is None else fit.check(view.given.data, **view.given.arrays)
    )
    named = [row for note in notes if note.kind == "outliers" for row in note.rows]
    if (marked := np.isin(observed.positions, named)).any():
        _mark_outliers(ax, where[marked], residuals[marked], observed.positions[marked])
    across = "fitted value" if transect is None else view.labels(transect.label)
    style.label_axes(ax, across, f"standardised residual of {view.labels(sketch.name)}")
    if transect is not None:
        marks.set_ticks(ax, transect)
    if view.legend and marked.any():
        add_legend(ax)


def _noise_sds(shown: Shown) -> Array:
    """Each row's noise sd; infinite after an exact fit, whose residuals are only rounding."""
    analysis = shown.analysis
    if analysis.comparison.fits_exactly:
        return np.full(shown.rows.size, np.inf)
    rows = observations_of(analysis.basis_map, analysis.summary, shown.rows)
    posterior, noise = analysis.by_likelihood, PredictiveNoise(rows.covariates, shapes=rows.shapes)
    if not analysis.model.has_white_noise:
        posterior = subsampled(posterior, _NODES)
    parts = slices(len(rows), _ROWS_AT_ONCE)
    each = [error_variances(posterior, rows.rows(part), noise[part]) for part in parts]
    return np.asarray(np.sqrt(np.hstack(each).sum(axis=0)))


def _mark_outliers(
    ax: Axes, where: NDArray[Any], residuals: NDArray[np.float64], rows: NDArray[Any]
) -> None:
    look: dict[str, Any] = {"facecolors": "none", "edgecolors": style.ORANGE, "zorder": 4}
    ax.scatter(where, residuals, 90, label="outliers", **look)
    if len(rows) > _MOST_NUMBERED:
        return
    for across, up, row in zip(where, residuals, rows, strict=True):
        ax.annotate(
            str(row + 1),
            (across, up),
            (5, 5),
            textcoords="offset points",
            color=style.ORANGE,
            fontsize="small",
        )
