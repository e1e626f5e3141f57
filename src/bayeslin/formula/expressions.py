"""Arithmetic on columns: the values of log(x) or I(a/b), and their slopes."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayeslin.arrays import COMPLEX_STEP, Array
from bayeslin.errors import InputError, unknown
from bayeslin.formula.functions import FUNCTIONS, OPERATORS
from bayeslin.formula.tree import CONDITIONS, MistakeError, Node
from bayeslin.habits import FUNCTIONS_ELSEWHERE

Functions = Mapping[str, Callable[..., Any]]

CALENDAR = ("month", "weekday", "hour")
_ARITHMETIC = (
    "name",
    "number",
    "constant",
    "index",
    "sum",
    "product",
    "power",
    "negate",
    "call",
    *CONDITIONS,
)


class Against(NamedTuple):
    """Stands for a column less some text: a date, or a level, which is only equal or not."""

    name: str
    text: str
    is_ordered: bool


class PartOf(NamedTuple):
    """Stands for the month, the weekday or the hour of a column of dates, as a number."""

    name: str
    part: str


def with_pi(node: Node) -> Node:
    """The expression, for a table in which no column is named pi."""
    return replace(node, kind="constant") if node == Node("name", "pi") else node.mapped(with_pi)


def against(node: Node) -> Against | None:
    """What a comparison of a column with text asks for, if the node is one."""
    by_kind = {part.kind: part.value for part in node.parts if node.kind == "compare"}
    if by_kind.keys() != {"name", "string"}:
        return None
    return Against(by_kind["name"], by_kind["string"], node.value[0] not in ("==", "!="))


def check(node: Node, own: Collection[str], others: Collection[str] = ()) -> Node:
    """The node, if it is arithmetic. `own` are the user's functions; `others` are for hints."""
    if node.kind == "call" and node.value not in own:
        if node.value in others:
            raise MistakeError(
                node.at, f"{node.value}() makes terms. Add it to the formula with +."
            )
        if node.value in CALENDAR:
            if [part.kind for part in node.parts] != ["name"]:
                raise MistakeError(node.at, f"{node.value}() takes the name of a column of dates.")
            return node
        if node.value == "offset":
            raise MistakeError(node.at, "offset() is only added to a formula, with +.")
        if node.value not in FUNCTIONS:
            if advice := FUNCTIONS_ELSEWHERE.get(node.value):
                raise MistakeError(node.at, f"There is no {node.value}(). {advice}")
            bare = node.value.rpartition(".")[2]
            message = unknown("function", bare, [*others, *FUNCTIONS, *own])
            if bare in FUNCTIONS:
                message = f"Write {bare}() in place of {node.value}()."
            raise MistakeError(node.at, f"{message} Pass your own with functions=.")
        if len(node.parts) != len(arguments := FUNCTIONS[node.value][1]):
            wanted = "one argument" if len(arguments) == 1 else f"({', '.join(arguments)})"
            raise MistakeError(node.at, f"{node.value}() takes {wanted}.")
    elif against(node):
        return node
    elif node.kind == "by":
        raise MistakeError(node.at, "Only an equation's unknown takes a category in brackets.")
    elif node.kind not in _ARITHMETIC and node.kind != "unknown":
        raise MistakeError(node.at, "Only columns, numbers, + - * / ^ and functions can go here.")
    for part in node.parts:
        check(part, own, others)
    return node


def evaluate(node: Node, column: Callable[[Any], Any], own: Functions) -> Any:
    """The node's values, given a way to get each column as floats."""
    if node.kind in ("name", "unknown"):
        return column(node.value)
    if node.kind == "first":
        return column(f"first {node.value}")
    if node.kind in ("number", "constant"):
        return node.value if node.kind == "number" else math.pi
    if node.kind == "call" and node.value in CALENDAR and node.value not in own:
        return column(PartOf(node.parts[0].value, node.value))
    if node.kind == "compare" and (asked := against(node)):
        sides = (column(asked) if part.kind == "name" else 0.0 for part in node.parts)
        return OPERATORS[node.value[0]](*sides)
    values = [evaluate(part, column, own) for part in node.parts]
    if node.kind == "not":
        return OPERATORS["=="](values[0], 0.0)
    if node.kind == "index":
        if np.ndim(values[0]) != 2 or node.value >= values[0].shape[1]:
            raise InputError(f"There is no {node.text}: {node.parts[0].text} has no such column.")
        return values[0][:, node.value]
    if node.kind == "negate":
        return -values[0]
    if node.kind == "call":
        if node.value in own:
            return _call_own(node, own[node.value], values)
        if len(values) == 1:
            return FUNCTIONS[node.value][0](values[0])
    shapes = {value.shape for value in values if getattr(value, "ndim", 0) == 2}
    if len(shapes) > 1:
        raise InputError(f"The matrices in {node.text} differ in width. Make them equal.")
    if shapes:
        values = [value[:, None] if np.ndim(value) == 1 else value for value in values]
    if node.kind == "call":
        return FUNCTIONS[node.value][0](*values)
    result = values[0]
    for sign, value in zip(node.value, values[1:], strict=True):
        result = OPERATORS[sign](result, value)
    return result


