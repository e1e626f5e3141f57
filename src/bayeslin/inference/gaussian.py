"""Evidence and posterior under any Gaussian prior with unknown scales.

The coefficients, a conjugate noise level and the largest block's scale are integrated at each
setting of the other unknowns, and those by cubature.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, lru_cache, partial

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.inference.components import CORRELATION, Components, Part
from bayeslin.inference.conditional import Conditional, Setting
from bayeslin.inference.cubature import Rule, Unknown, integrate
from bayeslin.inference.grouped import Given, Grouped
from bayeslin.inference.levels import NOISE, linked, noise_along, root_of
from bayeslin.inference.posterior import Posterior, Solution
from bayeslin.inference.quadrature import DEPTH
from bayeslin.model.noise.noise import Noise, NormalNoise
from bayeslin.model.noise.scatter import SCATTER
from bayeslin.model.priors.forms import GaussianPrior, ScaledBlock
from bayeslin.model.variance import Fixed
from bayeslin.numerics.distributions.distribution import Distribution
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.groups import whitened
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span

_NORMAL = NormalNoise()
Guide = Callable[[Components], float]
Values = Mapping[int | str, float]


def solve_gaussian(
    problem: Problem,
    prior: GaussianPrior,
    noise: Noise = _NORMAL,
    *,
    seed: int = 0,
    compact: bool = True,
    guide: Guide | None = None,
) -> Solution:
    """The solution for one candidate. Unless `compact`, its parts are plain components.

    With a `guide`, the nodes are placed for the posterior times exp(guide), one to a part.
    """
    solver = _Solver(problem, prior, noise, guide is None)
    spare = problem.count - prior.flat_count
    # With few rows the tail of σ² is heavy, and its mean needs nodes that its mass does not.
    depth = DEPTH * (spare / max(spare - 2, 0.5) if solver.numeric_noise and spare > 2 else 1)
    # Leaving out one row can move a noise unknown far into its tail.
    depth *= 3 if solver.whiten else 1

    @cache
    def steering(point: tuple[float, ...]) -> float:
        if guide is None:
            return 0.0
        part = (conditional := solver.at(point)).part(conditional.log_g, conditional.weights, False)
        assert isinstance(part, Components)
        return guide(part)

    def log_likelihood(point: Array) -> float:
        return solver.at(tuple(point)).log_marginal + steering(tuple(point))

    rule = integrate(log_likelihood, solver.unknowns, seed, depth)
    rule = replace(rule, log_weights=rule.log_weights - [steering(tuple(p)) for p in rule.points])
    build = partial(solver.posterior, rule, compact and solver.whiten is None)
    return Solution(float(log_sum_exp(rule.log_weights)), build, rule.error)


class _Solver:
    def __init__(
        self, problem: Problem, prior: GaussianPrior, noise: Noise, spectral: bool
    ) -> None:
        self.problem, self.prior = problem, prior
        varying = [block for block in prior.blocks if not isinstance(block.scale, Fixed)]
        varying = varying or list(prior.blocks) if spectral else []
        self.free = max(varying, key=lambda block: len(block.indices), default=None)
        outer = [block for block in (*prior.blocks, *prior.grouped) if block is not self.free]
        self.fixed = {b.name: b.scale.centre for b in outer if isinstance(b.scale, Fixed)}
        self.unknowns = [_scale_of(block) for block in outer if block.name not in self.fixed]
        self.whiten = (
            noise.whitener(problem, np.append(prior.columns, -1)) if problem.rows else None
        )
        self.unknowns += noise.unknowns() if self.whiten else []
        source = problem.groups.pooled if prior.grouped and problem.groups else problem.factor
        self.factor = self._own(source)
        if len(self.factor) > self.factor.shape[1]:
            self.factor = qr_factor(self.factor)
        self.numeric_noise = (
            prior.prior_rows is not None and problem.noise_sd is None and problem.rows > 0
        )
        if self.numeric_noise:
            self.unknowns.insert(0, self._noise_level())
        if prior.grouped and problem.groups:
            group_blocks = np.pad(
                problem.groups.group_blocks, [(0, 1), (0, 0), (0, 0)]
            )  # and one unseen group
            self.effects = np.concatenate([block.indices for block in prior.grouped])
            self.loads = group_blocks[:, :, self.effects].transpose(1, 2, 0).copy()
            self.group_blocks = (
                group_blocks[:, :, np.append(prior.columns, -1)].transpose(1, 2, 0).copy()
            )
        self.at = lru_cache(maxsize=1 if self.factor.size > 10_000 else 2_000)(self._at)

    def _own(self, rows: Array) -> Array:
        return self._in_coordinates(rows[:, np.append(self.prior.columns, -1)])

    def _in_coordinates(self, rows: Array) -> Array:
        return np.column_stack([self.prior.of_coordinates(rows[:, :-1]), rows[:, -1]])

    def _noise_level(self) -> Unknown:
        """A prior far from the data makes a second peak, where the noise explains the gap."""
        problem, prior_rows = self.problem, self.prior.prior_rows
        assert prior_rows is not None
        rss = Span(problem, self.prior.columns[self.prior.unblocked]).rss
        pull = np.linalg.lstsq(prior_rows.matrix, prior_rows.target)[0]
        far = max(np.sum((self._own(problem.factor) @ np.append(pull, -1)) ** 2), rss)
        low, high = (math.log(max(each, 1e-300) / problem.count) for each in (rss, far))
        return Unknown(
            NOISE,
            np.zeros_like,
            low - 6 * (len(self.unknowns) > 0 or self.free is not None),
            high + 1,
        )

    def _values(self, point: tuple[float, ...]) -> Values:
        return self.fixed | {each.name: at for each, at in zip(self.unknowns, point, strict=True)}

    def _rotated(self, values: Values) -> tuple[Array, Array, Array, Array]:
        sds = np.exp([values[block.name] / 2 for block in self.prior.grouped])
        return *whitened(self.group_blocks, self.loads * sds[:, None]), sds

    def _at(self, point: tuple[float, ...]) -> Conditional:
        problem, values = self.problem, self._values(point)
        factor, log_det = self.factor, problem.log_weight / 2
        extra = 0.0
        if self.whiten:
            rows, volume, extra = self.whiten(values)
            factor, log_det = self._in_coordinates(rows), log_det + volume
        if self.prior.grouped:
            upper, _, rest, _ = self._rotated(values)
            rows = qr_factor(rest.transpose(1, 0, 2).reshape(rest.shape[1], -1).T)
            factor = np.vstack([factor, self._in_coordinates(rows)])
            log_det -= float(np.log(upper.diagonal()).sum())
        noise = math.exp(values[NOISE]) if self.numeric_noise else extra
        sd = math.sqrt(noise) if self.numeric_noise else problem.noise_sd
        sd = sd if problem.rows else sd or 1.0
        least = max(problem.rounding_error[-1] ** 2, 1e-200)
        setting = Setting(factor, problem.count, log_det, sd, noise, values, least)
        return Conditional(self.prior, self.free, setting, shift=1e3 * sum(point) % 0.5)

    def _given(self, point: tuple[float, ...]) -> Given:
        upper, rest, _, sds = self._rotated(self._values(point))
        return Given.from_rotated(upper, rest, sds)

    def posterior(self, rule: Rule, compact: bool) -> Posterior:
        problem, prior, weights = self.problem, self.prior, normalised(rule.log_weights)
        points = [tuple(point) for point in rule.points]
        each = []
        for index, (point, share) in enumerate(zip(points, weights, strict=True)):
            draw: float | None = (index * 0.6180339887 + 0.5) % 1
            draw = draw if len(point) > 2 or (len(point) == 2 and share < 1e-5) else None
            conditional = self.at(point)
            each.append(
                conditional.part(*conditional.thinned(share, draw), compact and not prior.grouped)
            )
        parts: list[Part] = list(each)
        shares = weights
        if prior.grouped and problem.groups:
            slots = np.array([problem.groups.slots(column) for column in self.effects])
            inner = [part for part in each if isinstance(part, Components)]
            given = [partial(self._given, point) for point in points]
            parts, shares = [Grouped(inner, given, weights, slots)], np.ones(1)
        result, spare = Posterior(problem.size, parts, shares), problem.count - prior.flat_count
        if not prior.grouped:
            result.log_weights = rule.log_weights - log_sum_exp(rule.log_weights)
        result.level = level_of(problem, [each.name for each in self.unknowns], spare)
        if self.numeric_noise:
            result.heavy, result.heavy_noise = spare <= 2 and prior.flat_count > 0, spare <= 2
        return result


def level_of(
    problem: Problem, names: list[int | str], spare: float
) -> Callable[[Posterior], Distribution] | None:
    """How to find the noise sd, where it depends on unknowns that are known only at nodes."""
    if NOISE in names:
        return partial(linked, name=NOISE, link=root_of(1.0), orders=spare)
    if SCATTER in names and problem.noise_sd:
        return partial(linked, name=SCATTER, link=root_of(problem.noise_sd**2, plus=1.0))
    if CORRELATION in names and problem.noise_sd is None and spare > 200:
        return partial(noise_along, name=CORRELATION)
    return None


def _scale_of(block: ScaledBlock) -> Unknown:
    centre = block.scale.centre
    return Unknown(block.name, block.scale.log_density, centre - 6, centre + 10)
