"""The best-conditioned column that can stand for a printed one, within its candidate."""

from collections.abc import Iterable
from typing import NamedTuple

from bayeslin.design.blocks import (
    Atom,
    Key,
    Shapes,
    lower_keys,
)

Combination = tuple[tuple[int, float], ...]  # of printed columns, by position


class Working(NamedTuple):
    """A printed column, less the lower polynomials that its candidate can express anyway.

    `removed` gives each of those as a sum of printed columns. If they are all the lower ones,
    the column is `pure`: it is the inner column of the same key. A column with a `penalty` has no
    `name` among the ordinary ones. It is left as it was written, unless it has one in its term.
    """

    key: Key
    name: int
    removed: tuple[tuple[Key, Combination], ...]
    pure: bool
    penalty: int = -1


class PrintedSpan:
    """What a candidate's printed columns can express."""

    def __init__(self, printed: dict[Key, int], shapes: Shapes) -> None:
        self._printed, self._shapes = printed, shapes
        self._categories = list(
            dict.fromkeys(atom.variable for key in printed for atom in key if atom.degree == 0)
        )
        self._known: dict[Key, Combination | None] = {}

    def working(self, key: Key) -> Working:
        """The working column for one of the printed columns."""
        lower = lower_keys(key)[:-1]
        found = {each: combination for each in lower if (combination := self._express(each))}
        if len(found) < len(lower):
            found = {k: c for k, c in found.items() if all(j in found for j in lower_keys(k))}
        return Working(key, self._printed[key], tuple(found.items()), len(found) == len(lower))

    def _express(self, key: Key) -> Combination | None:
        if key in self._printed:
            return ((self._printed[key], 1.0),)
        if key not in self._known:
            self._known[key] = None  # so that a circular attempt fails
            self._known[key] = next(filter(None, map(self._summed, self._identities(key))), None)
        return self._known[key]

    def _identities(self, key: Key) -> Iterable[list[tuple[Key, float]]]:
        """Ways to write the column, given that a category's indicators add up to one."""
        for variable in self._categories:
            levels = self._shapes[variable]
            assert isinstance(levels, tuple)
            rest = tuple(atom for atom in key if atom.variable != variable or atom.degree)
            each = [tuple(sorted((*rest, Atom(variable, 0, level)))) for level in levels]
            if rest == key:
                yield [(other, 1.0) for other in each]
            elif key == each[0]:
                yield [(rest, 1.0), *((other, -1.0) for other in each[1:])]

    def _summed(self, identity: list[tuple[Key, float]]) -> Combination | None:
        total: list[tuple[int, float]] = []
        for key, sign in identity:
            if not (combination := self._express(key)):
                return None
            total += [(name, sign * weight) for name, weight in combination]
        return tuple(total)
