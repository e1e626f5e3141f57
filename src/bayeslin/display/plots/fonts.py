"""Names in any script, through Matplotlib's fallback from one font to the next."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# These have a box for every character, or symbols in the places of letters.
_NOT_FOR_TEXT = ("Last Resort", "LastResort", ".", "cm", "STIXNonUnicode", "STIXSize")


def add_fallbacks(ax: Axes) -> None:
    """Follow each text's own fonts with installed ones that have the characters that they lack."""
    from matplotlib.text import Text

    for text in ax.findobj(Text):
        if extra := _fallbacks(text.get_text(), text):
            text.set_fontfamily([*text.get_fontfamily(), *extra])
    # Ticks are reused for other labels as the view changes, so each needs the fonts of all.
    for axis in (ax.xaxis, ax.yaxis):
        labels = axis.get_ticklabels()
        if labels and not (words := "".join(each.get_text() for each in labels)).isascii():
            families = [*labels[0].get_fontfamily(), *_fallbacks(words, labels[0])]
            axis.set_tick_params(labelfontfamily=families)


def _fallbacks(words: str, text: Any) -> list[str]:
    if words.isascii():
        return []
    from matplotlib.font_manager import findfont

    lacking, found = {ord(letter) for letter in words if not letter.isascii()}, []
    for family in text.get_fontfamily():
        font = text.get_fontproperties().copy()
        font.set_family(family)
        lacking -= _characters(findfont(font))
    for listing in (_installed, _installed_since):
        if not lacking:
            break
        for family, path in listing():
            if lacking and (shared := lacking & _characters(path)):
                found.append(family)
                lacking -= shared
    return found


@cache
def _installed_since() -> list[tuple[str, str]]:
    """The same as `_installed`, once Matplotlib knows the fonts that are newer than its cache."""
    from matplotlib.font_manager import findSystemFonts, fontManager

    for path in sorted(set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with suppress(OSError, RuntimeError):  # as for a font of bitmaps, which it cannot scale
            fontManager.addfont(path)
    return _installed()


def _installed() -> list[tuple[str, str]]:
    """Each family with an upright file of it; those without serifs first, to match the default."""
    from matplotlib.font_manager import fontManager

    files = {
        font.name: font.fname
        for font in sorted(fontManager.ttflist, key=lambda font: font.weight in (400, "normal"))
        if font.style == "normal" and not font.name.startswith(_NOT_FOR_TEXT)
    }
    return sorted(files.items(), key=lambda f: ("Sans" not in f[0], "Mono" in f[0], f[0]))


@cache
def _characters(path: str) -> frozenset[int]:
    from matplotlib.ft2font import FT2Font

    try:
        return frozenset(FT2Font(str(path)).get_charmap())
    except (OSError, RuntimeError):  # Matplotlib's list outlives a font that has been removed
        return frozenset()
