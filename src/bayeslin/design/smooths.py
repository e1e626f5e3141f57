"""A smooth times something else: its blocks, and which of them share a scale."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from bayeslin.caching import cached_property
from bayeslin.design.blocks import (
    Atom,
    Block,
    FactorColumns,
    Shapes,
    blocks_of,
    check_width,
    is_penalised,
    width_of,
)
from bayeslin.errors import InputError
from bayeslin.formula.smooths import AS_RELEASED, smooths_in
from bayeslin.formula.terms import Candidate, Factor, ModelSpace, Term
from bayeslin.formula.tree import Node
from bayeslin.model.terms import BASES, MARGIN


@dataclass(frozen=True, eq=False)
class LevelTerm(Term):
    """What smooth(x, by=g) has for one level of g."""

    level: str = ""

    @cached_property
    def identity(self) -> frozenset[tuple[Any, ...]]:
        """The factors and the level."""
        return Term(self.factors).identity | {("level", self.level)}

    @property
    def label(self) -> str:
        """Its row in `scales`."""
        return f"{Term(self.factors).label}[{self.level}]"


def is_varying(term: Term) -> bool:
    """Whether the term is a product that has a smooth in it."""
    smooths = smooths_in(term)
    return len(term.factors) > 1 and any(AS_RELEASED not in dict(f.options) for f in smooths)


def term_blocks(term: Term, shapes: Shapes, nodes: Mapping[str, Node]) -> list[Block]:
    """A term's blocks. In a product, a smooth brings its constant, which has no natural zero."""
    _check_numbers(term, shapes)
    blocks = blocks_of(term, shapes, nodes)
    if not is_varying(term):
        return blocks
    smooths = smooths_in(term)
    others = tuple(each for each in term.factors if each not in smooths)
    multipliers = blocks_of(Term(others), shapes, nodes)
    constants = [block for block in multipliers if block]
    if smooths[0].kind != MARGIN:
        return [*constants, *blocks]
    x, z = (Factor("power", each.variables[0], each.variables) for each in smooths)
    planes = [
        block
        for lines in ((x,), (z,), (x, z))
        for block in blocks_of(Term((*lines, *others)), shapes, nodes)
    ]
    straight, bent = ([_margin(each, kind) for each in smooths] for kind in (True, False))
    pairs = [(bent[0], straight[1]), (straight[0], bent[1]), (bent[0], bent[1])]
    surfaces = [(*pair, *block) for pair in pairs for block in multipliers]
    check_width(sum(map(width_of, surfaces)))
    return [*constants, *planes, *surfaces]


def _check_numbers(term: Term, shapes: Shapes) -> None:
    texts = [each.variables[0].text for each in term.factors if each.kind == MARGIN]
    for text, other in zip(texts, texts[::-1], strict=True):
        if isinstance(shapes[text], tuple) and shapes[other] is None:
            raise InputError(
                f"{term.text} needs two columns of numbers, and {text} is a category. "
                f"For a curve in each level, write smooth({other}, by={text})."
            )


def _margin(factor: Factor, straight: bool) -> FactorColumns:
    text, options = factor.variables[0].text, (*factor.options, ("straight", straight))
    names = tuple(BASES[MARGIN](factor.size, dict(options)).labels(factor.source.text, text))
    atoms = tuple(Atom(text, -1, name) for name in names)
    return FactorColumns(MARGIN, text, atoms, names, factor.size, options)


def by_scale(term: Term, blocks: list[Block]) -> Iterator[tuple[Term, list[Block]]]:
    """The term with its blocks; or under `by=` a category, the same for each level."""
    by = {dict(each.options).get("by") for each in term.factors}
    parts = (part for block in blocks for part in block)
    category = next((p for p in parts if p.kind == "levels" and p.variable in by), None)
    if category is None:
        yield term, blocks
        return
    for atom, name in zip(category.atoms, category.names, strict=True):
        one = replace(category, atoms=(atom,), names=(name,))
        yield (
            LevelTerm(term.factors, atom.label),
            [tuple(one if part == category else part for part in block) for block in blocks],
        )


def line_count(term: Term, blocks: list[Block]) -> int:
    """The unpenalised columns that count towards a term's edf, as a smooth's constants do not."""
    count = sum(width_of(block) for block in blocks if not is_penalised(block))
    if not is_varying(term):
        return count
    smooths = smooths_in(term)
    each = 2 ** sum(BASES[factor.kind].has_line for factor in smooths)
    if len(smooths) == len(term.factors):  # the one constant is the intercept
        return count
    return count - count // each


def free_of_origin(term: Term, model_space: ModelSpace) -> set[str]:
    """The variables whose zero means nothing, since the term is always also there without them.

    That is z in smooth(x)*z. In smooth(x):z alone, the curve's effect vanishes where z is zero.
    """
    term = Term(term.factors)
    having = [each for each in model_space.candidates if term in (*each.terms, *each.optional)]
    return {
        node.text
        for factor in term.factors
        if factor.kind == "poly" or (factor.kind == "power" and factor.size == 1)
        if all(_has_without(candidate, term, factor) for candidate in having)
        for node in factor.variables
    }


def _has_without(candidate: Candidate, term: Term, factor: Factor) -> bool:
    rest = Term(tuple(each for each in term.factors if each is not factor))
    if rest in candidate.optional:  # then it is a parent
        return term in candidate.optional
    return any(_outline(each) == _outline(rest) for each in candidate.terms)


def _outline(term: Term) -> set[tuple[Any, ...]]:
    """What a term is a function of, whatever the sizes of its bases."""
    return {(f.kind, f.variables, dict(f.options).get("period")) for f in term.factors}
