"""The trapezoid rule on a lattice that finds its own extent and steps.

For a smooth integrand that dies away, the rule's error falls exponentially as the step shrinks.
Every other node along an axis is a rule of twice the step, so the error is about the square of
the difference between the even nodes' sum and the odd nodes'.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array
from bayeslin.numerics.integration.accuracy import Accuracy
from bayeslin.numerics.integration.hyperparameter import Hyperparameter

# By the number of dimensions: the steps across each range in the first scan, how far below the
# peak in log density nodes are kept, and the error that each axis may leave.
_FIRST_STEPS = {1: 32, 2: 8, 3: 4}
_DEPTH = {1: 30.0, 2: 21.0, 3: 12.0}
_TOLERANCE = {1: 1e-10, 2: 1e-6, 3: 1e-3}
_COARSE = 8.0, 1e-3  # the same two, where nodes are dear
_MARGIN = 4  # makes a bound of the estimated error
_WHOLE_LINE = np.linspace(-7.0, 7.0, 169)  # a first scan that is often the last
_MOST_CELLS = 20_000_000
_MOST_NODES = 60_000  # or ten times as many, with many peaks
_MOST_ROUNDS = 400
_FINEST = 500  # steps across a smooth posterior, past which any disagreement is rounding


@dataclass
class Lattice:
    """The log density at origin + step·index, with NaN where it has not been worked out."""

    origin: Array
    steps: Array
    values: Array

    def points(self, chosen: Array) -> Array:
        """The coordinates of the chosen nodes; (nodes, dimensions)."""
        return self.origin + self.steps * np.array(chosen.nonzero()).T

    def grow(self, live: Array, axes: Iterable[int]) -> Array:
        """Make room beyond any edge that the live nodes touch, and give those nodes' new mask."""
        for axis in axes:
            room = 2 + live.shape[axis] // 4
            below, above = (room * live.take(end, axis).any() for end in (0, -1))
            if below or above:
                widths = [(below, above) if each == axis else (0, 0) for each in range(live.ndim)]
                self.values = np.pad(self.values, widths, constant_values=np.nan)
                self.origin[axis] -= below * self.steps[axis]
                live = np.pad(live, widths)
        return live

    def refine(self, live: Array, axes: Array) -> Array:
        """Halve some steps, forget the nodes far from the live ones, and give the nodes wanted."""
        near = _widened(live, range(live.ndim))
        box = tuple(slice(each.min(), each.max() + 1) for each in near.nonzero())
        halved = np.isin(np.arange(live.ndim), axes)
        coarse = tuple(slice(None, None, 1 + each) for each in halved)
        shape = (np.array(live[box].shape) - 1) * (1 + halved) + 1
        values, wanted = np.full(shape, np.nan), np.zeros(shape, bool)
        values[coarse], wanted[coarse] = np.where(near[box], self.values[box], np.nan), live[box]
        self.origin = self.origin + self.steps * [each.start for each in box]
        self.steps, self.values = self.steps / (1 + halved), values
        for axis in axes:
            wanted = _widened(wanted, [axis])
        return wanted & np.isnan(values)


