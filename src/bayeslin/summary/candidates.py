"""The candidate models, as sets of columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from heapq import heappop, heappush

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.numerics.integration import Hyperparameter, Theta


@dataclass(frozen=True)
class Bounds:
    """low ≤ rows·coefficients ≤ high, with a label for each row."""

    labels: Array
    rows: Array
    low: Array
    high: Array

    def __getitem__(self, chosen: Array) -> "Bounds":
        return Bounds(*(each[chosen] for each in vars(self).values()))


@dataclass(frozen=True)
class Option:
    """An optional term: its columns, and the options that it cannot go without."""

    columns: Indices
    parents: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Correlated:
    """The effects, with these `names`, that each level of a `group` has.

    `columns` is (effects, levels), or (effects, 1) where the groups are kept apart. `to_printed`
    takes one group's coefficients to those that the user sees.
    """

    group: str
    names: tuple[str, ...]
    columns: Indices
    to_printed: Array


@dataclass(frozen=True)
class Penalty:
    """The prior that a term brings for its own columns: N(0, g σ² (PᵀP)⁻¹), with g unknown.

    P is the identity, unless `precision_root` gives it, (nodes, columns, columns), from the term's
    own `hyperparameters`. The term also has `free` columns, which are not penalised.
    """

    name: str
    free: int = 0
    hyperparameters: tuple[Hyperparameter, ...] = ()
    precision_root: Callable[[Theta], Array] | None = None
    by_group: bool = False
    correlated: Correlated | None = None  # such effects, if their P also depends on the rows


@dataclass(frozen=True)
class Candidates:
    """The required columns of each candidate, its log prior mass, and its `optional` options.

    `printed` gives, for a candidate's columns, the label of each coefficient as the user sees it
    and the matrix that takes working coefficients to those; `unprinted` gives its inverse.
    `intercept` is the constant column. Columns with the same `penalty`, other than -1, share
    that one of the `penalties`.
    """

    columns: Sequence[Indices]
    log_mass: Array
    labels: Sequence[str]
    printed: Callable[[Indices], tuple[Indices, Array]]
    intercept: int | None
    options: Sequence[Option]
    optional: Sequence[tuple[int, ...]]
    penalty: Indices
    unprinted: Callable[[Indices], Array]
    bounds: Bounds | None
    penalties: Sequence[Penalty] = ()

    @property
    def is_plain(self) -> bool:
        """Whether nothing is penalised or bounded."""
        return self.bounds is None and not (self.penalty >= 0).any()

    def columns_of(self, candidate: int, chosen: Array) -> Indices:
        """The columns of a candidate with the chosen options."""
        added = (self.options[option].columns for option in np.flatnonzero(chosen).tolist())
        return np.concatenate([self.columns[candidate], *added])

    def ordered_options(self, candidate: int) -> tuple[list[int], list[list[int]]]:
        """A candidate's options, parents first, and the positions there of each one's parents."""
        own = set(self.optional[candidate])
        graph = TopologicalSorter({o: own.intersection(self.options[o].parents) for o in own})
        graph.prepare()
        ready: list[int] = []
        positions: dict[int, int] = {}
        while graph.is_active():
            for option in graph.get_ready():
                heappush(ready, option)
            positions[option := heappop(ready)] = len(positions)
            graph.done(option)
        parents = [[positions[p] for p in self.options[o].parents if p in own] for o in positions]
        return list(positions), parents

    def __len__(self) -> int:
        return len(self.columns)
