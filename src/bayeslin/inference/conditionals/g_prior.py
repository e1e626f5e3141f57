"""Bayes factors and posteriors under g-priors, which need only ranks and residual sums.

A candidate adds k directions to a flat span, and they get the prior N(0, g σ² I) in orthonormal
coordinates. With S₀ and S the residual sums without and with them, and ν = n - flat rank, the
shrunken fit leaves M = S + (S₀ - S) / (1 + g), and the Bayes factor given g is

    (1 + g)^(-k/2) (M / S₀)^(-ν/2)             if σ is unknown,
    (1 + g)^(-k/2) exp((S₀ - M) / 2σ²)         if it is known.

The factor exp(S₀ / 2σ²) is left out. Every candidate has it, and if it is huge it takes the digits.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from bayeslin.arrays import TINY, Array, Matrix, dense, log_sum_exp, slices, squared_norms
from bayeslin.inference.conditionals.conditional import ROUNDING_SHARE, LeftOut, freedom
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.model.variance import VariancePrior
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span, Subspace, flat_first

_LEAST_RSS = 1e-32  # as a share of S₀: about the square of the rounding error
_ALIKE = 1e-10  # nodes whose posteriors differ by less, in sds, are merged
_DEPTH = 32  # in log weight below the heaviest node, past which a node is dropped
_LEFT_OUT_DEPTH = 25  # the same for a row's prediction from the others, which needs fewer digits


def log_terms(
    nodes: tuple[Array, Array],
    sizes: Array,
    rss: Array,
    flat_rss: Array | float,
    *,
    dof: float,
    noise_sd: float | None,
) -> tuple[Array, Array]:
    """1/(1 + g) at some `nodes` in log g, and the log of each one's share of each Bayes factor.

    `sizes` (k), `rss` (S) and `flat_rss` (S₀) broadcast together, and the nodes add a last axis.
    """
    log_g, log_weights = nodes
    log_kept = -np.logaddexp(0, log_g)
    kept = np.exp(log_kept)
    rss, flat = rss[..., None], np.asarray(flat_rss)[..., None]
    gain = np.maximum(flat - rss, 0)
    if noise_sd is not None:
        fit = (rss + gain * kept) / (-2 * noise_sd**2)
    elif (flat > 0).all():
        # Each form keeps its digits where the other loses them.
        lost = gain * ((kept - 1) / flat)
        direct = np.log(np.maximum((rss + gain * kept) / flat, TINY))
        near = np.log1p(np.maximum(lost, -0.5))
        fit = -dof / 2 * np.where(lost > -0.5, near, direct)
    else:
        fit = 0 * gain
    return kept, fit + (sizes[..., None] / 2 * log_kept + log_weights)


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

    @property
    def log_flat(self) -> float:
        """The score of the flat span itself."""
        return 0.0 if self.noise_sd is None else -self.rss / (2 * self.noise_sd**2)

    def terms(self, sizes: Array, rss: Array) -> tuple[Array, Array]:
        """The nodes 1/(1 + g), and the log of each one's share of each Bayes factor."""
        least = max(float(rss.min()), _LEAST_RSS * self.rss, TINY)
        noise = least / max(self.dof, 1) if self.noise_sd is None else self.noise_sd**2
        nodes = self.scale.nodes(int(sizes.max()), math.log1p(self.rss / noise))
        return log_terms(nodes, sizes, rss, self.rss, dof=self.dof, noise_sd=self.noise_sd)

    def weighed(self, sizes: Array, rss: Array) -> tuple[Array, Array]:
        """The log Bayes factors against the flat span, and the posterior means of 1/(1 + g).

        They are for candidates that add `sizes` directions and leave `rss`.
        """
        log_factors, means = np.empty((2, len(sizes)))
        for part in slices(len(sizes), 512):
            kept, terms = self.terms(sizes[part], rss[part])
            log_factors[part] = log_sum_exp(terms)
            means[part] = np.exp(terms - log_factors[part, None]) @ kept
        return np.where(sizes > 0, log_factors, self.log_flat), means

    def posterior(self, span: Span, flat: Subspace) -> "GPriorConditional":
        """One node for each value of g. Their `log_marginal` includes their prior mass."""
        size, known = span.rank - flat.rank, self.noise_sd is not None
        kept, log_weights = np.zeros(1), np.zeros(1)
        noise = np.array([0.0 if known or span.exact else span.rss / self.dof])
        if size:
            kept, terms = self.terms(np.array([size]), np.array([span.rss]))
            live = terms[0] >= terms.max() - _DEPTH
            kept, log_weights = kept[live], terms[0, live]
            noise = (span.rss + max(self.rss - span.rss, 0) * kept) / max(self.dof, TINY)
            # Far out in g the nodes no longer differ, so one stands for them all.
            far = (kept * math.sqrt(self.rss / max(noise.min(), TINY)) < _ALIKE) & (kept < _ALIKE)
            far &= noise < noise.min() * (1 + _ALIKE)
            if not known and far.sum() > 1:
                last = int(far.argmax())
                log_weights[last] = log_sum_exp(log_weights[far])
                kept, log_weights, noise = (each[: last + 1] for each in (kept, log_weights, noise))
        if self.noise_sd is not None:
            noise = np.full(len(kept), self.noise_sd**2)
        axes, fitted, unexplained = span.inverse, span.fitted, span.unexplained
        if size:
            rotation = flat_first(span, flat)
            axes, fitted, unexplained = axes @ rotation, fitted @ rotation, unexplained @ rotation
        lost = kept[:, None] * (np.arange(span.rank) >= flat.rank)
        return GPriorConditional(
            span.problem.size,
            span.columns,
            centre=span.estimate[None],
            axes=axes[None],
            frame=np.zeros(len(kept), np.intp),
            offsets=unexplained - lost * fitted,
            variances=(1 - lost) * noise[:, None],
            noise=noise,
            dof=np.inf if known else self.dof,
            log_marginal=log_weights,
            integral=self,
            span=span,
            flat=flat,
        )


