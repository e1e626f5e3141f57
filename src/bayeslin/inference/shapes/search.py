"""The peaks of a shape's likelihood, found with no starting values.

Points are drawn on the unknowns' natural sizes, and the best descend by Levenberg and Marquardt's
method, all at once. Then each unknown, and each column's set of them, is drawn afresh beside the
best so far, which adds one peak or one cycle at a time, until that finds nothing better.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import TINY, Array, Indices
from bayeslin.inference.shapes.cycles import frequencies
from bayeslin.inference.shapes.profile import Fits, Profile

_DRAWN, _DESCENDING = 256, 6  # points for each unknown, and those of them that descend
_SPREAD = 1.7  # of the log of a drawn size
_MOST_PLACES = 2000
_RIVAL = 20.0  # a peak whose cost is within this of the best may lead the next round
_SHORT = 500  # rows, below which such rivals earn the search more rounds
_ROUNDS, _STEPS = 12, 200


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
        """The peaks of several that have a finite cost, best first."""
        whole = cls(*map(np.concatenate, zip(*each, strict=True)))
        return whole.chosen(np.argsort(whole.costs)[: np.count_nonzero(whole.costs < np.inf)])


def _pulls(profile: Profile, z: Array, fits: Fits) -> tuple[Array, Array]:
    """The prior's standard normals and their slopes in z.

    Some faint ones keep an unknown that the data do not bound from running off.
    """
    reach = 10 * np.array([max(e.sizes) for e in profile.unknowns])
    slopes = np.cosh(z) * profile.units
    theta, normals = fits.values[:, profile.others], profile.normals
    rows = np.zeros((len(normals.rows), len(profile.others)))
    rows[:, np.searchsorted(profile.others, normals.unknowns)] = normals.rows
    faint = np.eye(z.shape[1]) * (0.5 * slopes / np.hypot(reach, theta))[:, None]
    pulls = np.hstack([profile.surprises(fits.values), 0.5 * np.arcsinh(theta / reach)])
    return pulls, np.concatenate([rows * slopes[:, None], faint], axis=1)


def _cost(profile: Profile, z: Array, fits: Fits, prior: bool) -> Array:
    cost = profile.neg_log_likelihood(fits.rss)
    if prior:
        pulls = _pulls(profile, z, fits)[0]
        cost = cost + np.vecdot(pulls, pulls) / 2
    return np.fmin(cost, np.inf)


def costs_at(profile: Profile, z: Array) -> Array:
    """Minus the log of the density whose peaks are sought."""
    runs = (z[run] for run in profile.runs(len(z)))
    return np.concatenate([[], *(_cost(profile, run, profile.fits(run), True) for run in runs)])


def linearised(profile: Profile, z: Array, prior: bool) -> tuple[Array, Array, Array]:
    """The cost, the way down, and Gauss and Newton's curvature."""
    fits = profile.fits(z)
    tangents, variance = profile.tangents(z, fits), profile.variance(fits.rss)[:, None]
    down = np.vecdot(tangents, fits.residuals[:, None]) / variance
    curvature = tangents @ tangents.mT / variance[:, None]
    if prior:
        pulls, slopes = _pulls(profile, z, fits)
        down = down - (pulls[:, None] @ slopes)[:, 0]
        curvature = curvature + slopes.mT @ slopes
    if (grains := np.array([each.grain for each in profile.unknowns])).any():
        stiff = np.where(grains > 0, np.cosh(z) * profile.units / grains, 0) ** 2
        down = down * (grains == 0)
        curvature = curvature + stiff[:, None] * np.eye(len(grains))
    is_sound = np.isfinite(curvature).all(axis=(1, 2)) & np.isfinite(down).all(axis=1)
    curvature[~is_sound], down[~is_sound] = 0, 0
    return np.where(is_sound, _cost(profile, z, fits, prior), np.inf), down, curvature


def descended(profile: Profile, starts: Array, prior: bool = True, held: int = -1) -> Peaks:
    """The minima below some points, perhaps with one axis `held`. Stragglers are given up."""
    z, identity, (low, high) = np.array(starts), np.eye(starts.shape[1]), profile.limits
    costs, down, curvature = linearised(profile, z, prior)
    damping = np.full(len(z), 0.01 if z.shape[1] > 1 else 1e-4)
    moving = np.flatnonzero(costs < np.inf)
    for step in range(_STEPS):
        if not z.size or not len(moving):
            break
        pressing = ((z <= low) & (down < 0) | (z >= high) & (down > 0))[moving]
        pressing |= np.arange(z.shape[1]) == held
        scales = ~pressing / np.sqrt(curvature[moving].diagonal(0, 1, 2) + 1e-30)
        matrices = curvature[moving] * scales[:, None] * scales[:, :, None]
        matrices += damping[moving, None, None] * identity
        moves = scales * np.linalg.solve(matrices, (down[moving] * scales)[..., None])[..., 0]
        hoped = np.vecdot(moves, down[moving]) / 2
        moves /= np.maximum(np.abs(moves).max(axis=1, keepdims=True) / 2, 1)
        if hoped.max() < (1e-4 if prior else 1e-10) and damping[moving].max() < 1e-3:
            break
        trial = np.clip(z[moving] + moves, low, high)
        found = linearised(profile, trial, prior)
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
    places = inputs / np.maximum(np.abs(inputs).max(axis=1, keepdims=True), TINY)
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


