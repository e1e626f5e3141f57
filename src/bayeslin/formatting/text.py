"""Plain text, to read in a terminal or paste into a lab book."""

import textwrap

from bayeslin.formatting.tables import Table

WIDTH = 96


def printable(words: str) -> str:
    """Text with control characters spelt out, so that a user's label cannot steer a terminal."""
    if words.isprintable():
        return words
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in words)


def table(content: Table) -> str:
    """A table in aligned columns."""
    rows = [[printable(cell) for cell in row] for row in (content.headings, *content.rows)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [
        "  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    ]
    more = [f"  ... and {content.more:,} more"] if content.more else []
    return "\n".join(filter(None, [content.title, *lines, *more]))


def hanging(label: str, words: str) -> str:
    """Words wrapped under a label."""
    return textwrap.fill(
        printable(words),
        WIDTH,
        initial_indent=label,
        subsequent_indent="  ",
        break_on_hyphens=False,
        break_long_words=False,
    )
