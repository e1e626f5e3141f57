"""The reference grid: the curve at some predictors' values, averaged over the other predictors.

As in R's emmeans, the levels of a category count equally, as do the two values of a binary number,
and any other number is held at its mean. Pooled groups are left out, which gives the population.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.caching import cached_property
from bayeslin.data.columns import Batch, Column, Dates, Labels, date_text, joined, row_place, stored
from bayeslin.data.convert import convert
from bayeslin.design.conforming import in_zone
from bayeslin.design.rows import gaps_in
from bayeslin.design.spec import is_calendar
from bayeslin.errors import InputError, TooFewRowsError, listed, unknown
from bayeslin.formula.terms import as_category
from bayeslin.names import quoted
from bayeslin.results.analysis import Analysis
from bayeslin.results.estimate import Estimate, mixed
from bayeslin.results.note import Note
from bayeslin.results.origin import Origin
from bayeslin.results.questions import at_rows, inestimable
from bayeslin.results.response import on_default_scale, transform_for

Members = Sequence[tuple[Analysis, float]]
"""The fit to each transform of the response, with its probability. Mostly there is one."""

_MOST_ROWS = 1_000_000
_SKETCHES = 32


def size_of(column: Column) -> int:
    """The number of values in a column."""
    return int(stored(column).shape[0])


def crossed(columns: Mapping[str, Column]) -> dict[str, Column]:
    """Every combination of some columns' values. The last varies fastest."""
    sizes = [size_of(column) for column in columns.values()]
    if math.prod(sizes) > _MOST_ROWS:
        raise InputError(
            f"{listed(columns)} have {math.prod(sizes):,} combinations, and the limit is "
            f"{_MOST_ROWS:,}. Hold some of them with at=."
        )
    indices = np.unravel_index(np.arange(math.prod(sizes)), sizes) if sizes else ()
    return {name: columns[name][own] for name, own in zip(columns, indices, strict=True)}


def labels_in(column: Column) -> list[Any]:
    """A column's values, as the labels of rows."""
    if isinstance(column, Labels):
        return [column.levels[code] for code in column.codes.tolist()]
    if isinstance(column, Dates):
        return list(map(date_text, column.days.tolist()))
    return [int(v) if float(v).is_integer() else v for v in column.tolist()]


