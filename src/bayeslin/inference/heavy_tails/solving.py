"""A surface is moved to the posterior, and refined until the real likelihood agrees with it."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayeslin.arrays import Array
from bayeslin.inference.conditionals.robust_modes import check_ties, em_weights
from bayeslin.inference.conditionals.truncated import cut_like
from bayeslin.inference.heavy_tails.assembling import affordable, assembled, average_root
from bayeslin.inference.heavy_tails.checking import AIM, TRIALS, Draws, Fitted, checked
from bayeslin.inference.heavy_tails.piecewise import (
    core_of,
)
from bayeslin.inference.heavy_tails.quadrature import Placed, Quadrature, Summed
from bayeslin.inference.heavy_tails.rows import Point, Rows
from bayeslin.inference.heavy_tails.surface import (
    Chart,
    SiteSolver,
    Surface,
    SurfaceSolver,
    free_entries,
    seen_part,
)
from bayeslin.inference.integrals import Drawn, Integrated, Solution, noise_level
from bayeslin.model.noise import Noise
from bayeslin.model.priors.forms import GaussianPrior
from bayeslin.numerics.integration import Hyperparameter
from bayeslin.numerics.integration.accuracy import ConvergenceError
from bayeslin.numerics.integration.hyperparameter import taken
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.candidates import Bounds
from bayeslin.summary.problem import Problem

METHOD = "quadrature in each group"

_FEWEST_GROUPS, _MOST_EFFECTS, _MOST_COLUMNS = 50, 3, 200
_ROUNDS = 12
_HIGHEST, _MOST_TERMS = 4, 250  # the degree of a surface, and its monomials
_SETTLED = 1.5  # how far the posterior may be from a surface's centre, in sds, for it to be checked
_DRAWS = 1024  # of θ, among which a surface's points are chosen


def suits(problem: Problem, prior: GaussianPrior, noise: Noise, bounds: Bounds | None) -> bool:
    """Whether the rows' tails are all that is not Gaussian, and the groups are many and small."""
    effects = sum(len(block.indices) for block in prior.grouped)
    return (
        problem.groups is not None
        and problem.groups.count >= _FEWEST_GROUPS
        and 0 < effects <= _MOST_EFFECTS
        and len(prior.columns) <= _MOST_COLUMNS
        and not (noise.is_gaussian or noise.names or noise.depends_on_mean)
        and (bounds is None or len(bounds.low) == 1)
    )


