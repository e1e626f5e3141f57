"""Results as plain text, to read in a terminal or paste into a lab book."""

import textwrap
from typing import TYPE_CHECKING

from bayeslin.display import tables
from bayeslin.errors import TooFewRowsError

if TYPE_CHECKING:
    from bayeslin.results.estimate import Estimate
    from bayeslin.results.fit import Fit

WIDTH = 96


def printable(words: str) -> str:
    """Text with control characters spelt out, so that a user's label cannot steer a terminal."""
    if words.isprintable():
        return words
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in words)


def table(content: tables.Table) -> str:
    """A table in aligned columns."""
    rows = [[printable(cell) for cell in row] for row in (content.headings, *content.rows)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [
        "  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    ]
    more = [f"  ... and {content.more:,} more"] if content.more else []
    return "\n".join(filter(None, [content.title, *lines, *more]))


def _hanging(label: str, words: str) -> str:
    return textwrap.fill(
        printable(words),
        WIDTH,
        initial_indent=label,
        subsequent_indent="  ",
        break_on_hyphens=False,
    )


def fit(result: "Fit") -> str:
    """The rows used, the models, the coefficients, the prior and the notes."""
    try:
        blocks = [table(content) for content in tables.of_fit(result)]
    except TooFewRowsError:
        blocks = []
    facts = (_hanging(f"{label}: ", words) for label, words in tables.facts(result, bool(blocks)))
    notes = (_hanging("Note: ", note.text) for note in result.notes)
    paragraphs = [printable(tables.heading(result)), *blocks, "\n".join(facts), "\n".join(notes)]
    return "\n\n".join(filter(None, paragraphs))


def estimate(result: "Estimate") -> str:
    """The first rows of an estimate, and its notes."""
    notes = (_hanging("Note: ", note.text) for note in result.notes)
    return "\n".join([table(tables.of_estimate(result)), *notes])
