"""Files that a Dask cluster's workers read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from bayeslin.data.files import is_parquet, paths_of
from bayeslin.data.partitions import Partitions
from bayeslin.data.sources import open_source
from bayeslin.errors import InputError


@contextmanager
def on_cluster(pattern: str, address: str, named: Sequence[str]) -> Iterator[Any]:
    """The files as partitions, while connected. Workers must see them at the same paths."""
    try:
        import dask
        from dask import dataframe, distributed
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install bayeslin with the extra [dask]."
        ) from None
    paths = [path.resolve() for path in paths_of(pattern)]
    with distributed.Client(address, timeout=10):
        if all(map(is_parquet, paths)):
            yield dataframe.read_parquet([str(path) for path in paths])
        else:
            sources = [open_source(path, named) for path in paths]
            pieces = [dask.delayed(source, traverse=False) for source in sources]
            yield Partitions(sources[0].names, lambda _: pieces, len(pieces), open_source)
