"""A progress bar for slow work, shown only to someone who is watching."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

PATIENCE = 1.5  # seconds before the bar appears


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Give a function to call with each amount of work done. Any thread may call it."""
    description = "".join(c if c.isprintable() else "?" for c in description)
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    started, lock = time.monotonic(), threading.Lock()
    bar: Any = None
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal bar, done
        with lock:
            done += amount
            if bar is None and watched and time.monotonic() - started > PATIENCE:
                bar = (
                    _Notebook(description) if "ipykernel" in sys.modules else _Terminal(description)
                )
            if bar is not None:
                bar.show(done, total)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()


class _Terminal:
    def __init__(self, description: str) -> None:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        self._bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._task = self._bar.add_task(escape(description), total=None)
        self._bar.start()

    def show(self, done: float, total: float | None) -> None:
        self._bar.update(self._task, completed=done, total=total)

    def close(self) -> None:
        self._bar.stop()


class _Notebook:
    """One line that is written over, since Rich's bar needs widgets in a notebook."""

    def __init__(self, description: str) -> None:
        self._description, self._line = description, ""

    def show(self, done: float, total: float | None) -> None:
        bar = f"{'━' * int(30 * min(done / total, 1)):<30} {done / total:.0%}" if total else "..."
        if (line := f"{self._description} {bar}") != self._line:
            self._line = line
            print(f"\r{line}", end="", flush=True)

    def close(self) -> None:
        print("\r" + " " * len(self._line), end="\r", flush=True)
