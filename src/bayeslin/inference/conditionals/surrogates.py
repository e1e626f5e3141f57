"""Gaussian likelihoods that stand for a real one near each peak of the posterior.

A *surrogate* is the Gaussian likelihood of reweighted rows, solved exactly under the real prior.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, Matrix, slices, squared_norms
from bayeslin.inference.conditionals.bounded import Restriction
from bayeslin.inference.conditionals.conditional import NOISE
from bayeslin.inference.conditionals.dense import DILUTION, DenseSolver
from bayeslin.inference.conditionals.robust_modes import (
    FAINT,
    PULLS,
    check_ties,
    em_weights,
    likelihood_modes,
    likely_combinations,
    loosest,
    second_peak,
)
from bayeslin.inference.conditionals.row_likelihood import RowLikelihood, scaled_rows
from bayeslin.inference.conditionals.sampled import CELLS, BoundedDraws
from bayeslin.numerics.integration import Hyperparameter, Theta, maximise
from bayeslin.numerics.integration.hyperparameter import node_count
from bayeslin.summary.system import LinearSystem

_ABSURD = 1e6  # a mean squared residual, in units of the noise
_HIGHER = 1.0  # in log posterior, by which a new peak must beat the old to take its place
_LEAST_SPREAD = 1e-6  # of a fitted value's variance over the noise's, so that nodes stay apart
_OUTLYING = 9  # a squared residual, in units of the noise
_NODES, _SHARES = np.polynomial.hermite_e.hermegauss(7)
_SHARES = _SHARES / _SHARES.sum()


@dataclass(frozen=True)
class Surrogate:
    """The likelihood of the responses y + `shifts` with the precisions `weights` / (σ²·`variance`).

    It was made for the curve `fitted`, about which the noise had the mean log variance `level`.
    """

    likelihood: RowLikelihood
    draws: BoundedDraws
    weights: Array
    shifts: Array
    fitted: Array
    variance: float
    level: float
    root: Matrix

    def rss(self, coefficients: Array) -> Array:
        """The weighted residual sum of each draw, from a `root` of the Gram matrix of its rows."""
        multipliers = np.column_stack([-coefficients, np.ones(len(coefficients))])
        parts = slices(len(multipliers), CELLS // self.root.shape[0] + 1)
        return np.concatenate([squared_norms(self.root @ multipliers[part].T) for part in parts])

    def diluted(self, theta: Theta, more: Array) -> Theta:
        """θ, with the surrogate's variance following the noise's as that moves with θ."""
        change = self.likelihood.level(theta, self.fitted) - self.level
        return {**theta, DILUTION: math.log(self.variance) + change + more}

    def log_likelihood(self, diluted: Theta, rss: Array) -> Array:
        """Its log likelihood. It is NaN, and so has no weight, where σ is absurdly small.

        There it is so large that its difference from the log marginal likelihood has no digits.
        """
        log_variance = self.likelihood.log_variance(diluted) + diluted[DILUTION]
        count = self.likelihood.problem.count
        misfit = rss / np.exp(log_variance)
        misfit = np.where(misfit < _ABSURD * count, misfit, np.nan)
        return -(count * (math.log(2 * math.pi) + log_variance) + misfit) / 2

    def derivatives(self, diluted: Theta, fitted: Array) -> tuple[Array, Array]:
        """The slope and the curvature of one reading's log likelihood, at each fitted value."""
        observations = self.likelihood.problem.observations()
        scale = np.exp(self.likelihood.log_variance(diluted) + diluted[DILUTION])
        curvatures = self.weights / observations.counts / scale
        return curvatures * (observations.response + self.shifts - fitted), curvatures

    def median_weight(self, theta: Theta) -> Array:
        """The log importance weight of its middle draw at each θ: about the log evidence."""
        count = node_count(theta)
        diluted = self.diluted(theta, np.zeros(count))
        normals = np.zeros((count, self.draws.latent.size))
        middles, log_marginal, log_mass = self.draws.draw(diluted, normals)
        real = self.likelihood.at(theta, middles)
        return log_marginal + log_mass + real - self.log_likelihood(diluted, self.rss(middles))


