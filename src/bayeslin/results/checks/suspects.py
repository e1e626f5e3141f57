"""What the residuals may depend on: the predictors and the response, at the fitted rows."""

from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.data.columns import kind_of, stored
from bayeslin.design.design import Design
from bayeslin.design.rows import Rows
from bayeslin.design.spec import is_calendar
from bayeslin.names import quoted

_MOST = 30  # predictors of each kind


@dataclass(frozen=True)
class Suspects:
    """Columns by their names in a formula.

    `levels` has each row's code and the labels, for categories and for numbers of two values.
    `count` is that of all the fitted rows.
    """

    design: Design
    numbers: dict[str, Array]
    levels: dict[str, tuple[Indices, tuple[str, ...]]]
    response: Array
    fitted: Array
    count: int

    @classmethod
    def of(cls, design: Design, rows: Rows, fitted: Array) -> "Suspects":
        """Those of a design's predictors."""
        values, model = design.prepared(rows.values), design.model
        numbers, levels = {}, {}
        for text, node in model.model_space.variables.items():
            labels = design.extents[text].levels
            if labels and len(node.columns) == 1:
                name = text if is_calendar(node, model.functions) else quoted(node.columns[0])
                levels[name] = values[text], labels
        for text in map(quoted, model.predictors):
            if text in levels or kind_of(rows.values[text]) not in ("number", "date"):
                continue
            x, extent = np.asarray(stored(rows.values[text]), float), design.extents[text]
            if np.any((x != extent.low) & (x != extent.high)):
                numbers[text] = x
            elif extent.low < extent.high:
                labels = f"{extent.low:g}", f"{extent.high:g}"
                levels[text] = (x == extent.high).astype(np.intp), labels
        response = np.asarray(values[model.model_space.target.text], float)
        numbers, levels = dict(list(numbers.items())[:_MOST]), dict(list(levels.items())[:_MOST])
        return cls(design, numbers, levels, response, fitted, rows.size)

    def at(self, rows: Indices) -> "Suspects":
        """At some of the rows."""
        levels = {
            name: (codes[rows].astype(np.intp), labels)
            for name, (codes, labels) in self.levels.items()
        }
        return replace(
            self,
            numbers={name: x[rows] for name, x in self.numbers.items()},
            levels=levels,
            response=self.response[rows],
            fitted=self.fitted[rows],
        )

    def column(self, name: str) -> Array:
        """A number's values, or a category's codes."""
        return self.numbers[name] if name in self.numbers else self.levels[name][0]

    def term_for(self, name: str) -> str:
        """The name as the formula has it, in C() if that made it a category."""
        return f"C({name})" if f"C({name})" in self.design.extents else name

    @property
    def order_tells(self) -> bool:
        """Whether the rows' order may be time or groups.

        That is not so in a table of frequencies, or if they are sorted by the response alone.
        """
        if self.design.model.counts is not None:
            return False
        return not _is_sorted(self.response) or any(map(_is_sorted, self.numbers.values()))


def _is_sorted(values: Array) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())
