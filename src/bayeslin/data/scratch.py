"""Arrays in a temporary file."""

import mmap
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple

import numpy as np

from bayeslin.arrays import Array
from bayeslin.errors import InputError


class Saved(NamedTuple):
    """Where an array lies in the file."""

    offset: int
    dtype: np.dtype
    size: int


class Scratch:
    """A private file, which the system removes once it is closed, even if the process is killed."""

    def __init__(self) -> None:
        with _explained():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.close = weakref.finalize(self, _discard, self._file)

    def append(self, array: Array) -> Saved:
        """Add an array with one axis."""
        with _explained():
            offset = self._file.seek(0, 2)
            self._file.write(array.view(np.uint8).data)
            self._file.flush()
        return Saved(offset, array.dtype, len(array))

    def pop(self, saved: Saved) -> Array:
        """The last array, whose space is given back."""
        array = np.frombuffer(self.read(saved, 0, saved.size), saved.dtype)
        self._file.truncate(saved.offset)
        return array

    def read(self, saved: Saved, start: int, stop: int) -> bytes:
        """A slice of an array. A map has no position for threads and forks to disturb."""
        if start == stop:
            return b""
        first, last = (saved.offset + row * saved.dtype.itemsize for row in (start, stop))
        page = first - first % mmap.ALLOCATIONGRANULARITY
        with mmap.mmap(
            self._file.fileno(), last - page, access=mmap.ACCESS_READ, offset=page
        ) as mapped:
            return mapped[first - page :]

    def __reduce__(self) -> str:
        raise TypeError(
            "These fits keep their rows in a temporary file, so they cannot be pickled or copied. "
            "Keep their tables, or each Fit."
        )


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing tries again any write that failed
        file.close()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            "The rows are too many for memory, and cannot be written to the temporary folder "
            f"{tempfile.tempdir or 'of this system'}: {error.strerror}. Make room there, or set "
            "TMPDIR to a folder on a larger disk."
        ) from None
