"""Draws within several bounds.

The bounded coefficients are drawn one after another from truncated normals (Geweke, Hajivassiliou
and Keane), tilted towards the most probable point within the bounds (after Botev, 2017), so that
the weights stay even when the data lie far outside.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array
from bayeslin.errors import InputError, listed
from bayeslin.inference.conditionals.conditional import GaussianConditional
from bayeslin.model.priors.forms import GaussianPrior
from bayeslin.numerics.distributions.truncated_t import TruncatedT
from bayeslin.numerics.integration import Latent, Theta, integrate
from bayeslin.numerics.linalg.triangular import qr_factor, solve
from bayeslin.summary.candidates import Bounds

DRAWS = 2**14  # a draw needs no pass over the rows, so they are cheap


@dataclass(frozen=True)
class Restriction:
    """Turns standard normals into weighted draws of β within the `bounds`, if there are any.

    `pressure` is the force on each bound at a typical node, times that coefficient's variance.
    """

    bounds: Bounds | None
    pressure: Array | float = 0.0

    @property
    def size(self) -> int:
        """How many normals it takes, before those of the conditional."""
        return 0 if self.bounds is None else len(self.bounds.low)

    def tuned(self, typical: GaussianConditional) -> "Restriction":
        """Tilted to suit a conditional of one node."""
        if self.bounds is None:
            return self
        mean = typical.project(self.bounds.rows)[0][:, 0]
        factor = qr_factor(typical.loadings(self.bounds.rows)[0].T)
        pressure = _pressure(factor, self.bounds.low - mean, self.bounds.high - mean)
        return replace(self, pressure=pressure)

    def draw(self, conditional: GaussianConditional, normals: Array) -> tuple[Array, Array]:
        """β at each node, and log weights whose mean is the mass within the bounds."""
        nodes, (bounds, size) = np.arange(len(normals)), (self.bounds, self.size)
        if bounds is None:
            return conditional.transform(nodes, normals), np.zeros(len(nodes))
        mean, loadings = conditional.project(bounds.rows)[0].T, conditional.loadings(bounds.rows)
        # Nodes that differ only in σ share one factorisation.
        units = np.sqrt(conditional.noise)[:, None, None]
        loadings = loadings / units
        alike = np.allclose(loadings, loadings[0], rtol=1e-12, atol=0)
        basis, factor = np.linalg.qr(loadings[: 1 if alike else None].mT)
        signs = np.sign(factor.diagonal(0, 1, 2))
        basis, factor = basis * signs[:, None], factor * signs[:, :, None] * units
        z, log_weights = _sequential(
            factor, bounds.low - mean, bounds.high - mean, self.pressure, normals[:, :size]
        )
        free = normals[:, size:].copy()
        leading = free[:, : basis.shape[1], None]
        leading += basis @ (z[:, :, None] - basis.mT @ leading)
        return conditional.transform(nodes, free), log_weights


def _pressure(factor: Array, low: Array, high: Array) -> Array:
    """The Lagrange multipliers of the least z with low < factorᵀz < high, times the variances."""
    from scipy.optimize import lsq_linear

    sds = np.linalg.norm(factor, axis=0)
    whiten = solve(factor, np.diag(sds), transposed=True)
    nearest = whiten @ lsq_linear(whiten, np.zeros(len(low)), (low / sds, high / sds), "bvls").x
    return solve(factor, nearest) * sds**2


def _sequential(
    factor: Array, low: Array, high: Array, pressure: Array | float, normals: Array
) -> tuple[Array, Array]:
    """Standard normal z with low < factorᵀz < high, (draws, bounds); and their log weights."""
    from scipy.special import ndtr

    multipliers = pressure / np.sum(factor**2, axis=1)
    tilt = (np.triu(factor, 1) @ multipliers[:, :, None])[:, :, 0]
    z, log_weights = np.zeros_like(normals), np.zeros(len(normals))
    for index, shift in enumerate(tilt.T):
        so_far, pivot = (
            np.sum(factor[:, :index, index] * z[:, :index], axis=1),
            factor[:, index, index],
        )
        least, most = ((end[:, index] - so_far) / pivot - shift for end in (low, high))
        between = TruncatedT(least, most, np.inf)
        z[:, index] = shift + between.quantile(ndtr(normals[:, index]))
        log_weights += between.log_mass + shift * (shift / 2 - z[:, index])
    return z, log_weights


def binding(bounds: Bounds | None, prior: GaussianPrior) -> Bounds | None:
    """Those of the bounds whose coefficients a candidate has."""
    if bounds is None:
        return None
    present = np.abs(prior.of_coordinates(bounds.rows[:, prior.columns])).sum(axis=1) > 0
    if (barred := ~present & ((bounds.low > 0) | (bounds.high < 0))).any():
        raise InputError(
            f"{bounds.labels[barred.argmax()]} is zero in some candidates, so its bounds must "
            "admit zero. Widen them, or put the term in every candidate."
        )
    return bounds[present] if present.any() else None


def log_prior_mass(prior: GaussianPrior, bounds: Bounds, seed: int) -> float:
    """The prior mass within the bounds. A flat coefficient's is the same for every candidate."""
    rows, free = prior.of_coordinates(bounds.rows[:, prior.columns]), prior.unblocked
    mean, root, flat = np.zeros(len(rows)), np.delete(rows, free, axis=1), rows[:, free]
    if (fixed := prior.prior_rows) is not None:
        root = np.linalg.lstsq(fixed.matrix[:, free].T, flat.T)[0].T
        mean, flat = root @ fixed.target, flat - root @ fixed.matrix[:, free]
    proper = np.abs(flat).sum(axis=1) <= 1e-8 * np.abs(rows).sum(axis=1)
    bounds, mean, root = bounds[proper], mean[proper], root[proper]
    limits = np.append(bounds.low, bounds.high)
    if fixed is None and limits[np.isfinite(limits)].any():
        raise InputError(
            f"The prior of {listed(bounds.labels)} scales with the noise, so the evidence can take "
            "only zero as a limit. Use (0, None) or (None, 0), a Normal prior, or one formula."
        )
    low, high = bounds.low - mean, bounds.high - mean
    if len(mean) < 2:
        sd = np.linalg.norm(root, axis=1)
        return float(TruncatedT(low / sd, high / sd, np.inf).log_mass.sum())
    factor = qr_factor(root.T)
    factor *= np.sign(factor.diagonal())[:, None]
    pressure = _pressure(factor, low, high)

    def log_weights(theta: Theta, normals: Array) -> Array:
        return _sequential(factor[None], low[None], high[None], pressure, normals)[1]

    return integrate(log_weights, [], seed=seed, latent=Latent(len(low), draws=DRAWS)).log_integral
