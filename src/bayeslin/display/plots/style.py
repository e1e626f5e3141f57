"""The look that all pictures share. Matplotlib's global settings are left alone."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

from bayeslin.formatting.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE = "#1f5fa8"
MID_BLUE = "#a6c4e4"
PALE_BLUE = "#e0ebf6"
ORANGE = "#d55e00"
INK = "#222222"
GREY = "#666666"
PALE_GREY = "#dddddd"
# After Okabe and Ito, so that colour-blind readers can tell them apart.
COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", GREY)

# Text properties for the user's own words: a column called "$ in $m" is not mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
# A line of reference, such as zero.
DOTTED: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": ":"}
LETTER_WIDTH = 0.56  # on average, in sizes of the type


def small_type() -> float:
    """The size of captions and legends, in points."""
    from matplotlib.font_manager import FontProperties

    return FontProperties(size="small").get_size_in_points()


def size_in_points(ax: Axes) -> tuple[float, float]:
    """The width and height of the axes, as they are laid out so far."""
    return 72 * ax.bbox.width / ax.figure.dpi, 72 * ax.bbox.height / ax.figure.dpi


def label_axes(ax: Axes, horizontal: str, vertical: str) -> None:
    """Name the axes and drop the top and right of the frame."""
    ax.set_xlabel(horizontal, **LITERAL)
    ax.set_ylabel(vertical, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)


def add_note(ax: Axes, text: str) -> None:
    """Write a caveat above the axes, in a slot apart from the user's own title."""
    ax.set_title(text, loc="right", fontsize="small", color=GREY, **LITERAL)


def wrap_note(ax: Axes) -> None:
    """Break the caveat into lines that are no wider than the axes."""
    if note := ax.get_title("right"):
        letters = int(size_in_points(ax)[0] / (LETTER_WIDTH * small_type()))
        add_note(ax, textwrap.fill(note, max(letters, 20)))


def shorten(text: str, width: int) -> str:
    """Cut the middle out of a long label, since similar formulas differ at their ends."""
    text, half = printable(text), (width - 1) // 2
    return text if len(text) <= width else f"{text[:half]}…{text[-half:]}"


def probability(value: float) -> str:
    """Three decimals, without rounding a doubt to a certainty."""
    if 0 < value < 0.001:
        return "< 0.001"
    return "> 0.999" if 0.999 < value < 1 else f"{value:.3f}"
