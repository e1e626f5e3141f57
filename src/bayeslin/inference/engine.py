"""A candidate's prior and noise model are taken to its evidence and its posterior."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.caching import cached_property, remembered
from bayeslin.errors import InputError, TooFewRowsError, counted
from bayeslin.inference.conditionals.blocked import BlockedSolver
from bayeslin.inference.conditionals.bounded import Restriction, binding, log_prior_mass
from bayeslin.inference.conditionals.crossed import CrossedSolver, large_blocks
from bayeslin.inference.conditionals.dense import DenseSolver
from bayeslin.inference.conditionals.g_prior import GPriorIntegral
from bayeslin.inference.conditionals.linked import LinkedSolver
from bayeslin.inference.conditionals.reweighted import ReweightedDraws
from bayeslin.inference.conditionals.row_likelihood import RowLikelihood
from bayeslin.inference.conditionals.sampled import BoundedDraws
from bayeslin.inference.conditionals.surrogates import PeakSearch
from bayeslin.inference.heavy_tails.solving import GroupByGroup, suits
from bayeslin.inference.integrals import Drawn, Integrated, Solution, noise_level
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.settings import Settings
from bayeslin.model.noise import Noise, NormalNoise, Whitener
from bayeslin.model.priors.forms import CoefficientPrior, GaussianPrior, GPrior
from bayeslin.model.priors.penalties import with_penalties
from bayeslin.model.variance import Fixed
from bayeslin.numerics.integration import GRID_DIMENSIONS, Accuracy, Hyperparameter, Rule
from bayeslin.parallel import serial_blas
from bayeslin.progress import progress
from bayeslin.summary.candidates import Bounds, Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span, Subspace, dependent
from bayeslin.summary.system import LinearSystem

_MOST_DRAWN = 5_000
_ON_THE_BOUND = 1e-9  # how far past a bound rounding may put an exact fit, over its size
_LEAST_NOISE = 1e-100  # stands for no noise, and can still be squared and divided by


def has_closed_form(candidates: Candidates, settings: Settings) -> bool:
    """Whether ranks and residual sums are all that a g-prior needs."""
    return candidates.is_plain and all(noise.is_white for noise in settings.noises)


def pick_back_end(
    problem: Problem,
    prior: GaussianPrior,
    noise: Noise,
    whitener: Whitener,
    bounds: Bounds | None,
    seed: int = 0,
) -> Integrated | Drawn | GroupByGroup:
    """How a candidate that has no closed form is solved. This is the only place that chooses.

    - Effects by group take the blocked, crossed or linked solver, and anything else the dense one.
    - If the posterior is Gaussian given θ, or is cut by one bound, only θ is integrated.
    - Student noise beside many groups is integrated group by group, if that converges.
    - Otherwise β is drawn with θ: within its bounds, and reweighted if the noise is not Gaussian.
    """
    blocks = (*prior.blocks, *prior.grouped)
    reported = [
        *(each for block in blocks for each in block.hyperparameters),
        *noise.suited_to(problem, prior.ordinary),
    ]
    is_drawn = not noise.is_gaussian or (bounds is not None and len(bounds.low) > 1)
    samples_noise = (
        problem.rows
        and problem.noise_sd is None
        and (is_drawn or prior.prior_rows or noise.reads_level)
    )

    # One block's scale comes free of a decomposition, which pays wherever the other θ recur.
    on_grid = not is_drawn and len(reported) + bool(samples_noise) <= GRID_DIMENSIONS
    on_grid &= not prior.covariances and not noise.reads_level
    is_linked = noise.is_serial and bool(prior.grouped)
    large = {block.name for block in large_blocks(problem, prior) if not is_linked}
    eligible = [b for b in prior.blocks if (on_grid or b.is_isotropic) and b.name not in large]
    spectral = max(eligible, key=lambda b: (not b.scale.is_known, len(b.indices)), default=None)
    recurs = on_grid or (not is_drawn and bool(prior.grouped))
    if spectral and not recurs and len(blocks) > 1 and len(spectral.indices) <= problem.rows:
        spectral = None
    solver_type = DenseSolver
    if is_linked:
        solver_type = LinkedSolver
    elif large:
        solver_type = CrossedSolver
    elif prior.grouped:
        solver_type = BlockedSolver
    remember = on_grid or bool(large and not is_drawn)
    solver_for = partial(solver_type, problem, prior, spectral=spectral, remember=remember)

    if noise.is_gaussian:
        solver = solver_for(whitener, noise_names=noise.names)
        unknowns = [noise_level(problem, prior), *reported] if samples_noise else reported
        if not is_drawn:
            return Integrated(solver, noise, unknowns, bounds)
        return Drawn(
            BoundedDraws.fitted(solver, Restriction(bounds), unknowns), prior, noise, unknowns
        )

    drawn = partial(_reweighted, problem, prior, noise, bounds, solver_for, reported, seed)
    if suits(problem, prior, noise, bounds):
        return GroupByGroup(problem, prior, noise, reported, bounds, otherwise=drawn)
    return drawn()


def _reweighted(
    problem: Problem,
    prior: GaussianPrior,
    noise: Noise,
    bounds: Bounds | None,
    solver_for: Callable[[Whitener], DenseSolver],
    reported: Sequence[Hyperparameter],
    seed: int,
) -> Drawn:
    """Draws of every coefficient, for noise that is not Gaussian."""
    if prior.grouped and problem.size > _MOST_DRAWN:
        raise InputError(
            f'Under noise="{noise.name}" this model cannot be integrated group by group, so every '
            f"effect is drawn, and {problem.size:,} are too many: the limit is {_MOST_DRAWN:,}. "
            "Simplify the groups' terms, or use normal noise without the rows that outliers() "
            "names."
        )

    def surrogate_solver(system: LinearSystem) -> DenseSolver:
        return solver_for(lambda theta: system)

    likelihood, restriction = RowLikelihood(problem, noise), Restriction(bounds)
    search = PeakSearch(likelihood, surrogate_solver, restriction)
    starts = search.starts(prior.columns, seed)
    level = [noise_level(problem, prior, starts[0][1])] if problem.noise_sd is None else []
    draws = ReweightedDraws(likelihood, restriction, search.surrogates(starts, [*level, *reported]))
    return Drawn(draws, prior, noise, [*level, *reported, *draws.hyperparameters])


@dataclass(frozen=True)
class Engine:
    """Solves candidates of one problem. Their evidence counts only if they are `weighed`."""

    problem: Problem
    candidates: Candidates
    settings: Settings
    weighed: bool

    @cached_property
    def _whitener(self) -> Callable[[Noise], Whitener]:
        """One for each noise model, so that the candidates share its work."""
        return remembered(lambda noise: noise.whitener(self.problem))

    def solutions(
        self,
        priors: Sequence[CoefficientPrior],
        columns: Sequence[Indices],
        noises: Sequence[Noise],
    ) -> list[Solution]:
        """For priors on the ordinary columns of candidates that have these columns in all."""
        g_priors = [prior for prior in priors if isinstance(prior, GPrior)]
        if g_priors and has_closed_form(self.candidates, self.settings):
            return self._in_closed_form(g_priors)
        solutions = []
        with progress("Weighing candidates", len(priors)) as advance, serial_blas():
            for prior, own, noise in zip(priors, columns, noises, strict=True):
                whole = with_penalties(
                    self.problem, self.candidates, self._determined(prior.gaussian), own
                )
                whole = whole.stretched(self.settings.stretch)
                solutions.append(self._solve(whole, noise, keep=len(priors) == 1))
                advance(1)
        return solutions

    def _solve(self, prior: GaussianPrior, noise: Noise, keep: bool = True) -> Solution:
        noise = noise if self.problem.rows else NormalNoise()
        seed = self.settings.seed
        bounds = binding(self.candidates.bounds, prior)
        log_mass = log_prior_mass(prior, bounds, seed) if bounds and self.weighed else 0.0
        back_end = pick_back_end(self.problem, prior, noise, self._whitener(noise), bounds, seed)
        solution = back_end.solve(seed, keep)
        return replace(solution, log_marginal=solution.log_marginal - log_mass)

    def _in_closed_form(self, priors: list[GPrior]) -> list[Solution]:
        problem, flat = self.problem, priors[0].flat
        scale = priors[0].scale.times(self.settings.stretch**2)
        integral = GPriorIntegral.beyond(problem, flat, scale)
        sizes = np.array([prior.span.rank - prior.flat.rank for prior in priors])
        scores, kept = np.full(len(priors), integral.log_flat), np.zeros(len(priors))
        if sizes.any():
            scores, kept = integral.weighed(sizes, np.array([prior.span.rss for prior in priors]))
        if not flat.rank and problem.noise_sd is not None:
            scores += problem.log_likelihood(np.array(0.0))
        return [
            Solution(score, Accuracy(), partial(g_prior_component, integral, prior.span, flat), own)
            for score, own, prior in zip(scores.tolist(), kept.tolist(), priors, strict=True)
        ]

    def exact(self, spans: list[Span], priors: Sequence[CoefficientPrior]) -> list[Solution | None]:
        """If some candidates leave only rounding, the smallest take all. Otherwise, empty."""
        exact = [span for span in spans if fits_exactly(span)]
        if not exact:
            return []
        smallest = min(span.rank for span in exact)
        return [
            Solution(0.0, Accuracy(), partial(self._exact_component, span, prior))
            if span.rank == smallest and span in exact
            else None
            for span, prior in zip(spans, priors, strict=True)
        ]

    def _exact_component(self, span: Span, prior: CoefficientPrior) -> Component:
        problem, whole = self.problem, prior.gaussian
        if any(block.scale.is_known for block in whole.blocks) and isinstance(prior, GPrior):
            # A fixed g shrinks even an exact fit.
            return self._solve(whole, NormalNoise()).component
        if isinstance(prior, GaussianPrior) and len(span.redundant):  # the prior still has a say
            tiny = max(problem.rounding_error[-1], _LEAST_NOISE) / math.sqrt(problem.count)
            known = replace(self, problem=replace(problem, noise_sd=tiny))
            return replace(known._solve(whole, NormalNoise()).component, recipe=None)
        if (bounds := binding(self.candidates.bounds, whole)) is not None:
            values: Array = bounds.rows[:, span.columns] @ span.estimate
            slack = _ON_THE_BOUND * np.abs(values)
            if ((values + slack < bounds.low) | (values - slack > bounds.high)).any():
                raise InputError(
                    "The data fit exactly outside the bounds. State the noise with sigma=."
                )
        return g_prior_component(GPriorIntegral.beyond(problem, span, Fixed(0.0)), span, span)

    def _determined(self, prior: GaussianPrior) -> GaussianPrior:
        """The prior, if the data determine every direction that its rows leave flat."""
        problem = self.problem
        if prior.prior_rows is not None and prior.flat_count:
            basis = np.linalg.qr(prior.prior_rows.matrix.T, mode="complete")[0]
            flat = basis[:, -prior.flat_count :]
            errors = problem.rounding_error[prior.columns] @ np.abs(flat)
            if dependent(problem.factor[:, prior.columns] @ flat, errors).any():
                if problem.rows <= prior.flat_count:
                    raise too_few_rows(problem, prior.flat_count)
                raise InputError(
                    "The data cannot tell apart some of the coefficients that Normal leaves flat. "
                    "Give each a mean and an sd, or remove the redundant terms."
                )
        return prior


def fits_exactly(span: Span) -> bool:
    """Whether the noise is unknown, and the span leaves only rounding with rows to spare."""
    return span.problem.noise_sd is None and span.rank < span.problem.count and span.exact


def g_prior_component(integral: GPriorIntegral, span: Span, flat: Subspace) -> Component:
    """The posterior under a g-prior, in closed form at each node of g."""
    conditional = integral.posterior(span, flat)
    return Component(conditional, Rule({}, conditional.log_marginal))


def too_few_rows(problem: Problem, size: int) -> TooFewRowsError:
    """The error for a problem that no candidate can answer."""
    if not problem.rows:
        return TooFewRowsError("The fit has no usable rows yet. Add some with update().")
    remedy = "state the noise with sigma=, " if problem.noise_sd is None else ""
    rows, size = problem.rows + problem.spent, size + problem.spent
    if problem.absorbed and problem.rows == 1:
        return TooFewRowsError(
            f"A category has a level for each of the {rows:,} rows, as an identifier would, so "
            "nothing is left to learn from. Take it out of the formula."
        )
    return TooFewRowsError(
        f"{counted(rows, 'row')} cannot determine {counted(size, 'coefficient')}"
        f"{' and the noise level' if remedy else ''}. "
        f"Add rows, use fewer terms, {remedy}or use prior=Ridge()."
    )
