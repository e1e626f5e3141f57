"""How well each row is predicted by all the others."""

from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.design.rows import Rows
from bayeslin.errors import InputError, TooFewRowsError
from bayeslin.formatting import markup, tables, text
from bayeslin.inference.checks.loo import leave_one_out
from bayeslin.numerics.integration.accuracy import ConvergenceError
from bayeslin.reading.observing import observations_of
from bayeslin.results.analysis import Analysis
from bayeslin.results.note import Note
from bayeslin.results.portable import Portable
from bayeslin.summary.level_errors import MOST_EXACT

MOST_CANDIDATES = 20
_SEES_THE_FUTURE = Note(
    "sees-the-future",
    "Each row was predicted from those after it as well as before, so these errors are smaller "
    "than a forecast's. For that, use backtest().",
)


class Loo(Portable):
    """Leave-one-out results, for the average over models and for each model alone.

    A row that stands for several loses one. `exact` is false if anything was sampled or thinned.
    """

    def __init__(self, analysis: Analysis, rows: Rows) -> None:
        if not rows.size:
            raise TooFewRowsError("The fit has no rows to leave out. Add some with update().")
        if analysis.comparison.fits_exactly:
            raise InputError("The fit is exact, so a reading has no density. Give sigma=.")
        if (levels := analysis.problem.absorbed) and levels.errors.is_sampled:
            raise ConvergenceError(
                "loo() needs each row's exact leverage, which is out of reach once two categories "
                f"have over {MOST_EXACT:,} levels. Fit some of the rows, and predict() the rest."
            )
        self._analysis, self._rows = analysis, rows
        observations = observations_of(analysis.basis_map, analysis.summary, rows)
        if observations.counts.min() < 1:
            raise InputError("loo() leaves out one reading, so every count must be at least 1.")
        table, self.exact = leave_one_out(
            analysis.by_likelihood, observations, analysis.accuracy.exact
        )
        is_series = any(
            c.noise.is_correlated and p > 0.01 for c, p in analysis.by_likelihood.members
        )
        self.notes = (_SEES_THE_FUTURE,) if is_series else ()
        self._density, self._residual, self.cdf = table
        self._counts = np.where(np.isnan(self._density), 0, observations.counts)

    def _mean(self, values: Array) -> float:
        total = self._counts.sum()
        return float(self._counts @ np.nan_to_num(values) / total) if total else np.nan

    @property
    def log_density(self) -> float:
        """The sum of the rows' log predictive densities."""
        return self._mean(self._density) * float(self._counts.sum())

    @property
    def standard_error(self) -> float:
        """The standard error of that sum."""
        spread = self._mean((self._density - self._mean(self._density)) ** 2)
        return float(np.sqrt(spread * self._counts.sum()))

    @property
    def rmse(self) -> float:
        """The root mean square of the residuals."""
        return self._mean(self._residual**2) ** 0.5

    @property
    def _covered(self) -> Array:
        return np.asarray(np.abs(self.cdf - 0.5) <= 0.475)

    @property
    def coverage(self) -> float:
        """The share of rows within their central 95% intervals."""
        return self._mean(self._covered)

    @property
    def rows(self) -> Any:
        """A frame by position in the data: `log_density`, `residual`, `cdf` and `covered`.

        A row that the others say nothing about, such as a level's only row, has NaN.
        """
        import pandas as pd

        table = {"log_density": self._density, "residual": self._residual, "cdf": self.cdf}
        return pd.DataFrame(table | {"covered": self._covered}, self._rows.positions)

    @cached_property
    def candidates(self) -> dict[str, "Loo"]:
        """The results of each model fitted alone; with maybe(), of the 20 most probable."""
        analysis = self._analysis
        labels = analysis.labels
        if analysis.model.model_space.has_maybe:
            labels = labels[:MOST_CANDIDATES]
        if analysis.model.is_single:
            return {labels[0]: self}
        if analysis.model.has_shapes:
            return {label: Loo(each, self._rows) for label, each in analysis.members().items()}
        return {label: Loo(analysis.alone(index), self._rows) for index, label in enumerate(labels)}

    def table(self) -> dict[str, list[Any]]:
        """The columns of `models`."""
        every = self.candidates
        if not self._analysis.model.is_single:
            every = {"average": self, **every}
        names = "log_density", "standard_error", "rmse", "coverage"
        return {"formula": list(every)} | {
            n: [getattr(each, n) for each in every.values()] for n in names
        }

    @property
    def models(self) -> Any:
        """A frame of those four figures, for the average and then for each model."""
        import pandas as pd

        return pd.DataFrame(self.table())

    def __repr__(self) -> str:
        notes = (text.hanging("Note: ", note.text) for note in self.notes)
        return "\n".join([text.table(tables.of_loo(self.table())), *notes])

    def _repr_html_(self) -> str:
        notes = markup.labelled(("Note", note.text) for note in self.notes)
        return markup.fragment(markup.titled(tables.of_loo(self.table())), notes)
