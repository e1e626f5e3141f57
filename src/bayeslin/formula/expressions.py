"""Arithmetic on columns: the values of log(x) or I(a/b), and their slopes."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayeslin.arrays import COMPLEX_STEP, Array
from bayeslin.errors import InputError, unknown
from bayeslin.formula.functions import FUNCTIONS, OPERATORS
from bayeslin.formula.own_functions import call_own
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
_STEEP = 1e4  # a slope above this may be infinite, and is checked with a second step
_FINER_STEP = 1e-20 * COMPLEX_STEP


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
            return call_own(node, own[node.value], values)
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
    if np.any(np.abs(slopes) > _STEEP):
        is_finite = np.isclose(slopes, with_step(_FINER_STEP), rtol=1e-6, atol=1)
        slopes = np.where(is_finite, slopes, np.nan)
    return slopes
