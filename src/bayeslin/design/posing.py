"""A digest is posed as a problem for inference, in working columns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense, squared_norms
from bayeslin.design.design import Design
from bayeslin.design.maps import rounding, to_inner, to_printed
from bayeslin.errors import InputError, unknown
from bayeslin.inference.groups import Groups
from bayeslin.inference.problem import Bounds, Candidates, Problem
from bayeslin.inference.sample import Sample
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

    def rows(self, inner: Matrix, groups: Array | None) -> Matrix:
        """Rows of inner columns as rows that apply to the coefficients, given each row's group."""
        plan, working = self.design.plan, self.working(inner)
        if not plan.effects:
            return working
        from scipy.sparse import csr_array

        working = dense(working)
        count, width = working.shape
        places = [np.broadcast_to(np.arange(width), working.shape)]
        places += [plan.slots(effect)[groups] for effect in plan.effects]
        values = np.hstack([working, working[:, list(plan.effects)]])
        starts = np.arange(count + 1) * values.shape[1]
        return csr_array(
            (values.ravel(), np.column_stack(places).ravel(), starts), (count, plan.size)
        )

    def coefficients_of(self, columns: Indices) -> Indices:
        """The coefficients that some working columns have."""
        plan = self.design.plan
        return np.concatenate([columns, *(plan.slots(c) for c in plan.effects if c in columns)])

    def penalised(self, name: int) -> Indices:
        """The printed coefficients that have one penalty."""
        plan = self.design.plan
        own = self.coefficients_of(np.flatnonzero(plan.penalty == name))
        return own[np.isin(own, list(plan.extra_names))]

    def printed(self, columns: Indices) -> tuple[Indices, Array]:
        """The printed coefficients of the ordinary among some columns, and the matrix to them."""
        columns = columns[self.design.plan.penalty[columns] < 0]
        names = self.design.plan.name_of[columns]
        return names, dense(self.to_printed[names][:, columns])

    def unprinted(self, columns: Indices) -> Array:
        """The inverse of that matrix; its diagonal alone if the rest only moves the intercept."""
        plan = self.design.plan
        matrix = self.to_printed[plan.name_of[columns]][:, columns]
        first = int(len(columns) > 0 and not plan.working[columns[0]].key)
        if (matrix[first:] != 0).sum() == len(columns) - first:
            return 1 / matrix.diagonal()
        return np.linalg.inv(dense(matrix))

    def _bounds(self) -> Bounds | None:
        if not (given := self.design.model.bounds):
            return None
        names, labels = self.design.plan.names, [name for name, _, _ in given]
        for label in labels:
            if label not in names:
                raise InputError("In bounds=: " + unknown("ordinary coefficient", label, names))
        rows = dense(self.to_printed[[names.index(label) for label in labels]])
        return Bounds(np.array(labels), rows, *np.array([limits[1:] for limits in given]).T)

    @cached_property
    def candidates(self) -> Candidates:
        """The candidates, as inference takes them."""
        plan = self.design.plan
        return Candidates(
            plan.candidates,
            np.log([candidate.mass for candidate in plan.family.candidates]),
            plan.names,
            self.printed,
            next(
                (
                    place
                    for place, column in enumerate(plan.working)
                    if not column.key and column.penalty < 0
                ),
                None,
            ),
            plan.options,
            plan.optional,
            plan.penalty,
            self.unprinted,
            self._bounds(),
        )

    def problem(self, summary: Summary, sample: Callable[[], Sample]) -> Problem:
        """The problem that a summary in the design's inner columns poses."""
        design, sigma = self.design, self.design.model.sigma
        plan = design.plan
        mean_weight = summary.weight / summary.count if summary.rows else 1.0
        floors, groups = np.zeros(len(plan.working) + 1), None
        factor = np.zeros((0, len(floors)))

        def posed(inner: Array) -> Array:
            response = inner[:, -1] + design.response.centre * inner[:, 0]
            return np.column_stack([self.working(inner[:, :-1]), response]) / math.sqrt(mean_weight)

        if summary.rows:
            whole = summary.ungrouped().factor
            factor, floors = (
                posed(whole),
                rounding(design, np.sqrt(squared_norms(whole) / mean_weight)),
            )
        if summary.rows and not plan.in_order:
            factor, floors = (
                factor_of(factor),
                np.append(floors[:-1] @ abs(self.to_inner), floors[-1]),
            )
        if summary.tops is not None:
            tops = posed(summary.tops.reshape(-1, design.width + 1)).reshape(
                *summary.tops.shape[:2], -1
            )
            groups = Groups(posed(summary.factor), tops, np.array(list(plan.effects)))
        return Problem(
            factor,
            floors,
            summary.rows,
            summary.count,
            summary.log_weight - summary.count * math.log(mean_weight),
            1 / math.sqrt(mean_weight) if isinstance(sigma, str) else sigma,
            sample,
            groups,
            summary.lags and summary.lags.mapped(posed),
            bool(design.model.bounds),
        )
