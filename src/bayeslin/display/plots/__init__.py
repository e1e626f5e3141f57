"""Pictures of a fit.

A kind of picture is a function ``kind(fit, ax, *, option=default, ...)`` with one line in
`KINDS`. Its keyword-only parameters are the options that the user may pass. A kind that shows
the rows takes a third argument, a `View`, which gathers the options that all such kinds share.
Every kind accepts the option `labels`, and any other that names columns takes it as `Labels`.
"""

from __future__ import annotations

import inspect
import io
import math
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.display.plots import (
    caterpillar,
    contours,
    curves,
    effects,
    evidence,
    fan,
    heat_maps,
    levels,
    overview,
    residuals,
    sensitivity,
    shapes,
    smooths,
    terms,
)
from bayeslin.display.plots.choice import Panel, default_panels, one_legend
from bayeslin.display.plots.fonts import add_fallbacks
from bayeslin.display.plots.labels import Labels
from bayeslin.display.plots.style import wrap_note
from bayeslin.display.plots.view import VIEW_OPTIONS, View
from bayeslin.errors import InputError
from bayeslin.formatting.text import printable
from bayeslin.writing import write_atomically

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from bayeslin.results.fit import Results

__all__ = ["DRAWING", "FILE_TYPES", "KINDS", "draw_panel", "file_type", "plot", "save"]

FILE_TYPES = ("png", "pdf", "svg", "eps", "jpg", "jpeg", "tif", "tiff", "webp")

# Matplotlib's parsers and caches are shared, and it changes the warning filters as it draws.
DRAWING = threading.Lock()

KINDS: dict[str, Callable[..., None]] = {
    "fit": curves.plot_fit,
    "draws": curves.plot_draws,
    "forecast": fan.plot_forecast,
    "levels": levels.plot_levels,
    "groups": caterpillar.plot_groups,
    "predicted": overview.plot_predicted,
    "histogram": overview.plot_histogram,
    "coefficients": overview.plot_coefficients,
    "effect": effects.plot_effect,
    "unknowns": shapes.plot_unknown,
    "components": shapes.plot_components,
    "contour": contours.plot_contour,
    "models": evidence.plot_models,
    "residuals": residuals.plot_residuals,
    "sensitivity": sensitivity.plot_sensitivity,
    "inclusion": terms.plot_inclusion,
    "map": terms.plot_map,
    "density": heat_maps.plot_density,
    "likelihood": heat_maps.plot_likelihood,
}


def plot(
    fit: Results, kind: str | None = None, x: str | None = None, ax: Any = None, **options: Any
) -> Any:
    """Draw one kind of picture, by default one to suit the model, on `ax` or a new pyplot figure.

    Returns the Axes, or an array of them if there are several panels. Given a single Axes, the
    default picture is cut to its first panel.
    """
    panels = _panels(fit, kind, options if x is None else options | {"x": x})
    if ax is not None:
        axes = list(np.ravel(ax))
        if not all(hasattr(each, "fill_between") for each in axes):
            raise InputError(f"plot: ax is a {type(ax).__name__}. Pass Matplotlib Axes, or none.")
        return _draw(fit, axes, panels[:1] if kind is None and len(axes) == 1 else panels)

    from matplotlib import pyplot

    figure = pyplot.figure(layout="constrained")
    try:
        return _draw(fit, _arranged(figure, len(panels)), panels)
    except Exception:
        pyplot.close(figure)  # or a notebook would show empty axes under the error
        raise


def save(
    fit: Results, path: str | os.PathLike[str], kind: str | None = None, **options: Any
) -> None:
    """Draw a picture to a file of the type that its name says, with no display."""
    from matplotlib.figure import Figure

    figure, target = Figure(layout="constrained"), Path(path).expanduser()
    suffix, panels = file_type(target), _panels(fit, kind, options)
    file = io.BytesIO()
    with DRAWING:
        _draw(fit, _arranged(figure, len(panels)), panels)
        figure.savefig(file, format=suffix, dpi=200)
    write_atomically(target, file.getvalue())


