"""A bar, as in (1 + x | a/b), becomes terms whose coefficients vary by group."""

from collections.abc import Sequence
from itertools import accumulate

from bayeslin.formula.shapes import sum_of
from bayeslin.formula.terms import INTERCEPT, Factor, Term
from bayeslin.formula.tree import MistakeError, Node


def group_terms(effects: Sequence[Term], bar: Node) -> list[Term]:
    """One term for each grouping; or with ||, one for each effect in each grouping."""
    for factor in (factor for effect in effects for factor in effect.factors):
        if factor.kind not in ("power", "poly"):
            raise MistakeError(
                factor.source.at,
                "The intercept, slopes, powers and categories can vary by group, as in "
                f"(1 + x + f | g), and {factor.source.text} cannot.",
            )
        if factor.kind == "poly" and bar.value == "||":
            raise MistakeError(factor.source.at, "Write out the powers, as in (x + I(x^2) || g).")
    effects = sorted(effects, key=lambda effect: len(effect.factors))
    together = [[effect] for effect in effects] if bar.value == "||" else [effects]
    return [_term(own, names, bar) for names in _groupings(bar.parts[1]) for own in together]


def _groupings(node: Node) -> list[tuple[Node, ...]]:
    """The columns whose combinations are the groups: a/b is a and then a:b."""
    if node.kind == "product" and set(node.value) == {"/"}:
        return list(accumulate(map(_columns, node.parts)))
    return [_columns(node)]


def _columns(node: Node) -> tuple[Node, ...]:
    if node.kind == "colon":
        return sum(map(_columns, node.parts), ())
    if node.kind == "call" and node.value in ("C", "factor") and len(node.parts) == 1:
        node = node.parts[0]
    if node.kind != "name":
        raise MistakeError(
            node.at,
            "Groups are a column g, the combinations a:b, or a/b for b within a. For crossed "
            "groups, write (1 | a) + (1 | b).",
        )
    return (node,)


def _term(effects: Sequence[Term], names: tuple[Node, ...], bar: Node) -> Term:
    names = tuple(dict.fromkeys(names))
    if len(effects) == 1:  # a lone power is a variable of its own, with no lower powers
        effects = [Term(tuple(map(_as_written, effects[0].factors)))]
    words = [_spelt(effect) for effect in effects]
    words = words if INTERCEPT in effects else [Node("number", 0.0), *words]
    sign = "|" if list(effects) == [INTERCEPT] else bar.value
    source = Node("bar", sign, (sum_of(words), _joined(names)), bar.at)
    slopes = (node for effect in effects for factor in effect.factors for node in factor.variables)
    variables = Node("call", "C", names), *dict.fromkeys(slopes)
    options = ("correlated", sign == "|"), ("effects", tuple(effects))
    return Term((Factor("group", source, variables, options=options),))


def _as_written(factor: Factor) -> Factor:
    is_lone = factor.kind == "power" and (factor.size > 1 or factor.options)
    return Factor("power", factor.source, (factor.source,)) if is_lone else factor


def _spelt(effect: Term) -> Node:
    sources = tuple(factor.source for factor in effect.factors)
    return _joined(sources) if sources else Node("number", 1.0)


def _joined(nodes: tuple[Node, ...]) -> Node:
    return Node("colon", (":",) * (len(nodes) - 1), nodes) if len(nodes) > 1 else nodes[0]


def label_of_groups(variable: Node) -> str:
    """The name of a grouping for people: g, or a:b."""
    return ":".join(part.label for part in variable.parts)
