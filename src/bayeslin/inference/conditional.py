"""Evidence and posterior, given every unknown but the coefficients, σ and one block's scale.

The priors are more rows under the data's factor. The coordinates outside the free block are
eliminated first. What is left has singular values s and response parts a along them, so that at
the scale g the volume is Π(1 + g s²) and the misfit is S + Σ a² / (1 + g s²), each at a cost
linear in the block's size.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.inference.components import Components
from bayeslin.inference.quadrature import trapezoid
from bayeslin.inference.wide import Wide
from bayeslin.model.priors.forms import GaussianPrior, ScaledBlock
from bayeslin.model.variance import Fixed
from bayeslin.numerics.linalg.triangular import inverse, log_determinant, qr_factor, solve

WIDE = 300  # unseen directions beyond this many are not written out


@dataclass(frozen=True)
class Setting:
    """What is held fixed. `factor` is that of the whitened [coordinates, response].

    `log_det` is what whitening adds to the log likelihood. `sd` is the noise sd, or None to
    integrate it out. `noise` is the part of a given variance that was not quoted. `values` are the
    log g of the blocks, and any other unknowns, by name. A misfit below `least` is rounding.
    """

    factor: Array
    count: float
    log_det: float
    sd: float | None
    noise: float
    values: Mapping[int | str, float]
    least: float


class Conditional:
    """The solution at one setting. `shift` moves the nodes of g, to spread them over many calls."""

    def __init__(
        self, prior: GaussianPrior, free: ScaledBlock | None, setting: Setting, shift: float = 0.0
    ) -> None:
        self.prior, self.free, self.setting = prior, free, setting
        width = len(prior.columns)
        self.own = free.indices if free else np.arange(0)
        self.others = np.delete(np.arange(width), self.own)
        self.dof = setting.count - prior.flat_count
        rows, log_det = self._stacked()
        size = len(self.others)
        ordered = rows[:, np.concatenate([self.others, self.own, [width]])]
        factor = qr_factor(ordered)
        self.top, rest = factor[:size], factor[size:, size:]
        log_det += setting.log_det - log_determinant(self.top[:, :size])
        self.block = rest[:, :-1]
        self.left, self.lengths, self.right = _singular(self.block)
        self.along = self.left.T @ rest[:, -1]
        self.rss = max(float(np.sum((rest[:, -1] - self.left @ self.along) ** 2)), setting.least)
        self.log_g, terms = self._nodes(shift)
        self.weights = normalised(terms)
        self.log_marginal = float(log_sum_exp(terms)) + log_det

    def _stacked(self) -> tuple[Array, float]:
        prior, setting = self.prior, self.setting
        rows, log_det = [setting.factor], 0.0
        for block in prior.blocks:
            if block is not self.free:
                log_g = setting.values[block.name]
                rows.append(np.zeros((len(block.indices), rows[0].shape[1])))
                rows[-1][np.arange(len(block.indices)), block.indices] = math.exp(-log_g / 2)
                log_det -= len(block.indices) * log_g / 2
        if prior.prior_rows is not None:
            assert setting.sd is not None
            rows.append(
                setting.sd * np.column_stack([prior.prior_rows.matrix, prior.prior_rows.target])
            )
            log_det += prior.prior_rows.log_jacobian + len(rows[-1]) * math.log(setting.sd)
        if len(rows) == 1:
            return rows[0], log_det
        # Householder keeps the digits of light rows only if the heavy ones come first.
        stack = np.vstack(rows)
        return stack[np.argsort(-np.abs(stack[:, :-1]).sum(axis=1))], log_det

    def _misfit(self, log_g: Array) -> tuple[Array, Array]:
        """The misfit, and g s² along each direction."""
        gain = np.exp(np.minimum(log_g, 600))[:, None] * self.lengths**2
        return self.rss + (1 / (1 + gain)) @ self.along**2, gain

    def _log_likelihood(self, log_g: Array) -> Array:
        penalised_rss, gain = self._misfit(log_g)
        sd, half = self.setting.sd, self.dof / 2
        if sd is None:
            fit = math.lgamma(half) - half * np.log(math.pi * penalised_rss)
        else:
            fit = -half * math.log(2 * math.pi * sd**2) - penalised_rss / (2 * sd**2)
        return fit - np.log1p(gain).sum(axis=1) / 2

    def _nodes(self, shift: float) -> tuple[Array, Array]:
        if self.free is None or isinstance(self.free.scale, Fixed):
            log_g = np.array([self.free.scale.centre if self.free else 0.0])
            return log_g, self._log_likelihood(log_g)
        scale = self.free.scale
        noise = self.rss / self.dof if self.setting.sd is None else self.setting.sd**2
        reach = np.log(np.max(self.along**2 / self.lengths**2, initial=1e-300) / noise + 1e-300)
        return trapezoid(
            lambda log_g: self._log_likelihood(log_g) + scale.log_density(log_g),
            scale.centre - min(scale.below, 30) + shift,
            min(max(scale.centre, reach), scale.centre + 150) + 10,
            0.5,
        )

    def thinned(self, share: float, draw: float | None) -> tuple[Array, Array]:
        """The nodes of g that matter when this setting has a `share` of the probability.

        Among very many settings, a few nodes placed by the uniform number `draw` do as well as all.
        """
        if draw is None:
            kept = self.weights >= min(1e-13 / max(share, 1e-13), self.weights.max()) * (share < 1)
            return self.log_g[kept], self.weights[kept] / self.weights[kept].sum()
        if len(self.log_g) == 1:
            return self.log_g, self.weights
        below = np.cumsum(self.weights) - self.weights / 2
        return np.interp((np.arange(4) + draw) / 4, below, self.log_g), np.full(4, 0.25)

    def part(self, log_g: Array, weights: Array, compact: bool) -> Components | Wide:
        """The posterior at nodes of g. If `compact`, a very wide block's prior stays implicit."""
        prior, setting, size = self.prior, self.setting, len(self.others)
        penalised_rss, gain = self._misfit(log_g)
        level = (
            penalised_rss / self.dof
            if setting.sd is None
            else np.full(len(penalised_rss), setting.sd**2)
        )
        g = np.exp(log_g)[:, None]
        seen = self.block.T @ (self.left / self.lengths) if self.right is None else self.right
        unseen = len(self.own) - len(self.lengths)
        offsets, variances = g * self.lengths / (1 + gain) * self.along, g / (1 + gain)
        wide = compact and unseen > WIDE and prior.transform.ndim == 1
        directions = seen
        if unseen and not wide:
            directions = np.hstack(
                [seen, np.linalg.qr(seen, mode="complete")[0][:, seen.shape[1] :]]
            )
            offsets = np.pad(offsets, [(0, 0), (0, unseen)])
            variances = np.hstack([variances, np.repeat(g, unseen, axis=1)])
        root = inverse(self.top[:, :size])
        follow = -root @ self.top[:, size:-1]
        axes = np.zeros((len(prior.columns), 1 + size + directions.shape[1]))
        axes[self.others] = np.column_stack(
            [solve(self.top[:, :size], self.top[:, -1]), root, follow @ directions]
        )
        axes[self.own, 1 + size :] = directions
        axes = prior.to_coefficients(axes)
        values = {name: np.full(len(g), value) for name, value in setting.values.items()}
        seen_part = Components(
            prior.columns,
            axes[:, 0],
            axes[:, 1:],
            offsets=np.hstack([np.zeros((len(g), size)), offsets]),
            variances=np.hstack([np.ones((len(g), size)), variances]) * level[:, None],
            weights=weights,
            dof=self.dof if setting.sd is None else np.inf,
            noise=level if setting.sd is None else np.full(len(g), setting.noise),
            level=level,
            unknowns=values | ({self.free.name: log_g} if self.free else {}),
        )
        if not wide:
            return seen_part
        follow = prior.transform[self.others, None] * (follow - follow @ seen @ seen.T)
        own, others = prior.columns[self.own], prior.columns[self.others]
        return Wide(
            seen_part, own, prior.transform[self.own], seen, others, follow, g[:, 0] * level
        )


def _singular(block: Array) -> tuple[Array, Array, Array | None]:
    """The SVD without the values that are rounding; without right vectors too, if very wide."""
    if not block.size:
        return np.zeros((len(block), 0)), np.zeros(0), np.zeros((block.shape[1], 0))
    wide = block.shape[1] > len(block) + WIDE
    left, lengths, right = np.linalg.svd(
        qr_factor(block.T).T if wide else block, full_matrices=False
    )
    real = lengths > 1e-13 * lengths[0] + 1e-150
    return left[:, real], lengths[real], None if wide else right[real].T
