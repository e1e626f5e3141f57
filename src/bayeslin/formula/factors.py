"""A node that stands for one factor becomes that factor."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from bayeslin.arrays import days_since_1970
from bayeslin.formula.expressions import check, evaluate
from bayeslin.formula.terms import Factor
from bayeslin.formula.tree import MistakeError, Node
from bayeslin.model.terms import BASES

MAX_DEGREE = 50
# NumPy alone would also take "today", which moves, and a time zone, with a warning.
_DATE = re.compile(r"\d{4}(-\d\d(-\d\d([T ]\d\d(:\d\d(:\d\d(\.\d{1,6})?)?)?)?)?)?", re.ASCII)
_FARTHEST = 1e150  # the end of a range, beyond which squares would overflow


def term_makers() -> tuple[str, ...]:
    """The names of the functions that make terms."""
    return "poly", *filter(str.isidentifier, BASES), "C", "factor", "maybe"


def factor_of(node: Node, own: Collection[str]) -> Factor:
    """The factor for a column, a power or a call. `own` names the user's functions."""
    if node.kind == "call" and node.value not in own:
        if node.value == "poly":
            return _poly(node, own)
        if node.value in BASES:
            return _basis(node, own)
        if node.value == "trend":
            if len(node.parts) != 1 or node.parts[0].kind != "name":
                raise MistakeError(
                    node.at, "trend() takes the name of one column, as in trend(date)."
                )
            return Factor("power", node, node.parts, options=(("trend", True),))
        if node.value in ("C", "factor"):
            if [part.kind for part in node.parts] != ["name"] and not keeps_missing(node):
                raise MistakeError(
                    node.at,
                    f"{node.value}() takes the name of one column, as in C(site) or "
                    'C(site, missing="level"). A declared order sets the baseline.',
                )
            return Factor("power", node, (Node("call", "C", node.parts[:1], node.at),))
    if node.kind == "power" and node.parts[0].kind in ("sum", "product", "colon", "dot"):
        raise MistakeError(
            node.at,
            "A power of several terms is ambiguous. Write a*b for interactions, "
            f"or I({node.text}) for the arithmetic power.",
        )
    variable(node, own)
    inner = node.parts[0] if node.kind == "call" and node.value == "I" else node
    if inner.kind == "power" and inner.parts[1].kind == "number":
        base, exponent = inner.parts[0], inner.parts[1].value
        if exponent.is_integer() and 1 <= exponent <= MAX_DEGREE and base.kind != "index":
            return Factor("power", node, (base,), int(exponent))
    if inner.kind == "index":
        return Factor("power", inner, inner.parts, options=(("column", inner.value),))
    return Factor("power", node, (node,))


def keeps_missing(node: Node) -> bool:
    """Whether it is C(column, missing="level")."""
    wanted = Node("keyword", "missing", (Node("string", "level"),))
    is_category = node.kind == "call" and node.value in ("C", "factor")
    return is_category and node.parts[1:] == (wanted,) and node.parts[0].kind == "name"


def variable(node: Node, own: Collection[str]) -> Node:
    """The node, if it is arithmetic on at least one column."""
    check(node, own, term_makers())
    if not node.columns:
        raise MistakeError(
            node.at, f"{node.text} names no column. Put a column name such as `2024` in backticks."
        )
    return node


def whole_number(node: Node, most: int, what: str) -> int:
    """The value of a node that must be a size."""
    if node.kind != "number" or not node.value.is_integer() or node.value > most:
        raise MistakeError(
            node.at, f"{what} must be a whole number from 0 to {most:,}, or a range such as 0:5."
        )
    return int(node.value)


def _poly(node: Node, own: Collection[str]) -> Factor:
    if len(node.parts) < 2:
        raise MistakeError(node.at, "poly() takes columns and a degree, as in poly(x, 3).")
    *variables, last = node.parts
    last = last.parts[0] if last.kind == "keyword" and last.value == "degree" else last
    degree = whole_number(last, MAX_DEGREE, "The degree")
    return Factor("poly", node, tuple(variable(each, own) for each in variables), degree)


def _basis(node: Node, own: Collection[str]) -> Factor:
    basis = BASES[node.value]
    names = ("x", *basis.arguments, "size")
    usage = f"Write {node.value}({', '.join(names)})"
    usage += ", with range=(low, high) if you like." if basis.has_knots else "."
    unnamed = [part for part in node.parts if part.kind != "keyword"]
    given = dict(zip(names, unnamed, strict=False))
    given |= {part.value: part.parts[0] for part in node.parts if part.kind == "keyword"}
    if len(given) < len(node.parts):
        raise MistakeError(node.at, f"{node.value}() has too many arguments. {usage}")
    adapts = basis.adapts and not {"size", "range"} & set(given)
    if basis.default_size is not None:
        given.setdefault("size", Node("number", float(basis.default_size)))
    if set(given) - ({"range"} if basis.has_knots else set()) != set(names):
        raise MistakeError(node.at, f"These are not the arguments of {node.value}(). {usage}")
    size = whole_number(given.pop("size"), basis.max_size, f"The size of {node.value}()")
    x = variable(given.pop("x"), own)
    options = {name: _range(v) if name == "range" else constant_of(v) for name, v in given.items()}
    options |= {"adaptive": True} if adapts else {}
    if problem := basis.objection(size, options):
        raise MistakeError(node.at, problem)
    return Factor(node.value, node, (x,), size, tuple(sorted(options.items())))


def constant_of(node: Node) -> Any:
    """The value of an argument that must be a number or text."""
    if node.kind == "string":
        return node.value
    if node.columns:
        raise MistakeError(node.at, "A number is needed here, not a column. Text goes in quotes.")
    with np.errstate(all="ignore"):
        return float(evaluate(check(node, ()), float, {}))


def _days(text: str) -> float:
    if not _DATE.fullmatch(text):
        raise ValueError(text)
    return float(days_since_1970(np.datetime64(text)))


def _range(node: Node) -> tuple[float, float]:
    ends = [constant_of(part) for part in node.parts] if node.kind == "pair" else []
    try:
        low, high = (_days(end) if isinstance(end, str) else end for end in ends)
    except ValueError:
        low = high = np.nan
    if not -_FARTHEST < low < high < _FARTHEST:
        raise MistakeError(
            node.at, 'Write range=(low, high) with low < high. Dates go in quotes: "2024-01-31".'
        )
    return float(low), float(high)
