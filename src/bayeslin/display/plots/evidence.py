"""How the candidates compare: the kind ``models``."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bayeslin.display.plots import style
from bayeslin.display.plots.options import check_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results

# Past this spread of log evidence, a linear axis hides the differences among the leaders.
_WIDEST_LINEAR_AXIS = 60


def plot_models(fit: Results, ax: Axes, *, n: int = 20) -> None:
    """The evidence and probability of the `n` most probable candidates, smallest first.

    The axis is the log evidence where it exists and spans a modest range, and otherwise the
    log Bayes factor against the most probable candidate.
    """
    everything = fit.models
    models = everything.head(check_count(n)).reset_index(drop=True)
    models = models.sort_values("size", kind="stable")
    is_best = models.index.to_numpy() == 0
    scores = models["log_bayes_factor"].to_numpy(dtype=np.float64)
    scored = np.isfinite(scores)
    wide = np.ptp(scores[scored]) > _WIDEST_LINEAR_AXIS
    label = "log Bayes factor against the best"
    if "log_evidence" in models and not wide:
        scores, label = models["log_evidence"].to_numpy(dtype=np.float64), "log evidence"

    rows = np.arange(len(models))
    if wide:
        ax.set_xscale("symlog", linthresh=10, linscale=1.5)
        ax.xaxis.set_major_formatter(lambda value, _: f"{value:,.0f}".replace("-", "\u2212"))
    colours = np.where(is_best, style.ORANGE, style.BLUE)
    ax.scatter(scores[scored], rows[scored], 42, colours[scored].tolist(), zorder=3)
    for row in rows[~scored]:
        ax.text(
            0.01,
            row,
            "ruled out",
            transform=ax.get_yaxis_transform(),
            verticalalignment="center",
            color=style.GREY,
            fontsize="small",
            backgroundcolor=ax.get_facecolor(),
        )
    names, width = list(models["formula"]), 24 if "noise" in models else 34
    if max(map(len, names)) > width:  # the response is the same in all, so it goes first
        names = [name.partition(" ~ ")[2] for name in names]
    names = [style.shorten(name, width) for name in names]
    if "noise" in models:
        names = [f"{name}, {noise}" for name, noise in zip(names, models["noise"], strict=True)]
    ax.set_yticks(rows, names, **style.LITERAL)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.grid(axis="y", color=style.PALE_GREY, linewidth=0.6)
    ax.tick_params(axis="y", length=0)
    style.label_axes(ax, label, "")
    ax.spines["left"].set_visible(False)

    right = ax.secondary_yaxis("right")
    right.set_ticks(rows, [style.probability(value) for value in models["probability"]])
    right.set_ylabel("probability")
    right.tick_params(length=0)
    right.spines["right"].set_visible(False)
    for side in (ax, right):
        side.get_yticklabels()[int(is_best.argmax())].set_fontweight("bold")
    if len(models) < len(everything):
        style.add_note(ax, f"the {len(models)} most probable candidates")
