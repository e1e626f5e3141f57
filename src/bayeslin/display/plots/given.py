"""The fitted rows, as the options of a picture give them again."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.errors import InputError

if TYPE_CHECKING:
    from bayeslin.results.fit import Results
    from bayeslin.results.observed import Observed


@dataclass(frozen=True)
class Given:
    """The options that every picture of the rows takes.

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

    def rows(self, fit: Results) -> Observed:
        """The fitted rows, for a picture that is nothing without them."""
        if not fit.rows_used:
            raise InputError("plot: a fit without rows has none to draw. Add rows with update.")
        return fit.observed(self.data, **self.arrays)

    def rows_at_hand(self, fit: Results) -> Observed | None:
        """The fitted rows, if the fit keeps them or they are given again."""
        if self.data is None and not self.arrays and not (fit.has_rows and fit.rows_used):
            return None
        return fit.observed(self.data, **self.arrays)


ROW_OPTIONS = tuple(field.name for field in fields(Given))