@dataclass(frozen=True, kw_only=True)
class GPriorConditional(Gaussians):
    """The posterior under a g-prior on what the `span` adds to the `flat` space."""

    integral: GPriorIntegral = field(repr=False)
    span: Span
    flat: Subspace

    def without_each(self, rows: Matrix, response: Array, variances: Array) -> LeftOut:
        """A g-prior is built from the rows, so it is rebuilt from the fit without each."""
        integral, span, flat = self.integral, self.span, self.flat
        along = dense(rows[:, self.columns]) @ self.axes[0]
        fitted = span.fitted @ flat_first(span, flat) if span.rank > flat.rank else span.fitted

        def least_squares(rank: int, rss: float) -> tuple[Array, Array, Array]:
            left = freedom(squared_norms(along[:, :rank], 1)[:, None] / variances)
            residual = (response - along[:, :rank] @ fitted[:rank])[:, None] / left
            rest = np.maximum(rss - residual**2 * left / variances, ROUNDING_SHARE * rss)
            return residual, variances / left, rest

        residual, spread, rss = least_squares(span.rank, span.rss)
        size, count, dof = span.rank - flat.rank, span.problem.count, integral.dof - 1
        known = None if integral.noise_sd is None else integral.noise_sd**2
        if not size:
            noise = known or rss / dof
            return LeftOut(residual, noise * spread, self.dof - 1, np.zeros(1), final=True)

        flat_residual, flat_spread, flat_rss = least_squares(flat.rank, flat.rss)
        scale = integral.scale
        scale = scale.times((count - 1) / count) if scale.follows_count else scale
        least = known or np.nanmin(rss, initial=span.rss) / dof
        log_g, log_weights = scale.nodes(size, math.log1p(flat.rss / least))
        kept = 1 / (1 + np.exp(log_g))
        penalised_rss = rss + (flat_rss - rss) * kept
        if known is None:
            fit, noise = -dof / 2 * np.log(penalised_rss / flat_rss), penalised_rss / dof
        else:
            fit, noise = (flat_rss - flat.rss - penalised_rss) / (2 * known), np.array(known)
        whole = integral.weighed(np.array([size]), np.array([span.rss]))[0]
        log_weights = log_weights + size / 2 * np.log(kept) + fit - whole
        live = (log_weights > log_weights.max(axis=1, keepdims=True) - _LEFT_OUT_DEPTH).any(axis=0)
        live[0] = True
        residuals = residual + kept * (flat_residual - residual)
        scales = noise * (spread + kept * (flat_spread - spread))
        return LeftOut(
            residuals[:, live], scales[:, live], self.dof - 1, log_weights[:, live], final=True
        )
