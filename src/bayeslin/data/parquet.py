"""Parquet files, alone or as the parts of a folder."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any

from bayeslin.arrays import slices
from bayeslin.data import arrow
from bayeslin.data.columns import Batch
from bayeslin.data.from_arrow import INTERVAL
from bayeslin.data.opening import Unchanged
from bayeslin.data.source import Source, Wanted
from bayeslin.errors import InputError
from bayeslin.progress import progress

SUFFIXES = (".parquet", ".pq")
_PIECE_BYTES = 2**28


class Parquet(Source):
    """A Parquet file, of which only the wanted columns are read.

    `keys` are the columns that its place in a folder gives it, as Arrow scalars. The index of a
    pandas frame is a column only if it is `named`.
    """

    def __init__(self, file: Unchanged, named: Sequence[str], keys: Mapping[str, Any]) -> None:
        self._file, self._groups = file, slice(None)
        with self._open() as parquet:
            schema = parquet.schema_arrow
        self._keys = {name: key for name, key in keys.items() if name not in schema.names}
        self._all = [
            n for n in (*schema.names, *self._keys) if not re.fullmatch("__.*index.*__", n)
        ]
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self.names = tuple(name for name in self._all if name not in index or name in named)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import pyarrow as pa
        from pyarrow import parquet

        try:
            with (
                self._file.open(),
                parquet.ParquetFile(self._file.path, buffer_size=2**20, pre_buffer=False) as file,
            ):
                yield file
        except pa.ArrowException as error:
            raise InputError(f"{self._file.where} is not a whole Parquet file: {error}") from None

    def addresses(self) -> dict[str, str]:
        """Every column, and any index that has a name."""
        return {name: name for name in self._all}

    def require(self, wanted: Wanted) -> None:
        """Refuse a wanted column that is absent or is there twice."""
        self._require(wanted, self._all)

    def pieces(self) -> list[Source]:
        """Runs of row groups."""
        with self._open() as file:
            count = file.num_row_groups
        pieces: list[Source] = []
        for groups in slices(count, count * _PIECE_BYTES // max(self._file.size, 1)):
            piece = copy(self)
            piece._groups = groups
            pieces.append(piece)
        return pieces

    def batches(self, wanted: Wanted, written: bool = False) -> Iterator[Batch]:
        """The file's rows."""
        self.require(wanted)
        names = self._all if written else list(wanted)
        with self._open() as file:
            sizes = [file.metadata.row_group(g).num_rows for g in range(file.num_row_groups)]
            records = file.iter_batches(
                arrow.BATCH_BYTES // 8 // max(len(names), 8),
                range(len(sizes))[self._groups],
                [name for name in names if name not in self._keys],
            )
            intervals = {c.name for c in file.schema if str(c.logical_type) == "Interval"}
            whole = (self._completed(record, names, intervals) for record in records)
            first = sum(sizes[: self._groups.start or 0])
            with progress(f"Reading {self._file.path.name}", sum(sizes)) as advance:
                for batch in arrow.arrow_batches(whole, wanted, written, first, self._file.where):
                    yield batch
                    advance(batch.size)

    def _completed(self, record: Any, names: list[str], intervals: set[str]) -> Any:
        """The record with its keys, and with its intervals marked, since Arrow sees only bytes."""
        import pyarrow as pa

        for name in self._keys.keys() & names:
            record = record.append_column(name, pa.repeat(self._keys[name], record.num_rows))
        for name in intervals & set(names):
            place = record.schema.get_field_index(name)
            field = record.schema.field(name).with_metadata({INTERVAL: b""})
            record = record.set_column(place, field, record[name])
        return record


def parts_of(folder: Path) -> dict[Path, dict[str, Any]]:
    """The files that `pyarrow.dataset` finds in a folder, each with its hive partition's keys."""
    import pyarrow as pa
    from pyarrow import dataset

    root = folder.resolve()
    found = dataset.dataset(root, pa.schema([]), format="parquet").files
    if not (files := [name for name in found if Path(name).suffix.lower() in SUFFIXES]):
        return {}
    try:
        parts = dataset.dataset(files, partitioning="hive", partition_base_dir=root.as_posix())
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{folder} is not a whole Parquet data set: {error}") from None

    def keys(part: Any) -> dict[str, Any]:
        found = dataset.get_partition_keys(part.partition_expression)
        return {f.name: pa.scalar(found[f.name], f.type) for f in parts.schema if f.name in found}

    return {folder / Path(p.path).relative_to(root): keys(p) for p in parts.get_fragments()}
