"""Draws from a Gaussian posterior within several bounds.

The sampler integrates θ and σ together with the normals behind one draw of β, whose only weight is
that for the bounds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, slices
from bayeslin.inference.conditionals.bounded import DRAWS, Restriction
from bayeslin.inference.conditionals.conditional import NOISE
from bayeslin.inference.conditionals.dense import DILUTION, DenseSolver
from bayeslin.inference.conditionals.from_draws import at_points, widened
from bayeslin.inference.conditionals.gaussians import Gaussians, written_out
from bayeslin.numerics.integration import Hyperparameter, Latent, Theta, maximise
from bayeslin.numerics.integration.hyperparameter import node_count, taken
from bayeslin.summary.problem import Problem

CELLS = 2_000_000  # numbers in the draws that are made together


@dataclass(frozen=True)
class BoundedDraws:
    """Draws from a solver's own posterior, within bounds. `typical` is a θ near its mode."""

    solver: DenseSolver
    restriction: Restriction
    typical: Theta

    @classmethod
    def fitted(
        cls,
        solver: DenseSolver,
        restriction: Restriction,
        hyperparameters: Sequence[Hyperparameter],
    ) -> "BoundedDraws":
        """Data far outside the bounds move the scales, so mode and sites are found in turn."""
        draws = cls(solver, restriction, maximise(solver.log_marginal, hyperparameters))
        for _ in range(2):
            draws = draws.tuned()
            draws = replace(
                draws, typical=maximise(draws.median_weight, hyperparameters, draws.typical)
            )
        return draws.tuned()

    def tuned(self) -> "BoundedDraws":
        """With the sites that suit the typical θ."""
        if not self.restriction.size:
            return self
        return replace(self, restriction=self.restriction.tuned(self.solver.at(self.typical)))

    @property
    def problem(self) -> Problem:
        """What is being solved."""
        return self.solver.problem

    @property
    def latent(self) -> Latent:
        """The normals behind a draw."""
        return Latent(self.restriction.size + self.solver.rank, self.typical, DRAWS)

    def draw(self, theta: Theta, normals: Array) -> tuple[Array, Array, Array]:
        """β, the log marginal likelihood without bounds, and the log weight for those."""
        solver, pieces = self.solver, []
        own_frames = 0 if solver.is_cheap else len(solver.columns) ** 2
        step = CELLS // (4 * solver.problem.size + own_frames) + 1
        theta = {DILUTION: np.zeros(len(normals)), **theta}
        for part in slices(len(normals), step):
            conditional = self.solver.at(taken(theta, part))
            coefficients, log_mass = self.restriction.draw(conditional, normals[part])
            pieces.append((coefficients, conditional.log_marginal, log_mass))
        coefficients, log_marginal, log_mass = map(np.concatenate, zip(*pieces, strict=True))
        return coefficients, log_marginal, log_mass

    def mixture(self, theta: Theta, normals: Array, weights: Array, noise: Array) -> Gaussians:
        """The draws of β; or of its bounded part alone, if the rest has one shape at every θ.

        Given the bounded coefficients the others are Gaussian, and need not be drawn.
        """
        typical = written_out(self.solver.at(self.typical))
        bounds = self.restriction.bounds
        scaled = {NOISE} if self.solver.prior.prior_rows is None else set()
        if typical is None or bounds is None or set(theta) - scaled:
            return at_points(self.draw(theta, normals)[0], weights, noise)
        means = self.draw(theta, normals * (np.arange(normals.shape[1]) < len(bounds.low)))[0]
        free = np.linalg.qr(typical.loadings(bounds.rows)[0].T, "complete")[0].T[len(bounds.low) :]
        root = typical.transform(np.zeros(len(free), np.intp), free, centred=True).T
        return widened(at_points(means, weights, noise), root / np.sqrt(typical.noise))

    def log_weight(self, theta: Theta, normals: Array) -> Array:
        """Its mean over the normals is the marginal likelihood at θ."""
        _, log_marginal, log_mass = self.draw(theta, normals)
        return log_marginal + log_mass

    def median_weight(self, theta: Theta) -> Array:
        """The log weight at zero normals, which is smooth in θ and near its mean."""
        return self.log_weight(theta, np.zeros((node_count(theta), self.latent.size)))

    def edf_at(self, theta: Theta) -> tuple[DenseSolver, Theta]:
        """A solver and its θ, whose effective degrees of freedom stand for these draws'."""
        return self.solver, theta
