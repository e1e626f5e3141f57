"""The values that are worth a try, for an unknown that sets the frequency of a sine."""

import numpy as np

from bayeslin.arrays import Array
from bayeslin.errors import InputError
from bayeslin.inference.shapes.profile import Profile
from bayeslin.numerics.periodogram import periodogram
from bayeslin.summary.shapes import Unknown

_FEW_CELLS, _MOST_CELLS = 1e6, 2e9  # in a scan of frequencies by least squares
_MOST_SCREENED = 256
_MOST_OF_EACH = 32  # of several frequencies, which are scanned in turn and more than once
_FINE_TURN = 0.5  # radians over the rows; about half the sd of a peak that noise can raise


def _most_turn(profile: Profile, point: Array, axis: int) -> float:
    """The angle over the rows at two rows a cycle, or at a bound that allows more."""
    own, unknown, most = profile.unknowns[axis], int(profile.others[axis]), 2.0
    for column in profile.shaping.inputs:
        if len(gaps := np.diff(np.unique(column))):
            most = max(most, np.pi * gaps.sum() / np.median(gaps))
    ends = np.zeros((2, len(profile.shaping.unknowns)))
    ends[:, profile.others], ends[:, unknown] = profile.theta(point), (own.low, own.high)
    turns = np.ptp(profile.shaping.angle(unknown, ends, slice(None)), axis=1)
    return float(max(most, *turns[np.isfinite(turns)], 0))


def _every_turn(own: Unknown, most: float, step: float = 1.5) -> Array:
    """Values that turn the sine through every angle over the rows, up to the `most`."""
    angles = np.arange(1, min(most, 1e7), step)
    values = own.sizes[0] * np.concatenate([1 / angles[::-1], angles])
    values = -values if own.high <= 0 else values
    return np.asarray(values[(own.low <= values) & (values <= own.high)])


def frequencies(profile: Profile, point: Array, axis: int) -> tuple[Array, bool]:
    """Some values of z, and whether a periodogram chose them from all that there are."""
    most = _most_turn(profile, point, axis)
    values = _every_turn(profile.unknowns[axis], most)
    cells = len(values) * len(profile.roots)
    best = _screened(profile, point, axis, values, most) if cells > _FEW_CELLS else None
    if best is None and cells > _MOST_CELLS:
        raise InputError(
            f"{profile.unknowns[axis].name} could take {len(values):,} distinct values, which are "
            f"too many to try on {len(profile.roots):,} rows. Narrow it with bounds=."
        )
    return np.arcsinh((values if best is None else best) / profile.units[axis]), best is not None


def log_gains(profile: Profile, point: Array, axis: int) -> tuple[Array, Array] | None:
    """A fine grid of z, and about what the sine adds to the log likelihood at each."""
    most = _most_turn(profile, point, axis)
    values = _every_turn(profile.unknowns[axis], most, _FINE_TURN)
    if (found := _explained(profile, point, axis, values, most)) is None:
        return None
    gains, total = found
    left = np.maximum(total - gains, 0)
    logs = profile.neg_log_likelihood(np.array([total])) - profile.neg_log_likelihood(left)
    return np.arcsinh(values / profile.units[axis]), logs


def _screened(
    profile: Profile, point: Array, axis: int, values: Array, most: float
) -> Array | None:
    """The values at the tops of the periodogram."""
    if (found := _explained(profile, point, axis, values, most)) is None:
        return None
    gains, total = np.pad(found[0], 1), found[1]
    tops = np.flatnonzero((gains[1:-1] > gains[:-2]) & (gains[1:-1] >= gains[2:]))
    sines = sum(own.cycles for own in profile.unknowns)
    tops = tops[np.argsort(-gains[tops + 1])[: _MOST_SCREENED if sines == 1 else _MOST_OF_EACH]]
    variance = max(total - gains.max(), 0.0) / profile.dof
    count = np.count_nonzero(gains[tops + 1] > 0.8 * gains.max() - 30 * variance)
    return np.asarray(values[tops[: max(count, 1)]])


def _explained(
    profile: Profile, point: Array, axis: int, values: Array, most: float
) -> tuple[Array, float] | None:
    """The squares that the sine explains at each value, and all that the other parts leave.

    None, unless the unknown only scales the angle of a sine of free size.
    """
    unknown, fits = int(profile.others[axis]), profile.fits(point[None])
    reads = profile.form.reads[:, unknown]
    if reads[-1] or not fits.rss[0] < np.inf:
        return None
    (times,) = profile.shaping.angle(unknown, fits.values, slice(None))
    rows = np.array([times.argmin(), np.abs(times - np.median(times)).argmin(), times.argmax()])
    trials = np.tile(fits.values, (len(values), 1))
    trials[:, unknown] = values
    rates = np.diff(profile.shaping.angle(unknown, trials, rows), axis=1) / np.diff(times[rows])
    if not np.allclose(rates[::97, 0], rates[::97, 1], rtol=1e-4):
        return None
    rates = np.abs(rates[:, 0])
    is_seen = rates * np.ptp(times) < 1.01 * most
    if not is_seen.any():
        return None
    own = fits.values[0, profile.form.linear] * reads[:-1]
    left = fits.residuals[0] + fits.factor[0, :-1, :-1] @ own @ fits.basis[:, 0]
    gains = np.zeros(len(values))
    gains[is_seen] = periodogram(times, left / profile.roots, profile.roots**2, rates[is_seen])
    return gains, float(left @ left)
