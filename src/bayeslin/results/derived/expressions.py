"""Any expression of the coefficients, and the probability of any condition on them."""

from collections.abc import Collection
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from bayeslin.arrays import Array, dense
from bayeslin.errors import InputError, unknown
from bayeslin.formula.equations import linear_form, unknowns_in
from bayeslin.formula.expressions import check, evaluate
from bayeslin.formula.grammar import parse
from bayeslin.formula.tree import CONDITIONS, MistakeError, Node
from bayeslin.names import matched
from bayeslin.results.analysis import Analysis
from bayeslin.results.derived.grid import Members
from bayeslin.results.estimate import Estimate
from bayeslin.results.origin import Linear, Origin
from bayeslin.results.questions import inestimable
from bayeslin.results.response import transform_for

_NAME_LIKE = ("name", "by", "index", "colon")  # these cannot be arithmetic on coefficients


def _resolved(node: Node, names: Collection[str]) -> Node:
    """With each coefficient marked as an unknown."""
    name = matched(node.label, names)
    if node.kind in _NAME_LIKE and name in names:
        return Node("unknown", name, at=node.at)
    if node == Node("name", "pi"):
        return replace(node, kind="constant")
    if node.kind in _NAME_LIKE:
        raise MistakeError(
            node.at,
            unknown("coefficient", name, names) + " Put a name that has symbols in `backticks`.",
        )
    if name in names:
        raise MistakeError(
            node.at,
            f"{name} is a coefficient's name, and also arithmetic. Write `{name}` for the one; "
            "for the other, spell it another way.",
        )
    return node.mapped(lambda part: _resolved(part, names))


def _parsed(analysis: Analysis, text: Any, names: Collection[str]) -> Node:
    if not isinstance(text, str):
        raise InputError(
            'Give an expression of the coefficients as text, such as "a/b" or "a > 0".'
        )
    try:
        node = check(
            _resolved(parse(whole := f"_ ~ ({text})")[1], set(names)),
            analysis.model.functions,
        )
    except MistakeError as mistake:
        raise MistakeError(mistake.at - len(whole) + len(text) + 1, str(mistake)).within(
            text
        ) from None
    except InputError:
        raise InputError(
            f"{text!r} cannot be read. Use + - * / ^, functions and comparisons, and put a "
            "coefficient's name in `backticks` if it has spaces or symbols."
        ) from None
    if not unknowns_in(node):
        raise InputError(f"{text!r} names no coefficient. Write one, as in coefficients.")
    return node


def _origin(analysis: Analysis, node: Node) -> Origin:
    names, own = unknowns_in(node), analysis.model.functions
    rows, form = analysis.rows_named(names), linear_form(node, ())
    if not any(map(unknowns_in, form.values())):
        with np.errstate(all="ignore"):
            values = {name: float(evaluate(part, float, own)) for name, part in form.items()}
            row = np.array([[values[name] for name in names]]) @ dense(rows)
        return Origin.of_rows(Linear(analysis, row, np.array([values.get(None, 0.0)])))

    def values_at(draws: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(
                evaluate(node, dict(zip(names, draws.T, strict=True)).__getitem__, own)
            )[:, None]

    return Origin.of_rows(Linear(analysis, rows, np.zeros(len(names)))).mapped(values_at, 1)


def derive(analysis: Analysis, given: Any) -> Estimate:
    """One row for an expression, or for each of a list."""
    texts = list(given) if isinstance(given, list | tuple) and given else [given]
    origin = Origin.stacked(
        [_origin(analysis, _parsed(analysis, text, analysis.names)) for text in texts]
    )
    found = Estimate.of(origin, texts)
    if analysis.has_redundancy and not found.notes and (count := int(np.isnan(found.median).sum())):
        found.notes = (inestimable(count),)
    return found


def probability(members: Members, text: Any) -> float:
    """That of a condition, averaged over the left sides."""
    node = _parsed(members[0][0], text, [name for own, _ in members for name in own.names])
    if node.kind not in CONDITIONS:
        raise InputError(f'{text!r} is no condition. Compare it, as in "{text} > 0".')
    if len(members) == 1:
        return _probability(members[0][0], node, text)
    if not _is_free_of_scale(members, node):
        raise InputError(
            f"The models differ in their left sides, so {text!r} has no one meaning. Compare a "
            "slope with zero or with another, under transforms that all rise; or ask best."
        )
    each = (p * _probability(own, _within(node, set(own.names)), text) for own, p in members)
    return min(sum(each), 1.0)


def _is_free_of_scale(members: Members, node: Node) -> bool:
    """Whether a condition survives a shift and a stretch of the left side, and none reverses it."""
    names, functions = unknowns_in(node), members[0][0].model.functions
    transforms = (transform_for(own.summary.design, "response") for own, _ in members)
    if len({transform is None or transform.rises for transform in transforms}) > 1:
        return False
    if "Intercept" in names or any("Intercept" not in own.names for own, _ in members):
        return False
    trials = np.random.default_rng(0).standard_cauchy((len(names), 256))
    with np.errstate(all="ignore"):
        tiny, huge = (
            evaluate(node, dict(zip(names, stretch * trials, strict=True)).__getitem__, functions)
            for stretch in (2.0**-100, 2.0**100)
        )
    return bool(np.array_equal(tiny, huge, equal_nan=True))


def _within(node: Node, names: Collection[str]) -> Node:
    """With zero for each coefficient that is not among those named."""
    if node.kind == "unknown" and node.value not in names:
        return Node("number", 0.0)
    return node.mapped(lambda part: _within(part, names))


def _probability(analysis: Analysis, node: Node, text: str) -> float:
    """Exact for one comparison of sums of coefficients, and otherwise from draws."""
    if not unknowns_in(node):
        return float(evaluate(node, float, analysis.model.functions))
    if (
        node.kind == "compare"
        and (gap := _origin(analysis, Node("sum", ("-",), node.parts))).linear
    ):
        # Each is found as a lower tail, which has more digits, and takes in any mass at zero.
        both = gap, gap.scaled(-np.ones(1), np.zeros(1))
        at_most, at_least = (float(Estimate.of(each).cdf(0)[0]) for each in both)
        equal = max(at_most + at_least - 1, 0.0) * (at_most + at_least > 1 + 1e-12)
        shares = {
            "<=": at_most,
            ">=": at_least,
            "<": at_most - equal,
            ">": at_least - equal,
            "==": equal,
            "!=": 1 - equal,
        }
        return max(shares[node.value[0]], 0.0)
    if (lacking := 1 - _is_defined(analysis, node).mean()) > 0.002:
        raise InputError(
            f"{text!r} is undefined with a chance of {lacking:.0%}, as a ratio is in a model that "
            "lacks its divisor. Multiply it out, or take that term out of the choice of models."
        )
    return float(np.nanmean(_origin(analysis, node).draws))


def _is_defined(analysis: Analysis, node: Node) -> Any:
    """For each draw, whether all that a condition compares is finite."""
    if node.kind in CONDITIONS:
        return reduce(np.logical_and, (_is_defined(analysis, part) for part in node.parts))
    return np.isfinite(_origin(analysis, node).draws) if unknowns_in(node) else np.True_
