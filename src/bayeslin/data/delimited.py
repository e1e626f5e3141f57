"""A CSV file, plain or compressed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bayeslin.data.arrow import arrow_batches
from bayeslin.data.columns import Batch
from bayeslin.data.source import Source, Wanted
from bayeslin.errors import InputError
from bayeslin.progress import progress


class Delimited(Source):
    """A CSV file, of which only the wanted columns are converted."""

    def __init__(self, path: Path) -> None:
        import pyarrow as pa
        from pyarrow import csv

        self._path = path
        try:
            with csv.open_csv(path) as reader:
                schema = reader.schema
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"Cannot read {path}: {error}") from None
        self.names = tuple(schema.names)
        numeric = pa.types.is_floating, pa.types.is_integer, pa.types.is_null
        self._numeric = {each.name for each in schema if any(test(each.type) for test in numeric)}

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        """The file's rows."""
        self.require(wanted)
        return arrow_batches(
            self._records(wanted), wanted, lambda row: f"line {row + 2} of {self._path}"
        )

    def _records(self, wanted: Wanted) -> Iterator[Any]:
        import pyarrow as pa
        from pyarrow import csv

        types = {
            n: "double" if n in self._numeric and kind != "category" else "string"
            for n, kind in wanted.items()
        }
        options = csv.ConvertOptions(
            column_types=types, include_columns=list(wanted), strings_can_be_null=True
        )
        compression = "gzip" if self._path.suffix == ".gz" else None
        with (
            pa.OSFile(str(self._path)) as raw,
            progress(f"Reading {self._path.name}", raw.size()) as advance,
        ):
            done = 0
            try:
                for record in csv.open_csv(
                    pa.input_stream(raw, compression), convert_options=options
                ):
                    yield record
                    advance(-done + (done := done if raw.closed else raw.tell()))
            except (OSError, pa.ArrowInvalid) as error:
                raise InputError(f"Cannot read {self._path}: {error}") from None
