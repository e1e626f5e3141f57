"""Notes on the residuals of the most probable model, judged as a set.

Every change to the model that the residuals call for is weighed, and the one that explains them
best is named. The rest are tried again on what it would leave, so one fault draws one note.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array, Indices, dense
from bayeslin.design.rows import Rows, usable_rows
from bayeslin.design.rows import taken as taken_rows
from bayeslin.errors import listed
from bayeslin.inference.checks.outliers import find_outliers
from bayeslin.inference.checks.residuals import Residuals, residuals_of
from bayeslin.model.noise import AR1, NOISES, Noise, Robust
from bayeslin.model.noise.remedy import Remedy, Unexplained
from bayeslin.model.noise.scatter import mismatch
from bayeslin.model.noise.trend import Trend
from bayeslin.parallel import serial_blas
from bayeslin.reading.observing import observations_of
from bayeslin.results.analysis import Analysis
from bayeslin.results.checks.missing_terms import missing_terms
from bayeslin.results.checks.notes import THINLY_LINKED
from bayeslin.results.checks.outliers import outlier_probabilities
from bayeslin.results.checks.spread import changing_spread, discreteness, logarithm
from bayeslin.results.checks.suspects import Suspects
from bayeslin.results.note import Note
from bayeslin.results.shaped.residuals import linearised
from bayeslin.summary.observations import Observations

_RUNS, _RUN = 20, 200  # patterns are sought in so many runs of rows, which shows any that matter
_MOST_COLUMNS = 200
_OF_ORDER = {"autocorrelation", "groups"}  # two readings of one symptom
_OF_SHAPE = {"curvature", "season"}
_TAIL_LEVEL = 0.015  # the chance of a false alarm from the worst row, under heavy tails
_LEAST_SCALE = 1e-300  # stands for that of residuals which are mostly zero


def on_residuals(analysis: Analysis, rows: Rows) -> Iterator[Note]:
    """What the residuals call for, with the best explanation first."""
    if analysis.comparison.fits_exactly or not rows.size:
        return
    noise = analysis.noises[analysis.comparison.models.noise[0]]
    best = analysis if not noise.is_gaussian or analysis.model.has_shapes else analysis.alone(0)
    if not best.by_likelihood.has_variance or best.comparison.fits_exactly:
        return
    if best.posterior_for_checks is None:
        yield THINLY_LINKED
        return
    observations = observations_of(best.basis_map, best.summary, rows)
    order = noise.lead.in_order(observations.covariates)
    if (np.diff(order) < 0).any():
        assert rows.positions is not None
        batch = taken_rows(rows.batch, order)
        rows = replace(usable_rows(analysis.model, batch), positions=rows.positions[order])
        observations = observations_of(best.basis_map, best.summary, rows)
    if observations.shapes is None:
        residuals = residuals_of(best.problem, best.posterior_for_checks, observations)
        ordinary = best.comparison.winner.columns
    else:
        residuals, tangent = linearised(best, observations)
        ordinary = np.flatnonzero(dense(tangent.all_rows).any(axis=0))
        observations = tangent if noise.is_correlated else observations
    quoted = residuals.known and noise.is_white and analysis.model.counts is None
    advice = None  # for outliers that no change of the noise is to explain
    if np.isfinite(noise.tails):
        found = _beyond_tails(analysis, rows, residuals, noise.tails)
        limit = np.quantile(np.abs(residuals.values), 0.9)
        cleaned = np.clip(residuals.values, -limit, limit)
        residuals = replace(residuals, values=cleaned)
        advice = "The Student noise gives such rows little weight; see outliers()."
    else:
        found, cleaned = _outliers(residuals, quoted)
    is_autoregressive = isinstance(noise.lead, AR1)
    if isinstance(noise.lead, Trend):
        residuals = replace(
            residuals, fitted=observations.response - residuals.values * residuals.sds
        )
        advice = "Check at the source; a lasting jump needs a column that is 1 from then on."
    if is_autoregressive:  # the patterns are those of the errors, and not of their changes
        residuals, advice = residuals.marginal(observations), "Check at the source."
        cleaned = residuals.values
    left = _unexplained(
        best,
        residuals,
        observations,
        ordinary=ordinary,
        quoted=quoted,
        outliers=found,
        cleaned=cleaned,
    )
    if advice and len(found):
        yield _on_outliers(rows, found, advice)
        left = left.without_outliers()
    if is_autoregressive:
        left = left.allowing_for_order()
    suspects = Suspects.of(analysis.summary.design, rows, residuals.fitted)
    others = [each for each in NOISES.values() if not any(isinstance(p, each) for p in noise.parts)]
    if not suspects.order_tells or noise.is_correlated:
        others = [each for each in others if not each.is_correlated]
    with serial_blas():  # the matrices have few rows, and threads would only wait on one another
        remedies = list(_in_turn(left, suspects, others, analysis.model.correlated))
    for remedy, before in remedies:
        if remedy.kind == "outliers":
            named = found if before is left else np.unique(before.rows[before.outliers])
            yield _on_outliers(rows, named, remedy.text)
            # So gross an outlier has flattened any smooth or group effect, which would mislead.
            if residuals.pooled and cleaned @ cleaned < residuals.values @ residuals.values / 3:
                return
        elif remedy.kind in _allowed_for(noise):
            continue
        elif analysis.model.has_shapes and remedy.kind in _OF_SHAPE | _OF_ORDER | {"interaction"}:
            finding = remedy.text.partition(". ")[0]
            yield Note(remedy.kind, f"{finding}. The curve may lack a part, or have another form.")
        else:
            yield Note(remedy.kind, remedy.text)


def _allowed_for(noise: Noise) -> set[str]:
    """The kinds of note whose symptoms a sandwich has already allowed for."""
    if not isinstance(noise, Robust):
        return set()
    return {"spread", "transform", *(_OF_ORDER if noise.cluster else ())}


def _unexplained(
    analysis: Analysis,
    residuals: Residuals,
    observations: Observations,
    *,
    ordinary: Indices,
    quoted: bool,
    outliers: Indices,
    cleaned: Array,
) -> Unexplained:
    """All the rows if they are few, and otherwise some runs of them and the worst outliers."""
    count = len(observations)
    rows = np.arange(count)
    if analysis.model.counts is not None:  # each as often as it counts, or in proportion
        totals = np.cumsum(observations.counts)
        marks = np.linspace(0, totals[-1], min(int(totals[-1] + 1e-6), _RUNS * _RUN) * 2 + 1)[1::2]
        rows = np.searchsorted(totals, marks) if len(marks) > 2 else rows
    elif count > _RUNS * _RUN:
        starts = np.linspace(0, count - _RUN, _RUNS).astype(np.intp)
        worst = outliers[np.argsort(-np.abs(residuals.values[outliers]))[:5]]
        rows = np.union1d(np.add.outer(starts, np.arange(_RUN)), worst)
    # With fewer columns than the model has, a test only grows more cautious.
    if len(ordinary) > min(_MOST_COLUMNS, len(rows) / 2):
        ordinary = ordinary[:1]
    elif not (residuals.pooled or analysis.problem.absorbed):
        # Then taking the columns out again refits all the other rows.
        cleaned = residuals.values
    return Unexplained(
        rows=rows,
        values=residuals.values[rows],
        room=1 - residuals.leverage[rows],
        columns=dense(residuals.rows(rows)[:, ordinary]),
        sds=residuals.sds[rows],
        given=observations.covariates.relative[rows, 0],
        quoted=quoted,
        neighbours=residuals.neighbours(rows) if residuals.leverage.any() else 0.0,
        outliers=np.isin(rows, outliers),
        cleaned=cleaned[rows],
    )


def _in_turn(
    left: Unexplained, suspects: Suspects, noises: list[type[Noise]], correlated: bool
) -> Iterator[tuple[Remedy, Unexplained]]:
    """The best remedy, then the best for what that leaves; each with what it was judged on."""
    named: set[str] = set()
    while left.dof >= 1:
        own = suspects.at(left.rows)
        remedies = [r for r in _remedies(left, own, noises, correlated) if r.kind not in named]
        kinds = {remedy.kind for remedy in remedies}
        of_response: list[Remedy] = []
        if named <= _OF_ORDER:  # the residuals are still those of the response as it is
            discrete = discreteness(left, own, spreads="spread" in kinds)
            logged = None if correlated else logarithm(left, own, others=kinds)
            of_response = [remedy for remedy in (discrete, logged) if remedy]
        if not remedies and not of_response:
            return
        best = max(remedies + of_response, key=lambda remedy: remedy.gain)
        yield best, left
        if any(best is each for each in of_response):
            # Rows may resemble their neighbours on either scale, unless a bend explains that.
            then = _remedies(best.after, own, noises, correlated) if best.after else remedies
            bend = max((each.gain for each in then if each.kind in _OF_SHAPE), default=0)
            alike = [each for each in remedies if each.kind in _OF_ORDER]
            if alike and any(each.kind in _OF_ORDER and each.gain > bend / 2 for each in then):
                yield max(alike, key=lambda remedy: remedy.gain), left
            return
        if best.after is None:
            return
        left, named = best.after, named | (_OF_ORDER if best.kind in _OF_ORDER else {best.kind})


def _remedies(
    left: Unexplained, suspects: Suspects, noises: list[type[Noise]], correlated: bool
) -> list[Remedy]:
    tried = [*(each.remedy(left) for each in noises), changing_spread(left, suspects)]
    found = [remedy for remedy in tried if remedy]
    # Whitening by a covariance has mixed the rows, so that no term can be judged.
    return found if correlated else [*found, *missing_terms(left, suspects)]


def _on_outliers(rows: Rows, found: Indices, advice: str) -> Note:
    assert rows.positions is not None
    indices = tuple(sorted(rows.positions[found].tolist()))
    noun, lie = ("Rows", "lie") if len(indices) > 1 else ("Row", "lies")
    named = f"{noun} {listed(index + 1 for index in indices)}"
    words = f"{named} (counting from 1) {lie} far from the fit of the others. {advice}"
    return Note("outliers", words, indices)


def _beyond_tails(analysis: Analysis, rows: Rows, residuals: Residuals, df: float) -> Array:
    """The probable outliers, if the worst is more than even heavy tails lead one to expect."""
    from scipy.special import stdtr, stdtrit

    sizes = np.abs(residuals.values)
    scale = 1.0 if residuals.known else np.median(sizes) / stdtrit(df, 0.75)
    if 2 * len(sizes) * stdtr(df, -sizes.max() / max(scale, _LEAST_SCALE)) > _TAIL_LEVEL:
        return np.arange(0)
    return np.flatnonzero(outlier_probabilities(analysis, rows) > 0.5)


def _outliers(residuals: Residuals, quoted: bool) -> tuple[Array, Array]:
    """By the quoted error bars if those fit the other rows, and otherwise by the rows' scatter."""
    if quoted:
        found, cleaned = find_outliers(residuals, known=True)
        few = len(found) <= max(1, len(cleaned) / 4)
        if few and (mismatch(cleaned, residuals.dof - len(found)) or 0) < 1:
            return found, cleaned
    return find_outliers(residuals, known=False)
