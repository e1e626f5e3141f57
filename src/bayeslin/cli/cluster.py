"""Files that a Dask cluster's workers read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from bayeslin.data.files import STANDARD_INPUT
from bayeslin.data.options import File
from bayeslin.data.partitions import Partitions
from bayeslin.data.sources import open_source
from bayeslin.errors import InputError, imported


@contextmanager
def on_cluster(file: File, address: str, named: Sequence[str]) -> Iterator[Partitions]:
    """The files as partitions, while connected. Workers must see them at the same paths."""
    dask, distributed = (imported(m, "--scheduler needs", "dask") for m in ("dask", "distributed"))
    if Path(file.path) == STANDARD_INPUT:
        raise InputError("The workers of --scheduler cannot read standard input. Name a file.")
    source = open_source(replace(file, path=Path(file.path).expanduser().absolute()), named)
    with distributed.Client(address, timeout=10):
        pieces = [dask.delayed(piece, traverse=False) for piece in source.pieces()]
        yield Partitions(source.names, lambda _: pieces, len(pieces), open_source)
