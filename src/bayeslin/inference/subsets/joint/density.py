"""The joint posterior density of a subset and θ, for thousands of such pairs at once.

The prior is more residuals, s·(Pβ - t), with s = 1/√g, or s = σ if it is independent of the noise.
Let R₀ be the factor of a subset's columns in the prior's coordinates, and R that of its columns of
s·P under the whitened data. With k directions that are not flat, the subset's marginal likelihood
is sᵏ·det R₀ / det R, times a function of the penalised residual sum, times what all subsets share.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.inference.conditionals.conditional import NOISE, GaussianConditional
from bayeslin.inference.engine import pick_back_end
from bayeslin.inference.integrals import Integrated
from bayeslin.inference.settings import Settings
from bayeslin.inference.subsets.chosen import by_option, pruned
from bayeslin.inference.subsets.joint.columns import LEAST_FLOOR, by_size, factors
from bayeslin.inference.subsets.joint.elimination import Elimination, Whitened
from bayeslin.inference.subsets.joint.nested import NestedPrior
from bayeslin.inference.subsets.model_prior import log_subset_prior
from bayeslin.model.noise import Noise
from bayeslin.model.priors.forms import GaussianPrior
from bayeslin.numerics.integration import Theta
from bayeslin.numerics.integration.hyperparameter import taken, theta_at
from bayeslin.numerics.linalg.triangular import inverses
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem

_AGREEMENT = 0.01  # of the log density with that of each subset's own model
_IMPOSSIBLE = -1e100  # a log prior below this is that of a point outside the range


@dataclass(frozen=True)
class _Solved:
    """For each pair: the columns that are `fitted`, s, and the two parts of the likelihood."""

    whitened: Whitened
    fitted: Array
    strength: Array
    log_det: Array
    rss: Array


class JointDensity:
    """For one `candidate` under one `noise` model. Subsets are rows of booleans, by term.

    The terms are the options `ids`, each after its `parents`. Of the `unknowns`, the first `costly`
    need an elimination for each value. `prior_of` gives the whole prior of some columns; `prior`
    is that of the fullest model, and `block` is any of its blocks that shrinks ordinary columns.
    """

    def __init__(
        self,
        problem: Problem,
        candidates: Candidates,
        candidate: int,
        noise: Noise,
        settings: Settings,
        prior_of: Callable[[Indices], GaussianPrior],
    ) -> None:
        self.problem, self.candidates, self.candidate = problem, candidates, candidate
        self.noise, self._prior_of = noise, prior_of
        self.ids, self.parents = candidates.ordered_options(candidate)
        self._log_mass = log_subset_prior(self.parents, settings.uniform)
        self._log_mass += candidates.log_mass[candidate]
        every = self.columns_of(np.ones(len(self.ids), bool))
        self.prior = prior_of(every)
        self._elimination = Elimination(problem, candidates, every, noise)
        ordinary, costly = self._elimination.ordinary, self._elimination.names
        penalised = every[candidates.penalty[every] >= 0]
        self._nested = NestedPrior(problem, self.prior, noise, ordinary, penalised)
        self.block = self._nested.block
        self.unknowns = sorted(self._model(self.prior).unknowns, key=lambda h: h.name not in costly)
        self.costly, self._dof = len(costly), problem.count - self.prior.flat_count
        self._term = np.full(len(ordinary), -1)
        for term, option in enumerate(self.ids):
            self._term[np.isin(ordinary, candidates.options[option].columns)] = term
        self._constant = 0.0

    def _model(self, prior: GaussianPrior) -> Integrated:
        model = pick_back_end(
            self.problem, prior, self.noise, self.noise.whitener(self.problem), None
        )
        assert isinstance(model, Integrated)
        return model

    def options(self, chosen: Array) -> Array:
        """Values by term, as values by all the options."""
        return by_option(chosen, self.ids, len(self.candidates.options))

    def columns_of(self, chosen: Array) -> Indices:
        """The columns of one subset."""
        return self.candidates.columns_of(self.candidate, self.options(chosen))

    def log_mass(self, chosen: Array) -> Array:
        """The log prior of each subset, which must hold the parents of its terms."""
        allowed = (pruned(chosen, self.parents) == chosen).all(axis=1)
        return np.where(allowed, self._log_mass[chosen.sum(axis=1)], -np.inf)

    def _active(self, chosen: Array) -> Array:
        """Which ordinary columns each subset has."""
        return np.column_stack([chosen, np.ones(len(chosen), bool)])[:, self._term]

    def __call__(self, chosen: Array, points: Array) -> tuple[Array, Array]:
        """The log density at subsets and coordinates u of θ, and the directions that are shrunk."""
        active, (theta, _) = self._active(chosen), theta_at(self.unknowns, points)
        log_prior = self._log_prior(active, theta, points) + self.log_mass(chosen)
        allowed = np.flatnonzero(log_prior > _IMPOSSIBLE)
        values, shrunk = np.full(len(chosen), -np.inf), np.zeros(len(chosen))
        if len(allowed):
            theta = taken(theta, allowed)
            solved, variance = self._solved(active[allowed], theta), self._variance(theta)
            if variance is None:
                fit = -self._dof / 2 * np.log(solved.rss)
            else:
                fit = -self._dof / 2 * np.log(variance) - solved.rss / (2 * variance)
            values[allowed] = log_prior[allowed] + solved.log_det + fit + self._constant
            shrunk[allowed] = solved.fitted.sum(axis=1) - self.prior.flat_count
        return np.where(values < np.inf, values, -np.inf), shrunk

    def log_unshrunk(self, points: Array) -> Array:
        """The log density of the costly coordinates, were every term in with a flat prior."""
        theta, values = theta_at(self.unknowns[: self.costly], points)
        allowed = values > _IMPOSSIBLE
        if allowed.any():
            values[allowed] += self._elimination.log_marginal(taken(theta, allowed))
        return np.where(allowed & (values < np.inf), values, -np.inf)

    def _variance(self, theta: Theta) -> Array | float | None:
        """σ², unless it is integrated out in closed form."""
        if NOISE in theta:
            return np.exp(theta[NOISE])
        return None if self.problem.noise_sd is None else self.problem.noise_sd**2

    def _log_prior(self, active: Array, theta: Theta, points: Array) -> Array:
        """That of u given each subset."""
        shifts = self._nested.shifts(active)
        shifted = {name: values - shifts.get(name, 0.0) for name, values in theta.items()}
        total = theta_at(self.unknowns, points)[1] + self.prior.log_tilt(shifted)
        for each in (each for each in self.unknowns if each.name in shifts):
            total += each.log_prior(shifted[each.name]) - each.log_prior(theta[each.name])
        return total

    def _solved(self, active: Array, theta: Theta) -> _Solved:
        whitened = self._elimination.whitened(theta, len(active))
        fitted, log_det, unmet = self._nested.coordinates.fit(active)
        if self.block:
            strength = np.exp(-theta.get(self.block.name, self.block.scale.centre) / 2)
        else:
            variance = self._variance(theta)
            strength = np.sqrt(1.0 if variance is None else variance)
        strength = np.broadcast_to(strength, len(active))
        log_det += (fitted.sum(axis=1) - self.prior.flat_count) * np.log(strength)
        rss = whitened.rss[whitened.frame] - strength**2 * unmet
        for some, columns in by_size(fitted):
            pivots = np.abs(self._factors(whitened, strength, some, columns).diagonal(0, 1, 2))
            log_det[some] -= np.log(pivots[:, :-1]).sum(axis=1)
            rss[some] += pivots[:, -1] ** 2
        log_det += whitened.log_det[whitened.frame]
        return _Solved(whitened, fitted, strength, log_det, rss)

    def _factors(
        self, whitened: Whitened, strength: Array, some: Indices, columns: Indices
    ) -> Array:
        data = whitened.vectors[whitened.frame[some, None], columns]
        prior = self._nested.rows.T[columns] * strength[some, None, None]
        return factors(np.concatenate([data, prior], axis=2), np.full(columns.shape, LEAST_FLOOR))

    def log_det(self, chosen: Array, theta: Theta) -> Array:
        """Minus half the log determinant of the data's covariance, up to a constant."""
        return self._solved(self._active(chosen), theta).log_det

    def conditional(self, chosen: Array, theta: Theta) -> GaussianConditional:
        """The posterior of the coefficients at each pair. No two may have the same θ."""
        solved = self._solved(self._active(chosen), theta)
        count, size = solved.fitted.shape
        means = np.zeros((count, size))
        roots = np.zeros((count, size, solved.fitted.sum(axis=1).max()))
        for some, columns in by_size(solved.fitted):
            factor = self._factors(solved.whitened, solved.strength, some, columns)
            own = columns[:, :-1]
            root = inverses(factor[:, :-1, :-1])
            means[some[:, None], own] = (root @ factor[:, :-1, -1:])[..., 0]
            roots[some[:, None], own, : own.shape[1]] = root
        variance = self._variance(theta)
        if variance is None:
            noise, dof = solved.rss / self._dof, self._dof
        else:
            noise, dof = np.full(count, variance), math.inf
        return self._elimination.completed(theta, means, roots, noise, dof)

    def calibrate(self) -> bool:
        """Take the constant from the own models of some subsets, and say whether they agree on it.

        They do not if a prior or a noise model depends on the subset in a way of its own.
        """
        terms, gaps = len(self.ids), []
        for size in (terms, terms // 2, min(terms, 1)):
            subset, point = np.arange(terms)[None] < size, np.full((1, len(self.unknowns)), 0.5)
            model = self._model(self._prior_of(self.columns_of(subset[0])))
            theta, log_slope = theta_at(self.unknowns, point)
            own = {each.name: each.log_prior(theta[each.name]) for each in model.unknowns}
            exact = model.solver.log_marginal({name: theta[name] for name in own})
            for each in self.unknowns:
                log_slope -= each.log_prior(theta[each.name]) if each.name in own else 0.0
            exact += sum(own.values()) + log_slope + self.log_mass(subset)
            gaps.append((exact[0] - self(subset, point)[0][0], _AGREEMENT + 1e-9 * abs(exact[0])))
        self._constant += min(gaps, key=lambda gap: gap[1])[0]
        return all(abs(gap - self._constant) < allowed for gap, allowed in gaps)
