"""How close the fitted curve comes to the rows."""

import math
from operator import itemgetter

import numpy as np

from bayeslin.reading.stored_rows import rows_behind
from bayeslin.results.analysis import Analysis
from bayeslin.results.questions import at_rows
from bayeslin.results.shaped.squares import sampled_rss


def _of_summary(analysis: Analysis) -> tuple[float, float]:
    """The weighted squares about the curve and about the mean, for weights whose mean is one."""
    statistics, problem = analysis.summary.statistics, analysis.problem
    factor = statistics.factor
    if (blocks := statistics.group_blocks) is not None:
        factor = np.vstack([factor, blocks.reshape(-1, blocks.shape[2])])
    if statistics.levels:
        factor = np.vstack([factor, statistics.levels.fitted()])
    constant, response = factor[:, 0], factor[:, -1]
    centred = response - constant * (constant @ response) / (constant @ constant)
    shared, own = np.split(analysis.posterior.mean, [problem.width])
    multipliers, groups = np.append(shared, -1.0), problem.groups
    residuals = (groups.pooled if groups else problem.factor) @ multipliers
    if groups:
        each = np.tile(multipliers, (groups.count, 1))
        each[:, groups.effects] += own.reshape(len(groups.effects), -1)[:, :-1].T
        residuals = np.append(residuals, np.einsum("grc,gc->gr", groups.group_blocks, each))
    return residuals @ residuals, centred @ centred * statistics.count / statistics.weight


def of_rows(analysis: Analysis) -> tuple[float, float] | None:
    """The same, where the curve is more than a sum of the summary's columns; and otherwise None."""
    model, summary = analysis.model, analysis.summary
    if not (model.has_shapes or any(model.trends)):
        return None
    if analysis.saved:
        return analysis.saved.squares
    if summary.kept is None or model.correlated:
        return math.nan, math.nan
    rows = rows_behind(summary, None, {})
    response = np.asarray(rows.values[model.model_space.response.text], float)
    weights = np.ones(rows.size) if rows.weights is None else rows.weights
    weights = weights * summary.statistics.count / weights.sum()
    centred = response - np.average(response, weights=weights)
    left = sampled_rss(analysis) if model.has_shapes else None
    if left is None:
        left = float(weights @ (response - at_rows(analysis, rows.batch).mean) ** 2)
    return left, float(weights @ centred**2)


def _size(analysis: Analysis) -> float:
    """The mean number of coefficients; where scales are learned, the winner's effective number."""
    models, (winner, _) = (
        analysis.comparison.models,
        max(analysis.posterior.members, key=itemgetter(1)),
    )
    if not (edf := winner.edf):
        return float(np.average(models.rank, weights=models.probability))
    candidates = analysis.basis_map.candidates
    free = {penalty.name: penalty.free for penalty in candidates.penalties}
    ordinary = int(np.sum(candidates.penalty[analysis.comparison.winner.columns] < 0))
    if edf.keys() - free.keys():  # the prior shrinks the ordinary ones too
        ordinary = candidates.intercept is not None
    return float(ordinary + sum(own - free.get(name, 0) for name, own in edf.items()))


def goodness(analysis: Analysis) -> dict[str, float]:
    """R² of the posterior mean curve; and with error bars, χ² and its degrees of freedom."""
    model, problem = analysis.model, analysis.problem
    if not problem.rows:
        return {"r_squared": math.nan}
    left, total = map(float, of_rows(analysis) or _of_summary(analysis))
    found = {"r_squared": 1 - left / total if total > problem.rounding_error[-1] ** 2 else math.nan}
    if problem.noise_sd is None or model.x_sigma or model.x_ratio:
        return found
    return found | {
        "chi_squared": left / problem.noise_sd**2,
        "dof": problem.count - _size(analysis),
    }
