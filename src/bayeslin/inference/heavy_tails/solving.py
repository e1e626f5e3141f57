"""A surface is moved to the posterior, and refined until the real likelihood agrees with it."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices, log_sum_exp, squared_norms
from bayeslin.inference.conditionals.blocked import Blocked
from bayeslin.inference.conditionals.robust_modes import check_ties, em_weights
from bayeslin.inference.conditionals.truncated import cut_like, uncut
from bayeslin.inference.heavy_tails.quadrature import Placed, Quadrature, Summed
from bayeslin.inference.heavy_tails.rows import Point, Rows
from bayeslin.inference.heavy_tails.shaped import (
    PIECES,
    Pieces,
    Shaped,
    core_of,
    split_among_pieces,
)
from bayeslin.inference.heavy_tails.surface import (
    Chart,
    SiteSolver,
    Surface,
    SurfaceSolver,
    free_entries,
    seen_part,
)
from bayeslin.inference.integrals import Drawn, Integrated, Solution, noise_level
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.posterior.thinning import split_cells
from bayeslin.model.noise import Noise
from bayeslin.model.priors.forms import GaussianPrior
from bayeslin.numerics.integration import Accuracy, Hyperparameter, Rule
from bayeslin.numerics.integration.accuracy import ConvergenceError
from bayeslin.numerics.integration.hyperparameter import taken
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.candidates import Bounds
from bayeslin.summary.problem import Problem

METHOD = "quadrature in each group"

_FEWEST_GROUPS, _MOST_EFFECTS, _MOST_COLUMNS = 50, 3, 200
_AIM = 0.045  # for the error in the log evidence, and in sds for that of a mean or an sd
_ROUNDS, _HIGHEST, _MOST_TERMS = 12, 4, 250
_SETTLED = 1.5  # how far the posterior may be from a surface's centre, in sds, for it to be checked
_TRIALS = (6, 32, 128, 512)  # draws at which it is checked, until the verdict is clear
_DRAWS = 1024  # of θ, among which a surface's points are chosen
_NARROW = 0.06  # if the effects' root is known this well, its doubt adds under 1% to their sds
# How much a group's law varies with the core and θ falls as 1/groups. It is averaged over this many
# draws times groups; and where that leaves few draws, its value at their mean is nearer.
_AVERAGED, _FEWEST_AVERAGED = 80_000, 80
_FEWEST_NODES = 640  # that a sample of θ is thinned to
_CELLS = 1_000_000  # effects times the nodes that splitting among the pieces may add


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


class _Draws(NamedTuple):
    """Of the core's coefficients, σ and the root of the effects' covariance over σ²."""

    coefficients: Array
    sds: Array
    roots: Array

    def point(self, index: int) -> Point:
        return Point(self.coefficients[index], float(self.sds[index]), self.roots[index])


class _Fitted(NamedTuple):
    """The `solution` under a surface, draws from it, and its `centre`."""

    solver: SurfaceSolver
    solution: Solution
    draws: _Draws
    centre: Point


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
        fitted, degree, tolerance = (
            self._fitted(sites, surface, seed, rng),
            2,
            0.05 / rows.count**0.5,
        )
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
            error, offset, trials = _checked(finer, fitted)
            if error < _AIM:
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
    ) -> _Fitted:
        solver, unknowns = SurfaceSolver(sites, surface), list(self.reported)
        if self.problem.noise_sd is None:
            level, near = noise_level(self.problem, self.prior), 2 * math.log(surface.chart.sd)
            unknowns.insert(0, replace(level, low=near - 2, high=near + 2))
        solution = Integrated(solver, self.noise, unknowns, self.bounds).solve(seed, keep=True)
        rule = solution.component.rule
        nodes = rng.choice(len(rule.weights), _DRAWS, p=rule.weights)
        theta = rule.blurred(nodes, [each.name for each in unknowns], rng)
        conditional = solution.component.conditional
        some = cut_like(conditional, solver.at(taken(theta, slice(max(_TRIALS)))))
        coefficients = core_of(some).draw(np.arange(max(_TRIALS)), rng)[0]
        sds, roots = solver.scales(rule.theta)
        root = _average(roots, rule.weights)
        mean = core_of(conditional).mean(rule.weights)
        centre = Point(mean, float(rule.weights @ sds), surface.chart.symmetric(root[None])[0])
        return _Fitted(solver, solution, _Draws(coefficients, *solver.scales(theta)), centre)

    def _solution(
        self,
        quadrature: Quadrature,
        fitted: _Fitted,
        error: float,
        offset: float,
        trials: int,
        seed: int,
    ) -> Solution:
        """The groups' small errors add up in the evidence, so that takes finer rules once."""
        tolerance, own = 0.3 / quadrature.rows.count, quadrature
        while True:
            own, coarse, fine = _refined(own, fitted.centre, tolerance, moments=False)
            if (left := abs(float(np.sum(fine - coarse)))) < _AIM:
                break
            tolerance /= 4
        offset += quadrature.completed(fine.sum(), fitted.centre)
        offset -= quadrature.log_likelihood(fitted.centre)
        inner = _affordable(fitted.solution.component)[0].accuracy
        accuracy = replace(
            inner,
            method=METHOD,
            log_evidence_error=max(inner.log_evidence_error, math.hypot(left, error / trials**0.5)),
            mean_error=max(inner.mean_error, error),
        )
        build = partial(_component, own, fitted, accuracy, seed)
        return Solution(
            fitted.solution.log_marginal + offset, accuracy, build, fitted.solution.kept
        )


