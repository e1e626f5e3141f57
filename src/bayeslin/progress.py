"""A progress bar for slow work, shown only to someone who is watching.

Tasks nest, and share one bar. A thread redraws it, so that work which cannot count its steps shows.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

PATIENCE = 1.5  # seconds before the bar appears
_TICK = 0.25  # seconds between redrawings


@dataclass(eq=False)
class _Task:
    description: str
    total: float | None
    started: float
    done: float = 0.0


class _Board:
    """The tasks under way, outermost first, and the bar of the first that knows its total."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock, self._is_ticking = threading.RLock(), False
        self._tasks: list[_Task] = []
        self._bar: _Terminal | _Notebook | None = None

    def add(self, task: _Task) -> None:
        with self._lock:
            self._tasks.append(task)
            if not self._is_ticking:
                self._is_ticking = True
                threading.Thread(target=self._tick, daemon=True).start()

    def advance(self, task: _Task, amount: float) -> None:
        with self._lock:
            task.done += amount
            self._draw()

    def remove(self, task: _Task) -> None:
        with self._lock:
            self._tasks = [other for other in self._tasks if other is not task]
            if not self._tasks and self._bar is not None:
                bar, self._bar = self._bar, None
                bar.close()

    def _tick(self) -> None:
        while True:
            time.sleep(_TICK)
            with self._lock:
                if not self._tasks:
                    self._is_ticking = False
                    return
                self._draw()

    def _draw(self) -> None:
        if not self._tasks or time.monotonic() - self._tasks[0].started <= PATIENCE:
            return
        self._bar = self._bar or (_Notebook() if "ipykernel" in sys.modules else _Terminal())
        task = next((task for task in self._tasks if task.total), self._tasks[0])
        description = "".join(c if c.isprintable() else "?" for c in task.description)
        self._bar.show(description, task.done, task.total)


_board = _Board()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_board.forget)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Give a function that any thread may call with each amount of work done.

    It also serves as a decorator, of a function that may be slow.
    """
    if not ("ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())):
        yield lambda _: None
        return
    _board.add(task := _Task(description, total, time.monotonic()))
    try:
        yield lambda amount: _board.advance(task, amount)
    finally:
        _board.remove(task)


class _Terminal:
    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn

        columns = SpinnerColumn(), *Progress.get_default_columns()
        console = Console(stderr=True)
        self._bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
        self._shown: tuple[str, float | None] | None = None
        self._bar.start()

    def show(self, description: str, done: float, total: float | None) -> None:
        from rich.markup import escape

        if self._shown != (description, total):
            for earlier in self._bar.task_ids:
                self._bar.remove_task(earlier)
            self._bar.add_task(escape(description), total=total)
            self._shown = description, total
        self._bar.update(self._bar.task_ids[0], completed=done)

    def close(self) -> None:
        self._bar.stop()


class _Notebook:
    """One line that is written over, since Rich's bar needs widgets in a notebook."""

    def __init__(self) -> None:
        self._line = ""

    def show(self, description: str, done: float, total: float | None) -> None:
        bar = f"{'━' * int(30 * min(done / total, 1)):<30} {done / total:.0%}" if total else "..."
        if (line := f"{description} {bar}".ljust(len(self._line))) != self._line:
            self._line = line
            print(f"\r{line}", end="", flush=True)

    def close(self) -> None:
        print("\r" + " " * len(self._line), end="\r", flush=True)
