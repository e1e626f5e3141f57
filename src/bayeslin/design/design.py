"""The inner columns: a plan, with the shifts, scales and knots that the data gave it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np

from bayeslin.arrays import Array, dense
from bayeslin.caching import cached_property
from bayeslin.data.columns import Column, Labels, stored
from bayeslin.design.absorbing import absorbed_in
from bayeslin.design.blocks import Atom, Block, FactorColumns, width_of
from bayeslin.design.extent import Extent
from bayeslin.design.plan import Plan, plan_for
from bayeslin.design.spec import ModelSpec
from bayeslin.errors import InputError
from bayeslin.model.terms import BASES, Basis

Knots = Mapping[str, tuple[float, ...]]
Watch = Callable[[str, Array], None]
"""Is shown a matrix's name and its columns, (columns, rows), while they are in the cache."""

Values = Mapping[str, Any]

_LEAST_SCALE = 1e-7  # of the range, for a variable that has stopped varying under a discount


@dataclass(frozen=True)
class Design:
    """Turns values into inner columns.

    A variable's `knots` are the ends of the range that its bases cover, and between them any that
    were chosen for a smooth. If it `absorbs`, categories of many levels may get no columns.
    """

    model: ModelSpec
    extents: Mapping[str, Extent]
    knots: Knots
    absorbs: bool = True

    def __reduce__(self) -> tuple[Any, ...]:
        return Design, (self.model, self.extents, self.knots, self.absorbs)

    def matches(self, other: "Design") -> bool:
        """Whether the two make the same inner columns and the same shifted response."""
        if self.plan is not other.plan:
            return False
        for text in (*self.model.model_space.variables, self.model.model_space.target.text):
            mine, theirs = self.extents[text], other.extents[text]
            if self.plan.degrees.get(text, 1) > 1:
                if self.frame(Atom(text, 1)) != other.frame(Atom(text, 1)):
                    return False
            elif mine.centre is not theirs.centre and np.any(mine.centre != theirs.centre):
                return False
        return True

    @cached_property
    def plan(self) -> Plan:
        """Which columns there are."""
        model_space = self.model.model_space
        return plan_for(
            model_space,
            tuple(self.extents[text].shape for text in model_space.variables),
            self.model.grouping or None,
            tuple((text, len(knots) + 2) for text, knots in self.knots.items() if len(knots) > 2),
            absorbed_in(self.model, self.extents) if self.absorbs else (),
        )

    @property
    def width(self) -> int:
        """The number of inner columns."""
        return len(self.plan.keys)

    @property
    def response(self) -> Extent:
        """Where the response lies. The summary holds it less its centre."""
        return self.extents[self.model.model_space.target.text]

    def frame(self, atom: Atom) -> tuple[float, float]:
        """The centre and scale in u = (x - centre) / scale, for a polynomial atom."""
        extent = self.extents[atom.variable]
        if atom.label:
            return float(extent.centre[int(atom.label)]), 1.0
        if self.plan.degrees[atom.variable] == 1 or not extent.low < extent.high:
            return float(extent.centre), 1.0
        if extent.spread is not None:  # the polynomials follow the rows that are remembered
            return float(extent.centre), max(
                2 * extent.spread, _LEAST_SCALE * (extent.high - extent.low)
            )
        return float(extent.low + extent.high) / 2, float(extent.high - extent.low) / 2

    @cached_property
    def bases(self) -> dict[FactorColumns, Basis]:
        """The basis behind each part that has one."""
        bases = {}
        for part in {part for block in self.plan.blocks for part in block if part.kind in BASES}:
            options = dict(part.options)
            knots = options.get("range") or self.knots.get(part.variable, (0.0, 1.0))
            chosen = knots if "adaptive" in options and len(knots) > 2 else ()
            bases[part] = BASES[part.kind](part.size, options, knots[0], knots[-1], chosen)
            extent = self.extents[part.variable]
            if bases[part].needs_dates and extent.finite and extent.kind != "date":
                raise InputError(
                    f'A period such as "year" needs dates, and {part.variable} holds numbers. '
                    f"Give the period as a number, in the units of {part.variable}."
                )
        return bases

    def edges(self, variable: str, start: float, stop: float, cells: int) -> Array:
        """At least so many cells from start to stop, none of which holds a knot of the variable."""
        own = (basis for part, basis in self.bases.items() if part.variable == variable)
        points = np.concatenate([[], *(basis.breaks(start, stop) for basis in own)])
        inside = points[(start < points) & (points < stop)]
        return np.unique(np.append(np.linspace(start, stop, cells + 1), inside))

    def prepared(self, values: Mapping[str, Column]) -> dict[str, Any]:
        """Values as plain arrays, with categories coded by this design's levels."""
        return {
            text: column.coded_as(self.extents[text].levels)
            if isinstance(column, Labels)
            else stored(column)
            for text, column in values.items()
            if text in self.extents
        }

    def fill(
        self, values: Values, rows: slice | Array, out: Array, watch: Watch | None = None
    ) -> None:
        """Write the inner columns of some rows of prepared values, shape (width, rows)."""
        made: dict[Any, Array] = {}
        for block, columns in self.block_columns:
            target = out[columns]
            if len(block) == 1:
                self.part_columns(block[0], values, rows, made, target, watch)
            elif not block:
                target[:] = 1
            else:
                parts = [self.part_columns(part, values, rows, made, watch=watch) for part in block]
                _multiply(parts, target)

    def slopes(self, values: Values, slopes: Values, size: int) -> Array:
        """The derivatives of the inner columns, given those of the variables; (width, size)."""
        out = np.zeros((self.width, size))
        for columns, term in self.slope_terms(values, slopes, size):
            out[columns] += term
        return out

    def slope_terms(
        self, values: Values, slopes: Values, size: int
    ) -> Iterator[tuple[slice, Array]]:
        """The terms of the product rule that make up those derivatives, each with its columns."""
        made: dict[Any, Array] = {}
        rows = slice(0, size)
        for block, columns in self.block_columns:
            for moved in (part for part in block if part.variable in slopes):
                parts = [
                    self._slope(part, values[part.variable], slopes[part.variable])
                    if part is moved
                    else self.part_columns(part, values, rows, made)
                    for part in block
                ]
                term = np.empty((columns.stop - columns.start, size))
                _multiply(parts, term)
                yield columns, term

    @cached_property
    def block_columns(self) -> list[tuple[Block, slice]]:
        """Each block of the plan, with its place among the inner columns."""
        starts = accumulate(map(width_of, self.plan.blocks), initial=0)
        return list(zip(self.plan.blocks, starmap(slice, pairwise(starts)), strict=True))

    def part_columns(
        self,
        part: FactorColumns,
        values: Values,
        rows: slice | Array,
        made: dict[Any, Array],
        out: Any = None,
        watch: Watch | None = None,
    ) -> Array:
        """A part's columns for some rows. `made` holds those that other parts have needed."""
        slot = (part.variable, part.size) if part.kind == "power" else id(part)
        if slot in made:
            if out is not None:
                out[:] = made[slot]
            return made[slot]
        x = values[part.variable][rows]
        out = np.empty((len(part.atoms), x.shape[0])) if out is None else out
        if part.kind == "power":
            self._chebyshev(part.variable, part.size, x, made, out)
        elif part.kind == "matrix":
            chosen = columns_chosen(part)
            centre = self.extents[part.variable].centre[chosen, None]
            out[:] = dense(x[:, chosen]).T
            if watch:
                watch(part.variable, out)
            out -= centre
        elif part.kind in ("levels", "group"):
            out[:] = 0
            out[x, np.arange(len(x))] = 1  # an unseen group has the code -1, and the last column
        else:
            self.bases[part].fill(np.asarray(x, float), out)
        made[slot] = out
        return np.asarray(out)

    def _chebyshev(
        self, variable: str, degree: int, x: Array, made: dict[Any, Array], out: Array
    ) -> None:
        """Tₙ(u) = 2u·Tₙ₋₁(u) - Tₙ₋₂(u), into `out`, (1, rows). `made` has 2u under the degree 0."""
        if degree == 1:
            centre, scale = self.frame(Atom(variable, 1))
            np.subtract(x, centre, out=out[0], dtype=float)
            if scale != 1:
                out /= scale
            return
        if (variable, degree - 1) not in made:
            made[variable, degree - 1] = np.empty_like(out)
            self._chebyshev(variable, degree - 1, x, made, made[variable, degree - 1])
        if (variable, 0) not in made:
            made[variable, 0] = 2 * made[variable, 1]
        np.multiply(made[variable, 0], made[variable, degree - 1], out=out)
        out -= made[variable, degree - 2] if degree > 2 else 1

    def _slope(self, part: FactorColumns, x: Array, slope: Array) -> Array:
        if part.kind == "matrix":
            return np.asarray(slope[:, columns_chosen(part)].T)
        if part.kind != "power":
            return np.asarray(self.bases[part].slopes(np.asarray(x, float)) * slope)
        centre, scale = self.frame(part.atoms[0])
        polynomial = np.polynomial.Chebyshev.basis(part.size).deriv()
        return np.asarray(polynomial((np.asarray(x, float) - centre) / scale) * slope / scale)[None]


def columns_chosen(part: FactorColumns) -> slice:
    """The columns of its matrix that a part takes."""
    first = int(part.atoms[0].label)
    return slice(first, first + len(part.atoms))


def _multiply(parts: list[Array], out: Array) -> None:
    """All products of one row from each part, the last part varying fastest."""
    size = out.shape[1]
    product = parts[0]
    for part in parts[1:]:
        product = (product[:, None] * part).reshape(len(product) * len(part), size)
    out[:] = product
