"""Results as HTML fragments, which take their look from the notebook."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bayeslin.display import markup, tables

if TYPE_CHECKING:
    from bayeslin.results.estimate import Estimate
    from bayeslin.results.fit import Fit


def fit(result: Fit) -> str:
    """All that the plain text says."""
    contents = tables.if_solved(result)
    lines = [
        *(tables.equation(result) if contents else ()),
        *tables.facts(result, bool(contents)),
        *(("Note", note.text) for note in result.notes),
    ]
    return _fragment(
        _title(tables.heading(result)), *map(_titled, contents), markup.labelled(lines)
    )


def estimate(result: Estimate) -> str:
    """The first rows of an estimate, and its notes."""
    notes = markup.labelled(("Note", note.text) for note in result.notes)
    return _fragment(_titled(tables.of_estimate(result)), notes)


def table(content: tables.Table) -> str:
    """One table by itself."""
    return _fragment(_titled(content))


def _title(words: str) -> str:
    return f"<p>{markup.element('b', words)}</p>" * bool(words)


def _titled(content: tables.Table) -> str:
    return _title(content.title) + markup.table(content, "text-align: left")


def _fragment(*pieces: str) -> str:
    """The classes keep MathJax from reading the dollar signs in labels as mathematics."""
    return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(pieces) + "\n</div>"
