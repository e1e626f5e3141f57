"""Pictures inside the page."""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bayeslin.display import plots
from bayeslin.display.plots.choice import Panel
from bayeslin.errors import InputError
from bayeslin.formatting import markup

if TYPE_CHECKING:
    from bayeslin.results.fit import Results

_ALONE, _PAIRED = (5.2, 3.5), (4.6, 3.5)  # inches; small, so that the type stays legible on a phone


def pictures(fit: Results, panels: Sequence[Panel]) -> str:
    """An image for each panel, so that they stack on a narrow screen."""
    size = _ALONE if len(panels) == 1 else _PAIRED
    return f'<div class="pictures">{"".join(_image(fit, each, size) for each in panels)}</div>'


def _image(fit: Results, panel: Panel, size: tuple[float, float]) -> str:
    """A panel in an <img>, where an SVG can run no script and its styles and ids stay its own."""
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    file = io.BytesIO()
    with plots.DRAWING:
        figure = Figure(size, layout="constrained")
        ax = figure.add_subplot()
        try:
            plots.draw_panel(fit, ax, panel)
        except InputError as error:  # the rest of the report is still worth having
            return f'<p class="aside">No picture: {markup.escaped(str(error))}</p>'
        # With that setting off, an SVG would keep any pixels in files of their own.
        kind = "svg" if rcParams["svg.image_inline"] else "png"
        figure.savefig(file, format=kind, dpi=200, metadata={"Date": None})
    words = f"Plot of {ax.get_ylabel() or panel.kind} against {ax.get_xlabel()}"
    picture, media = (
        (_renumbered(file.getvalue()), "svg+xml") if kind == "svg" else (file.getvalue(), "png")
    )
    source = base64.b64encode(picture).decode()
    return f'<img alt="{markup.escaped(words)}" src="data:image/{media};base64,{source}">'


def _renumbered(svg: bytes) -> bytes:
    """Matplotlib's random ids as 0, 1, ..., so that the same fit gives the same bytes."""
    numbers: dict[bytes, int] = {}
    random = rb'(?:(?<= id=")|(?<=#))\w*?[0-9a-f]{10}(?=[")])'
    return re.sub(random, lambda found: b"n%d" % numbers.setdefault(found[0], len(numbers)), svg)
