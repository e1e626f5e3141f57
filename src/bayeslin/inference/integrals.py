"""The integral over θ for one candidate, and the posterior that its nodes give."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayeslin.arrays import TINY, Array, Indices
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.conditional import NOISE, Conditional
from bayeslin.inference.conditionals.dense import DenseSolver
from bayeslin.inference.conditionals.from_draws import smoothed
from bayeslin.inference.conditionals.reweighted import ReweightedDraws
from bayeslin.inference.conditionals.sampled import BoundedDraws
from bayeslin.inference.conditionals.truncated import Truncated
from bayeslin.inference.posterior.component import Component, Recipe
from bayeslin.model.noise import Noise
from bayeslin.model.priors.covariance import reported
from bayeslin.model.priors.forms import G_PRIOR, GaussianPrior
from bayeslin.numerics.integration import Accuracy, Hyperparameter, Rule, Theta, integrate
from bayeslin.numerics.integration.hyperparameter import taken
from bayeslin.numerics.integration.weights import resampled
from bayeslin.parallel import serial_blas
from bayeslin.summary.candidates import Bounds
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span

_FEWEST = 640  # nodes that a sample is thinned to
_LONG = 2000  # rows, which fix the unknowns of their noise well
_FAR = 8.0  # in log g, beyond its mode
_KERNELS = 2048  # draws that are kept, if they are smoothed
_POINTS = 2**15  # and if they stay points, so that none strays past a bound
_WRITTEN_OUT = 100_000_000  # numbers in the conditionals of a sample of θ
_UNCUT = 1e-15  # a bound that cuts off less mass than this changes no digit
_LIGHT = 3e-6  # the mass of a grid's lightest nodes, which effective degrees of freedom leave out
_STEP = 1e-5  # in log g, for the slope of a log determinant


@dataclass(frozen=True)
class Solution:
    """A log marginal likelihood, its accuracy, and the posterior on demand.

    Under a g-prior, `kept` is the posterior mean of 1/(1 + g).
    """

    log_marginal: float
    accuracy: Accuracy
    build: Callable[[], Component]
    kept: float | None = None

    @cached_property
    def component(self) -> Component:
        """The posterior, built on first use."""
        return self.build()


@dataclass(frozen=True)
class Integrated:
    """A posterior that has a closed form given the `unknowns`, within at most one bound."""

    solver: DenseSolver
    noise: Noise
    unknowns: Sequence[Hyperparameter]
    bounds: Bounds | None

    def _at(self, theta: Theta) -> Conditional:
        whole = self.solver.at(theta)
        if self.bounds is None:
            return whole
        cut = Truncated(whole, self.bounds.rows[0], self.bounds.low[0], self.bounds.high[0])
        return whole if cut.between.log_mass.min() > -_UNCUT else cut

    def _log_marginal(self, theta: Theta) -> Array:
        own = (
            self.solver.log_marginal(theta) if self.bounds is None else self._at(theta).log_marginal
        )
        return own + self.noise.log_tilt(theta)

    def _is_peaked(self, reach: float) -> bool:
        """Whether a few nodes are worth a try. The twins of slopes need many, to blur into one."""
        if self.noise.reads_level:
            return False
        is_long = self.noise.needs_rows and self.solver.problem.rows >= _LONG
        return self.solver.is_peaked or is_long or (len(self.unknowns) > 2 and reach == 1)

    def solve(self, seed: int, keep: bool) -> Solution:
        """The solution. Unless it is to `keep` its working, the posterior is worked out afresh."""
        # Leaving out one row can move the noise's unknowns far into their tails.
        reach = 3.0 if self.noise.hyperparameters else 1.0
        spare = self.solver.dof
        if spare > 2 and any(each.name == NOISE for each in self.unknowns):
            # The mean of σ² also needs nodes that its mass does not.
            reach = max(reach * spare / max(spare - 2, 0.5), 2.0)
        rule = integrate(
            self._log_marginal,
            self.unknowns,
            seed=seed,
            reach=reach,
            cheap=self.solver.is_cheap,
            grid=not (self.solver.prior.covariances or self.noise.reads_level),
            coarse=self.noise.lead.name == "trend",
            peaked=self._is_peaked(reach),
            free=self.solver.spectral.name if self.solver.spectral else None,
        )
        if not rule.axes:
            most = 1024 if self.noise.is_correlated else 4096  # each is then carried on by itself
            affordable = _WRITTEN_OUT / len(self.solver.columns) ** 2
            rule = rule.thinned(int(np.clip(affordable, _FEWEST, most)))[0]
        if not keep:
            self.solver.forget()
        return Solution(
            rule.log_integral, rule.accuracy, partial(self.component, rule), _kept(rule)
        )

    def component(self, rule: Rule) -> Component:
        """The posterior at the nodes of a rule. A grid's weights are worked out with it."""
        solver = self.solver
        with serial_blas():
            conditional = self._at(rule.theta)
        if rule.is_lattice:
            masses = sum(axis.log_prior_masses[axis.index] for axis in rule.axes.values())
            rule = replace(
                rule,
                log_weights=masses + conditional.log_marginal + self.noise.log_tilt(rule.theta),
            )
        edf = partial(_edf, lambda theta: (solver, theta), rule)
        component = _component(
            conditional, rule, solver.prior, self.noise, self.unknowns, solver.dof
        )
        recipe, ranks = Recipe(solver.prior, solver.whitener), self._scant_ranks(component)
        return replace(component, find_edf=edf, recipe=recipe, ranks=ranks)

    def _scant_ranks(self, component: Component) -> dict[str, int]:
        """The scales that rest on fewer than two directions of the data, with how many.

        With k directions the likelihood of a large sd τ falls as τ⁻ᵏ, and its prior as τ⁻².
        """
        rule, ranks = component.rule, {}
        typical = taken(rule.theta, np.full(2, rule.weights.argmax()))
        for name in (h.name for h in self.unknowns if h.in_noise_sds and h.name != G_PRIOR):
            far = rule.theta[name] > typical[name][0] + _FAR
            if name in self.noise.names:
                rank = self.solver.problem.count - self.solver.prior.flat_count
            elif rule.weights[far].sum() > np.exp(-_FAR) / 30:  # as it is with one direction
                with serial_blas():
                    log_dets = self.solver.log_det({**typical, name: typical[name] + [20.0, 22.0]})
                rank = log_dets[0] - log_dets[1]
            else:
                continue
            if rank < 1.5:
                ranks[name] = round(rank)
        return ranks


