"""Arrow streams."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from bayeslin.data.columns import Batch, row_place
from bayeslin.data.convert import convert
from bayeslin.data.from_arrow import Described
from bayeslin.data.source import Source, Wanted, as_written, settled_by
from bayeslin.errors import InputError
from bayeslin.progress import progress

BATCH_BYTES = 2**24


class ArrowStream(Source):
    """Anything with the Arrow stream interface, such as pyarrow and DuckDB."""

    def __init__(self, table: Any) -> None:
        import pyarrow as pa

        self._open = partial(pa.RecordBatchReader.from_stream, table)
        self._unread = self._open()
        self.names = tuple(self._unread.schema.names)
        self.repeatable = hasattr(type(table), "shape")

    def batches(self, wanted: Wanted, written: bool = False) -> Iterator[Batch]:
        """The stream's batches, joined where they are small and cut where they are large."""
        self.require(wanted)
        reader, self._unread = self._unread or self._open(), None
        rows = 0
        with progress("Reading", None) as advance:
            for batch in arrow_batches((r.select(list(wanted)) for r in reader), wanted):
                yield batch
                rows += batch.size
                advance(batch.size)
        if not rows and not self.repeatable:
            raise InputError(
                "The stream gave no rows. It can be read only once, so it may have been used up: "
                "open it again, or read it into a table first."
            )


def arrow_batches(
    records: Iterator[Any], wanted: Wanted, written: bool = False, first: int = 0, where: str = ""
) -> Iterator[Batch]:
    """Arrow record batches as our batches, of about 16 MB each. They begin at row `first`."""
    for table in _resized(records):
        here = partial(row_place, first=first, where=where)
        given = {
            field.name: Described(column, field.metadata or {})
            for field, column in zip(table.schema, table.columns, strict=True)
        }
        columns = {name: convert(given[name], name, kind, here) for name, kind in wanted.items()}
        text = {name: _text(given[name], name, here) for name in given} if written else None
        batch = Batch(columns, table.num_rows, here, written=text)
        yield batch
        first += table.num_rows
        wanted = settled_by(wanted, batch)


def _text(column: Described, name: str, place: Callable[[int], str]) -> list[str]:
    try:
        return as_written(convert(column, name, "category", place))
    except InputError:  # a type that no formula can use
        return ["" if value is None else str(value) for value in column.array.to_pylist()]


def _resized(records: Iterator[Any]) -> Iterator[Any]:
    import pyarrow as pa

    waiting, size = [], 0
    for record in records:
        step = max(10_000, record.num_rows * 2 * BATCH_BYTES // max(record.nbytes, 1))
        for start in range(0, record.num_rows, step):
            waiting.append(record.slice(start, step))
            size += waiting[-1].nbytes
            if size >= BATCH_BYTES:
                yield pa.Table.from_batches(waiting)
                waiting, size = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)
