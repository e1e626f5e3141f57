"""A fit as plain text, to read in a terminal or paste into a lab book."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bayeslin.display import statements, tables
from bayeslin.formatting.text import hanging, printable, table
from bayeslin.results.note import Note

if TYPE_CHECKING:
    from bayeslin.results.fit import Results


def fit(result: "Results", wording: Callable[[Note], str] = str) -> str:
    """The rows used, the models, the coefficients, the equation, the prior and the notes."""
    contents = tables.if_solved(result)
    blocks = [table(content) for content in contents]
    if blocks:
        blocks += [hanging(f"{label}: ", words) for label, words in statements.equation(result)]
    facts = (hanging(f"{label}: ", words) for label, words in statements.facts(result, contents))
    notes = (hanging("Note: ", wording(note)) for note in result.notes)
    paragraphs = [
        printable(statements.heading(result)),
        *blocks,
        "\n".join(facts),
        "\n".join(notes),
    ]
    return "\n\n".join(filter(None, paragraphs))


def fits(statuses: dict[Any, str]) -> str:
    """How many fits there are, and why the first few failures failed."""
    failed = [(key, why) for key, why in statuses.items() if why != "ok"]
    lines = [f"{len(statuses) - len(failed):,} of {len(statuses):,} fitted; see status."]
    return "\n".join(lines + [hanging("", f"{key}: {why}") for key, why in failed[:5]])
