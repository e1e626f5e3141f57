"""The peaks of a shape's likelihood, found with no starting values.

Points are drawn on the unknowns' natural sizes, and the best descend by Levenberg and Marquardt's
method, all at once. Then each unknown, and each column's set of them, is drawn afresh beside the
best so far, which adds one peak or one cycle at a time, until that finds nothing better.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.errors import InputError
from bayeslin.inference.shapes.profile import Fits, Profile

_DRAWN, _DESCENDING = 256, 6  # points for each unknown, and those of them that descend
_SPREAD = 1.7  # of the log of a drawn size
_MOST_PLACES = 2000
_ROUNDS, _STEPS = 12, 200
_MOST_CELLS = 2e9  # in a scan of frequencies


class Peaks(NamedTuple):
    """Some points in z, best first, with their costs and their precision matrices."""

    points: Array
    costs: Array
    precisions: Array

    def chosen(self, which: Indices) -> "Peaks":
        """Some of them."""
        return Peaks(*(each[which] for each in self))

    @classmethod
    def joined(cls, each: list["Peaks"]) -> "Peaks":
        """All that are sound."""
        whole = cls(*map(np.concatenate, zip(*each, strict=True)))
        return whole.chosen(np.argsort(whole.costs)[: np.count_nonzero(whole.costs < np.inf)])


def _pulls(profile: Profile, z: Array, fits: Fits) -> tuple[Array, Array]:
    """The prior's standard normals and their slopes in z.

    Some faint ones keep an unknown that the data do not bound from running off.
    """
    reach, slopes = (
        10 * np.array([max(e.sizes) for e in profile.unknowns]),
        np.cosh(z) * profile.units,
    )
    theta, normals = fits.values[:, profile.others], profile.normals
    rows = np.zeros((len(normals.rows), len(profile.others)))
    rows[:, np.searchsorted(profile.others, normals.unknowns)] = normals.rows
    faint = np.eye(z.shape[1]) * (0.5 * slopes / np.hypot(reach, theta))[:, None]
    pulls = np.hstack([profile.surprises(fits.values), 0.5 * np.arcsinh(theta / reach)])
    return pulls, np.concatenate([rows * slopes[:, None], faint], axis=1)


def _cost(profile: Profile, z: Array, fits: Fits, prior: bool) -> Array:
    pulls = _pulls(profile, z, fits)[0] * prior
    return np.fmin(profile.misfit(fits.rss) + np.vecdot(pulls, pulls) / 2, np.inf)


def costs_at(profile: Profile, z: Array) -> Array:
    """Minus the log of the density whose peaks are sought."""
    runs = (z[run] for run in profile.runs(len(z)))
    return np.concatenate([[], *(_cost(profile, run, profile.fits(run)[0], True) for run in runs)])


def _linearised(profile: Profile, z: Array, prior: bool) -> tuple[Array, Array, Array]:
    """The cost, the way down, and Gauss and Newton's curvature."""
    fits = profile.fits(z)[0]
    tangents, variance = profile.tangents(z, fits), profile.variance(fits.rss)[:, None]
    down = np.vecdot(tangents, fits.residuals[:, None]) / variance
    curvature = tangents @ tangents.mT / variance[:, None]
    if prior:
        pulls, slopes = _pulls(profile, z, fits)
        down, curvature = down - (pulls[:, None] @ slopes)[:, 0], curvature + slopes.mT @ slopes
    if (grains := np.array([each.grain for each in profile.unknowns])).any():
        stiff = np.where(grains > 0, np.cosh(z) * profile.units / grains, 0) ** 2
        down, curvature = down * (grains == 0), curvature + stiff[:, None] * np.eye(len(grains))
    is_sound = np.isfinite(curvature).all(axis=(1, 2)) & np.isfinite(down).all(axis=1)
    curvature[~is_sound], down[~is_sound] = 0, 0
    return np.where(is_sound, _cost(profile, z, fits, prior), np.inf), down, curvature


