"""What inference is given: the summarised rows, and the candidates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin.arrays import Array, Indices, squared_norms
from bayeslin.numerics.linalg.triangular import inverse
from bayeslin.summary.groups import Groups
from bayeslin.summary.lags import Lags
from bayeslin.summary.observations import Observations


@dataclass(frozen=True)
class Problem:
    """The factor of the weighted [columns, response], with the weights scaled to a mean of one.

    `rounding_error` is the length of the rounding error in each of those columns. `noise_sd` is that of
    a reading of mean weight, or None if unknown. `log_weight` is Σ log w. `sample` gives the rows
    themselves, and `bounded` says whether any coefficient has limits.
    """

    factor: Array
    rounding_error: Array
    rows: int
    count: float
    log_weight: float
    noise_sd: float | None
    sample: Callable[[], Observations]
    groups: Groups | None = None
    lags: Lags | None = None
    bounded: bool = False

    @property
    def size(self) -> int:
        """The number of coefficients: one for each column, and then the effects by group."""
        return self.width + (
            len(self.groups.effects) * (self.groups.count + 1) if self.groups else 0
        )

    @property
    def width(self) -> int:
        """The number of columns, not counting the response."""
        return int(self.factor.shape[1]) - 1

    def log_likelihood(self, rss: Array) -> Array:
        """The log likelihood at these residual sums, maximised over an unknown noise level."""
        if self.noise_sd is not None:
            variance = self.noise_sd**2
            fit = self.count * math.log(2 * math.pi * variance) + rss / variance
        else:
            with np.errstate(divide="ignore", invalid="ignore"):
                fit = self.count * (np.log(2 * np.pi * rss / self.count) + 1)
        return np.asarray((self.log_weight - fit) / 2)

    @cached_property
    def leading(self) -> "Leading":
        """What is known of the models made of the first few columns."""
        size = min(self.width, len(self.factor))
        zeros = np.flatnonzero(self.factor.diagonal()[:size] == 0)
        size = int(zeros[0]) if len(zeros) else size
        root = inverse(self.factor[:size, :size])
        with np.errstate(all="ignore"):
            doubtful = ~(squared_norms(self.rounding_error[:size, None] * root) < 0.01)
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


@dataclass(frozen=True)
class Bounds:
    """low ≤ rows·coefficients ≤ high, with a label for each row."""

    labels: Array
    rows: Array
    low: Array
    high: Array

    def __getitem__(self, chosen: Array) -> "Bounds":
        return Bounds(*(each[chosen] for each in vars(self).values()))


@dataclass(frozen=True)
class Option:
    """An optional term: its columns, and the options that it cannot go without."""

    columns: Indices
    parents: tuple[int, ...]


@dataclass(frozen=True)
class Candidates:
    """The required columns of each candidate, its log prior mass, and its `optional` options.

    `printed` gives, for a candidate's columns, the label of each coefficient as the user sees it
    and the matrix that takes working coefficients to those; `unprinted` gives its inverse.
    `intercept` is the constant column. Columns with the same `penalty`, other than -1, share a
    prior of their own.
    """

    columns: Sequence[Indices]
    log_mass: Array
    labels: Sequence[str]
    printed: Callable[[Indices], tuple[Indices, Array]]
    intercept: int | None
    options: Sequence[Option]
    optional: Sequence[tuple[int, ...]]
    penalty: Indices
    unprinted: Callable[[Indices], Array]
    bounds: Bounds | None

    @property
    def is_plain(self) -> bool:
        """Whether nothing is penalised or bounded."""
        return self.bounds is None and not (self.penalty >= 0).any()

    def columns_of(self, candidate: int, chosen: Array) -> Indices:
        """The columns of a candidate with the chosen options."""
        added = (self.options[option].columns for option in np.flatnonzero(chosen).tolist())
        return np.concatenate([self.columns[candidate], *added])

    def __len__(self) -> int:
        return len(self.columns)
