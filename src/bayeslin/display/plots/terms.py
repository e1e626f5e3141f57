"""Which terms matter: the kinds ``inclusion`` and ``map``."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bayeslin.display.plots import style
from bayeslin.display.plots.inside import model_of
from bayeslin.display.plots.labels import Labels
from bayeslin.display.plots.options import check_count
from bayeslin.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results

# Beyond this many terms, labels of the usual size overlap on a figure of the usual height.
_MOST_LARGE_LABELS = 18
# A model narrower than this share of the map has no room for its rank.
_NARROWEST_RANKED = 0.035


def plot_inclusion(fit: Results, ax: Axes, *, n: int = 25, labels: Labels) -> None:
    """The inclusion probabilities of the `n` most probable terms that are in doubt.

    After a stochastic search, whiskers span two Monte Carlo errors on each side.
    """
    inclusion = _leading_terms(fit, check_count(n), "inclusion")
    values = inclusion.to_numpy(dtype=np.float64)
    errors = fit.inclusion_error[inclusion.index].to_numpy(dtype=np.float64)
    rows = np.arange(len(values))
    ax.barh(rows, values, 0.7, color=np.where(values >= 0.5, style.BLUE, style.MID_BLUE).tolist())
    ax.axvline(0.5, **style.DOTTED, zorder=0)
    notes = _terms_left_off(fit, inclusion)
    if errors.any():
        lower, upper = np.clip([values - 2 * errors, values + 2 * errors], 0, 1)
        ax.hlines(rows, lower, upper, color=style.ORANGE, linewidth=1.6)
        notes.append("whiskers: ± 2 Monte Carlo errors")
    ax.set_xlim(0, 1)
    style.label_axes(ax, "inclusion probability", "")
    _label_terms(ax, inclusion.rename(labels), "")
    style.add_note(ax, "; ".join(notes))


def plot_map(fit: Results, ax: Axes, *, n: int = 25, models: int = 50, labels: Labels) -> None:
    """Which of the `n` most probable terms are in each of the most probable `models`.

    A model is a column, as wide as its probability. A filled cell is a term that it holds.
    """
    inclusion = _leading_terms(fit, check_count(n), "map")
    probability = fit.models["probability"].to_numpy(dtype=np.float64)
    probability = probability[: check_count(models, "models")]
    probability = probability[probability > 0]
    held = fit.model_terms[inclusion.index].to_numpy(dtype=np.bool_)[: len(probability)]
    edges = np.concatenate([[0], np.cumsum(probability)])

    from matplotlib.colors import ListedColormap

    bounds = np.arange(len(inclusion) + 1) - 0.5
    shades = ListedColormap([style.PALE_BLUE, style.BLUE])
    ax.pcolormesh(edges, bounds, held.T.astype(np.float64), cmap=shades, vmin=0, vmax=1)
    # Rules between slivers would paint them white.
    parted = edges[1:-1][probability[1:] > 0.005 * edges[-1]]
    ax.vlines(parted, bounds[0], bounds[-1], color="white", linewidth=0.5)
    ax.hlines(bounds[1:-1], 0, edges[-1], color="white", linewidth=1.2)
    ax.set_xlim(0, edges[-1])
    style.label_axes(ax, "cumulative probability of the models", "")
    _label_terms(ax, inclusion.rename(labels), "inclusion probability")
    _label_ranks(ax, edges)
    shown = f"the {len(probability):,} most probable models" if len(probability) > 1 else "1 model"
    style.add_note(ax, "; ".join([shown, *_terms_left_off(fit, inclusion)]))


def forced_terms(fit: Results) -> list[str]:
    """The terms that every candidate has, on which the data have no say."""
    first, *others = model_of(fit).model_space.candidates
    return [t.label for t in first.terms if t.factors and all(t in c.terms for c in others)]


def _in_doubt(fit: Results) -> pd.Series:
    return fit.inclusion.drop(forced_terms(fit), errors="ignore")


def _leading_terms(fit: Results, count: int, kind: str) -> pd.Series:
    if (inclusion := _in_doubt(fit)).empty:
        raise InputError(
            f"plot: the kind {kind!r} shows the terms that are in doubt, and the formula has none. "
            "Put them inside maybe(), as in 'y ~ maybe(a, b)'."
        )
    return inclusion.sort_values(ascending=False, kind="stable").head(count)


def _terms_left_off(fit: Results, shown: pd.Series) -> list[str]:
    total = len(_in_doubt(fit))
    notes = [f"{len(shown)} of {total:,} terms"] if len(shown) < total else []
    if forced := forced_terms(fit):
        notes.append(f"in every model: {style.shorten(', '.join(forced), 60)}")
    return notes


def _label_terms(ax: Axes, inclusion: pd.Series, heading: str) -> None:
    """Names on the left and inclusion probabilities on the right."""
    rows = np.arange(len(inclusion))
    ax.set_yticks(rows, [style.shorten(name, 32) for name in inclusion.index], **style.LITERAL)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    right = ax.secondary_yaxis("right")
    right.set_ticks(rows, [style.probability(value) for value in inclusion])
    right.set_ylabel(heading)
    size = "small" if len(rows) > _MOST_LARGE_LABELS else "medium"
    for side, spine in ((ax, "left"), (right, "right")):
        side.tick_params(axis="y", length=0, labelsize=size)
        side.spines[spine].set_visible(False)


def _label_ranks(ax: Axes, edges: NDArray[np.float64]) -> None:
    wide = np.flatnonzero(np.diff(edges) > _NARROWEST_RANKED * edges[-1])
    top = ax.secondary_xaxis("top")
    top.set_ticks((edges[wide] + edges[wide + 1]) / 2, [str(rank) for rank in wide + 1])
    top.tick_params(length=0, labelsize="small", labelcolor=style.GREY)
    top.spines["top"].set_visible(False)
