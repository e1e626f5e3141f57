"""A long table's posterior is sampled on condensed rows, and then checked on all of them."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array, normalised
from bayeslin.inference.shapes.condensing import condensed, discrepancies
from bayeslin.inference.shapes.folding import DEPTH, covariance_from
from bayeslin.inference.shapes.joint import Joint
from bayeslin.inference.shapes.search import Peaks
from bayeslin.inference.shapes.solving import Solved
from bayeslin.numerics.integration.accuracy import ConvergenceError

LONG = 2000  # rows, from which condensing them repays its cost
_TRIALS, _CHECKS = 24, 48  # shapes that the pieces are cut to suit, and that are checked after
_MOST_TOPS = 16
_MOST_ERROR = 0.02  # the root mean square of the discrepancies over the posterior
_MOST_AT_TOP = 0.1
_TRIES = 2


def _can_condense(joint: Joint) -> bool:
    """Whether the rows are many, and have weights that no unknown changes."""
    rows = joint.observations
    return len(rows) >= LONG and joint.noise.is_white and rows.correlation is None


def on_condensed_rows(
    solve: Callable[[Joint], Solved | None], joint: Joint, peaks: Peaks, rng: np.random.Generator
) -> Solved | None:
    """What `solve` gives on condensed rows; or None, if they cannot be shown to stand for all.

    They are checked at draws from the result, and at the `peaks` that a search of all the rows
    found, which the draws would avoid if condensing had flattened them.
    """
    if not _can_condense(joint):
        return None
    profile, tops = joint.given, _tops(peaks)
    trials = np.vstack([tops.points, np.clip(_about(tops, rng), *profile.limits)])
    for _ in range(_TRIES):
        if (short := condensed(profile, trials)) is None:
            return None
        try:
            solved = solve(replace(joint, condensed=short))
        except ConvergenceError:
            return None
        if solved is None:
            return None
        sample = solved.sample
        draws = rng.choice(sample.points, _CHECKS, p=normalised(sample.log_weights))
        error = math.sqrt(np.mean(discrepancies(profile, short, draws) ** 2))
        if error < _MOST_ERROR and discrepancies(profile, short, tops.points).max() < _MOST_AT_TOP:
            return _less_accurate(solved, error)
        trials = np.vstack([trials, draws])
    return None


def _tops(peaks: Peaks) -> Peaks:
    """The peaks that matter, once each. A peak that was found again has the same cost again."""
    is_new = np.diff(peaks.costs, prepend=-np.inf) > 0.01
    return peaks.chosen(
        np.flatnonzero(is_new & (peaks.costs < peaks.costs[0] + DEPTH))[:_MOST_TOPS]
    )


def _about(tops: Peaks, rng: np.random.Generator) -> Array:
    """Points of z that are spread somewhat more widely than the peaks' curvatures suggest."""
    owners = rng.choice(len(tops.costs), _TRIALS, p=normalised(-tops.costs))
    roots = np.linalg.cholesky([covariance_from(each) for each in tops.precisions])
    normals = rng.standard_normal((_TRIALS, 1, tops.points.shape[1]))
    return np.asarray(tops.points[owners] + 1.5 * np.vecdot(roots[owners], normals))


def _less_accurate(solved: Solved, error: float) -> Solved:
    rule = solved.component.rule
    accuracy = replace(
        rule.accuracy,
        log_evidence_error=math.hypot(rule.accuracy.log_evidence_error, error),
        mean_error=math.hypot(rule.accuracy.mean_error, error),
    )
    return replace(
        solved,
        component=replace(solved.component, rule=replace(rule, accuracy=accuracy)),
        sample=replace(solved.sample, accuracy=accuracy),
    )
