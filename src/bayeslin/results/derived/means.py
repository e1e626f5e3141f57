"""Marginal means, and their differences."""

from itertools import combinations
from typing import Any

import numpy as np

from bayeslin.errors import InputError
from bayeslin.results.derived.grid import Grid, Members, crossed, labels_in, size_of
from bayeslin.results.estimate import Estimate
from bayeslin.results.questions import inestimable

_MOST_PAIRS = 50_000


class Means(Estimate):
    """The curve at each level of some predictors, averaged over the others."""

    _within: int  # how many of the index's first levels are those of `by`

    def pairs(self) -> Estimate:
        """Each mean less each later one, within any levels of `by`. Intervals are not adjusted."""
        import pandas as pd
        from scipy.sparse import csr_array

        labels = [each if isinstance(each, tuple) else (each,) for each in self._index]
        size = len(labels) // len({label[: self._within] for label in labels})
        if size < 2 or len(labels) * (size - 1) > 2 * _MOST_PAIRS:
            raise InputError(
                f"pairs() takes two means or more, to make up to {_MOST_PAIRS:,} pairs. Choose "
                "levels with at=."
            )
        ends = [
            pair
            for start in range(0, len(labels), size)
            for pair in combinations(range(start, start + size), 2)
        ]
        names = [" ".join(map(str, label[self._within :])) for label in labels]
        tuples = [(*labels[a][: self._within], f"{names[a]} - {names[b]}") for a, b in ends]
        index = pd.MultiIndex.from_tuples(
            tuples, names=[*self._index.names[: self._within], "pair"]
        )
        matrix = csr_array(
            (np.tile([1.0, -1.0], len(ends)), np.ravel(ends), 2 * np.arange(len(ends) + 1)),
            (len(ends), len(self)),
        )
        outside = (abs(matrix) @ self.outside > 0).copy
        index = index if self._within else index.get_level_values(0)
        found = Estimate.of(self.origin.times(matrix), index, (), outside)
        found.notes = tuple(note for note in self.notes if note.kind != "inestimable")
        if len(found.notes) < len(self.notes) and (count := int(np.isnan(found.median).sum())):
            found.notes += (inestimable(count),)
        return found


def _names(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def means(members: Members, names: Any, by: Any, at: Any, scale: str | None) -> Means:
    """For each combination of the levels of some predictors."""
    import pandas as pd

    grid, every = Grid.of(members, at), [*_names(by), *_names(names)]
    if not _names(names) or len(set(map(grid.check, every))) < len(every):
        raise InputError('Name each predictor once, as in means("tension", by="wool").')
    levels = {name: grid.levels(name) for name in every}
    for name in (name for name, column in levels.items() if column is None):
        raise InputError(
            f"{name} is a number, so say where its means are wanted: at={{{name!r}: [...]}}."
        )
    for name in (
        name for name in every if len(set(labels_in(levels[name]))) < size_of(levels[name])
    ):
        raise InputError(f"at= repeats a value of {name}. Give each once.")
    points = crossed(levels)
    index = pd.MultiIndex.from_arrays(list(map(labels_in, points.values())), names=every)
    estimate = grid.curve(points, scale, index if len(every) > 1 else index.get_level_values(0))
    found = Means.__new__(Means)
    vars(found).update(
        vars(estimate), _within=len(_names(by)), notes=(*estimate.notes, *grid.notes(every))
    )
    return found