def file_type(path: Path) -> str:
    """The type of picture that a file's name asks for."""
    if (kind := path.suffix[1:].lower()) not in FILE_TYPES:
        raise InputError(
            f"The name {path.name!r} does not say what type of picture to write. "
            f"End it with one of {', '.join(f'.{each}' for each in FILE_TYPES)}."
        )
    return kind


def draw_panel(fit: Results, ax: Axes, panel: Panel) -> None:
    """Draw one panel, and make its words safe and legible."""
    from bayeslin.display.plots.ticks import keep_apart

    _check_request(*panel)
    draw, options = KINDS[panel.kind], dict(panel.options)
    labels = Labels.checked(fit, options.pop("labels", None))
    if _shows_rows(panel.kind):
        options["view"] = View.taken_from(options, labels)
    elif "labels" in inspect.signature(draw).parameters:
        options["labels"] = labels
    draw(fit, ax, **options)
    _make_printable(ax)
    wrap_note(ax)
    add_fallbacks(ax)
    keep_apart(ax)


def _make_printable(ax: Axes) -> None:
    """Spell out any control characters in the titles, the axes' labels and the legend."""
    from matplotlib.text import Text

    texts = [ax.xaxis.label, ax.yaxis.label]
    texts += [child for child in ax.get_children() if isinstance(child, Text)]
    if legend := ax.get_legend():
        texts += [*legend.get_texts(), legend.get_title()]
    for text in texts:
        text.set_text(printable(text.get_text()))


def _shows_rows(kind: str) -> bool:
    return "view" in inspect.signature(KINDS[kind]).parameters


def _options_of(kind: str) -> list[str]:
    parameters = inspect.signature(KINDS[kind]).parameters.values()
    own = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
    shared = VIEW_OPTIONS if _shows_rows(kind) else ("labels",)
    return list(dict.fromkeys([*own, *shared]))


def _panels(fit: Results, kind: str | None, options: dict[str, Any]) -> list[Panel]:
    if kind is None:
        panels = default_panels(fit, options)
        _check_request(*panels[0])
        return panels
    _check_request(kind, options)
    if kind == "effect" and "x" not in options and len(names := smooths.smoothed(fit)) > 1:
        return one_legend([Panel(kind, options | {"x": name}) for name in names])
    if kind == "unknowns" and "name" not in options and (names := fit.unknowns):
        return [Panel(kind, options | {"name": name}) for name in names[: shapes.MOST_UNKNOWNS]]
    return [Panel(kind, options)]


def _arranged(figure: Figure, count: int) -> list[Axes]:
    rows = math.ceil(count / 3)
    columns = math.ceil(count / rows)
    figure.set_size_inches(
        (6.4, 4.2) if count == 1 else (4.2 * columns, (3.6 if rows < 3 else 2.2) * rows)
    )
    return [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _draw(fit: Results, axes: list[Axes], panels: list[Panel]) -> Any:
    if len(axes) != len(panels):
        choose = ", or choose one predictor with x=" if len(panels) > 1 else ""
        raise InputError(
            f"plot: ax holds {len(axes)} Axes, and the picture needs {len(panels)}. "
            f"Pass that many{choose}."
        )
    for ax, panel in zip(axes, panels, strict=True):
        draw_panel(fit, ax, panel)
    return axes[0] if len(axes) == 1 else np.array(axes)


def _check_request(kind: str, options: dict[str, Any]) -> None:
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(
            f"plot: there is no kind {kind!r}. Choose one of {', '.join(KINDS)}; "
            "to choose the predictor, pass x=."
        )
    allowed = _options_of(kind)
    for name in options:
        if name not in allowed:
            raise InputError(
                f"plot: the kind {kind!r} takes no option {name}=. Its options are "
                f"{', '.join(allowed)}; style the picture through the Axes that plot returns."
            )
