"""Notes on a learned shape: its modes, its open ends, its dates and its prior."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayeslin.arrays import TINY, Array, Indices
from bayeslin.data.columns import date_text, stored
from bayeslin.errors import InputError, listed
from bayeslin.formatting.numbers import rounded
from bayeslin.inference.shapes.solving import MODE
from bayeslin.model.priors import Default, Normal
from bayeslin.numerics.linalg.triangular import orthonormal
from bayeslin.numerics.periodogram import periodogram
from bayeslin.reading.stored_rows import rows_behind
from bayeslin.results.analysis import Analysis
from bayeslin.results.note import Note
from bayeslin.results.shaped.draws import even_draws, even_nodes

_HEAVY = 15.0  # the 0.5% tail's distance from the median over the quartile's; a normal has 3.8
_LIKELY = 0.025  # the probability from which a mode is named
_SHORTER = 10  # times the highest frequency of the range, to which a better one is sought


def on_shapes(analysis: Analysis) -> Iterator[Note]:
    """Every note that is due on the most probable shape."""
    yield from _on_shorter_periods(analysis)
    names = analysis.winning_shapes.names
    if not names:
        return
    values = even_draws(analysis)[:, analysis.winning_shapes.slots]
    yield from _on_dates(analysis, np.median(values, axis=0))
    yield from _conflicts(analysis)
    modes = analysis.of_coefficients.members[0][0].rule.theta[MODE][even_nodes(analysis)]
    modes = _gathered(values, modes.astype(np.intp))
    shares = np.bincount(modes) / len(modes)
    likely = [mode for mode in np.argsort(-shares).tolist() if shares[mode] > _LIKELY]
    if len(likely) > 1:
        yield _on_modes(names, [values[modes == mode] for mode in likely], shares[likely])
    elif shares.max() < 1 - _LIKELY:
        yield Note("several-modes", "Many shapes fit about as well. Add rows, or give bounds=.")
    if likely:
        yield from _on_open_ends(names, values[modes == likely[0]])


def _on_modes(names: list[str], draws: list[Array], shares: Array) -> Note:
    """From each mode's draws. It quotes the unknown that best tells them apart."""
    lower, medians, upper = np.stack([np.quantile(d, [0.25, 0.5, 0.75], axis=0) for d in draws], 1)
    widths = upper - lower
    own = int(np.argmax(np.ptp(medians, axis=0) / (widths.min(axis=0) + TINY)))
    each = (
        f"{rounded(median, 10 * width)} ({share:.0%})"
        for median, width, share in zip(medians[:, own], widths[:, own], shares, strict=True)
    )
    return Note(
        "several-modes",
        f"Distinct shapes fit the data, with {names[own]} near {listed(each)}. The figures "
        "mix them. Add rows that tell them apart, or rule some out with bounds=.",
    )


def _on_open_ends(names: list[str], draws: Array) -> Iterator[Note]:
    """Unknowns whose draws have a very long tail on either side."""
    low, lower, median, upper, high = np.quantile(draws, [0.005, 0.25, 0.5, 0.75, 0.995], axis=0)
    below = median - low > _HEAVY * (median - lower)
    above = high - median > _HEAVY * (upper - median)
    sides = {(True, False): " from below", (False, True): " from above", (True, True): ""}
    each = (names[i] + sides[below[i], above[i]] for i in np.flatnonzero(below | above))
    if open_ended := listed(each):
        yield Note(
            "unbounded",
            f"The data hardly bound {open_ended}, so the far end of such an interval comes "
            "from the prior. Add rows over a wider range, or use a simpler curve.",
        )


def _gathered(values: Array, modes: Indices) -> Indices:
    """A lesser mode is the tail of the greatest, unless some unknown has a gap between the two."""
    counts = np.bincount(modes)
    greatest = int(counts.argmax())
    low, high = np.quantile(values[modes == greatest], [0.05, 0.95], axis=0)
    for mode in np.flatnonzero(counts > 0.01 * len(modes)).tolist():
        lower, middle, upper = np.quantile(values[modes == mode], [0.15, 0.5, 0.85], axis=0)
        gaps = np.maximum(lower - high, low - upper)
        if not (gaps > np.where(lower > high, middle - lower, upper - middle)).any():
            modes = np.where(modes == mode, greatest, modes)
    return modes


