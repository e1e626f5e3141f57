"""A path or a glob becomes a source."""

import glob
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path

from bayeslin.data.arrow import Parquet
from bayeslin.data.columns import Batch
from bayeslin.data.options import File
from bayeslin.data.source import Source, Wanted, settled_by
from bayeslin.data.tables.delimited import Delimited
from bayeslin.data.tables.workbook import Workbook
from bayeslin.errors import InputError

STANDARD_INPUT = Path("-")


class Files(Source):
    """Several files, one after another. Their columns are matched by name."""

    def __init__(self, paths: list[Path], options: File, named: Sequence[str]) -> None:
        self._paths, self._open = paths, partial(open_file, options=options, named=named)
        self.names = self._open(paths[0]).names

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        """Each file's batches in turn."""
        for path in self._paths:
            source = self._open(path)
            try:
                source.require(wanted)
            except InputError as error:
                raise InputError(f"In {path}: {error}") from None
            for batch in source.batches(wanted):
                yield batch
                wanted = settled_by(wanted, batch)

    def written(self) -> tuple[list[str], Iterator[Sequence[str]]]:
        """The first file's header, and every file's rows under it."""
        header = self._open(self._paths[0]).written()[0]

        def rows(path: Path) -> Iterator[Sequence[str]]:
            own, found = self._open(path).written()
            if own == header:
                return found
            return (
                [dict(zip(own, row, strict=True)).get(name, "") for name in header] for row in found
            )

        return header, chain.from_iterable(map(rows, self._paths))


def is_parquet(path: Path) -> bool:
    """Whether the file is named as Parquet."""
    return path.suffix.lower() in (".parquet", ".pq")


def open_file(path: Path, options: File, named: Sequence[str]) -> Source:
    """The source for one file. What can be read only once, such as a pipe, is copied first."""
    if is_parquet(path):
        options.refuse("a Parquet file")
        return Parquet(path)
    if path.suffix.lower() in (".xls", ".ods", ".xlsb", ".numbers"):
        raise InputError(
            f"{path} is in a format that bayeslin does not read. Save it as .xlsx or CSV."
        )
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return Workbook(path, str(path), options, named)
    if path != STANDARD_INPUT and path.is_file():
        return Delimited(path, str(path), options, named)
    folder = tempfile.TemporaryDirectory()
    with ExitStack() as files:
        files.enter_context(folder)
        with (copy := Path(folder.name, path.name)).open("wb") as target:
            given = (
                sys.stdin.buffer if path == STANDARD_INPUT else files.enter_context(path.open("rb"))
            )
            shutil.copyfileobj(given, target)
        source = Delimited(
            copy, "standard input" if path == STANDARD_INPUT else str(path), options, named
        )
        weakref.finalize(source, files.pop_all().close)
    return source


def paths_of(pattern: str | os.PathLike[str]) -> list[Path]:
    """The file of that name, a folder's Parquet files, or the matches, in natural order."""
    path = Path(pattern).expanduser()
    if path == STANDARD_INPUT or (path.exists() and not path.is_dir()):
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


def open_files(file: File, named: Sequence[str]) -> Source:
    """The source for a path or a glob."""
    paths = paths_of(file.path)
    return open_file(paths[0], file, named) if len(paths) == 1 else Files(paths, file, named)