@dataclass(frozen=True)
class PeakSearch:
    """Finds the peaks. `solver_for` solves the candidate's prior on any linear system."""

    likelihood: RowLikelihood
    solver_for: Callable[[LinearSystem], DenseSolver]
    restriction: Restriction

    def starts(self, columns: Array, seed: int) -> list[tuple[Array, float]]:
        """The fitted values and σ at each peak of the likelihood of some columns."""
        observations = self.likelihood.problem.observations()
        if self.likelihood.problem.noise_sd is None:
            check_ties(observations.response, observations.counts, self.likelihood.noise.tails)
        sds = np.sqrt(observations.covariates.relative)
        rows = observations.matrix[:, np.append(columns, -1)] / sds
        rng, known = np.random.default_rng(seed), self.likelihood.problem.noise_sd
        modes = likelihood_modes(rows, observations.counts, known, self.likelihood.noise.tails, rng)
        return [(fitted * sds[:, 0], sd) for fitted, sd in modes]

    def surrogates(
        self, starts: list[tuple[Array, float]], hyperparameters: Sequence[Hyperparameter]
    ) -> tuple[Surrogate, ...]:
        """A surrogate at each peak of the posterior that the starts lead to.

        A part of the curve that few rows hold, such as one group's effect, can have peaks of its
        own. Those are sought from the highest peak, singly and then in their likely combinations.
        """
        found: list[Surrogate] = []

        def add(fitted: Array, sd: float, theta: Theta | None = None) -> None:
            new = self._matched(*self._at_mode(fitted, sd, hyperparameters, theta))
            variance = new.variance * np.exp(self.likelihood.log_variance(new.draws.typical))
            if all(new.weights @ (new.fitted - old.fitted) ** 2 > variance for old in found):
                found.append(new)

        def height(each: Surrogate) -> float:
            return float(each.median_weight(each.draws.typical)[0])

        def search_from(top: Surrogate) -> None:
            theta, known = top.draws.typical, len(found)
            sd = float(np.exp(np.ravel(self.likelihood.log_variance(theta))[0] / 2))
            for fitted in self._other_peaks(top):
                add(fitted, sd, theta)
            if others := found[known:]:
                gains = np.array([height(each) for each in others]) - height(top)
                if gains.max() > _HIGHER:  # the moves are to be measured from that peak
                    best = others[gains.argmax()]
                    found[:] = [best, *(each for each in found[:known] if each is not top)]
                    search_from(best)
                    return
                moves = np.array([each.fitted - top.fitted for each in others])
                for chosen in likely_combinations(moves * np.sqrt(top.weights), gains):
                    add(top.fitted + moves[chosen].sum(axis=0), sd, theta)

        for start in starts:
            add(*start)
        search_from(max(found, key=height) if len(found) > 1 else found[0])
        if len(found) == 1:
            return tuple(found)
        heights = np.array([height(each) for each in found])
        return tuple(found[i] for i in np.flatnonzero(heights > heights.max() - FAINT))

    def _other_peaks(self, surrogate: Surrogate) -> Iterator[Array]:
        """Curves near another peak, found by pulling the curve to each of some outliers."""
        observations = self.likelihood.problem.observations()
        theta = surrogate.draws.typical
        fitted, response = surrogate.fitted, observations.response
        variances = self.likelihood.row_variances(theta, fitted)
        outliers = np.flatnonzero((response - fitted) ** 2 > _OUTLYING * variances)
        if math.isinf(self.likelihood.noise.tails) or not len(outliers):
            return
        diluted = surrogate.diluted(theta, np.zeros(1))
        slopes, curvatures = surrogate.derivatives(diluted, fitted)
        loose = surrogate.draws.solver.at(diluted).project(observations.rows(outliers))[1][:, 0]
        middle = self._settled(surrogate, theta)[1]
        residuals, left = response - middle, np.ones(len(response), bool)
        for index in loosest(residuals[outliers] ** 2, variances[outliers], loose):
            row = outliers[index]
            if not left[row]:
                continue
            force = np.zeros(len(response))
            force[row] = residuals[row] / loose[index] / observations.counts[row]
            pulled = self._surrogate(fitted, theta, slopes + force, curvatures)
            moves = np.outer(self._settled(pulled, theta)[1] - middle, PULLS)
            # The log posterior is the surrogate's, with the real likelihood for its Gaussian one.
            gaps = residuals[:, None] - moves
            each = self.likelihood.noise.log_density(
                gaps, self.likelihood.variances(theta, middle[:, None] + moves)
            )
            each += curvatures[:, None] * (gaps + surrogate.shifts[:, None]) ** 2 / 2
            bend = residuals[row] / loose[index] * moves[row] * PULLS
            if (peak := second_peak(observations.counts @ each - bend / 2)) is not None:
                left &= gaps[:, peak] ** 2 > _OUTLYING * variances
                yield middle + moves[:, peak]

    def _surrogate(
        self, fitted: Array, theta: Theta, slopes: Array, curvatures: Array
    ) -> Surrogate:
        """The Gaussian log likelihood that has these slopes and curvatures at the fitted values."""
        observations = self.likelihood.problem.observations()
        scale = float(np.exp(self.likelihood.log_variance(theta)).item())
        variance = 1 / (scale * float(np.mean(curvatures)))
        weights = observations.counts * curvatures * scale * variance
        shifts = fitted + slopes / curvatures - observations.response
        response = observations.response + shifts
        system = self.likelihood.problem.weighted(weights, response)
        root = system.factor[0]
        if system.group_blocks is not None:
            root = scaled_rows(observations, response, np.sqrt(weights))
        draws = BoundedDraws(self.solver_for(system), self.restriction, theta)
        return Surrogate(
            self.likelihood,
            draws,
            weights=weights,
            shifts=shifts,
            fitted=fitted,
            variance=variance,
            level=self.likelihood.level(theta, fitted).item(),
            root=root,
        )

    def _settled(self, surrogate: Surrogate, theta: Theta) -> tuple[Surrogate, Array]:
        """The surrogate tuned to a new typical θ, and the middle of its curve there."""
        diluted = surrogate.diluted(theta, np.zeros(1))
        draws = replace(surrogate.draws, typical=diluted).tuned()
        middle = draws.draw(diluted, np.zeros((1, draws.latent.size)))[0][0]
        surrogate = replace(surrogate, draws=replace(draws, typical=theta))
        return surrogate, self.likelihood.problem.observations().all_rows @ middle

    def _at_mode(
        self,
        fitted: Array,
        sd: float,
        hyperparameters: Sequence[Hyperparameter],
        near: Theta | None,
    ) -> tuple[Surrogate, Array]:
        """The posterior's peak nearest to a likelihood's, by EM for β and a search for θ."""
        observations = self.likelihood.problem.observations()
        tails = self.likelihood.noise.tails
        theta = {h.name: h.at(np.zeros(1))[0] for h in hyperparameters}
        if NOISE in theta:
            theta[NOISE] = np.array([2 * math.log(sd)])
        theta |= near or {}
        variances = sd**2 * observations.covariates.relative[:, 0]
        for step in range(15):
            residuals = observations.response - fitted
            curvatures = em_weights(residuals**2 / variances, tails) / variances
            surrogate = self._surrogate(fitted, theta, curvatures * residuals, curvatures)
            if self.restriction.size:
                surrogate = self._settled(surrogate, theta)[0]
            only_noise = list(theta) == [NOISE] and not surrogate.draws.solver.frame_names
            start = theta if step or only_noise or near else None
            theta = dict(maximise(surrogate.median_weight, hyperparameters, start))
            before = variances
            surrogate, fitted = self._settled(surrogate, theta)
            variances = self.likelihood.row_variances(theta, fitted)
            moved = curvatures @ (fitted - surrogate.fitted) ** 2
            if moved < 0.3 and np.sum(np.log(variances / before) ** 2) < 3:
                break
        return surrogate, fitted

    def _matched(self, surrogate: Surrogate, fitted: Array) -> Surrogate:
        """The surrogate with the real slopes and curvatures, on average over its posterior.

        That is the variational Gaussian (Opper and Archambeau, 2009). By Stein's identity, those
        averages need only the log density, at Gauss-Hermite nodes in each row's fitted value.
        """
        observations, noise = self.likelihood.problem.observations(), self.likelihood.noise
        theta, response = surrogate.draws.typical, observations.response
        for step in range(12):
            diluted = surrogate.diluted(theta, np.zeros(1))
            squares = surrogate.draws.solver.at(diluted).project(observations.all_rows)[1][:, 0]
            variances = self.likelihood.row_variances(theta, fitted)
            sds = np.sqrt(squares + _LEAST_SPREAD * variances)
            means = fitted[:, None] + sds[:, None] * _NODES
            with np.errstate(all="ignore"):
                each = noise.log_density(
                    response[:, None] - means, self.likelihood.variances(theta, means)
                )
            each = np.fmax(each - each[:, len(_NODES) // 2, None], -1e3)
            slopes = each @ (_SHARES * _NODES) / sds
            curvatures = each @ (_SHARES * (1 - _NODES**2)) / sds**2
            # An outlier's curvature is negative, which no weight can be.
            least = 0.05 * em_weights((response - fitted) ** 2 / variances, noise.tails)
            curvatures = np.maximum(curvatures, least / variances)
            old_slopes, old = surrogate.derivatives(diluted, fitted)
            change = observations.counts @ (squares * (curvatures - old)) ** 2
            if step or change > 1:  # a full step may overshoot
                slopes = (slopes + old_slopes) / 2
                curvatures = (curvatures + old) / 2
            before = fitted
            surrogate, fitted = self._settled(
                self._surrogate(fitted, theta, slopes, curvatures), theta
            )
            if change + curvatures @ (fitted - before) ** 2 < 0.05:
                break
        return replace(surrogate, draws=replace(surrogate.draws, typical=theta))
