"""Files that a Dask cluster's workers read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bayeslin.data.files import STANDARD_INPUT, is_parquet, open_file, paths_of
from bayeslin.data.options import File
from bayeslin.data.partitions import Partitions
from bayeslin.data.sources import open_source
from bayeslin.errors import InputError


@contextmanager
def on_cluster(file: File, address: str, named: Sequence[str]) -> Iterator[Any]:
    """The files as partitions, while connected. Workers must see them at the same paths."""
    try:
        import dask
        from dask import dataframe, distributed
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install bayeslin with the extra [dask]."
        ) from None
    if Path(file.path) == STANDARD_INPUT:
        raise InputError("The workers of --scheduler cannot read standard input. Name a file.")
    paths = [path.resolve() for path in paths_of(file.path)]
    with distributed.Client(address, timeout=10):
        if all(map(is_parquet, paths)):
            file.refuse("a Parquet file")
            yield dataframe.read_parquet([str(path) for path in paths])
        else:
            sources = [open_file(path, file, named) for path in paths]
            pieces = [dask.delayed(source, traverse=False) for source in sources]
            yield Partitions(sources[0].names, lambda _: pieces, len(pieces), open_source)
