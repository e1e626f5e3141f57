"""The joint posterior of a shape, the noise's unknowns, the linear coefficients and σ.

Given the first two, the rest are drawn from their exact laws, as functions of some standard
normals. Under noise that is not Gaussian they are drawn as if it were, and a draw's weight gains
the real likelihood over that one.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.caching import cached_property
from bayeslin.inference.shapes.prior import ShapePrior
from bayeslin.inference.shapes.profile import Fits, Profile, back_substituted
from bayeslin.model.noise import Noise
from bayeslin.numerics.integration import Hyperparameter, Theta
from bayeslin.numerics.integration.hyperparameter import theta_at
from bayeslin.numerics.linalg.triangular import qr_factors
from bayeslin.summary.observations import Observations
from bayeslin.summary.shapes import CANDIDATE

_SCORES = np.linspace(-8, 8, 129)
_WIDER = 1.25  # than least squares, for the draws under noise that is not Gaussian


class Drawn(NamedTuple):
    """The coefficients, σ² and the least residual sum, at each of some nodes."""

    coefficients: Array
    variances: Array
    rss: Array


def log_likelihood(
    rows: Observations, noise: Noise, curves: Array, theta: Theta, variances: Array
) -> Array:
    """The log likelihood of some curves, (rows, nodes), given the noise's unknowns and σ²."""
    residuals = rows.response[:, None] - curves
    if not noise.is_gaussian:
        variances = variances * noise.variance(rows.covariates, theta, curves)
        return np.asarray(rows.counts @ noise.log_density(residuals, variances))
    (whitened,), log_det = noise.whitened(rows, theta, residuals.T[None])
    return log_det + _log_normal(np.vecdot(whitened, whitened), rows.counts.sum(), variances)


def _log_normal(squares: Array, count: float, variances: Array) -> Array:
    return np.asarray(-(squares / variances + count * np.log(2 * math.pi * variances)) / 2)


