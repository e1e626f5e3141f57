"""What a summary adds for residuals that are correlated in row order."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.numerics.linalg.tall_qr import Fill, factor_rows, fill_from, stacked
from bayeslin.summary.groups import Grouping, split_by_group


@dataclass(frozen=True)
class Links:
    """Rows of [row, previous row] that are kept apart, each with those two `groups`.

    `ends` are the groups of the first and the last row of the series.
    """

    rows: Array
    groups: Indices
    ends: Indices

    def recoded(self, codes: Indices) -> "Links":
        """The same, where the groups have new codes."""
        return Links(self.rows, codes[self.groups], codes[self.ends])


@dataclass(frozen=True)
class Lags:
    """The factor of [row, previous row] over all pairs, and the first and the last row.

    With effects by group, the pairs' parts along the effects' columns are in `links` instead.
    """

    pairs: Array
    first: Array
    last: Array
    links: Links | None = None

    @classmethod
    def of(cls, fill: Fill, rows: int, width: int, grouping: Grouping | None = None) -> "Lags":
        """For the rows that `fill` writes."""

        def paired(part: slice, out: Array) -> None:
            fill(slice(part.start + 1, part.stop + 1, part.step), out[:width])
            fill(part, out[width:])

        first, last = np.empty((2, width, 1))
        fill(slice(0, 1), first)
        fill(slice(rows - 1, rows), last)
        if grouping is None:
            return cls(factor_rows(paired, rows - 1, 2 * width), first[:, 0], last[:, 0])
        codes = grouping.codes.astype(np.intp)
        groups = np.column_stack([codes[1:], codes[:-1]])
        pairs, linked, groups = _by_link(paired, width, groups, grouping.indices)
        return cls(pairs, first[:, 0], last[:, 0], Links(linked, groups, codes[[0, -1]]))

    @property
    def all_pairs(self) -> Array:
        """Rows that have the Gram matrix of all the pairs."""
        return np.vstack([self.pairs, self.links.rows]) if self.links else self.pairs

    @property
    def halves(self) -> list[Array]:
        """The columns of the later rows, and of the earlier."""
        return np.hsplit(self.pairs, 2)

    def mapped(self, change: Callable[[Array], Array]) -> "Lags":
        """The same in other columns, given a linear change of a matrix's columns."""

        def both(pairs: Array) -> Array:
            return np.hstack([change(half) for half in np.hsplit(pairs, 2)])

        first, last = change(np.array([self.first, self.last]))
        links = self.links and replace(self.links, rows=both(self.links.rows))
        return Lags(both(self.pairs), first, last, links)

    def followed_by(self, later: "Lags", by_group: Indices | None) -> "Lags":
        """For these rows and then the later ones. The columns `by_group` have effects by group."""
        join = np.append(later.first, self.last)[None]
        mine, theirs = self.links, later.links
        if mine is None or theirs is None or by_group is None:
            return Lags(stacked(self.pairs, join, later.pairs), self.first, later.last)
        rows = np.vstack([mine.rows, join, theirs.rows])
        groups = np.vstack([mine.groups, [theirs.ends[0], mine.ends[1]], theirs.groups])
        left, linked, groups = _by_link(fill_from(rows), len(self.last), groups, by_group)
        links = Links(linked, groups, np.array([mine.ends[0], theirs.ends[1]]))
        return Lags(stacked(self.pairs, left, later.pairs), self.first, later.last, links)


def _by_link(
    fill: Fill, width: int, groups: Indices, by_group: Indices
) -> tuple[Array, Array, Indices]:
    """The pooled factor of some pairs; and a few rows for each two groups that meet, with those."""
    if not len(groups):
        return np.zeros((0, 2 * width)), np.zeros((0, 2 * width)), groups
    count = int(groups.max()) + 1
    keys, codes = np.unique(groups[:, 0] * count + groups[:, 1], return_inverse=True)
    grouping = Grouping(codes, len(keys), np.append(by_group, by_group + width))
    pooled, blocks = split_by_group(fill, len(groups), 2 * width, grouping)
    link, row = np.nonzero(blocks.any(axis=2))
    return pooled, blocks[link, row], np.column_stack(np.divmod(keys[link], count))
