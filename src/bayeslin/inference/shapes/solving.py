"""The posterior of a curve with a learned shape, as weighted draws of all its coefficients.

Only the shape θ is sampled, about every peak that the search found. Given θ, σ and the linear
coefficients come from their exact laws. Under other noise they come from those of weighted least
squares, and a draw's weight gains the real likelihood over that one.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from bayeslin.arrays import Array, Indices
from bayeslin.caching import cached_property
from bayeslin.errors import InputError, TooFewRowsError, counted, listed
from bayeslin.inference.conditionals.conditional import NOISE
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.shapes.folding import (
    Mirror,
    along_the_ridge,
    distinct_modes,
    is_kept,
    mirrors_of,
)
from bayeslin.inference.shapes.prior import ShapePrior
from bayeslin.inference.shapes.profile import Profile, back_substituted
from bayeslin.inference.shapes.search import Peaks, descended, search
from bayeslin.model.noise import Noise
from bayeslin.numerics.integration import Hyperparameter, Rule, Theta
from bayeslin.numerics.integration.hyperparameter import theta_at
from bayeslin.numerics.integration.modes import Mode, find_modes
from bayeslin.numerics.integration.sampler import sample
from bayeslin.summary.observations import Observations

MODE = "mode"  # in θ: the peak that each draw is nearest
_DRAWS = 4096
_SCORES = np.linspace(-8, 8, 129)
_WIDER = 1.25  # than least squares, for the draws under other noise
_AXIS = Hyperparameter("", np.zeros_like, 0, 1, search="multimodal", resolution=1)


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
        each = [profile.tangled(values) for values in fits.values[fits.rss < np.inf]]
        if all(own.any() for own in each):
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
        mode = mode or Mode(np.zeros(0), 0.0, np.eye(0))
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
        peaks, of_noise = self._checked(profile, rng), Mode(np.zeros(0), 0.0, np.eye(0))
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

    def _drawn(
        self, points: Array, normals: Array, mirrors: list[Mirror]
    ) -> tuple[Array, Array, Array]:
        """The coefficients, σ² and the log weight, for points in z and the noise's unknowns."""
        profile, noise = self._found[0], self.noise
        (z, rest), wider = np.hsplit(points, [len(profile.others)]), 1 if noise.is_white else _WIDER
        (fits, along), scores = profile.fits(z), normals * wider
        variance = profile.variance(fits.rss)
        if profile.noise_sd is None:
            variance = (
                variance * profile.dof * np.exp(-np.interp(scores[:, 0], _SCORES, self._log_chi))
            )
        plain, linear = np.hsplit(scores[:, 1:] * np.sqrt(variance)[:, None], [len(self.columns)])
        amplitudes = fits.values[:, profile.form.linear] + back_substituted(fits.factor, linear)
        left = along[-1] - np.einsum("jnc,nj->nc", along[:-1], amplitudes) + plain
        coefficients = np.zeros((len(z), self.size))
        coefficients[:, self.columns] = back_substituted(profile.plain[1][None], left)
        coefficients[:, -fits.values.shape[1] :] = fits.values
        coefficients[:, profile.form.linear - fits.values.shape[1]] = amplitudes

        for pair in profile.shaping.polar:
            along_x, along_y = coefficients[:, (own := np.array(pair) - fits.values.shape[1])].T
            coefficients[:, own] = np.column_stack(
                [np.hypot(along_x, along_y), np.arctan2(along_y, along_x)]
            )

        found = self._prior.log_density(z, fits) - profile.misfit(fits.rss)
        found -= np.log(fits.factor.diagonal(0, 1, 2)[:, :-1]).sum(axis=1)
        if not noise.is_white:
            theta, log_prior = theta_at(self.of_noise, rest)
            curves = self.observations.curves(coefficients, slice(None))
            squares = profile.roots**2 @ (profile.response[:, None] - curves) ** 2 / variance
            found += (
                self._log_likelihood(curves, theta, variance) + noise.log_tilt(theta) + log_prior
            )
            found += (
                squares + profile.count * np.log(variance) - np.sum(scores**2 - normals**2, 1)
            ) / 2
        is_allowed = is_kept(profile, mirrors, z) & (found < np.inf)
        return coefficients, variance, np.where(is_allowed, found, -np.inf)

    @cached_property
    def _prior(self) -> ShapePrior:
        return ShapePrior(self.given)

    @cached_property
    def least_rss(self) -> float:
        """With the weights that were given, within any bounds, and with no prior."""
        with np.errstate(all="ignore"):
            best = descended(self.given, self._found[1].points[:3], prior=False).points[:1]
            return float(self.given.fits(best)[0].rss[0])

    @np.errstate(all="ignore")
    def solve(self) -> Component:
        """The posterior. Its first node, of no weight to speak of, is the best fit."""
        (profile, peaks, of_noise), rng = self._found, np.random.default_rng(self.seed)
        mirrors = mirrors_of(profile, peaks, rng)
        of_shape = distinct_modes(profile, peaks, mirrors)
        modes = [
            Mode(
                np.append(m.point, of_noise.point),
                m.height,
                block_diag(m.covariance, of_noise.covariance),
            )
            for m in (*of_shape, *along_the_ridge(profile, of_shape[0]))
        ]

        def drawn(points: Array, normals: Array) -> list[Array]:
            each = (
                self._drawn(points[run], normals[run], mirrors) for run in profile.runs(len(points))
            )
            return list(map(np.concatenate, zip(*each, strict=True)))

        found = sample(
            lambda points, normals: drawn(points, normals)[2],
            [*[_AXIS] * len(profile.others), *self.of_noise],
            latent=1 + len(self.columns) + len(profile.form.linear),
            starts=None,
            modes=modes,
            least=_DRAWS,
            rng=rng,
        )
        rule = Rule({"": found.points[:, :1].sum(axis=1)}, found.log_weights, found.accuracy)
        rule, kept = rule.thinned(2 * _DRAWS)
        is_seen = rule.weights > 1e-12
        points, latent = found.points[kept[is_seen]], found.latent[kept[is_seen]]
        likeliest = np.bincount(
            _nearest(of_shape, points[:, : len(profile.others)]).astype(np.intp),
            rule.weights[is_seen],
        ).argmax()
        points, latent = (
            np.vstack([modes[likeliest].point, points]),
            np.vstack([0 * latent[0], latent]),
        )
        (coefficients, variance, _), (z, rest) = (
            drawn(points, latent),
            np.hsplit(points, [len(profile.others)]),
        )
        theta = {**theta_at(self.of_noise, rest)[0], MODE: _nearest(of_shape, z)}
        theta |= {NOISE: np.log(variance)} if profile.noise_sd is None else {}
        log_weights = np.log(np.append(1e-12, rule.weights[is_seen]))
        rule = Rule(theta, log_weights, rule.accuracy)
        for _, angle in profile.shaping.polar:  # about that of the best fit
            column = coefficients[:, angle - len(profile.shaping.unknowns)]
            column -= 2 * np.pi * np.rint((column - column[0]) / (2 * np.pi))
        return Component(
            Gaussians.exactly(coefficients, variance),
            rule,
            self.noise,
            [each for each in self.of_noise if each.name in self.noise.reported],
            spare=profile.dof - len(profile.others) if profile.noise_sd is None else np.inf,
        )


def _nearest(modes: list[Mode], z: Array) -> Array:
    gaps = [np.vecdot(z - m.point, np.linalg.solve(m.covariance, (z - m.point).T).T) for m in modes]
    return np.argmin(gaps, axis=0).astype(float)
