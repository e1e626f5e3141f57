"""JSON and CSV, for other programs to read."""

import csv
import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import bayeslin as bl
from bayeslin.cli.mistakes import in_flags
from bayeslin.formatting import text


def record(figures: Mapping[str, Any]) -> dict[str, Any]:
    """Figures by name, with null for those that JSON has no number for."""
    return {
        name: None if isinstance(cell, float) and not math.isfinite(cell) else cell
        for name, cell in figures.items()
    }


def records(table: dict[str, Any]) -> list[dict[str, Any]]:
    """Columns as a list of records."""
    return [record(dict(zip(table, row, strict=True))) for row in zip(*table.values(), strict=True)]


def notes_json(notes: Iterable[bl.Note]) -> list[dict[str, str]]:
    """Notes as records."""
    return [{"kind": note.kind, "text": in_flags(note)} for note in notes]


def print_json(value: Any) -> None:
    """Print strict JSON."""
    print(json.dumps(value, indent=2, allow_nan=False))


def write_csv(header: Sequence[str], rows: Iterator[Sequence[Any]]) -> None:
    """Print CSV."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(as_text, header))
    writer.writerows(rows)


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
