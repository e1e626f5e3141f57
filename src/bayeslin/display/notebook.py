"""Results as HTML fragments, which take their look from the notebook."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bayeslin.display import statements, tables
from bayeslin.formatting import markup

if TYPE_CHECKING:
    from bayeslin.results.fit import Results


def fit(result: Results) -> str:
    """All that the plain text says."""
    contents = tables.if_solved(result)
    lines = [
        *(statements.equation(result) if contents else ()),
        *statements.facts(result, contents),
        *(("Note", note.text) for note in result.notes),
    ]
    return markup.fragment(
        markup.title(statements.heading(result)),
        *map(markup.titled, contents),
        markup.labelled(lines),
    )
