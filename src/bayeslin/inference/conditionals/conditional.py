"""What every back end gives: the coefficients β and the noise level σ, at each node of θ."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix
from bayeslin.errors import InputError
from bayeslin.model.noise.noise import LEVEL
from bayeslin.numerics.distributions.student_t import inflation
from bayeslin.numerics.distributions.truncated_t import TruncatedT

NOISE = LEVEL
ROUNDING_SHARE = 1e-14  # of a residual sum; less than this, left by a subtraction, has no digits
ROUNDING_SINGULAR = 1e-13  # of the largest singular value; a smaller one is taken as zero
_NO_FREEDOM = 1e-9  # a row whose leverage is this near to one is fitted by itself alone


@dataclass(frozen=True)
class Marginals:
    """Student-t laws of Aβ at some nodes, by their locations and squared scales, (rows, nodes).

    If β is truncated, each row also `moves` with a standardised variable that is kept `between`
    limits, and the other fields are those from before the truncation.
    """

    locations: Array
    variances: Array
    dof: float
    between: TruncatedT | None = None
    moves: Array | float = 0.0


class Pooled(NamedTuple):
    """The mean, centre + shift, and a covariance root of the coefficients of some columns.

    The mean is in two parts so that what several models agree on keeps every digit.
    """

    columns: Indices
    centre: Array
    shift: Array
    root: Array


class LeftOut(NamedTuple):
    """Each row's residual and squared scale at some nodes, had it not been fitted.

    The nodes have the `log_weights`, which are still to be divided by the row's density unless
    they are `final`.
    """

    residuals: Array
    variances: Array
    dof: float
    log_weights: Array
    final: bool = False


class Deferred(NamedTuple):
    """Some `columns` of β that are still zero in some draws. `finish` gives those draws whole."""

    columns: Indices
    finish: Callable[[], Array]


class Conditional(ABC):
    """At node j, σ² is scaled inverse χ² with the squared scale `noise[j]` on `dof` degrees.

    An infinite `dof` means that σ is given. Nodes in the same `frame` share their costly algebra.
    There are `size` coefficients, and `log_marginal` is each node's log marginal likelihood.
    """

    size: int
    dof: float
    noise: Array
    frame: Indices
    log_marginal: Array
    is_conjugate = True  # whether a row can be taken out again in closed form
    has_pieces = False  # whether its nodes also carry the shape of each group's own law

    @abstractmethod
    def marginals(self, rows: Matrix) -> Marginals:
        """The law of Aβ at each node, for A of shape (rows, size)."""

    @abstractmethod
    def moments(self, rows: Matrix) -> tuple[Array, Array]:
        """The mean and the variance of Aβ at each node; (rows, nodes)."""

    @abstractmethod
    def covariance(self, rows: Matrix, weights: Array) -> Array:
        """The weighted sum over the nodes of the covariance of Aβ."""

    @abstractmethod
    def mean(self, weights: Array) -> Array:
        """The weighted sum over the nodes of the mean of β."""

    @abstractmethod
    def draw(self, nodes: Indices, rng: np.random.Generator) -> tuple[Array, Array]:
        """A draw of β, (draws, size), and of σ at each of some nodes."""

    @abstractmethod
    def take(self, nodes: Indices) -> Self:
        """Some of the nodes."""

    @abstractmethod
    def merged(self, cells: Indices, weights: Array) -> "Conditional":
        """One node for each cell, with about the moments of its nodes, which share a frame."""

    @abstractmethod
    def positions(self) -> Array:
        """Coordinates, (nodes, any), in which alike nodes of a frame are near, in units of sds."""

    @property
    def effort(self) -> int:
        """The work in one row's law, in units of that at one plain node."""
        return len(self.noise)

    def begin_draw(
        self, nodes: Indices, rng: np.random.Generator
    ) -> tuple[Array, Array, Deferred | None]:
        """As `draw`, but any costly coefficients that follow from the others may be deferred."""
        return *self.draw(nodes, rng), None

    def noise_nodes(self) -> tuple[Indices, Array, float, Array]:
        """σ² as a mixture: each entry's node, squared scale, dof, and share of that node."""
        return np.arange(len(self.noise)), self.noise, self.dof, np.ones(len(self.noise))

    def pooled(self, weights: Array) -> Pooled | None:
        """The moments of the whole mixture, unless they would be too large to write out."""
        return None

    def log_density(self, coefficients: Array) -> Array:
        """The log density of each row of coefficients at each node."""
        raise InputError("This posterior is not held as a density. Use draw() to explore it.")

    def without_each(self, rows: Matrix, response: Array, variances: Array) -> LeftOut:
        """Each row's prediction from the others, given its noise variance over σ².

        A row with residual r, leverage h and variance d would have had the residual r / (1 - h)
        and the variance d / (1 - h). σ then has one degree of freedom less.
        """
        fitted, noise = self.marginals(rows), variances * self.noise
        left = freedom(fitted.variances / noise)
        residuals, noise = (response[:, None] - fitted.locations) / left, noise / left
        if np.isfinite(self.dof):
            noise *= np.maximum(self.dof - residuals**2 / noise, ROUNDING_SHARE) / (self.dof - 1)
        return LeftOut(residuals, noise, self.dof - 1, np.zeros(len(self.noise)))


class GaussianConditional(Conditional):
    """Given σ, β is Gaussian: a mean plus a root times `rank` standard normals."""

    rank: int

    @abstractmethod
    def merged(self, cells: Indices, weights: Array) -> "GaussianConditional":
        """One node for each cell, with about the moments of its nodes, which share a frame."""

    @abstractmethod
    def project(self, rows: Matrix) -> tuple[Array, Array]:
        """The location and the squared scale of Aβ at each node; (rows, nodes)."""

    @abstractmethod
    def scale_matrix(self, rows: Matrix, weights: Array) -> Array:
        """The weighted sum over the nodes of the scale matrix of Aβ."""

    @abstractmethod
    def loadings(self, rows: Array) -> Array:
        """A·root for rows of ordinary coefficients; (nodes, rows, the first so many normals)."""

    @abstractmethod
    def transform(self, nodes: Indices, normals: Array, centred: bool = False) -> Array:
        """β at each of some nodes for the given normals; less its mean, if `centred`."""

    def marginals(self, rows: Matrix) -> Marginals:
        """The law of Aβ at each node."""
        return Marginals(*self.project(rows), self.dof)

    def moments(self, rows: Matrix) -> tuple[Array, Array]:
        """The mean and the variance of Aβ at each node."""
        locations, variances = self.project(rows)
        return locations, variances * inflation(self.dof)

    def covariance(self, rows: Matrix, weights: Array) -> Array:
        """The weighted sum over the nodes of the covariance of Aβ."""
        return self.scale_matrix(rows, weights * inflation(self.dof))

    def draw(self, nodes: Indices, rng: np.random.Generator) -> tuple[Array, Array]:
        """A draw of β and of σ at each of some nodes."""
        spread = chi_spread(self.dof, len(nodes), rng)
        normals = rng.standard_normal((len(nodes), self.rank)) * spread[:, None]
        return self.transform(nodes, normals), np.sqrt(self.noise[nodes]) * spread


def freedom(leverage: Array) -> Array:
    """1 - h for each leverage h, or NaN where the other rows cannot predict that one."""
    left = 1 - leverage
    return np.where(left > _NO_FREEDOM, left, np.nan)


def chi_spread(dof: float, count: int, rng: np.random.Generator) -> Array:
    """Draws of √(dof/χ²), by which σ differs from its scale."""
    return np.sqrt(dof / rng.chisquare(dof, count)) if np.isfinite(dof) else np.ones(count)
