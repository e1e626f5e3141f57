"""Everything that the user asked for, apart from the rows."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from itertools import product

from bayeslin.caching import cached_property
from bayeslin.data.columns import Kind
from bayeslin.formula.expressions import CALENDAR, Functions, with_pi
from bayeslin.formula.factors import keeps_missing
from bayeslin.formula.model_space import (
    expression_in,
    model_space_of,
    named_columns,
    parsed,
    transforms_in,
    uses,
)
from bayeslin.formula.terms import ModelSpace
from bayeslin.formula.tree import Node
from bayeslin.model.noise import AR1, Noise, NormalNoise, Spread
from bayeslin.model.noise.auto import Auto
from bayeslin.model.noise.errors_in_x import ErrorsInX
from bayeslin.model.noise.sums import summed
from bayeslin.model.noise.trend import Trend
from bayeslin.model.priors import Default, Prior
from bayeslin.names import quoted

KEPT_BYTES = 32 * 2**20
PER_ROW = ("sigma", "weights", "counts")
_HOMOGENEOUS = ("I", "abs", "sqrt", "min", "max")  # f(cy) = cᵏf(y) for c > 0


def array_name(role: str) -> str:
    """The name under which an array given as `sigma`, `weights` or `counts` joins the columns."""
    return f"{role}="


@dataclass(frozen=True)
class ModelSpec:
    """The formulas and options.

    Some things are settled by the first rows: `others`, the columns that a dot stands for;
    `grouping`, the variable whose groups are kept apart in the summary ("" for none); and in
    `noise`, the clock of a series and what "auto" stands for.
    """

    formulas: tuple[str, ...]
    others: tuple[str, ...] | None = ()
    sigma: float | str | None = None
    weights: str | None = None
    counts: str | None = None
    x_sigma: tuple[tuple[str, float | str], ...] = ()
    x_ratio: tuple[tuple[str, float], ...] = ()
    correlated: bool = False
    noise: tuple[Noise, ...] = (NormalNoise(),)
    prior: Prior = field(default_factory=Default)
    model_prior: str | None = None
    bounds: tuple[tuple[str, float, float], ...] = ()
    discount: float | None = None
    where: str | None = None
    grouping: str | None = None
    knows_pi: bool = False  # whether no column has that name
    search: str = "auto"
    seed: int = 0
    functions: Functions = field(default_factory=dict)
    is_weighed: bool = False  # against fits to other transforms of the response
    unlisted: tuple[int, ...] = ()  # formulas that only those have, which set what is on trial
    smooths_as_released: bool = False  # in interactions, for a fit that bayeslin 0.1 saved

    def __getstate__(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def named(self) -> tuple[str, ...]:
        """The columns that the formulas and the options spell out."""
        by_option = (text for _, text in self.by_row if not text.endswith("="))
        return (
            *named_columns(self.formulas),
            *(name for text in by_option for name in _columns_in(text)),
            *(name for part in self.given_parts for name in (*part.variables, *part.places)),
            *(name for own in self.spreads.values() for name in named_columns(own.formulas)),
        )

    @cached_property
    def model_space(self) -> ModelSpace:
        """The candidates."""
        others, own = self.others or (), tuple(self.functions)
        return model_space_of(
            self.formulas, others, own, self.smooths_as_released, self.unlisted, self.knows_pi
        )

    @property
    def is_single(self) -> bool:
        """Whether there is only one model, for each transform of the response."""
        return self.model_space.is_single and len(self.noise) == 1

    @cached_property
    def transforms(self) -> tuple[Node, ...]:
        """The left sides, if they are to be compared or learned."""
        return transforms_in(self.formulas, self.functions)

    @cached_property
    def trends(self) -> list[str | None]:
        """The time of each candidate's trend, or None."""
        if self.others is None or not uses(self.formulas, "call", "trend"):
            return [None]
        return [candidate.trend for candidate in self.model_space.candidates]

    @property
    def with_errors(self) -> tuple[str, ...]:
        """The predictors that have errors: those of `x_sigma`, and then those of `x_ratio`."""
        return tuple(name for name, _ in (*self.x_sigma, *self.x_ratio))

    @property
    def given_parts(self) -> list[Noise]:
        """The parts of each of `noise`, without the `additions`."""
        return [part for noise in self.noise for part in noise.parts]

    @cached_property
    def additions(self) -> list[tuple[Noise, ...]]:
        """What candidates add to the noise: errors in x, and each of the trends or none."""
        errors = (ErrorsInX(self.with_errors),) if self.with_errors else ()
        return [(*errors, Trend(time)) if time else errors for time in dict.fromkeys(self.trends)]

    @cached_property
    def noise_models(self) -> tuple[Noise, ...]:
        """Each of `noise` with each of those additions, which is what inference takes."""
        noises = (
            replace(n, from_rows=True) if isinstance(n, AR1) and self.has_shapes else n
            for n in self.noise
        )
        return tuple(
            summed(noise, *added) if added and noise != Auto() else noise
            for added, noise in product(self.additions, noises)
        )

    @cached_property
    def noise_parts(self) -> list[Noise]:
        """The parts of each of the `noise_models`."""
        return [part for noise in self.noise_models for part in noise.parts]

    @property
    def is_serial(self) -> bool:
        """Whether the rows are summarised as a series in their order."""
        return any(noise.is_serial for noise in self.noise_models)

    @property
    def has_white_noise(self) -> bool:
        """Whether the errors are independent and normal, with the variances that were given."""
        return all(noise.is_white for noise in self.noise_models)

    def keeps_apart(self, grouping: str) -> bool:
        """Whether whitening leaves each row with its own group, and at most one other."""
        columns = self.model_space.variables[grouping].columns
        leads = (noise.lead for noise in self.noise_models if not noise.is_serial)
        return not self.correlated and all(
            (lead.by,) == columns
            if isinstance(lead, AR1)
            else not (lead.is_correlated or lead.reads_level)
            for lead in leads
        )

    @cached_property
    def spreads(self) -> dict[str, "ModelSpec"]:
        """A model for the terms of each Spread, by the name of its columns."""
        parts = (part for part in self.given_parts if isinstance(part, Spread))
        return {
            part.key: ModelSpec(
                (f"{self._response.text} ~ {part.terms}",),
                grouping="",
                functions=self.functions,
                knows_pi=self.knows_pi,
            )
            for part in parts
        }

    @property
    def has_true_zero(self) -> bool:
        """Whether a mean of zero can be no signal, in any units.

        An offset moves the zero, and that of log(y) is wherever y is 1. Transforms that are
        compared must share their noise models, so none of them counts as having one.
        """
        if self.model_space.offset or self.transforms or self.is_weighed:
            return False
        return _scales_with_units(self.model_space.response)

    @property
    def _response(self) -> Node:
        left = parsed(self.formulas[0])[0]
        return Node("name", left.columns[0]) if self.transforms else left

    @property
    def x_sds(self) -> dict[str, str]:
        """The column that has a predictor's sds, where they vary by row."""
        return {name: given for name, given in self.x_sigma if isinstance(given, str)}

    @cached_property
    def variables(self) -> dict[str, Node]:
        """What the terms of the formulas and of any Spread are functions of, by text."""
        each = (own.model_space.variables.items() for own in (self, *self.spreads.values()))
        return {text: node for items in each for text, node in items}

    @cached_property
    def noise_variables(self) -> dict[str, Kind | None]:
        """The columns that the variance of a reading depends on."""
        own = {name: self.predictors.get(name) for n in self.noise_models for name in n.variables}
        for spread in self.spreads.values():
            own |= {n: kind and own.get(n, kind) for n, kind in spread.predictors.items()}
        return own | {name: self.predictors[name] for name in own.keys() & self.predictors.keys()}

    @cached_property
    def places(self) -> dict[str, Kind | None]:
        """The columns that place a row in its series or its cluster, or give the sd of its x."""
        times = {part.time for part in self.noise_parts if isinstance(part, AR1)}
        own: dict[str, Kind | None] = dict.fromkeys(self.x_sds.values(), "number")
        for name in (name for part in self.noise_parts for name in part.places):
            own[name] = None if name in times else "category"
        known = self.predictors | self.noise_variables
        return {name: known.get(name, kind) for name, kind in own.items()}

    @cached_property
    def timed(self) -> list[str]:
        """The columns that may be the clock of a series."""
        series = [part for part in self.noise_parts if isinstance(part, AR1)]
        return [*self.predictors, *(part.time for part in series if part.time)] if series else []

    @property
    def needs_rows(self) -> bool:
        """Whether a summary of the rows is not enough."""
        return self.has_shapes or any(noise.needs_rows for noise in self.noise_models)

    @cached_property
    def has_shapes(self) -> bool:
        """Whether the curve has unknowns that need not enter linearly."""
        return (
            uses(self.formulas, "equation")
            if self.others is None
            else bool(self.model_space.shapes)
        )

    @property
    def has_closed_form(self) -> bool:
        """Whether the likelihood follows from the triangular factor alone."""
        return self.has_white_noise and not self.has_shapes

    @property
    def kept_bytes(self) -> float:
        """The most memory that a fit's copy of its rows may take."""
        return math.inf if self.needs_rows else KEPT_BYTES

    @cached_property
    def per_row(self) -> dict[str, str]:
        """The column behind each of sigma, weights and counts that varies by row."""
        given = {role: getattr(self, role) for role in PER_ROW}
        return {role: name for role, name in given.items() if isinstance(name, str)}

    @property
    def by_row(self) -> list[tuple[str, str]]:
        """Each option that is a column or an expression, with its text."""
        options = [*self.per_row.items(), *(("x_sigma", text) for text in self.x_sds.values())]
        return [*options, ("where", self.where)] if self.where else options

    def expression(self, text: str) -> Node | None:
        """The text of an option as arithmetic, unless it is just a name."""
        node = expression_in(text)
        return with_pi(node) if node and self.knows_pi else node

    @cached_property
    def filled(self) -> set[str]:
        """The categories whose gaps are a level."""
        nodes = (
            node for text in self.formulas if "missing" in text for node in parsed(text)[1].walk()
        )
        return {node.columns[0] for node in nodes if keeps_missing(node)}

    @cached_property
    def predictors(self) -> dict[str, Kind | None]:
        """The columns that the terms read, each with its kind if the formula settles that."""
        uses: dict[str, set[Kind | None]] = {name: set() for name in self.model_space.predictors}
        for term in self.model_space.terms:
            for factor in term.factors:
                for node in factor.variables:
                    for name in node.columns:
                        uses[name].add("category" if is_category(node) else None)
        for name in self.model_space.shaped:
            uses[name].add(None)
        for name in self.model_space.shaped_by:
            uses[name].add("category")
        for part in self.given_parts:
            if isinstance(part, AR1) and part.time in uses:
                uses[str(part.time)].add(None)
        return {name: "category" if use == {"category"} else None for name, use in uses.items()}

    @cached_property
    def pooled(self) -> set[str]:
        """The variables and columns that are only ever groups, and so may have new levels."""
        grouped: set[str] = set()
        otherwise: set[str] = set()
        for factor in (factor for term in self.model_space.terms for factor in term.factors):
            for index, node in enumerate(factor.variables):
                uses = grouped if factor.kind == "group" and not index else otherwise
                uses |= {node.text, *map(quoted, node.columns)}
        return grouped - otherwise

    @cached_property
    def columns(self) -> dict[str, Kind | None]:
        """Every column that a fit reads."""
        numeric = (*self.model_space.response.columns, *self.per_row.values())
        numeric += (self.where,) if self.where else ()
        return (
            self.predictors | self.noise_variables | self.places | dict.fromkeys(numeric, "number")
        )


def _scales_with_units(node: Node) -> bool:
    """Whether a change of units only multiplies the expression, as for sqrt(y) or y/n."""
    if not node.columns:
        return True
    if node.kind == "call" and node.value not in _HOMOGENEOUS:
        return False
    if node.kind == "power" and any(exponent.columns for exponent in node.parts[1:]):
        return False
    return all(map(_scales_with_units, node.parts))


def _columns_in(text: str) -> tuple[str, ...]:
    """The column of that name, or those that it reads if it is an expression."""
    return (text, *node.columns) if (node := expression_in(text)) else (text,)


def is_calendar(node: Node, own: Collection[str]) -> bool:
    """Whether the node is the month, the weekday or the hour of a column."""
    return node.kind == "call" and node.value in CALENDAR and node.value not in own


def is_category(node: Node) -> bool:
    """Whether the node is C(column), or the combinations of several that are groups."""
    return node.kind == "call" and node.value == "C"
