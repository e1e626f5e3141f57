"""The sections of the report, in the order in which a reader wants them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bayeslin.display import statements, tables
from bayeslin.display.answers import LaidOut, laid_out
from bayeslin.display.plots.choice import Panel, default_panels, residual_panel
from bayeslin.display.plots.labels import Labels
from bayeslin.display.report.conclusion import conclusion
from bayeslin.display.report.look import POLICY, STYLE
from bayeslin.display.report.pictures import pictures
from bayeslin.errors import InputError, counted, listed
from bayeslin.formatting import markup
from bayeslin.formatting.tables import Table as Cells

if TYPE_CHECKING:
    from bayeslin.results.fit import Results
    from bayeslin.results.note import Note

_EXPLANATIONS = {
    "Models": "Size counts the coefficients. Log lik. is the maximised log likelihood, and log BF "
    "the natural log of the Bayes factor against the first row.",
    "Inclusion": "The probability that each term belongs in the model.",
    "Effects": "The slope in each number, and each level's difference from the first, with the "
    "other predictors as they are in the rows. P(sign) is the probability of the sign beside it.",
    "Coefficients": "The posterior and its central 95% interval, in the "
    "units of the data. P(sign) is the probability of the sign beside it.",
    "Learned scales": "Edf is the effective number of coefficients that a term uses.",
}


def page(
    fit: Results,
    data: Any = None,
    *,
    title: str | None = None,
    labels: Mapping[str, str] | None = None,
    answers: Mapping[str, Any] | None = None,
    **arrays: Any,
) -> str:
    """The whole page. `data` and `arrays` are the rows of a fit that does not keep them."""
    if not isinstance(answers, Mapping | None) or not isinstance(title, str | None):
        raise InputError(
            'title= is text, and answers= maps headings to answers, as in {"Root": r}.'
        )
    notes = fit.notes if data is None and not arrays else fit.check(data, **arrays)
    rows = {} if data is None else {"data": data, **arrays}
    named = {"labels": Labels.checked(fit, labels).words} if labels else {}
    body = "\n".join(_body(fit, notes, rows, named, answers or {}))
    subject = markup.escaped(_source(fit, bool(title)))
    title = markup.escaped(title or statements.subject(fit))
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{STYLE}</style>
</head>
<body><main>
<header><h1>{title}</h1>
<p>{subject}</p></header>
{body}
</main></body>
</html>
"""


def _source(fit: Results, with_formula: bool) -> str:
    words = f"Bayesian linear regression on {counted(fit.rows_used, 'row')}"
    if fit.files:
        words += f" of {listed(fit.files, 5)}"
    if left_out := fit.rows_read - fit.rows_used:
        words += f", with {left_out:,} left out"
    return f"{words}: {statements.subject(fit)}" if with_formula else words


def _answers(answers: Mapping[str, Any]) -> Iterator[str]:
    for heading, answer in answers.items():
        content, remarks = answer if type(answer) is LaidOut else laid_out(answer)
        yield markup.element("h2", str(heading))
        yield _table(content)
        yield from (_aside(f"{label}: {words}") for label, words in remarks)


def _body(
    fit: Results,
    notes: Sequence[Note],
    rows: dict[str, Any],
    named: dict[str, Any],
    answers: Mapping[str, Any],
) -> Iterator[str]:
    contents = tables.if_solved(fit, models=12, coefficients=100)
    verdict = conclusion(fit) if contents else "There are too few rows to conclude anything."
    if notes:
        verdict += (
            f" See the {'note' if len(notes) == 1 else 'notes'} below before relying on this."
        )
    yield f'<p class="conclusion">{markup.escaped(verdict)}</p>'
    if contents:
        yield pictures(fit, default_panels(fit, rows | named))
        yield from _answers(answers)
        yield from _results(fit, contents, rows, named)
    if notes:
        yield "<h2>Notes</h2>"
        yield f"<ul>{''.join(markup.element('li', note.text) for note in notes)}</ul>"
    yield "<h2>Methods</h2>"
    yield markup.element("p", fit.methods_paragraph)


def _results(
    fit: Results, contents: list[Cells], rows: dict[str, Any], named: dict[str, Any]
) -> Iterator[str]:
    for label, words in statements.equation(fit):
        yield markup.element("h2", label)
        yield f"<p>{markup.element('code', words)}</p>"
    by_term = any(content.title == "Inclusion" for content in contents)
    for content in contents:
        yield markup.element("h2", content.title)
        yield _table(content)
        yield _aside(_EXPLANATIONS.get(content.title.partition(",")[0], ""))
        if content.title == "Models" and len(content.rows) > 3 and not by_term:
            yield pictures(fit, [Panel("models", {"n": 12})])
    facts = statements.facts(fit, contents)
    yield markup.labelled(line for line in facts if line[0] in ("Noise", "Fit", "Infinite sd"))
    if not fit.rows_used:
        return
    yield "<h2>Residuals</h2>"
    if rows or fit.has_rows:
        yield pictures(fit, [residual_panel(fit, rows | named)])
        yield _aside("Each reading less the fit, in noise sds. A pattern is what the model lacks.")
    else:
        yield _aside("The rows were not at hand, so neither they nor their residuals are drawn.")


def _table(content: Cells) -> str:
    classes = "table wide" if len(content.headings) > 7 else "table"
    return f'<div class="{classes}">{markup.table(content)}</div>'


def _aside(words: str) -> str:
    return f'<p class="aside">{markup.escaped(words)}</p>' if words else ""
