"""The posterior of x behind a reading: its predictive density, as a function of x."""

from collections.abc import Callable

import numpy as np

from bayeslin.arrays import Array
from bayeslin.numerics.distributions.t_mixture import TMixture
from bayeslin.numerics.distributions.tabulated import Curve

_CELL_ERROR = 1e-7  # a cell's fourth difference times its width, over the whole area
_FAINT = 1e-9  # of the highest density; a lower peak may be only rounding


def density_along(
    law_at: Callable[[Array], tuple[TMixture, Array]], reading: float, edges: Array
) -> tuple[Curve, float]:
    """The density of a reading across some cells, and the log of its integral.

    `law_at` gives its distribution at each x, and the log of a prior on x. Each cell is halved
    until a parabola describes it.
    """

    def sample(x: Array) -> Array:
        mixture, log_prior = law_at(x)
        gap = (mixture.locations @ mixture.weights - reading) / (mixture.scales @ mixture.weights)
        return np.array([x, mixture.logpdf(np.full(len(x), reading)) + log_prior, gap])

    grid = np.insert(edges, np.arange(1, len(edges)), (edges[:-1] + edges[1:]) / 2)
    table = sample(grid)
    doubtful = np.ones(len(edges) - 1, bool)
    for _ in range(45):
        cells = np.flatnonzero(doubtful)
        if not len(cells):
            break
        indices = (2 * cells[:, None] + np.arange(1, 3)).ravel()
        table = np.insert(
            table, indices, sample((table[0, indices - 1] + table[0, indices]) / 2), 1
        )
        density = np.exp(table[1] - table[1].max())
        five = 2 * (cells + np.arange(len(cells)))[:, None] + np.arange(5)
        width, gaps = np.ptp(table[0, five], axis=1), table[2, five]
        error = np.abs(density[five] @ [1, -4, 6, -4, 1]) * width
        # A peak can hide between the points wherever the curve passes the reading quickly.
        swing = np.ptp(gaps, axis=1)
        hidden = (swing > 1) & (np.abs(gaps).min(axis=1) < 8 + swing)
        rough = error > _CELL_ERROR * np.trapezoid(density, table[0])
        doubtful[cells] = (rough | hidden) & (width > 1e3 * np.spacing(np.abs(edges).max()))
        doubtful = np.insert(doubtful, cells, doubtful[cells])
    curve = Curve(table[0], np.exp(table[1] - table[1].max()))
    return curve, float(np.log(curve.area) + table[1].max())


def modes(curve: Curve) -> list[tuple[float, float]]:
    """The place and mass of each peak that holds 2% and stands clear of its neighbours."""
    x, density = curve.grid, curve.density
    padded = np.concatenate([[-1.0], density, [-1.0]])
    peaks = list(
        np.flatnonzero((density > padded[:-2]) & (density >= padded[2:]) & (density > _FAINT))
    )
    kept, cuts = peaks[:1], [0]
    for peak in peaks[1:]:
        valley = kept[-1] + int(density[kept[-1] : peak].argmin())
        if density[valley] < 0.5 * min(density[kept[-1]], density[peak]):
            kept.append(peak)
            cuts.append(int(valley))
        elif density[peak] > density[kept[-1]]:
            kept[-1] = peak
    masses = np.diff(curve.at(x[[*cuts, -1]])[0])
    return [(x[peak], mass) for peak, mass in zip(kept, masses, strict=True) if mass >= 0.02]
