"""The outside of a saved file: its format, its version and a checksum of its content."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from bayeslin.errors import InputError
from bayeslin.writing import write_atomically

FORMAT = 2
MAX_BYTES = 2**31


def checksum(content: Any) -> str:
    """SHA-256 of the content in one fixed spelling, so that white space does not count."""
    text = json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def write(path: str | os.PathLike[str], content: Any) -> None:
    """Save the content."""
    whole = {"bayeslin": FORMAT, "sha256": checksum(content), "content": content}
    write_atomically(path, json.dumps(whole, separators=(",", ":")) + "\n")


def read(path: str | os.PathLike[str]) -> tuple[int, Any]:
    """The format and the content of a file that is whole, unchanged and of a known format."""
    try:
        with Path(path).expanduser().open("rb") as file:
            start = file.read(4096)
            ours = b'"bayeslin"' in start or b'{"bayeslin"'.startswith(start)
            if not ours:
                raise InputError(f"{path} is not a saved fit. Name a file that save() wrote.")
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise InputError(f"{path} is over 2 GiB, too large to load. Fit fewer columns.")
            whole = json.loads(start + file.read())
        version, claimed, content = whole["bayeslin"], whole.get("sha256"), whole.get("content")
        if isinstance(version, int) and version > FORMAT:
            raise InputError(
                f"{path} has format {version}, and this bayeslin reads up to format {FORMAT}. "
                "It was saved by a newer release, so upgrade bayeslin."
            )
        intact = version in range(1, FORMAT + 1) and claimed == checksum(content)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check its name and folder."
        ) from None
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError(
            f"{path} is truncated or damaged. Restore it from a copy, or fit again."
        ) from None
    if not intact:
        raise InputError(
            f"{path} has been edited since it was saved: its checksum does not match. "
            "Restore it from a copy, or fit again."
        )
    return version, content
