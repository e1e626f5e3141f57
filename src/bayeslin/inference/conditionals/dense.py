"""The general back end: any Gaussian prior with unknown scales, on dense columns.

The priors are more rows under the data's factor. Each distinct θ is a *frame*, and costs one QR.
One block may be *spectral*, and then its scale g costs almost nothing. The other coordinates are
eliminated first. What is left has singular values s and response parts a along them, so that the
determinant is Π(1 + g s²) and the penalised residual sum is S + Σ a² / (1 + g s²).
"""

import math
from collections.abc import Sequence

import numpy as np

from bayeslin.arrays import Array, Indices, slices
from bayeslin.caching import cached_property
from bayeslin.errors import InputError
from bayeslin.inference.conditionals.conditional import NOISE, GaussianConditional
from bayeslin.inference.conditionals.frames import (
    BRIEF,
    WHOLE,
    FrameCache,
    Frames,
    singular,
    within_reach,
)
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.inference.conditionals.wide import Wide
from bayeslin.model.noise import Whitener
from bayeslin.model.priors.forms import GaussianPrior, ScaledBlock
from bayeslin.numerics.integration import Theta
from bayeslin.numerics.integration.hyperparameter import distinct, node_count, taken
from bayeslin.numerics.linalg.triangular import (
    inverses,
    qr_factor,
    qr_factors,
    squared_up,
    with_diagonal,
)
from bayeslin.summary.problem import Problem
from bayeslin.summary.system import LinearSystem

DILUTION = "dilution"  # in θ: the log of a factor on the data's variance, and not on the prior's
UNSEEN = 300  # directions that the data do not bear on are not written out beyond this many

_MOST_HELD = 1e9  # numbers in a posterior
_CELLS = 200_000  # numbers in the rows of the frames that are factorised together
_MANY_COLUMNS = 50  # with fewer, one batched QR beats a call for each frame
_LEAST_RSS = 1e-200  # keeps the log of a residual sum finite, with room to multiply it


