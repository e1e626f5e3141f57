"""What formulas are made of: factors, their products, and sums of those."""

from dataclasses import dataclass
from typing import Any

from bayeslin.caching import cached_property
from bayeslin.formula.expressions import against
from bayeslin.formula.tree import Node


@dataclass(frozen=True)
class Factor:
    """One multiplicand of a term.

    `kind` is "power" (a variable to the power `size`; a category or a matrix if the data say
    so), "poly", "group", or the name of a basis. `variables` are what it is a function of.
    """

    kind: str
    source: Node
    variables: tuple[Node, ...]
    size: int = 1
    options: tuple[tuple[str, Any], ...] = ()

    @property
    def identity(self) -> tuple[Any, ...]:
        """What makes two factors the same, however each was spelt."""
        return self.kind, tuple(v.text for v in self.variables), self.size, self.options


@dataclass(frozen=True, eq=False)
class Term:
    """A product of factors, in any order. The product of none is the intercept."""

    factors: tuple[Factor, ...] = ()

    @cached_property
    def identity(self) -> frozenset[tuple[Any, ...]]:
        """The factors as a set."""
        return frozenset(factor.identity for factor in self.factors)

    @cached_property
    def text(self) -> str:
        """The term as a formula spells it."""
        return ":".join(source.text for source in self._sources) or "1"

    @property
    def label(self) -> str:
        """The term without backticks round its columns."""
        return ":".join(source.label for source in self._sources)

    @property
    def _sources(self) -> list[Node]:
        """One call, such as smooth(x, by=g), may make several factors."""
        return list(dict.fromkeys(factor.source for factor in self.factors))

    @property
    def grouping(self) -> str | None:
        """The variable by whose levels its effects vary, if it is such a term."""
        return next((f.variables[0].text for f in self.factors if f.kind == "group"), None)

    @property
    def trend(self) -> str | None:
        """The time in which it wanders, if it has a trend() among its factors."""
        return next(
            (f.variables[0].value for f in self.factors if ("trend", True) in f.options), None
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self.identity)

    def __mul__(self, other: "Term") -> "Term":
        new = (factor for factor in other.factors if factor.identity not in self.identity)
        return Term((*self.factors, *new))


INTERCEPT = Term()


def as_category(name: str) -> Node:
    """The variable that takes a column's values for levels."""
    return Node("call", "C", (Node("name", name),))


def _numbers(node: Node) -> list[str]:
    """The columns that an expression reads as numbers, and does not compare with text."""
    if node.kind == "name":
        return [node.value]
    return [] if against(node) else [name for part in node.parts for name in _numbers(part)]


@dataclass(frozen=True)
class ShapeTerm:
    """An `expression` in some columns and some `unknowns`, which its `source` stands for.

    A term, unlike an equation, is a function of one `variable`. Each unknown has one of its `roles`
    or "", and it has a `linear` form to be solved in. Unknowns that are `varying` have a value
    for each level of a column.
    """

    source: Node
    expression: Node
    unknowns: tuple[str, ...]
    variable: Node | None = None
    roles: tuple[str, ...] = ()
    linear: Node | None = None
    varying: tuple[tuple[str, str], ...] = ()

    @cached_property
    def categories(self) -> tuple[str, ...]:
        """The columns whose levels it tells apart."""
        tested = (asked.name for node in self.expression.walk() if (asked := against(node)))
        return tuple(dict.fromkeys([*(name for _, name in self.varying), *tested]))


@dataclass(frozen=True)
class Candidate:
    """Required terms (any intercept first), optional terms, and a share of the prior mass."""

    terms: tuple[Term, ...]
    optional: tuple[Term, ...] = ()
    mass: float = 1.0
    at_top: tuple[str, ...] = ()  # the calls whose ranges end at this candidate
    shapes: tuple[ShapeTerm, ...] = ()

    @property
    def trend(self) -> str | None:
        """The time of its trend(), if it has one."""
        return next(filter(None, (term.trend for term in self.terms)), None)

    def text(self, response: Node, offset: Node | None) -> str:
        """The formula for this candidate alone."""
        if self.shapes and self.shapes[0].source.kind == "equation":
            return f"{response.text} = {self.shapes[0].source.text}"
        words = [term.text for term in self.terms if term.factors]
        words += [shape.source.text for shape in self.shapes]
        words += [f"offset({offset.text})"] if offset else []
        if self.optional:
            words.append(f"maybe({', '.join(term.text for term in self.optional)})")
        if not self.terms or self.terms[0].factors:
            words.insert(0, "0")
        return f"{response.text} ~ {' + '.join(words) or '1'}"


@dataclass(frozen=True, eq=False)
class ModelSpace:
    """Every candidate for one response. All add the same `offset`, if any."""

    response: Node
    candidates: tuple[Candidate, ...]
    offset: Node | None = None

    @cached_property
    def target(self) -> Node:
        """What the terms are fitted to: the response less any offset."""
        return Node("sum", ("-",), (self.response, self.offset)) if self.offset else self.response

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """The terms of all candidates, each once."""
        return tuple(
            dict.fromkeys(
                term for each in self.candidates for term in (*each.terms, *each.optional)
            )
        )

    @cached_property
    def variables(self) -> dict[str, Node]:
        """What the terms are functions of, by text."""
        factors = (factor for term in self.terms for factor in term.factors)
        shaped = [Node("name", name) for name in self.shaped]
        shaped += filter(None, (shape.variable for shape in self.shapes))
        shaped += [*map(as_category, self.shaped_by), *filter(None, [self.offset])]
        return {n.text: n for n in (*(node for f in factors for node in f.variables), *shaped)}

    @cached_property
    def shapes(self) -> tuple[ShapeTerm, ...]:
        """The parts of the curve that have unknowns of their own."""
        return tuple(dict.fromkeys(shape for each in self.candidates for shape in each.shapes))

    @cached_property
    def shaped(self) -> tuple[str, ...]:
        """The columns that the shapes read as numbers."""
        return tuple(dict.fromkeys(n for shape in self.shapes for n in _numbers(shape.expression)))

    @cached_property
    def shaped_by(self) -> tuple[str, ...]:
        """The columns that the shapes read as categories."""
        return tuple(dict.fromkeys(name for shape in self.shapes for name in shape.categories))

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The names of the columns that the terms read."""
        return tuple(dict.fromkeys(n for node in self.variables.values() for n in node.columns))

    @cached_property
    def groupings(self) -> tuple[str, ...]:
        """The variables that have effects by group."""
        return tuple(dict.fromkeys(term.grouping for term in self.terms if term.grouping))

    @cached_property
    def adaptive(self) -> tuple[str, ...]:
        """The variables of the bases whose size and knots are left to the data."""
        factors = (factor for term in self.terms for factor in term.factors)
        return tuple(
            dict.fromkeys(f.variables[0].text for f in factors if "adaptive" in dict(f.options))
        )

    @cached_property
    def has_maybe(self) -> bool:
        """Whether any term is optional."""
        return any(candidate.optional for candidate in self.candidates)

    @property
    def is_single(self) -> bool:
        """Whether there is only one model."""
        return len(self.candidates) == 1 and not self.has_maybe

    @cached_property
    def texts(self) -> tuple[str, ...]:
        """Each candidate's formula."""
        return tuple(candidate.text(self.response, self.offset) for candidate in self.candidates)
