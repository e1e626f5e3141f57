"""The shaped part of a model's curve becomes functions of arrays."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import Batch, stored
from bayeslin.design.design import Design
from bayeslin.design.roles import in_its_role
from bayeslin.errors import InputError, unknown
from bayeslin.formula.equations import cycling, linear_form, natural_sizes, unknowns_in
from bayeslin.formula.expressions import evaluate
from bayeslin.formula.shapes import sum_of
from bayeslin.formula.tree import Node
from bayeslin.model.priors import Normal
from bayeslin.names import quoted
from bayeslin.summary.shapes import Form, Shapes, Shaping, Unknown

_STEP = 1e-100
_ZERO = Node("number", 0.0)


def whole_expression(design: Design, linear: bool = False) -> Node:
    """The sum of the shapes, perhaps in the `linear` forms that they are solved in."""
    shapes = design.model.model_space.shapes
    return sum_of([(linear and shape.linear) or shape.expression for shape in shapes])


def firsts(design: Design) -> dict[str, float]:
    """The least value of each shaped term's variable."""
    nodes = filter(None, (shape.variable for shape in design.model.model_space.shapes))
    return {f"first {node.text}": float(design.extents[node.text].low) for node in nodes}


def _values(design: Design, node: Node, values: Array, inputs: Array) -> Array:
    """An expression for some values of the unknowns, at some rows; (nodes, rows)."""
    space = design.model.model_space
    named: dict[str, Any] = dict(zip(space.shaped, inputs[:, None, None], strict=True))
    named |= firsts(design)
    # Only an unknown that is stepped is complex, since complex arithmetic is slow.
    each = (own if own.imag.any() else own.real for own in values.T[:, None, :, None])
    named |= zip(space.unknowns, each, strict=True)
    found = evaluate(node, named.__getitem__, design.model.functions)
    return np.broadcast_to(found, (1, len(values), inputs.shape[1]))[0]


def check_inputs(design: Design) -> None:
    """Refuse a column that is no number, and a bound or a prior on what cannot take one."""
    space = design.model.model_space
    for name in space.shaped:
        if (kind := design.extents[quoted(name)].kind) not in ("number", "date"):
            raise InputError(
                f"{name} is a {kind}, and a learned shape needs numbers or dates. For a curve in "
                f"each level, use fit_many with by=; otherwise convert {name}."
            )
    for name, *_ in design.model.bounds:
        if name not in space.unknowns:
            raise InputError("In bounds=: " + unknown("unknown of a shape", name, space.unknowns))
    prior = design.model.prior
    named = prior.moments(space.unknowns)[0] if isinstance(prior, Normal) else []
    named += [name for name, *_ in design.model.bounds]
    for name in (space.unknowns[index] for pair in polar_pairs(design) for index in pair):
        if name in named:
            raise InputError(f"{name} takes no bounds or prior. Write the curve as an equation.")


def shapes_at(design: Design, batch: Batch, slope_by: str | None = None) -> Shapes | None:
    """At the rows of a batch; or their slope in one column. A missing value is taken as filler."""
    space = design.model.model_space
    if not space.shapes:
        return None
    inputs = np.array([stored(batch.columns[name]) for name in space.shaped], float)
    centres = np.array([[design.extents[quoted(name)].centre] for name in space.shaped])
    curve = partial(_values, design, whole_expression(design))
    steps = 1j * _STEP * np.array([[name == slope_by] for name in space.shaped])

    def slope(values: Array, inputs: Array) -> Array:
        return curve(values, inputs + steps).imag / _STEP

    filled = np.where(np.isnan(inputs), centres, inputs)
    return Shapes(len(space.unknowns), filled, curve if slope_by is None else slope)


def shaping_of(design: Design, inputs: Array, linear: bool = True) -> Shaping:
    """For the fitted rows' inputs, in the `linear` forms or as the unknowns are reported."""
    space, expression = design.model.model_space, whole_expression(design, linear)
    names, response = space.unknowns, design.response

    def form(held: Collection[int], rows: slice) -> Form:
        parts = linear_form(expression, {names[index] for index in held})
        linear = [name for name in names if name in parts]
        nodes = [*(parts[name] for name in linear), parts.get(None, _ZERO)]
        return Form(
            np.array([names.index(name) for name in linear], np.intp),
            [partial(_values, design, node, inputs=inputs[:, rows]) for node in nodes],
            np.array([np.isin(names, unknowns_in(node)) for node in nodes]),
        )

    height = max(abs(float(response.low)), abs(float(response.high))) or 1.0
    sizes = [
        natural_sizes(expression, dict(zip(space.shaped, own.tolist(), strict=True)), height)
        for own in (np.ptp(inputs, axis=1), np.abs(inputs).max(axis=1))
    ]
    cycles = cycling(expression)
    unknowns = {n: Unknown(n, tuple(own[n] for own in sizes), n in cycles) for n in names}
    for shape in space.shapes:
        if shape.variable is None:
            continue
        x = np.unique(_values(design, shape.variable, np.zeros((1, len(names))), inputs))
        for name, role in zip(shape.unknowns, shape.roles, strict=True):
            unknowns[name] = in_its_role(unknowns[name], role, x)
    for name, low, high in design.model.bounds:
        own = unknowns[name]
        unknowns[name] = own._replace(
            low=max(low, 0 if own.is_positive else -np.inf) if low > -np.inf else own.low,
            high=high if high < np.inf else own.high,
        )
        if not unknowns[name].low < unknowns[name].high:
            raise InputError(
                f"The bounds of {name} leave no room; without them it lies "
                f"from {own.low:g} to {own.high:g}. Give both ends."
            )
    stepped = inputs + 1j * _STEP * np.ptp(inputs, axis=1, keepdims=True)

    def steepness(values: Array) -> Array:
        return np.nan_to_num(_values(design, expression, values, stepped).imag / _STEP)

    return Shaping(list(unknowns.values()), inputs, form, steepness, polar_pairs(design))


def polar_pairs(design: Design) -> list[tuple[int, int]]:
    """Each radius and its angle, among the unknowns."""
    shapes = design.model.model_space.shapes
    roles = np.array([role for shape in shapes for role in shape.roles])
    radii, angles = (np.flatnonzero(roles == role).tolist() for role in ("radius", "angle"))
    return list(zip(radii, angles, strict=True))