class DenseSolver:
    """Solves one candidate at batches of θ.

    Args:
        whitener: gives the data's system at the distinct values of `noise_names`.
        spectral: the block whose scale is cheap.
        remember: whether frames recur, as they do on a grid.

    Attributes:
        own, others: the prior's coordinates that are in the spectral block, and the rest.
        order: the columns of a factor, which are the `others`, then `own`, then the response.
        outer: the blocks that are not spectral.
        frame_names: the hyperparameters that make a frame.
    """

    def __init__(
        self,
        problem: Problem,
        prior: GaussianPrior,
        whitener: Whitener,
        *,
        noise_names: Sequence[str] = (),
        spectral: ScaledBlock | None = None,
        remember: bool = False,
    ) -> None:
        self.problem, self.prior, self.whitener = problem, prior, whitener
        self.noise_names, self.spectral = noise_names, spectral
        self._blocks = (*prior.blocks, *prior.grouped)
        self.outer = [block for block in self._blocks if block is not spectral]
        self.frame_names = [*noise_names, *(block.name for block in self.outer)]
        for block in self._blocks:
            self.frame_names += [h.name for h in block.hyperparameters if h.name != block.name]
        if prior.prior_rows is not None:
            self.frame_names.append(NOISE)
        width = len(prior.columns)
        self.own = spectral.indices if spectral else np.arange(0)
        self.others = np.append(
            self._first, np.delete(np.arange(width), np.append(self.own, self._first))
        )
        self.order = np.concatenate([self.others, self.own, [width]])
        self.columns = np.append(prior.columns, -1)
        self.dof = problem.count - prior.flat_count
        self.is_wide = len(self.own) > problem.rows + UNSEEN and prior.transform.ndim == 1
        self.is_wide &= not prior.grouped and (spectral is None or spectral.is_isotropic)
        effects = sum(len(block.indices) for block in prior.grouped)
        effects *= problem.groups.count + 1 if problem.groups else 0
        self.rank = width + effects  # normals enough for a draw
        if self.is_wide:
            self.rank += problem.rows + 1
        self._known = FrameCache()
        self.is_cheap = not self.frame_names  # then every node has the one frame
        self._remember = remember or self.is_cheap

    @cached_property
    def _first(self) -> Indices:
        """Any coordinates that are to be eliminated before the others."""
        return np.arange(0)

    @property
    def is_peaked(self) -> bool:
        """Whether so much bears on θ that its posterior may well be nearly normal."""
        return False

    def forget(self) -> None:
        """Free the frames that were kept."""
        self._known = FrameCache()

    def log_marginal(self, theta: Theta) -> Array:
        """The log marginal likelihood at each node, with any tilt of θ's prior."""
        settings = self._settings(theta)
        return self._evaluate(settings, *self._frames(settings))[0] + self.prior.log_tilt(theta)

    def log_det(self, theta: Theta) -> Array:
        """-½ log det(Cov(y)/σ²) at each node, which is one term of `log_marginal`."""
        settings = self._settings(theta)
        frames, which = self._frames(settings)
        gains = self._gains(settings, frames, which)
        return frames.log_det[which] - np.log1p(gains).sum(axis=1) / 2

    def penalised_rss(self, theta: Theta) -> Array:
        """The least residual sum plus penalty, at each node."""
        settings = self._settings(theta)
        return self._evaluate(settings, *self._frames(settings))[2]

    def at(self, theta: Theta) -> GaussianConditional:
        """The posterior at each node."""
        settings = self._settings(theta)
        prior, size = self.prior, len(self.others)
        values, which = distinct(settings, self.frame_names)
        if node_count(values) * size * len(prior.columns) > _MOST_HELD:
            raise InputError(
                f"The posterior of {len(prior.columns):,} columns at {node_count(values):,} values "
                "of the scales is too large to hold. Every level of a second grouping is a column, "
                "so merge some levels, or learn fewer scales, as (x || g) does beside (x | g)."
            )
        brief: list[tuple[Array, ...]] = []
        seen, follows, axes = [], [], np.empty(0)
        for part in self._parts(values):
            some = self._factorised(taken(values, part), whole=True)
            own, follow = self._axes(some)
            axes = axes if part.start else np.empty((node_count(values), *own.shape[1:]))
            axes[part] = own
            brief.append((some.log_det, some.rss, some.singular_values, some.along))
            if self.is_wide:
                seen.append(some.directions)
                follows.append(follow - follow @ some.directions @ some.directions.mT)
        frames = Frames.joined(brief, BRIEF)
        log_marginal, gains, penalised_rss = self._evaluate(settings, frames, which)
        variance = np.exp(settings[NOISE]) if NOISE in settings else penalised_rss / self.dof

        offsets = np.zeros((len(which), axes.shape[-1] - 1))
        variances = np.repeat(variance[:, None], offsets.shape[1], axis=1)
        if self.spectral is not None:
            shrunk = np.exp(settings[self.spectral.name])[:, None] / (1 + gains)
            offsets[:, size:] = shrunk * (frames.singular_values * frames.along)[which]
            variances[:, size:] *= shrunk
        core = Gaussians(
            self.problem.size,
            prior.columns,
            centre=axes[:, :, 0],
            axes=axes[:, :, 1:],
            frame=which,
            offsets=offsets,
            variances=variances,
            noise=variance,
            dof=np.inf if NOISE in settings else self.dof,
            log_marginal=log_marginal + prior.log_tilt(theta),
        )
        if not self.is_wide:
            return core
        return Wide(
            core,
            block=prior.columns[self.own],
            units=prior.transform[self.own],
            seen=np.concatenate(seen),
            others=prior.columns[self.others],
            follow=prior.transform[self.others, None] * np.concatenate(follows),
        )

    def _axes(self, frames: Frames) -> tuple[Array, Array]:
        """[centre, axes] of the coefficients, and how the other coordinates follow the block's."""
        size, top, directions = len(self.others), frames.top, frames.directions
        root = inverses(top[:, :, :size])
        follow, centre = -root @ top[:, :, size:-1], root @ top[:, :, -1:]
        centre += root @ (top[:, :, -1:] - top[:, :, :size] @ centre)  # to the last digit
        axes = np.zeros((len(root), len(self.prior.columns), 1 + size + directions.shape[2]))
        axes[:, self.others, :1], axes[:, self.others, 1 : 1 + size] = centre, root
        axes[:, self.others, 1 + size :] = follow @ directions
        axes[:, self.own, 1 + size :] = directions
        return self.prior.to_coefficients(axes), follow

    def _settings(self, theta: Theta) -> Theta:
        """θ with what is known filled in, and with g and σ² relative to the data's variance."""
        problem, settings = self.problem, dict(theta)
        dilution = settings.pop(DILUTION, np.zeros(node_count(theta)))
        for block in self._blocks:
            settings[block.name] = theta.get(block.name, block.scale.centre) - dilution
        if NOISE in theta:
            settings[NOISE] = theta[NOISE] + dilution
        elif problem.noise_sd is not None or not problem.rows:
            settings[NOISE] = 2 * math.log(problem.noise_sd or 1.0) + dilution
        return settings

    def _gains(self, settings: Theta, frames: Frames, which: Indices) -> Array:
        """g s² along each direction of the spectral block; (nodes, directions)."""
        squares = frames.singular_values[which] ** 2
        return np.exp(settings[self.spectral.name])[:, None] * squares if self.spectral else squares

    def _evaluate(self, settings: Theta, frames: Frames, which: Indices) -> tuple[Array, ...]:
        """The log marginal likelihood, the gains and the penalised residual sum."""
        gains, half = self._gains(settings, frames, which), self.dof / 2
        penalised_rss = frames.rss[which] + (frames.along[which] ** 2 / (1 + gains)).sum(axis=1)
        if NOISE in settings:
            fit = -half * (math.log(2 * math.pi) + settings[NOISE])
            fit -= penalised_rss / (2 * np.exp(settings[NOISE]))
        else:
            fit = math.lgamma(half) - half * np.log(math.pi * penalised_rss)
        return fit + frames.log_det[which] - np.log1p(gains).sum(axis=1) / 2, gains, penalised_rss

    def _frames(self, settings: Theta) -> tuple[Frames, Indices]:
        """What the evidence needs of the distinct frames, and each node's frame."""
        theta, which = distinct(settings, self.frame_names)
        return self._factorised(theta, whole=False), which

    def _factorised(self, theta: Theta, whole: bool) -> Frames:
        """The frames at the distinct values `theta`: `whole`, or only what the evidence needs."""
        fields = WHOLE if whole else BRIEF
        if not self._remember:
            pieces = [self._factorise(taken(theta, p), whole)[:fields] for p in self._parts(theta)]
            return Frames.joined(pieces, fields)
        keys = [row.tobytes() for row in np.array(list(theta.values())).T] or [b""]
        found = [self._known.get(key) for key in keys]
        new = np.array([index for index, each in enumerate(found) if len(each) < fields], np.intp)
        for part in self._parts(taken(theta, new)) if len(new) else ():
            indices = new[part].tolist()
            frames = self._factorise(taken(theta, new[part]), whole)
            each_frame = self._known.add([keys[index] for index in indices], frames)
            for index, frame in zip(indices, each_frame, strict=True):
                found[index] = frame
        return Frames.joined(found, fields)

    def _parts(self, theta: Theta) -> list[slice]:
        return list(slices(node_count(theta), _CELLS // self._cells_in_a_frame + 1))

    @property
    def _cells_in_a_frame(self) -> int:
        width = len(self.order)
        return width * (min(self.problem.rows, self.problem.width + 1) + width - len(self.own))

    def _system(self, theta: Theta) -> tuple[LinearSystem, Indices]:
        """The data's system at the distinct values of the noise's unknowns, and each frame's."""
        values, which = distinct(theta, self.noise_names)
        return self.whitener(values), which

    def _data_rows(self, theta: Theta) -> tuple[Array, Array]:
        """Each frame's whitened rows of [coordinates, response], and their log determinant."""
        system, which = self._system(theta)
        rows = self._in_coordinates(system.ungrouped[:, :, self.columns])
        return rows[which] if len(which) > 1 else rows, system.log_det[which]

    def _in_coordinates(self, rows: Array) -> Array:
        return np.concatenate([self.prior.of_coordinates(rows[:, :, :-1]), rows[:, :, -1:]], axis=2)

    def _prior_rows(self, theta: Theta, blocks: Sequence[ScaledBlock]) -> tuple[list[Array], Array]:
        """Rows of [coordinates, response] that stand for the prior, and their log determinant."""
        prior, count = self.prior, node_count(theta)
        rows, log_det = [], np.zeros(count)
        for block in (block for block in blocks if block is not self.spectral):
            size = len(block.indices)
            root, own = block.precision_root(theta)
            log_det += own
            rows.append(np.zeros((count, size, len(self.order))))
            rows[-1][:, :, block.indices] = root * np.exp(-theta[block.name] / 2)[:, None, None]
            log_det -= size * theta[block.name] / 2
        if (fixed := prior.prior_rows) is not None:
            sds = np.exp(theta[NOISE] / 2)[:, None, None]
            rows.append(sds * np.column_stack([fixed.matrix, fixed.target]))
            log_det += fixed.log_jacobian + len(fixed.matrix) * theta[NOISE] / 2
        return rows, log_det

    @cached_property
    def _shared(self) -> tuple[Array, Array] | None:
        """The data's square factor and log det, if θ only scales a diagonal prior beneath it."""
        prior, width = self.prior, len(self.order)
        if self.noise_names or prior.grouped or prior.prior_rows is not None or not self.outer:
            return None
        if not _MANY_COLUMNS <= width <= 2 * self.problem.rows:
            return None
        if any(b.covariance or (b.penalty and b.penalty.precision_root) for b in self.outer):
            return None
        rows, log_det = self._data_rows({})
        return np.asfortranarray(squared_up(qr_factor(rows[0][:, self.order]))), log_det

    def _factors(self, theta: Theta, whole: bool) -> tuple[Array, Array]:
        """Each frame's factor of the data's rows and the prior's, in `order`; and its log det."""
        if self._shared is not None:
            factor, log_det = self._shared
            roots = np.zeros((node_count(theta), len(self.order)))
            for block in self.outer:
                roots[:, block.indices] = np.exp(-theta[block.name] / 2)[:, None]
                log_det = log_det - len(block.indices) * theta[block.name] / 2
            if np.isfinite(roots).all():
                return np.array([with_diagonal(factor, r) for r in roots[:, self.others]]), log_det
        rows, log_det = self._data_rows(theta)
        others, prior_log_det = self._prior_rows(theta, self.prior.blocks)
        rows = np.concatenate([rows, *others], axis=1) if others else rows
        rows, log_det = within_reach(rows[:, :, self.order], log_det + prior_log_det)
        return self._triangular(rows), log_det

    def _triangular(self, rows: Array) -> Array:
        if self.prior.prior_rows is not None:
            # Householder keeps the digits of light rows only if the heavy, full ones come first.
            order = np.argsort(-np.abs(rows[:, :, :-1]).sum(axis=2), axis=1)
            rows = rows[np.arange(len(rows))[:, None], order]
        return qr_factors(rows)

    def _factorise(self, theta: Theta, whole: bool) -> tuple[Array, ...]:
        """The fields of some frames: all if they are to be `whole`, or if they come free."""
        factor, log_det = self._factors(theta, whole)
        size = factor.shape[2] - len(self.own) - 1
        top, block, response = factor[:, :size], factor[:, size:, size:-1], factor[:, size:, -1:]
        log_det = log_det - np.log(np.abs(top.diagonal(0, 1, 2))).sum(axis=1)

        penalty = self.spectral.penalty if self.spectral else None
        if penalty is None or penalty.precision_root is None:
            left, values, directions = singular(block, self.is_wide)
        else:  # the block's coordinates are P⁻¹ times independent ones
            shape = np.linalg.inv(penalty.precision_root(theta))
            left, values, directions = singular(block @ shape, wide=False)
            directions = shape @ directions
        along = left.mT @ response
        rss = np.sum((response - left @ along) ** 2, axis=(1, 2))
        least = max(self.problem.rounding_error[-1] ** 2, _LEAST_RSS)
        frames = Frames(log_det, np.maximum(rss, least), values, along[:, :, 0], directions, top)
        return frames if size == len(self.others) else frames[:BRIEF]
