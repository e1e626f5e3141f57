"""Which picture suits a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from bayeslin.display.plots import levels, smooths
from bayeslin.display.plots.given import ROW_OPTIONS
from bayeslin.display.plots.inside import model_of
from bayeslin.display.plots.scaling import check_log
from bayeslin.display.plots.sketch import Sketch
from bayeslin.display.plots.transect import Transect, column_count
from bayeslin.display.plots.view import VIEW_OPTIONS

if TYPE_CHECKING:
    from bayeslin.results.fit import Results

_MOST_PANELS = 6
_UNSET_BY_NONE = ("log", "scale", "labels")


class Panel(NamedTuple):
    """What to draw on one Axes."""

    kind: str
    options: dict[str, Any]


def default_panels(fit: Results, options: Mapping[str, Any]) -> list[Panel]:
    """The panels that say most about a fit, the most telling first."""
    given = {k: v for k, v in options.items() if v is not None or k not in _UNSET_BY_NONE}
    wanted = check_log(given.get("log"))
    if not given.keys().isdisjoint(("x", "by", "limits")):
        return [_along(fit, Transect.along(fit, given.get("x")), given)]
    # The rows may be passed without knowing whether the picture will need them.
    rowless = {name: value for name, value in given.items() if name not in ROW_OPTIONS}
    has_rows = fit.has_rows or given.get("data") is not None
    count = column_count(fit)
    if not fit.rows_used:
        return [Panel("coefficients", rowless)]
    if not count:
        return [Panel("histogram", given) if has_rows else Panel("coefficients", rowless)]
    has_axes = not given.keys().isdisjoint(("log", "scale"))  # which bars of terms would lack
    if count > 2 and model_of(fit).model_space.has_maybe and not has_axes:
        return [Panel("inclusion", rowless)]
    # An effect is a difference on the left side's scale, so it has no other scale and no log.
    is_additive = not wanted.y and Sketch.of(fit, given.get("scale")).scale is None
    smoothed, kind = smooths.smoothed(fit), "effect" if is_additive else "fit"
    if given.keys() <= set(VIEW_OPTIONS) and (pairs := smooths.surfaces(fit)):
        maps = [Panel("contour", given | {"x": x, "y": y}) for x, y in pairs[:_MOST_PANELS]]
        mapped = {name for pair in pairs[:_MOST_PANELS] for name in pair}
        others = [Panel(kind, given | {"x": x}) for x in smoothed if x not in mapped]
        return _log_where_possible(fit, maps + others)
    if count > _MOST_PANELS:
        if not 0 < len(smoothed) <= _MOST_PANELS:
            return [Panel("predicted", given) if has_rows else Panel("coefficients", rowless)]
        panels = [Panel(kind, given | {"x": name}) for name in smoothed]
        return one_legend(_log_where_possible(fit, panels))
    by = levels.default_category(fit) if count > 1 else None
    transects = [each for each in Transect.every(fit).values() if each.name != by]
    # An inner level means nothing apart from its outer group, which only `by` can show.
    whole = [each for each in transects if {*fit.predictors[each.name].grouping} <= {each.name, by}]
    transects = sorted(whole or transects, key=lambda each: each.kind == "category")
    if by is None and count > 1 and smoothed:
        times = model_of(fit).trends  # the band of a trend's effect would take many slow draws
        panels = [
            Panel("fit" if each.name in times else kind, given | {"x": each.label})
            for each in transects
        ]
    else:
        panels = [_along(fit, each, given | {"x": each.label}) for each in transects]
    return one_legend(_log_where_possible(fit, panels))


def residual_panel(fit: Results, options: Mapping[str, Any]) -> Panel:
    """The residuals that go with the default picture, with those of its options that they take."""
    own = {name: value for name, value in options.items() if name in (*ROW_OPTIONS, "labels")}
    wanted = check_log(options.get("log")).x
    if wanted is not None and column_count(fit) == 1:
        own["log"] = "x" if wanted else "none"
    return Panel("residuals", own)


def _log_where_possible(fit: Results, panels: list[Panel]) -> list[Panel]:
    """A log x axis goes to the panels that can have one. If none can, the first will say why."""
    wanted, transects = check_log(panels[0].options.get("log")), Transect.every(fit)
    able = [transects[panel.options["x"]].takes_log for panel in panels] if wanted.x else []
    if not any(able):
        return panels
    linear = {"log": "y" if wanted.y else "none"}
    return [
        panel if is_able else Panel(panel.kind, panel.options | linear)
        for panel, is_able in zip(panels, able, strict=True)
    ]


def _along(fit: Results, transect: Transect, options: dict[str, Any]) -> Panel:
    by = levels.default_category(fit)
    return Panel("levels" if "by" in options or by not in (None, transect.name) else "fit", options)


def one_legend(panels: list[Panel]) -> list[Panel]:
    """Panels of one kind, with a legend on the first alone."""
    return [panels[0], *(Panel(kind, options | {"legend": False}) for kind, options in panels[1:])]
