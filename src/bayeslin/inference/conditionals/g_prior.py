"""Bayes factors and posteriors under g-priors, which need only ranks and residual sums.

A candidate adds k directions to a flat span, and they get the prior N(0, g σ² I) in orthonormal
coordinates. With S₀ and S the residual sums without and with them, and ν = n - flat rank, the
shrunken fit leaves M = S + (S₀ - S) / (1 + g), and the Bayes factor given g is

    (1 + g)^(-k/2) (M / S₀)^(-ν/2)             if σ is unknown,
    (1 + g)^(-k/2) exp((S₀ - M) / 2σ²)         if it is known.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised, slices
from bayeslin.inference.components import Components
from bayeslin.model.variance import VariancePrior
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span, Subspace


@dataclass(frozen=True)
class GPriorIntegral:
    """A g-prior beyond a flat span that leaves the residual sum `rss` on `dof` degrees."""

    scale: VariancePrior
    rss: float
    dof: float
    noise_sd: float | None

    @classmethod
    def beyond(cls, problem: Problem, flat: Subspace, scale: VariancePrior) -> "GPriorIntegral":
        """The g-prior on whatever a candidate adds to the flat span."""
        return cls(scale, flat.rss, problem.count - flat.rank, problem.noise_sd)

    def terms(self, sizes: Array, rss: Array) -> tuple[Array, Array]:
        """The nodes 1/(1 + g), and the log of each one's share of each Bayes factor."""
        least = max(float(rss.min()), 1e-32 * self.rss, 1e-300)
        noise = least / max(self.dof, 1) if self.noise_sd is None else self.noise_sd**2
        log_g, log_weights = self.scale.nodes(int(sizes.max()), math.log1p(self.rss / noise))
        log_kept = -np.logaddexp(0, log_g)
        kept = np.exp(log_kept)
        gain = np.maximum(self.rss - rss, 0)[:, None]
        if self.noise_sd is not None:
            fit = gain * ((1 - kept) / (2 * self.noise_sd**2))
        elif self.rss > 0:
            # Each form keeps its digits where the other loses them.
            lost = gain * ((kept - 1) / self.rss)
            direct = np.log(np.maximum((rss[:, None] + gain * kept) / self.rss, 1e-300))
            near = np.log1p(np.maximum(lost, -0.5))
            fit = -self.dof / 2 * np.where(lost > -0.5, near, direct)
        else:
            fit = 0 * gain
        return kept, fit + (sizes[:, None] / 2 * log_kept + log_weights)

    def log_bayes_factors(self, sizes: Array, rss: Array) -> Array:
        """Against the flat span, for candidates that add `sizes` directions and leave `rss`."""
        parts = [log_sum_exp(self.terms(sizes[s], rss[s])[1]) for s in slices(len(sizes), 512)]
        return np.where(sizes > 0, np.concatenate(parts), 0.0)

    def posterior(self, span: Span, flat: Subspace) -> Components:
        """One component for each node in g."""
        size = span.rank - flat.rank
        if not size:
            return replace(
                least_squares(span), offsets=span.unexplained[None], origin=(self, span, flat)
            )
        kept, terms = self.terms(np.array([size]), np.array([span.rss]))
        live = terms[0] > terms.max() - 32
        kept, weights = kept[live], normalised(terms[0, live])
        noise = (span.rss + max(self.rss - span.rss, 0) * kept) / max(self.dof, 1e-300)
        # Far out in g the components no longer differ, so one stands for them all.
        far = (kept * math.sqrt(self.rss / max(noise.min(), 1e-300)) < 1e-10) & (kept < 1e-10)
        far &= noise < noise.min() * (1 + 1e-10)
        if self.noise_sd is None and far.sum() > 1:
            last = int(far.argmax())
            weights[last] = weights[far].sum()
            kept, weights, noise = kept[: last + 1], weights[: last + 1], noise[: last + 1]
        rotation = flat_first(span, flat)
        shrunk = np.arange(span.rank) >= flat.rank
        lost = kept[:, None] * shrunk
        known = self.noise_sd is not None
        return Components(
            span.columns,
            span.estimate,
            span.inverse @ rotation,
            offsets=span.unexplained @ rotation - lost * (span.fitted @ rotation),
            variances=(1 - lost) * (noise[:, None] if self.noise_sd is None else self.noise_sd**2),
            weights=weights,
            dof=np.inf if known else self.dof,
            noise=0 * noise if known else noise,
            level=np.ones(len(noise)),
            origin=(self, span, flat),
        )


def flat_first(span: Span, flat: Subspace) -> Array:
    """A rotation of the span's orthonormal coordinates that puts the flat directions first."""
    if isinstance(flat, Span) and np.array_equal(flat.columns, span.columns[: flat.rank]):
        return np.eye(span.rank)
    return np.asarray(np.linalg.qr(span.basis.T @ flat.basis, mode="complete")[0])


def least_squares(span: Span) -> Components:
    """The posterior under the flat prior. An exact fit has no spread."""
    problem = span.problem
    if problem.noise_sd is None:
        dof = problem.count - span.rank
        variance = noise = 0.0 if span.exact else span.rss / dof
    else:
        dof, variance, noise = np.inf, problem.noise_sd**2, 0.0
    return Components.single(span.columns, span.estimate, span.inverse, variance, dof, noise)
