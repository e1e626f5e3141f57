"""Every subset's prior, from that of the fullest model.

The coefficients have the fullest model's prior, given that those left out are zero. The scales have
its priors too, but for a shift of their logs: a penalised term's follows what the subset leaves to
explain, and a ridge's is shared among the subset's columns.
"""

import numpy as np

from bayeslin.arrays import Array, Indices, squared_norms
from bayeslin.inference.subsets.joint.columns import LEAST_FLOOR, Columns
from bayeslin.model.noise import Noise
from bayeslin.model.priors.forms import G_PRIOR, GaussianPrior
from bayeslin.model.priors.penalties import beyond_penalised, widening
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span

_DIGITS = 1e-12  # of a column's length, below which nothing in it is believed


class NestedPrior:
    """For subsets of the `ordinary` columns, given as rows of booleans, beside `penalised` ones.

    With [P, t] = `rows`, the residuals Pβ - t are independent: N(0, gσ²) for the g of the `block`,
    or N(0, 1) if there is none. `coordinates` has those rows and one for each flat direction.
    """

    def __init__(
        self,
        problem: Problem,
        fullest: GaussianPrior,
        noise: Noise,
        ordinary: Indices,
        penalised: Indices,
    ) -> None:
        self._problem, self.fullest = problem, fullest
        self.block = next((block for block in fullest.blocks if block.penalty is None), None)
        plain = problem.factor[:, np.append(ordinary, -1)]
        lengths = np.sqrt(squared_norms(plain[:, :-1])) + LEAST_FLOOR
        floors = np.maximum(3 * problem.rounding_error[ordinary], _DIGITS * lengths)

        self._penalised_rank, within = beyond_penalised(problem, penalised, ordinary)
        self._plain, self._within = (Columns.of(qr_factor(r), floors) for r in (plain, within))
        self._widened = [b.name for b in (*fullest.blocks, *fullest.grouped) if b.penalty]
        suited = noise.suited_to(problem, ordinary)
        self._widened += [each.name for each in suited if each not in noise.hyperparameters]
        self._fullest_widening = self._log_widening(np.ones((1, len(ordinary)), bool))

        self.rows, flat = self._rows(ordinary)
        both = np.vstack([self.rows, flat])
        # Only a prior that is built on the data's columns shares their rounding.
        shared = self.block is not None and self.block.name == G_PRIOR
        shares = floors / lengths if shared else _DIGITS
        self.coordinates = Columns.of(both, shares * np.sqrt(squared_norms(both[:, :-1])))

    def _rows(self, ordinary: Indices) -> tuple[Array, Array]:
        """[P, t], and rows for the flat directions."""
        prior, size = self.fullest, len(self.fullest.ordinary)
        transform = np.diag(prior.transform) if prior.transform.ndim == 1 else prior.transform
        transform = transform[:size, :size]
        idle = np.count_nonzero(transform, axis=0) == 0  # coordinates that move no coefficient
        expressed = np.eye(size)
        if size < len(ordinary):  # the prior has dropped columns, which some subsets have alone
            span = Span(self._problem, prior.ordinary)
            expressed = span.inverse @ span.basis.T @ self._problem.factor[:, ordinary]
        coordinates = np.linalg.solve(transform + np.diag(idle), expressed) * ~idle[:, None]
        coordinates = np.pad(coordinates, [(0, 0), (0, 1)])
        if (fixed := prior.prior_rows) is not None:
            rows = fixed.matrix[:, :size] @ coordinates
            rows[:, -1] = fixed.target
            flat = np.linalg.qr(fixed.matrix[:, :size].T, mode="complete")[0][:, len(rows) :]
            return rows, flat.T @ coordinates
        shrunk = np.isin(np.arange(size), self.block.indices if self.block else [])
        return coordinates[shrunk], coordinates[~shrunk]

    def _log_widening(self, active: Array) -> Array:
        if not self._widened:
            return np.zeros(len(active))
        (plain, _, left), (within, _, rss) = self._plain.fit(active), self._within.fit(active)
        rank = self._penalised_rank + within.sum(axis=1)
        return np.log(widening(self._problem, (plain.sum(axis=1), left), (rank, rss)))

    def shifts(self, active: Array) -> dict[str, Array]:
        """How far the prior of each log scale lies above the fullest model's, for each subset."""
        shifts = dict.fromkeys(self._widened, self._log_widening(active) - self._fullest_widening)
        if self.block and self.block.name != G_PRIOR:
            shrunk = np.maximum(active.sum(axis=1) - self.fullest.flat_count, 1)
            shifts[self.block.name] = np.log(len(self.block.indices) / shrunk)
        return shifts
