"""Results as plain text, to read in a terminal or paste into a lab book."""

import textwrap
from typing import TYPE_CHECKING, Any

from bayeslin.display import tables

if TYPE_CHECKING:
    from bayeslin.results.estimate import Estimate
    from bayeslin.results.fit import Fit
    from bayeslin.results.note import Note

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
        break_long_words=False,
    )


def note(said: "Note") -> str:
    """A note, wrapped."""
    return _hanging("Note: ", said.text)


def fits(statuses: dict[Any, str]) -> str:
    """How many fits there are, and why the first few failures failed."""
    failed = [(key, why) for key, why in statuses.items() if why != "ok"]
    lines = [f"{len(statuses) - len(failed):,} of {len(statuses):,} fitted; see status."]
    return "\n".join(lines + [_hanging("", f"{key}: {why}") for key, why in failed[:5]])


def fit(result: "Fit") -> str:
    """The rows used, the models, the coefficients, the equation, the prior and the notes."""
    blocks = [table(content) for content in tables.if_solved(result)]
    if blocks:
        blocks += [_hanging(f"{label}: ", words) for label, words in tables.equation(result)]
    facts = (_hanging(f"{label}: ", words) for label, words in tables.facts(result, bool(blocks)))
    notes = map(note, result.notes)
    paragraphs = [printable(tables.heading(result)), *blocks, "\n".join(facts), "\n".join(notes)]
    return "\n\n".join(filter(None, paragraphs))


def estimate(result: "Estimate") -> str:
    """The first rows of an estimate, and its notes."""
    notes = map(note, result.notes)
    return "\n".join([table(tables.of_estimate(result)), *notes])
