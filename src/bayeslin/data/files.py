"""A path, a glob or a folder becomes a source."""

import glob
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bayeslin.data import parquet, statistical
from bayeslin.data.columns import Batch
from bayeslin.data.opening import Unchanged
from bayeslin.data.options import File
from bayeslin.data.source import Source, Wanted, settled_by
from bayeslin.data.tables import workbook
from bayeslin.data.tables.page import Page
from bayeslin.data.tables.table import Table
from bayeslin.errors import InputError

STANDARD_INPUT = Path("-")


class Files(Source):
    """Several files, one after another. Their columns are matched by name."""

    def __init__(self, openers: Mapping[Path, Callable[[], Source]]) -> None:
        self._openers, self._first = openers, next(iter(openers.values()))()
        self.names = self._first.names

    def addresses(self) -> dict[str, str]:
        """Those of the first file."""
        return self._first.addresses()

    def describe(self) -> list[str]:
        """How the first file was read."""
        return self._first.describe()

    def pieces(self) -> list[Source]:
        """Each file alone."""
        return [Files({path: opener}) for path, opener in self._openers.items()]

    def batches(self, wanted: Wanted, written: bool = False) -> Iterator[Batch]:
        """Each file's batches in turn."""
        for number, (path, opener) in enumerate(self._openers.items()):
            source = opener() if number else self._first
            try:
                source.require(wanted)
            except InputError as error:
                raise InputError(f"In {path}: {error}") from None
            for batch in source.batches(wanted, written):
                if batch.written is not None and number:
                    batch = replace(batch, written=self._under_first(batch))
                yield batch
                wanted = settled_by(wanted, batch)

    def _under_first(self, batch: Batch) -> dict[str, list[str]]:
        own = batch.written or {}
        folded = {name.casefold(): cells for name, cells in own.items()}
        blank = [""] * batch.size
        return {n: own.get(n) or folded.get(n.casefold(), blank) for n in self.addresses()}


def _open(file: Unchanged, options: File, named: Sequence[str], keys: dict[str, Any]) -> Source:
    suffix = file.path.suffix.lower()
    if suffix in parquet.SUFFIXES:
        options.refuse("a Parquet file")
        return parquet.Parquet(file, named, keys)
    if suffix in statistical.READERS and file.is_binary:
        return statistical.Statistical(file, options)
    if suffix in workbook.SUFFIXES and file.is_binary:
        return workbook.open_workbook(file, options, named)
    if suffix in (".numbers", ".rds", ".rdata", ".rda", ".mat", ".feather", ".json", ".jsonl"):
        raise InputError(
            f"{file.where} is in a format that bayeslin does not read. Save it as CSV."
        )
    options.refuse("a text file", "sheet")
    return Table(Page(partial(file.text, options.encoding), file.where, options), named)


def _copied(path: Path, options: File, named: Sequence[str]) -> Source:
    """The source for what can be read only once, such as a pipe."""
    if path == STANDARD_INPUT and sys.stdin is None:
        raise InputError("Standard input is closed. Name a file.")
    folder = tempfile.TemporaryDirectory()
    with ExitStack() as files:
        files.enter_context(folder)
        copy = Path(folder.name, path.name)
        with copy.open("wb") as target:
            given = (
                sys.stdin.buffer if path == STANDARD_INPUT else files.enter_context(path.open("rb"))
            )
            shutil.copyfileobj(given, target)
        where = "standard input" if path == STANDARD_INPUT else str(path)
        source = _open(Unchanged(copy, where), options, named, {})
        weakref.finalize(source, files.pop_all().close)
    return source


def paths_of(pattern: str | os.PathLike[str]) -> dict[Path, dict[str, Any]]:
    """The file of that name, a folder's parts, or the matches; in natural order, with any keys."""
    path = Path(pattern).expanduser()
    if path == STANDARD_INPUT or (path.exists() and not path.is_dir()):
        return {path: {}}
    if path.is_dir():
        found = parquet.parts_of(path)
    else:  # ~$ begins the lock of a workbook that is open
        matches = map(Path, glob.iglob(str(path), recursive=True))  # noqa: PTH207
        found = {each: {} for each in matches if each.is_file() and not each.name.startswith("~$")}

    def natural(each: Path) -> list[str | int]:
        return [
            int(part) if place % 2 else part
            for place, part in enumerate(re.split("([0-9]+)", str(each)))
        ]

    if found:
        return {each: found[each] for each in sorted(found, key=natural)}
    if path.is_dir():
        raise InputError(
            f'{pattern} is a folder. Name a file, or a pattern such as "{path}/*.csv".'
        )
    raise InputError(f"There is no file {os.fspath(pattern)!r}. Check its name and folder.")


def open_files(file: File, named: Sequence[str]) -> Source:
    """The source for a path, a glob or a folder."""
    paths = paths_of(file.path)
    first = next(iter(paths))
    if first == STANDARD_INPUT or not first.is_file():
        return _copied(first, file, named)
    openers = {p: partial(_open, Unchanged(p), file, named, keys) for p, keys in paths.items()}
    source = openers[first]() if len(openers) == 1 else Files(openers)
    source.files = tuple(path.name for path in paths)
    return source
