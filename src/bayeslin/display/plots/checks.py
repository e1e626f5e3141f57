"""Whether to trust the fit: the kinds ``residuals`` and ``sensitivity``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayeslin.display.plots import marks, style
from bayeslin.display.plots.bands import fitted_at
from bayeslin.display.plots.given import Given
from bayeslin.display.plots.options import check_count
from bayeslin.display.plots.transect import Transect, column_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results

_MOST_NUMBERED = 12
_COLOURS = (style.ORANGE, style.BLUE, "#009e73", "#cc79a7", "#e6ab02", style.GREY)
_DASHES = ("-", "--", ":")


def plot_residuals(
    fit: Results,
    ax: Axes,
    given: Given,
    *,
    x: str | None = None,
    legend: bool = True,
) -> None:
    """Each reading less the curve. Outliers are ringed, and numbered from 1 as in their note.

    The horizontal axis is the predictor `x`: by default the only one, or else the fitted value.
    The other options are those of `plot_fit`.
    """
    observed = given.rows(fit)
    fitted = fitted_at(fit, observed)
    residuals = observed.response - fitted
    alone = column_count(fit) == 1
    transect = Transect.along(fit, x) if alone or x is not None else None
    where: NDArray[Any] = fitted
    if transect is not None:
        positions = transect.positions(observed.columns)
        if transect.kind == "category":
            positions = marks.jittered(positions)
        where = transect.coordinates(positions)

    ax.axhline(0, color=style.BLUE, linewidth=1.2, zorder=1)
    marks.draw_points(ax, where, residuals, observed.sigma, observed.weights, "residuals")
    notes = fit.notes if given.data is None else fit.check(given.data, **given.arrays)
    named = [row for note in notes if note.kind == "outliers" for row in note.rows]
    if (marked := np.isin(observed.positions, named)).any():
        _mark_outliers(ax, where[marked], residuals[marked], observed.positions[marked])
    across = "fitted value" if transect is None else transect.label
    style.label_axes(ax, across, f"residual of {fit.response}")
    if transect is not None:
        marks.set_ticks(ax, transect)
    if legend and (marked.any() or observed.sigma is not None or observed.weights is not None):
        marks.add_legend(ax)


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


def plot_sensitivity(
    fit: Results, ax: Axes, *, scales: Any = None, n: int = 6, legend: bool = True
) -> None:
    """The probabilities of models, or with maybe() of terms, against the width of the prior.

    `scales` are multiples of that width. The `n` that reach the highest probability are drawn.
    """
    n = check_count(n)
    table = fit.sensitivity(scales).sort_index()
    leading = table.columns.isin(table.max().nlargest(n).index)
    for index, (name, shares) in enumerate(table.loc[:, leading].items()):
        turn, colour = divmod(index, len(_COLOURS))
        look: dict[str, Any] = {"color": _COLOURS[colour], "linestyle": _DASHES[turn % 3]}
        ax.plot(
            table.index, shares, marker="o", markersize=3, label=style.shorten(name, 40), **look
        )
    ax.axvline(1, color=style.GREY, linewidth=0.8, linestyle=":", zorder=0)
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
    ax.set_ylim(-0.02, 1.02)
    by_term = "inclusion" in fit.tables(limit=1)
    style.label_axes(
        ax, "multiple of the prior's width", "inclusion probability" if by_term else "probability"
    )
    if not leading.all():
        style.add_note(ax, f"{n} of {len(leading):,} {'terms' if by_term else 'models'}")
    if legend:
        box = ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
        for text in box.get_texts():
            text.update(style.LITERAL)
