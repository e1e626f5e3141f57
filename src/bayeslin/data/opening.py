"""A file's bytes, which must be the same at every reading."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from bayeslin.errors import InputError, listed

_DECLARED = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SIGNATURES = (b"<stata_dta>", b"HEADER RECORD*", b"PK\3\4")  # Stata, SAS transport and zip


class Unchanged:
    """A file as it was when it was first seen. `where` is its name in messages."""

    def __init__(self, path: Path, where: str | None = None) -> None:
        self.path, self.where = path, where or str(path)
        status = path.stat()
        self.size, self._modified = status.st_size, status.st_mtime_ns

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The open file. A change is an error, and is named ahead of any error that it causes."""
        try:
            with self.path.open("rb") as file:
                self._check(file)
                try:
                    yield file
                except Exception:  # but not where a reader has merely been dropped
                    self._check(file)
                    raise
                self._check(file)
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(
                f"Cannot read {self.where}: {reason}. Check its name, and that it is whole."
            ) from None

    @property
    def is_binary(self) -> bool:
        """Whether it is other than text. Instruments name their text files .xls and .dta too."""
        with self.open() as file:
            start = file.read(4096)
        is_wide_text = start.startswith(tuple(_DECLARED))
        return (b"\0" in start and not is_wide_text) or start.startswith(_SIGNATURES)

    def _check(self, file: IO[bytes]) -> None:
        status = os.fstat(file.fileno())
        if (status.st_size, status.st_mtime_ns) != (self.size, self._modified):
            raise InputError(
                f"{self.where} changed while it was being read. Wait until it is written, or "
                "read a copy."
            )

    @contextmanager
    def text(self, encoding: str | None) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
        """Its text, unpacked and as UTF-8, and a function that gives the share read so far."""
        with ExitStack() as stack, self.open() as file:
            suffix = self.path.suffix.lower()
            data: Any = stack.enter_context(_UNPACK[suffix](file)) if suffix in _UNPACK else file
            start = data.peek(4)
            declared = (name for mark, name in _DECLARED.items() if start.startswith(mark))
            if encoding := encoding or next(declared, None):
                text = io.TextIOWrapper(data, encoding, "backslashreplace", newline="")
                stack.enter_context(text)
                data = io.BufferedReader(_Joined(iter(lambda: text.read(2**20).encode(), b"")))
            try:
                if data.peek(3).startswith(codecs.BOM_UTF8):
                    data.read(3)
                yield data, lambda: file.tell() / max(self.size, 1)
            except UnicodeError as error:
                raise InputError(f"{self.where} is not {encoding} ({error}). Check that.") from None


class _Joined(io.RawIOBase):
    """Pieces of bytes as a file."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = filter(None, pieces), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        self._rest = self._rest or memoryview(next(self._pieces, b""))
        size = min(len(target), len(self._rest))
        target[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def _streams(file: IO[bytes], decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """Every stream in turn. The standard readers stop quietly at padding or a damaged stream."""
    data = b""
    while data := data or file.read(2**16):
        if not (data := data.lstrip(b"\0")):
            continue
        stream = decompressor()
        while not stream.eof:
            if stream.needs_input and not (data := data or file.read(2**16)):
                raise EOFError("it ends in the middle of its compressed data")
            yield stream.decompress(data, 2**20)
            data = b""
        data = stream.unused_data


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX")]
    if len(names) != 1:
        raise InputError(
            f"{file.name} holds {listed(names) or 'nothing'}. Unpack it, and name one."
        )
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or a rare method
        raise OSError(str(error)) from None


_UNPACK: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": lambda file: io.BufferedReader(_Joined(_streams(file, bz2.BZ2Decompressor))),
    ".xz": lambda file: io.BufferedReader(_Joined(_streams(file, lzma.LZMADecompressor))),
    ".zip": _only_member,
}
