"""Which columns a family needs, as far as that follows from the kinds of its variables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

import numpy as np

from bayeslin.arrays import Indices
from bayeslin.caching import cached_property
from bayeslin.design.absorbing import fixed_categories
from bayeslin.design.blocks import (
    Atom,
    Block,
    Key,
    Shapes,
    check_width,
    coded,
    is_penalised,
    keys_of,
    lower_keys,
    lowered,
    names_of,
    width_of,
)
from bayeslin.design.grouped import GroupTerm, check_distinct, effects_of, in_group
from bayeslin.design.smooths import by_scale, term_blocks
from bayeslin.design.working import PrintedSpan, Working
from bayeslin.formula.groups import label_of_groups
from bayeslin.formula.levels import by_level
from bayeslin.formula.smooths import as_parent
from bayeslin.formula.terms import Candidate, Factor, ModelSpace, ShapeTerm, Term, as_category
from bayeslin.formula.tree import Node
from bayeslin.model.terms import BASES
from bayeslin.summary.candidates import Option


def _column_term(matrix: Term, column: int) -> Term:
    variables = matrix.factors[0].variables
    source = Node("index", column, variables)
    return Term((Factor("power", source, variables, options=(("column", column),)),))


def _sized(term: Term, sizes: Mapping[str, int]) -> Term:
    return Term(
        tuple(
            replace(each, size=BASES[each.kind].size_given(sizes[each.variables[0].text]))
            if "adaptive" in dict(each.options) and each.variables[0].text in sizes
            else each
            for each in term.factors
        )
    )


class Plan:
    """The inner, working and printed columns of a family.

    The groups of the variable `grouping` get no inner columns. Each of its `effects` is one
    working column, which inference multiplies by the groups itself. Nor do the categories that are
    `absorbed`, each of whose levels has a free coefficient. `sizes` are those that the data chose
    for the adaptive bases of some variables.
    """

    def __init__(
        self,
        model_space: ModelSpace,
        shapes: Shapes,
        grouping: str | None,
        sizes: Mapping[str, int],
        absorbed: Sequence[str],
    ) -> None:
        self.model_space, self.shapes, self.grouping = model_space, shapes, grouping
        self.blocks_of: dict[Term, list[Block]] = {}
        inner: dict[frozenset[object], Block] = {frozenset(): ()}
        width = 1
        self.fixed = fixed_categories(model_space, shapes)
        self.absorbed = {text: self.fixed[text] for text in absorbed}
        for term in model_space.terms:
            if term in self.absorbed.values():
                self.blocks_of[term] = []
                continue
            own = {**shapes, grouping: ()} if grouping and term.grouping == grouping else shapes
            self.blocks_of[term] = term_blocks(_sized(term, sizes), own, model_space.variables)
            for block in self.blocks_of[term]:
                for lower in lowered(self._ungrouped(block), model_space.variables):
                    if frozenset(lower) not in inner:
                        inner[frozenset(lower)] = lower
                        width += width_of(lower)
                        check_width(width)
        self.blocks = tuple(inner.values())
        self.keys = [key for block in self.blocks for key in keys_of(block)]
        self.place = {key: index for index, key in reversed(list(enumerate(self.keys)))}
        self._names: dict[str, int] = {}
        self._name_of: dict[Key, int] = {}
        self._working: dict[Working, int] = {}
        self._penalties: dict[Term, int] = {}
        self.penalties: list[str] = []
        self.penalised_names: dict[int, str] = {}
        self.group_terms: dict[int, GroupTerm] = {}
        self.effects: list[int] = []
        self._options: dict[tuple[Term, tuple[int, ...], tuple[int, ...]], int] = {}
        self.candidates: list[Indices] = []
        self.optional: list[tuple[int, ...]] = []
        # Coefficients are listed as the largest candidate of a range has them.
        self.largest = max(model_space.candidates, key=lambda each: len(each.at_top))
        self._columns_of(self.largest.terms)
        for candidate in model_space.candidates:
            self.candidates.append(self._columns_of(candidate.terms))
            self.optional.append(self._options_of(candidate))
            terms = (*candidate.terms, *candidate.optional)
            check_distinct(self._group_term(term) for term in terms if term.grouping)
        self.optional_terms = [term for term, _, _ in self._options]
        self.options = [Option(np.array(c, np.intp), parents) for _, c, parents in self._options]
        self.names = tuple(self._names)
        self.working = tuple(self._working)

    def _columns_of(self, terms: Sequence[Term], beside: Sequence[Term] = ()) -> Indices:
        """The working columns of some terms, in a model that also has those `beside`."""
        given, added = (
            [block for term in each for block in self.blocks_of[term] if not is_penalised(block)]
            for each in (beside, terms)
        )
        blocks = coded(given + added)
        printed: dict[Key, int] = {}
        own = []
        for index, pieces in enumerate(blocks):
            for block in pieces:
                for key, name in zip(keys_of(block), names_of(block), strict=True):
                    if key not in printed:
                        if key not in self._name_of:
                            self._name_of[key] = self._names.setdefault(name, len(self._names))
                        printed[key] = self._name_of[key]
                        if index >= len(given):
                            own.append(key)
        span = PrintedSpan(printed, self.shapes)
        indices = [self._working.setdefault(span.working(key), len(self._working)) for key in own]
        scaled = dict(each for term in terms for each in by_scale(term, self.blocks_of[term]))
        self.blocks_of |= scaled
        for term in scaled:
            if term.grouping:
                indices += self._group_term(term).columns.ravel().tolist()
                continue
            for block in filter(is_penalised, self.blocks_of[term]):
                indices += self._penalised(term, block)
        return np.array(indices, np.intp)

    def _ungrouped(self, block: Block) -> Block:
        return tuple(p for p in block if p.kind != "group" or p.variable != self.grouping)

    def _penalised(self, term: Term, block: Block) -> list[int]:
        """The working columns of a block that has a prior of its own."""
        if term not in self._penalties:
            self._penalties[term] = len(self.penalties)
            self.penalties.append(term.label)
        columns = (
            Working(key, -1, (), len(lower_keys(key)) == 1, self._penalties[term])
            for key in keys_of(block)
        )
        indices = [self._working.setdefault(column, len(self._working)) for column in columns]
        self.penalised_names |= zip(indices, names_of(block), strict=True)
        return indices

    def _group_term(self, term: Term) -> GroupTerm:
        if term in self._penalties:
            return self.group_terms[self._penalties[term]]
        (factor,) = term.factors
        blocks = self.blocks_of[term]
        groups, label = blocks[0][0], label_of_groups(factor.variables[0])
        penalty = self._penalties[term] = len(self.penalties)
        effects = effects_of(factor, [block[1:] for block in blocks], self.shapes, penalty)
        apart = groups.variable == self.grouping
        working = (
            [e] if apart else [in_group(e, a) for a in groups.atoms] for e in effects.values()
        )
        columns = [
            [self._working.setdefault(w, len(self._working)) for w in row] for row in working
        ]
        own = GroupTerm(
            groups.variable, label, tuple(effects), tuple(effects.values()), np.array(columns)
        )
        self.group_terms[penalty] = own
        if apart:
            self.effects += own.columns[:, 0].tolist()
        self.penalties.append(own.scale_name(factor))
        return own

    @property
    def penalised_terms(self) -> list[Term]:
        """The term behind each of the `penalties`."""
        return list(self._penalties)

    @cached_property
    def penalty(self) -> Indices:
        """The penalty of each working column, or -1."""
        return np.array([column.penalty for column in self.working], np.intp)

    @cached_property
    def by_group(self) -> Indices | None:
        """The inner columns that the effects are made of, if there are any."""
        blocks = (block for blocks in self.blocks_of.values() for block in blocks)
        apart = (own for block in blocks if (own := self._ungrouped(block)) != block)
        keys = [lower for block in apart for key in keys_of(block) for lower in lower_keys(key)]
        return np.unique([self.place[key] for key in keys]) if keys else None

    def levels(self, variable: str | None) -> tuple[str, ...]:
        """Those of a category or a grouping; none before any row is seen."""
        return shape if isinstance(shape := self.shapes.get(variable or ""), tuple) else ()

    @cached_property
    def shape_terms(self) -> dict[ShapeTerm, ShapeTerm]:
        """Each of the formulas' shapes, with the unknowns that the levels give it."""
        return {
            term: by_level(term, lambda name: self.levels(as_category(name).text))
            for term in self.model_space.shapes
        }

    @cached_property
    def unknowns(self) -> tuple[str, ...]:
        """The unknowns of the shapes, which come after all other coefficients."""
        return tuple(dict.fromkeys(n for term in self.shape_terms.values() for n in term.unknowns))

    def indicators(self, variable: str) -> Indices:
        """The inner column of each of a category's levels."""
        return np.array([self.place[(Atom(variable, 0, v),)] for v in self.levels(variable)])

    @property
    def kept_apart(self) -> list[str]:
        """The variables whose levels have coefficients and no columns."""
        return [self.grouping] if self.grouping else list(self.absorbed)

    @property
    def group_count(self) -> int:
        """The number of groups that are kept apart."""
        return len(self.levels(self.grouping))

    def slots(self, index: int) -> Indices:
        """The coefficients of a working column: its own, or an effect's, the unseen group last."""
        if index not in self.effects:
            return np.array([index])
        first = len(self.working) + self.effects.index(index) * (self.group_count + 1)
        return np.arange(first, first + self.group_count + 1)

    def slots_of(self, term: GroupTerm) -> Indices:
        """A term's coefficients, (effects, levels + 1), with the unseen group last."""
        if term.variable != self.grouping:
            return term.columns
        return np.array([self.slots(index) for index in term.columns[:, 0].tolist()])

    @property
    def cells_shape(self) -> tuple[int, int]:
        """The absorbed categories' numbers of levels. A lone one is crossed with a single level."""
        first, second, *_ = *(len(self.levels(text)) for text in self.absorbed), 1
        return first, second

    def level_slots(self, variable: str) -> range:
        """The coefficients of an absorbed category's levels."""
        start = len(self.working) + list(self.absorbed).index(variable) * self.cells_shape[0]
        return range(start, start + len(self.levels(variable)))

    @property
    def size(self) -> int:
        """The number of coefficients."""
        of_levels = sum(self.cells_shape) if self.absorbed else 0
        of_groups = len(self.effects) * (self.group_count + 1)
        return len(self.working) + of_groups + of_levels + len(self.unknowns)

    @cached_property
    def precedence(self) -> list[int]:
        """The working columns of the constant and of the fixed categories, the largest first.

        Whatever never varies within a category's levels is then the redundant one, wherever it
        stands in the formula, as it is when the category is absorbed.
        """
        found: dict[tuple[str, ...], list[int]] = {(): [], **{(text,): [] for text in self.fixed}}
        for index, column in enumerate(self.working if self.fixed else ()):
            if column.penalty < 0:
                found.get(tuple(atom.variable for atom in column.key), []).append(index)
        return [index for own in found.values() for index in own]

    def _options_of(self, candidate: Candidate) -> tuple[int, ...]:
        """The candidate's options: its optional terms, with a matrix taken column by column."""
        ids: dict[Term, list[int]] = {}
        for term in candidate.optional:
            orders = range(1, len(term.factors))
            lower = (
                Term(factors) for order in orders for factors in combinations(term.factors, order)
            )
            parents = [parent for parent in map(as_parent, lower) if parent in ids]
            columns = self._columns_of([term], [*candidate.terms, *parents]).tolist()
            needs = tuple(option for parent in parents for option in ids[parent])
            pieces = [(term, tuple(columns), needs)]
            first, *others = self.blocks_of[term] or [()]
            if len(term.factors) == 1 and not others and first and first[0].kind == "matrix":
                keys = list(self._working)
                pieces = [
                    (_column_term(term, int(keys[c].key[0].label)), (c,), ()) for c in columns
                ]
            ids[term] = [self._options.setdefault(piece, len(self._options)) for piece in pieces]
        return tuple(dict.fromkeys(option for each in ids.values() for option in each))

    @cached_property
    def degrees(self) -> dict[str, int]:
        """The highest power of each variable that is raised to one."""
        powers = (part for block in self.blocks for part in block if part.kind == "power")
        return {part.variable: part.size for part in sorted(powers, key=lambda part: part.size)}

    @cached_property
    def selection(self) -> Indices | None:
        """The inner column that each working column is, if all of them are pure."""
        if not all(column.pure for column in self.working):
            return None
        return np.array([self.place[column.key] for column in self.working], np.intp)

    @cached_property
    def in_order(self) -> bool:
        """Whether the working columns are just the inner columns."""
        return np.array_equal(self.selection, np.arange(len(self.keys)))  # type: ignore[arg-type]

    @cached_property
    def name_of(self) -> Indices:
        """The printed column that each working column stands for."""
        return np.array([column.name for column in self.working], np.intp)


@lru_cache(maxsize=16)
def plan_for(
    model_space: ModelSpace,
    shapes: tuple[tuple[str, ...] | int | None, ...],
    grouping: str | None,
    sizes: tuple[tuple[str, int], ...],
    absorbed: tuple[str, ...],
) -> Plan:
    """The plan, given the shape of each of the family's variables in turn."""
    by_text = dict(zip(model_space.variables, shapes, strict=True))
    return Plan(model_space, by_text, grouping, dict(sizes), absorbed)
