"""Everything that the user asked for, apart from the rows."""

import math
from dataclasses import dataclass, field, fields

from bayeslin.caching import cached_property
from bayeslin.data.columns import Kind
from bayeslin.formula.expressions import Functions
from bayeslin.formula.model_space import model_space_of, named_columns
from bayeslin.formula.terms import ModelSpace
from bayeslin.formula.tree import Node
from bayeslin.model.noise import Noise, NormalNoise
from bayeslin.model.priors import Default, Prior
from bayeslin.names import quoted

PER_ROW = ("sigma", "weights", "counts")


def array_name(role: str) -> str:
    """The name under which an array given as `sigma`, `weights` or `counts` joins the columns."""
    return f"{role}="


@dataclass(frozen=True)
class ModelSpec:
    """The formulas and options.

    Two things are settled by the first rows: `others`, the columns that a dot stands for, and
    `grouping`, the variable whose groups are kept apart in the summary ("" for none).
    """

    formulas: tuple[str, ...]
    others: tuple[str, ...] | None = ()
    sigma: float | str | None = None
    weights: str | None = None
    counts: str | None = None
    correlated: bool = False
    noise: tuple[Noise, ...] = (NormalNoise(),)
    prior: Prior = field(default_factory=Default)
    model_prior: str | None = None
    bounds: tuple[tuple[str, float, float], ...] = ()
    discount: float | None = None
    grouping: str | None = None
    search: str = "auto"
    seed: int = 0
    functions: Functions = field(default_factory=dict)
    smooths_as_released: bool = False  # in interactions, for a fit that bayeslin 0.1 saved

    def __getstate__(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def named(self) -> tuple[str, ...]:
        """The columns that the formulas and the options spell out."""
        by_option = (name for name in self.per_row.values() if not name.endswith("="))
        return (
            *named_columns(self.formulas),
            *by_option,
            *(n for m in self.noise for n in m.variables),
        )

    @cached_property
    def model_space(self) -> ModelSpace:
        """The candidates."""
        return model_space_of(
            self.formulas, self.others or (), tuple(self.functions), self.smooths_as_released
        )

    @property
    def is_single(self) -> bool:
        """Whether there is only one model."""
        return self.model_space.is_single and len(self.noise) == 1

    @property
    def is_serial(self) -> bool:
        """Whether the order of the rows matters."""
        return any(noise.is_serial for noise in self.noise)

    @property
    def has_white_noise(self) -> bool:
        """Whether the errors are independent and normal, with the variances that were given."""
        return all(noise.is_white for noise in self.noise)

    @property
    def keeps_groups_apart(self) -> bool:
        """Whether whitening leaves each row with its own group, and at most one other."""
        mixing = (noise.is_correlated and not noise.is_serial for noise in self.noise)
        return not self.correlated and not any(mixing)

    @cached_property
    def noise_variables(self) -> dict[str, Kind | None]:
        """The columns that the noise models read."""
        return {name: self.predictors.get(name) for noise in self.noise for name in noise.variables}

    @property
    def needs_rows(self) -> bool:
        """Whether a summary of the rows is not enough."""
        return any(noise.needs_rows for noise in self.noise)

    @property
    def kept_bytes(self) -> float:
        """The most memory that a fit's copy of its rows may take."""
        return math.inf if self.needs_rows else 32 * 2**20

    @cached_property
    def per_row(self) -> dict[str, str]:
        """The column behind each of sigma, weights and counts that varies by row."""
        given = {role: getattr(self, role) for role in PER_ROW}
        return {role: name for role, name in given.items() if isinstance(name, str)}

    @cached_property
    def predictors(self) -> dict[str, Kind | None]:
        """The columns that the terms read, each with its kind if the formula settles that."""
        uses: dict[str, set[Kind | None]] = {name: set() for name in self.model_space.predictors}
        for term in self.model_space.terms:
            for factor in term.factors:
                for node in factor.variables:
                    for name in node.columns:
                        uses[name].add("category" if is_category(node) else None)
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
        return {**self.predictors, **self.noise_variables, **dict.fromkeys(numeric, "number")}


def is_category(node: Node) -> bool:
    """Whether the node is C(column), or the combinations of several that are groups."""
    return node.kind == "call" and node.value == "C"
