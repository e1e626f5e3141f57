"""Pictures of a fit.

A kind of picture is a function ``kind(fit, ax, *, option=default, ...)`` with one line in
`KINDS`. Its keyword-only parameters are the options that the user may pass.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.display.plots import checks, curves, effects, evidence, heat_maps, terms
from bayeslin.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Fit

__all__ = ["KINDS", "plot"]

KINDS: dict[str, Callable[..., None]] = {
    "fit": curves.plot_fit,
    "draws": curves.plot_draws,
    "effect": effects.plot_effect,
    "models": evidence.plot_models,
    "residuals": checks.plot_residuals,
    "sensitivity": checks.plot_sensitivity,
    "inclusion": terms.plot_inclusion,
    "map": terms.plot_map,
    "density": heat_maps.plot_density,
    "likelihood": heat_maps.plot_likelihood,
}


def plot(
    fit: Fit, kind: str | None = None, x: str | None = None, ax: Any = None, **options: Any
) -> Any:
    """Draw one kind of picture, by default ``"fit"``, on `ax` or on a new pyplot figure.

    Returns the Axes. The effects of several smooths take and return an array, one for each.
    """
    kind = "fit" if kind is None else kind
    if x is not None:
        options["x"] = x
    _check_request(kind, options)
    panels = [options]
    if kind == "effect" and x is None and len(names := effects.smoothed(fit)) > 1:
        later = options | {"legend": False}
        panels = [(later if place else options) | {"x": name} for place, name in enumerate(names)]
    if ax is not None:
        return _draw(fit, kind, list(np.ravel(ax)), panels)

    from matplotlib import pyplot

    rows = math.ceil(len(panels) / 3)
    columns = math.ceil(len(panels) / rows)
    size = (6.4, 4.2) if len(panels) == 1 else (4.2 * columns, 3.6 * rows)
    figure = pyplot.figure(figsize=size, layout="constrained")
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(len(panels))]
    try:
        return _draw(fit, kind, axes, panels)
    except Exception:
        pyplot.close(figure)  # or a notebook would show empty axes under the error
        raise


def _draw(fit: Fit, kind: str, axes: list[Axes], panels: list[dict[str, Any]]) -> Any:
    if len(axes) != len(panels):
        choose = ", or choose one predictor with x=" if len(panels) > 1 else ""
        raise InputError(
            f"plot: ax holds {len(axes)} Axes, and the picture needs {len(panels)}. "
            f"Pass that many{choose}."
        )
    for ax, options in zip(axes, panels, strict=True):
        KINDS[kind](fit, ax, **options)
    return axes[0] if len(axes) == 1 else np.array(axes)


def _check_request(kind: str, options: dict[str, Any]) -> None:
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(
            f"plot: there is no kind {kind!r}. Choose one of {', '.join(KINDS)}; "
            "to choose the predictor, pass x=."
        )
    parameters = inspect.signature(KINDS[kind]).parameters.values()
    allowed = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
    for name in options:
        if name not in allowed:
            raise InputError(
                f"plot: the kind {kind!r} takes no option {name}=. Its options are "
                f"{', '.join(allowed)}; style the picture through the Axes that plot returns."
            )
