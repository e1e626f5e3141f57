"""A shape whose unknowns vary by level is written out as a sum over the levels."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from bayeslin.errors import InputError
from bayeslin.formula.equations import MOST_UNKNOWNS
from bayeslin.formula.shapes import sum_of
from bayeslin.formula.terms import ShapeTerm
from bayeslin.formula.tree import Node


def by_level(term: ShapeTerm, levels_of: Callable[[str], Sequence[str]]) -> ShapeTerm:
    """The term with an unknown for each level, in place of each one that varies."""
    for column in dict.fromkeys(column for _, column in term.varying):
        if levels := levels_of(column):
            term = _along(term, column, levels)
    return term


def _along(term: ShapeTerm, column: str, levels: Sequence[str]) -> ShapeTerm:
    moving = {name for name, own in term.varying if own == column}
    if (count := len(term.unknowns) + len(moving) * (len(levels) - 1)) > MOST_UNKNOWNS:
        raise InputError(
            f"With the {len(levels):,} levels of {column}, the curve has {count:,} unknowns, and "
            f"the limit is {MOST_UNKNOWNS}. Fit each level apart, with fit_many and by=."
        )

    def named(name: str, level: str) -> str:
        if name not in moving:
            return name
        return f"{name}[{level}]" if term.variable is None else f"{column}[{level}]:{name}"

    def within(node: Node, level: str) -> Node:
        if node.kind == "unknown":
            return replace(node, value=named(node.value, level))
        return node.mapped(lambda part: within(part, level))

    def summed(node: Node) -> Node:
        tests = (
            Node("compare", ("==",), (Node("name", column), Node("string", v))) for v in levels
        )
        pairs = zip(tests, (within(node, level) for level in levels), strict=True)
        return sum_of([Node("product", ("*",), pair) for pair in pairs])

    roles = dict(zip(term.unknowns, term.roles or [""] * len(term.unknowns), strict=True))
    found = {named(name, level): role for name, role in roles.items() for level in levels}
    return replace(
        term,
        expression=summed(term.expression),
        linear=term.linear and summed(term.linear),
        unknowns=tuple(found),
        roles=tuple(found.values()) if term.roles else (),
    )
