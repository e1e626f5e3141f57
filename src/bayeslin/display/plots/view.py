"""The options that every picture of the rows takes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from bayeslin.display.plots.given import ROW_OPTIONS, Given
from bayeslin.display.plots.labels import Labels

_OWN_OPTIONS = ("log", "scale", "legend")
VIEW_OPTIONS = (*ROW_OPTIONS, *_OWN_OPTIONS, "labels")


@dataclass(frozen=True)
class View:
    """Which rows to show, and how.

    Attributes:
        given: The fitted rows, for a fit that keeps none. Without them no data are shown.
        labels: The words for any of the columns.
        log: The axes that are logarithmic: "x", "y", "xy" or "none". By default the data decide.
        scale: "response" to undo a left side such as log(y), as by default, or "model".
        legend: Whether to draw a legend.
    """

    given: Given
    labels: Labels
    log: str | None = None
    scale: str | None = None
    legend: bool = True

    @classmethod
    def taken_from(cls, options: dict[str, Any], labels: Labels) -> View:
        """Remove its options from the user's, which leaves those of the kind."""
        given = Given(**{name: options.pop(name, None) for name in ROW_OPTIONS})
        own = {name: options.pop(name) for name in _OWN_OPTIONS if name in options}
        return cls(given, labels, **own)
