"""The posterior over many subsets: moments from all of them, shapes from a sample."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from bayeslin.arrays import Array
from bayeslin.inference.comparison import Models
from bayeslin.inference.components import Components, inflation
from bayeslin.inference.conditionals.g_prior import flat_first
from bayeslin.inference.posterior import Posterior, pooled_moments
from bayeslin.inference.subsets.space import Space
from bayeslin.inference.subsets.tally import Tally
from bayeslin.summary.span import Span

MOST_IN_FULL = 512  # up to this many models, each keeps all its components in g


class Averaged(Posterior):
    """Over the subsets of several spaces, which have the probabilities `shares`."""

    def __init__(
        self, tallies: dict[int, tuple[Space, Tally]], shares: Array, sample: Callable[[], Models]
    ) -> None:
        self._tallies, self._shares, self._sample = tallies, shares, sample
        first = next(iter(tallies.values()))[0]
        self._rule, self.width = first.rule, first.required.problem.width
        self.has_variance = self._rule.noise_sd is not None or self._rule.dof > 2
        noise = sum(shares[index] * tally.noise for index, (_, tally) in tallies.items())
        self.quoted_factor = 1.0
        self.noise_variance = float(noise) if self._rule.noise_sd is None else 0.0

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        each = (
            (np.append(space.required.columns, space.columns), *tally.moments(space))
            for space, tally in self._tallies.values()
        )
        return pooled_moments(self.width, each, self._shares[list(self._tallies)])

    @cached_property
    def weights(self) -> Array:  # type: ignore[override]
        """The sampled models' probabilities."""
        return self._sample().probability

    @cached_property
    def parts(self) -> Sequence[Components]:  # type: ignore[override]
        """The sampled models' posteriors."""
        models, parts = self._sample(), []
        for index, chosen in zip(models.candidate, models.chosen, strict=True):
            space = self._tallies[index][0]
            own = space.columns[np.repeat(chosen[space.ids], space.widths)]
            span = Span(space.required.problem, np.append(space.required.columns, own))
            few = len(models) <= MOST_IN_FULL
            parts.append(self._rule.posterior(span, space.flat) if few else _matched(space, span))
        return parts


def _matched(space: Space, span: Span) -> Components:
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
    level = noise[0] / inflation(dof) if rule.noise_sd is None else 0.0
    return Components.single(
        span.columns, span.estimate - kept * pull, axes, 1 / inflation(dof), dof, level
    )
