"""What a fit leaves unexplained, and a change to the model that would explain it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import TINY, Array, Indices
from bayeslin.caching import cached_property
from bayeslin.numerics.linalg.triangular import orthonormal

OUTLIER_LEVEL = 0.01  # the chance of naming any row of a sound fit
_NO_ROOM = 1e-6  # a row whose leverage is this near to one has a residual of mere rounding


@dataclass(frozen=True)
class Unexplained:
    """The residuals of some rows, which would be independent normals if the model held.

    Attributes:
        rows: which of the fitted rows these are, in order.
        values: the residuals over the noise sd, which is the given one if they are `quoted`.
        room: one less each row's leverage, which is the variance of its value.
        columns: the ordinary columns of the model, divided by the same `sds`.
        given: each row's variance, as `sigma` or `weights` gave it.
        neighbours: the correlation of each value with the next that fitting alone causes.
        outliers: which rows the others contradict; `cleaned` are the values without those.
        serial: a correlation of each value with the next, which tests are to allow for.
    """

    rows: Indices
    values: Array
    room: Array
    columns: Array
    sds: Array
    given: Array
    quoted: bool
    neighbours: float
    outliers: Array
    cleaned: Array
    serial: float = 0.0

    @cached_property
    def basis(self) -> Array:
        """An orthonormal basis of the columns."""
        return orthonormal(self.columns)

    @cached_property
    def residuals(self) -> Array:
        """The values, less any part along the columns."""
        return self.values - self.basis @ (self.basis.T @ self.values)

    @property
    def total(self) -> float:
        """The sum of their squares."""
        return float(self.residuals @ self.residuals)

    @cached_property
    def dof(self) -> float:
        """The degrees of freedom of the residuals."""
        return min(float(self.room.sum()), len(self.rows) - self.basis.shape[1])

    @cached_property
    def standardised(self) -> Array:
        """The residuals over their own sds; zero where a row determines its own fit."""
        return self.residuals / np.sqrt(np.where(self.room > _NO_ROOM, self.room, np.inf))

    @cached_property
    def correlation(self) -> float:
        """Σ eᵢeᵢ₊₁ / Σ eᵢ² of the residuals, less what fitting alone would cause."""
        values = self.residuals
        found = values[1:] @ values[:-1] / max(self.total, TINY) - self.neighbours
        return float(np.clip(found, -0.999, 0.999))

    def allowing_for_order(self) -> "Unexplained":
        """The same rows, once it is granted that each resembles the next."""
        return replace(self, serial=max(self.correlation, 0.0), quoted=False)

    def inflation(self, *patterns: Array, power: int = 1) -> float:
        """How much more a pattern explains by chance, if both it and the values run on in order.

        The `power` is 2 for the values' sizes. Several patterns count as the most persistent.
        """
        if not self.serial:
            return 1.0
        ranks = (np.searchsorted(np.sort(each), each) for each in patterns)
        centred = (each - each.mean() for each in ranks)
        persistence = max(abs(each[1:] @ each[:-1]) / max(each @ each, 1) for each in centred)
        product = self.serial**power * float(persistence)
        return (1 + product) / (1 - product)

    def gain_from(self, variances: Array) -> float:
        """The rise in log likelihood if the values had these variances, to a common factor."""
        squares = self.standardised**2
        ratio = np.sum(squares / variances) / max(np.sum(squares), np.finfo(float).tiny)
        return -self.dof / 2 * (math.log(ratio + TINY) + float(np.mean(np.log(variances))))

    def reweighted(self, variances: Array) -> "Unexplained":
        """The same rows, had they these variances. An outlier stays one if it still stands out."""
        from scipy.special import stdtrit

        sds = np.sqrt(variances)
        values, columns = self.values / sds, self.columns / sds[:, None]
        other = replace(self, values=values, cleaned=values, columns=columns, sds=self.sds * sds)
        sizes = np.abs(other.standardised)
        limit = -stdtrit(max(other.dof, 1), OUTLIER_LEVEL / (20 * len(sizes)))
        typical = math.sqrt(np.mean(sizes[~self.outliers] ** 2))
        return replace(other, outliers=self.outliers & (sizes > limit * typical), quoted=False)

    def without_outliers(self) -> "Unexplained":
        """The other rows."""
        kept = ~self.outliers
        by_row = {
            n: getattr(self, n)[kept]
            for n in ("rows", "room", "columns", "sds", "given", "outliers")
        }
        return replace(self, **by_row, values=self.cleaned[kept], cleaned=self.cleaned[kept])


@dataclass(frozen=True)
class Remedy:
    """A change that the residuals call for beyond reasonable doubt.

    Attributes:
        kind, text: those of its note.
        gain: about the log Bayes factor for it, by which remedies are compared.
        after: what it would leave, or None if that cannot be known without making it.
    """

    kind: str
    text: str
    gain: float
    after: Unexplained | None = None
