"""The effect of each predictor, averaged over the rows and the candidates."""

from collections import Counter
from typing import Any

import numpy as np

from bayeslin.arrays import TINY, Array, Indices, Matrix, dense, is_sparse
from bayeslin.design.blocks import is_penalised, keys_of
from bayeslin.design.effects import effect_rows
from bayeslin.design.plan import Plan
from bayeslin.design.printed import folded, level_indices, names_at
from bayeslin.errors import InputError, TooFewRowsError
from bayeslin.inference.shapes.tangent import fewest_dof
from bayeslin.results.analysis import Analysis
from bayeslin.results.estimate import Estimate
from bayeslin.results.shaped.draws import sample_of


def has_effects(analysis: Analysis) -> bool:
    """Whether the fit knows enough of its rows to average over them."""
    summary = analysis.summary
    return (
        bool(summary.statistics.rows) and summary.sums is not None and not summary.model.has_shapes
    )


def effects(analysis: Analysis, limit: int | None = None) -> dict[str, Any]:
    """The table of effects, of which only the first `limit` have figures."""
    summary = analysis.summary
    if not summary.statistics.rows:
        raise TooFewRowsError("Effects are averages over the rows, so add some with update().")
    if summary.model.has_shapes:
        raise InputError(
            "A learned shape has no one effect. Use derivative() at rows of your choice."
        )
    if summary.sums is None:
        raise InputError(
            "The effects of these terms need the rows, and a file from bayeslin 0.1 does not sum "
            "them up. Fit again, or use derivative() at rows of your choice."
        )
    names, inner = effect_rows(summary.design, summary.sums, summary.statistics)
    if limit is not None and len(names) > limit:
        order = _large_terms_last(names, limit)
        names, inner = [names[index] for index in order], inner[order]
    rows, plan = _of_the_population(analysis, inner[:limit]), summary.design.plan
    if listed := (plan.absorbed if limit is None else _listed(plan)):
        from scipy.sparse import csr_array, vstack

        own = level_indices(plan, listed)  # the differences of levels are their coefficients
        names, levels = names + names_at(plan, own), analysis.basis_map.to_printed[own]
        rows = vstack([csr_array(rows), csr_array(levels)], format="csr")[:limit]
    if analysis.comparison.duplicates:  # a predictor may be only in a candidate that was merged
        used = analysis.basis_map.coefficients_of(analysis.comparison.used)
        unused = np.ravel(abs(rows[:, used]).sum(axis=1)) == 0
        rows = np.where(unused[:, None], np.nan, dense(rows)) if unused.any() else rows
    return {
        "name": names,
        **_figures(Estimate(analysis.project(rows, estimable=True)), limit is not None),
    }


def _large_terms_last(names: list[str], limit: int) -> Indices:
    """An order in which a term of many levels cannot crowd the others out of so many rows."""
    stems = [name.partition("[")[0] for name in names]
    sizes = Counter(stems)
    return np.argsort([sizes[stem] > limit // 3 for stem in stems], kind="stable")


def _figures(estimate: Estimate, with_signs: bool) -> dict[str, Array]:
    """Its table, and if asked the chances of each sign. What they leave is that of zero itself."""
    if not with_signs:
        return estimate.table()
    below, at_most = estimate.cdf([[-TINY], [TINY]])
    return estimate.table() | {"negative": below, "positive": 1 - at_most}


def _listed(plan: Plan) -> list[str]:
    """The absorbed categories whose levels a printout lists."""
    return [text for text in plan.absorbed if text not in folded(plan)]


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
    if analysis.has_redundancy:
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
    ordinary = np.setdiff1d(np.arange(len(plan.names) + len(plan.unknowns)), straight)
    wanted = np.append(ordinary, level_indices(plan, _listed(plan)))
    shown = analysis.shown[np.isin(analysis.shown, wanted)]
    if len(shown) > limit:
        shown = shown[_large_terms_last(names_at(plan, shown), limit)]
    first = coefficient_table(analysis, analysis.basis_map.to_printed[shown[:limit]], True)
    return {"name": names_at(plan, shown), **first}


def coefficient_table(
    analysis: Analysis, rows: Matrix, with_signs: bool = False
) -> dict[str, Array]:
    """The figures of some products with the coefficients, with any sandwich's `dof`."""
    if analysis.model.has_shapes:
        table, sandwich = (
            _figures(Estimate(sample_of(analysis, rows), skewed=True), with_signs),
            analysis.sandwich,
        )
        return table | ({"dof": np.full(rows.shape[0], fewest_dof(sandwich))} if sandwich else {})
    table = _figures(Estimate(analysis.project(rows)), with_signs)
    return table | ({"dof": analysis.dof(rows)} if analysis.sandwich else {})


def inclusion_by_coefficient(analysis: Analysis) -> dict[str, Any]:
    """The chance that each coefficient but the intercept is not zero, with its sampling error."""
    slopes = [index for index, name in enumerate(analysis.names) if name != "Intercept"]
    laws = Estimate(analysis.project(analysis.to_coefficients[slopes]))
    below, at_most = laws.cdf([[-TINY], [TINY]])
    chances = np.clip(1 - at_most + below, 0, 1)
    errors = analysis.accuracy.mean_error * np.sqrt(chances * (1 - chances))
    return {"name": [analysis.names[i] for i in slopes], "probability": chances, "error": errors}
