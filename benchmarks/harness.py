"""Measure side by side, and report each ratio beside its target."""

import math
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    low: float = -math.inf
    high: float = math.inf

    def __str__(self) -> str:
        if math.isinf(self.high):
            return f">= {self.low:.3g}"
        if math.isinf(self.low):
            return f"<= {self.high:.3g}"
        return f"{self.low:.3g} to {self.high:.3g}"


@dataclass(frozen=True)
class Row:
    """Our figure and the peer's, both in `unit`. The target applies to `ratio`."""

    name: str
    ours: float
    peer: float
    ratio: float
    target: Target
    unit: str = "s"

    @property
    def met(self) -> bool:
        return self.target.low <= self.ratio <= self.target.high


def best_times(*calls: Callable[[], object], runs: int = 3, at_least: float = 0.5) -> list[float]:
    """The shortest time of each call, in seconds.

    The calls take turns, so that a change in the machine's load reaches all of them. In each turn
    a call repeats for `at_least` seconds, which warms its caches and outlasts the spinning BLAS
    threads of the call before.
    """
    best = [math.inf] * len(calls)
    for _ in range(runs):
        for i, call in enumerate(calls):
            spent = 0.0
            while spent < at_least:
                start = time.perf_counter()
                call()
                elapsed = time.perf_counter() - start
                best[i], spent = min(best[i], elapsed), spent + elapsed
    return best


def faster(name: str, ours: float, peer: float, *, by: float) -> Row:
    return Row(f"{name} (peer / ours)", ours, peer, peer / ours, Target(low=by))


def within(name: str, ours: float, peer: float, *, factor: float) -> Row:
    return Row(f"{name} (ours / peer)", ours, peer, ours / peer, Target(high=factor))


def peak_megabytes(call: Callable[[], object]) -> float:
    """The most that `call` holds at once in Python objects and NumPy arrays."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def share(name: str, found: float, nominal: float, low: float, high: float, trials: int) -> Row:
    """A share of some trials, which may stray from its limits by two standard errors."""
    low, high = (
        end + side * 2 * math.sqrt(end * (1 - end) / trials) for side, end in ((-1, low), (1, high))
    )
    return Row(name, found, nominal, found / nominal, Target(low / nominal, high / nominal), "")
