"""Options such as sigma, weights and where, that are given as arithmetic on the columns."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import Batch
from bayeslin.data.source import Wanted
from bayeslin.design.rows import evaluated, numbers_in
from bayeslin.design.spec import ModelSpec
from bayeslin.errors import InputError, unknown
from bayeslin.formula.expressions import Functions, check
from bayeslin.formula.tree import MistakeError, Node


def values_at(node: Node, batch: Batch, functions: Functions) -> Array:
    """An expression at each row: NaN where a column is missing, and infinite if it is undefined."""
    values = np.asarray(evaluated(node, batch, functions), float)
    if values.ndim != 1:
        raise InputError(f"{node.text} must give one number for each row. Index any matrix in it.")
    if not (undefined := np.isnan(values)).any():
        return values
    gaps = [
        np.isnan(numbers_in(batch, name)).reshape(batch.size, -1).any(axis=1)
        for name in node.columns
    ]
    return np.where(undefined & ~np.any(gaps, axis=0), np.inf, values)


@dataclass(frozen=True)
class Computed:
    """The `expressions`, by their text, which is then the name of a column."""

    expressions: Mapping[str, Node]
    functions: Functions

    @classmethod
    def of(cls, model: ModelSpec, names: Collection[str]) -> "Computed":
        """For a table with these columns. A column's name beats reading it as an expression."""
        expressions = {}
        for role, text in model.by_row:
            if text in names or (node := model.expression(text)) is None:
                continue
            if lacking := [name for name in node.columns if name not in names]:
                is_whole = len(lacking) == len(node.columns) > 1 and role != "where"
                words = unknown("column", text if is_whole else lacking[0], names)
                advice = " A level goes in quotes." if role == "where" else ""
                raise InputError(f"In {role}=: {words}{advice}")
            try:
                expressions[text] = check(node, model.functions)
            except MistakeError as mistake:
                raise InputError(f"In {role}={text!r}: {mistake}") from None
        return cls(expressions, model.functions)

    def inputs(self, wanted: Wanted) -> Wanted:
        """The columns to read, for those that are wanted."""
        own = [node for text, node in self.expressions.items() if text in wanted]
        plain = {name: kind for name, kind in wanted.items() if name not in self.expressions}
        return plain | {name: None for node in own for name in node.columns if name not in plain}

    def added(self, batches: Iterator[Batch], wanted: Wanted) -> Iterator[Batch]:
        """The batches, with the wanted columns."""
        for batch in batches:
            own = {
                text: values_at(node, batch, self.functions)
                for text, node in self.expressions.items()
                if text in wanted
            }
            if own:
                yield replace(batch, columns={n: own.get(n, batch.columns.get(n)) for n in wanted})
            else:
                yield batch