@dataclass(frozen=True)
class Grid:
    """For a fit, with some predictors' values given `at`."""

    members: Members
    at: Mapping[str, Column]

    @classmethod
    def of(cls, members: Members, at: Any) -> "Grid":
        """With a value, or a list of them, for each of some predictors."""
        if not members[0][0].problem.rows:
            raise TooFewRowsError(
                "The fit has no rows to place its predictors by. Add some with update()."
            )
        if at is not None and not hasattr(at, "items"):
            raise InputError('at= maps predictors to values, as in {"dose": [1, 2]}.')
        bare = cls(members, {})
        return cls(
            members,
            {name: bare.column(name, value) for name, value in ({} if at is None else at).items()},
        )

    @property
    def analysis(self) -> Analysis:
        """The most probable."""
        return self.members[0][0]

    @cached_property
    def extents(self) -> dict[str, Any]:
        """That of each predictor, and of each part of a date that the formula has."""
        model, extents = self.analysis.model, self.analysis.summary.design.extents
        found = {name: extents[quoted(name)] for name in model.predictors}
        parts = (
            t
            for t, node in model.model_space.variables.items()
            if is_calendar(node, model.functions)
        )
        return found | {text: extents[text] for text in parts}

    def check(self, name: Any, where: str = "") -> str:
        """The name, if it is one of those."""
        if not isinstance(name, str) or name not in self.extents:
            raise InputError(where + unknown("predictor", name, self.extents))
        return name

    def column(self, name: str, values: Any) -> Column:
        """Some values that the user gave."""
        extent = self.extents[self.check(name, "In at=: ")]
        column = in_zone(convert(values, name, extent.kind, row_place), extent.zone, name)
        if not size_of(column) or gaps_in(column).any():
            raise InputError(f"at= has a missing value for {name}. Give it one, or leave it out.")
        return column

    def levels(self, name: str) -> Column | None:
        """The values that a predictor is given, or can only take; None for any other number."""
        extent, summary = self.extents[name], self.analysis.summary
        if name in self.at:
            return self.at[name]
        if extent.kind == "category":
            return Labels(np.arange(len(extent.levels)), extent.levels)
        if (as_levels := summary.design.extents.get(as_category(name).text)) is not None:
            return convert(list(as_levels.levels), name, extent.kind, row_place)
        return np.array([extent.low, extent.high]) if summary.typical[name].is_binary else None

    def others(self, varied: Collection[str]) -> dict[str, Column]:
        """The values of each other predictor that the curve is averaged over."""
        model, found = self.analysis.model, {}
        for name in (name for name in self.extents if name not in varied):
            if (
                name not in model.predictors
                and {*varied, *self.at} & set(model.model_space.variables[name].columns)
                and name not in self.at
            ):
                continue  # that part follows from the date
            if quoted(name) in model.pooled and name not in self.at:
                continue
            if (column := self.levels(name)) is None:
                mean, extent = (
                    np.array([self.analysis.summary.typical[name].mean]),
                    self.extents[name],
                )
                column = Dates(mean, extent.zone) if extent.kind == "date" else mean
            found[name] = column
        return found

    def _linked(self, names: Collection[str]) -> list[set[str]]:
        """Those of some predictors that the terms tie together, in sets."""
        space, own = self.analysis.model.model_space, self.analysis.model.functions
        each = [[n for f in term.factors for n in f.variables] for term in space.terms]
        each += [[shape.expression, *map(as_category, shape.categories)] for shape in space.shapes]
        each += [[space.offset]] if space.offset else []
        sets = [{name} for name in names]
        for nodes in each:
            read = {
                name
                for n in nodes
                for name in ((n.text, *n.columns) if is_calendar(n, own) else n.columns)
            }
            if tied := [one for one in sets if one & read]:
                sets = [one for one in sets if not one & read] + [set().union(*tied)]
        return sets

    def _rows(self, points: Mapping[str, Column]) -> tuple[Batch, Any]:
        """Rows, and the sparse matrix that averages them for each point.

        The curve is a sum of terms. So each set of predictors is averaged over apart, with the
        others at their first values, and only one that is tied to the points is crossed with them.
        """
        from scipy.sparse import csr_array, eye_array, hstack, kron

        others, count = self.others(points), size_of(next(iter(points.values())))
        moving = [name for name, column in others.items() if size_of(column) > 1]
        sets = self._linked([*points, *moving])
        with_points = [n for one in sets if one & points.keys() for n in moving if n in one]
        cells = crossed({"": np.arange(count), **{name: others[name] for name in with_points}})
        which: Indices = cells.pop("")
        blocks = [{**{name: column[which] for name, column in points.items()}, **cells}]
        weights = [kron(eye_array(count), np.full((1, len(which) // count), count / len(which)))]
        for one in (one for one in sets if not one & points.keys()):
            blocks.append(crossed({name: others[name] for name in moving if name in one}))
            size = size_of(next(iter(blocks[-1].values())))
            weights.append(csr_array(np.tile(1 / size - (np.arange(size) == 0), (count, 1))))
        sizes, whole = (
            [size_of(next(iter(block.values()))) for block in blocks],
            {**points, **others},
        )
        columns = {
            name: joined(
                [
                    block.get(name, column[np.zeros(size, np.intp)])
                    for block, size in zip(blocks, sizes, strict=True)
                ]
            )
            for name, column in whole.items()
        }
        return Batch(columns, sum(sizes), lambda _: "the grid of predictors"), hstack(
            weights, format="csr"
        )

    def curve(self, points: Mapping[str, Column], scale: str | None, index: Any = None) -> Estimate:
        """At each of some points. The average is on the left side's scale, and is then undone."""
        (batch, weights), each = self._rows(points), []
        for analysis, probability in self.members:
            design, cells = analysis.summary.design, at_rows(analysis, batch)
            outside = (abs(weights) @ cells.outside > 0).copy
            found = Estimate.of(
                cells.origin.times(weights), index, on_default_scale(design, scale), outside
            )
            if analysis.has_redundancy and (unknown_rows := int(np.isnan(found.median).sum())):
                found.notes += (inestimable(unknown_rows),)
            if transform := transform_for(design, scale):
                found = found.undone(transform.undone, transform.backward)
            each.append((found, probability))
        return mixed(each)

    def draws(self, points: Mapping[str, Column], scale: str | None) -> Origin:
        """The same, for its draws alone."""
        (batch, weights), each = self._rows(points), []
        for analysis, _ in self.members:
            found, transform = (
                at_rows(analysis, batch).origin,
                transform_for(analysis.summary.design, scale),
            )
            found = found if weights.shape[0] == weights.shape[1] else found.times(weights)
            each.append(found.mapped(transform.backward) if transform else found)
        shares: Array = np.array([probability for _, probability in self.members])
        return each[0] if len(each) == 1 else Origin.mixed(each, shares / shares.sum())

    def sketches(self, points: Mapping[str, Column], scale: str | None) -> Array:
        """A few draws of the same, which are cheap at very many points. One left side gives all."""
        (batch, weights), design = self._rows(points), self.analysis.summary.design
        found = (weights @ at_rows(self.analysis, batch).draw(_SKETCHES).T).T
        return np.asarray(own.backward(found) if (own := transform_for(design, scale)) else found)

    def notes(self, varied: Collection[str]) -> Iterator[Note]:
        """What has become of the predictors that the user did not place."""
        others = {
            name: c
            for name, c in self.others(varied).items()
            if name not in self.at or size_of(c) > 1
        }
        held = [
            f"{name} at {date_text(round(c.days[0])) if isinstance(c, Dates) else f'{c[0]:.4g}'}"
            if stored(c).ndim == 1
            else f"{name} at its mean"
            for name, c in others.items()
            if size_of(c) == 1 and not isinstance(c, Labels)
        ]
        averaged = [name for name, column in others.items() if size_of(column) > 1]
        parts = [f"averaged equally over {listed(averaged)}"] * bool(averaged) + [
            f"with {listed(held)}"
        ] * bool(held)
        if parts:
            yield Note("grid", f"This is {', '.join(parts)}. To choose otherwise, give at=.")
