"""One candidate's prior, in the forms that the integrals take."""

from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.model.priors.covariance import Covariance
from bayeslin.model.variance import VariancePrior
from bayeslin.numerics.integration import Hyperparameter, Theta
from bayeslin.summary.candidates import Penalty
from bayeslin.summary.span import Span, Subspace, flat_first

G_PRIOR = "g"  # the name of the block of a g-prior, whose scale is not reported


@dataclass(frozen=True)
class ScaledBlock:
    """The coordinates at `indices` are independent N(0, g σ²), and g has the prior `scale`.

    A term's `penalty` may correlate them, or they may be effects that have a `covariance`.
    """

    name: str
    indices: Indices
    scale: VariancePrior
    penalty: Penalty | None = None
    covariance: Covariance | None = None

    @property
    def is_isotropic(self) -> bool:
        """Whether the coordinates are independent."""
        return not self.covariance and not (self.penalty and self.penalty.precision_root)

    @property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        """log g unless it is known, under the block's name; and any that the term has."""
        shape = self.covariance or self.penalty
        own = shape.hyperparameters if shape else ()
        return own if self.scale.is_known else (self.scale.hyperparameter(self.name), *own)

    @property
    def effect_count(self) -> int:
        """How many coordinates each level of a grouping has together."""
        return len(self.covariance.basis) if self.covariance else 1

    def level_root(self, theta: Theta) -> tuple[Array, Array | float]:
        """`precision_root` for one level's effects: (nodes, effects, effects), and log |det|."""
        return self.covariance.inverse_root(theta) if self.covariance else (np.ones((1, 1, 1)), 0.0)

    def precision_root(self, theta: Theta) -> tuple[Array, Array | float]:
        """P, such that P·coordinates are independent N(0, g σ²); and its log determinant."""
        if self.covariance is not None:
            root, log_det = self.level_root(theta)
            levels = len(self.indices) // self.effect_count
            return np.kron(root, np.eye(levels)), levels * log_det
        if self.penalty is None or self.penalty.precision_root is None:
            return np.eye(len(self.indices)), 0.0
        root = self.penalty.precision_root(theta)
        return root, np.linalg.slogdet(root)[1]


@dataclass(frozen=True)
class PriorRows:
    """A prior independent of the noise: matrix·coordinates ~ N(target, I).

    `log_jacobian` is the log determinant that makes it a density of the coordinates.
    """

    matrix: Array
    target: Array
    log_jacobian: float


@dataclass(frozen=True)
class GaussianPrior:
    """The coefficients of `columns` are `transform` times some coordinates.

    A 1-D transform is a diagonal. A coordinate that is in no block, and that the prior rows do
    not see, is flat. Each of `grouped` has an effect by group for each column in its `indices`.
    """

    columns: Indices
    transform: Array
    blocks: tuple[ScaledBlock, ...] = ()
    prior_rows: PriorRows | None = None
    grouped: tuple[ScaledBlock, ...] = ()

    @property
    def gaussian(self) -> "GaussianPrior":
        """This prior in the general form, which it already has."""
        return self

    @property
    def unblocked(self) -> Indices:
        """The coordinates that are in no block."""
        free = np.ones(len(self.columns), bool)
        for block in self.blocks:
            free[block.indices] = False
        return np.flatnonzero(free)

    @property
    def ordinary(self) -> Indices:
        """The columns that are not those of a term with its own prior."""
        own = [block.indices for block in self.blocks if block.penalty is not None]
        return np.delete(self.columns, np.concatenate([self.columns[:0], *own]))

    @property
    def covariances(self) -> list[Covariance]:
        """Those of the blocks whose effects are correlated."""
        return [block.covariance for block in (*self.blocks, *self.grouped) if block.covariance]

    def log_tilt(self, theta: Theta) -> Array | float:
        """The log of θ's prior density over the product of its hyperparameters' own."""
        blocks = (*self.blocks, *self.grouped)
        return sum(b.covariance.log_tilt(theta, b.scale) for b in blocks if b.covariance)

    @property
    def flat_count(self) -> int:
        """The number of flat directions."""
        return len(self.unblocked) - (len(self.prior_rows.matrix) if self.prior_rows else 0)

    def of_coordinates(self, rows: Array) -> Array:
        """Rows that apply to the coefficients, as rows that apply to the coordinates."""
        return rows * self.transform if self.transform.ndim == 1 else rows @ self.transform

    def to_coefficients(self, vectors: Array) -> Array:
        """Columns of coordinates become columns of coefficients, in place."""
        if self.transform.ndim == 1:
            return np.multiply(self.transform[:, None], vectors, out=vectors)
        size = len(self.ordinary)  # the transform leaves the penalised columns as they are
        vectors[..., :size, :] = self.transform[:size, :size] @ vectors[..., :size, :]
        return vectors

    def stretched(self, factor: float) -> "GaussianPrior":
        """The prior with every sd multiplied by a factor."""
        blocks, grouped = (
            tuple(replace(b, scale=b.scale.times(factor**2)) for b in each)
            for each in (self.blocks, self.grouped)
        )
        prior_rows = self.prior_rows
        if prior_rows is not None:
            jacobian = prior_rows.log_jacobian - len(prior_rows.matrix) * np.log(factor)
            prior_rows = PriorRows(prior_rows.matrix / factor, prior_rows.target / factor, jacobian)
        return replace(self, blocks=blocks, prior_rows=prior_rows, grouped=grouped)

    def with_block(self, block: ScaledBlock) -> "GaussianPrior":
        """The prior with more columns, whose indices the block gives, under that block's prior."""
        old, new = len(self.columns), len(block.indices)
        if self.transform.ndim == 1:
            transform: Array = np.append(self.transform, np.ones(new))
        else:
            transform = np.eye(old + new)
            transform[:old, :old] = self.transform
        prior_rows = self.prior_rows and replace(
            self.prior_rows, matrix=np.pad(self.prior_rows.matrix, [(0, 0), (0, new)])
        )
        blocks = (*self.blocks, replace(block, indices=np.arange(old, old + new)))
        columns = np.append(self.columns, block.indices)
        return GaussianPrior(columns, transform, blocks, prior_rows, self.grouped)


@dataclass(frozen=True)
class GPrior:
    """The flat prior on `flat`, and a g-prior on the rest of the span."""

    span: Span
    flat: Subspace
    scale: VariancePrior

    @property
    def gaussian(self) -> GaussianPrior:
        """The same prior in orthonormal coordinates."""
        if self.flat is self.span:
            return GaussianPrior(self.span.columns, self.span.inverse)
        indices = np.arange(self.flat.rank, self.span.rank)
        blocks = (ScaledBlock(G_PRIOR, indices, self.scale),) if len(indices) else ()
        return GaussianPrior(
            self.span.columns, self.span.inverse @ flat_first(self.span, self.flat), blocks
        )


CoefficientPrior = GaussianPrior | GPrior
