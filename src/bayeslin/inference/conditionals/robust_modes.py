"""The peaks of a Student-t likelihood, of which outliers can make several."""

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.errors import InputError
from bayeslin.numerics.integration.accuracy import ConvergenceError
from bayeslin.numerics.linalg.triangular import orthonormal

_STARTS = 32
_MOST_ROWS = 2_000
_MOST_PEAKS = 4
_DEPTH = 20.0  # a peak this far below the highest, in log likelihood, is left out
_MOST_PULLED = 32
_MOST_SUPPORT = 40  # a part of the curve that more rows than this hold has only its one peak
_MOST_COMBINED = 32
_UNCHOSEN = 1e-6  # the other rows' weight in a start, which fixes what the chosen few do not
_RIDGE = 1e-13  # keeps the Gram matrix of an orthonormal basis invertible as weights vanish
_LEAST_VARIANCE = 1e-20  # over that of least squares, for a start that fits its rows exactly

FAINT = 8.0  # a peak of the posterior this far below the highest has no mass that counts
PULLS = np.linspace(0, 1.2, 13)  # shares of the way from the curve to an outlier


def em_weights(squares: Array, df: float) -> Array:
    """The expected precision of each row, given its squared standardised residual."""
    return np.ones_like(squares) if np.isinf(df) else (df + 1) / (df + squares)


def check_ties(response: Array, counts: Array, df: float) -> None:
    """Refuse so many equal readings that the likelihood has no limit as the scale goes to zero."""
    if np.isinf(df):
        return
    share = counts @ (response == np.median(response)) / counts.sum()
    if df / (df + 1) <= share < 1:
        raise InputError(
            f"{share:.0%} of the readings are equal, so Student noise would take all the others "
            "for outliers and shrink to nothing. Use normal noise, or give sigma=."
        )


def likelihood_modes(
    rows: Array, counts: Array, sd: float | None, df: float, rng: np.random.Generator
) -> list[tuple[Array, float]]:
    """The fitted values and the scale at the highest few peaks, for rows of [columns, response].

    EM runs from least squares, and from fits to a few random rows, which may miss the outliers.
    """
    size, whole = rows.shape[1] - 1, orthonormal(rows[:, :-1])
    if 2 * size >= len(rows) or not size:  # too many columns for the rows alone to say
        return [(np.zeros(len(rows)), sd or float(np.abs(rows[:, -1]).max()))]
    plain = whole @ (whole.T @ rows[:, -1])
    basis, response = whole, rows[:, -1] - plain
    if np.isinf(df):
        return [(plain, sd or float(np.sqrt(counts @ response**2 / counts.sum())))]
    if len(rows) > max(_MOST_ROWS, 10 * size):
        chosen = rng.choice(len(rows), max(_MOST_ROWS, 10 * size), replace=False)
        basis, response, counts = basis[chosen], response[chosen], counts[chosen]

    starts = max(2, min(_STARTS, int(2e6 / (basis.size * (size + 20)))))
    weights = np.full((1 + starts, len(basis)), _UNCHOSEN)
    weights[0] = 1
    for own in weights[1:]:
        own[rng.choice(len(basis), size + 1, replace=False)] = 1
    weights *= counts
    spare = counts.sum() - size
    least = _LEAST_VARIANCE * np.mean(response**2) + np.finfo(float).tiny
    for step in range(25):
        weighted = weights[:, None, :] * basis.T
        gram = weighted @ basis + _RIDGE * np.eye(basis.shape[1])
        shifts = np.linalg.solve(gram, (weighted @ response)[..., None])[..., 0]
        squares = (response - shifts @ basis.T) ** 2
        if sd is not None:
            variances = np.full(len(squares), sd**2)
        elif step:
            variances = np.sum(weights * squares, axis=1) / spare
        else:
            variances = 2 * np.median(squares, 1)
        variances = np.maximum(variances, least)
        weights = counts * em_weights(squares / variances[:, None], df)
        if step % 4 == 0 and step:  # starts that have met go on as one
            heights = (df + 1) / 2 * np.log(weights / counts) @ counts
            heights -= spare / 2 * np.log(variances)
            kept = _distinct(shifts @ basis.T, variances, heights)
            weights, shifts, variances, heights = (
                each[kept] for each in (weights, shifts, variances, heights)
            )
    peaks = np.flatnonzero(heights > heights.max() - _DEPTH)[:_MOST_PEAKS]
    return [(plain + whole @ shifts[peak], float(np.sqrt(variances[peak]))) for peak in peaks]


def _distinct(fitted: Array, variances: Array, heights: Array) -> list[int]:
    """The fits, highest first, that are more than a standard error or so from every higher one."""
    kept: list[int] = []
    for index in np.argsort(-heights).tolist():
        if (np.sum((fitted[kept] - fitted[index]) ** 2, axis=1) > 2 * variances[kept]).all():
            kept.append(index)
    return kept


def loosest(squares: Array, variances: Array, curve_variances: Array) -> Indices:
    """The outliers that could most easily draw the curve to them, given their squared residuals."""
    leverages = curve_variances / variances
    order = np.argsort(-leverages * np.log(squares / variances))[:_MOST_PULLED]
    return order[leverages[order] > 1 / _MOST_SUPPORT]


def second_peak(heights: Array) -> int | None:
    """Where a log density along a line, falling from its start, has a peak that may count.

    The line need not pass through that peak's top, so it may look fainter than it is.
    """
    rises = heights - np.minimum.accumulate(heights)
    peak = int(np.where(rises > 0.5, heights, -np.inf).argmax())
    return peak if peak and heights[peak] > heights[0] - 2 * FAINT else None


def likely_combinations(moves: Array, gains: Array) -> list[list[int]]:
    """The sets of two or more moves that hold the rest of the mass, were their log `gains` to add.

    Only moves of different parts of the curve combine, and those are nearly at right angles.
    """
    directions = moves / np.linalg.norm(moves, axis=1, keepdims=True)
    apart = np.abs(directions @ directions.T) < 0.5
    sets: list[list[int]] = [[]]
    for new in np.argsort(-gains).tolist():
        sets += [[*old, new] for old in sets if apart[new, old].all()]
        heights = np.array([gains[each].sum() for each in sets])
        sets = [sets[i] for i in np.flatnonzero(heights > heights.max() - FAINT / 2)]
        if len(sets) > _MOST_COMBINED:
            raise ConvergenceError(
                "The posterior has too many peaks: in many places the rows disagree, and any of "
                "them could be the outlier. Use a larger df or normal noise, or check any sigma."
            )
    return [each for each in sets if len(each) > 1]
