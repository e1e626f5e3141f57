"""The fitted rows, as the options of a picture give them again."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.design.rows import Rows, numbers_in
from bayeslin.display.plots.inside import members_of, rows_of
from bayeslin.errors import InputError
from bayeslin.results.analysis import Analysis
from bayeslin.results.observed import Observed, observed

if TYPE_CHECKING:
    from bayeslin.results.fit import Results


@dataclass(frozen=True)
class Shown:
    """The fitted rows, whose `observed` response is the left side of the `analysis`."""

    analysis: Analysis
    rows: Rows
    observed: Observed

    @property
    def table(self) -> dict[str, Any]:
        """Their predictors or, for a formula with none, a column that gives the number of rows."""
        return self.observed.columns or {"rows": self.observed.response}

    @property
    def as_read(self) -> Array:
        """The column that the left side transforms."""
        return numbers_in(self.rows.batch, self.analysis.model.model_space.response.columns[0])


@dataclass(frozen=True)
class Given:
    """The options that supply the fitted rows.

    Attributes:
        data: The fitted rows, for a fit that keeps none.
        sigma, weights, counts: Arrays that go with `data`, if the fit was given arrays.
    """

    data: Any = None
    sigma: Any = None
    weights: Any = None
    counts: Any = None

    @property
    def arrays(self) -> dict[str, Any]:
        """Those of the arrays that were given."""
        arrays = {k: v for k, v in vars(self).items() if k != "data" and v is not None}
        for name, value in arrays.items():
            if not np.ndim(value):
                raise InputError(
                    f"plot: {name} is {value!r}, and this picture takes it only as the array that "
                    "goes with data=. Leave it out."
                )
        return arrays

    def rows(self, fit: Results) -> Shown:
        """The fitted rows, for a picture that is nothing without them."""
        if not fit.rows_used:
            raise InputError("plot: a fit without rows has none to draw. Add rows with update.")
        analysis, rows = members_of(fit)[0][0], rows_of(fit, self.data, self.arrays)
        return Shown(analysis, rows, observed(analysis.summary, rows))

    def rows_at_hand(self, fit: Results) -> Shown | None:
        """The fitted rows, if the fit keeps them or they are given again."""
        if self.data is None and not self.arrays and not (fit.has_rows and fit.rows_used):
            return None
        return self.rows(fit)


ROW_OPTIONS = tuple(field.name for field in fields(Given))
