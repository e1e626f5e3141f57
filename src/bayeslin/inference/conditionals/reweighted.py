"""Posteriors under noise that is not Gaussian, as weighted draws from ones that are.

A draw of β comes from a *surrogate*: the Gaussian likelihood of reweighted rows, solved exactly
under the real prior. Its weight is the real likelihood over the surrogate's. The prior cancels from
that, so any prior and back end will do.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, is_sparse, log_sum_exp, slices, squared_norms
from bayeslin.inference.conditionals.bounded import Restriction
from bayeslin.inference.conditionals.conditional import NOISE
from bayeslin.inference.conditionals.dense import DILUTION, DenseSolver
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.inference.conditionals.robust_modes import (
    FAINT,
    PULLS,
    em_weights,
    likelihood_modes,
    likely_combinations,
    loosest,
    second_peak,
)
from bayeslin.inference.conditionals.sampled import CELLS, BoundedDraws
from bayeslin.model.noise import Noise
from bayeslin.numerics.distributions.student_t import student_log_density
from bayeslin.numerics.integration import Hyperparameter, Latent, Theta, maximise
from bayeslin.numerics.integration.hyperparameter import node_count, taken
from bayeslin.parallel import in_threads
from bayeslin.summary.observations import Observations
from bayeslin.summary.problem import Problem
from bayeslin.summary.system import LinearSystem

_MODE = "mode"  # in θ: which peak of the likelihood a draw is made near
# Some draws come from a surrogate with less of the data, to reach the likelihood's heavy tails.
_DILUTIONS, _DILUTED_SHARES = np.log([1, 2.5, 10]), np.array([0.8, 0.12, 0.08])
_ABSURD = 1e6  # a mean squared residual, in units of the noise
_NODES, _SHARES = np.polynomial.hermite_e.hermegauss(7)
_SHARES = _SHARES / _SHARES.sum()


@dataclass(frozen=True)
class _Surrogate:
    """The likelihood of the responses y + `shifts` with the precisions `weights` / (σ²·`variance`).

    It was made for the curve `fitted`, about which the noise had the mean log variance `level`.
    """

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


def _width(normals: Array) -> Indices:
    """Which of the dilutions each draw has, by its first normal."""
    from scipy.special import ndtr

    return np.searchsorted(np.cumsum(_DILUTED_SHARES)[:-1], ndtr(normals[:, 0]))


def _scaled(observations: Observations, response: Array, scales: Array) -> Matrix:
    """[rows, response], with each row multiplied by its scale."""
    if not is_sparse(rows := observations.all_rows):
        return np.asfortranarray(np.column_stack([rows, response]) * scales[:, None])
    from scipy.sparse import csr_array, hstack

    return csr_array(hstack([rows, response[:, None]]) * scales[:, None])


@dataclass(frozen=True)
class ReweightedDraws:
    """Draws for a noise model that is not Gaussian, from a surrogate near each of its peaks.

    `solver_for` solves the candidate's prior on any linear system.
    """

    problem: Problem
    noise: Noise
    solver_for: Callable[[LinearSystem], DenseSolver]
    restriction: Restriction
    surrogates: tuple[_Surrogate, ...] = ()

    def starts(self, columns: Array, seed: int) -> list[tuple[Array, float]]:
        """The fitted values and σ at each peak of the likelihood of some columns."""
        observations = self.problem.observations()
        sds = np.sqrt(observations.covariates.relative)
        rows = observations.matrix[:, np.append(columns, -1)] / sds
        rng, known = np.random.default_rng(seed), self.problem.noise_sd
        modes = likelihood_modes(rows, observations.counts, known, self.noise.tails, rng)
        return [(fitted * sds[:, 0], sd) for fitted, sd in modes]

    def fitted(
        self, starts: list[tuple[Array, float]], hyperparameters: Sequence[Hyperparameter]
    ) -> "ReweightedDraws":
        """With a surrogate at each peak of the posterior that the starts lead to.

        A part of the curve that few rows hold, such as one group's effect, can have peaks of its
        own. Those are sought from the highest peak, singly and then in their likely combinations.
        """
        found: list[_Surrogate] = []

        def added(fitted: Array, sd: float, theta: Theta | None = None) -> bool:
            new = self._matched(self._at_mode(fitted, sd, hyperparameters, theta))
            variance = new.variance * np.exp(self._log_variance(new.draws.typical))
            if all(new.weights @ (new.fitted - old.fitted) ** 2 > variance for old in found):
                found.append(new)
            return found[-1] is new

        def height(each: _Surrogate) -> float:
            return float(self._median_weight(each)(each.draws.typical)[0])

        for start in starts:
            added(*start)
        top = max(found, key=height) if len(found) > 1 else found[0]
        theta, known = top.draws.typical, len(found)
        sd = float(np.exp(np.ravel(self._log_variance(theta))[0] / 2))
        for fitted in self._other_peaks(top):
            added(fitted, sd, theta)
        if others := found[known:]:
            moves = np.array([each.fitted - top.fitted for each in others])
            gains = np.array([height(each) for each in others]) - height(top)
            for chosen in likely_combinations(moves * np.sqrt(top.weights), gains):
                added(top.fitted + moves[chosen].sum(axis=0), sd, theta)
            heights = np.array([height(each) for each in found])
            found = [found[i] for i in np.flatnonzero(heights > heights.max() - FAINT)]
        return replace(self, surrogates=tuple(found))

    def _other_peaks(self, surrogate: _Surrogate) -> Iterator[Array]:
        """Curves near another peak, found by pulling the curve to each of some outliers."""
        observations, theta = self.problem.observations(), surrogate.draws.typical
        fitted, response = surrogate.fitted, observations.response
        variances = self._variances(theta, fitted[:, None])[:, 0] + 0 * fitted
        diluted = self._diluted(surrogate, theta, np.zeros(1))
        scale = np.exp(self._log_variance(diluted) + diluted[DILUTION])
        curvatures = surrogate.weights / observations.counts / scale
        slopes = curvatures * (response + surrogate.shifts - fitted)
        outliers = np.flatnonzero((response - fitted) ** 2 > 9 * variances)
        if math.isinf(self.noise.tails) or not len(outliers):
            return
        loose = surrogate.draws.solver.at(diluted).project(observations.rows(outliers))[1][:, 0]
        middle = self._settled(surrogate, theta)[1]
        residuals, left = response - middle, np.ones(len(response), bool)
        for index in loosest(residuals[outliers] ** 2, variances[outliers], loose):
            if not left[row := outliers[index]]:
                continue
            force = np.zeros(len(response))
            force[row] = residuals[row] / loose[index] / observations.counts[row]
            pulled = self._surrogate(fitted, theta, slopes + force, curvatures)
            moves = np.outer(self._settled(pulled, theta)[1] - middle, PULLS)
            # The log posterior is the surrogate's, with the real likelihood for its Gaussian one.
            gaps = residuals[:, None] - moves
            each = self.noise.log_density(gaps, self._variances(theta, middle[:, None] + moves))
            each += curvatures[:, None] * (gaps + surrogate.shifts[:, None]) ** 2 / 2
            bend = residuals[row] / loose[index] * moves[row] * PULLS
            if (peak := second_peak(observations.counts @ each - bend / 2)) is not None:
                left &= gaps[:, peak] ** 2 > 9 * variances
                yield middle + moves[:, peak]

    @property
    def hyperparameters(self) -> list[Hyperparameter]:
        """The choice among the peaks, if there are several."""
        last = len(self.surrogates) - 1
        return [Hyperparameter(_MODE, np.zeros_like, 0, last, search="discrete")] if last else []

    @property
    def latent(self) -> Latent:
        """One normal picks how wide a draw is, and the rest make it."""
        typical = [each.draws.typical for each in self.surrogates]
        starts = {name: np.concatenate([each[name] for each in typical]) for name in typical[0]}
        starts[_MODE] = np.arange(len(typical), dtype=float)
        return Latent(1 + self.surrogates[0].draws.latent.size, starts, 2048)

    def mixture(self, theta: Theta, normals: Array, weights: Array, noise: Array) -> Gaussians:
        """The draws of β."""
        return Gaussians.at_points(self._draw(theta, normals)[0], weights, noise)

    def log_weight(self, theta: Theta, normals: Array) -> Array:
        """The real likelihood over the mixture of the surrogates' posteriors, less the prior."""
        coefficients, own_marginal = self._draw(theta, normals)
        marginals, proposals = [], []
        for surrogate in self.surrogates:
            rss, draws = surrogate.rss(coefficients), surrogate.draws
            for dilution, share in zip(_DILUTIONS, _DILUTED_SHARES, strict=True):
                diluted = self._diluted(surrogate, theta, np.full(len(normals), dilution))
                # Each is normalised within the bounds, or the widest would outweigh the rest.
                marginal = (
                    draws.median_weight if self.restriction.size else draws.solver.log_marginal
                )
                marginals.append(marginal(diluted))
                proposals.append(math.log(share) + self._log_gaussian(diluted, rss) - marginals[-1])
        own = theta.get(_MODE, np.zeros(1)).astype(np.intp) * len(_DILUTIONS) + _width(normals)
        uneven = own_marginal - np.array(marginals)[own, np.arange(len(own))]
        log_likelihood = self._log_likelihood(theta, coefficients)
        return log_likelihood + uneven - log_sum_exp(np.array(proposals), axis=0)

    def edf_at(self, theta: Theta) -> tuple[DenseSolver, Theta]:
        """A solver and its θ, whose effective degrees of freedom stand for these draws'."""
        first = self.surrogates[0]
        return first.draws.solver, self._diluted(first, theta, np.zeros(node_count(theta)))

    def _draw(self, theta: Theta, normals: Array) -> tuple[Array, Array]:
        """β, and the log of an estimate of its own surrogate's evidence within the bounds."""
        dilution = _DILUTIONS[_width(normals)]
        coefficients, marginal = np.empty((len(normals), self.problem.size)), np.empty(len(normals))
        for index, surrogate in enumerate(self.surrogates):
            if len(own := np.flatnonzero(theta.get(_MODE, 0 * dilution) == index)):
                diluted = self._diluted(surrogate, taken(theta, own), dilution[own])
                coefficients[own], *logs = surrogate.draws.draw(diluted, normals[own, 1:])
                marginal[own] = sum(logs)
        return coefficients, marginal

    def _log_variance(self, theta: Theta) -> Array | float:
        return theta[NOISE] if NOISE in theta else 2 * math.log(self.problem.noise_sd or 1.0)

    def _level(self, theta: Theta, fitted: Array) -> Array:
        """The mean log of the variance function about a curve, over a few of the rows."""
        some = slice(None, None, len(fitted) // 64 + 1)
        rows = self.problem.observations().covariates.taken(some)
        return np.log(self.noise.variance(rows, theta, fitted[some, None])).mean(axis=0)

    def _diluted(self, surrogate: _Surrogate, theta: Theta, more: Array) -> Theta:
        """θ, with the surrogate's variance following the noise's as that moves with θ."""
        change = self._level(theta, surrogate.fitted) - surrogate.level
        return {**theta, DILUTION: math.log(surrogate.variance) + change + more}

    def _log_gaussian(self, diluted: Theta, rss: Array) -> Array:
        """A surrogate's log likelihood. It is NaN, and so has no weight, where σ is absurdly small.

        There it is so large that its difference from the log marginal likelihood has no digits.
        """
        log_variance, count = self._log_variance(diluted) + diluted[DILUTION], self.problem.count
        misfit = rss / np.exp(log_variance)
        misfit = np.where(misfit < _ABSURD * count, misfit, np.nan)
        return -(count * (math.log(2 * math.pi) + log_variance) + misfit) / 2

    @cached_property
    def _standardised(self) -> Matrix:
        """[rows, response] over the sds that were given."""
        observations = self.problem.observations()
        return _scaled(
            observations, observations.response, observations.covariates.relative[:, 0] ** -0.5
        )

    def _log_likelihood(self, theta: Theta, coefficients: Array) -> Array:
        """The real log likelihood of each draw."""
        observations, noise, df = self.problem.observations(), self.noise, self.noise.tails
        counts, rows, count = observations.counts, observations.covariates, self.problem.count
        log_variance = self._log_variance(theta) + np.zeros(len(coefficients))
        units = np.exp(log_variance / 2) * (math.sqrt(df) if df < math.inf else 1)
        multipliers = np.column_stack([-coefficients, np.ones(len(units))]) / units[:, None]
        transposed, varies = (
            self._standardised.T,
            noise.names or noise.variables or noise.depends_on_mean,
        )

        def misfit(part: slice) -> Array:
            squares, total = (multipliers[part] @ transposed).T, np.zeros(1)
            mean = None
            if noise.depends_on_mean:
                mean = observations.response[:, None] - squares * units[part] * np.sqrt(
                    rows.relative
                )
            with np.errstate(all="ignore"):
                np.square(squares, out=squares)
                if varies:
                    ratios = noise.variance(rows, taken(theta, part), mean) / rows.relative
                    squares /= ratios
                    total = counts @ np.log(ratios)
                if df == math.inf:
                    return total + counts @ squares
                squares += 1
                return total + (df + 1) * (counts @ np.log(squares, out=squares))

        counts, parts = np.array(counts), list(slices(len(units), 200_000 // len(counts) + 1))
        misfits = in_threads(misfit, parts) if len(parts) > 3 else map(misfit, parts)
        peak = float(student_log_density(np.zeros(()), df))
        constant = count * peak + self.problem.log_weight / 2
        return constant - (count * log_variance + np.concatenate(list(misfits))) / 2

    def _surrogate(
        self, fitted: Array, theta: Theta, slopes: Array, curvatures: Array
    ) -> _Surrogate:
        """The Gaussian log likelihood that has these slopes and curvatures at the fitted values."""
        observations = self.problem.observations()
        scale = float(np.exp(self._log_variance(theta)).item())
        variance = 1 / (scale * float(np.mean(curvatures)))
        weights = observations.counts * curvatures * scale * variance
        shifts = fitted + slopes / curvatures - observations.response
        system = self.problem.weighted(weights, response := observations.response + shifts)
        root = system.factor[0]
        if system.group_blocks is not None:
            root = _scaled(observations, response, np.sqrt(weights))
        draws = BoundedDraws(self.solver_for(system), self.restriction, theta)
        return _Surrogate(
            draws, weights, shifts, fitted, variance, self._level(theta, fitted).item(), root
        )

    def _variances(self, theta: Theta, means: Array) -> Array:
        rows = self.problem.observations().covariates
        return np.exp(self._log_variance(theta)) * self.noise.variance(rows, theta, means)

    def _settled(self, surrogate: _Surrogate, theta: Theta) -> tuple[_Surrogate, Array]:
        """The surrogate tuned to a new typical θ, and the middle of its curve there."""
        diluted = self._diluted(surrogate, theta, np.zeros(1))
        draws = replace(surrogate.draws, typical=diluted).tuned()
        middle = draws.draw(diluted, np.zeros((1, draws.latent.size)))[0][0]
        surrogate = replace(surrogate, draws=replace(draws, typical=theta))
        return surrogate, self.problem.observations().all_rows @ middle

    def _at_mode(
        self,
        fitted: Array,
        sd: float,
        hyperparameters: Sequence[Hyperparameter],
        near: Theta | None,
    ) -> tuple[_Surrogate, Array]:
        """The posterior's peak nearest to a likelihood's, by EM for β and a search for θ."""
        observations = self.problem.observations()
        theta = {h.name: h.at(np.zeros(1))[0] for h in hyperparameters}
        theta |= {NOISE: np.array([2 * math.log(sd)])} if NOISE in theta else {}
        theta |= near or {}
        variances = sd**2 * observations.covariates.relative[:, 0]
        for step in range(15):
            residuals = observations.response - fitted
            curvatures = em_weights(residuals**2 / variances, self.noise.tails) / variances
            surrogate = self._surrogate(fitted, theta, curvatures * residuals, curvatures)
            if self.restriction.size:
                surrogate = self._settled(surrogate, theta)[0]
            only_noise = list(theta) == [NOISE] and not surrogate.draws.solver.frame_names
            start = theta if step or only_noise or near else None
            theta = dict(maximise(self._median_weight(surrogate), hyperparameters, start))
            before, (surrogate, fitted) = variances, self._settled(surrogate, theta)
            variances = self._variances(theta, fitted[:, None])[:, 0] + 0 * before
            moved = curvatures @ (fitted - surrogate.fitted) ** 2
            if moved < 0.3 and np.sum(np.log(variances / before) ** 2) < 3:
                break
        return surrogate, fitted

    def _median_weight(self, surrogate: _Surrogate) -> Callable[[Theta], Array]:
        def log_weight(theta: Theta) -> Array:
            count, draws = node_count(theta), surrogate.draws
            diluted = self._diluted(surrogate, theta, np.zeros(count))
            middles, log_marginal, log_mass = draws.draw(
                diluted, np.zeros((count, draws.latent.size))
            )
            log_likelihood, rss = self._log_likelihood(theta, middles), surrogate.rss(middles)
            return log_marginal + log_mass + log_likelihood - self._log_gaussian(diluted, rss)

        return log_weight

    def _matched(self, start: tuple[_Surrogate, Array]) -> _Surrogate:
        """The surrogate with the real slopes and curvatures, on average over its posterior.

        That is the variational Gaussian (Opper and Archambeau, 2009). By Stein's identity, those
        averages need only the log density, at Gauss-Hermite nodes in each row's fitted value.
        """
        (surrogate, fitted), observations = start, self.problem.observations()
        theta, response = surrogate.draws.typical, observations.response
        for step in range(12):
            diluted = self._diluted(surrogate, theta, np.zeros(1))
            squares = surrogate.draws.solver.at(diluted).project(observations.all_rows)[1][:, 0]
            variances = self._variances(theta, fitted[:, None])[:, 0] + 0 * fitted
            sds = np.sqrt(squares + 1e-6 * variances)
            means = fitted[:, None] + sds[:, None] * _NODES
            with np.errstate(all="ignore"):
                each = self.noise.log_density(
                    response[:, None] - means, self._variances(theta, means)
                )
            each = np.fmax(each - each[:, len(_NODES) // 2, None], -1e3)
            slopes, curvatures = (
                each @ (_SHARES * _NODES) / sds,
                each @ (_SHARES * (1 - _NODES**2)) / sds**2,
            )
            # An outlier's curvature is negative, which no weight can be.
            least = 0.05 * em_weights((response - fitted) ** 2 / variances, self.noise.tails)
            curvatures = np.maximum(curvatures, least / variances)
            scale = np.exp(self._log_variance(diluted) + diluted[DILUTION])
            old = surrogate.weights / observations.counts / scale
            change = observations.counts @ (squares * (curvatures - old)) ** 2
            if step or change > 1:  # a full step may overshoot
                slopes = (slopes + old * (response + surrogate.shifts - fitted)) / 2
                curvatures = (curvatures + old) / 2
            before = fitted
            surrogate, fitted = self._settled(
                self._surrogate(fitted, theta, slopes, curvatures), theta
            )
            if change + curvatures @ (fitted - before) ** 2 < 0.05:
                break
        return replace(surrogate, draws=replace(surrogate.draws, typical=theta))
