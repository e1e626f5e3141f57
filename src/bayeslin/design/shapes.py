"""The shaped part of a candidate's curve becomes functions of arrays."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin.arrays import COMPLEX_STEP, Array, Indices
from bayeslin.caching import cached_property
from bayeslin.data.columns import Batch, as_labels, stored
from bayeslin.design.design import Design
from bayeslin.design.roles import in_its_role, within
from bayeslin.errors import InputError, unknown
from bayeslin.formula.equations import angles, cycling, linear_form, natural_sizes, unknowns_in
from bayeslin.formula.expressions import Against, against, evaluate
from bayeslin.formula.shapes import one_fewer, sum_of, summands
from bayeslin.formula.terms import ShapeTerm, as_category
from bayeslin.formula.tree import Node
from bayeslin.model.priors import Normal
from bayeslin.names import quoted
from bayeslin.summary.shapes import Form, Shapes, Shaping, Unknown


@dataclass(frozen=True)
class ShapeDesign:
    """The shaped part of one `candidate`'s curve, or of some terms `instead` of its own.

    Its `inputs` are always (columns, rows).
    """

    design: Design
    candidate: int
    instead: tuple[ShapeTerm, ...] = ()

    @cached_property
    def terms(self) -> tuple[ShapeTerm, ...]:
        """Its shaped terms, or its equation."""
        plan = self.design.plan
        return self.instead or tuple(
            plan.shape_terms[t] for t in plan.model_space.candidates[self.candidate].shapes
        )

    @cached_property
    def names(self) -> list[str]:
        """Its unknowns."""
        return [name for term in self.terms for name in term.unknowns]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def slots(self) -> Indices:
        """Their places among the coefficients."""
        every = self.design.plan.unknowns
        return len(self.design.plan.working) + np.array(list(map(every.index, self.names)), np.intp)

    @cached_property
    def expression(self) -> Node:
        """The sum of its shapes."""
        return sum_of([term.expression for term in self.terms])

    @cached_property
    def firsts(self) -> dict[str, float]:
        """The least value of each term's variable."""
        nodes = filter(None, (term.variable for term in self.terms))
        return {f"first {node.text}": float(self.design.extents[node.text].low) for node in nodes}

    @cached_property
    def polar(self) -> list[tuple[int, int]]:
        """Each radius and its angle, among the unknowns."""
        roles = np.array([role for term in self.terms for role in term.roles], str)
        radii, angles = (np.flatnonzero(roles == role).tolist() for role in ("radius", "angle"))
        return list(zip(radii, angles, strict=True))

    @cached_property
    def _tests(self) -> list[tuple[Against, int, int]]:
        """Each level that the curve asks after, with its row of the inputs and its code."""
        space, found = self.design.model.model_space, []
        for asked in filter(None, map(against, self.expression.walk())):
            if asked.text not in (levels := self.design.plan.levels(as_category(asked.name).text)):
                raise InputError(f"In {asked.name}: " + unknown("level", asked.text, levels))
            row = len(space.shaped) + space.shaped_by.index(asked.name)
            found.append((asked, row, levels.index(asked.text)))
        return found

    def _values(self, node: Node, values: Array, inputs: Array) -> Array:
        """An expression for some values of the unknowns, at some rows; (nodes, rows)."""
        model = self.design.model
        named: dict[Any, Any] = dict(self.firsts)
        named.update(zip(model.model_space.shaped, inputs[:, None, None], strict=False))
        named |= {asked: inputs[row, None, None] - code for asked, row, code in self._tests}

        def column(name: Any) -> Any:
            if name not in named:
                own = values[None, :, self._places[name], None]
                if own.dtype.kind == "c" and not own.imag.any():  # complex numbers are slow
                    own = own.real
                is_held = len(values) > 8 and (own == own[:, :1]).all()  # so it is worked out once
                named[name] = own[:, :1] if is_held else own
            return named[name]

        found = evaluate(node, column, model.functions)
        shape = 1, len(values), inputs.shape[1]
        return np.asarray((found if np.shape(found) == shape else np.broadcast_to(found, shape))[0])

    def curve(self, coefficients: Array, inputs: Array) -> Array:
        """The sum of the shapes, for some draws of all the coefficients; (draws, rows)."""
        return self._values(self.expression, coefficients[:, self.slots], inputs)

    def form(self, node: Node, inputs: Array, held: Collection[int], rows: slice | Indices) -> Form:
        """An expression at some rows, split into the columns of unknowns that are not `held`."""
        parts = linear_form(node, {self.names[index] for index in held})
        linear = [name for name in self.names if name in parts]
        nodes = [*(parts[name] for name in linear), parts.get(None, sum_of([]))]
        return Form(
            np.array(list(map(self.names.index, linear)), np.intp),
            [partial(self._values, node, inputs=inputs[:, rows]) for node in nodes],
            np.array([np.isin(self.names, unknowns_in(node)) for node in nodes]),
            None in parts and bool(self.terms),
        )

    def slopes(self, coefficients: Array, inputs: Array) -> Array:
        """∂curve/∂unknown at one vector of all the coefficients; (rows, unknowns)."""
        every = range(len(self.names))
        form = self.form(self.expression, inputs, every, slice(None))
        with np.errstate(all="ignore"):
            return form.slopes(coefficients[None, self.slots], np.array(every))[:, 0].T

    def _unknowns(self, node: Node, inputs: Array) -> list[Unknown]:
        model, response, cycles = self.design.model, self.design.response, cycling(node)
        height = max(abs(float(response.low)), abs(float(response.high))) or 1.0
        sizes = [
            natural_sizes(node, dict(zip(model.model_space.shaped, own, strict=False)), height)
            for own in (np.ptp(inputs, axis=1), np.abs(inputs).max(axis=1))
        ]
        found = {n: Unknown(n, tuple(own[n] for own in sizes), n in cycles) for n in self.names}
        for term in self.terms:
            if term.variable is not None:
                x = np.unique(self._values(term.variable, np.zeros((1, len(found))), inputs))
                each = zip(term.unknowns, term.roles, strict=True)
                found |= {name: in_its_role(found[name], role, x) for name, role in each}
        for given, low, high in model.bounds:
            found |= {name: within(found[name], low, high) for name in self.meant_by(given)}
        return list(found.values())

    def parts(self, coefficients: Array, inputs: Array) -> dict[str, Array]:
        """Each part of the sum by its name, for some draws; (draws, rows)."""
        found = {}
        for term in self.terms:
            for label, node in summands(term):
                found[label] = self._values(node, coefficients[:, self.slots], inputs)
        return found

    def meant_by(self, given: str) -> list[str]:
        """The unknown of that name, or else each level's."""
        return [
            name
            for name in self.names
            if name == given or name.startswith(f"{given}[") or name.endswith(f"]:{given}")
        ]

    def shaping(self, inputs: Array) -> Shaping:
        """What inference needs to learn the unknowns from the fitted rows' inputs."""
        node = sum_of([term.linear or term.expression for term in self.terms])
        stepped = inputs + 1j * COMPLEX_STEP * np.ptp(inputs, axis=1, keepdims=True)

        def steepness(values: Array) -> Array:
            return np.nan_to_num(self._values(node, values, stepped).imag / COMPLEX_STEP)

        def angle(unknown: int, values: Array, rows: slice | Indices) -> Array:
            own = (each for each in angles(node) if self.names[unknown] in unknowns_in(each))
            return self._values(next(own), values, inputs[:, rows])

        def lesser() -> Iterator[Shaping]:
            for term in self.terms:
                if fewer := one_fewer(term):
                    terms = tuple(fewer if own is term else own for own in self.terms)
                    yield replace(self, instead=terms).shaping(inputs)

        return Shaping(
            candidate=self.candidate,
            unknowns=self._unknowns(node, inputs),
            slots=self.slots,
            inputs=inputs,
            form=partial(self.form, node, inputs),
            curve=self.curve,
            lesser=lesser,
            steepness=steepness,
            angle=angle,
            polar=self.polar,
            is_equation=any(term.variable is None for term in self.terms),
        )


