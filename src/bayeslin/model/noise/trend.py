"""The wander of trend(t) about its line, which is integrated out with the errors.

The wander is a local linear trend, pinned at zero at the first and the last time. So the line's
slope is the trend's average over the rows. For the filter, the pin is one more row, read without
error, and the wander's first slope is one more flat coefficient, c, which is eliminated first.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense, slices
from bayeslin.caching import cached_property
from bayeslin.errors import TooFewRowsError
from bayeslin.model.noise.correlation import Correlation
from bayeslin.model.noise.noise import Carried, Noise, Survey, Whitener
from bayeslin.model.priors.penalties import PLAUSIBLE, REACH
from bayeslin.model.variance import BetaPrime
from bayeslin.numerics.integration import Hyperparameter, Theta
from bayeslin.numerics.integration.hyperparameter import node_count, taken
from bayeslin.numerics.linalg.triangular import qr_factors
from bayeslin.numerics.local_trend import Filter, steps_over
from bayeslin.parallel import in_threads
from bayeslin.summary.clock import Clock
from bayeslin.summary.observations import Covariates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span
from bayeslin.summary.system import LinearSystem

SLOPE = "slope="  # among new rows' covariates, if the question is of the slope in time
FEWEST = 5  # distinct times
_CELLS = 600_000  # numbers in the columns that are filtered together
_REMEMBERED = 30_000_000  # numbers in the answers that are kept for the next question


class _Series(NamedTuple):
    """The fitted rows, the pin, and any new rows, in order of their `times`, in steps.

    `fitted` and `asked` are the places of the first and the last kind. A new row beyond the data is
    placed at the nearer end, and is `beyond` it by some steps.
    """

    times: Array
    fitted: Indices
    pin: int
    asked: Indices
    beyond: Array

    def columns(self, matrix: Array) -> Array:
        """The column of c, and then some of the fitted rows'."""
        out = np.zeros((len(self.times), 1 + matrix.shape[1]), order="F")
        out[:, 0], out[self.fitted, 1:] = self.times / self.times[-1], matrix
        return out

    def filter(self, variances: Array, of_level: Array, of_slope: Array) -> Filter:
        every = np.full((len(of_level), len(self.times)), np.inf)
        every[:, self.fitted], every[:, self.pin] = variances.T, 0.0
        return Filter(np.diff(self.times, prepend=0.0), every, of_level, of_slope)