def _on_shorter_periods(analysis: Analysis) -> Iterator[Note]:
    """Uneven times can show a period that is shorter than those of a sinusoid's own range."""
    terms = (term for term in analysis.model.model_space.shapes if "period" in term.roles)
    term = next(terms, None)
    if term is None or term.variable is None or analysis.saved or analysis.model.bounds:
        return
    rows = rows_behind(analysis.summary, None, {})
    times = np.asarray(stored(rows.values[term.variable.text]), float)
    matrix = analysis.problem.observations().matrix
    basis = orthonormal(matrix[:, analysis.comparison.winner.columns])
    left = matrix[:, -1] - basis @ (basis.T @ matrix[:, -1])
    gaps = np.diff(np.unique(times))
    limit, span = np.pi / np.median(gaps), gaps.sum()
    if limit * span > 1e5:
        return
    rates = np.arange(1, _SHORTER * limit * span) / span
    gains = periodogram(times, left, np.ones(len(times)), rates)
    within, most, total = gains[rates <= limit].max(), gains.max(), left @ left
    ratio = (total - min(1.2 * within, most)) / max(total - most, 0.02 * total)
    if most < 1.05 * total and len(times) / 2 * np.log(max(ratio, 1)) > np.log(len(rates)) + 5:
        period = 2 * np.pi / rates[gains.argmax()]
        name = term.unknowns[term.roles.index("period")]
        yield Note(
            "shorter-period",
            f"A period near {period:.4g} fits far better than any in the default range. "
            f"To allow it, give bounds={{{name!r}: ({period / 2:.2g}, None)}}.",
        )


def _on_dates(analysis: Analysis, medians: Array) -> Iterator[Note]:
    shapes, extents = analysis.winning_shapes, analysis.summary.design.extents
    dated = (t for t in shapes.terms if t.variable and extents[t.variable.text].kind == "date")
    roles = (pair for term in dated for pair in zip(term.unknowns, term.roles, strict=True))
    places = (name for name, role in roles if role in ("place", "corner", "gap"))
    if each := listed(
        f"{n} is near {date_text(round(medians[shapes.names.index(n)]))}" for n in places
    ):
        yield Note("dates", f"Dates count in days since 1970, so {each}.")


def _conflicts(analysis: Analysis) -> Iterator[Note]:
    """Bounds and priors that the winner, fitted without them, lies far from."""
    model, names = analysis.model, analysis.winning_shapes.names
    if analysis.saved or not (model.bounds or isinstance(model.prior, Normal)):
        return
    alone = analysis.alone(0).summary
    free = Analysis(alone.narrowed(replace(alone.model, bounds=(), prior=Default())))
    try:
        points = even_draws(free)
    except InputError:  # then it is they that settle the shape
        return
    draws = dict(zip(names, points[:, free.winning_shapes.slots].T, strict=True))
    meant = analysis.winning_shapes.meant_by
    ranges = [(name, low, high) for given, low, high in model.bounds for name in meant(given)]
    if isinstance(model.prior, Normal):
        covered, means, covariance = model.prior.moments(names)
        reaches = 2 * np.sqrt(covariance.diagonal())
        reaches = np.maximum(
            reaches, [0.2 * np.ptp(np.quantile(draws[n], [0.16, 0.84])) for n in covered]
        )
        ranges += zip(covered, means - reaches, means + reaches, strict=True)
    far = (n for n, low, high in ranges if np.mean((low <= draws[n]) & (draws[n] <= high)) < 0.002)
    if words := listed(dict.fromkeys(far)):
        yield Note(
            "prior-conflict",
            f"The data lie far from the bounds or the prior of {words}, which pull the estimate "
            "hard. Check them, the units and the curve.",
        )
