"""One candidate's prior, in the forms that the integrals take."""

from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.inference.scales import Scale
from bayeslin.inference.span import Span, Subspace
from bayeslin.inference.zellner import flat_first

OWN = -1  # the name of the block that a prior puts on the ordinary terms


@dataclass(frozen=True)
class Block:
    """The coordinates at `places` are independent N(0, g σ²), and g has the prior `scale`."""

    name: int
    places: Indices
    scale: Scale


@dataclass(frozen=True)
class Anchor:
    """A prior independent of the noise: matrix·coordinates ~ N(target, I).

    `log_jacobian` is the log determinant that makes it a density of the coordinates.
    """

    matrix: Array
    target: Array
    log_jacobian: float


@dataclass(frozen=True)
class Gaussian:
    """The coefficients of `columns` are `transform` times some coordinates.

    A 1-D transform is a diagonal. A coordinate that is in no block, and that the anchor does not
    see, is flat. Each of `grouped` is an effect by group of the one column at its `places`.
    """

    columns: Indices
    transform: Array
    blocks: tuple[Block, ...] = ()
    anchor: Anchor | None = None
    grouped: tuple[Block, ...] = ()

    @property
    def gaussian(self) -> "Gaussian":
        """Itself."""
        return self

    @property
    def unblocked(self) -> Indices:
        """The coordinates that are in no block."""
        free = np.ones(len(self.columns), bool)
        for block in self.blocks:
            free[block.places] = False
        return np.flatnonzero(free)

    @property
    def flat_count(self) -> int:
        """The number of flat directions."""
        return len(self.unblocked) - (len(self.anchor.matrix) if self.anchor else 0)

    def of_coordinates(self, rows: Array) -> Array:
        """Rows that apply to the coefficients, as rows that apply to the coordinates."""
        return rows * self.transform if self.transform.ndim == 1 else rows @ self.transform

    def to_coefficients(self, vectors: Array) -> Array:
        """Columns of coordinates as columns of coefficients."""
        return (
            self.transform[:, None] * vectors
            if self.transform.ndim == 1
            else self.transform @ vectors
        )

    def stretched(self, factor: float) -> "Gaussian":
        """The prior with every sd multiplied by a factor."""
        blocks, grouped = (
            tuple(replace(b, scale=b.scale.times(factor**2)) for b in each)
            for each in (self.blocks, self.grouped)
        )
        anchor = self.anchor
        if anchor is not None:
            jacobian = anchor.log_jacobian - len(anchor.matrix) * np.log(factor)
            anchor = Anchor(anchor.matrix / factor, anchor.target / factor, jacobian)
        return replace(self, blocks=blocks, anchor=anchor, grouped=grouped)

    def with_block(self, name: int, columns: Indices, scale: Scale) -> "Gaussian":
        """The prior with more columns, which are a block of their own."""
        old, new = len(self.columns), len(columns)
        if self.transform.ndim == 1:
            transform: Array = np.append(self.transform, np.ones(new))
        else:
            transform = np.eye(old + new)
            transform[:old, :old] = self.transform
        anchor = self.anchor and replace(
            self.anchor, matrix=np.pad(self.anchor.matrix, [(0, 0), (0, new)])
        )
        blocks = (*self.blocks, Block(name, np.arange(old, old + new), scale))
        return Gaussian(np.append(self.columns, columns), transform, blocks, anchor, self.grouped)


@dataclass(frozen=True)
class Shrunk:
    """The flat prior on `flat`, and a g-prior on the rest of the span."""

    span: Span
    flat: Subspace
    scale: Scale

    @property
    def gaussian(self) -> Gaussian:
        """The same prior in orthonormal coordinates."""
        if self.flat is self.span:
            return Gaussian(self.span.columns, self.span.inverse)
        places = np.arange(self.flat.rank, self.span.rank)
        blocks = (Block(OWN, places, self.scale),) if len(places) else ()
        return Gaussian(
            self.span.columns, self.span.inverse @ flat_first(self.span, self.flat), blocks
        )


Belief = Gaussian | Shrunk
