"""Files that are either wholly written or left as they were."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write beside the file and then take its place, so that a crash leaves the old one whole."""
    target = Path(path).expanduser().resolve()
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    if target.exists() and not target.is_file():  # a device or a pipe is not ours to replace
        target.write_bytes(data)
        return
    check_writable(target)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def check_writable(target: Path) -> None:
    """Refuse a read-only file, which a rename would replace all the same."""
    if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        words = "The file is read-only. Make it writable, or choose another name"
        raise PermissionError(errno.EACCES, words, os.fspath(target))


@contextmanager
def alone_with(path: Path | None) -> Iterator[None]:
    """Wait until no other command is changing this file, and keep others waiting meanwhile."""
    target = path and path.expanduser().resolve()
    if target is None or (target.exists() and not target.is_file()):
        yield
        return
    from filelock import FileLock

    with FileLock(lock := target.with_name(f".{target.name}.lock")):
        try:
            yield
        finally:  # whoever was waiting on the old lock sees that it has gone, and makes another
            with suppress(OSError):
                lock.unlink()
