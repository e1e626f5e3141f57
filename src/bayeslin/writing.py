"""Files that are either wholly written or left as they were."""

import os
import shutil
import uuid
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], text: str) -> None:
    """Write beside the file and then take its place, so that a crash leaves the old one whole."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():  # a device or a pipe is not ours to replace
        target.write_text(text, encoding="utf-8", errors="backslashreplace")
        return
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8", errors="backslashreplace") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