@dataclass(frozen=True)
class GroupByGroup:
    """A candidate that this method `suits`. `reported` are the unknowns of its prior."""

    problem: Problem
    prior: GaussianPrior
    noise: Noise
    reported: Sequence[Hyperparameter]
    bounds: Bounds | None
    otherwise: Callable[[], Drawn]

    def solve(self, seed: int, keep: bool) -> Solution:
        """The solution; by draws, if the posterior is too far from normal for any surface."""
        solution = None
        with np.errstate(all="ignore"), suppress(ConvergenceError, np.linalg.LinAlgError):
            solution = self._solve(seed)
        return solution or self.otherwise().solve(seed, keep)

    def _solve(self, seed: int) -> Solution | None:
        problem, rng = self.problem, np.random.default_rng(seed)
        assert problem.groups is not None
        effects = np.concatenate([block.indices for block in self.prior.grouped])
        rows = Rows.of(
            problem.observations(), self.noise, self.prior.columns, effects, problem.groups.count
        )
        sites, surface = self._start(rows)
        fitted = self._fitted(sites, surface, seed, rng)
        degree = 2
        tolerance = 0.05 / rows.count**0.5
        for attempt in range(_ROUNDS):
            centre, sites = fitted.centre, fitted.solver.plain
            start = Placed.of(sites.group_rows, centre.root).centres(centre).T
            v, levels = rows.peaks(centre, start)
            sites = self._sites(rows, centre, v, (rows.df + 1) / (rows.df + 3))
            # The first surface only has to find the posterior, so coarse rules will do.
            levels = np.maximum(levels, 1 if attempt else 0)
            quadrature = Quadrature.about(rows, sites.group_rows, levels, centre)
            quadrature = _refined(quadrature, centre, tolerance if attempt else 0.05)[0]
            surface = surface.refitted(quadrature, centre.coefficients, *fitted.draws[1:], degree)
            fitted = self._fitted(sites, surface, seed, rng)
            x = surface.standardised(*fitted.draws[1:])
            moved = surface.factor @ (fitted.centre.coefficients - surface.origin)
            gap = max(np.linalg.norm(x.mean(axis=0)), np.abs(moved).max(initial=0))
            if not attempt or gap > _SETTLED or np.abs(np.log(x.std(axis=0))).max() > 0.7:
                continue
            finer = quadrature.finer()
            error, offset, trials = checked(finer, fitted)
            if error < AIM:
                return self._solution(finer, fitted, error, offset, trials, seed)
            degree, tolerance = degree + 1, tolerance / 3
            if degree > _HIGHEST or math.comb(x.shape[1] + degree, degree) > _MOST_TERMS:
                break
        return None

    def _sites(self, rows: Rows, point: Point, v: Array, softer: float = 1.0) -> SiteSolver:
        """Gaussian rows with the real slopes at v, and `softer` times the curvatures of EM."""
        residuals = rows.residuals(point, v)
        weights = softer * rows.counts * em_weights(residuals**2, rows.df) / rows.sds**2
        response = (rows.response + (1 / softer - 1) * point.sd * residuals) * rows.sds
        return SiteSolver(self.problem, self.prior, self.problem.weighted(weights, response))

    def _start(self, rows: Rows) -> tuple[SiteSolver, Surface]:
        """Sites and a surface near the peak, by EM with each group's effects taken as Gaussian."""
        known, size = self.problem.noise_sd, len(rows.effects)
        response = rows.response * rows.sds
        if known is None:
            check_ties(response, rows.counts, rows.df)
        free = free_entries([(len(b.indices), bool(b.covariance)) for b in self.prior.grouped])
        gram = (rows.effects * rows.counts) @ rows.effects.T / rows.count
        noise = np.linalg.inv(np.linalg.cholesky(gram * free)).T

        # The first weights heed only the response, so that no wild reading sways the first fit.
        gaps = np.abs(response - np.median(response)) / rows.sds
        spread = float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0
        weights = rows.counts * em_weights((gaps / spread) ** 2, rows.df) / rows.sds**2
        sites = SiteSolver(self.problem, self.prior, self.problem.weighted(weights))
        sd, root = known or spread, noise * math.sqrt(rows.counts.sum() / rows.count)
        for _ in range(40):
            placed = Placed.of(sites.group_rows, root)
            factor, estimate = seen_part(sites.factor_at(placed))
            point = Point(estimate, sd, root)
            v = placed.centres(point)
            squares = rows.residuals(point, v.T) ** 2
            weights = rows.counts * em_weights(squares, rows.df)
            within = np.einsum("efg,hfg->eh", placed.spread, placed.spread)
            spare = 1 - (rows.count * size - np.trace(within)) / rows.counts.sum()
            growth = 1.0 if known else math.sqrt(weights @ squares / weights.sum() / spare)
            covariance = root @ (v @ v.T + within) @ root.T / rows.count * free
            chart = Chart(noise, free, _unit(root, noise), sd, known is not None)
            before = chart.at(np.array([sd]), root[None])
            sd, root = sd * growth, np.linalg.cholesky(covariance) / growth
            sites = self._sites(rows, point, v.T)
            if np.abs(chart.at(np.array([sd]), root[None]) - before).max() < 0.01:
                break
        return sites, Surface.guessed(chart, Point(estimate, sd, root), factor / sd, rows.count)

    def _fitted(
        self, sites: SiteSolver, surface: Surface, seed: int, rng: np.random.Generator
    ) -> Fitted:
        solver, unknowns = SurfaceSolver(sites, surface), list(self.reported)
        if self.problem.noise_sd is None:
            level = noise_level(self.problem, self.prior)
            near = 2 * math.log(surface.chart.sd)
            unknowns.insert(0, replace(level, low=near - 2, high=near + 2))
        solution = Integrated(solver, self.noise, unknowns, self.bounds).solve(seed, keep=True)
        rule = solution.component.rule
        nodes = rng.choice(len(rule.weights), _DRAWS, p=rule.weights)
        theta = rule.blurred(nodes, [each.name for each in unknowns], rng)
        conditional = solution.component.conditional
        some = cut_like(conditional, solver.at(taken(theta, slice(max(TRIALS)))))
        coefficients = core_of(some).draw(np.arange(max(TRIALS)), rng)[0]
        sds, roots = solver.scales(rule.theta)
        root = average_root(roots, rule.weights)
        mean = core_of(conditional).mean(rule.weights)
        centre = Point(mean, float(rule.weights @ sds), surface.chart.symmetric(root[None])[0])
        return Fitted(solver, solution, Draws(coefficients, *solver.scales(theta)), centre)

    def _solution(
        self,
        quadrature: Quadrature,
        fitted: Fitted,
        error: float,
        offset: float,
        trials: int,
        seed: int,
    ) -> Solution:
        """The groups' small errors add up in the evidence, so that takes finer rules once."""
        tolerance, own = 0.3 / quadrature.rows.count, quadrature
        while True:
            own, coarse, fine = _refined(own, fitted.centre, tolerance, moments=False)
            if (left := abs(float(np.sum(fine - coarse)))) < AIM:
                break
            tolerance /= 4
        offset += quadrature.completed(fine.sum(), fitted.centre)
        offset -= quadrature.log_likelihood(fitted.centre)
        inner = affordable(fitted.solution.component)[0].accuracy
        accuracy = replace(
            inner,
            method=METHOD,
            log_evidence_error=max(inner.log_evidence_error, math.hypot(left, error / trials**0.5)),
            mean_error=max(inner.mean_error, error),
        )
        build = partial(assembled, own, fitted, accuracy, seed)
        return Solution(
            fitted.solution.log_marginal + offset, accuracy, build, fitted.solution.kept
        )


def _unit(root: Array, noise: Array) -> Array:
    """What whitens the covariance root·rootᵀ + noise·noiseᵀ."""
    return np.linalg.inv(qr_factor(np.vstack([root.T, noise.T])).T)


def _refined(
    quadrature: Quadrature, point: Point, tolerance: float, moments: bool = True
) -> tuple[Quadrature, Array, Array]:
    """To a tolerance in each group's log integral, and a looser one in the `moments` of its z."""
    if not moments:
        return quadrature.refined(point, tolerance, lambda each: each.log_integrals[None])

    def figures(each: Summed) -> Array:
        log_integrals, *others = each.moments()
        return np.vstack([log_integrals, np.arcsinh(others) / 10])

    return quadrature.refined(point, tolerance, figures)
