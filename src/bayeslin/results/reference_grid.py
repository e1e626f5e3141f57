"""The curve along one predictor, with any others held still."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import Batch, Column, Dates, date_text, row_place, stored
from bayeslin.data.convert import convert
from bayeslin.data.sources import open_source
from bayeslin.design.conforming import in_zone
from bayeslin.design.extent import Extent
from bayeslin.errors import InputError, listed, unknown
from bayeslin.names import quoted
from bayeslin.results.analysis import Analysis
from bayeslin.results.questions import input_kinds, predictor_kinds, whole


def numeric_predictor(analysis: Analysis, name: str | None) -> str:
    """The name, if it is that of a number or a date among the predictors; or the only such."""
    kinds = predictor_kinds(analysis)
    numeric = [each for each, kind in kinds.items() if kind not in ("category", "matrix")]
    if not numeric:
        raise InputError("The formula has no predictor that is a number or a date. Add one.")
    if name is None and len(numeric) != 1:
        raise InputError(
            f"The numeric predictors are {listed(numeric)}. Choose one with x=, and hold "
            "the others with at=."
        )
    if name is not None and name not in numeric:
        raise InputError(unknown("numeric predictor", name, numeric))
    return name or numeric[0]


@dataclass(frozen=True)
class ReferenceGrid:
    """The predictor `name` varies, and the one row `held` has the others."""

    analysis: Analysis
    name: str
    held: dict[str, Column]

    @classmethod
    def of(
        cls, analysis: Analysis, name: str | None, at: Any, *, noise: bool = False
    ) -> "ReferenceGrid":
        """Along one predictor, with the others and any that the `noise` reads held `at` values."""
        name, source = numeric_predictor(analysis, name), open_source({} if at is None else at)
        kinds = (input_kinds if noise else predictor_kinds)(analysis, source.names)
        others = {other: kind for other, kind in kinds.items() if other != name}
        if lacking := [other for other in others if other not in source.names]:
            raise InputError(
                f"The curve also depends on {listed(lacking)}. Say where to hold "
                f"{'it' if len(lacking) == 1 else 'them'}, as in at={{{lacking[0]!r}: ...}}."
            )
        for extra in source.names if isinstance(at, dict) else ():
            if extra not in others:
                choices = (other for other in predictor_kinds(analysis) | others if other != name)
                raise InputError("In at=: " + unknown("other predictor", extra, list(choices)))
        row = whole(analysis, source, others)
        if others and row.size != 1:
            raise InputError(f"at= takes one value for each predictor, and has {row.size:,}.")
        return cls(analysis, name, dict(row.columns))

    @property
    def extent(self) -> Extent:
        """Where the data lie in this predictor."""
        return self.analysis.summary.design.extents[quoted(self.name)]

    def numbers(self, given: Any) -> Array:
        """Values of the predictor, which may be dates, as floats."""
        column = convert(given, self.name, self.extent.kind, row_place)
        return np.asarray(stored(in_zone(column, self.extent.zone, self.name)), float)

    def shown(self, value: float) -> str:
        """A value of the predictor, for a message."""
        return date_text(round(value)) if self.extent.kind == "date" else f"{value:.4g}"

    def batch(self, x: Array) -> Batch:
        """Rows at these values of the predictor."""
        first = np.zeros(len(x), np.intp)
        columns = {name: column[first] for name, column in self.held.items()}
        columns[self.name] = Dates(x, self.extent.zone) if self.extent.kind == "date" else x
        return Batch(
            columns, len(x), lambda row: f"the curve at {self.name} = {self.shown(x[row])}"
        )

    def edges(self, start: float, stop: float, cells: int) -> Array:
        """At least so many cells from start to stop, none of which holds a knot."""
        return self.analysis.summary.design.edges(quoted(self.name), start, stop, cells)
