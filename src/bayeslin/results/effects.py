"""The effect of each predictor, averaged over the rows and the candidates."""

from typing import Any

import numpy as np

from bayeslin.arrays import Matrix, dense, is_sparse
from bayeslin.design.blocks import is_penalised, keys_of
from bayeslin.design.effects import effect_rows
from bayeslin.design.printed import printed_names
from bayeslin.errors import InputError, TooFewRowsError
from bayeslin.results.analysis import Analysis
from bayeslin.results.estimate import Estimate


def has_effects(analysis: Analysis) -> bool:
    """Whether the fit knows enough of its rows to average over them."""
    return bool(analysis.summary.statistics.rows) and analysis.summary.sums is not None


def effects(analysis: Analysis, limit: int | None = None) -> dict[str, Any]:
    """The table of effects, of which only the first `limit` have figures."""
    summary = analysis.summary
    if not summary.statistics.rows:
        raise TooFewRowsError("Effects are averages over the rows, so add some with update().")
    if summary.sums is None:
        raise InputError(
            "The effects of these terms need the rows, and a file from bayeslin 0.1 does not sum "
            "them up. Fit again, or use derivative() at rows of your choice."
        )
    names, inner = effect_rows(summary.design, summary.sums, summary.statistics)
    rows, plan = _of_the_population(analysis, inner[:limit]), summary.design.plan
    if plan.absorbed and limit is None:  # the differences of its levels are its coefficients
        from scipy.sparse import csr_array, vstack

        own = slice(1 - plan.group_count, None)
        names, levels = names + printed_names(plan)[own], analysis.basis_map.to_printed[own]
        rows = vstack([csr_array(rows), csr_array(levels)], format="csr")
    if analysis.comparison.duplicates:  # a predictor may be only in a candidate that was merged
        used = np.ravel(abs(rows[:, analysis.comparison.used]).sum(axis=1)) > 0
        rows = np.where(used[:, None], dense(rows), np.nan)
    return {"name": names, **Estimate(analysis.project(rows, estimable=True)).table()}


def _of_the_population(analysis: Analysis, inner: Matrix) -> Matrix:
    """Rows that apply to the coefficients, with no group's own effects."""
    from scipy.sparse import csr_array, eye_array

    plan = analysis.summary.design.plan
    rows = analysis.basis_map.working(inner.tocsr() if is_sparse(inner) else inner)
    rows = csr_array(rows @ eye_array(len(plan.working), plan.size))
    rows = analysis.basis_map.population(rows, plan.model_space.groupings)
    return rows if plan.size > 200 else dense(rows)


def coefficients_are_effects(analysis: Analysis) -> bool:
    """Whether each coefficient has one meaning, whatever else a candidate holds.

    That is so when each predictor enters once, by itself, and not through a basis, and when
    no term is redundant.
    """
    if analysis.relations.size:
        return False
    plan = analysis.summary.design.plan
    variables, seen = plan.model_space.variables, set[str]()
    for block in {block for blocks in plan.blocks_of.values() for block in blocks if block}:
        if block[0].kind == "group":
            continue
        part = block[0]
        if len(block) > 1 or part.kind not in ("power", "matrix", "levels"):
            return False
        own = set(variables[part.variable].columns)
        if part.kind != "matrix" and own & seen:
            return False
        seen |= own
    return True


def ordinary_coefficients(analysis: Analysis, limit: int) -> dict[str, Any]:
    """The table of the unpenalised coefficients, of which only the first `limit` have figures.

    The line within a smooth is left out, since it means nothing without the rest.
    """
    plan = analysis.summary.design.plan
    blocks = (block for term in plan.penalised_terms for block in plan.blocks_of[term])
    keys = {key for block in blocks if not is_penalised(block) for key in keys_of(block)}
    straight = [each.name for each in plan.working if each.key in keys]
    shown = np.setdiff1d(analysis.shown[analysis.shown < len(plan.names)], straight)
    first = Estimate(analysis.project(analysis.basis_map.to_printed[shown[:limit]]))
    return {"name": [plan.names[index] for index in shown], **first.table()}
