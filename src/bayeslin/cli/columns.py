"""How a file was read."""

from typing import Any

from bayeslin.data.columns import date_text
from bayeslin.data.source import Source
from bayeslin.design.extent import Extent, measure
from bayeslin.design.rows import gaps_in
from bayeslin.errors import InputError, counted, listed
from bayeslin.formatting.text import hanging
from bayeslin.names import quoted


def survey(source: Source) -> tuple[list[dict[str, Any]], list[str]]:
    """Each column's kind, rows, gaps, and values or what is wrong with them; and any remarks."""
    names, remarks = list(source.addresses()), dict[str, None]()
    try:
        return _described(source, names, remarks), list(remarks)
    except InputError:  # each on its own, so that one bad column does not hide the rest
        rows, found = 0, []
        for batch in source.batches({}):  # a fault here is no column's
            rows += batch.size
            remarks |= dict.fromkeys(remark.text for remark in batch.remarks)
        for name in names:
            try:
                found += _described(source, [name], remarks)
            except InputError as error:
                found.append(_column(name, "unreadable", rows, None, str(error)))
        return found, list(remarks)


def _described(source: Source, names: list[str], remarks: dict[str, None]) -> list[dict[str, Any]]:
    extents: dict[str, Extent] = {}
    rows, missing = 0, dict.fromkeys(names, 0)
    for batch in source.batches(dict.fromkeys(names)):
        rows += batch.size
        remarks |= dict.fromkeys(remark.text for remark in batch.remarks)
        for name, column in batch.columns.items():
            gaps = gaps_in(column)
            missing[name] += int(gaps.sum())
            if not gaps.all():
                found = measure(column[~gaps])
                extents[name] = extents.get(name, found).union(found, 0.0)
    return [
        _column(name, extents[name].kind, rows, missing[name], _values(extents[name]))
        if name in extents
        else _column(name, "empty", rows, missing[name], "")
        for name in names
    ]


def _column(name: str, kind: str, rows: int, missing: int | None, values: str) -> dict[str, Any]:
    return {"name": quoted(name), "kind": kind, "rows": rows, "missing": missing, "values": values}


def _values(extent: Extent) -> str:
    if extent.kind == "category":
        levels = listed((level[:24] for level in extent.levels), 4)
        return f"{counted(len(extent.levels), 'level')}: {levels}"
    if extent.kind == "matrix":
        return counted(len(extent.low), "column")
    return " to ".join(
        date_text(end) if extent.kind == "date" else f"{end:.10g}"
        for end in (extent.low, extent.high)
    )


def as_text(source: Source, columns: list[dict[str, Any]], remarks: list[str]) -> str:
    """The survey as plain text."""
    width = max((len(column["name"]) for column in columns), default=0)
    lines = [
        *source.describe(),
        counted(max((c["rows"] or 0 for c in columns), default=0), "row") + ".",
        "",
    ]
    for number, column in enumerate(columns, 1):
        gaps = f"; {column['missing']:,} missing" if column["missing"] else ""
        lines.append(
            f"{f'c{number}':>5}  {column['name']:<{width}}  {column['kind']:<10}  "
            f"{column['values']}{gaps}"
        )
    notes = [hanging("Note: ", remark) for remark in remarks]
    return "\n".join([*lines, *(["", *notes] if notes else [])])