@dataclass(frozen=True)
class Joint:
    """The `given` profile has the weights that were given, and the `guide` the noise's likeliest.

    Their ordinary columns are the `columns` of so many coefficients. A point has z, and then the
    coordinates of the unknowns `of_noise`. Under white noise, a `condensed` profile may do the
    guide's least squares on fewer rows.
    """

    given: Profile
    guide: Profile
    observations: Observations
    noise: Noise
    of_noise: tuple[Hyperparameter, ...]
    columns: Indices
    size: int
    condensed: Profile | None = None

    @cached_property
    def prior(self) -> ShapePrior:
        """The prior of the shape."""
        return ShapePrior(self.given)

    @property
    def latent(self) -> int:
        """The number of normals in a draw."""
        return 1 + len(self.columns) + len(self.given.form.linear)

    @cached_property
    def _log_chi(self) -> Array:
        from scipy.special import gammainccinv, ndtr

        return np.log(2 * gammainccinv(self.given.dof / 2, np.minimum(ndtr(_SCORES), 1 - 1e-15)))

    def theta(self, points: Array) -> Theta:
        """The noise's unknowns at some points, and whose curve they are of."""
        whose = {CANDIDATE: np.full(len(points), float(self.given.shaping.candidate))}
        return {**theta_at(self.of_noise, points[:, len(self.given.others) :])[0], **whose}

    def fits(self, points: Array) -> tuple[Fits, Array]:
        """Least squares at each point, and the log density there of all but the normals."""
        guide, noise = self.guide, self.noise
        z, rest = np.hsplit(points, [len(guide.others)])
        theta, log_density = theta_at(self.of_noise, rest)
        fits, log_det = self._least_squares(z, theta)
        log_density += log_det - guide.log_det
        log_density += noise.log_tilt(theta) + self.prior.log_density(z, fits.values)
        log_density += guide.log_constant(guide.dof) - guide.neg_log_likelihood(fits.rss)
        if not self.prior.is_flat_on(guide):
            log_density += self.prior.log_stretch(fits)
        return fits, np.where(log_density < np.inf, log_density, -np.inf)

    def _least_squares(self, z: Array, theta: Theta) -> tuple[Fits, Array | float]:
        """With the log determinant of the whitening, which under Gaussian noise is each node's."""
        if not (self.noise.is_gaussian and self.of_noise):
            return (self.condensed or self.guide).fits(z), self.guide.log_det
        profile, size = self.given, len(self.columns)
        values, shaped = profile.columns_at(z)
        ordinary = np.broadcast_to(profile.ordinary.T[:, None], (size, *shaped.shape[1:]))
        columns, log_det = self.noise.whitened(
            self.observations, theta, np.vstack([ordinary, shaped])
        )
        whole = np.zeros((len(z), len(columns), len(columns)))
        whole[:, : columns.shape[2]] = qr_factors(columns.transpose(1, 2, 0))
        along = whole[:, :size, size:].transpose(2, 0, 1)
        factor = whole[:, size:, size:]
        rss = profile.solved(z, values, along, factor)
        return Fits(values, whole[:, :size, :size], along, factor, rss), log_det

    def linear(self, fits: Fits, normals: Array) -> tuple[Array, Array, Array]:
        """Draws of the ordinary coefficients, of the unknowns, and of σ²."""
        profile = self.guide
        scores = normals * (1 if self.noise.is_gaussian else _WIDER)
        variances = profile.variance(fits.rss)
        if profile.noise_sd is None:
            variances *= profile.dof * np.exp(-np.interp(scores[:, 0], _SCORES, self._log_chi))
        plain, moves = np.hsplit(scores[:, 1:] * np.sqrt(variances)[:, None], [len(self.columns)])
        values, own = np.array(fits.values), profile.form.linear
        values[:, own] += back_substituted(fits.factor, moves)
        plain = plain + fits.along[-1] - np.einsum("jnc,nj->nc", fits.along[:-1], values[:, own])
        return back_substituted(fits.plain, plain), values, variances

    def coefficients(self, plain: Array, values: Array) -> Array:
        """The ordinary ones and the unknowns in their places, as they are reported."""
        found, shaping = np.zeros((len(values), self.size)), self.given.shaping
        found[:, self.columns], found[:, shaping.slots] = plain, values
        for pair in shaping.polar:
            both = values[:, pair] @ [1, 1j]
            found[:, shaping.slots[list(pair)]] = np.column_stack([np.abs(both), np.angle(both)])
        return found

    def _runs(self, count: int) -> list[slice]:
        profile = self.condensed or self.given
        return profile.runs(count, len(self.columns) if self.of_noise else 0)

    def drawn(self, points: Array, normals: Array) -> Drawn:
        """The draws that some points and normals stand for."""

        def some(run: slice) -> Drawn:
            z, theta = points[run, : len(self.given.others)], self.theta(points[run])
            fits = self._least_squares(z, theta)[0]
            plain, values, variances = self.linear(fits, normals[run])
            return Drawn(self.coefficients(plain, values), variances, fits.rss)

        return Drawn(*map(np.concatenate, zip(*map(some, self._runs(len(points))), strict=True)))

    def log_density(self, points: Array, normals: Array) -> Array:
        """The likelihood times the prior, over the normals' density. The shape's has no total."""
        return np.concatenate(
            [self._weighed(points[r], normals[r]) for r in self._runs(len(points))]
        )

    def _weighed(self, points: Array, normals: Array) -> Array:
        fits, found = self.fits(points)
        if self.noise.is_gaussian:
            return found
        guide, theta = self.guide, self.theta(points)
        plain, values, variances = self.linear(fits, normals)
        curves = self.observations.curves(self.coefficients(plain, values), theta, slice(None))
        squares = guide.roots**2 @ (guide.response[:, None] - curves) ** 2
        found += log_likelihood(self.observations, self.noise, curves, theta, variances)
        found -= guide.log_det + _log_normal(squares, guide.count, variances)
        found += self.latent * math.log(_WIDER) - (_WIDER**2 - 1) * np.vecdot(normals, normals) / 2
        return np.where(found < np.inf, found, -np.inf)
