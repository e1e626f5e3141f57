"""The posterior over many subsets: moments from all of them, shapes from a sample."""

from collections.abc import Callable

import numpy as np

from bayeslin.arrays import Array, Matrix
from bayeslin.caching import cached_property
from bayeslin.inference.comparison import Models
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.inference.engine import g_prior_component
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.posterior.posterior import Members, Posterior, pooled_moments
from bayeslin.inference.subsets.core import Core
from bayeslin.inference.subsets.space import Space
from bayeslin.inference.subsets.tally import Tally
from bayeslin.model.noise import Noise, NormalNoise
from bayeslin.numerics.distributions.distribution import Distribution
from bayeslin.numerics.distributions.inverse_chi import inverse_chi
from bayeslin.numerics.distributions.student_t import inflation
from bayeslin.numerics.integration import Hyperparameter, Rule, Theta
from bayeslin.parallel import serial_blas
from bayeslin.summary.observations import Covariates
from bayeslin.summary.span import Span, flat_first

MOST_IN_FULL = 512  # up to this many models, each keeps all its nodes in g


class Averaged(Posterior):
    """Over the subsets of several spaces, which have the probabilities `shares`."""

    def __init__(
        self, tallies: dict[int, tuple[Space, Tally]], shares: Array, sample: Callable[[], Models]
    ) -> None:
        self._tallies, self._shares, self._sample = tallies, shares, sample
        first = next(iter(tallies.values()))[0]
        self._integral = first.rule
        super().__init__(first.required.problem.size, self._sampled_members)

    @cached_property
    def has_variance(self) -> bool:
        """Whether the tails are light enough for the coefficients to have variances."""
        return self._integral.noise_sd is not None or self._integral.dof > 2

    @cached_property
    def noise_has_variance(self) -> bool:
        """Whether σ has a variance."""
        return self.has_variance

    def unbounded(self, rows: Matrix) -> bool:
        """No scale is learned."""
        return False

    @cached_property
    def hyperparameters(self) -> list[Hyperparameter]:
        """None is reported."""
        return []

    @cached_property
    @serial_blas()
    def pooled(self) -> tuple[Array, Array]:
        """The mean and a root of the covariance, over every subset.

        If their sums have lost digits, the root is that of the sample, whose models each keep one.
        """
        each = (tally.moments(space) for space, tally in self._tallies.values())
        mean, root = pooled_moments(self.size, each, self._shares[list(self._tallies)])
        if all(tally.keeps_digits for _, tally in self._tallies.values()):
            return mean, root
        sampled = self._pooled_members()
        assert sampled is not None
        return mean, sampled[1]

    @cached_property
    def noise_terms(self) -> list[tuple[Noise, Theta, Array, Array]]:
        """Normal noise, with E[σ²] over every subset."""
        variance = sum(self._shares[i] * tally.noise for i, (_, tally) in self._tallies.items())
        return [(NormalNoise(), {}, np.ones(1), np.array([variance]))]

    def noise_sd(self, row: Covariates, mean: float) -> Distribution:
        """The scale of one row's error. Models with one law each differ only in its scale."""
        dof = self._integral.dof
        if len(self.members) <= MOST_IN_FULL or self._integral.noise_sd is not None or dof <= 2:
            return super().noise_sd(row, mean)
        variances = np.concatenate([each.conditional.noise_nodes()[1] for each, _ in self.members])
        variances *= NormalNoise().variance(row, {}, np.full((1, 1), mean)).ravel()
        return inverse_chi(np.sqrt(variances), dof, np.array([share for _, share in self.members]))

    @serial_blas()
    def _sampled_members(self) -> Members:
        models, components = self._sample(), []
        cores: dict[int, Core] = {}
        for index, chosen in zip(models.candidate, models.chosen, strict=True):
            space = self._tallies[index][0]
            problem, columns = space.required.problem, space.columns_of(chosen[space.ids])
            if len(models) <= MOST_IN_FULL:
                span = Span(problem, columns)
                components.append(g_prior_component(self._integral, span, space.flat))
                continue
            if index not in cores:
                shared = models.chosen[models.candidate == index].all(axis=0)
                cores[index] = Core(problem, space.columns_of(shared[space.ids]))
            span = cores[index].with_others(columns)
            components.append(Component(_matched(space, span), Rule({}, np.zeros(1))))
        return list(zip(components, models.probability.tolist(), strict=True))


def _matched(space: Space, span: Span) -> Gaussians:
    """One Student-t with the mean and covariance of a model's whole mixture over g."""
    rule, rss = space.rule, np.array([span.rss])
    _, kept, kept_squared = space.scores(np.array([span.rank - space.flat.rank]), rss, moments=True)
    noise, shrunk_noise = space.scores.noise(rss, kept, kept_squared)
    rotation = flat_first(span, space.flat)
    shrunk, axes = np.arange(span.rank) >= space.flat.rank, span.inverse @ rotation
    pull = axes @ (span.fitted @ rotation * shrunk)
    spread = np.sqrt(np.maximum(kept_squared - kept**2, 0))
    axes = np.column_stack([axes * np.sqrt(np.where(shrunk, shrunk_noise, noise)), pull * spread])
    dof = rule.dof if rule.noise_sd is None else np.inf
    return Gaussians(
        span.problem.size,
        span.columns,
        centre=(span.estimate - kept * pull)[None],
        axes=axes[None],
        frame=np.zeros(1, np.intp),
        offsets=np.zeros((1, span.rank + 1)),
        variances=np.full((1, span.rank + 1), 1 / inflation(dof)),
        noise=noise / inflation(dof),
        dof=dof,
        log_marginal=np.zeros(1),
    )