def _beside(profile: Profile, point: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Good starts that differ from a point in one unknown, or in those of one column.

    Some others differ a little in all, which parts two columns that have run together.
    """
    if len(point) > 2:
        yield np.clip(point + 0.1 * rng.normal(size=(6, len(point))), *profile.limits)
    # A width, which has a plain prior and nothing to hit, is found by descent.
    is_scanned = [
        own.log_prior is None or own.cycles or own.places is not None for own in profile.unknowns
    ]
    sets = [*np.eye(len(point), dtype=bool)[is_scanned], *profile.form.reads[:, profile.others]]
    for moved in (each for each in np.unique(sets, axis=0) if each.any()):
        if moved.sum() == 1:
            yield _along(profile, point, int(moved.argmax()), rng)
            continue
        trials = np.where(moved, _drawn(profile, _DRAWN * int(moved.sum()), rng), point)
        yield trials[np.argsort(costs_at(profile, trials))[:3]]


def _along(profile: Profile, point: Array, axis: int, rng: np.random.Generator) -> Array:
    """The best dips in the cost on a line through a point."""
    own, is_moved = profile.unknowns[axis], np.arange(len(point)) == axis
    line, is_screened = frequencies(profile, point, axis) if own.cycles else (np.empty(0), False)
    if is_screened:
        return np.where(is_moved, line[:, None], point)
    line = np.concatenate([line, _drawn(profile, _DRAWN, rng)[:, axis], point[[axis]]])
    if own.places is not None and own.grain:
        places = own.places[:: len(own.places) // _MOST_PLACES + 1]
        line = np.append(line, np.arcsinh(places / profile.units[axis]))
    trials = np.where(is_moved, np.unique(line)[:, None], point)
    costs = np.concatenate([[np.inf], costs_at(profile, trials), [np.inf]])
    dips = np.flatnonzero((costs[1:-1] < costs[:-2]) & (costs[1:-1] <= costs[2:]))
    dips = dips[np.argsort(costs[dips + 1])]
    limit = costs.min() + 12
    if own.cycles and len(dips):  # the scan may pass to one side of a sharp dip
        least, most = profile.fits(trials[[dips[0], np.argsort(costs[1:-1])[len(trials) // 2]]]).rss
        limit += np.fmax(
            np.diff(profile.neg_log_likelihood(np.array([least, 0.8 * least + 0.2 * most]))), 0
        )[0]
    count = max(3, min(np.sum(costs[dips + 1] < limit), 256))
    if len(point) == 1:  # a dip that is no deeper than rounding, far up the side, leads nowhere
        depths = np.maximum(costs[dips], costs[dips + 2]) - costs[dips + 1]
        dips = dips[(costs[dips + 1] < limit) | ((depths > 0.01) & (depths < np.inf))]
    return np.asarray(trials[dips[:count]])


def search(profile: Profile, rng: np.random.Generator) -> Peaks:
    """Every minimum that was come upon, some of them many times."""
    size = len(profile.others)
    if not size:
        return descended(profile, np.zeros((1, 0)))
    if size == 1:
        return descended(profile, _along(profile, _drawn(profile, 1, rng)[0], 0, rng))
    is_scanned = all(own.cycles for own in profile.unknowns)  # so chance need not find them
    points = _drawn(profile, (8 if is_scanned else _DRAWN) * size, rng)
    costs, count = costs_at(profile, points), _DESCENDING * min(size, 4)
    starts = np.union1d(np.argsort(costs)[:count], np.flatnonzero(costs < np.inf)[: count // 2])
    peaks, idle = descended(profile, points[starts]), 0
    if not len(peaks.costs):
        return peaks
    for _ in range(_ROUNDS):
        close = peaks.costs[peaks.costs < peaks.costs[0] + _RIVAL]
        rivals = np.flatnonzero(np.diff(close) > 0.05) + 1
        leader = rng.choice(rivals) if idle and len(rivals) else 0
        starts = np.vstack(list(_beside(profile, peaks.points[leader], rng)))
        before = peaks.costs[0]
        peaks = Peaks.joined([peaks, descended(profile, starts)])
        idle = 0 if peaks.costs[0] < before - 0.1 else idle + 1
        patience = 3 if len(rivals) and len(profile.roots) < _SHORT else 1
        if idle > (patience if size > 2 else 0):
            break
    pairs = combinations(range(size), 2)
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
