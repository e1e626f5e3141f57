"""Arrow streams and Parquet files."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from bayeslin.data.columns import Batch, row_place
from bayeslin.data.convert import convert
from bayeslin.data.source import Source, Wanted, settled_by
from bayeslin.errors import InputError
from bayeslin.progress import progress

BATCH_BYTES = 2**24


class ArrowStream(Source):
    """Anything with the Arrow stream interface: polars, pyarrow, DuckDB."""

    def __init__(self, table: Any) -> None:
        import pyarrow as pa

        self._open = partial(pa.RecordBatchReader.from_stream, table)
        self._unread = self._open()
        self.names = tuple(self._unread.schema.names)
        self.repeatable = hasattr(type(table), "shape")

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        """The stream's batches, joined where they are small and cut where they are large."""
        self.require(wanted)
        reader, self._unread = self._unread or self._open(), None
        with progress("Reading", None) as advance:
            for batch in arrow_batches(
                (each.select(list(wanted)) for each in reader), wanted, row_place
            ):
                yield batch
                advance(batch.size)


class Parquet(Source):
    """A Parquet file, of which only the wanted columns are read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open() as file:
            self.names = tuple(
                n for n in file.schema_arrow.names if not n.startswith("__index_level")
            )

    def _open(self) -> Any:
        import pyarrow as pa
        from pyarrow import parquet

        try:
            return parquet.ParquetFile(self._path, buffer_size=2**20, pre_buffer=False)
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"{self._path} is not a whole Parquet file: {error}") from None

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        """The file's rows."""
        self.require(wanted)
        with (
            self._open() as file,
            progress(f"Reading {self._path.name}", file.metadata.num_rows) as advance,
        ):
            records = file.iter_batches(
                BATCH_BYTES // 8 // max(len(wanted), 8), columns=list(wanted)
            )
            for batch in arrow_batches(
                records, wanted, lambda row: f"row {row + 1} of {self._path}"
            ):
                yield batch
                advance(batch.size)


def arrow_batches(
    records: Iterator[Any], wanted: Wanted, place: Callable[[int], str]
) -> Iterator[Batch]:
    """Arrow record batches as our batches, of about 16 MB each."""
    first = 0
    for table in _resized(records):
        here = partial(_shifted, place, first)
        columns = {name: convert(table[name], name, kind, here) for name, kind in wanted.items()}
        yield (batch := Batch(columns, table.num_rows, here))
        first, wanted = first + table.num_rows, settled_by(wanted, batch)


def _shifted(place: Callable[[int], str], first: int, row: int) -> str:
    return place(first + row)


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
