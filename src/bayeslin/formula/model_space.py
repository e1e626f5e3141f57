"""Formulas, with their ranges, become the family of candidates."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product

from bayeslin.errors import InputError
from bayeslin.formula.algebra import MAX_TERMS, Algebra
from bayeslin.formula.equations import equation_term
from bayeslin.formula.expressions import with_pi
from bayeslin.formula.factors import variable, whole_number
from bayeslin.formula.grammar import parse
from bayeslin.formula.shapes import SHAPES, apart, is_shaped, sum_of
from bayeslin.formula.smooths import settled
from bayeslin.formula.terms import INTERCEPT, Candidate, ModelSpace, ShapeTerm, Term
from bayeslin.formula.tree import MistakeError, Node, after_intercept
from bayeslin.model.terms import BASES

MAX_CANDIDATES = 5_000

parsed = lru_cache(maxsize=256)(parse)


def _sides(formulas: tuple[str, ...]) -> list[tuple[Node, Node]]:
    """Each formula's left and right sides. Too long a list is refused before any is parsed."""
    if len(formulas) > MAX_CANDIDATES:
        raise InputError(f"There are more than {MAX_CANDIDATES:,} formulas. List fewer.")
    return [parsed(text) for text in formulas]


def uses(formulas: tuple[str, ...], kind: str, value: str | None = None) -> bool:
    """Whether any formula has such a node."""
    nodes = (node for pair in _sides(formulas) for side in pair for node in side.walk())
    return any(node.kind == kind and node.value == value for node in nodes)


@lru_cache(256)
def expression_in(text: str) -> Node | None:
    """The text as arithmetic on columns, if it can be read so and is not just a name."""
    try:
        node = parsed(f"_ ~ ({text})")[1]
    except InputError:
        return None
    is_bare_name = node.kind == "name" and node.value == text
    return node if node.columns and node.kind != "pair" and not is_bare_name else None


def is_boxcox(left: Node, own: Collection[str]) -> bool:
    """Whether a left side is a Box-Cox transform whose power is to be learned."""
    is_call = (left.kind, left.value) == ("call", "boxcox") and "boxcox" not in own
    return is_call and len(left.parts) == len(left.columns) == 1


def transforms_in(formulas: tuple[str, ...], own: Collection[str]) -> tuple[Node, ...]:
    """The left sides, if they are transforms of one column that are to be compared or learned."""
    lefts = tuple(dict.fromkeys(left for left, _ in _sides(formulas)))
    if len(lefts) == 1 and not is_boxcox(lefts[0], own):
        return ()
    is_of_one = len({left.columns for left in lefts}) == 1 == len(lefts[0].columns)
    is_plain = not any(node.kind == "index" for left in lefts for node in left.walk())
    return lefts if is_of_one and is_plain else ()


def named_columns(formulas: tuple[str, ...]) -> tuple[str, ...]:
    """Every column that the formulas spell out, the response's first."""
    sides = (side for pair in _sides(formulas) for side in pair)
    return tuple(dict.fromkeys(name for side in sides for name in side.columns))


@lru_cache(maxsize=64)
def model_space_of(
    formulas: tuple[str, ...],
    others: tuple[str, ...],
    own: tuple[str, ...],
    as_released: bool,
    unlisted: tuple[int, ...] = (),
    knows_pi: bool = False,
) -> ModelSpace:
    """The candidates of the formulas.

    `others` is what the dot stands for, or the columns that an equation may name, and `own` names
    the user's functions. Each formula has the same prior mass, spread evenly over its ranges,
    unless it is `unlisted`. Smooths in interactions are read as bayeslin 0.1 read them if they are
    `as_released`. `pi` is the number if it `knows_pi`. Where transforms of a column are compared,
    the response is that column.
    """
    sides = [(with_pi(a), with_pi(b)) if knows_pi else (a, b) for a, b in _sides(formulas)]
    compares_transforms = bool(transforms_in(formulas, own))
    response = sides[0][0]
    if compares_transforms:
        response = Node("name", response.columns[0])
    family = _Family(response, others, own, as_released)
    offsets: set[Node | None] = set()
    for index, (text, (left, right)) in enumerate(zip(formulas, sides, strict=True)):
        try:
            variable(left.parts[0] if is_boxcox(left, own) else left, own)
            if left != response and not compares_transforms:
                raise MistakeError(
                    left.at,
                    f"The formulas have different responses, {response.text} and {left.text}, "
                    "so their evidence cannot be compared. Fit them separately.",
                )
            right, offset = _less_offsets(right, own)
            offsets.add(offset)
            if len(offsets) > 1 or (offset and compares_transforms):
                raise MistakeError(
                    right.at,
                    "Formulas that are compared need one left side, and the same offset().",
                )
            if offset and set(offset.columns) & set(response.columns):
                raise MistakeError(offset.at, f"{response.text} is on both sides. Take it out.")
            mass = 0.0 if index in unlisted else 1.0
            if right.kind == "equation":
                family.add_equation(right, mass)
            else:
                family.add_terms(right, mass)
        except MistakeError as mistake:
            raise mistake.within(text) from None
    return ModelSpace(response, tuple(family.candidates), offsets.pop())