@dataclass(frozen=True)
class Trend(Noise):
    """A level and a slope that wander in the column `time`, with an unknown sd for each."""

    time: str

    name = "trend"
    is_correlated = True

    @property
    def variables(self) -> tuple[str, ...]:
        """The time."""
        return (self.time,)

    @cached_property
    def clock(self) -> Clock:
        """What counts the steps."""
        return Clock(**self.survey["clock"])

    def in_order(self, rows: Covariates) -> Indices:
        """By time."""
        return np.argsort(rows[self.time][:, 0], kind="stable")

    def surveyed(self, problem: Problem) -> Survey:
        """The clock, the series in order, and how far it strays from its ordinary terms."""
        observations = problem.observations()
        order = self.in_order(observations.covariates)
        rows, matrix = observations.covariates.taken(order), observations.matrix[order]
        times = rows[self.time][:, 0]
        if np.count_nonzero(np.diff(times)) + 1 < FEWEST:
            raise TooFewRowsError(
                f"{self.spelling} needs {FEWEST} distinct times or more. Use a line."
            )
        span = Span(problem, np.arange(problem.width))
        residuals = matrix[:, -1] - matrix[:, span.columns] @ span.estimate
        residuals /= np.sqrt(rows.relative[:, 0])
        noise = max(float(np.mean(np.diff(residuals, 2) ** 2)) / 6, 1e-150)
        widening = min(max(float(np.mean(residuals**2)) / noise, 1.0), 1e20)
        return {
            "clock": asdict(Clock.of(times[:-1], times[1:], self.time in problem.dates)),
            "plausible": REACH**2 * problem.typical_variance * widening,
            "matrix": matrix,
            "relative": rows.relative,
            "columns": dict(rows.columns),
        }

    @cached_property
    def _rows(self) -> Covariates:
        return Covariates(self.survey["relative"], self.survey["columns"])

    @cached_property
    def _steps(self) -> Array:
        times = self._rows[self.time][:, 0]
        return np.append(0.0, np.cumsum(self.clock.between(times[:-1], times[1:])))

    @property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        """The logs of q₁ and q₂, the variances over σ² that the level and the slope gain in a step.

        Over N steps the pinned wander has the mean square q₁N/6 + q₂N³/90, and the root of each
        part is half-Cauchy.
        """
        span = float(self._steps[-1]) if self.survey else 1.0
        plausible = self.survey.get("plausible", 1.0)
        centres = {"level": 6 * plausible / span, "slope": 90 * plausible / span**3}
        return tuple(
            BetaPrime(math.log(centre)).hyperparameter(f"{self.spelling} {part}")
            for part, centre in centres.items()
        )

    def _series(self, new: Covariates | None = None) -> _Series:
        steps, times = self._steps, self._rows[self.time][:, 0]
        asked = np.zeros(0) if new is None else new[self.time][:, 0]
        within = np.clip(asked, times[0], times[-1])
        every = np.concatenate([np.interp(within, times, steps), steps, steps[-1:]])
        order = np.argsort(every, kind="stable")
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        fitted, beyond = places[len(asked) : -1], self.clock.between(within, asked)
        return _Series(every[order], fitted, int(places[-1]), places[: len(asked)], beyond)

    def _filter(self, whole: Noise, series: _Series, theta: Theta) -> Filter:
        scales = (np.exp(theta[name]) for name in self.names)
        return series.filter(whole.variance(self._rows, theta, None), *scales)

    def _runs(self, theta: Theta, columns: Array) -> list[Theta]:
        return [taken(theta, run) for run in slices(node_count(theta), _CELLS // columns.size + 1)]

    def whitening(self, whole: Noise, problem: Problem) -> Whitener:
        """The factor of the innovations, less the row and the column of c."""
        series = self._series()
        columns = series.columns(self.survey["matrix"])

        def system(theta: Theta) -> LinearSystem:
            with np.errstate(all="ignore"):
                filtered = self._filter(whole, series, theta)
                factors = qr_factors(filtered.innovations(columns))
                log_det = np.log(filtered.precisions).sum(axis=1) / 2
                return LinearSystem(factors[:, 1:, 1:], log_det - np.log(np.abs(factors[:, 0, 0])))

        return lambda theta: LinearSystem.joined(
            list(in_threads(system, self._runs(theta, columns)))
        )

    def correlation(self, rows: Covariates, theta: Theta, variances: Array) -> Correlation:
        """The covariance of the wander and the errors together."""
        order, series = self.in_order(rows), self._series()
        filtered = series.filter(variances[order], *(np.exp(theta[name]) for name in self.names))
        return _Wandering(series._replace(fitted=np.argsort(order)), filtered)

    def _smoothed(
        self, filtered: Filter, series: _Series, columns: Array, is_slope: bool
    ) -> tuple[Array, Array]:
        """The wander or its slope at the new rows, given each column but c's; and c's part in that.

        They are (nodes, rows, columns), and a variance, (nodes, rows).
        """
        levels, slopes, gram = filtered.smoothed(columns, series.asked)
        line = np.full(len(series.asked), 1 / series.times[-1])
        found = slopes
        if not is_slope:
            found = levels + series.beyond[:, None] * slopes
            line *= series.times[series.asked] + series.beyond
        left = line - found[:, :, 0]
        found = found[:, :, 1:] + left[:, :, None] * (gram[:, 1:] / gram[:, :1])[:, None]
        return found, left**2 / gram[:, :1]

    @cached_property
    def _known(self) -> dict[bytes, tuple[Array, Array]]:
        return {}

    def continues(self, new: Covariates, is_reading: bool) -> bool:
        """The wander is a part of the curve, though not of its slope in another variable."""
        return self.time in new.columns

    def carried(self, whole: Noise, new: Covariates, theta: Theta) -> Iterator[Carried]:
        """The wander at the new rows' times, or its slope."""
        rows: Indices | slice = slice(None)
        if self.shares_error(new):
            new, rows = new.taken(slice(1)), np.zeros(len(new.relative), np.intp)
        series, is_slope = self._series(new), SLOPE in new.columns
        columns, far = series.columns(self.survey["matrix"]), np.abs(series.beyond)

        def answer(theta: Theta) -> tuple[Array, Array]:
            key = np.concatenate([[is_slope], new[self.time][:, 0], *theta.values()]).tobytes()
            if (known := self._known.get(key)) is not None:
                return known
            filtered = self._filter(whole, series, theta)
            follows, variances = self._smoothed(filtered, series, columns, is_slope)
            of_level, of_slope = filtered.uncertainty(series.asked)
            steps = steps_over(far, filtered.of_level[:, None], filtered.of_slope[:, None])
            if is_slope:
                unit = self.clock.length
                found = follows / unit, (variances + of_slope + steps[2]) / unit**2
            else:
                found = follows, variances + np.where(far, far**2 * of_slope, of_level) + steps[0]
            if sum(each.size for each, _ in list(self._known.values())) > _REMEMBERED:
                self._known.clear()
            self._known[key] = found
            return found

        for follows, variances in in_threads(answer, self._runs(theta, columns)):
            yield from map(Carried, follows[:, rows], variances[:, rows])

    def shares_error(self, new: Covariates) -> bool:
        """It is if they are at one time."""
        return bool(len(times := new[self.time]) and (times == times[0]).all())

    def draw_carried(
        self, whole: Noise, new: Covariates, theta: Theta, fresh: Array, rng: np.random.Generator
    ) -> Array:
        """A simulated wander less its own estimate (Durbin and Koopman, 2002)."""
        series, is_slope = self._series(new), SLOPE in new.columns
        filtered, count = self._filter(whole, series, theta), len(fresh)
        wanted = np.append(series.times, series.times[series.asked] + series.beyond)
        times, which = np.unique(wanted, return_inverse=True)
        gaps = np.diff(times, prepend=times[0])[:, None]
        of_level, of_slope = filtered.of_level, filtered.of_slope
        sds = np.sqrt(np.where(np.isinf(filtered.variances), 0, filtered.variances)).T
        out, known = np.array(fresh), len(series.times)
        for part in slices(count, _CELLS // len(times) + 1):
            normals = rng.standard_normal((2, len(times), part.stop - part.start))
            kicks = normals[0] * np.sqrt(of_slope * gaps)
            slopes = np.cumsum(kicks, axis=0)
            rises = gaps * (slopes - kicks / 2)
            rises += normals[1] * np.sqrt(of_level * gaps + of_slope * gaps**3 / 12)
            levels = np.cumsum(rises, axis=0)
            levels = (levels - levels[which[0]])[which]
            read = levels[:known] + sds * rng.standard_normal((known, levels.shape[1]))
            columns = np.column_stack([series.times / series.times[-1], read])
            errors = slopes[which[known:]] if is_slope else levels[known:]
            errors -= self._smoothed(filtered, series, columns, is_slope)[0][0]
            out[part] += errors.T / (self.clock.length if is_slope else 1)
        return out

    @property
    def spelling(self) -> str:
        """The term."""
        return f"trend({self.time})"

    def describe(self) -> str:
        """The model in a few words."""
        return (
            f"normal, about a trend that wanders in {self.time} (the coefficient is its average "
            "slope so far, and no forecast)"
        )

    def sentence(self, normal: str) -> str:
        """The model in full."""
        unit = f", in steps of {self.clock.unit}" if self.survey else ""
        return (
            f"normal, about a local linear trend in {self.time}{unit}. Its level and its slope "
            "each took a random walk, whose root-mean-square departure from the line through the "
            f"trend's ends had a half-Cauchy prior with the scale {PLAUSIBLE}"
        )


@dataclass(frozen=True)
class _Wandering(Correlation):
    """The covariance that the filter of a series has, once c is flat and the pin is read."""

    series: _Series
    filtered: Filter

    def whiten(self, matrix: Matrix) -> Matrix:
        """The innovations. The pin's is left out, so these serve the checks and not the fit."""
        each = self.filtered.innovations(self.series.columns(dense(matrix)))[0]
        line = each[:, :1] / np.linalg.norm(each[:, 0])
        return (each[:, 1:] - line * (line.T @ each[:, 1:]))[self.series.fitted]

    def given_others(self, matrix: Matrix) -> tuple[Matrix, Array]:
        columns, rows = self.series.columns(dense(matrix)), self.series.fitted
        weighted = self.filtered.weighted(columns)[0]
        gram, line = columns[:, 0] @ weighted, weighted[rows, :1]
        variances = 1 / (self.filtered.given_others[0, rows, None] - line**2 / gram[0])
        return (weighted[rows, 1:] - line * gram[1:] / gram[0]) * variances, variances
