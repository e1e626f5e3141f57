"""Draws within several bounds."""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, slices, squared_norms
from bayeslin.errors import InputError, listed
from bayeslin.inference.conditionals.conditional import GaussianConditional
from bayeslin.model.priors.forms import GaussianPrior
from bayeslin.numerics.distributions.truncated_t import TruncatedT
from bayeslin.numerics.integration import Latent, Theta, integrate
from bayeslin.numerics.integration.box import Sites, draw_within, each_times, sites_for
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.candidates import Bounds

DRAWS = 2**14  # a draw needs no pass over the rows, so they are cheap
_CELLS = 4_000_000  # numbers in the factors that are held together
_ALIKE = 1e-12  # the relative difference that rounding leaves between equal variances
_NOT_FLAT = 1e-8  # the share of a bound's row that rounding can leave along flat directions


@dataclass(frozen=True)
class Restriction:
    """Turns standard normals into weighted draws of β within the `bounds`, if there are any.

    The `sites` stand for the bounds at a typical node, per unit of σ².
    """

    bounds: Bounds | None
    sites: Sites | None = None

    @property
    def size(self) -> int:
        """How many normals it takes, before those of the conditional."""
        return 0 if self.bounds is None else len(self.bounds.low)

    def tuned(self, typical: GaussianConditional) -> "Restriction":
        """To suit a conditional of one node."""
        if self.bounds is None:
            return self
        mean = typical.project(self.bounds.rows)[0][:, 0]
        factor = qr_factor(typical.loadings(self.bounds.rows)[0].T)
        sites = sites_for(factor, mean, self.bounds.low, self.bounds.high, self._at(typical))
        # The draws begin where the limits press hardest, as the later ones depend on them least.
        order = np.argsort(-sites.precision * squared_norms(factor), kind="stable")
        sites = Sites(*(each[order] for each in sites.tempered(float(typical.noise[0]))))
        return Restriction(self.bounds[order], sites)

    def _at(self, typical: GaussianConditional) -> Sites | None:
        return self.sites and self.sites.tempered(1 / float(typical.noise[0]))

    def draw(self, conditional: GaussianConditional, normals: Array) -> tuple[Array, Array]:
        """β at each node, and log weights whose mean is the mass within the bounds."""
        nodes = np.arange(len(normals))
        bounds, size = self.bounds, self.size
        if bounds is None:
            return conditional.transform(nodes, normals), np.zeros(len(nodes))
        mean, variances = (each.T for each in conditional.project(bounds.rows))
        # Nodes that differ only in σ share one factorisation.
        variances = variances / conditional.noise[:, None]
        alike = np.allclose(variances, variances[0], rtol=_ALIKE, atol=0)
        step = len(nodes) if alike else _CELLS // (size * conditional.rank) + 1
        sites, sds = self.sites or Sites(*np.zeros((3, size))), np.sqrt(conditional.noise)
        free, log_weights = normals[:, size:].copy(), np.empty(len(nodes))
        for part in slices(len(nodes), step):
            own = nodes[part][: 1 if alike else None]
            loadings = conditional.take(own).loadings(bounds.rows) / sds[own, None, None]
            basis, factor = np.linalg.qr(loadings.mT)
            signs = np.sign(factor.diagonal(0, 1, 2))
            basis, factor = basis * signs[:, None], factor * signs[:, :, None]
            z, log_weights[part] = draw_within(
                factor, sds[part], mean[part], bounds.low, bounds.high, sites, normals[part, :size]
            )
            leading = free[part, : basis.shape[1]]
            leading += each_times(z - each_times(leading, basis), basis.mT)
        return conditional.transform(nodes, free), log_weights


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
    proper = np.abs(flat).sum(axis=1) <= _NOT_FLAT * np.abs(rows).sum(axis=1)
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
    sites = sites_for(factor, mean, bounds.low, bounds.high)

    def log_weights(theta: Theta, normals: Array) -> Array:
        limits = bounds.low, bounds.high
        return draw_within(factor[None], np.ones(1), mean[None], *limits, sites, normals)[1]

    return integrate(log_weights, [], seed=seed, latent=Latent(len(low), draws=DRAWS)).log_integral
