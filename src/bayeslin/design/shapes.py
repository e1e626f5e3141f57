"""The shaped part of a candidate's curve becomes functions of arrays."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayeslin.arrays import COMPLEX_STEP, Array, Indices
from bayeslin.caching import cached_property
from bayeslin.data.columns import Batch, stored
from bayeslin.design.design import Design
from bayeslin.design.roles import in_its_role, within
from bayeslin.errors import InputError, unknown
from bayeslin.formula.equations import cycling, linear_form, natural_sizes, unknowns_in
from bayeslin.formula.expressions import evaluate
from bayeslin.formula.shapes import sum_of
from bayeslin.formula.terms import ShapeTerm
from bayeslin.formula.tree import Node
from bayeslin.model.priors import Normal
from bayeslin.names import quoted
from bayeslin.summary.shapes import Form, Shapes, Shaping, Unknown


@dataclass(frozen=True)
class ShapeDesign:
    """That of one `candidate` of a design."""

    design: Design
    candidate: int

    @property
    def terms(self) -> tuple[ShapeTerm, ...]:
        """Its shaped terms, or its equation."""
        return self.design.model.model_space.candidates[self.candidate].shapes

    @cached_property
    def names(self) -> list[str]:
        """Its unknowns."""
        return [name for term in self.terms for name in term.unknowns]

    @cached_property
    def slots(self) -> Indices:
        """Their places among the coefficients."""
        every = self.design.model.model_space.unknowns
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

    def _values(self, node: Node, values: Array, inputs: Array) -> Array:
        """An expression for some values of the unknowns, at some rows; (nodes, rows)."""
        model = self.design.model
        named: dict[str, Any] = dict(self.firsts)
        named.update(zip(model.model_space.shaped, inputs[:, None, None], strict=True))
        is_held = (values == values[:1]).all(axis=0).tolist()  # then its columns are made once
        for name, own, once in zip(self.names, values.T[:, None, :, None], is_held, strict=True):
            named[name] = own[:, :1] if once else own
        if np.iscomplexobj(values):  # that is slow, so only what is stepped stays complex
            named |= {name: named[name].real for name in self.names if not named[name].imag.any()}
        found = evaluate(node, named.__getitem__, model.functions)
        return np.broadcast_to(found, (1, len(values), inputs.shape[1]))[0]

    def curve(self, coefficients: Array, inputs: Array) -> Array:
        """For some draws of all the coefficients; (draws, rows)."""
        return self._values(self.expression, coefficients[:, self.slots], inputs)

    def form(self, node: Node, inputs: Array, held: Collection[int], rows: slice) -> Form:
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
        """Those of one curve in each of the unknowns; (rows, unknowns)."""
        form = self.form(self.expression, inputs, every := range(len(self.names)), slice(None))
        with np.errstate(all="ignore"):
            return form.slopes(coefficients[None, self.slots], np.array(every))[:, 0].T

    def _unknowns(self, node: Node, inputs: Array) -> list[Unknown]:
        model, response, cycles = self.design.model, self.design.response, cycling(node)
        height = max(abs(float(response.low)), abs(float(response.high))) or 1.0
        sizes = [
            natural_sizes(node, dict(zip(model.model_space.shaped, own, strict=True)), height)
            for own in (np.ptp(inputs, axis=1), np.abs(inputs).max(axis=1))
        ]
        found = {n: Unknown(n, tuple(own[n] for own in sizes), n in cycles) for n in self.names}
        for term in self.terms:
            if term.variable is not None:
                x = np.unique(self._values(term.variable, np.zeros((1, len(found))), inputs))
                each = zip(term.unknowns, term.roles, strict=True)
                found |= {name: in_its_role(found[name], role, x) for name, role in each}
        bounds = (each for each in model.bounds if each[0] in found)
        return list((found | {name: within(found[name], *ends) for name, *ends in bounds}).values())

    def shaping(self, inputs: Array) -> Shaping:
        """For the fitted rows' inputs, in the forms that its terms are solved in."""
        node = sum_of([term.linear or term.expression for term in self.terms])
        stepped = inputs + 1j * COMPLEX_STEP * np.ptp(inputs, axis=1, keepdims=True)

        def steepness(values: Array) -> Array:
            return np.nan_to_num(self._values(node, values, stepped).imag / COMPLEX_STEP)

        unknowns, form = self._unknowns(node, inputs), partial(self.form, node, inputs)
        is_equation = any(term.variable is None for term in self.terms)
        return Shaping(
            self.candidate, unknowns, self.slots, inputs, form, steepness, self.polar, is_equation
        )


def shape_designs(design: Design) -> list[ShapeDesign]:
    """Each candidate's."""
    return [ShapeDesign(design, index) for index in range(len(design.model.model_space.candidates))]


def check_shapes(design: Design) -> None:
    """Refuse a column that is no number, and a bound or a prior on what cannot take one."""
    space, prior = design.model.model_space, design.model.prior
    for name in space.shaped:
        if (kind := design.extents[quoted(name)].kind) not in ("number", "date"):
            raise InputError(
                f"{name} is a {kind}, and a learned shape needs numbers or dates. For a curve in "
                f"each level, use fit_many with by=; otherwise convert {name}."
            )
    named = [name for name, *_ in design.model.bounds]
    for name in (name for name in named if name not in space.unknowns):
        raise InputError("In bounds=: " + unknown("unknown of a shape", name, space.unknowns))
    named += prior.moments(space.unknowns)[0] if isinstance(prior, Normal) else []
    polar = (own.names[i] for own in shape_designs(design) for pair in own.polar for i in pair)
    for name in (name for name in polar if name in named):
        raise InputError(f"{name} takes no bounds or prior. Write the curve as an equation.")


def shapes_at(design: Design, batch: Batch, slope_by: str | None = None) -> Shapes | None:
    """At the rows of a batch; or their slope in one column. A missing value is taken as filler."""
    if not (names := design.model.model_space.shaped):
        return None
    inputs = np.array([stored(batch.columns[name]) for name in names], float)
    centres = np.array([[design.extents[quoted(name)].centre] for name in names])
    steps, each = (
        1j * COMPLEX_STEP * np.array([[n == slope_by] for n in names]),
        shape_designs(design),
    )

    def curve(candidate: int, coefficients: Array, inputs: Array) -> Array:
        if slope_by is None:
            return each[candidate].curve(coefficients, inputs)
        return each[candidate].curve(coefficients, inputs + steps).imag / COMPLEX_STEP

    return Shapes(np.where(np.isnan(inputs), centres, inputs), curve)
