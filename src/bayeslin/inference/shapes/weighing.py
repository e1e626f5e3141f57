"""The way in for candidates whose curves have learned shapes."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import product

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.errors import InputError, TooFewRowsError, listed
from bayeslin.inference.comparison import ModelComparison, Models, union
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.inference.settings import Settings
from bayeslin.inference.shapes.evidence import log_marginals
from bayeslin.inference.shapes.extending import can_spare, is_clear, shared_axes
from bayeslin.inference.shapes.guiding import Guided, checked_peaks, guided
from bayeslin.inference.shapes.joint import Joint
from bayeslin.inference.shapes.line import Line
from bayeslin.inference.shapes.long_tables import LONG, on_condensed_rows
from bayeslin.inference.shapes.profile import Normals, Profile
from bayeslin.inference.shapes.search import Peaks
from bayeslin.inference.shapes.solving import Solved, beyond, least_squares, solve
from bayeslin.model.noise import Noise
from bayeslin.model.priors import Normal, Prior
from bayeslin.numerics.integration import Accuracy
from bayeslin.numerics.integration.accuracy import ConvergenceError
from bayeslin.parallel import serial_blas
from bayeslin.progress import progress
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.shapes import Shapes, Shaping
from bayeslin.summary.span import Span

_NEGLIGIBLE = 1e-6  # a model less probable than this is left out of the average


def _normals(prior: Prior, names: list[str]) -> Normals:
    if not isinstance(prior, Normal):
        return Normals(np.arange(0), np.eye(0), np.zeros(0))
    covered, mean, covariance = prior.moments(names)
    rows = np.linalg.inv(np.linalg.cholesky(covariance))
    return Normals(np.array(list(map(names.index, covered)), np.intp), rows, mean)


def _profile(span: Span, shaping: Shaping, prior: Prior) -> Profile:
    problem, rows = span.problem, span.problem.observations()
    return Profile(
        shaping,
        ordinary=rows.matrix[:, span.columns],
        response=rows.response,
        roots=np.sqrt(rows.counts / rows.covariates.relative[:, 0]),
        count=problem.count,
        noise_sd=problem.noise_sd,
        normals=_normals(prior, [each.name for each in shaping.unknowns]),
        log_det=-float(rows.counts @ np.log(rows.covariates.relative[:, 0])) / 2,
    )


def _check_comparable(profile: Profile) -> None:
    if profile.form.has_offset:
        names = listed(own.name for own in profile.shaping.unknowns)
        raise InputError(
            "To be compared, each part of an equation needs an unknown that multiplies it, and "
            f"that has no bounds. The one in {names} "
            "is not so. Mend it, or fit each alone and compare their loo()."
        )
    for own in profile.unknowns:
        if own.cycles and not 0 < own.low < own.high < np.inf:
            raise InputError(f"To be compared, {own.name} needs a range. Give it positive bounds=.")


def _is_needless(larger: Profile, least_rss: float, smaller: Solved) -> bool:
    """Whether the larger's further unknowns fail to earn their place by Schwarz's criterion."""
    profile = smaller.joint.given
    more = len(larger.shaping.unknowns) - len(profile.shaping.unknowns)
    before, after = profile.neg_log_likelihood(np.array([smaller.least_rss, least_rss]))
    return bool(more > 0 and before - after < more * math.log(profile.count) / 2 + 2)


def _from_smaller(
    smaller: Solved, joint: Joint, peaks: Peaks | None, rng: np.random.Generator
) -> Solved | None:
    """The posterior from that of a candidate with fewer parts, unless the rest are clearly real."""

    def extend(larger: Joint) -> Solved | None:
        return beyond(smaller, larger, peaks, rng)

    if peaks is None:
        return extend(joint)
    if is_clear(smaller.joint.given, smaller.least_rss, joint.given.fits(peaks.points[:1]).rss):
        return None
    return on_condensed_rows(extend, joint, peaks, rng) or extend(joint)


@dataclass(frozen=True)
class _Solver:
    """Solves candidates in turn, each under each noise model. Its `peaks` serve them all."""

    problem: Problem
    seed: int
    weighed: bool
    peaks: dict[tuple[int, ...], Peaks] = field(default_factory=dict)

    def solved(self, span: Span, profile: Profile, noise: Noise, earlier: list[Solved]) -> Solved:
        """From the largest of the earlier ones that it extends, or else by a search.

        One that cannot be sampled has too few rows, if its further parts fit no more than noise.
        """
        problem = self.problem
        rng = np.random.default_rng(self.seed)
        shaping = profile.shaping
        index = shaping.candidate, *shaping.slots.tolist()
        rows, unknowns = problem.observations(), noise.hyperparameters
        rows = replace(rows, shapes=Shapes(shaping.inputs, lambda _, *given: shaping.curve(*given)))
        joint = Joint(
            given=profile,
            guide=profile,
            observations=rows,
            noise=noise,
            of_noise=unknowns,
            columns=span.columns,
            size=problem.size,
        )
        earlier = [own for own in earlier if own.joint.noise is noise]
        smaller = [own for own in earlier if shared_axes(own.joint.given, profile) is not None]
        # Chance seldom hits a frequency, and on a long table a search costs less than the draws.
        searches_first = len(rows) >= LONG or any(own.cycles for own in profile.unknowns)
        if index not in self.peaks and searches_first:
            self.peaks[index] = checked_peaks(profile, rng)
        largest = max(smaller, key=lambda own: own.joint.latent, default=None)
        if largest and (found := _from_smaller(largest, joint, self.peaks.get(index), rng)):
            return found
        if index not in self.peaks:
            self.peaks[index] = checked_peaks(profile, rng)
        peaks, is_needless = self.peaks[index], False
        if not smaller and (found := self._from_lesser(span, joint, peaks, rng)):
            return found
        if earlier or not noise.is_white:
            rss = least_squares(joint, peaks.points[:3])[1]
            is_needless = any(_is_needless(profile, rss, own) for own in earlier)
            left = np.append(np.zeros(problem.width), math.sqrt(rss))[None]
            joint = replace(
                joint, of_noise=noise.suited_to(replace(problem, factor=left), np.arange(0))
            )
        try:
            return self._from_peaks(guided(joint, peaks, rng), not is_needless, rng)
        except ConvergenceError:
            if is_needless:
                raise TooFewRowsError("The rows cannot settle so many parts.") from None
            raise ConvergenceError(
                f"The data leave {listed(own.name for own in profile.unknowns)} too open for "
                "their posterior to be mapped, as when the curve has more parts than the data "
                "show. Use fewer, or a range from none as in peak(x, 0:3); or narrow them with "
                "bounds=."
            ) from None

    def _from_lesser(
        self, span: Span, joint: Joint, peaks: Peaks, rng: np.random.Generator
    ) -> Solved | None:
        """From the same curve with one part fewer, if the best fit can spare one.

        Faint sines or steps have more peaks between them than a search can list.
        """
        profile = joint.given
        for shaping in () if len(profile.normals.unknowns) else profile.shaping.lesser():
            lesser = replace(profile, shaping=shaping)
            if shared_axes(lesser, profile) and can_spare(lesser, profile, peaks.points[0]):
                with suppress(ConvergenceError):
                    known = replace(self, weighed=True).solved(span, lesser, joint.noise, [])
                    return _from_smaller(known, joint, peaks, rng)
        return None

    def _from_peaks(self, found: Guided, persists: bool, rng: np.random.Generator) -> Solved:
        def on(joint: Joint) -> Solved:
            return solve(found._replace(joint=joint), self.weighed, persists, rng)

        if Line.suits(found.joint):  # it needs few fits as it is
            return on(found.joint)
        return on_condensed_rows(on, found.joint, found.peaks, rng) or on(found.joint)


@np.errstate(all="ignore")
def check_comparable(
    problem: Problem, shapings: Sequence[Shaping], candidates: Candidates, prior: Prior
) -> None:
    """Refuse candidates that have no evidence, before any is searched."""
    for index in np.flatnonzero(candidates.log_mass > -np.inf).tolist():
        span = Span(problem, candidates.columns[index])
        _check_comparable(_profile(span, shapings[index], prior))


@np.errstate(all="ignore")
def learn_shapes(
    problem: Problem,
    shapings: Sequence[Shaping],
    candidates: Candidates,
    prior: Prior,
    settings: Settings,
) -> ModelComparison:
    """Search each candidate's shape, and weigh them."""
    spans = [Span(problem, columns) for columns in candidates.columns]
    profiles = [_profile(*pair, prior) for pair in zip(spans, shapings, strict=True)]
    offered = np.flatnonzero(candidates.log_mass > -np.inf).tolist()
    pairs = list(product(offered, range(len(settings.noises))))
    solver = _Solver(problem, settings.seed, len(pairs) > 1 or settings.is_weighed)
    solved: dict[tuple[int, int], Solved] = {}
    lacking = []
    with progress("Searching shapes", len(pairs)) as advance, serial_blas():
        for index, noise in pairs:
            if solver.weighed:
                _check_comparable(profiles[index])
            try:
                solved[index, noise] = solver.solved(
                    spans[index], profiles[index], settings.noises[noise], list(solved.values())
                )
            except TooFewRowsError as error:
                lacking.append(error)
            advance(1)
        if not solved:
            raise lacking[0]
        (weighed, noises), each = np.array(list(solved)).T, list(solved.values())
        scores, rebate, log_mass = np.zeros(1), 0.0, candidates.log_mass[weighed]
        if solver.weighed:
            flat = flat_span(problem, candidates)
            scores, rebate = log_marginals(each, flat, log_mass, settings.stretch)
    ranks = np.array([spans[i].rank + len(shapings[i].unknowns) for i in weighed.tolist()])
    rss: Array = np.array([own.least_rss for own in each])
    shares, chosen = normalised(scores + log_mass), np.zeros((len(each), 0), bool)
    models = Models(weighed, chosen, noises, ranks, rss, scores, shares)[np.argsort(-shares)]
    members = [(own.component, p) for own, p in zip(each, shares, strict=True) if p > _NEGLIGIBLE]
    top = shares.max()
    return ModelComparison(
        models=models,
        winner=spans[models.candidate[0]],
        shares=np.bincount(weighed, shares, len(spans)),
        inclusion=np.zeros(0),
        log_evidence=float(log_sum_exp(scores + log_mass) - log_sum_exp(log_mass)),
        find_posterior=lambda: Posterior.of(members),
        sample=lambda: models,
        used=union([own.joint.columns for own in each]),
        redundant=union([span.redundant for span in spans]),
        find_accuracy=lambda: Accuracy.worst(
            replace(own.rule.accuracy, mean_error=own.rule.accuracy.mean_error * float(p / top))
            for own, p in members
        ),
        left_out=sorted(set(offered) - set(weighed.tolist())),
        fits_exactly=bool(problem.noise_sd is None and models.rss[0] < 10 * profiles[0].floor),
        rebate=rebate,
    )


def flat_span(problem: Problem, candidates: Candidates) -> Span:
    """The span of the ordinary columns which all the candidates have."""
    return Span(problem, reduce(np.intersect1d, candidates.columns))
