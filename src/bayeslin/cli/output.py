"""What the command prints."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import bayeslin as bl
from bayeslin.cli.answers import Answer
from bayeslin.cli.mistakes import in_flags
from bayeslin.cli.records import notes_json, print_json, record, records
from bayeslin.data.columns import date_text
from bayeslin.display import terminal
from bayeslin.display.text import fit as fit_text
from bayeslin.formatting import tables, text

_MINUTES_A_DAY = 1440


def fit_json(fit: bl.Fit) -> dict[str, Any]:
    """A fit as plain values."""
    lists = {title: records(table) for title, table in fit.tables().items()}
    caveats = (bl.Note("accuracy", sentence) for sentence in fit.method.accuracy)
    notes = notes_json([*fit.notes, *caveats])
    return {
        "rows_used": fit.rows_used,
        **lists,
        "goodness": record(fit.goodness),
        "accuracy": record(asdict(fit.accuracy)),
        "notes": notes,
    }


def show(fit: bl.Fit, as_json: bool = False, answers: Mapping[str, Answer] = {}) -> None:
    """Print a fit, and the answers to any questions."""
    if as_json:
        each = [{"question": words, **answer.as_json()} for words, answer in answers.items()]
        print_json(fit_json(fit) | ({"answers": each} if each else {}))
        return
    terminal.show(fit, in_flags)
    for words, answer in answers.items():
        print(f"\n{text.printable(words)}\n{answer.as_text()}")


def show_many(fits: bl.Fits, as_json: bool) -> None:
    """Print every group's fit, and why any other has none."""
    statuses = fits.statuses()
    if as_json:
        each = (
            {"key": key, "status": status, **(fit_json(fits[key]) if status == "ok" else {})}
            for key, status in statuses.items()
        )
        print_json({"groups": list(each)})
        return
    for key, status in statuses.items():
        body = fit_text(fits[key], in_flags) if status == "ok" else text.printable(status)
        print(f"== {text.printable(str(key))} ==\n{body}\n")


def show_inverted(
    readings: list[float], estimate: bl.Estimate, level: float, as_json: bool
) -> None:
    """Print the x behind each reading."""
    table = {name: column.tolist() for name, column in estimate.table(level).items()}
    dates = {}
    if any(note.kind == "dates" for note in estimate.notes):
        dates = {name: list(map(_date, table[name], table["sd"])) for name in table if name != "sd"}
    if as_json:
        table |= {f"{name}_date": column for name, column in dates.items()}
        rows = records({"y": readings, **table, "outside": estimate.outside.tolist()})
        print_json({"readings": rows, "notes": notes_json(estimate.notes)})
        return
    content = tables.estimates(
        "", {"name": [f"{y:.15g}" for y in readings], **table}, len(readings), level
    )
    if dates:
        cells = [
            [y, mean or "-", sd, lower or "-", upper or "-"]
            for (y, _, sd, *_), mean, lower, upper in zip(
                content.rows, *dates.values(), strict=True
            )
        ]
        headings = ["sd (days)" if each == "sd" else each for each in content.headings]
        content = tables.Table("", headings, cells)
    notes = (
        text.hanging("Note: ", in_flags(note)) for note in estimate.notes if note.kind != "dates"
    )
    print(text.table(content), *notes, sep="\n")


def _date(days: float, sd: float) -> str | None:
    """A date to the day, minute or millisecond, as its sd deserves."""
    if not math.isfinite(days):
        return None
    if sd <= 20 / _MINUTES_A_DAY:
        steps = 60_000 * _MINUTES_A_DAY
    elif sd <= 20:
        steps = _MINUTES_A_DAY
    else:
        steps = 1
    return date_text(round(days * steps) / steps)
