"""How much rests on the prior: the kind ``sensitivity``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bayeslin.display.plots import style
from bayeslin.display.plots.inside import model_of
from bayeslin.display.plots.legends import add_legend_beside
from bayeslin.display.plots.options import check_count
from bayeslin.display.plots.scaling import Scale
from bayeslin.display.plots.terms import forced_terms

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results

_COLOURS = (style.ORANGE, style.BLUE, "#009e73", "#cc79a7", "#e6ab02", style.GREY)
_DASHES = ("-", "--", ":")


def plot_sensitivity(
    fit: Results, ax: Axes, *, scales: Any = None, n: int = 6, legend: bool = True
) -> None:
    """The probabilities of models, or with maybe() of terms, against the width of the prior.

    `scales` are multiples of that width. The `n` that reach the highest probability are drawn.
    """
    n = check_count(n)
    by_term, table = model_of(fit).model_space.has_maybe, fit.sensitivity(scales).sort_index()
    if by_term:
        table = table.drop(columns=forced_terms(fit), errors="ignore")
    leading = table.columns.isin(table.max().nlargest(n).index)
    for index, (name, shares) in enumerate(table.loc[:, leading].items()):
        turn, colour = divmod(index, len(_COLOURS))
        look: dict[str, Any] = {"color": _COLOURS[colour], "linestyle": _DASHES[turn % 3]}
        ax.plot(
            table.index, shares, marker="o", markersize=3, label=style.shorten(name, 40), **look
        )
    ax.axvline(1, **style.DOTTED, zorder=0)
    Scale(is_log=True).apply(ax, "x")
    ax.set_ylim(-0.02, 1.02)
    style.label_axes(
        ax, "multiple of the prior's width", "inclusion probability" if by_term else "probability"
    )
    if not leading.all():
        style.add_note(ax, f"{n} of {len(leading):,} {'terms' if by_term else 'models'}")
    if legend:
        add_legend_beside(ax)
