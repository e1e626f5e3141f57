"""Rows whose noise is alike are summarised together, so that a new weighting costs little."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bayeslin.arrays import Array, Indices, slices
from bayeslin.numerics.linalg.tall_qr import factor_rows, fill_from
from bayeslin.numerics.linalg.triangular import qr_factors
from bayeslin.summary.groups import Grouping, split_by_group
from bayeslin.summary.system import LinearSystem

_CELLS = 200_000  # numbers in the rows that are weighted and factorised together
_MOST_BY_GROUP = 8  # strata, if each is to keep rows for every group
_MOST = 5000


def alike(keys: Sequence[Array], most: int) -> tuple[Indices, Indices] | None:
    """One row of each kind, and each row's kind, by some (rows, any) keys; if there are so few."""
    mixed = np.zeros(len(keys[0]), np.uint64)
    for column in (column for key in keys for column in key.T if column.strides[0]):
        mixed ^= np.ascontiguousarray(column, float).view(np.uint64)
        mixed ^= mixed >> np.uint64(31)
        mixed *= np.uint64(0x9E3779B97F4A7C15)  # odd, and so one to one
        mixed ^= mixed >> np.uint64(29)
    if len(kinds := np.unique(np.sort(mixed))) > most:
        return None
    which, examples = np.searchsorted(kinds, mixed), np.empty(len(kinds), np.intp)
    examples[which] = np.arange(len(which))
    return examples, which


class Strata:
    """The rows of `matrix`, or fewer with the same Gram matrix in each stratum of equal `keys`.

    The matrix may be several `parts` side by side, of which a whitened row is a weighted sum.

    Attributes:
        examples, counts: one original row of each stratum, and how many readings it has.
        rows, which: the rows that are kept, and the stratum of each.
    """

    def __init__(
        self,
        matrix: Array,
        keys: Sequence[Array],
        counts: Array,
        grouping: Grouping | None = None,
        parts: int = 1,
    ) -> None:
        size, width = matrix.shape
        self._parts, self._grouping = parts, grouping
        self._blocks: list[Array] = []
        self.rows = matrix if (counts == 1).all() else matrix * np.sqrt(counts)[:, None]
        self.examples = self.which = np.arange(size)
        self.counts = np.array(counts)
        found = alike(keys, _MOST_BY_GROUP if grouping else min(size // (2 * width), _MOST))
        if found is None:
            return
        self.examples, which = found
        order = np.argsort(which.astype(np.uint16), kind="stable")
        members = np.split(order, np.cumsum(np.bincount(which))[:-1])
        factors = [self._factor(rows) for rows in members]
        self.rows, self.counts = np.vstack(factors), np.bincount(which, counts)
        self.which = np.repeat(np.arange(len(factors)), list(map(len, factors)))

    def _factor(self, rows: Indices) -> Array:
        """Some rows' pooled factor. Their blocks by group are put by."""
        own = self.rows.T.take(rows, axis=1)
        fill = fill_from(own.T)
        grouping = self._grouping

        if grouping is None:
            return factor_rows(fill, *own.T.shape)
        starts = np.arange(self._parts)[:, None] * (len(own) // self._parts)
        grouping = Grouping(
            grouping.codes[rows], grouping.count, np.ravel(starts + grouping.indices)
        )
        factor, blocks = split_by_group(fill, len(rows), len(own), grouping)
        self._blocks.append(blocks[:, blocks.any(axis=(0, 2))])
        return factor

    @property
    def is_costly(self) -> bool:
        """Whether each weighting is worked out alone, and is worth remembering."""
        return self.rows.size > _CELLS // 4 or (self._grouping is not None and not self._blocks)

    def nodes(self, count: int) -> list[slice]:
        """Runs of weightings that are worked on together."""
        return list(slices(count, 1 if self.is_costly else _CELLS // self.rows.size))

    def system(self, multipliers: Sequence[Array], log_det: Array) -> LinearSystem:
        """That of a run of weightings, given each part's multipliers, (strata, weightings)."""
        each = list(zip(np.hsplit(self.rows, self._parts), multipliers, strict=True))
        blocks = None
        if self._blocks:
            which = np.repeat(np.arange(len(self._blocks)), [b.shape[1] for b in self._blocks])
            halves = np.split(np.hstack(self._blocks), self._parts, axis=2)
            pairs = zip(halves, multipliers, strict=True)
            blocks = np.sum([part * own.T[:, None, which, None] for part, own in pairs], axis=0)
        if not self.is_costly:
            rows = sum(part * own.T[:, self.which, None] for part, own in each)
            return LinearSystem(qr_factors(np.asarray(rows)), log_det, blocks)
        is_whole = len(self.which) == len(self.examples)
        fill = partial(
            _fill, [(p, own[:, 0] if is_whole else own[self.which, 0]) for p, own in each]
        )
        size, width = each[0][0].shape
        if self._grouping is None or self._blocks:
            return LinearSystem(factor_rows(fill, size, width)[None], log_det, blocks)
        factor, blocks = split_by_group(fill, size, width, self._grouping)
        return LinearSystem(factor[None], log_det, blocks[None])


def _fill(parts: list[tuple[Array, Array]], rows: slice, out: Array) -> None:
    first, multipliers = parts[0]
    np.multiply(first[rows].T, multipliers[rows], out=out)
    for part, multipliers in parts[1:]:
        out += part[rows].T * multipliers[rows]
