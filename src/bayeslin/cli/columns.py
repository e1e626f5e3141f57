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
                found.append(
                    {
                        "name": quoted(name),
                        "kind": "unreadable",
                        "rows": rows,
                        "missing": None,
                        "values": str(error),
                    }
                )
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
        {
            "name": quoted(name),
            "kind": extents[name].kind if name in extents else "empty",
            "rows": rows,
            "missing": missing[name],
            "values": _values(extents[name]) if name in extents else "",
        }
        for name in names
    ]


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
    """The survey for people."""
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