def fill_lattice(
    log_density: Callable[[Array], Array],
    hyperparameters: Sequence[Hyperparameter],
    reach: float,
    cheap: bool,
    coarse: bool = False,
) -> tuple[Lattice, Array, Accuracy] | None:
    """A lattice, the nodes of it that count, and their accuracy; or None if it would be too large.

    It starts as a scan of the ranges. It spreads from its high nodes and its local peaks until the
    density has died away, by `reach` times the usual depth, and then halves any step that is rough.
    """
    size = len(hyperparameters)
    if cheap and size == 1 and hyperparameters[0].search == "smooth":
        scans = [_WHOLE_LINE]
    else:
        scans = [each.scan(_FIRST_STEPS[size]) for each in hyperparameters]
    if math.prod(map(len, scans)) > 10 * _MOST_NODES:
        return None
    steps = np.array([scan[1] - scan[0] if len(scan) > 1 else 1.0 for scan in scans])
    origin = np.array([scan[0] for scan in scans])
    lattice = Lattice(origin, steps, np.full([len(scan) for scan in scans], np.nan))
    continuous = [axis for axis, each in enumerate(hyperparameters) if not each.is_discrete]
    smooth = np.array([each.search == "smooth" for each in hyperparameters])
    depth, tolerance = _DEPTH[size] * (1 + (reach - 1) / size**2), _TOLERANCE[size]
    depth, tolerance = _COARSE if coarse else (depth, tolerance)
    most = _MOST_NODES * (1 if smooth.all() else 10)
    wanted, evaluations, advances = np.ones(lattice.values.shape, bool), 0, 0

    for _ in range(_MOST_ROUNDS):
        points = lattice.points(wanted)
        lattice.values[wanted] = log_density(points)
        evaluations += len(points)
        top = np.fmax.reduce(lattice.values, axis=None)
        if top == -np.inf:
            return None
        live = lattice.grow(_worth_following(lattice.values, top - depth, continuous), continuous)
        wanted = _widened(live, continuous) & np.isnan(lattice.values)
        if wanted.any():
            advances += 1
            for _ in range(advances**2 // 4 if size == 1 else advances // 3):  # ever longer strides
                wanted = _widened(wanted, continuous)
            wanted &= np.isnan(lattice.values)
            continue
        weights = np.exp(np.fmax(lattice.values - top, -np.inf))
        errors = np.zeros(size)
        errors[continuous] = [_error_along(lattice.values - top, weights, a) for a in continuous]
        at_rounding = smooth & (np.array(live.shape) > _FINEST) & (errors < 1e-4)
        rough = (errors > tolerance) & ~at_rounding
        if not rough.any():
            kept = lattice.values > top - depth
            lost = weights[~kept].sum() / weights.sum() + math.exp(-depth)
            errors = np.where(errors > tolerance, errors**0.5, errors)
            error = float(_MARGIN * (errors.sum() + lost + 1e-11))
            # A mean weighs the far nodes, and the ripple between the nodes, more than the sum does.
            return lattice, kept, Accuracy("grid", error, 4 * error, evaluations)
        growth = 2 ** np.count_nonzero(rough)
        if growth * live.size > _MOST_CELLS or growth * np.count_nonzero(live) > most:
            return None
        wanted, advances = lattice.refine(live, np.flatnonzero(rough)), 0
    return None


def _along(axis: int, start: int | None, stop: int | None) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(start, stop))


def _widened(chosen: Array, axes: Iterable[int]) -> Array:
    """The chosen nodes and their neighbours along each of some axes."""
    wider = chosen.copy()
    for axis in axes:
        wider[_along(axis, 1, None)] |= chosen[_along(axis, None, -1)]
        wider[_along(axis, None, -1)] |= chosen[_along(axis, 1, None)]
    return wider


def _worth_following(values: Array, floor: float, axes: Sequence[int]) -> Array:
    """Nodes above the floor, and local peaks that are sharp enough to hide such a node.

    A parabola through three nodes rises above the middle one by at most an eighth of their second
    difference, and twice that is allowed for. A peak beside an unknown node may hide anything.
    """
    peak, hope = values > -np.inf, values.copy()
    for axis in axes:
        later, earlier = _along(axis, 1, None), _along(axis, None, -1)
        rise = values[later] - values[earlier]
        peak[later] &= ~(rise <= 0)
        peak[earlier] &= ~(rise > 0)
        hope[later] += rise / 4
        hope[earlier] -= rise / 4
        hope[_along(axis, 0, 1)] = hope[_along(axis, -1, None)] = np.nan
    return (values > floor) | (peak & ~(hope <= floor))


def _error_along(values: Array, weights: Array, axis: int) -> float:
    """The relative error that the step along one axis leaves, for values whose top is zero.

    Each line has the square of the disagreement between its even and its odd nodes. That can
    vanish by chance, so each peak adds the error that a normal of its curvature c has, 2e^(-2π²/c).
    """
    values, weights = values.swapaxes(axis, -1), weights.swapaxes(axis, -1)
    even, odd = weights[..., ::2].sum(axis=-1), weights[..., 1::2].sum(axis=-1)
    ripple = np.sum((even - odd) ** 2 / np.maximum(even + odd, np.finfo(float).tiny))
    before = values[..., 1:-1] - values[..., :-2]
    after = values[..., 1:-1] - values[..., 2:]
    peaks = (before > 0) & (after >= 0)
    curvature = np.minimum(before[peaks] + after[peaks], 1e6)
    summits = np.minimum(values[..., 1:-1][peaks] + curvature / 8, 0)
    masses = np.exp(summits) * np.sqrt(1 + 2 * np.pi / curvature)
    return float(ripple + 2 * masses @ np.exp(-2 * np.pi**2 / curvature)) / float(weights.sum())
