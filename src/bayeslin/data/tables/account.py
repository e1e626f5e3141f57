"""What became of the lines of a page that are not plain rows, and how to tell the user."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.options import flag
from bayeslin.errors import listed

AFTER, FOOTER = "after the table", "totals or remarks"
_TAKEN = {
    "#": f"though # begins them. If they are comments, add {flag('comment', '#')}",
    "total": "though they are labelled as statistics. To leave them out, name them with --ignore",
    "words": "without the words that follow their last column",
}


class Account:
    """Lines by what became of them. Only the first few of each kind are kept, with a count."""

    def __init__(self) -> None:
        self._lines: dict[str, list[int]] = defaultdict(list)
        self._counts: Counter[str] = Counter()

    def add(self, kind: str, lines: Sequence[int] | Array) -> None:
        """Enter some lines."""
        if len(lines):
            self._lines[kind] += list(lines[: 10_000 - len(self._lines[kind])])
            self._counts[kind] += len(lines)

    def passed_over(self) -> str:
        """The lines that are not rows, in words."""
        kinds = sorted(self._counts.keys() - _TAKEN.keys(), key=lambda kind: self._lines[kind][0])
        return "; ".join(f"{self._named(kind)} ({kind})" for kind in kinds)

    @property
    def has_footer(self) -> bool:
        """Whether any line that has the form of a row was passed over."""
        return FOOTER in self._counts

    def doubtful(self) -> list[str]:
        """Sentences on the rows that might have been something else."""
        return [f"{self._named(k)} as rows, {why}" for k, why in _TAKEN.items() if self._counts[k]]

    def _named(self, kind: str) -> str:
        lines, count = np.sort(self._lines[kind]), self._counts[kind]
        runs = np.split(lines, np.flatnonzero(np.diff(lines) > 1) + 1)[:8]
        words = [w for r in runs for w in (map(str, r) if len(r) < 4 else [f"{r[0]} to {r[-1]}"])]
        more = [f"{left:,} more"] if (left := count - sum(map(len, runs))) else []
        return f"line{'s' if count > 1 else ''} {listed([*words, *more], 30)}"
