"""Heat maps over two coefficients: the kinds ``density`` and ``likelihood``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.display.plots import marks, style
from bayeslin.display.plots.labels import Labels
from bayeslin.display.plots.plane import DRAWS_PER_BATCH, Plane
from bayeslin.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results


_CONTOUR_MASSES = (0.95, 0.5)
_BATCHES = 10


def plot_density(
    fit: Results,
    ax: Axes,
    *,
    coefficients: Sequence[str] | None = None,
    limits: Any = None,
    colorbar: bool = True,
    labels: Labels,
) -> None:
    """The joint density of two coefficients, with contours that hold 50% and 95% of it.

    It is the posterior, or the prior of an empty fit. Any further coefficients are integrated
    out by smoothing draws, and the picture says so.

    Args:
        coefficients: The names on the horizontal and vertical axes; by default the first two.
        limits: ``(low, high)`` for both axes, or one such pair for each.
        colorbar: Whether to draw the colour scale.
    """
    plane = Plane.through(fit, coefficients, "density")
    points = plane.grid(limits)
    if len(plane.centre) == 2:
        draws = _draw_pairs(fit, plane, 1)
        density = _exact_density(fit, plane)
    else:
        draws = _draw_pairs(fit, plane, _BATCHES)
        density = _smoothed_density(draws, plane)
        style.add_note(ax, f"marginal, from {len(draws):,} draws")

    heights = density(points)
    label = "posterior density" if fit.rows_used else "prior density"
    # The region of highest density with mass m is where m of the draws have their density.
    levels = np.quantile(density(draws), 1 - np.array(_CONTOUR_MASSES))
    if heights.min() < levels[0] < levels[1] < heights.max():
        label += "\n(contours hold 50% and 95%)"
    _paint(ax, plane, points, heights, labels, label if colorbar else None)
    for level, dashes in zip(levels, ("dashed", "solid"), strict=True):
        if heights.min() < level < heights.max():
            look: dict[str, Any] = {"colors": style.INK, "linewidths": 0.7, "linestyles": dashes}
            ax.contour(points[..., 0], points[..., 1], heights, [level], **look)


def plot_likelihood(
    fit: Results,
    ax: Axes,
    *,
    coefficients: Sequence[str] | None = None,
    limits: Any = None,
    colorbar: bool = True,
    labels: Labels,
) -> None:
    """The likelihood over two coefficients, relative to its highest value in the picture.

    Any further coefficients follow their linear regression on the two under the posterior,
    which under a flat prior gives the profile likelihood. The options are those of
    `plot_density`.
    """
    if not fit.rows_used:
        raise InputError(
            "plot: a fit without rows has no likelihood. Add rows with update, or draw the "
            "prior with the kind 'density'."
        )
    plane = Plane.through(fit, coefficients, "likelihood")
    points = plane.grid(limits)
    logs = _evaluate(fit.log_likelihood, plane, points)
    label = "relative likelihood" if colorbar else None
    _paint(ax, plane, points, np.exp(logs - logs.max()), labels, label)
    if len(plane.centre) > 2:
        style.add_note(ax, "other coefficients at their conditional means")


def _paint(
    ax: Axes, plane: Plane, points: Array, heights: Array, labels: Labels, label: str | None
) -> None:
    names = [labels(name) for name in plane.names]
    marks.paint(ax, names, np.moveaxis(points, -1, 0), heights, label)


def _evaluate(function: Callable[[Array], Any], plane: Plane, pairs: Array) -> Array:
    """A function of whole coefficient vectors at pairs (..., 2), in blocks to bound memory."""
    flat = pairs.reshape(-1, 2)
    blocks = np.array_split(flat, 1 + len(flat) // 2_000)
    values: Array = np.concatenate([function(plane.complete(block)) for block in blocks])
    return values.reshape(pairs.shape[:-1])


def _draw_pairs(fit: Results, plane: Plane, batches: int) -> Array:
    frames = (fit.draw(DRAWS_PER_BATCH, seed=seed)[plane.names] for seed in range(batches))
    return np.concatenate([frame.to_numpy(dtype=np.float64) for frame in frames])


def _exact_density(fit: Results, plane: Plane) -> Callable[[Array], Array]:
    return lambda pairs: np.exp(_evaluate(fit.logpdf, plane, pairs))


def _smoothed_density(draws: Array, plane: Plane) -> Callable[[Array], Array]:
    """A binned Gaussian kernel estimate from draws (n, 2), made in whitened coordinates."""
    from scipy import ndimage

    reach, cells, bandwidth = 8.0, 320, 0.3
    step = 2 * reach / cells
    # Shrinking the draws gives back the variance that the kernel adds.
    round_draws = plane.whiten(draws) * np.sqrt(1 - bandwidth**2)
    counts, _ = np.histogramdd(round_draws, bins=cells, range=[(-reach, reach)] * 2)
    cell_area = step**2 * plane.scale[plane.pair].prod() * np.sqrt(1 - plane.tilt**2)
    heights = ndimage.gaussian_filter(counts, bandwidth / step) / (len(draws) * cell_area)

    def density(pairs: Array) -> Array:
        indices = np.moveaxis((plane.whiten(pairs) + reach) / step - 0.5, -1, 0)
        return np.asarray(ndimage.map_coordinates(heights, indices, order=1), dtype=np.float64)

    return density