def shape_designs(design: Design) -> list[ShapeDesign]:
    """The shaped part of each candidate."""
    return [ShapeDesign(design, index) for index in range(len(design.model.model_space.candidates))]


def check_shapes(design: Design) -> None:
    """Refuse a column that is no number, and a bound or a prior on what cannot take one."""
    space, prior = design.model.model_space, design.model.prior
    for name in space.shaped:
        if (kind := design.extents[quoted(name)].kind) not in ("number", "date"):
            raise InputError(
                f"{name} is a {kind}, and a learned shape needs numbers or dates. For an unknown "
                f"in each level, write it as in a[{name}]; otherwise convert {name}."
            )
    named, every = [], design.plan.unknowns
    for given, *_ in design.model.bounds:
        if not (meant := [name for own in shape_designs(design) for name in own.meant_by(given)]):
            raise InputError("In bounds=: " + unknown("unknown of a shape", given, every))
        named += meant
    named += prior.moments(every)[0] if isinstance(prior, Normal) else []
    polar = (own.names[i] for own in shape_designs(design) for pair in own.polar for i in pair)
    for name in (name for name in polar if name in named):
        raise InputError(f"{name} takes no bounds or prior. Write the curve as an equation.")


def shapes_at(design: Design, batch: Batch, slope_by: str | None = None) -> Shapes | None:
    """The shapes at a batch's rows, or their slope in one column. A gap is taken as the centre."""
    if not (space := design.model.model_space).shapes:
        return None
    inputs = np.empty((len(space.shaped) + len(space.shaped_by), batch.size))
    steps = np.zeros((len(inputs), 1), complex)
    each = shape_designs(design)
    for row, name in enumerate(space.shaped):
        values = stored(batch.columns[name])
        inputs[row] = np.where(np.isnan(values), design.extents[quoted(name)].centre, values)
        steps[row] = 1j * COMPLEX_STEP * (name == slope_by)
    for row, name in enumerate(space.shaped_by, len(space.shaped)):
        levels = design.plan.levels(as_category(name).text)
        inputs[row] = as_labels(batch.columns[name]).coded_as(levels)

    def curve(candidate: int, coefficients: Array, inputs: Array) -> Array:
        if slope_by is None:
            return each[candidate].curve(coefficients, inputs)
        return each[candidate].curve(coefficients, inputs + steps).imag / COMPLEX_STEP

    return Shapes(inputs, curve)
