"""One set of a posterior's draws, at which many answers are worked out.

Effects by group are most of a draw, and most questions read none. So they are drawn when first
read, given the rest, and no answer depends on what was asked before it.
"""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Matrix
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.conditional import Deferred
from bayeslin.inference.posterior.component import Draws
from bayeslin.inference.posterior.posterior import Posterior


@dataclass(frozen=True)
class SharedDraws:
    """`count` independent draws, model by model."""

    posterior: Posterior
    count: int
    seed: int

    @cached_property
    def _begun(self) -> list[tuple[Draws, Deferred | None]]:
        rng = np.random.default_rng(self.seed)
        return [own.begin_draw(n, rng) for own, n in self.posterior.allotted(self.count, rng)]

    @cached_property
    def _whole(self) -> list[Draws]:
        return [
            draws._replace(coefficients=rest.finish()) if rest else draws
            for draws, rest in self._begun
        ]

    def read_by(self, rows: Matrix | None) -> list[Draws]:
        """With at least the coefficients that some rows multiply; or with all, for None."""
        deferred = [rest.columns for _, rest in self._begun if rest]
        if deferred and (rows is None or abs(rows[:, np.unique(np.concatenate(deferred))]).sum()):
            return self._whole
        return [draws for draws, _ in self._begun]
