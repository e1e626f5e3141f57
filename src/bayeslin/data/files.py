"""A path or a glob becomes a source."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from bayeslin.data.arrow import Parquet
from bayeslin.data.columns import Batch
from bayeslin.data.delimited import Delimited
from bayeslin.data.source import Source, Wanted, settled_by
from bayeslin.errors import InputError


class Files(Source):
    """Several files, one after another. Their columns are matched by name."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        self.names = open_file(paths[0]).names

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        """Each file's batches in turn."""
        for path in self.paths:
            source = open_file(path)
            try:
                source.require(wanted)
            except InputError as error:
                raise InputError(f"In {path}: {error}") from None
            for batch in source.batches(wanted):
                yield batch
                wanted = settled_by(wanted, batch)


def is_parquet(path: Path) -> bool:
    """Whether the file is named as Parquet."""
    return path.suffix.lower() in (".parquet", ".pq")


def open_file(path: Path) -> Source:
    """The source for one file."""
    return Parquet(path) if is_parquet(path) else Delimited(path)


def paths_of(pattern: str | os.PathLike[str]) -> list[Path]:
    """The file of that name, a folder's Parquet files, or the matches, in natural order."""
    path = Path(pattern).expanduser()
    if path.exists() and not path.is_dir():
        return [path]
    pattern_matches = glob.iglob(str(path), recursive=True)  # noqa: PTH207
    found = path.rglob("*.parquet") if path.is_dir() else map(Path, pattern_matches)

    def natural(each: Path) -> list[str | int]:
        return [
            int(part) if place % 2 else part
            for place, part in enumerate(re.split("([0-9]+)", str(each)))
        ]

    if paths := sorted((each for each in found if each.is_file()), key=natural):
        return paths
    if path.is_dir():
        raise InputError(
            f'{pattern} is a folder. Name a file, or a pattern such as "{path}/*.csv".'
        )
    raise InputError(f"There is no file {os.fspath(pattern)!r}. Check its name and folder.")


def open_files(pattern: str | os.PathLike[str]) -> Source:
    """The source for a path or a glob."""
    paths = paths_of(pattern)
    return open_file(paths[0]) if len(paths) == 1 else Files(paths)