def slope(node: Node, column: Callable[[Any], Any], own: Functions, name: str) -> Array:
    """The derivative of the node by one column.

    By the complex step, f'(x) = Im f(x + ih) / h, which has no cancellation and so is exact
    to rounding. Where the slope is infinite, as that of √x is at 0, the result depends on h, and
    is NaN.
    """

    def with_step(step: float) -> Array:
        def stepped(other: str) -> Any:
            return column(other) + (1j * step if other == name else 0)

        return np.asarray(np.imag(evaluate(node, stepped, own)) / step)

    slopes = with_step(COMPLEX_STEP)
    if np.any(np.abs(slopes) > 1e4):
        slopes = np.where(
            np.isclose(slopes, with_step(1e-20 * COMPLEX_STEP), 1e-6, 1), slopes, np.nan
        )
    return slopes


def _call_own(node: Node, function: Callable[..., Any], values: list[Any]) -> Array:
    if any(np.ndim(value) == 3 for value in values):  # at many values of an equation's unknowns
        shape = np.broadcast_shapes(*map(np.shape, values))
        flat = [np.broadcast_to(v, shape).ravel() if np.ndim(v) else v for v in values]
        return _call_own(node, function, flat).reshape(shape)
    if any(np.iscomplexobj(value) for value in values):
        return _stepped_own(node, function, values)
    whole: list[Any] = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
    rows = next((len(value) for value in values if np.ndim(value)), 1)
    try:
        result = np.asarray(function(*whole), float)
    except TypeError as error:
        if "scalar" not in str(error):
            raise
        raise InputError(
            f"{node.value}() is given whole arrays, and takes only single numbers. Write it with "
            "NumPy's functions, such as numpy.exp for math.exp."
        ) from error
    if result.ndim not in (1, 2) or len(result) != rows:
        raise InputError(
            f"{node.text} gave an array of shape {result.shape} for {rows:,} rows. "
            "It must give one value, or one row of values, for each row."
        )
    if rows > 2:
        pair = [rows // 3, rows - 1]
        alone = np.asarray(function(*(v[pair] if np.ndim(v) else v for v in whole)), float)
        expected = result[pair]
        slack = 1e-9 * np.abs(np.nan_to_num(expected)).max(initial=0)
        if alone.shape != expected.shape or not np.allclose(alone, expected, 0, slack, True):
            raise InputError(
                f"{node.text} gives a row other values when the rows around it change, so "
                "predictions would use another basis. Fix its centres or scale in advance."
            )
    return result


def _stepped_own(node: Node, function: Callable[..., Any], values: list[Any]) -> Array:
    """A user's function may not take complex numbers, so its slope comes from differences.

    Steps halve from the size of the argument down, and each row keeps the fourth-order estimate
    that changed least from the one before, after allowing for rounding. SciPy's `derivative` stops
    at the first steps that agree, and so gives a narrow bump far from zero no slope.
    """
    real = [np.real(value) for value in values]
    result = _call_own(node, function, real).astype(complex)
    for index, value in enumerate(values):
        if not np.iscomplexobj(value):
            continue
        shape = (-1,) + (1,) * (result.ndim - 1)
        steps = np.maximum(np.abs(value.real), 1e-3) * 0.5 ** np.arange(3, 44)[:, None]
        above, below = (
            np.array(
                [
                    _call_own(node, function, [*real[:index], moved, *real[index + 1 :]])
                    for moved in value.real + sign * steps
                ]
            )
            for sign in (1, -1)
        )
        width = np.array([((value.real + h) - (value.real - h)).reshape(shape) for h in steps])
        central = (above - below) / width
        better = (4 * central[1:] - central[:-1]) / 3
        size = np.abs(above) + np.abs(below)
        # A step so wide that it leaves a bump altogether agrees with the next, on nothing.
        bend = np.abs(above + below - 2 * result.real) > 0.1 * size
        error = np.abs(np.diff(better, axis=0)) + (1e-15 * size / width)[2:] + 1e300 * bend[:-2]
        best = np.nan_to_num(error, nan=np.inf).argmin(axis=0)[None]
        result += 1j * value.imag.reshape(shape) * np.take_along_axis(better[1:], best, 0)[0]
    return result
