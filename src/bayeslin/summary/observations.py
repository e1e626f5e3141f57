"""The rows themselves, for what sufficient statistics cannot do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense
from bayeslin.caching import cached_property
from bayeslin.numerics.integration import Theta
from bayeslin.summary.shapes import Shapes


@dataclass(frozen=True)
class Covariates:
    """What the noise of some rows may depend on. Each array is (rows, 1), to broadcast against θ.

    `relative` is the variance that `sigma` or `weights` gave, over that of a row of mean weight.
    Indexing by name gives a column of the data; a category comes as the numbers of its levels.
    What a noise model has made of its own terms is among the `columns` too, as (rows, any).
    """

    relative: Array
    columns: Mapping[str, Array] = field(default_factory=dict)

    @cached_property
    def memo(self) -> dict[object, Any]:
        """What has been worked out from these rows, such as their order in time."""
        return {}

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def taken(self, rows: slice | Indices) -> "Covariates":
        """For some of the rows."""
        return Covariates(self.relative[rows], {n: c[rows] for n, c in self.columns.items()})


@dataclass(frozen=True)
class Observations:
    """The fitted rows.

    Attributes:
        rows: gives any selection of the rows that apply to the coefficients.
        width: how many of those are columns, after which come the effects by group.
        groups: each row's group, if the groups are kept apart.
        correlation: that of a covariance given as `sigma`, as its upper Cholesky factor.
        shapes: what any unknowns add to the curve.
    """

    rows: Callable[[slice | Indices], Matrix]
    width: int
    response: Array
    counts: Array
    covariates: Covariates
    groups: Array | None = None
    correlation: Array | None = None
    shapes: Shapes | None = None

    def __len__(self) -> int:
        return len(self.response)

    @cached_property
    def all_rows(self) -> Matrix:
        """All the rows that apply to the coefficients."""
        return self.rows(slice(0, len(self)))

    def curves(self, coefficients: Array, theta: Theta, rows: slice | Indices) -> Array:
        """The curve at some rows, for some draws; (rows, draws)."""
        plain = np.asarray(self.rows(rows) @ coefficients.T)
        return plain if self.shapes is None else plain + self.shapes[rows].at(coefficients, theta)

    @cached_property
    def matrix(self) -> Array:
        """[columns, response]."""
        matrix = np.empty((len(self), self.width + 1), order="F")
        matrix[:, :-1], matrix[:, -1] = dense(self.all_rows[:, : self.width]), self.response
        return matrix

    @property
    def covariance(self) -> Array:
        """The covariance that was given, over the variance of a row of mean weight."""
        root = self.correlation * np.sqrt(self.covariates.relative).T
        return np.asarray(root.T @ root)

    @cached_property
    def principal_axes(self) -> tuple[Array, Array]:
        """The eigenvalues and eigenvectors of that covariance."""
        return np.linalg.eigh(self.covariance)

    @cached_property
    def decorrelated(self) -> "Observations":
        """The rows turned onto those axes, along which their errors are independent."""
        if self.correlation is None:
            return self
        variances, vectors = self.principal_axes
        turned = vectors.T @ self.matrix
        return replace(
            self,
            rows=turned[:, :-1].__getitem__,
            response=turned[:, -1],
            covariates=Covariates(variances[:, None]),
            correlation=None,
        )
