"""The peaks of a Student-t likelihood, of which outliers can make several."""

import numpy as np

from bayeslin.arrays import Array

_STARTS = 32
_MOST_ROWS = 2_000


def peaks(
    rows: Array, counts: Array, sd: float | None, df: float, rng: np.random.Generator
) -> list[tuple[Array, float]]:
    """Coefficients and scale at the highest few peaks, for rows of [columns, response].

    EM runs from least squares, and from fits to a few random rows, which may miss the outliers.
    """
    size = rows.shape[1] - 1
    vectors, lengths, back = np.linalg.svd(
        rows[:, :-1] / (units := np.abs(rows[:, :-1]).max(axis=0) + 1e-300), False
    )
    real = lengths > 1e-10 * lengths.max(initial=0)
    basis, back = vectors[:, real], back[real] / lengths[real, None] / units
    plain = basis.T @ rows[:, -1]
    response = rows[:, -1] - basis @ plain
    if 2 * size >= len(rows) or not size:  # too many columns for the rows alone to say
        return [(np.zeros(size), sd or float(np.abs(rows[:, -1]).max()))]
    if len(rows) > max(_MOST_ROWS, 10 * size):
        chosen = rng.choice(len(rows), max(_MOST_ROWS, 10 * size), replace=False)
        basis, response, counts = basis[chosen], response[chosen], counts[chosen]
    starts = max(2, min(_STARTS, int(2e6 / (basis.size * (size + 20)))))
    few = rng.permuted(np.tile(np.arange(len(basis)) <= size, (starts, 1)), axis=1)
    weights = np.vstack([counts, np.where(few, 1, 1e-6) * counts])
    for step in range(25):
        weighted = weights[:, None, :] * basis.T
        gram = weighted @ basis + 1e-13 * np.eye(basis.shape[1])
        shifts = np.linalg.solve(gram, (weighted @ response)[..., None])[..., 0]
        squares = (response - shifts @ basis.T) ** 2
        if sd is not None:
            variances = np.full(len(squares), sd**2)
        elif step:
            variances = np.sum(weights * squares, axis=1) / (counts.sum() - size)
        else:
            variances = 2 * np.median(squares, axis=1)
        variances = np.maximum(variances, 1e-20 * np.mean(response**2) + 1e-300)
        weights = counts * (df + 1) / (df + squares / variances[:, None])
    heights = (df + 1) / 2 * np.log(weights / counts) @ counts - (counts.sum() - size) / 2 * np.log(
        variances
    )
    kept: list[int] = []
    for index in np.argsort(-heights):
        distinct = (
            np.sum((basis @ (shifts[index] - shifts[k])) ** 2) > 2 * variances[k] for k in kept
        )
        if len(kept) < 4 and heights[index] > heights.max() - 20 and all(distinct):
            kept.append(int(index))
    return [((plain + shifts[index]) @ back, float(np.sqrt(variances[index]))) for index in kept]
