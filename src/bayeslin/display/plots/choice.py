"""Which picture suits a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from bayeslin.display.plots import contours, effects, levels
from bayeslin.display.plots.given import ROW_OPTIONS
from bayeslin.display.plots.transect import Transect, column_count

if TYPE_CHECKING:
    from bayeslin.results.fit import Results

_MOST_PANELS = 6


class Panel(NamedTuple):
    """What to draw on one Axes."""

    kind: str
    options: dict[str, Any]


def default_panels(fit: Results, options: Mapping[str, Any]) -> list[Panel]:
    """The panels that say most about a fit, the most telling first."""
    given = dict(options)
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
    if count > 2 and "inclusion" in fit.tables(limit=1):
        return [Panel("inclusion", rowless)]
    if given.keys() <= set(ROW_OPTIONS) and (pairs := contours.surfaces(fit)[:_MOST_PANELS]):
        mapped = {name for pair in pairs for name in pair}
        others = [
            Panel("effect", given | {"x": x}) for x in effects.smoothed(fit) if x not in mapped
        ]
        return [*(Panel("contour", given | {"x": x, "y": y}) for x, y in pairs), *others]
    if count > _MOST_PANELS:
        if 0 < len(smoothed := effects.smoothed(fit)) <= _MOST_PANELS:
            return one_legend([Panel("effect", given | {"x": name}) for name in smoothed])
        return [Panel("predicted", given) if has_rows else Panel("coefficients", rowless)]
    by = levels.default_category(fit) if count > 1 else None
    transects = [each for each in Transect.every(fit).values() if each.name != by]
    transects.sort(key=lambda each: each.kind == "category")
    if by is None and count > 1 and effects.smoothed(fit):
        return one_legend([Panel("effect", given | {"x": each.label}) for each in transects])
    return one_legend([_along(fit, each, given | {"x": each.label}) for each in transects])


def _along(fit: Results, transect: Transect, options: dict[str, Any]) -> Panel:
    by = levels.default_category(fit)
    return Panel("levels" if "by" in options or by not in (None, transect.name) else "fit", options)


def one_legend(panels: list[Panel]) -> list[Panel]:
    """Panels of one kind, with a legend on the first alone."""
    return [panels[0], *(Panel(kind, options | {"legend": False}) for kind, options in panels[1:])]
