"""What the command prints."""

import csv
import json
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

import bayeslin as bl
from bayeslin.cli.mistakes import in_flags
from bayeslin.data.columns import date_text
from bayeslin.display import terminal
from bayeslin.display.text import fit as fit_text
from bayeslin.formatting import tables, text


def records(table: dict[str, Any]) -> list[dict[str, Any]]:
    """Columns as a list of records, with null for what JSON has no number for."""

    def strict(cell: Any) -> Any:
        return None if isinstance(cell, float) and not math.isfinite(cell) else cell

    return [
        dict(zip(table, map(strict, row), strict=True)) for row in zip(*table.values(), strict=True)
    ]


def notes_json(notes: Iterable[bl.Note]) -> list[dict[str, str]]:
    """Notes as records."""
    return [{"kind": note.kind, "text": in_flags(note)} for note in notes]


def fit_json(fit: bl.Fit) -> dict[str, Any]:
    """A fit as plain values."""
    lists = {title: records(table) for title, table in fit.tables().items()}
    caveats = (bl.Note("accuracy", sentence) for sentence in fit.method.accuracy)
    (accuracy,) = records({name: [value] for name, value in asdict(fit.accuracy).items()})
    notes = notes_json([*fit.notes, *caveats])
    return {"rows_used": fit.rows_used, **lists, "accuracy": accuracy, "notes": notes}


def print_json(value: Any) -> None:
    """Print strict JSON."""
    print(json.dumps(value, indent=2, allow_nan=False))


def show(fit: bl.Fit, as_json: bool = False) -> None:
    """Print a fit."""
    if as_json:
        print_json(fit_json(fit))
    else:
        terminal.show(fit, in_flags)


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


def write_csv(header: Sequence[str], rows: Iterator[Sequence[Any]]) -> None:
    """Print CSV."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(as_text, header))
    writer.writerows(rows)


def show_frame(frame: Any, notes: Iterable[bl.Note], as_json: bool) -> None:
    """Print a frame with its index as CSV, and any notes apart; or all as JSON."""
    index = frame.index.astype(str) if frame.index.dtype.kind == "M" else frame.index
    table = {name: frame[name].tolist() for name in frame}
    label = index.name + "_" * (index.name in table)
    table = {label: index.tolist(), **table}
    if as_json:
        print_json({"rows": records(table), "notes": notes_json(notes)})
        return
    write_csv(list(table), zip(*table.values(), strict=True))
    for note in notes:
        print(f"Note: {text.printable(in_flags(note))}", file=sys.stderr)


def as_text(cell: str) -> str:
    """A cell that a spreadsheet will not run, nor a terminal obey."""
    cell = text.printable(cell) if sys.stdout.isatty() else cell
    if not cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")):
        return cell
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return "'" + cell
    return cell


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
    steps = 1 if not sd <= 20 else 1440 if sd > 20 / 1440 else 86_400_000
    return date_text(round(days * steps) / steps)
