"""A tensor-product surface: its two margins, and the prior of their products.

Each margin has orthonormal functions, of which the first two are a constant and a line, and a
matrix S that gives the roughness of a sum of them. The precision of the products' coefficients is
in proportion to S₁ ⊗ I / r + r I ⊗ S₂, where r is the ratio of the sds of the two curvatures.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.model.terms.smooth import Smooth
from bayeslin.model.terms.spline import BSplines, Cubic
from bayeslin.numerics.integration import Hyperparameter

STRAIGHT = 2  # the functions of a margin that have no roughness
_LIKELY = 6.0  # log r is seldom further than this from zero
_SATURATED = 18.0  # and past this, the stiffer direction is straight to within rounding


@dataclass(frozen=True)
class Margin(Cubic):
    """Orthonormal sums of `size` B-splines: under the option "straight" two, else the rest.

    They are orthonormal over the range with each cell between knots given equal weight, and are
    then divided by √size, so that all the products' squares add up to about one.
    """

    gloss = (
        "a smooth of two variables is a tensor product of penalised cubic splines, with an "
        "unpenalised plane and twist, and a uniform prior on the share of its curvature that lies "
        "along each variable"
    )
    penalised = True
    adapts = True
    default_size: ClassVar[int] = 10
    max_size = 40
    most_chosen: ClassVar[int] = 24

    def __post_init__(self) -> None:
        if self.knots:  # they are the variable's, and as many as a curve would have
            steps = np.linspace(0, len(self.knots) - 1, self.size - 2)
            fewer = np.interp(steps, np.arange(len(self.knots)), self.knots)
            object.__setattr__(self, "knots", tuple(fewer.tolist()))

    @classmethod
    def objection(cls, size: int, options: Mapping[str, Any]) -> str | None:
        """A cubic needs four B-splines."""
        if size > cls.max_size:
            return f"A surface takes at most {cls.max_size} B-splines along each variable."
        return Smooth.objection(size, options)

    @classmethod
    def size_given(cls, chosen: int) -> int:
        """Half that of a curve, since the columns are the product of two sizes."""
        return min(max(chosen // 2, 4), cls.most_chosen)

    @property
    def orders(self) -> range:
        """Which of the orthonormal functions the columns are."""
        return range(STRAIGHT) if self.options.get("straight") else range(STRAIGHT, self.size)

    @property
    def width(self) -> int:
        """The number of those."""
        return len(self.orders)

    def labels(self, call: str, variable: str) -> list[str]:
        """The two margins have one call, so the variable tells them apart."""
        return [f"{call}[{variable} {order}]" for order in self.orders]

    @cached_property
    def _curve(self) -> Smooth:
        return Smooth(self.size, {}, self.low, self.high, self.knots)

    @cached_property
    def splines(self) -> BSplines:
        """Those of a curve on the same knots."""
        return self._curve.splines

    @cached_property
    def _orthonormal(self) -> tuple[Array, Array]:
        """Every function as a sum of the B-splines, and as one of the curve's penalised columns.

        Gram-Schmidt has one answer. Eigenvectors could turn round when a saved fit is opened.
        """
        splines, cells = self.splines, self.size - 3
        plain = np.vstack([np.ones(self.size), splines.centres, self._curve.mixing])
        points = np.interp((np.arange(20 * cells) + 0.5) / 20, np.arange(cells + 1), splines.edges)
        factor = np.linalg.qr((plain @ splines.at(points)).T / np.sqrt(len(points))).R
        inverse = np.linalg.inv(factor * np.sign(factor.diagonal())[:, None])
        return inverse.T @ plain, inverse[STRAIGHT:, STRAIGHT:]

    @cached_property
    def mixing(self) -> Array:
        """Each column as a sum of the B-splines."""
        return np.asarray(self._orthonormal[0][self.orders] / np.sqrt(self.size))

    @cached_property
    def roughness(self) -> tuple[Array, Array]:
        """The eigenvalues of S, and its eigenvectors as rows; the straight functions come first."""
        _, values, right = np.linalg.svd(self._orthonormal[1])
        vectors = np.eye(self.size)
        vectors[STRAIGHT:, STRAIGHT:] = right
        return np.append(np.zeros(STRAIGHT), values**2), vectors


def share_of_curvature(name: str) -> Hyperparameter:
    """log r, which is reported as r / (1 + r), and is uniform as that."""
    return Hyperparameter(name, _log_logistic, -_LIKELY, _LIKELY, report=_share)


def _log_logistic(log_ratio: Array) -> Array:
    return np.asarray(-np.logaddexp(0, log_ratio) - np.logaddexp(0, -log_ratio))


def _share(log_ratio: Array) -> Array:
    return np.exp(-np.logaddexp(0, -log_ratio))


class SurfacePrior:
    """The precision root of some products of two margins, with a mean prior variance of one.

    Args:
        orders: (columns, 2), the function of each margin in each product.
        sheets: (columns,), which of several independent surfaces each belongs to.
    """

    def __init__(self, first: Margin, second: Margin, orders: Array, sheets: Array) -> None:
        self._rotation = (sheets[:, None] == sheets).astype(float)
        self._roughness = []
        for margin, own in zip((first, second), orders.T, strict=True):
            values, vectors = margin.roughness
            self._rotation *= vectors[np.ix_(own, own)]
            self._roughness.append(values[own])

    def root(self, log_ratio: Array) -> Array:
        """P at each log r; (nodes, columns, columns)."""
        ratio = np.exp(np.clip(log_ratio, -_SATURATED, _SATURATED))[:, None]
        precisions = self._roughness[0] / ratio + self._roughness[1] * ratio
        precisions *= np.mean(1 / precisions, axis=1, keepdims=True)
        return np.asarray(np.sqrt(precisions)[:, :, None] * self._rotation)
