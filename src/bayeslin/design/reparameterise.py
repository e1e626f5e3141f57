"""A summary is posed as a problem for inference, in working columns."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, dense, is_sparse, squared_norms
from bayeslin.caching import cached_property
from bayeslin.design.blocks import is_penalised
from bayeslin.design.design import Design
from bayeslin.design.grouped import GroupTerm
from bayeslin.design.maps import effects_to_printed, rounding, to_inner, to_printed
from bayeslin.design.smooths import line_count
from bayeslin.design.surfaces import surface_penalty
from bayeslin.errors import InputError, unknown
from bayeslin.formula.terms import Term
from bayeslin.model.terms import MARGIN
from bayeslin.names import matched, quoted
from bayeslin.numerics.integration import Theta
from bayeslin.numerics.linalg.tall_qr import stacked
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.absorbed import Absorbed
from bayeslin.summary.candidates import Bounds, Candidates, Correlated, Penalty
from bayeslin.summary.groups import Groups
from bayeslin.summary.level_errors import LevelErrors
from bayeslin.summary.observations import Observations
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span
from bayeslin.summary.statistics import SufficientStatistics

_NO_DOF = 1e-9  # fewer degrees of freedom are the rounding of a difference that is zero


@dataclass(frozen=True)
class BasisMap:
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

    def rows(self, inner: Matrix, codes: Sequence[Array]) -> Matrix:
        """Rows of inner columns as rows for the coefficients, given the `codes` kept apart."""
        plan, working = self.design.plan, self.working(inner)
        if unknowns := len(plan.unknowns):  # they bear on a row through `Shapes`
            return np.pad(dense(working), [(0, 0), (0, unknowns)])
        if plan.by_group is None and not plan.absorbed:
            return working
        from scipy.sparse import csr_array

        working = dense(working)
        count, width = working.shape
        indices = [np.broadcast_to(np.arange(width), working.shape)]
        indices += [plan.slots(effect)[codes[0]] for effect in plan.effects]
        indices += [plan.level_slots(text).start + codes[i] for i, text in enumerate(plan.absorbed)]
        values = np.hstack([working, working[:, plan.effects + [0] * len(plan.absorbed)]])
        starts = np.arange(count + 1) * values.shape[1]
        return csr_array(
            (values.ravel(), np.column_stack(indices).ravel(), starts), (count, plan.size)
        )

    def coefficients_of(self, columns: Indices) -> Indices:
        """The coefficients that some working columns have."""
        plan = self.design.plan
        if plan.absorbed:
            return np.append(columns, np.arange(len(plan.working), plan.size))
        return np.concatenate([columns, *(plan.slots(c) for c in plan.effects if c in columns)])

    def population(self, rows: Matrix, variables: Collection[str]) -> Matrix:
        """Rows that apply to the coefficients, without the effects of some groupings."""
        if not variables:
            return rows
        plan = self.design.plan
        kept = np.ones(plan.size)
        for term in plan.group_terms.values():
            kept[plan.slots_of(term)] = term.variable not in variables
        return (rows * kept).tocsr() if is_sparse(rows) else rows * kept

    def printed(self, columns: Indices) -> tuple[Indices, Array]:
        """The printed coefficients of the ordinary among some columns, and the matrix to them."""
        columns = columns[self.design.plan.penalty[columns] < 0]
        names = self.design.plan.name_of[columns]
        return names, dense(self.to_printed[names][:, columns])

    def unprinted(self, columns: Indices) -> Array:
        """The inverse of `printed`'s matrix; its diagonal if the rest only moves the intercept."""
        plan = self.design.plan
        matrix = self.to_printed[plan.name_of[columns]][:, columns]
        first = int(len(columns) > 0 and not plan.working[columns[0]].key)
        if (matrix[first:] != 0).sum() == len(columns) - first:
            return 1 / matrix.diagonal()
        return np.linalg.inv(dense(matrix))

    def _bounds(self) -> Bounds | None:
        if not (given := self.design.model.bounds) or self.design.model.has_shapes:
            return None
        names = self.design.plan.names
        labels = [matched(name, names) for name, _, _ in given]
        for label in labels:
            if label not in names:
                raise InputError("In bounds=: " + unknown("ordinary coefficient", label, names))
        rows = dense(self.to_printed[[names.index(label) for label in labels]])
        return Bounds(np.array(labels), rows, *np.array([limits[1:] for limits in given]).T)

    @cached_property
    def candidates(self) -> Candidates:
        """The candidates, as inference takes them."""
        plan = self.design.plan
        constant = (
            i for i, column in enumerate(plan.working) if not column.key and column.penalty < 0
        )
        return Candidates(
            columns=plan.candidates,
            log_mass=np.array(
                [math.log(c.mass) if c.mass else -np.inf for c in plan.model_space.candidates]
            ),
            labels=plan.names,
            printed=self.printed,
            intercept=next(constant, None),
            options=plan.options,
            optional=plan.optional,
            penalty=plan.penalty,
            unprinted=self.unprinted,
            bounds=self._bounds(),
            penalties=[
                self._of_groups(name, own)
                if (own := plan.group_terms.get(index))
                else self._penalty(name, plan.penalised_terms[index])
                for index, name in enumerate(plan.penalties)
            ],
        )

    def _of_groups(self, name: str, term: GroupTerm) -> Penalty:
        if not term.is_correlated:
            return Penalty(name, by_group=True)
        matrix = effects_to_printed(self.design, term)
        effects = Correlated(term.group, term.names, term.columns, matrix)
        return Penalty(name, by_group=True, correlated=effects)

    def _penalty(self, name: str, term: Term) -> Penalty:
        """A term's own prior, with its hyperparameters named after it."""
        blocks = self.design.plan.blocks_of[term]
        free = line_count(term, blocks)
        parts = [part for block in blocks if is_penalised(block) for part in block]
        if any(part.kind == MARGIN for part in parts):
            return surface_penalty(self.design, name, free, blocks)
        shaped = [
            basis
            for part in parts
            if (basis := self.design.bases.get(part)) and basis.hyperparameters
        ]
        if not shaped:
            return Penalty(name, free)
        if len(parts) > 1:
            raise InputError(
                f"{name} has a prior of its own shape, so it cannot interact. Add it alone."
            )
        own = {f"{name} {each.name}": each for each in shaped[0].hyperparameters}

        def precision_root(theta: Theta) -> Array:
            return shaped[0].precision_root({each.name: theta[key] for key, each in own.items()})

        return Penalty(
            name, free, tuple(replace(h, name=key) for key, h in own.items()), precision_root
        )

    def problem(
        self,
        statistics: SufficientStatistics,
        observations: Callable[[], Observations],
        labels: Mapping[str, Sequence[Any]] | None = None,
    ) -> Problem:
        """The problem that a summary in the design's inner columns poses."""
        design, model = self.design, self.design.model
        plan, sigma = design.plan, model.sigma
        mean_weight = statistics.weight / statistics.count if statistics.rows else 1.0
        groups = absorbed = None
        rounding_error = np.zeros(len(plan.working) + 1)
        factor = np.zeros((0, len(rounding_error)))

        def posed(inner: Array) -> Array:
            """[inner columns, centred response] as [working columns, response] / √mean weight."""
            response = inner[:, -1] + design.response.centre * inner[:, 0]
            return np.column_stack([self.working(inner[:, :-1]), response]) / math.sqrt(mean_weight)

        if (levels := statistics.levels) is not None:
            squares = squared_norms(statistics.factor) + levels.squares
            factor = posed(stacked(levels.totals[None] / statistics.weight**0.5, statistics.factor))
            errors = LevelErrors(levels.cells, design.model.seed)
            absorbed = Absorbed(posed(levels.effects) * mean_weight**0.5, errors, mean_weight)
        elif statistics.rows:
            whole = statistics.ungrouped().factor
            factor, squares = posed(whole), squared_norms(whole)
        if statistics.rows:
            rounding_error = rounding(design, np.sqrt(squares / mean_weight))
            if not plan.in_order:
                factor = qr_factor(factor)
                of_working = rounding_error[:-1] @ abs(self.to_inner)
                rounding_error = np.append(of_working, rounding_error[-1])
        if statistics.group_blocks is not None:
            group_blocks = posed(statistics.group_blocks.reshape(-1, design.width + 1)).reshape(
                *statistics.group_blocks.shape[:2], -1
            )
            groups = Groups(posed(statistics.factor), group_blocks, np.array(plan.effects))
        spent = levels.cells.rank - 1 if levels else 0
        clocks = {name: design.extents[quoted(name)] for name in model.timed + model.trends if name}
        problem = Problem(
            factor,
            rounding_error,
            rows=statistics.rows - spent,
            count=statistics.count - spent,
            log_weight=statistics.log_weight - statistics.count * math.log(mean_weight),
            noise_sd=1 / math.sqrt(mean_weight) if isinstance(sigma, str) else sigma,
            observations=observations,
            groups=groups,
            lags=statistics.lags and statistics.lags.mapped(posed),
            absorbed=absorbed,
            precedence=plan.precedence,
            cadences={name: own for name in model.timed if (own := clocks[name].cadence)},
            dates=[name for name, extent in clocks.items() if extent.kind == "date"],
            labels=labels or {},
            unknowns=len(plan.unknowns),
        )
        if statistics.twice_faded is None:
            return problem
        # Faded rows leave Σw - tr[(XᵀWX)⁻¹XᵀW²X] degrees of freedom, and not Σw less the rank.
        span = Span(problem, np.flatnonzero(plan.penalty < 0))
        trace = np.sum((posed(statistics.twice_faded)[:, span.columns] @ span.inverse) ** 2)
        spare = statistics.count - float(trace)
        return replace(problem, count=span.rank + (spare if spare > _NO_DOF else 0.0))
