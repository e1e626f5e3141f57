"""Writing a file, and seeing what is read from it."""

import json

from typer.testing import CliRunner

import bayeslin as bl
from bayeslin.cli import app
from bayeslin.data.columns import Dates, Labels, date_text, joined_batches
from bayeslin.data.sources import open_source


def saved(folder, text, name="run.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def read(data, name, kind=None):
    """One column as a list of numbers, labels or ISO dates, with None for a gap."""
    batches = list(open_source(data, (name,)).batches({name: kind}))
    column = joined_batches(batches, [name]).columns[name]
    if isinstance(column, Labels):
        return [column.levels[code] if code >= 0 else None for code in column.codes]
    if isinstance(column, Dates):
        return [date_text(days) if days == days else None for days in column.days]
    return [value if value == value else None for value in column.tolist()]


def note(result, kind):
    return " ".join(each.text for each in result.notes if each.kind == kind)


def run(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), **options)


def columns_of(path, *flags):
    result = run("columns", path, "--json", *flags)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["columns"]


def levels_of(data, term="g", **options):
    return bl.fit(f"y ~ {term}", data, **options).predictors["g"].levels
