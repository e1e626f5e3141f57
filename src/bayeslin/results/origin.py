"""How an answer follows from the posterior, so that it can be combined with other answers.

Every answer of a fit can be worked out at one shared set of its draws, which keeps their
correlation. Sums of the coefficients need no draws.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Matrix, dense, is_sparse, rows_times
from bayeslin.caching import cached_property
from bayeslin.errors import InputError
from bayeslin.inference.posterior.projection import Projection
from bayeslin.numerics.distributions.distribution import Distribution
from bayeslin.numerics.distributions.transformed import Transformed
from bayeslin.progress import progress
from bayeslin.results.analysis import Analysis

MOST_DRAWN = 5_000  # rows of an answer that is worked out by draws


class Linear(NamedTuple):
    """rows·β + offsets, for the coefficients of an analysis."""

    analysis: Analysis
    rows: Matrix
    offsets: Array

    @property
    def distribution(self) -> Distribution:
        """The exact one."""
        found = self.analysis.project(self.rows, estimable=True)
        return (
            Transformed.scaled(found, np.ones(found.size), self.offsets)
            if self.offsets.any()
            else found
        )

    def times(self, matrix: Matrix) -> "Linear":
        """Some sums of its rows."""
        return Linear(self.analysis, matrix @ self.rows, matrix @ self.offsets)

    def plus(self, other: "Linear") -> "Linear":
        """Row by row."""
        rows = self.rows + other.rows
        return Linear(
            self.analysis,
            rows if is_sparse(rows) else np.asarray(rows),
            self.offsets + other.offsets,
        )


@dataclass(frozen=True)
class Origin:
    """Answers with the same `source` have draws, (draws, rows), that go together.

    An answer is `tied` to the calls that drew something besides the coefficients, such as a trend,
    which another call would have to share.
    """

    source: object
    size: int
    find_draws: Callable[[], Array]
    find_linear: Callable[[], Linear] | None = None
    tied: frozenset[int] = frozenset()

    @classmethod
    def of_rows(cls, linear: Linear) -> "Origin":
        """For sums of the coefficients."""
        analysis, size = linear.analysis, len(linear.offsets)

        def draws() -> Array:
            each = analysis.shared_draws(analysis.of_coefficients, linear.rows)
            found = Projection(analysis.of_coefficients, linear.rows.__getitem__, size).at(
                each, analysis.fresh_generator()
            )
            if analysis.has_redundancy:
                found[:, analysis.inestimable(linear.rows)] = np.nan
            return np.asarray(found + linear.offsets) if linear.offsets.any() else found

        return cls(analysis.of_coefficients, size, draws, lambda: linear)

    @classmethod
    def of_projection(
        cls, analysis: Analysis, projection: Projection, is_plain: bool, is_tied: bool
    ) -> "Origin":
        """For the curve or readings at some rows. If it `is_plain`, it is a sum of coefficients."""

        def linear() -> Linear:
            offsets = (
                np.zeros(projection.size) if projection.offsets is None else projection.offsets
            )
            return Linear(analysis, projection.rows(slice(0, projection.size)), offsets)

        def draws() -> Array:
            # What a noise model carries to new rows may follow from any coefficient.
            rows = projection.rows(slice(0, projection.size))
            each = analysis.shared_draws(analysis.posterior, rows, whole=bool(projection.noise))
            return projection.at(each, analysis.fresh_generator())

        tied = frozenset([id(projection)] * is_tied)
        return cls(analysis.posterior, projection.size, draws, linear if is_plain else None, tied)

    @classmethod
    def mixed(cls, each: Sequence["Origin"], weights: Array) -> "Origin":
        """For a mixture, whose draws are a share of each one's."""

        def draws() -> Array:
            counts = np.diff(np.rint(np.append(0, np.cumsum(weights)) * len(each[0].draws))).astype(
                int
            )
            own = (
                o.draws[np.arange(n) * len(o.draws) // n]
                for o, n in zip(each, counts, strict=True)
                if n
            )
            return np.vstack(list(own))

        tied = frozenset[int]().union(*(own.tied for own in each))
        return cls(tuple(own.source for own in each), each[0].size, draws, None, tied)

    @classmethod
    def stacked(cls, each: Sequence["Origin"]) -> "Origin":
        """The rows of several sums or functions of the coefficients, one after another."""
        if len(linear := [own.linear for own in each if own.linear]) < len(each):
            return cls(
                each[0].source,
                sum(own.size for own in each),
                lambda: np.hstack([own.draws for own in each]),
            )
        rows, offsets = (
            np.vstack([dense(own.rows) for own in linear]),
            np.hstack([own.offsets for own in linear]),
        )
        return cls.of_rows(Linear(linear[0].analysis, rows, offsets))

    @cached_property
    @progress("Drawing")
    def draws(self) -> Array:
        """Those draws."""
        if self.size > MOST_DRAWN:
            raise InputError(
                f"This is worked out by draws, which take up to {MOST_DRAWN:,} rows, and there are "
                f"{self.size:,}. Ask for fewer at once."
            )
        return self.find_draws()

    @cached_property
    def linear(self) -> Linear | None:
        """The answer as a sum of coefficients, if it is one."""
        return self.find_linear() if self.find_linear else None

    def mapped(self, function: Callable[[Array], Array], size: int | None = None) -> "Origin":
        """For a function of the draws."""
        return Origin(self.source, size or self.size, lambda: function(self.draws), None, self.tied)

    def times(self, matrix: Matrix) -> "Origin":
        """For some sums of the rows, given as a sparse matrix."""
        if self.linear:
            return Origin.of_rows(self.linear.times(matrix))
        return self.mapped(lambda draws: (matrix @ draws.T).T, matrix.shape[0])

    def scaled(self, units: Array, shifts: Array) -> "Origin":
        """For each row times a number, plus another."""
        if (own := self.linear) is None:
            return self.mapped(lambda draws: draws * units + shifts)
        return Origin.of_rows(
            Linear(own.analysis, rows_times(own.rows, units), own.offsets * units + shifts)
        )

    def joined(self, other: "Origin", operation: Callable[[Array, Array], Array]) -> "Origin":
        """For an operation on the rows of both."""
        if self.source != other.source:
            raise InputError(
                "These estimates are not of one fit's coefficients, as those of invert() are "
                "not, so "
                "their correlation is not known. If they are independent, combine their draws."
            )
        if len(tied := self.tied | other.tied) > max(len(self.tied), len(other.tied)):
            raise InputError(
                "These estimates share a trend, a series, a new group or a curve beyond its data. "
                "Ask for all the rows in one call, and take each with row()."
            )
        if operation is np.add and self.linear and other.linear:
            return Origin.of_rows(self.linear.plus(other.linear))
        return Origin(
            self.source, self.size, lambda: operation(self.draws, other.draws), None, tied
        )