@dataclass(frozen=True)
class Drawn:
    """A posterior that is known by weighted draws of β with the `unknowns`."""

    draws: BoundedDraws | ReweightedDraws
    prior: GaussianPrior
    noise: Noise
    unknowns: Sequence[Hyperparameter]

    def solve(self, seed: int, keep: bool) -> Solution:
        """The solution. It holds the normals behind its draws, which are made again when needed."""

        def log_weight(theta: Theta, normals: Array) -> Array:
            return self.draws.log_weight(theta, normals) + self.noise.log_tilt(theta)

        rule = integrate(log_weight, self.unknowns, seed=seed, latent=self.draws.latent)
        rule = rule.thinned(_POINTS)[0]
        kept, nodes = rule.thinned(_POINTS if self.draws.restriction.size else _KERNELS)
        return Solution(
            rule.log_integral,
            kept.accuracy,
            partial(self._component, rule, kept, nodes),
            _kept(rule),
        )

    def _component(self, rule: Rule, kept: Rule, nodes: Indices) -> Component:
        problem = self.draws.problem
        assert rule.latent is not None
        known = np.full(len(rule.weights), (problem.noise_sd or 1.0) ** 2)
        noise = np.exp(rule.theta[NOISE]) if NOISE in rule.theta else known
        with serial_blas():
            conditional = self.draws.mixture(rule.theta, rule.latent, rule.weights, noise)
        if not self.draws.restriction.size:
            conditional = smoothed(conditional, nodes, kept.weights)
        kept, spare = replace(kept, latent=None), problem.count - self.prior.flat_count
        component = _component(conditional, kept, self.prior, self.noise, self.unknowns, spare)
        return replace(component, find_edf=partial(_edf, self.draws.edf_at, kept))