def descended(profile: Profile, starts: Array, prior: bool = True, held: int = -1) -> Peaks:
    """The minima below some points, perhaps with one axis `held`. Stragglers are given up."""
    z, identity, (low, high) = np.array(starts), np.eye(starts.shape[1]), profile.limits
    costs, down, curvature = _linearised(profile, z, prior)
    damping, moving = np.full(len(z), 0.01), np.flatnonzero(costs < np.inf)
    for step in range(_STEPS if z.size else 0):
        if not len(moving):
            break
        pressing = ((z <= low) & (down < 0) | (z >= high) & (down > 0))[moving]
        pressing |= np.arange(z.shape[1]) == held
        scales = ~pressing / np.sqrt(curvature[moving].diagonal(0, 1, 2) + 1e-30)
        matrices = curvature[moving] * scales[:, None] * scales[:, :, None]
        matrices += damping[moving, None, None] * identity
        moves = scales * np.linalg.solve(matrices, (down[moving] * scales)[..., None])[..., 0]
        hoped = np.vecdot(moves, down[moving]) / 2
        moves /= np.maximum(np.abs(moves).max(axis=1, keepdims=True) / 2, 1)
        trial = np.clip(z[moving] + moves, low, high)
        found = _linearised(profile, trial, prior)
        gains = costs[moving] - found[0]
        for kept, new in zip((z, costs, down, curvature), (trial, *found), strict=True):
            kept[moving[gains > 0]] = new[gains > 0]
        is_done = (hoped < (1e-3 if prior else 1e-9)) & ((damping[moving] < 1e-6) | ~(gains > 0))
        damping[moving] = np.maximum(damping[moving] * np.where(gains > 0, 0.15, 5), 1e-14)
        lags = (step > 12) & (gains > 0) & (costs[moving] - 100 * gains > costs.min() + 15)
        moving = moving[~is_done & ~lags & (damping[moving] < 1e8)]
    return Peaks.joined([Peaks(z, costs, curvature)])


