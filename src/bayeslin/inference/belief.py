"""One candidate's prior, in the form that the integrals take."""

from dataclasses import dataclass

from bayeslin.arrays import Array, Indices
from bayeslin.inference.scales import Scale
from bayeslin.inference.span import Span, Subspace


@dataclass(frozen=True)
class Anchor:
    """A prior independent of the noise: matrix·coefficients ~ N(target, I).

    `log_jacobian` is the log determinant that makes it a density of the coefficients. Directions
    that the matrix does not see are flat.
    """

    matrix: Array
    target: Array
    log_jacobian: float


@dataclass(frozen=True)
class Anchored:
    """A Gaussian prior on some columns, whether or not the data can tell them apart."""

    columns: Indices
    anchor: Anchor


@dataclass(frozen=True)
class Shrunk:
    """The flat prior on `flat`, and a g-prior on the rest of the span."""

    span: Span
    flat: Subspace
    scale: Scale


Belief = Anchored | Shrunk
