"""Pictures of a fit.

A kind of picture is a function ``kind(fit, ax, *, option=default, ...)`` with one line in
`KINDS`. Its keyword-only parameters are the options that the user may pass.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bayeslin.display.plots import curves, evidence, heat_maps, terms
from bayeslin.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Fit

__all__ = ["KINDS", "plot"]

KINDS: dict[str, Callable[..., None]] = {
    "fit": curves.plot_fit,
    "draws": curves.plot_draws,
    "models": evidence.plot_models,
    "inclusion": terms.plot_inclusion,
    "map": terms.plot_map,
    "density": heat_maps.plot_density,
    "likelihood": heat_maps.plot_likelihood,
}


def plot(
    fit: Fit, kind: str | None = None, x: str | None = None, ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw one kind of picture, by default ``"fit"``, on `ax` or on a new pyplot figure."""
    kind = "fit" if kind is None else kind
    if x is not None:
        options["x"] = x
    _check_request(kind, options)
    if ax is not None:
        KINDS[kind](fit, ax, **options)
        return ax

    from matplotlib import pyplot

    figure, ax = pyplot.subplots(figsize=(6.4, 4.2), layout="constrained")
    try:
        KINDS[kind](fit, ax, **options)
    except Exception:
        pyplot.close(figure)  # or a notebook would show empty axes under the error
        raise
    return ax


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
