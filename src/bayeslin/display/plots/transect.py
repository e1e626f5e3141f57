"""A line through the predictors: one varies, and the others rest at their typical values.

Pooled groups have no typical value. They are left out, which gives the population's curve.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayeslin.arrays import days_since_1970, dense
from bayeslin.display.plots.options import check_range
from bayeslin.display.plots.style import shorten
from bayeslin.errors import InputError, listed

if TYPE_CHECKING:
    from bayeslin.results.fit import Results

_GRID_POINTS = 400


@dataclass(frozen=True)
class Transect:
    """Positions along it are floats: values, days from 1970, or the indices of levels."""

    fit: Results
    name: str
    column: int | None = None  # which column, when the predictor is a matrix

    @classmethod
    def every(cls, fit: Results) -> dict[str, Transect]:
        """One for each predictor, or column of a matrix, by its label."""
        choices: dict[str, Transect] = {}
        for name, predictor in fit.predictors.items():
            columns = range(np.size(predictor.typical)) if predictor.kind == "matrix" else [None]
            choices |= {each.label: each for each in (cls(fit, name, j) for j in columns)}
        return choices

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

    @property
    def kind(self) -> str:
        return self.fit.predictors[self.name].kind

    @property
    def levels(self) -> tuple[str, ...]:
        return self.fit.predictors[self.name].levels

    @property
    def holds_others(self) -> bool:
        return column_count(self.fit) > 1

    @property
    def left_out(self) -> list[str]:
        """The columns of groups, but for any that this one's groups lie within."""
        predictors = self.fit.predictors
        needed = predictors[self.name].grouping
        return [name for name, each in predictors.items() if each.grouping and name not in needed]

    def caveats(self, varied: Collection[str] = ()) -> list[str]:
        """What has become of the predictors other than this one and any that are also `varied`."""
        others = {n: p for n, p in self.fit.predictors.items() if n not in (self.name, *varied)}
        left_out = [name for name in self.left_out if name in others]
        notes = [
            f"{shorten(name, 20)} held at {shorten(each.typical, 20)}"
            for name, each in others.items()
            if each.grouping and name not in left_out
        ]
        if left_out:
            notes.append(f"without the effects of {listed(shorten(n, 20) for n in left_out)}")
        is_matrix = np.size(self.fit.predictors[self.name].typical) > 1
        if is_matrix or any(not each.grouping for each in others.values()):
            notes.append("other predictors held at typical values")
        return notes

    def grid(self, limits: Any, fine: bool = False) -> NDArray[np.float64]:
        """Evenly spaced positions within `limits`, by default the range of the data.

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
        return np.linspace(low, high, _GRID_POINTS * (5 if waves else 1))

    def rows(self, positions: NDArray[np.float64]) -> dict[str, Any]:
        """The table that `Results.curve` takes, with one row for each position."""
        left_out = self.left_out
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
        predictor = self.fit.predictors[self.name]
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