def _kept(rule: Rule) -> float | None:
    if G_PRIOR not in rule.theta:
        return None
    return float(rule.weights @ np.exp(-np.logaddexp(0, rule.theta[G_PRIOR])))


def _component(
    conditional: Conditional,
    rule: Rule,
    prior: GaussianPrior,
    noise: Noise,
    unknowns: Sequence[Hyperparameter],
    spare: float,
) -> Component:
    of_blocks = {h.name for block in (*prior.blocks, *prior.grouped) for h in block.hyperparameters}
    named = (of_blocks | set(noise.reported)) - {G_PRIOR}
    shown: list[Hyperparameter] = []
    for covariance in prior.covariances:
        named -= {covariance.name, *(each.name for each in covariance.hyperparameters)}
        shown += reported(covariance.effects)
        rule = replace(rule, theta={**rule.theta, **covariance.derived(rule.theta)})
    return Component(
        conditional,
        rule,
        noise,
        hyperparameters=[*shown, *(each for each in unknowns if each.name in named)],
        spare=spare if NOISE in rule.theta else np.inf,
        has_flat=prior.flat_count > 0,
    )


def _edf(edf_at: Callable[[Theta], tuple[DenseSolver, Theta]], rule: Rule) -> dict[str, float]:
    """A block's share of the hat matrix's trace is the slope of log det Cov(y) in its log g.

    That of correlated effects goes under the name of the first. A share depends mostly on its own
    g, so where there are many, a few of a sample's nodes will do, stratified by that g.
    """
    if rule.axes:
        order = np.argsort(rule.weights)
        nodes = order[np.cumsum(rule.weights[order]) > _LIGHT]
        theta, weights = taken(rule.theta, nodes), rule.weights[nodes] / rule.weights[nodes].sum()
    else:
        rule = rule.thinned(_FEWEST)[0]
        theta, weights = rule.theta, rule.weights
    solver, theta = edf_at(theta)
    blocks = [b for b in (*solver.prior.blocks, *solver.prior.grouped) if b.name in theta]
    found = {}
    with serial_blas():
        base = solver.log_det(theta) if rule.axes or rule.few or len(blocks) < 3 else None
        for block in blocks:
            some, shares = theta, weights
            if base is None:
                order = np.argsort(theta[block.name])
                kept, shares = resampled(weights[order], max(_FEWEST // len(blocks) ** 2, 48))
                some = taken(theta, order[kept])
            moved = solver.log_det({**some, block.name: some[block.name] + _STEP})
            fall = (solver.log_det(some) if base is None else base) - moved
            name = (reported(block.covariance.effects)[0] if block.covariance else block).name
            free = block.penalty.free if block.penalty else 0
            found[name] = float(2 * shares @ fall / _STEP) + free
    return found


def noise_level(
    problem: Problem, prior: GaussianPrior, robust: float | None = None
) -> Hyperparameter:
    """log σ², whose prior is flat. `robust` is a value of σ that outliers have not inflated.

    A prior far from the data makes a second peak, where the noise explains the gap.
    """
    rss = far = Span(problem, prior.columns[prior.unblocked]).rss
    if (fixed := prior.prior_rows) is not None:
        pull = np.linalg.lstsq(fixed.matrix, fixed.target)[0]
        fitted = prior.of_coordinates(problem.factor[:, prior.columns]) @ pull
        far = max(float(np.sum((problem.factor[:, -1] - fitted) ** 2)), rss)
    least = max(problem.rounding_error[-1] ** 2, TINY)
    low, high = (math.log(max(each, least) / problem.count) for each in (rss, far))
    low = min(low, 2 * math.log(max(robust, TINY**0.5))) if robust is not None else low
    is_alone = not (prior.blocks or prior.grouped)
    return Hyperparameter(NOISE, _flat, low - (4 if is_alone else 8), high + 8)


def _flat(log_variance: Array) -> Array:
    return np.where(np.abs(log_variance) < 700, 0.0, -np.inf)
