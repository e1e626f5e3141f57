"""What inference is given: the summarised rows."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayeslin.arrays import Array, squared_norms
from bayeslin.caching import cached_property
from bayeslin.numerics.linalg.tall_qr import factor_rows
from bayeslin.numerics.linalg.triangular import inverse
from bayeslin.summary.absorbed import Absorbed
from bayeslin.summary.clock import Cadence
from bayeslin.summary.groups import Grouping, Groups, split_by_group
from bayeslin.summary.lags import Lags
from bayeslin.summary.observations import Observations
from bayeslin.summary.system import LinearSystem

_DOUBT = 0.01  # the share of a column's new part, in squares, that rounding may account for


@dataclass(frozen=True)
class Problem:
    """The factor of the weighted [columns, response], with the weights scaled to a mean of one.

    `rounding_error` is the length of the rounding error in each of those columns. `noise_sd` is
    that of a reading of mean weight, or None if unknown. `log_weight` is Σ log w. `observations`
    gives the rows themselves. Where categories are `absorbed`, the columns are what their levels
    leave, and `rows` and `count` are short by what was `spent` on those. Of columns that the rows
    cannot tell apart, those in `precedence` are kept first, in its order.

    For the noise models, `cadences` are those of the variables that rise from row to row, `dates`
    names the variables that are dates, and `labels` name the columns of their own terms.
    """

    factor: Array
    rounding_error: Array
    rows: int
    count: float
    log_weight: float
    noise_sd: float | None
    observations: Callable[[], Observations]
    groups: Groups | None = None
    lags: Lags | None = None
    absorbed: Absorbed | None = None
    precedence: Sequence[int] = ()
    cadences: Mapping[str, Cadence] = field(default_factory=dict)
    dates: Collection[str] = ()
    labels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    unknowns: int = 0  # of any shapes

    @property
    def spent(self) -> int:
        """The degrees of freedom that went on the absorbed levels."""
        return self.absorbed.errors.cells.rank - 1 if self.absorbed else 0

    @property
    def readings(self) -> float:
        """The number of readings, before any were `spent` on absorbed levels."""
        return self.count + self.spent

    @cached_property
    def system(self) -> LinearSystem:
        """The linear system under independent noise of the variances that were given."""
        log_det = np.array([self.log_weight / 2])
        if self.groups is None:
            return LinearSystem(self.factor[None], log_det)
        return LinearSystem(self.groups.pooled[None], log_det, self.groups.group_blocks[None])

    def weighted(self, weights: Array, response: Array | None = None) -> LinearSystem:
        """The system of the rows under other weights, and perhaps with another response."""
        observations, roots = self.observations().decorrelated, np.sqrt(weights)

        def fill(part: slice, out: Array) -> None:
            np.multiply(observations.matrix[part].T, roots[part], out=out)
            if response is not None:
                np.multiply(response[part], roots[part], out=out[-1])

        shape = len(weights), self.width + 1
        if (grouping := self.grouping) is None:
            return LinearSystem(factor_rows(fill, *shape)[None], np.zeros(1))
        factor, blocks = split_by_group(fill, *shape, grouping)
        return LinearSystem(factor[None], np.zeros(1), blocks[None])

    @property
    def grouping(self) -> Grouping | None:
        """The rows' groups, if those are kept apart."""
        if self.groups is None or (codes := self.observations().groups) is None:
            return None
        return Grouping(codes, self.groups.count, self.groups.effects)

    @property
    def size(self) -> int:
        """The number of coefficients: one for each column, and then the groups' or the shapes'."""
        by_group = len(self.groups.effects) * (self.groups.count + 1) if self.groups else 0
        return self.width + self.unknowns + by_group

    @property
    def width(self) -> int:
        """The number of columns, not counting the response."""
        return int(self.factor.shape[1]) - 1

    @property
    def typical_variance(self) -> float:
        """The geometric mean of the rows' variances over σ², which no one row can sway."""
        return math.exp(-self.log_weight / self.readings) if self.rows else 1.0

    def log_likelihood(self, rss: Array) -> Array:
        """The log likelihood at these residual sums, maximised over an unknown noise level."""
        if self.noise_sd is not None:
            variance = self.noise_sd**2
            fit = self.readings * math.log(2 * math.pi * variance) + rss / variance
        else:
            with np.errstate(divide="ignore", invalid="ignore"):
                fit = self.readings * (np.log(2 * np.pi * rss / self.readings) + 1)
        return np.asarray((self.log_weight - fit) / 2)

    @cached_property
    def fits(self) -> dict[bytes, tuple[int, float]]:
        """The rank and the residual sum of each set of columns that has been fitted so far."""
        return {}

    @cached_property
    def leading(self) -> "Leading":
        """What is known of the models made of the first few columns."""
        size = min(self.width, len(self.factor))
        zeros = np.flatnonzero(self.factor.diagonal()[:size] == 0)
        size = int(zeros[0]) if len(zeros) else size
        root = inverse(self.factor[:size, :size])
        doubtful = ~surely_independent(root, self.rounding_error[:size])
        size = int(doubtful.argmax()) if doubtful.any() else size
        response = self.factor[:, -1]
        rss = np.append(np.cumsum(response[::-1] ** 2)[::-1], 0.0)[: size + 1]
        return Leading(size, root[:size, :size], rss)


@dataclass(frozen=True)
class Leading:
    """The first `size` columns are surely independent. `rss[k]` is left by the first k."""

    size: int
    inverse: Array
    rss: Array


def surely_independent(root: Array, rounding_error: Array) -> Array:
    """Which columns owe little to rounding of what is new in them, given R⁻¹ for their factor R."""
    with np.errstate(all="ignore"):
        return squared_norms(rounding_error[:, None] * root) < _DOUBT
