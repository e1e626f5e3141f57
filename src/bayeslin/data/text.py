"""What a column of text in memory holds: numbers, dates or labels."""

from collections.abc import Callable

from bayeslin.data.cells.reader import ColumnReader
from bayeslin.data.columns import Column, Kind, Labels
from bayeslin.data.options import File


def interpret(labels: Labels, name: str, kind: Kind | None, place: Callable[[int], str]) -> Column:
    """Text as `kind`, or as whatever most of it is. A cell that does not fit is an error.

    Labels stay just as they were given, and so do whole numbers that someone made into text.
    """
    if kind is None and all(map(str.isdigit, labels.levels)):
        return labels
    reader = ColumnReader(name, "number" if kind == "matrix" else kind, File())
    reader.survey(labels)
    return labels if reader.kind in ("category", None) else reader.read(labels, place)
