"""The questions that a fit answers: a thin face on the modules that do the work."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from bayeslin.caching import cached_property
from bayeslin.data.columns import Batch
from bayeslin.data.source import Ready, Wanted
from bayeslin.design.options import arrays_of
from bayeslin.design.rows import Rows
from bayeslin.habits import RESULTS_ELSEWHERE
from bayeslin.progress import progress
from bayeslin.reading.data_summary import DataSummary
from bayeslin.reading.stored_rows import rows_behind
from bayeslin.reading.stream import Stream
from bayeslin.results import (
    forecasting,
    functionals,
    questions,
)
from bayeslin.results.analysing import analysed
from bayeslin.results.analysis import Analysis
from bayeslin.results.derived import calibrating, expressions, extrema, roots, suggesting
from bayeslin.results.derived.grid import Members
from bayeslin.results.derived.limits import limits
from bayeslin.results.derived.locating import Located
from bayeslin.results.derived.means import Means, means
from bayeslin.results.estimate import Estimate, mixed
from bayeslin.results.invert import invert
from bayeslin.results.note import Note
from bayeslin.results.reference_grid import numeric_predictor
from bayeslin.results.shaped.components import components


class Questions:
    """Each answer is averaged over the candidates."""

    def __init__(self, state: Analysis | Stream) -> None:
        self.__dict__["_analysis" if type(state) is Analysis else "_stream"] = state

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A Fit cannot be changed. Use update(), or fit again.")

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if advice := RESULTS_ELSEWHERE.get(name):
                raise AttributeError(f"A Fit has no {name}. {advice}")
            return object.__getattribute__(self, name)

    @cached_property
    def _analysis(self) -> Analysis:
        return Analysis(self._stream.summary)

    @cached_property
    def _stream(self) -> Stream:
        return Stream(self._analysis.summary)

    @cached_property
    def _state(self) -> Any:
        """What is saved."""
        return self._analysis

    @property
    def _summary(self) -> DataSummary:
        return self._analysis.summary

    @property
    def _members(self) -> Members:
        return [(self._analysis, 1.0)]

    def _scale(self, scale: str | None, sigma: Any = None) -> str | None:
        """The scale to answer on, for one that was asked for with any new reading's `sigma`."""
        return scale

    def _mixed(self, ask: Callable[[Analysis], Estimate]) -> Estimate:
        return mixed([(ask(analysis), probability) for analysis, probability in self._members])

    def _rows(self, data: Any, arrays: dict[str, Any]) -> Rows:
        return rows_behind(self._summary, data, arrays_of(**arrays))

    def columns_needed(
        self,
        offered: Sequence[str] | None,
        *,
        sigma: Any = None,
        weights: Any = None,
        curve: bool = False,
    ) -> Wanted:
        """The columns that `predict` or `curve` would read, out of any `offered` by new rows."""
        if curve:
            return questions.predictor_kinds(self._analysis, offered)
        return questions.reading_kinds(self._analysis, offered, sigma, weights)

    def curve(self, new: Any, *, scale: str | None = None) -> Estimate:
        """The noise-free curve at each new row.

        Under a left side such as log(y), `scale="response"` gives the curve of y's median.
        """
        return self._mixed(lambda own: questions.curve(own, new, scale=self._scale(scale)))

    def predict(
        self,
        new: Any,
        *,
        sigma: Any = None,
        weights: Any = None,
        ahead: Any = None,
        scale: str | None = None,
    ) -> Estimate:
        """A new reading at each new row, with its own `sigma` or `weights` if the fit had them.

        Under AR(1) noise, a row whose time is past the end of its series continues it. `ahead`
        gives each row's steps past that end instead.
        """
        scale = self._scale(scale, sigma)
        return self._mixed(lambda own: questions.predict(own, new, sigma, weights, ahead, scale))

    @progress("Forecasting")
    def forecast(
        self,
        steps: int,
        data: Any = None,
        *,
        at: Any = None,
        sigma: Any = None,
        weights: Any = None,
        scale: str | None = None,
    ) -> Estimate:
        """A new reading at each of the next `steps` of the calendar, labelled by its time.

        Other predictors are given `at` one value, or one for each step. One that has gone round a
        cycle, as the name of a month does, goes on so. A fit that keeps no rows needs them as
        `data` for that, and to find its calendar unless it has a trend or AR(1) noise.
        """
        rows, scale = None if data is None else self._rows(data, {}), self._scale(scale, sigma)
        return self._mixed(
            lambda own: forecasting.forecast(own, rows, steps, at, sigma, weights, scale)
        )

    def backtest(
        self,
        steps: int,
        data: Any = None,
        *,
        origins: int | None = None,
        level: float = 0.95,
        scale: str | None = None,
        **arrays: Any,
    ) -> Any:
        """A frame of how well forecasts did at each horizon, from origins in the later half.

        The model is fitted again at each of 20 `origins`. Errors are forecasts less readings, on
        the scale of the formula's left side; with `scale="response"`, those of y's median.
        """
        import pandas as pd

        rows, refit = self._rows(data, arrays), partial(self._refitted, scale=scale)
        return pd.DataFrame(
            forecasting.backtest(self._analysis, rows, steps, origins, level, refit)
        ).set_index("steps")

    def _refitted(self, batch: Batch, scale: str | None) -> forecasting.Refitted:
        """The same model on other rows, with its probability; and the scale of its answers."""
        model = replace(self._summary.model, grouping=None)
        return [(analysed(model, Ready(batch), {}), 1.0)], scale

    def derivative(self, new: Any, x: str) -> Estimate:
        """The slope of the curve in the predictor x at each new row; per day, for dates."""
        return questions.curve(self._analysis, new, numeric_predictor(self._analysis, x))

    def components(self, new: Any) -> dict[str, Estimate]:
        """The parts of a learned shape at each new row, such as each peak and the baseline."""
        return components(self._analysis, new)

    @property
    def unknowns(self) -> list[str]:
        """The names of the coefficients that belong to a learned shape."""
        return list(self._analysis.winning_shapes.names) if self._summary.model.has_shapes else []

    @progress("Integrating")
    def integral(
        self, x: str, a: Any, b: Any, *, at: Any = None, scale: str | None = None
    ) -> Estimate:
        """The area under the curve as x goes from a to b, with other predictors held `at`.

        Under a left side such as log(y), `scale` must be "response" or "model".
        """
        return self._mixed(lambda own: functionals.integral(own, x, a, b, at, self._scale(scale)))

    def contrast(self, multipliers: Any) -> Estimate:
        """A sum of coefficients such as {"a": 1, "b": -1}, or one for each mapping in a list."""
        return functionals.contrast(self._analysis, multipliers)

    @progress("Inverting")
    def invert(
        self,
        y: Any,
        *,
        sigma: Any = None,
        weights: Any = None,
        x: str | None = None,
        at: Any = None,
        range: Any = None,
        scale: str | None = None,
        replicates: Any = 1,
    ) -> Estimate:
        """The x behind each new reading y, or mean of `replicates`, with other predictors `at`.

        The prior of x is flat within `range`, or else far beyond the data. Under a left side such
        as log(y), `scale` must say whether the readings are of the "response" or the "model".
        """
        noise, scale = (
            {"sigma": sigma, "weights": weights, "replicates": replicates},
            self._scale(scale, sigma),
        )
        return invert(self._members, y, **noise, x=x, at=at, limits=range, scale=scale)

    def means(
        self, names: Any, *, by: Any = None, at: Any = None, scale: str | None = None
    ) -> Means:
        """The curve at each level of a predictor, or of a list of them, within each level of `by`.

        The levels of other categories count equally, and other numbers are at their means, unless
        `at` gives a value or a list. `pairs()` of the result gives the differences.
        """
        return means(self._members, names, by, at, self._scale(scale))

    def derive(self, expression: str | Sequence[str]) -> Estimate:
        """Any expression of the coefficients, such as "-Intercept / x", or each of a list."""
        found = expressions.derive(self._analysis, expression)
        if len(self._members) > 1:
            left = self._analysis.model.model_space.response.text
            found.notes += (
                Note("scale", f"This is for {left} alone, the most probable left side."),
            )
        return found

    def probability(self, condition: str) -> float:
        """That of a condition on the coefficients, such as "treat > 0"."""
        return expressions.probability(self._members, condition)

    @progress("Searching")
    def root(
        self,
        x: str | None = None,
        *,
        range: Any = None,
        at: Any = None,
        value: float = 0.0,
        scale: str | None = None,
    ) -> Located:
        """Where the curve is zero, or has a `value`, within a `range` as for `invert`.

        Other predictors are treated as by `means`. The result has the `probability` of a root.
        """
        return roots.root(self._members, x, range, at, value, self._scale(scale))

    @progress("Searching")
    def maximum(self, *, within: Any = None, at: Any = None, scale: str | None = None) -> Located:
        """Where the curve is highest: a row for each numeric predictor, and then its value there.

        It is sought `within` the data's range, or limits such as {"x": (0, 5)}. The result has the
        `probability` that it is not on a limit.
        """
        return extrema.extremum(self._members, 1, within, at, self._scale(scale))

    @progress("Searching")
    def minimum(self, *, within: Any = None, at: Any = None, scale: str | None = None) -> Located:
        """Where the curve is lowest, as `maximum` gives where it is highest."""
        return extrema.extremum(self._members, -1, within, at, self._scale(scale))

    @progress("Finding limits")
    def limits(
        self,
        alpha: float = 0.05,
        beta: float = 0.05,
        *,
        replicates: int = 1,
        x: str | None = None,
        at: Any = None,
        sigma: Any = None,
        weights: Any = None,
    ) -> dict[str, float]:
        """The limits of `decision`, `detection` and `quantification`, in the units of x.

        `alpha` is the chance of detecting a blank, and `beta` that of missing the detection limit.
        """
        self._scale(None, sigma)
        return limits(
            self._members,
            alpha,
            beta,
            replicates=replicates,
            x=x,
            at=at,
            sigma=sigma,
            weights=weights,
        )

    @progress("Calibrating")
    def calibrate(
        self,
        unknowns: Any,
        *,
        sample: str | None = None,
        dilution: str | float | None = None,
        x: str | None = None,
        range: Any = None,
        level: float = 0.95,
        alpha: float = 0.05,
        beta: float = 0.05,
    ) -> Any:
        """A frame of the x behind each sample in a table of readings, with its limits and flags.

        Rows with the same `sample` are replicates. `dilution`, a column or a number, is a factor.
        """
        import pandas as pd

        table = calibrating.calibrate(
            self._members,
            unknowns,
            sample=sample,
            dilution=dilution,
            x=x,
            limits=range,
            level=level,
            chances=(alpha, beta),
        )
        name = next(iter(table))
        return pd.DataFrame(table, pd.Index(table.pop(name), name=name))

    @progress("Choosing rows")
    def suggest(self, n: int, *, among: Any = None, goal: str | None = None) -> Any:
        """A frame of the n rows to measure next, from the table `among` or the data's range.

        The `goal` is "models", to tell those apart, until one has 99%; and then "curve".
        """
        return suggesting.suggest(self._members, n, among, goal)
