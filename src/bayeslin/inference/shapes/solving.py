"""The posterior of a curve with a learned shape, as weighted draws of all its coefficients.

Only the shape θ is sampled, about every peak that the search found. Given θ, σ and the linear
coefficients come from their exact laws. Under other noise they come from those of weighted least
squares, and a draw's weight gains the real likelihood over that one.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from bayeslin.arrays import Array, Indices
from bayeslin.caching import cached_property
from bayeslin.errors import InputError, TooFewRowsError, counted, listed
from bayeslin.inference.conditionals.conditional import NOISE
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.shapes.extending import extended
from bayeslin.inference.shapes.folding import (
    Mirror,
    along_the_ridge,
    distinct_modes,
    folded,
    is_kept,
    mirrors_of,
)
from bayeslin.inference.shapes.prior import AXIS, ShapePrior
from bayeslin.inference.shapes.profile import Fits, Profile, back_substituted
from bayeslin.inference.shapes.search import Peaks, descended, search
from bayeslin.model.noise import Noise
from bayeslin.numerics.integration import Hyperparameter, Rule, Theta
from bayeslin.numerics.integration.hyperparameter import theta_at
from bayeslin.numerics.integration.modes import Mode, find_modes
from bayeslin.numerics.integration.sampler import Sample, sample
from bayeslin.summary.observations import Observations
from bayeslin.summary.shapes import CANDIDATE

MODE = "mode"  # in θ: the peak that each draw is nearest
_DRAWS = 4096
_SCORES = np.linspace(-8, 8, 129)
_WIDER = 1.25  # than least squares, for the draws under other noise
_LONG = 500  # rows, from which half as many draws are made
_UNSEEN = 1e-12
_MANY_MODES = 8  # which annealing takes minutes over, and seldom mends
_NO_UNKNOWNS = Mode(np.zeros(0), 0.0, np.eye(0))


class Solved(NamedTuple):
    """A posterior, z and the least residual sum at each node, and ∫exp(-misfit)·prior."""

    component: Component
    z: Array
    rss: Array
    log_integral: float


class _Drawn(NamedTuple):
    coefficients: Array
    variances: Array
    rss: Array
    log_weights: Array


@dataclass(frozen=True)
class ShapeSolver:
    """For a `given` profile, whose ordinary columns are the `columns` of so many coefficients."""

    given: Profile
    observations: Observations
    noise: Noise
    of_noise: tuple[Hyperparameter, ...]
    columns: Indices
    size: int
    seed: int

    def _checked(self, profile: Profile, rng: np.random.Generator) -> Peaks:
        """The peaks, if there are rows enough, and the data can tell the unknowns apart."""
        names = np.array([each.name for each in profile.shaping.unknowns])
        needed = len(self.columns) + len(names) - len(profile.normals.unknowns)
        if profile.count < needed + (profile.noise_sd is None):
            raise TooFewRowsError(
                f"{counted(len(profile.roots), 'row')} cannot determine {needed} unknowns"
                f"{' and the noise level' * (profile.noise_sd is None)}. Add rows, or fix some."
            )
        if not len((peaks := search(profile, rng)).costs):
            raise InputError(
                f"No values of {listed(names)} were found at which the curve is defined in every "
                "row, and each has a part of its own in it. Check the equation, or give bounds=."
            )
        moves = 0.03 * rng.normal(size=(4, len(profile.others))) * np.arange(4)[:, None]
        fits = profile.fits(np.clip(peaks.points[0] + moves, *profile.limits))[0]
        if (np.abs(np.log10(fits.factor[0].diagonal()[:-1])) > 110).any():
            raise InputError(
                "The curve's parts are too large or too small for floating point. Count the "
                "predictor from nearer its values, as in exp(-k*(year - 2000))."
            )
        _check_origin(profile, peaks)
        each = [profile.tangled(values) for values in fits.values[fits.rss < np.inf]]
        if profile.shaping.is_equation and all(own.any() for own in each):
            raise InputError(
                f"The data cannot tell {listed(names[each[0]])} apart, or from the rest of the "
                "curve. Write a number for one of them, or give it a prior with Normal."
            )
        return peaks

    def _log_likelihood(self, curves: Array, theta: Theta, variance: Array) -> Array:
        """The real one, for curves that are (rows, nodes)."""
        rows = self.observations
        variances = variance * self.noise.variance(rows.covariates, theta, curves)
        return rows.counts @ self.noise.log_density(rows.response[:, None] - curves, variances)

    def _noise_mode(
        self, curve: Array, variance: float, rng: np.random.Generator
    ) -> tuple[Mode, Array]:
        """The peak of the noise's unknowns about one curve, and the weights that it gives."""
        log_variance = math.log(variance)
        level = Hyperparameter(NOISE, np.zeros_like, log_variance - 8, log_variance + 4)
        unknowns = [*self.of_noise, *[level] * (self.given.noise_sd is None)]

        def log_density(points: Array) -> Array:
            theta, log_prior = theta_at(unknowns, points)
            variances = np.exp(theta.get(NOISE, log_variance))
            found = self._log_likelihood(curve[:, None], theta, variances) + log_prior
            return np.fmax(found + self.noise.log_tilt(theta), -np.inf)

        mode = find_modes(log_density, unknowns, None, rng)[0] if unknowns else None
        mode = mode or _NO_UNKNOWNS
        theta, rows = theta_at(unknowns, mode.point[None])[0], self.observations
        weights = 1 / self.noise.variance(rows.covariates, theta, curve[:, None])[:, 0]
        if (df := self.noise.tails) < np.inf:
            squares = (
                (rows.response - curve) ** 2 * weights / np.exp(theta.get(NOISE, log_variance))
            )
            weights = weights * (df + 1) / (df + squares)
        own = slice(len(self.of_noise))
        return Mode(mode.point[own], 0.0, mode.covariance[own, own]), weights

    @cached_property
    def _found(self) -> tuple[Profile, Peaks, Mode]:
        """The least squares that the draws follow, its peaks, and that of the noise's unknowns."""
        profile, rng = self.given, np.random.default_rng(self.seed)
        peaks, of_noise = self._checked(profile, rng), _NO_UNKNOWNS
        for turn in range(0 if self.noise.is_white else 8):
            fits = profile.fits(peaks.points[:1])[0]
            curve = profile.response - fits.residuals[0] / profile.roots
            of_noise, weights = self._noise_mode(curve, float(profile.variance(fits.rss)[0]), rng)
            profile = replace(profile, roots=np.sqrt(weights * self.observations.counts))
            again = [search(profile, rng)] if turn == 3 else []  # an outlier may have misled it
            peaks = Peaks.joined([descended(profile, peaks.points[:64]), *again])
        return profile, peaks, of_noise

    @cached_property
    def _log_chi(self) -> Array:
        from scipy.special import gammainccinv, ndtr

        return np.log(2 * gammainccinv(self.given.dof / 2, np.minimum(ndtr(_SCORES), 1 - 1e-15)))

    def _coefficients(self, fits: Fits, along: Array, moves: Array) -> Array:
        """The least squares at each node, plus some moves of the orthonormal linear ones."""
        profile, (plain, linear) = self._found[0], np.hsplit(moves, [len(self.columns)])
        values, own = np.array(fits.values), profile.form.linear
        values[:, own] += back_substituted(fits.factor, linear)
        plain = plain + along[-1] - np.einsum("jnc,nj->nc", along[:-1], values[:, own])
        for radius, angle in profile.shaping.polar:
            both = values[:, radius] + 1j * values[:, angle]
            values[:, radius], values[:, angle] = np.abs(both), np.angle(both)
        found = np.zeros((len(values), self.size))
        found[:, self.columns] = back_substituted(profile.plain[1][None], plain)
        found[:, profile.shaping.slots] = values
        return found

    def _drawn(self, points: Array, normals: Array, weighted: bool) -> _Drawn:
        """For points in z and in the noise's unknowns. Weights are left out unless `weighted`."""
        profile, noise = self._found[0], self.noise
        z, rest = np.hsplit(points, [len(profile.others)])
        (fits, along), scores = profile.fits(z), normals * (1 if noise.is_white else _WIDER)
        variance = profile.variance(fits.rss)
        if profile.noise_sd is None:
            variance *= profile.dof * np.exp(-np.interp(scores[:, 0], _SCORES, self._log_chi))
        coefficients = self._coefficients(fits, along, scores[:, 1:] * np.sqrt(variance)[:, None])
        if not weighted:
            return _Drawn(coefficients, variance, fits.rss, np.empty(0))
        found = self.prior.log_density(z, fits.values) - profile.misfit(fits.rss)
        found += self.prior.log_stretch(fits, profile)
        if not noise.is_white:
            theta, log_prior = theta_at(self.of_noise, rest)
            curves = self.observations.curves(coefficients, self._whose(1), slice(None))
            squares = profile.roots**2 @ (profile.response[:, None] - curves) ** 2 / variance
            found += self._log_likelihood(curves, theta, variance) + noise.log_tilt(theta)
            found += (squares + profile.count * np.log(variance)) / 2 + log_prior
            found -= np.sum(scores**2 - normals**2, axis=1) / 2
        is_allowed = is_kept(profile, self.mirrors, z) & (found < np.inf)
        return _Drawn(coefficients, variance, fits.rss, np.where(is_allowed, found, -np.inf))

    def _all_drawn(self, points: Array, normals: Array, weighted: bool = False) -> _Drawn:
        each = (
            self._drawn(points[run], normals[run], weighted) for run in self.given.runs(len(points))
        )
        return _Drawn(*map(np.concatenate, zip(*each, strict=True)))

    def _whose(self, count: int) -> Theta:
        return {CANDIDATE: np.full(count, float(self.given.shaping.candidate))}

    @cached_property
    def prior(self) -> ShapePrior:
        """That of the shape."""
        return ShapePrior(self.given)

    @cached_property
    def mirrors(self) -> list[Mirror]:
        """Its symmetries."""
        return mirrors_of(*self._found[:2], np.random.default_rng(self.seed))

    @cached_property
    def least_rss(self) -> float:
        """With the weights that were given, within any bounds, and with no prior."""
        best = descended(self.given, self._found[1].points[:3], prior=False).points[:1]
        return float(self.given.fits(best)[0].rss[0])

    def solve(self, weighed: bool) -> Solved:
        """The posterior. Its prior is normalised only if it is to be `weighed`."""
        (profile, peaks, of_noise), rng = self._found, np.random.default_rng(self.seed)
        of_shape, size = distinct_modes(profile, peaks, self.mirrors), len(profile.others)
        modes = [
            Mode(
                np.append(m.point, of_noise.point),
                m.height,
                block_diag(m.covariance, of_noise.covariance),
            )
            for m in (*of_shape, *along_the_ridge(profile, of_shape[0]))
        ]
        found = sample(
            lambda points, normals: self._all_drawn(points, normals, weighted=True).log_weights,
            [*[AXIS] * size, *self.of_noise],
            latent=self._latent,
            starts=None,
            modes=modes,
            least=_DRAWS if len(profile.roots) < _LONG else _DRAWS // 2,
            rng=rng,
            anneals=len(of_shape) < _MANY_MODES,
        )
        total = self.prior.log_total(self.mirrors, rng) if weighed else 0.0
        return self._solved(replace(found, log_weights=found.log_weights - total), modes, of_shape)

    def beyond(self, smaller: "ShapeSolver", solved: Solved) -> Solved | None:
        """The same from the posterior of a candidate with fewer parts, if the rest are faint."""
        profile, rng = self.given, np.random.default_rng(self.seed)
        found = extended(smaller.given, solved.component.rule, solved.z, solved.rss, profile, rng)
        if found is None:
            return None
        points, log_weights, accuracy = found
        peaks = descended(profile, points[np.argsort(-log_weights)[:8]])
        self.__dict__["_found"] = profile, peaks, _NO_UNKNOWNS  # in place of the search
        latent = rng.standard_normal((len(points), self._latent))
        drawn = Sample(
            folded(profile, self.mirrors, points),
            latent,
            log_weights + solved.log_integral,
            accuracy,
        )
        modes = distinct_modes(profile, peaks, self.mirrors)
        return self._solved(drawn, modes, modes)

    @property
    def _latent(self) -> int:
        return 1 + len(self.columns) + len(self.given.form.linear)

    def _solved(self, found: Sample, modes: list[Mode], of_shape: list[Mode]) -> Solved:
        """The first node, of no weight to speak of, is the best fit."""
        profile, size = self.given, len(self.given.others)
        whole = Rule({"": found.points[:, :1].sum(axis=1)}, found.log_weights, found.accuracy)
        rule, kept = whole.thinned(2 * _DRAWS)
        kept, weights = kept[rule.weights > _UNSEEN], rule.weights[rule.weights > _UNSEEN]
        nearest = _nearest(of_shape, found.points[kept, :size])
        likeliest = int(np.bincount(nearest, weights).argmax())
        points = np.vstack([modes[likeliest].point, found.points[kept]])
        top = descended(self._found[0], points[:1, :size], prior=False).points
        if (
            not len(profile.normals.unknowns)
            and len(top)
            and np.allclose(top, points[0, :size], 0, 0.5)
        ):
            points[0, :size] = top[0]
        drawn = self._all_drawn(points, np.vstack([0 * found.latent[0], found.latent[kept]]))
        for _, angle in profile.shaping.polar:  # within half a turn of that of the best fit
            column = drawn.coefficients[:, profile.shaping.slots[angle]]
            column -= 2 * np.pi * np.rint((column - column[0]) / (2 * np.pi))
        theta = {**theta_at(self.of_noise, points[:, size:])[0], **self._whose(len(points))}
        theta[MODE] = np.append(likeliest, nearest).astype(float)
        theta |= {NOISE: np.log(drawn.variances)} if profile.noise_sd is None else {}
        component = Component(
            Gaussians.exactly(drawn.coefficients, drawn.variances),
            Rule(theta, np.log(np.append(_UNSEEN, weights)), rule.accuracy),
            self.noise,
            [each for each in self.of_noise if each.name in self.noise.reported],
            spare=profile.dof - size if profile.noise_sd is None else np.inf,
        )
        return Solved(component, points[:, :size], drawn.rss, whole.log_integral)


def _check_origin(profile: Profile, peaks: Peaks) -> None:
    """Refuse a phase that is so far from the rows that it only repeats the period."""
    inputs, scales = profile.shaping.inputs, peaks.precisions[0].diagonal() ** -0.5
    correlations = np.abs(peaks.precisions[0] * np.outer(scales, scales) - np.eye(len(scales)))
    is_far = (np.abs(inputs).max(axis=1) > 10 * np.ptp(inputs, axis=1)).any()
    for axis, own in enumerate(profile.unknowns if is_far else ()):
        if own.cycles and correlations[axis].max() > 0.999:
            raise InputError(
                f"The phase is taken so far from the rows that it cannot be told from {own.name}. "
                "Count from nearer their values, as in (year - 2000), or use sinusoid()."
            )


def _nearest(modes: list[Mode], z: Array) -> Indices:
    gaps = (np.vecdot(z - m.point, np.linalg.solve(m.covariance, (z - m.point).T).T) for m in modes)
    return np.argmin([gap / 2 - mode.height for gap, mode in zip(gaps, modes, strict=True)], axis=0)
