"""The part of the work that all subsets share: taking out the penalised effects and the noise.

The fullest model is solved with a flat prior on the ordinary columns. Given θ, their fitted values
have coordinates c ~ N(m, σ²TᵀT), so T⁻ᵀ(c - m) are whitened residuals that hold all that the data
say of any subset. And given c, the penalised effects have one law whatever the subset.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, Indices, slices
from bayeslin.inference.conditionals.conditional import GaussianConditional
from bayeslin.inference.conditionals.gaussians import Extended, Gaussians
from bayeslin.inference.engine import pick_back_end
from bayeslin.inference.integrals import Integrated
from bayeslin.model.noise import Noise
from bayeslin.model.priors.forms import GaussianPrior, ScaledBlock
from bayeslin.model.priors.penalties import with_penalties
from bayeslin.model.variance import Fixed
from bayeslin.numerics.integration import Theta
from bayeslin.numerics.integration.hyperparameter import distinct, node_count, taken
from bayeslin.numerics.linalg.triangular import inverses, qr_factors
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span

_CELLS = 4_000_000  # numbers in the posteriors that are written out together


@dataclass(frozen=True)
class Whitened:
    """Small least-squares problems, (frames, ordinary columns + 1, rows), and each node's `frame`.

    The log likelihood of β is `log_det` - n log σ - (`rss` + its residual sum there) / 2σ².
    """

    vectors: Array
    rss: Array
    log_det: Array
    frame: Indices


class Elimination:
    """For the subsets of some `columns`, of which the penalised ones are always in."""

    def __init__(
        self, problem: Problem, candidates: Candidates, columns: Indices, noise: Noise
    ) -> None:
        self.ordinary = ordinary = columns[candidates.penalty[columns] < 0]
        span, size = Span(problem, ordinary), len(ordinary)
        transform = np.zeros((size, size))
        transform[np.isin(ordinary, span.columns), : span.rank] = span.inverse
        idle = ScaledBlock("redundant", np.arange(span.rank, size), Fixed(0.0))
        flat = GaussianPrior(ordinary, transform, (idle,) if len(idle.indices) else ())
        self.prior = with_penalties(problem, candidates, flat, columns)
        # With σ unknown, a node's noise level gives its residual sum.
        back_end = pick_back_end(
            replace(problem, noise_sd=None), self.prior, noise, noise.whitener(problem), None
        )
        assert isinstance(back_end, Integrated)
        self._solver, self.names = back_end.solver, [each.name for each in back_end.unknowns]
        self._to_fitted = np.zeros((span.rank, problem.size))
        self._to_fitted[:, ordinary] = span.basis.T @ problem.factor[:, ordinary]

    def _parts(self, count: int) -> list[slice]:
        return list(slices(count, _CELLS // len(self.prior.columns) ** 2 + 1))

    def log_marginal(self, theta: Theta) -> Array:
        """That of the fullest model under the flat prior."""
        return self._solver.log_marginal(theta)

    def whitened(self, theta: Theta, count: int) -> Whitened:
        """The problem at each distinct θ of `count` nodes."""
        values, frame = distinct(theta, self.names)
        each = [self._whitened(taken(values, part)) for part in self._parts(node_count(values))]
        vectors, rss, log_det = map(np.concatenate, zip(*each, strict=True))
        return Whitened(vectors, rss, log_det, np.broadcast_to(frame, count))

    def _whitened(self, theta: Theta) -> tuple[Array, Array, Array]:
        core = _core(self._solver.at(theta))
        self._solver.forget()
        means, loadings = self._fitted(core)
        root = qr_factors(loadings.mT)
        rss, half = core.noise * core.dof, core.dof / 2
        log_det = core.log_marginal - self.prior.log_tilt(theta) - math.lgamma(half)
        log_det += half * np.log(math.pi * rss) - np.log(np.abs(root.diagonal(0, 1, 2))).sum(axis=1)
        usable = np.isfinite(log_det + means.sum(axis=1))  # or θ is beyond floating point
        root[~usable], means[~usable], rss[~usable] = np.eye(root.shape[1]), 0.0, 1.0
        inverse = inverses(root)
        vectors = [self._to_fitted[:, self.ordinary].T @ inverse, means[:, None] @ inverse]
        return np.concatenate(vectors, axis=1), rss, np.where(usable, log_det, -np.inf)

    def _fitted(self, core: Gaussians) -> tuple[Array, Array]:
        """The mean of c at each node, and its loadings on the normals, over σ."""
        loadings = core.loadings(self._to_fitted) / np.sqrt(core.noise)[:, None, None]
        return core.project(self._to_fitted)[0].T, loadings

    def completed(
        self, theta: Theta, means: Array, roots: Array, noise: Array, dof: float
    ) -> GaussianConditional:
        """All the coefficients, where the ordinary ones are means + σ·roots·N(0, I) at each node.

        σ² has the squared scale `noise` on `dof` degrees. No two nodes may have the same θ.
        """
        count, size, width = roots.shape
        whole = self._solver.at({name: theta[name] for name in self.names})
        self._solver.forget()
        whole = whole if self.names else whole.take(np.zeros(count, np.intp))
        core, to_fitted = _core(whole), self._to_fitted[:, self.ordinary]
        frame = np.argsort(np.argsort(core.frame, kind="stable"))  # as it was, if each had its own
        rank = core.rank + width - len(to_fitted)
        centre = np.empty((count, len(core.columns)))
        axes = np.empty((*centre.shape, rank))
        for nodes in (np.arange(count)[part] for part in self._parts(count)):
            some = core.take(nodes)
            some = replace(
                some,
                centre=some.centre[some.frame],
                axes=some.axes[some.frame],
                frame=nodes - nodes[0],
            )
            fitted, loadings = self._fitted(some)
            rotation, root = np.linalg.qr(loadings.mT, mode="complete")
            turned = some.axes * np.sqrt(some.variances / some.noise[:, None])[:, None] @ rotation
            follow = turned[..., : len(to_fitted)] @ inverses(root[:, : len(to_fitted)]).mT
            moved = follow @ (means[nodes] @ to_fitted.T - fitted)[..., None]
            centre[frame[nodes]] = (
                some.centre + (some.axes @ some.offsets[..., None] + moved)[..., 0]
            )
            axes[frame[nodes], :, :width] = follow @ (to_fitted @ roots[nodes])
            axes[frame[nodes], :, width:] = turned[..., len(to_fitted) :]
        # The ordinary columns come first. Written afresh, those left out are exactly zero.
        centre[frame, :size], axes[frame, :size, :width], axes[:, :size, width:] = means, roots, 0.0
        variances = np.repeat(noise[:, None], rank, axis=1)
        core = Gaussians(
            core.size,
            core.columns,
            centre=centre,
            axes=axes,
            frame=frame,
            offsets=np.zeros_like(variances),
            variances=variances,
            noise=noise,
            dof=dof,
            log_marginal=np.zeros_like(noise),
        )
        return replace(whole, core=core) if isinstance(whole, Extended) else core


def _core(conditional: GaussianConditional) -> Gaussians:
    core = conditional.core if isinstance(conditional, Extended) else conditional
    assert isinstance(core, Gaussians)
    return core