def _unit(root: Array, noise: Array) -> Array:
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


def _checked(quadrature: Quadrature, fitted: _Fitted) -> tuple[float, float, int]:
    """The error of a mean or an sd, what the log evidence lacks, and how many draws tell those.

    The real posterior is the surface's times the ratio of the likelihoods. So a mean is off by its
    covariance with that ratio, which is at most the ratio's sd.
    """
    surface, draws = fitted.solver.surface, fitted.draws
    sds, roots = draws.sds[: len(draws.coefficients)], draws.roots[: len(draws.coefficients)]
    rows, heights = surface.system(sds, roots)
    gaps = np.column_stack([surface.origin - draws.coefficients, np.ones(len(sds))])
    heights -= np.sum((rows @ gaps[:, :, None]) ** 2, axis=(1, 2)) / 2
    z = np.hstack([surface.standardised(sds, roots), gaps[:, :-1] @ surface.factor.T])
    z = (z - z.mean(axis=0)) / z.std(axis=0)
    figures, real = np.hstack([z, (z**2 - 1) / 2]), np.empty(0)
    for count in _TRIALS:
        points = map(draws.point, range(len(real), count))
        real = np.append(real, list(map(quadrature.log_likelihood, points)))
        offset = float(log_sum_exp(real - heights[:count])) - math.log(count)
        ratios = np.expm1(real - heights[:count] - offset)
        spread = float(ratios.std(ddof=1))
        error = 2 * spread  # a few draws may show only half of it
        shift, doubt = np.abs(ratios @ figures[:count]).max() / count, spread / math.sqrt(count)
        if count > _TRIALS[0]:
            error = min(spread, float(shift) + doubt)
        if not error > _AIM or shift - 3 * doubt > _AIM or spread > 8 * _AIM:
            break
    return error, offset, count


def _component(quadrature: Quadrature, fitted: _Fitted, accuracy: Accuracy, seed: int) -> Component:
    """The surface's posterior, with each group's own law for its z."""
    component, centre = fitted.solution.component, fitted.centre
    whole, (rule, kept) = uncut(component.conditional), _affordable(component)
    assert isinstance(whole, Blocked)
    repeats = int(np.clip(_CELLS // (PIECES * whole.slots.size), 1, 8))
    nodes, piece, weights = split_among_pieces(
        rule.weights, len(centre.root), repeats, np.random.default_rng(seed)
    )
    roots = whole.groups.roots.transpose(2, 0, 1)
    masses = np.bincount(whole.frame, component.weights) + np.finfo(float).tiny
    sds = np.sqrt(whole.noise[np.unique(whole.frame, return_index=True)[1]])
    cells, averages = _alike(roots * sds[:, None, None] / centre.sd, masses, centre.root)
    every = np.concatenate([roots, fitted.solver.surface.chart.symmetric(averages), [centre.root]])
    count = min(_AVERAGED // quadrature.rows.count, max(_TRIALS))
    points = list(map(fitted.draws.point, range(count))) if count > _FEWEST_AVERAGED else [centre]
    shaped = Shaped(
        whole.core.take(kept[nodes]),
        whole.slots,
        replace(whole.groups, roots=np.ascontiguousarray(every.transpose(1, 2, 0))),
        effects=fitted.solver.effects,
        pieces=Pieces.of(quadrature, points, centre.sd),
        piece=piece,
        stand_in=len(roots) + cells,
        sds=sds,
        sd=centre.sd,
    )
    axes = {name: replace(axis, index=axis.index[nodes]) for name, axis in rule.axes.items()}
    split = Rule(taken(rule.theta, nodes), np.log(weights), accuracy, axes, few=rule.few)
    conditional = cut_like(component.conditional, shaped)
    return replace(component, conditional=conditional, rule=split, recipe=None)


def _affordable(component: Component) -> tuple[Rule, Indices]:
    """The rule, thinned if it is a sample beside very many effects; and the nodes that it keeps."""
    rule = component.rule
    if rule.axes or rule.few:
        return rule, np.arange(len(rule.weights))
    return rule.thinned(max(2 * _CELLS // component.conditional.size, _FEWEST_NODES))


def _alike(roots: Array, weights: Array, typical: Array) -> tuple[Indices, Array]:
    """A few cells of roots that are near enough for the effects, and each cell's average root."""
    positions = np.linalg.solve(typical, roots).reshape(len(roots), -1)
    cells = np.zeros(len(roots), np.intp)
    for count in 1, 4, 16, 64, 256:
        cells = split_cells(cells, positions, weights, count)
        shares = (cells == np.arange(cells.max() + 1)[:, None]) * weights
        shares /= shares.sum(axis=1, keepdims=True)
        if weights @ squared_norms(positions - (shares @ positions)[cells], 1) < _NARROW**2:
            break
    return cells, np.array([_average(roots, each) for each in shares])


def _average(roots: Array, weights: Array) -> Array:
    """A root of the weighted mean of the covariances that have these roots."""
    scaled = roots.mT * np.sqrt(weights)[:, None, None]
    return qr_factor(scaled.reshape(-1, roots.shape[1])).T
