"""The wander of trend(t) about its line, which is integrated out with the errors.

The wander is a local linear trend, pinned at zero at the first and the last time. So the line's
slope is the trend's average over the rows. For the filter, the pin is one more row, read without
error, and the wander's first slope is one more flat coefficient, c, which is eliminated first.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass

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
from bayeslin.numerics.local_trend import Filter
from bayeslin.numerics.trend_smoothers import Series, Smoother, Variances, smoother_for
from bayeslin.parallel import in_threads
from bayeslin.summary.clock import Clock
from bayeslin.summary.observations import Covariates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span
from bayeslin.summary.system import LinearSystem

SLOPE = "slope="  # among new rows' covariates, if the question is of the slope in time
FEWEST = 5  # distinct times
_LEAST_NOISE = 1e-150  # stands for the variance of second differences that are all zero
_MOST_WIDENING = 1e20  # of the prior, which such a series would otherwise make overflow
_CELLS = 600_000  # numbers in the columns that are filtered together
_REMEMBERED = 30_000_000  # numbers in the answers that are kept for the next question


def _runs(theta: Theta, size: int) -> list[Theta]:
    return [taken(theta, run) for run in slices(node_count(theta), size)]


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
        noise = max(float(np.mean(np.diff(residuals, 2) ** 2)) / 6, _LEAST_NOISE)
        widening = min(max(float(np.mean(residuals**2)) / noise, 1.0), _MOST_WIDENING)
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

    def _series(self, asked: Array | None = None) -> Series:
        """The fitted rows in steps, with any `asked` times that fall between them, and the pin."""
        steps, times = self._steps, self._rows[self.time][:, 0]
        asked = np.zeros(0) if asked is None else asked
        within = np.clip(asked, times[0], times[-1])
        nearest = np.searchsorted(times, within).clip(max=len(times) - 1)
        is_between = times[nearest] != within
        added = np.interp(within[is_between], times, steps)
        every = np.concatenate([added, steps, steps[-1:]])
        order = np.argsort(every, kind="stable")
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        fitted = places[len(added) : -1]
        beyond = self.clock.between(within, asked)
        own = fitted[nearest]
        own[is_between] = places[: len(added)]
        return Series(every[order], fitted, int(places[-1]), own, beyond)

    def _variances(self, whole: Noise, theta: Theta) -> Variances:
        scales = (np.exp(theta[name]) for name in self.names)
        return Variances(whole.variance(self._rows, theta, None), *scales)

    def whitening(self, whole: Noise, problem: Problem) -> Whitener:
        """The factor of the innovations, less the row and the column of c."""
        series = self._series()
        columns = series.columns(self.survey["matrix"])

        def system(theta: Theta) -> LinearSystem:
            with np.errstate(all="ignore"):
                filtered = series.filter(self._variances(whole, theta))
                factors = qr_factors(filtered.innovations(columns))
                log_det = np.log(filtered.precisions).sum(axis=1) / 2
                return LinearSystem(factors[:, 1:, 1:], log_det - np.log(np.abs(factors[:, 0, 0])))

        return lambda theta: LinearSystem.joined(
            list(in_threads(system, _runs(theta, _CELLS // columns.size + 1)))
        )

    def correlation(self, rows: Covariates, theta: Theta, variances: Array) -> Correlation:
        """The covariance of the wander and the errors together."""
        order, series = self.in_order(rows), self._series()
        scales = (np.exp(theta[name]) for name in self.names)
        filtered = series.filter(Variances(variances[order], *scales))
        return _Wandering(series._replace(fitted=np.argsort(order)), filtered)

    @cached_property
    def _known(self) -> dict[bytes, tuple[Array, Array]]:
        return {}

    @cached_property
    def _smoothers(self) -> dict[bytes, Smoother]:
        return {}

    def _smoother(self, new: Covariates) -> tuple[Smoother, Indices]:
        """One for the distinct times of some rows, and each row's among those. The last is kept."""
        times, which = np.unique(new[self.time][:, 0], return_inverse=True)
        if (smoother := self._smoothers.get(times.tobytes())) is None:
            smoother = smoother_for(self._series(times), self.survey["matrix"])
            self._smoothers.clear()
            self._smoothers[times.tobytes()] = smoother
        return smoother, which

    def continues(self, new: Covariates, is_reading: bool) -> bool:
        """The wander is a part of the curve, though not of its slope in another variable."""
        return self.time in new.columns

    def carried(self, whole: Noise, new: Covariates, theta: Theta) -> Iterator[Carried]:
        """The wander at the new rows' times, or its slope."""
        smoother, which = self._smoother(new)
        is_slope = SLOPE in new.columns
        beyond = smoother.series.beyond
        unit = self.clock.length if is_slope else 1

        def answer(theta: Theta) -> tuple[Array, Array]:
            asked = smoother.series.times[smoother.series.asked]
            key = np.concatenate([[is_slope], asked, beyond, *theta.values()]).tobytes()
            if (known := self._known.get(key)) is not None:
                return known
            follows, variances = smoother.moments(self._variances(whole, theta), is_slope)
            if sum(each.size for each, _ in list(self._known.values())) > _REMEMBERED:
                self._known.clear()
            self._known[key] = found = follows / unit, variances / unit**2
            return found

        for follows, variances in in_threads(answer, _runs(theta, smoother.nodes_at_once)):
            yield from map(Carried, follows[:, which], variances[:, which])

    def shares_error(self, new: Covariates) -> bool:
        """True if the rows are all at one time."""
        times = new[self.time]
        return bool(len(times) and (times == times[0]).all())

    def draw_carried(
        self, whole: Noise, new: Covariates, theta: Theta, fresh: Array, rng: np.random.Generator
    ) -> Array:
        """Those errors, plus the wander's less its estimate."""
        smoother, which = self._smoother(new)
        is_slope = SLOPE in new.columns
        errors = smoother.errors(self._variances(whole, theta), is_slope, len(fresh), rng)
        return fresh + errors[which].T / (self.clock.length if is_slope else 1)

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

    series: Series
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