@dataclass
class _Family:
    """The candidates so far, and the `room` that is left for the terms of further ones."""

    response: Node
    others: tuple[str, ...]
    own: tuple[str, ...]
    as_released: bool
    candidates: list[Candidate] = field(default_factory=list)
    room: int = 10 * MAX_TERMS

    def add_equation(self, right: Node, mass: float) -> None:
        """Add the one candidate of an equation."""
        shapes = (equation_term(right, self.others, self.own),)
        _check_shapes(shapes, self.response, self.response, self.own)
        self.candidates.append(Candidate((), mass=mass, shapes=shapes))

    def add_terms(self, right: Node, mass: float) -> None:
        """Add a candidate for each choice of sizes from the ranges. They share the mass evenly."""
        ranges = _ranges(right, self.own)
        count = math.prod(map(len, ranges.values()))
        if len(self.candidates) + count > MAX_CANDIDATES:
            raise MistakeError(
                right.at, f"There are more than {MAX_CANDIDATES:,} candidates. Narrow a range."
            )
        algebra = Algebra(self.others, self.own)
        # Repeated terms count too, since each candidate is worked out from the whole text.
        written = len(right.signed_parts)
        for choice in product(*ranges.values()):
            sizes = dict(zip(ranges, choice, strict=True))
            plain, shapes = apart(_sized(right, sizes), self.own)
            _check_shapes(shapes, plain, self.response, self.own)
            terms = algebra.right_side(plain)
            terms = {settled(term, self.as_released): each for term, each in terms.items()}
            if max(len(terms), written) * count > self.room:
                raise MistakeError(right.at, "The candidates have too many terms in all.")
            checked = dict(zip(_checked(tuple(terms), self.response), terms.values(), strict=True))
            _check_trends(checked)
            at_top = tuple(
                call.text
                for (call, position), allowed in ranges.items()
                if len(allowed) > 1 and sizes[call, position] == allowed[-1]
            )
            candidate = Candidate(
                terms=tuple(term for term, optional in checked.items() if not optional),
                optional=tuple(term for term, optional in checked.items() if optional),
                mass=mass / count,
                at_top=at_top,
                shapes=shapes,
            )
            self.candidates.append(candidate)
        self.room -= len(terms) * count


def _less_offsets(right: Node, own: tuple[str, ...]) -> tuple[Node, Node | None]:
    """A right side without its offset() terms, and their sum."""
    rest, offsets = [], []
    for sign, part in right.signed_parts:
        is_offset = part.kind == "call" and part.value == "offset" and "offset" not in own
        if is_offset and sign == "+" and len(part.parts) == 1:
            offsets.append(variable(part.parts[0], own))
        else:
            rest.append((sign, part))
    if not offsets:
        return right, None
    return after_intercept(rest, right.at), sum_of(offsets)


def _checked(terms: tuple[Term, ...], response: Node) -> tuple[Term, ...]:
    for term in terms:
        for factor in term.factors:
            if response in factor.variables:
                raise MistakeError(
                    factor.source.at, f"{response.text} is on both sides. Remove it from the terms."
                )
    return terms if INTERCEPT in terms else tuple(map(_with_constant, terms))


def _check_shapes(
    shapes: tuple[ShapeTerm, ...], rest: Node, response: Node, own: tuple[str, ...]
) -> None:
    for node in (node for node in rest.walk() if is_shaped(node, own)):
        raise MistakeError(
            node.at,
            f"{node.value}() learns its shape, and is only added, with +. For a curve in each "
            f"level of g, write g*{node.value}(x), or {node.value}(x, by=g) if the shapes differ.",
        )
    for shape in (each for each in shapes if set(response.columns) & set(each.expression.columns)):
        raise MistakeError(shape.source.at, f"{response.text} is on both sides. Solve for it.")


def _check_trends(terms: dict[Term, bool]) -> None:
    """A candidate may have one trend, as a plain term beside an intercept."""
    effects = (e for t in terms if t.grouping for e in dict(t.factors[0].options)["effects"])
    for index, term in enumerate(each for each in (*terms, *effects) if each.trend):
        problem = None
        if len(term.factors) > 1 or term not in terms:
            problem = "A trend does not interact. For one in each group, use fit_many with by=."
        elif index:
            problem = "A formula takes one trend(). Give the other variable a smooth()."
        elif terms[term]:
            problem = "To ask whether a trend belongs, pass a list of formulas with and without it."
        elif INTERCEPT not in terms:
            problem = "A trend has a level of its own, so it needs the intercept. Take out the 0."
        if problem:
            raise MistakeError(term.factors[0].source.at, problem)


def _with_constant(term: Term) -> Term:
    """Without an intercept, a basis that leaves the constant to it takes the constant back."""
    if len(term.factors) != 1 or term.factors[0].kind not in BASES:
        return term
    (factor,) = term.factors
    if not BASES[factor.kind].omits_constant:
        return term
    return Term((replace(factor, options=(("constant", True), *factor.options)),))


def _ranges(side: Node, own: tuple[str, ...]) -> dict[tuple[Node, int], range]:
    """Each range by its call and position, so that a call written twice moves as one."""
    ranges = {}
    for call in side.walk():
        if call.kind != "call" or call.value not in ("poly", *BASES, *SHAPES, *own):
            continue
        for position, part in enumerate(call.parts):
            argument = part.parts[0] if part.kind == "keyword" else part
            if argument.kind == "colon" and not argument.columns:
                ends = [whole_number(end, 10**6, "Each end of a range") for end in argument.parts]
                if len(ends) != 2 or ends[0] > ends[1]:
                    raise MistakeError(argument.at, "A range goes from low to high, as in 0:9.")
                ranges[call, position] = range(ends[0], ends[1] + 1)
    return ranges


def _sized(node: Node, sizes: dict[tuple[Node, int], int]) -> Node:
    if not sizes or not node.parts:
        return node
    parts = []
    for position, part in enumerate(node.parts):
        if node.kind == "call" and (node, position) in sizes:
            number = Node("number", float(sizes[node, position]), at=part.at)
            parts.append(replace(part, parts=(number,)) if part.kind == "keyword" else number)
        else:
            parts.append(_sized(part, sizes))
    return replace(node, parts=tuple(parts))
