"""A digest is posed as a problem for inference, in working columns."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense, squared_norms
from bayeslin.design.design import Design
from bayeslin.design.maps import rounding, to_inner, to_printed
from bayeslin.inference.problem import Candidates, Problem
from bayeslin.inference.summary import Summary
from bayeslin.inference.triangle import factor_of


@dataclass(frozen=True)
class Layout:
    """A design's working columns, and their ties to the inner and the printed ones."""

    design: Design

    @cached_property
    def to_inner(self) -> Matrix:
        """Each working column as a sum of inner columns."""
        return to_inner(self.design)

    @cached_property
    def to_printed(self) -> Matrix:
        """The matrix that takes working coefficients to printed ones."""
        return to_printed(self.design)

    def working(self, inner: Matrix) -> Matrix:
        """Rows of inner columns as rows of working columns."""
        plan = self.design.plan
        if plan.selection is None:
            return inner @ self.to_inner
        return inner if plan.in_order else inner[:, plan.selection]

    def printed(self, columns: Indices) -> tuple[Indices, Array]:
        """The printed coefficients of some working columns, and the square matrix to them."""
        names = self.design.plan.name_of[columns]
        return names, dense(self.to_printed[names][:, columns])

    @cached_property
    def candidates(self) -> Candidates:
        """The candidates, as inference takes them."""
        plan = self.design.plan
        return Candidates(
            plan.candidates,
            np.log([candidate.mass for candidate in plan.family.candidates]),
            plan.names,
            self.printed,
            next((place for place, column in enumerate(plan.working) if not column.key), None),
            plan.options,
            plan.optional,
        )

    def problem(self, summary: Summary) -> Problem:
        """The problem that a summary in the design's inner columns poses."""
        design, sigma = self.design, self.design.model.sigma
        plan = design.plan
        mean_weight = summary.weight / summary.count if summary.rows else 1.0
        inner = summary.factor / math.sqrt(mean_weight)
        floors = np.zeros(len(plan.working) + 1)
        factor = np.zeros((0, len(floors)))
        if summary.rows:
            floors = rounding(design, np.sqrt(squared_norms(inner)))
            inner[:, -1] += design.response.centre * inner[:, 0]
            factor = inner
        if summary.rows and not plan.in_order:
            spread = floors[:-1] @ abs(self.to_inner)
            floors = np.append(spread, floors[-1])
            factor = factor_of(np.column_stack([self.working(inner[:, :-1]), inner[:, -1]]))
        return Problem(
            factor,
            floors,
            summary.rows,
            summary.count,
            summary.log_weight - summary.count * math.log(mean_weight),
            1 / math.sqrt(mean_weight) if isinstance(sigma, str) else sigma,
        )