def _drawn(profile: Profile, count: int, rng: np.random.Generator) -> Array:
    """Each unknown is about a natural size, or where a row is, or anywhere within its limits."""
    inputs, found = profile.shaping.inputs, np.empty((count, len(profile.others)))
    places = inputs / np.maximum(np.abs(inputs).max(axis=1, keepdims=True), 1e-300)
    for column, own in zip(found.T, profile.unknowns, strict=True):
        sized = rng.choice(own.sizes, count) * rng.lognormal(-0.5, _SPREAD, count)
        placed = own.sizes[-1] * rng.choice(places.ravel(), count)
        placed = placed if own.places is None else rng.choice(own.places, count)
        column[:] = np.where(rng.random(count) < 0.4, placed, sized)
        column *= rng.choice([1, 1, -1], count)
        column[:] = np.where((column < own.low) | (column > own.high), -column, column)
        if len(beyond := np.flatnonzero((column < own.low) | (column > own.high))):
            inside = own.low + np.abs(sized) if own.low > -np.inf else own.high - np.abs(sized)
            if own.high - own.low < np.inf:
                inside = rng.uniform(own.low, own.high, count)
            column[beyond] = inside[beyond]
    means = (
        profile.normals.mean + rng.normal(size=(count // 2, 1)) / profile.normals.rows.diagonal()
    )
    found[: count // 2, np.searchsorted(profile.others, profile.normals.unknowns)] = means
    return np.clip(profile.coordinates(found), *profile.limits)


def _frequencies(profile: Profile, axis: int) -> Array:
    """Values of z that turn a sine through every angle over the rows, up to two rows a cycle."""
    own, most = profile.unknowns[axis], 2.0
    for column in profile.shaping.inputs:
        if len(gaps := np.diff(np.unique(column))):
            most = max(most, np.pi * gaps.sum() / np.median(gaps))
    angles = np.arange(1, min(most, 1e7), 1.5)
    values = own.sizes[0] * np.concatenate([1 / angles[::-1], angles])
    values = -values if own.high <= 0 else values
    values = values[(own.low <= values) & (values <= own.high)]
    if len(values) * len(profile.roots) > _MOST_CELLS:
        raise InputError(
            f"{own.name} could take {len(values):,} distinct values, which are too many to try on "
            f"{len(profile.roots):,} rows. Narrow it with bounds=."
        )
    return np.arcsinh(values / profile.units[axis])


def _beside(profile: Profile, point: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Good starts that differ from a point in one unknown, or in those of one column.

    Some others differ a little in all, which parts two columns that have run together.
    """
    if len(point) > 2:
        yield np.clip(point + 0.1 * rng.normal(size=(6, len(point))), *profile.limits)
    sets = [*np.eye(len(point), dtype=bool), *profile.form.reads[:, profile.others]]
    for moved in (each for each in np.unique(sets, axis=0) if each.any()):
        trials = np.where(moved, _drawn(profile, _DRAWN * int(moved.sum()), rng), point)
        if moved.sum() > 1:
            yield trials[np.argsort(costs_at(profile, trials))[:3]]
            continue
        axis = int(moved.argmax())
        line = np.append(trials[:, axis], point[axis])
        if (places := profile.unknowns[axis].places) is not None and profile.unknowns[axis].grain:
            places = places[:: len(places) // _MOST_PLACES + 1]
            line = np.append(line, np.arcsinh(places / profile.units[axis]))
        if profile.unknowns[axis].cycles:
            line = np.append(line, _frequencies(profile, axis))
        trials = np.where(moved, np.unique(line)[:, None], point)
        costs = np.pad(costs_at(profile, trials), 1, constant_values=np.inf)
        dips = np.flatnonzero((costs[1:-1] < costs[:-2]) & (costs[1:-1] <= costs[2:]))
        dips = dips[np.argsort(costs[dips + 1])]
        yield trials[dips[: max(3, min(np.sum(costs[dips + 1] < costs.min() + 12), 256))]]


def search(profile: Profile, rng: np.random.Generator) -> Peaks:
    """Every minimum that was come upon, some of them many times."""
    if not (size := len(profile.others)):
        return descended(profile, np.zeros((1, 0)))
    points = _drawn(profile, _DRAWN * size, rng)
    costs, count = costs_at(profile, points), _DESCENDING * min(size, 4)
    starts = np.union1d(np.argsort(costs)[:count], np.flatnonzero(costs < np.inf)[: count // 2])
    peaks, idle = descended(profile, points[starts]), 0
    for _ in range(_ROUNDS if len(peaks.costs) else 0):
        starts = np.vstack(list(_beside(profile, peaks.points[0], rng)))
        before, peaks = peaks.costs[0], Peaks.joined([peaks, descended(profile, starts)])
        idle = 0 if peaks.costs[0] < before - 0.1 else idle + 1
        if size == 1 or idle > (size > 2):
            break
    pairs = combinations(range(size if len(peaks.costs) else 0), 2)
    swaps = [
        _swapped(profile, peaks.points[0], *pair) for pair in pairs if in_one_column(profile, *pair)
    ]
    return Peaks.joined([peaks, descended(profile, np.array(swaps))]) if swaps else peaks


def in_one_column(profile: Profile, one: int, other: int) -> bool:
    """Whether two of an equation's unknowns are in just the same columns."""
    reads = profile.form.reads[:, profile.others]
    return profile.unknowns[one].log_prior is None and bool(
        (reads[:, one] == reads[:, other]).all()
    )


def _swapped(profile: Profile, point: Array, one: int, other: int) -> Array:
    """Two rates often give a second solution in each other's place."""
    theta = profile.theta(point)
    theta[[one, other]] = theta[[other, one]]
    return np.clip(profile.coordinates(theta), *profile.limits)
