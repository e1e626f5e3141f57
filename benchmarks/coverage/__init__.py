"""Simulations from known truths: how often 95% intervals hold them, and how often notes are right.

No truth is drawn from a prior of the library's. The peer column holds the rate to aim for, and each
target allows for two standard errors of the simulation.
"""

from collections.abc import Iterator

from benchmarks.coverage import intervals, notes
from benchmarks.harness import Row


def run() -> Iterator[Row]:
    yield from intervals.run()
    yield from notes.run()
