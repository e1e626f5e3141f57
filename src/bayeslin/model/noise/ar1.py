"""Errors that are correlated in time."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, rows_times
from bayeslin.caching import cached_property
from bayeslin.errors import InputError
from bayeslin.model.noise.ar1_prior import RHO, correlation_prior, decay_over
from bayeslin.model.noise.correlation import Correlation, Markov, Scaled
from bayeslin.model.noise.noise import Carried, Noise, Survey, Whitener, in_runs
from bayeslin.model.noise.remedy import Remedy, Unexplained
from bayeslin.numerics.integration import Hyperparameter, Theta
from bayeslin.numerics.integration.hyperparameter import node_count, taken
from bayeslin.summary.clock import Chain, Clock
from bayeslin.summary.observations import Covariates
from bayeslin.summary.problem import Problem
from bayeslin.summary.shapes import Shapes
from bayeslin.summary.strata import Strata
from bayeslin.summary.system import LinearSystem, LinkedRows

AHEAD = "ahead="  # among new rows' covariates: their steps past the end, where those were given


@dataclass(frozen=True)
class AR1(Noise):
    """Standardised errors d steps apart have the correlation ρᵈ.

    Args:
        time: the column that is the clock. By default it is the formula's only date, or else the
            order of the rows, which False asks for.
        by: a column whose levels are separate series, with one ρ.
    """

    time: str | Literal[False] | None = None
    by: str | None = None
    from_rows: bool = field(default=False, compare=False, repr=False, kw_only=True)

    name = "ar1"
    words = "normal and correlated from row to row (AR(1))"
    is_correlated = True

    def __post_init__(self) -> None:
        if self.time is not False and not isinstance(self.time, str | None):
            raise InputError("time= of AR1 takes the name of one column.")
        if not isinstance(self.by, str | None):
            raise InputError("by= of AR1 takes the name of one column.")
        if self.by is not None and self.by == self.time:
            raise InputError(f"{self.by} cannot be both time= and by= of AR1. Give two columns.")

    @property
    def is_serial(self) -> bool:
        """True of one series, unless its rows are uneven or out of order (`from_rows`)."""
        return not self.from_rows and self.by is None

    @property
    def places(self) -> tuple[str, ...]:
        """The clock, which may be a predictor that rose from row to row; and the series."""
        return tuple(filter(None, [self.time or self.survey.get("time"), self.by]))

    @cached_property
    def clock(self) -> Clock:
        """What counts the steps."""
        return Clock(**self.survey["clock"])

    @property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        """ρ, which is positive if any gap is a fraction of a step."""
        if not self.survey:
            return (correlation_prior(1.0, True),)
        return (correlation_prior(max(float(self.survey["span"]), 1.0), self.clock.whole),)

    def _echoes(self, theta: Theta, steps: Array) -> tuple[Array, Array]:
        """ρᵈ and 1 - ρ²ᵈ for d steps, which may be infinitely many."""
        return decay_over(steps, theta, self.clock.whole)

    def _chain(self, rows: Covariates) -> Chain:
        if (self.time, self.by) not in rows.memo:
            times, series = (rows[name][:, 0] if name else None for name in (self.time, self.by))
            rows.memo[self.time, self.by] = Chain.of(len(rows.relative), times, series)
        chain: Chain = rows.memo[self.time, self.by]
        return chain

    def _steps(self, rows: Covariates, clock: Clock) -> Array:
        """From each row's previous one; infinitely many for the first of a series."""
        previous = self._chain(rows).previous
        times = rows[self.time][:, 0] if self.time else None
        steps = 1.0 if times is None else clock.between(times[previous], times)
        return np.where(previous < 0, np.inf, steps)

    def in_order(self, rows: Covariates) -> Indices:
        """By series, and then by time."""
        return self._chain(rows).order

    def surveyed(self, problem: Problem) -> Survey:
        """The clock, the steps that the rows span, and the last row of each series."""
        time = self.time or (next(iter(problem.cadences), None) if self.by is None else None)
        cadence = problem.cadences.get(time or "")
        clock = Clock(1.0) if cadence is None else cadence.clock(time in problem.dates)
        last_time = {time: np.full((1, 1), cadence.last)} if time and cadence else {}
        found: dict[str, Any] = {"time": time, "span": problem.rows - 1, "size": problem.size}
        if problem.lags is not None and self.is_serial:
            last = problem.lags.last[None]
            ends = Covariates(np.ones((1, 1)), last_time)
            groups = problem.lags.links.ends[1:] if problem.lags.links else None
        else:
            observations = problem.observations()
            rows = observations.covariates
            chain = self._chain(rows)
            if self.time:
                clock = self._clock_of(rows, chain, self.time in problem.dates)
            steps = self._steps(rows, clock)
            found["span"] = float(steps[chain.previous >= 0].sum())
            last, ends = observations.matrix[chain.ends], rows.taken(chain.ends)
            groups = None if observations.groups is None else observations.groups[chain.ends]
            if observations.shapes:
                found["inputs"] = observations.shapes[chain.ends].inputs
            ends = Covariates(ends.relative, {**last_time, **ends.columns})
        if groups is not None and problem.groups is not None:
            effects = problem.groups.effects
            slots = [problem.groups.slots(effect)[groups] for effect in effects.tolist()]
            found |= {"effects": effects, "slots": np.column_stack(slots)}
        ends_of = {"last": last, "relative": ends.relative, "columns": dict(ends.columns)}
        return found | ends_of | {"clock": asdict(clock)}

    def _clock_of(self, rows: Covariates, chain: Chain, is_date: bool) -> Clock:
        follows = np.flatnonzero(chain.previous >= 0)
        times = rows[str(self.time)][:, 0]
        later, earlier = times[follows], times[chain.previous[follows]]
        if ties := int(np.sum(later == earlier)):
            raise InputError(
                f"{self.time} is the clock of the AR(1) noise, and {ties:,} of its values repeat"
                f"{f' within a level of {self.by}' if self.by else ''}. Name the column that tells "
                f'the series apart, as in noise=AR1(time="{self.time}", by="site"); or average the '
                "rows of each time; or take the rows' order for time, with noise=AR1(time=False)."
            )
        return Clock.of(earlier, later, is_date)

    def correlation(self, rows: Covariates, theta: Theta, variances: Array) -> Correlation:
        """The covariance at one value of ρ."""
        echoes = self._echoes(taken(theta, slice(1)), self._own_steps(rows))
        return Scaled(Markov(self._chain(rows).previous, *echoes), np.sqrt(variances))

    def _own_steps(self, rows: Covariates) -> Array:
        if self not in rows.memo:
            rows.memo[self] = self._steps(rows, self.clock)
        return np.asarray(rows.memo[self])

    def decorrelated(self, rows: Covariates, theta: Theta, columns: Array) -> tuple[Array, Array]:
        """Each entry less its echo of the previous one, over the sd that this leaves."""
        steps, which = np.unique(self._own_steps(rows), return_inverse=True)
        echoes, left = (each.T for each in self._echoes(theta, steps[:, None]))
        earlier = columns.take(self._chain(rows).previous, axis=-1)
        found = (columns - echoes[:, which] * earlier) / np.sqrt(left)[:, which]
        return found, -np.log(left) @ np.bincount(which) / 2

    def whitening(self, whole: Noise, problem: Problem) -> Whitener:
        """(row - ρᵈ·previous row) / √(1 - ρ²ᵈ), for rows that are each over their sd."""
        if whole.is_serial:
            return _from_lags(problem)
        observations = problem.observations()
        rows, matrix = observations.covariates, observations.matrix
        steps = self._steps(rows, self.clock)[:, None]
        previous = self._chain(rows).previous
        previous = np.where(previous < 0, np.arange(len(previous)), previous)
        # Pairs of rows share a stratum if they agree in the gap and in all that sets a variance.
        keys = [steps]
        names = (n for n in rows.columns if n not in self.places or n in whole.variables)
        for column in (rows.relative, *(rows[name] for name in names)):
            if np.ptp(column):
                keys += [column, column[previous]]
        pairs = np.vstack([matrix.T, matrix.T.take(previous, axis=1)]).T
        strata = Strata(pairs, keys, observations.counts, problem.grouping, parts=2)
        later, earlier = rows.taken(strata.examples), rows.taken(previous[strata.examples])
        steps = steps[strata.examples]

        def whiten(theta: Theta) -> LinearSystem:
            echoes, left = self._echoes(theta, steps)
            own = 1 / np.sqrt(whole.variance(later, theta, None) * left)
            before = -echoes / np.sqrt(whole.variance(earlier, theta, None) * left)
            return strata.system([own, before], strata.counts @ np.log(own))

        return in_runs(whiten, strata)

    def _ahead(self, new: Covariates) -> tuple[Indices, Array]:
        """Each new row's series, and its steps past the end; infinitely many if it is not so."""
        ends, time = self.survey["columns"], self.survey["time"]
        series, steps = np.zeros(len(new.relative), np.intp), np.zeros(len(new.relative))
        is_known: Array | bool = self.by is None or len(ends[self.by]) == 1
        if self.by in new.columns:
            labels, own = ends[self.by][:, 0], new[str(self.by)][:, 0]
            series = np.minimum(np.searchsorted(labels, own), len(labels) - 1)
            is_known = labels[series] == own
        if AHEAD in new.columns:
            steps = new[AHEAD][:, 0]
        elif time in new.columns:
            steps = self.clock.between(ends[time][series, 0], new[time][:, 0])
            steps = np.rint(steps) if self.clock.whole else steps
        return series, np.where(is_known & (steps > 0), steps, np.inf)

    def continues(self, new: Covariates, is_reading: bool) -> bool:
        """Whether any of the new rows is past the end of its series."""
        return is_reading and bool(np.isfinite(self._ahead(new)[1]).any())

    @cached_property
    def _last(self) -> Matrix:
        """The last row of each series, as it applies to the coefficients and the response."""
        last, size = self.survey["last"], int(self.survey["size"])
        if "slots" not in self.survey:
            return last
        from scipy.sparse import csr_array

        effects, slots = (self.survey[name].astype(np.intp) for name in ("effects", "slots"))
        own = np.broadcast_to(np.append(np.arange(last.shape[1] - 1), size), last.shape)
        values, columns = np.hstack([last, last[:, effects]]), np.hstack([own, slots])
        starts = np.arange(len(last) + 1) * values.shape[1]
        return csr_array((values.ravel(), columns.ravel(), starts), (len(last), size + 1))

    def carried(self, whole: Noise, new: Covariates, theta: Theta) -> Iterator[Carried]:
        """A reading that continues a series carries a part of its last error, y - xβ."""
        series, echoes, left = self._links(whole, new, theta)
        last = self._last[series]
        for node in range(node_count(theta)):
            yield Carried(rows_times(last, echoes[:, node]), left=left[:, node])

    def carried_by_draws(
        self, whole: Noise, new: Covariates, theta: Theta, coefficients: Array, shapes: Shapes
    ) -> tuple[Array, Array]:
        """For draws of a shaped curve: what is added, and the share left; (rows, draws)."""
        series, echoes, left = self._links(whole, new, theta)
        last = self.survey["last"]
        curves = last[:, :-1] @ coefficients[:, : last.shape[1] - 1].T
        curves = curves + replace(shapes, inputs=self.survey["inputs"]).at(coefficients, theta)
        return echoes * (last[:, -1:] - curves)[series], left

    def _links(self, whole: Noise, new: Covariates, theta: Theta) -> tuple[Indices, Array, Array]:
        """Each new row's series; and ρᵈ·√(v/v_last) and 1 - ρ²ᵈ, which are (rows, nodes)."""
        series, steps = self._ahead(new)
        ends = Covariates(self.survey["relative"], self.survey["columns"]).taken(series)
        echoes, left = self._echoes(theta, steps[:, None])
        echoes *= np.sqrt(whole.variance(new, theta, None) / whole.variance(ends, theta, None))
        return series, echoes, left

    def draw_carried(
        self, whole: Noise, new: Covariates, theta: Theta, fresh: Array, rng: np.random.Generator
    ) -> Array:
        """Each error in turn is a part of the one before it in its series, and a fresh one."""
        series, steps = self._ahead(new)
        sds = np.broadcast_to(np.sqrt(whole.variance(new, theta, None)), (len(steps), 1))[:, 0]
        chain = Chain.of(len(steps), steps, series)
        errors = fresh / sds
        before = np.where(chain.previous < 0, 0.0, steps[chain.previous])
        with np.errstate(invalid="ignore"):
            gaps = np.where(np.isfinite(steps), steps - before, np.inf)
        echoes, left = self._echoes(theta, gaps)
        errors *= np.sqrt(left)
        for row in chain.order[(chain.previous >= 0)[chain.order]].tolist():
            errors[:, row] += echoes[row] * errors[:, chain.previous[row]]
        return errors * sds

    @classmethod
    def remedy(cls, left: Unexplained) -> Remedy | None:
        """If each residual is correlated with the next, by more than fitting alone would cause."""
        rho = left.correlation
        if left.dof < 8 or abs(rho) < 0.1 or -2.9 < rho * math.sqrt(left.dof + 2) < 2.45:
            return None
        return Remedy(
            "autocorrelation",
            f"Each residual is correlated with the next ({rho:.2f}), so intervals may be too "
            f'{"narrow" if rho > 0 else "wide"}. If the rows are one series, try noise="ar1", and '
            'if several, noise=AR1(by="name"); if they are sorted into groups that the formula '
            "lacks, add (1 | group).",
            gain=-left.dof / 2 * math.log1p(-(rho**2)) - 1,
            after=left.allowing_for_order(),
        )

    @property
    def label(self) -> str:
        """Its name in the table of models."""
        given = [f"{k}={v}" for k, v in (("time", self.time), ("by", self.by)) if v]
        return f"ar1({', '.join(given)})" if given else self.name

    def describe(self) -> str:
        """The model in a few words."""
        words = f"normal and correlated in {self.time} (AR(1))" if self.time else self.words
        return f"{words} within each {self.by}" if self.by else words

    def sentence(self, normal: str) -> str:
        """The model in full."""
        along = self.time or "row order"
        if self.time and self.survey:
            along += f", in steps of {self.clock.unit}"
        return (
            f"normal and first-order autoregressive in {along}"
            f"{f', with a series for each {self.by}' if self.by else ''}, with a prior on the "
            "correlation ρ over one step in proportion to 1/√(1 − ρ²), divided by "
            "1 + 4/(N(1 − ρ²))² for rows that span N steps"
        )


def _from_lags(problem: Problem) -> Whitener:
    """For ρ = tanh t, each row times cosh t less the one before times sinh t."""
    lags = problem.lags
    assert lags is not None
    # The first row is its own innovation, as it would be after a row of zeros at ρ = 0.
    first = np.append(lags.first, 0 * lags.first)
    links = lags.links
    pairs = np.vstack([first, links.rows if links else lags.pairs])
    groups = np.vstack([links.ends[[0, 0]], links.groups]) if links else None
    later, earlier = np.hsplit(pairs, 2)
    follows = np.arange(len(pairs))[:, None] > 0

    def whiten(theta: Theta) -> LinearSystem:
        t = theta[RHO][:, None, None]
        log_det = problem.log_weight / 2 + (problem.count - 1) * np.log(np.cosh(t[:, 0, 0]))
        second = earlier * -np.sinh(t)
        rows = later * np.where(follows, np.cosh(t), 1) + second
        if groups is None:
            return LinearSystem(rows, log_det)
        pooled = lags.halves[0] * np.cosh(t) - lags.halves[1] * np.sinh(t)
        return LinearSystem(pooled, log_det, linked=LinkedRows(rows, second, groups))

    return whiten
