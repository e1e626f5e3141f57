"""Heat maps over two coefficients: the kinds ``density`` and ``likelihood``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayeslin.display.plots import style
from bayeslin.display.plots.fonts import add_fallbacks
from bayeslin.display.plots.labels import Labels
from bayeslin.display.plots.options import check_range
from bayeslin.errors import InputError
from bayeslin.formatting.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayeslin.results.fit import Results

Floats = NDArray[np.float64]

_GRID_POINTS = 161
_CONTOUR_MASSES = (0.95, 0.5)
_DRAWS_PER_BATCH = 10_000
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
    plane = _Plane.through(fit, coefficients, "density")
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
    paint(
        ax,
        [*map(labels, plane.names)],
        np.moveaxis(points, -1, 0),
        heights,
        label if colorbar else None,
    )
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
    plane = _Plane.through(fit, coefficients, "likelihood")
    points = plane.grid(limits)
    logs = _evaluate(fit.log_likelihood, plane, points)
    label = "relative likelihood" if colorbar else None
    paint(
        ax,
        [*map(labels, plane.names)],
        np.moveaxis(points, -1, 0),
        np.exp(logs - logs.max()),
        label,
    )
    if len(plane.centre) > 2:
        style.add_note(ax, "other coefficients at their conditional means")


@dataclass(frozen=True)
class _Plane:
    """Two of the p coefficients, with the location and shape of their distribution."""

    names: list[str]
    pair: list[int]
    centre: Floats  # (p,)
    scale: Floats  # (p,): a quarter of the 95% interval, which exists when the sd does not
    correlation: Floats  # (2, p): of the pair with every coefficient

    @classmethod
    def through(cls, fit: Results, coefficients: Sequence[str] | None, kind: str) -> _Plane:
        if len(fit.models) > 1:
            raise InputError(
                f"plot: the kind {kind!r} shows one candidate, and this fit has several. "
                f"Use fit.best.plot({kind!r}), or fit one formula."
            )
        table = fit.coefficients
        known = list(table.index)
        names = _choose_pair(known, coefficients)
        pair = [known.index(name) for name in names]
        lower, upper = (table[end].to_numpy(dtype=np.float64) for end in ("lower", "upper"))
        centre, scale = (lower + upper) / 2, (upper - lower) / 4
        if not (scale > 0).all():
            raise InputError(
                "plot: a coefficient has no uncertainty, as after an exact fit, so there is no "
                f"{kind} to draw. Pass sigma= to the fit if the noise level is known."
            )
        moments = fit.covariance.to_numpy(dtype=np.float64)
        if not np.isfinite(moments).all():
            # Directions keep the shape of a distribution whose tails deny it a covariance.
            offsets = fit.draw(_DRAWS_PER_BATCH, seed=0).to_numpy(dtype=np.float64) - centre
            offsets /= np.linalg.norm(offsets / scale, axis=1, keepdims=True)
            moments = offsets.T @ offsets
        spread = np.sqrt(np.diag(moments))
        return cls(names, pair, centre, scale, moments[pair] / np.outer(spread[pair], spread))

    @property
    def tilt(self) -> float:
        """The correlation within the pair."""
        return float(np.clip(self.correlation[0, self.pair[1]], -1 + 1e-15, 1 - 1e-15))

    def grid(self, limits: Any) -> Floats:
        """Points (m, m, 2) that fill the window and crowd along the ridge.

        An even grid would break the thin ridge of two correlated coefficients into beads.
        """
        centre, scale = self.centre[self.pair], self.scale[self.pair]
        window = np.column_stack([centre - 4 * scale, centre + 4 * scale])
        if limits is not None:
            window = _check_window(limits)
        ends = (window - centre[:, np.newaxis]) / scale[:, np.newaxis]
        across = _crowded(ends[0], 0.0, 4.0)
        up = _crowded(ends[1], self.tilt * across, 4 * np.sqrt(1 - self.tilt**2))
        points: Floats = centre + scale * np.stack(np.broadcast_arrays(across, up), axis=-1)
        return points

    def whiten(self, pairs: Floats) -> Floats:
        """Pairs (..., 2) in coordinates where their distribution is round, of unit scale."""
        first, second = np.moveaxis((pairs - self.centre[self.pair]) / self.scale[self.pair], -1, 0)
        return np.stack([first, (second - self.tilt * first) / np.sqrt(1 - self.tilt**2)], axis=-1)

    def complete(self, pairs: Floats) -> Floats:
        """Whole coefficient vectors (..., p), the others at their regression on the pair."""
        first, second = self.correlation
        slopes = np.stack([first, (second - self.tilt * first) / np.sqrt(1 - self.tilt**2)])
        vectors: Floats = self.centre + self.scale * (self.whiten(pairs) @ slopes)
        vectors[..., self.pair] = pairs
        return vectors


def _choose_pair(known: list[str], coefficients: Sequence[str] | None) -> list[str]:
    if len(known) < 2:
        raise InputError(
            f"plot: a heat map needs two coefficients, and this fit has {len(known)}. "
            "Read its interval from fit.coefficients, or draw the kind 'fit'."
        )
    if coefficients is None:
        return known[:2]
    names = list(coefficients) if np.ndim(coefficients) == 1 else []
    if len(names) != 2 or names[0] == names[1] or any(name not in known for name in names):
        raise InputError(
            f"plot: coefficients is {coefficients!r}. "
            f"Pass two different names out of {style.shorten(', '.join(known), 200)}."
        )
    return names


def _check_window(limits: Any) -> Floats:
    nested = isinstance(limits, tuple | list | np.ndarray) and len(limits) == 2
    ranges = limits if nested and np.ndim(limits[0]) else (limits, limits)
    return np.array([check_range(each) for each in ranges])


def _crowded(ends: Floats, middle: Floats | float, width: float) -> Floats:
    """Points between two ends, evenly within `width` of `middle` and geometrically beyond."""
    start, stop = (np.arcsinh((end - middle) / width) for end in ends)
    points: Floats = middle + width * np.sinh(np.linspace(start, stop, _GRID_POINTS))
    return points


def _evaluate(function: Callable[[Floats], Any], plane: _Plane, pairs: Floats) -> Floats:
    """A function of whole coefficient vectors at pairs (..., 2), in blocks to bound memory."""
    flat = pairs.reshape(-1, 2)
    blocks = np.array_split(flat, 1 + len(flat) // 2_000)
    values: Floats = np.concatenate([function(plane.complete(block)) for block in blocks])
    return values.reshape(pairs.shape[:-1])


def _draw_pairs(fit: Results, plane: _Plane, batches: int) -> Floats:
    frames = (fit.draw(_DRAWS_PER_BATCH, seed=seed)[plane.names] for seed in range(batches))
    return np.concatenate([frame.to_numpy(dtype=np.float64) for frame in frames])


def _exact_density(fit: Results, plane: _Plane) -> Callable[[Floats], Floats]:
    return lambda pairs: np.exp(_evaluate(fit.logpdf, plane, pairs))


def _smoothed_density(draws: Floats, plane: _Plane) -> Callable[[Floats], Floats]:
    """A binned Gaussian kernel estimate from draws (n, 2), made in whitened coordinates."""
    from scipy import ndimage

    reach, cells, bandwidth = 8.0, 320, 0.3
    step = 2 * reach / cells
    # Shrinking the draws gives back the variance that the kernel adds.
    round_draws = plane.whiten(draws) * np.sqrt(1 - bandwidth**2)
    counts, _ = np.histogramdd(round_draws, bins=cells, range=[(-reach, reach)] * 2)
    cell_area = step**2 * plane.scale[plane.pair].prod() * np.sqrt(1 - plane.tilt**2)
    heights = ndimage.gaussian_filter(counts, bandwidth / step) / (len(draws) * cell_area)

    def density(pairs: Floats) -> Floats:
        indices = np.moveaxis((plane.whiten(pairs) + reach) / step - 0.5, -1, 0)
        return np.asarray(ndimage.map_coordinates(heights, indices, order=1), dtype=np.float64)

    return density


def paint(
    ax: Axes, names: list[str], where: Any, heights: Floats, label: str | None, floor: Any = 0
) -> None:
    """Shade heights at two arrays of coordinates, from white at `floor` or at the lowest."""
    from matplotlib.colors import LinearSegmentedColormap

    shades = LinearSegmentedColormap.from_list("heat", ["white", style.MID_BLUE, style.BLUE])
    mesh = ax.pcolormesh(
        where[0],
        where[1],
        heights,
        shading="gouraud",
        cmap=shades,
        vmin=floor,
        vmax=None if floor is None else float(heights.max()) or 1.0,
        rasterized=True,
    )
    style.label_axes(ax, *names)
    ax.spines[:].set_visible(True)
    if all(each.dtype.kind == "f" for each in where):  # a calendar chooses its own ticks
        ax.locator_params(nbins=5)
    if label is not None:
        bar = ax.figure.colorbar(mesh, ax=ax)
        bar.set_label(printable(label), **style.LITERAL)
        add_fallbacks(bar.ax)
