"""A call of smooth() becomes a term: a curve, a cycle or a surface, perhaps by another variable."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from bayeslin.formula.factors import constant_of, factor_of, variable, whole_number
from bayeslin.formula.terms import Factor, Term
from bayeslin.formula.tree import MistakeError, Node
from bayeslin.model.terms import BASES, CYCLE, MARGIN

AS_RELEASED = "as released"  # an option: the interaction is read as bayeslin 0.1 read it

_KEYWORDS = ("x", "size", "range", "period", "by")
_USAGE = (
    "Write smooth(x), or smooth(x, z) for a surface, and then any of a size, range=(low, high), "
    "period=24 and by=g."
)


def smooths_in(term: Term) -> list[Factor]:
    """The term's factors that are penalised bases."""
    return [each for each in term.factors if each.kind in BASES and BASES[each.kind].penalised]


def smooth_term(call: Node, own: Collection[str]) -> Term:
    """The term for one call. Each variable is a factor, and they all have the call as source."""
    variables, given = _arguments(call)
    by = given.pop("by", None)
    if "period" in given:
        factors = [_cycle(call, variables, given, own)]
    elif len(variables) == 1:
        factors = [_curve(call, variables[0], given, own)]
    else:
        factors = _margins(call, variables, given, own)
    if by is None:
        return Term(tuple(factors))
    if by.kind in ("string", "colon"):
        raise MistakeError(
            by.at, "by= takes one column, without quotes. For two, make one of both labels."
        )
    marked = (_with_option(factor, "by", by.text) for factor in factors)
    is_category = by.kind == "call" and by.value == "C" and "C" not in own
    multiplier = factor_of(by, own).variables if is_category else (variable(by, own),)
    return Term((*marked, Factor("power", call, multiplier)))


def settled(term: Term, as_released: bool) -> Term:
    """The term, with a product of two smooths made the surface that it stands for."""
    smooths = smooths_in(term)
    if not smooths or len(term.factors) == 1:
        return term
    if as_released:
        changed = {each: _with_option(each, AS_RELEASED, True) for each in smooths}
    elif len(smooths) == 1 or (len(smooths) == 2 and {f.kind for f in smooths} == {MARGIN}):
        return term
    elif [each.kind for each in smooths] == ["smooth", "smooth"]:
        _check_distinct([each.variables[0] for each in smooths])
        changed = {each: _as_margin(each) for each in smooths}
    else:
        raise MistakeError(
            smooths[-1].source.at,
            f"{term.text} is not a surface of two variables without a period. Write smooth(x, z) "
            "for one, and add other smooths with +; or multiply by fourier() or spline().",
        )
    return Term(tuple(changed.get(each, each) for each in term.factors))


def as_parent(part: Term) -> Term:
    """Some factors of a `settled` term, as they would be in a term of their own."""
    smooths = smooths_in(part)
    if len(smooths) != 1:
        return part
    (factor,) = smooths
    options = tuple(o for o in factor.options if o[0] != AS_RELEASED or len(part.factors) > 1)
    alone = replace(factor, options=options)
    if factor.kind == MARGIN and len(_arguments(factor.source)[0]) == 1:
        size = BASES["smooth"].default_size if "adaptive" in dict(options) else factor.size
        alone = replace(alone, kind="smooth", size=size or 0)
    return Term(tuple(alone if each is factor else each for each in part.factors))


def _arguments(call: Node) -> tuple[list[Node], dict[str, Node]]:
    """The one or two variables, and the other arguments by name."""
    unnamed = [part for part in call.parts if part.kind != "keyword"]
    named = [(part.value, part.parts[0]) for part in call.parts if part.kind == "keyword"]
    if len(unnamed) > 1 and not unnamed[-1].columns:
        named.append(("size", unnamed.pop()))
    given = dict(named)
    variables = [given.pop("x"), *unnamed] if "x" in given and not unnamed else unnamed
    if len(variables) > 2 or "x" in given or len(dict(named)) < len(named):
        raise MistakeError(call.at, f"smooth() has too many arguments. {_USAGE}")
    if not variables or not set(given) <= set(_KEYWORDS):
        raise MistakeError(call.at, f"These are not the arguments of smooth(). {_USAGE}")
    return variables, given


def _curve(call: Node, x: Node, given: dict[str, Node], own: Collection[str]) -> Factor:
    keywords = (Node("keyword", name, (value,), value.at) for name, value in given.items())
    return replace(factor_of(replace(call, parts=(x, *keywords)), own), source=call)


def _cycle(
    call: Node, variables: list[Node], given: dict[str, Node], own: Collection[str]
) -> Factor:
    if len(variables) > 1:
        raise MistakeError(
            call.at,
            "A surface takes no period. For a cycle that changes along z, write "
            "smooth(z) * fourier(x, period, 3).",
        )
    if "range" in given:
        raise MistakeError(given["range"].at, "A smooth with a period has no range. Leave it out.")
    basis, options = BASES[CYCLE], {"period": constant_of(given["period"])}
    written = given.get("size", Node("number", float(basis.default_size or 0)))
    size = whole_number(written, basis.max_size, "The size of smooth()")
    if problem := basis.objection(size, options):
        raise MistakeError(call.at, problem)
    return Factor(CYCLE, call, (variable(variables[0], own),), size, tuple(options.items()))


def _margins(
    call: Node, variables: list[Node], given: dict[str, Node], own: Collection[str]
) -> list[Factor]:
    _check_distinct(variables)
    ranges = given.get("range")
    if ranges and (ranges.kind != "pair" or any(each.kind != "pair" for each in ranges.parts)):
        raise MistakeError(
            ranges.at, "A surface has a range for each variable, as in range=((0, 1), (5, 10))."
        )
    if ranges:
        given.setdefault("size", Node("number", float(BASES[MARGIN].default_size or 0)))
    margins = []
    for index, x in enumerate(variables):
        its = {name: v.parts[index] if v.kind == "pair" else v for name, v in given.items()}
        margins.append(_as_margin(_curve(call, x, its, own)))
    return margins


def _as_margin(curve: Factor) -> Factor:
    basis, options = BASES[MARGIN], dict(curve.options)
    size = basis.size_given(curve.size) if "adaptive" in options else curve.size
    if problem := basis.objection(size, options):
        raise MistakeError(curve.source.at, problem)
    return replace(curve, kind=MARGIN, size=size)


def _check_distinct(variables: list[Node]) -> None:
    if variables[0] == variables[1]:
        raise MistakeError(
            variables[1].at,
            f"A surface needs two different variables. Write smooth({variables[0].text}).",
        )


def _with_option(factor: Factor, name: str, value: Any) -> Factor:
    return replace(factor, options=(*factor.options, (name, value)))
