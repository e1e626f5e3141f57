"""A line through the predictors: one varies, and the others rest at their typical values.

Pooled groups have no typical value. They are left out, which gives the population's curve. A number
that has just two values counts as a category.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayeslin.arrays import days_since_1970, dense
from bayeslin.caching import cached_property
from bayeslin.display.plots.inside import members_of
from bayeslin.display.plots.options import check_range
from bayeslin.display.plots.reference import Reference
from bayeslin.display.plots.scaling import Scale
from bayeslin.display.plots.style import shorten
from bayeslin.errors import InputError
from bayeslin.results.observed import nearest_fitted

if TYPE_CHECKING:
    from bayeslin.display.plots.given import Shown
    from bayeslin.results.fit import Results
    from bayeslin.results.observed import Predictor

_GRID_POINTS = 400
_LINEAR = Scale()
_UNKNOWN_DECADES = 1e-3  # of the greatest value: the least positive one, where no rows tell it


@dataclass(frozen=True)
class Transect:
    """Positions along it are floats: values, days from 1970, or the indices of levels."""

    fit: Results
    name: str
    column: int | None = None  # which column, when the predictor is a matrix
    is_line: bool = False  # even if the predictor has just two values
    scale: Scale = _LINEAR

    @classmethod
    def every(cls, fit: Results) -> dict[str, Transect]:
        """One for each predictor, or column of a matrix, by its label."""
        choices: dict[str, Transect] = {}
        for name, predictor in fit.predictors.items():
            columns = range(np.size(predictor.typical)) if predictor.kind == "matrix" else [None]
            choices |= {each.label: each for each in (cls(fit, name, j) for j in columns)}
        return choices

    @classmethod
    def numeric(cls, fit: Results) -> dict[str, Transect]:
        """The same for numbers and dates alone, each as a line even if it has just two values."""
        lines = (replace(each, is_line=True) for each in cls.every(fit).values())
        return {each.label: each for each in lines if each.is_smooth}

    @classmethod
    def along(cls, fit: Results, x: str | None, avoid: str | None = None) -> Transect:
        """Follow `x`, or by default the first predictor that is neither a category nor `avoid`."""
        choices = cls.every(fit)
        if not choices:
            raise InputError(
                "plot: the formula has no predictor to draw along. Add one, or read the level "
                "from fit.coefficients."
            )
        if x is None:
            return min(choices.values(), key=lambda t: (t.name == avoid, t.kind == "category"))
        if not isinstance(x, str) or x not in choices:
            raise InputError(
                f"plot: x is {x!r}, which does not name a predictor. "
                f"Choose one of {shorten(', '.join(choices), 200)}."
            )
        return choices[x]

    @property
    def label(self) -> str:
        return self.name if self.column is None else f"{self.name}[{self.column}]"

    @cached_property
    def _predictor(self) -> Predictor:
        return self.fit.predictors[self.name]

    @property
    def _is_two_groups(self) -> bool:
        return self._predictor.is_binary and not self.is_line

    @property
    def kind(self) -> str:
        return "category" if self._is_two_groups else self._predictor.kind

    @property
    def is_smooth(self) -> bool:
        return self.kind != "category"

    @property
    def levels(self) -> tuple[str, ...]:
        if self._is_two_groups:
            return f"{self._predictor.low:.15g}", f"{self._predictor.high:.15g}"
        return self._predictor.levels

    @property
    def holds_others(self) -> bool:
        return column_count(self.fit) > 1

    @property
    def takes_log(self) -> bool:
        """Whether the data allow it a log axis."""
        if self.kind in ("category", "date") or not self.fit.rows_used:
            return False
        return self._observed_range()[0] >= 0

    def reference(self, also: Collection[str] = ()) -> Reference:
        """How the other predictors are held or averaged, except any that are `also` varied."""
        return Reference(self.fit, (self.name, *also))

    def within(self, limits: Any, shown: Shown | None, log: bool | None) -> Transect:
        """A copy with the scale that suits the rows within any `limits`.

        Given limits, a number with just two values is drawn as a line.
        """
        own = self if limits is None else replace(self, is_line=True)
        if own.kind in ("category", "date"):
            if log:
                raise InputError(
                    f"plot: {self.label} is a {own.kind}, so it cannot have a log axis. "
                    "Leave that axis out of log=."
                )
            return own
        low, high = own.grid(limits)[[0, -1]]
        if shown is not None:
            values = own.positions(shown.observed.columns)
        elif low > 0:
            values = np.ravel(self._predictor.typical)[[self.column or 0]]
        else:
            values = np.array([high * _UNKNOWN_DECADES] if log else [])
        values = np.append(values[(low < values) & (values < high)], [low, high])
        # Replicates would otherwise count for more than the steps between them.
        return replace(own, scale=Scale.suiting(np.unique(values), log, self.label))

    def grid(self, limits: Any, fine: bool = False) -> NDArray[np.float64]:
        """Positions evenly spread over the axis within `limits`, by default the range of the data.

        A `fine` grid has more of them if there are harmonics, which may go through many cycles.
        """
        if self.kind == "category":
            if limits is not None:
                raise InputError(f"plot: {self.name} is a category. Leave out limits=.")
            return np.arange(len(self.levels), dtype=np.float64)
        if limits is None:
            low, high = self._observed_range()
        else:
            low, high = check_range(limits, _days if self.kind == "date" else float)
        waves = fine and any("fourier(" in formula for formula in self.fit.method.formulas)
        even = self.scale.spaced(low, high, _GRID_POINTS * (5 if waves else 1))
        return nearest_fitted(members_of(self.fit)[0][0].summary, self.name, even)

    def rows(self, positions: NDArray[np.float64]) -> dict[str, Any]:
        """The table of predictors, with one row for each position."""
        left_out = self.reference().left_out
        table = {
            name: np.repeat(np.asarray(predictor.typical)[np.newaxis], len(positions), axis=0)
            for name, predictor in self.fit.predictors.items()
            if name not in left_out
        }
        return self.placed(table, positions)

    def placed(self, table: dict[str, Any], positions: NDArray[np.float64]) -> dict[str, Any]:
        """The table, with its rows moved to these positions."""
        if self.column is not None:
            table[self.name][:, self.column] = positions
        elif self._is_two_groups:
            table[self.name] = np.where(positions > 0, self._predictor.high, self._predictor.low)
        elif self.kind == "category":
            table[self.name] = np.asarray(self.levels)[positions.astype(int)]
        else:
            table[self.name] = positions
        if any(each.dtype.kind == "f" and np.isnan(each).any() for each in table.values()):
            raise InputError(
                "plot: a fit without rows has no typical values at which to hold the other "
                "predictors. Add rows with update, or draw the kind 'density'."
            )
        return table

    def positions(self, table: dict[str, Any]) -> NDArray[np.float64]:
        """Where the rows of a table lie along the transect."""
        values = table[self.name]
        if self.column is not None:
            values = dense(values[:, [self.column]])
        elif self._is_two_groups:
            values = values == self._predictor.high
        elif self.kind == "category":
            index = {level: i for i, level in enumerate(self.levels)}
            values = [index[str(value)] for value in values]
        elif np.asarray(values).dtype.kind == "M":
            values = days_since_1970(values)
        return np.asarray(values, dtype=np.float64).ravel()

    def coordinates(self, positions: NDArray[np.float64]) -> NDArray[Any]:
        """Positions as Matplotlib should see them, so that dates get a calendar axis."""
        if self.kind != "date":
            return positions
        return np.round(positions * 86_400e6).astype(np.int64).astype("datetime64[us]")

    def _observed_range(self) -> tuple[float, float]:
        predictor = self._predictor
        low, high = (
            float(np.ravel(end)[self.column or 0]) for end in (predictor.low, predictor.high)
        )
        if np.isnan(low):
            raise InputError(
                f"plot: the fit has no rows, so the range of {self.label} is unknown. "
                "Pass limits=(low, high)."
            )
        if low == high:
            margin = 1.0 if self.kind == "date" or low == 0 else abs(low) / 2
            return low - margin, high + margin
        return low, high


def column_count(fit: Results) -> int:
    """The number of predictors, with a matrix counted by its columns."""
    return sum(np.size(each.typical) for each in fit.predictors.values())


def _days(date: Any) -> float:
    if isinstance(date, Real):
        return float(date)
    return float(days_since_1970(np.datetime64(date)))
