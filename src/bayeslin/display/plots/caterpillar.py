"""Each group's effect, in order of size: the kind ``groups``."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from bayeslin.display.plots import style
from bayeslin.display.plots.labels import Labels
from bayeslin.display.plots.options import check_count
from bayeslin.errors import InputError, listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results

_MOST_LABELS = 30


def plot_groups(
    fit: Results,
    ax: Axes,
    *,
    effect: str | None = None,
    n: int = 150,
    level: float = 0.95,
    labels: Labels,
) -> None:
    """A caterpillar plot of one `effect`, such as "1|site", with central intervals.

    Of more than `n` groups, that many are shown, evenly spaced in rank from least to greatest.
    """
    every = fit.coefficient_means()
    effects = _effects(fit, every)
    if not effects:
        raise InputError("plot: the kind 'groups' needs effects by group. Add (1 | group).")
    if effect is None:
        effect = effects[0]
    if effect not in effects:
        raise InputError(f"plot: there is no effect {effect!r}. Choose from {listed(effects)}.")
    ranked = [name for name in every if name.startswith(f"{effect}[")]
    ranked.sort(key=every.__getitem__)
    ranks = np.unique(np.linspace(0, len(ranked) - 1, check_count(n)).round().astype(int))
    names, is_labelled = [ranked[rank] for rank in ranks], len(ranked) <= _MOST_LABELS
    ax.axvline(0, **style.DOTTED)
    thickness = min(3.0, 130 / len(names))
    lower, upper = fit.coefficient_intervals(names, level)
    ax.hlines(ranks + 1, lower, upper, color=style.MID_BLUE, linewidth=thickness)
    means = [every[name] for name in names]
    ax.plot(means, ranks + 1, "o", color=style.BLUE, markersize=1 + thickness)
    if is_labelled:
        levels = [style.shorten(name[len(effect) + 1 : -1], 24) for name in names]
        ax.set_yticks(ranks + 1, levels, fontsize="small", **style.LITERAL)
    if len(names) < len(ranked):
        style.add_note(ax, f"{len(names)} of {len(ranked):,} groups")
    side = labels(effect.rpartition("|")[2]) if is_labelled else "rank"
    style.label_axes(ax, f"{labels(effect)}, with {100 * level:g}% interval", side)


def _effects(fit: Results, coefficients: Collection[str]) -> list[str]:
    """The names of the effects by group: "1|site" for the coefficient "1|site[north]"."""
    found = []
    for group in fit.table("groups")["name"]:
        for name in coefficients:
            term, separator, _ = name.partition(f"|{group}[")
            if separator:
                found.append(f"{term}|{group}")
    return list(dict.fromkeys(found))
