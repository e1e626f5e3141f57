"""The x behind each sample in a table of readings."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import Batch, Kind, as_labels, combined, stored
from bayeslin.data.source import Ready
from bayeslin.data.sources import open_source
from bayeslin.design.rows import gaps_in, taken
from bayeslin.errors import InputError
from bayeslin.names import quoted
from bayeslin.results.analysis import Analysis
from bayeslin.results.derived.grid import Members, labels_in
from bayeslin.results.derived.limits import LIMITS, limits_if_any
from bayeslin.results.invert import invert
from bayeslin.results.questions import at_rows, input_kinds, new_readings, whole
from bayeslin.results.readings import noise_given
from bayeslin.results.reference_grid import ReferenceGrid, numeric_predictor
from bayeslin.results.response import transform_for

_DISAGREE = 0.005


class _Samples(NamedTuple):
    """Each one's name, first row, and what its replicates come to."""

    names: tuple[str, ...]
    firsts: Batch
    counts: Array
    readings: Array
    squares: Array  # about the mean, for a reading of the mean precision
    noise: dict[str, Array]  # the sigma or weights of such a reading, if the table has them


def _table(
    analysis: Analysis, unknowns: Any, x: str, sample: str | None, dilution: str | None
) -> tuple[Batch, dict[str, str]]:
    """The columns that matter, and any that gives each reading's sigma or weights."""
    response = analysis.model.model_space.response.columns[0]
    source = open_source(unknowns, (response, *filter(None, [sample, dilution])))
    role, given = noise_given(analysis, [n for n in source.names if n != x], None, None)
    own = {role: given} if isinstance(given, str) else {}
    kinds: dict[str, Kind | None] = {sample: "category"} if sample else {}
    kinds |= {n: kind for n, kind in input_kinds(analysis, source.names).items() if n != x}
    kinds |= dict.fromkeys(filter(None, [response, dilution, *own.values()]), "number")
    batch = whole(analysis, source, kinds)
    for name, column in batch.columns.items():
        if name != response and (gaps := gaps_in(column)).any():
            raise InputError(
                f"In {batch.place(int(gaps.argmax()))}, {name} is missing. Fill it in."
            )
    return batch, own


def _samples(analysis: Analysis, batch: Batch, own: dict[str, str], sample: str | None) -> _Samples:
    """In the order in which they first appear. Without a column, each row is one."""
    response = analysis.model.model_space.response.columns[0]
    labels = as_labels(batch.columns[sample] if sample else np.arange(1.0, batch.size + 1))
    firsts = np.sort(np.unique(labels.codes, return_index=True)[1])
    names = tuple(labels_in(labels[firsts]))
    codes = labels.coded_as(names)
    fixed = {n: column for n, column in batch.columns.items() if n not in (response, *own.values())}
    for name, column in fixed.items():
        if (differs := stored(column) != stored(column)[firsts][codes]).any():
            raise InputError(
                f"In {batch.place(int(differs.argmax()))}, {name} changes within a sample. Give "
                "that row a sample of its own."
            )
    values = read = np.asarray(batch.columns[response], float)
    if (is_over := np.isinf(read)).any():
        raise InputError(
            f"In {batch.place(int(is_over.argmax()))}, {response} is infinite. Mend it, or leave "
            "the cell empty."
        )
    if transform := transform_for(analysis.summary.design, "response"):
        values = transform.forward(values)
    powers, precisions = {"sigma": -2, "weights": 1}, (~np.isnan(read)).astype(float)
    for role, name in own.items():
        if not (given := np.asarray(batch.columns[name], float)).min() > 0:
            raise InputError(f"In {batch.place(int(given.argmin()))}, {name} must be above zero.")
        precisions *= given ** powers[role]
    # A reading that the transform cannot take spoils its sample. Dropping it would bias the rest.
    values = np.where(precisions > 0, np.where(np.isfinite(values), values, np.nan), 0.0)
    counts, totals = np.bincount(codes, precisions > 0), np.bincount(codes, precisions)
    with np.errstate(invalid="ignore"):
        means = np.bincount(codes, precisions * values) / totals
        typical = np.nan_to_num(totals / counts, nan=1.0)
    return _Samples(
        names,
        taken(replace(batch, columns=fixed), firsts),
        counts.astype(int),
        transform.backward(means) if transform else means,
        np.bincount(codes, precisions * (values - means[codes]) ** 2) / typical,
        {role: typical ** (1 / powers[role]) for role in own},
    )


def calibrate(
    members: Members,
    unknowns: Any,
    *,
    sample: str | None,
    dilution: str | float | None,
    x: str | None,
    limits: Any,
    level: float,
    chances: tuple[float, float],
) -> dict[str, Any]:
    """For each sample: its mean reading, the x behind that, the limits for it, and any flags."""
    analysis = members[0][0]
    if len(analysis.model.model_space.response.columns) > 1:
        raise InputError("A calibration has one column of readings. Make the left side a column.")
    x = numeric_predictor(analysis, x)
    column = dilution if isinstance(dilution, str) else None
    samples = _samples(analysis, *_table(analysis, unknowns, x, sample, column), sample)
    columns, size = samples.firsts.columns, len(samples.names)
    factors = np.asarray(columns[column] if column else 1 if dilution is None else dilution, float)
    if not (factors > 0).all():
        raise InputError("A dilution must be above zero, since it multiplies each answer.")
    held = [columns[name] for name in input_kinds(analysis, list(columns)) if name != x]
    counts = np.maximum(samples.counts, 1)
    alike = combined([as_labels(each) for each in (counts, *samples.noise.values(), *held)]).codes
    table = {name: np.full(size, np.nan) for name in ("median", "lower", "upper", *LIMITS)}
    outside, scatter = np.zeros(size, bool), np.ones(size)
    for own in (np.flatnonzero(alike == code) for code in np.unique(alike).tolist()):
        noise = {role: float(each[own[0]]) for role, each in samples.noise.items()}
        at, count = Ready(taken(samples.firsts, own[:1])), int(counts[own[0]])
        options: dict[str, Any] = {"sigma": None, "weights": None, **noise}
        options |= {"x": x, "at": at, "replicates": count}
        found = invert(members, samples.readings[own], limits=limits, scale="response", **options)
        figures = dict(zip(table, (found.median, *found.interval(level)), strict=False))
        for name, figure in (figures | limits_if_any(members, *chances, **options)).items():
            table[name][own] = figure
        outside[own] = found.outside
        scatter[own] = _scatter_chances(analysis, found.median, samples.squares[own], options)
    median, standards = table["median"], analysis.summary.design.extents[quoted(x)]
    flags = {
        "no reading": samples.counts == 0,
        f"no {x} fits": (samples.counts > 0) & np.isnan(median),
        "not detected": median < table["decision"],
        "not quantified": (table["decision"] <= median) & (median < table["quantification"]),
        "above the standards": outside & (median > standards.high),
        "below the standards": outside & (median < standards.low) & ~(median < table["decision"]),
        "replicates disagree": scatter < _DISAGREE,
    }
    return {
        sample or "row": list(samples.names),
        "replicates": samples.counts,
        "reading": samples.readings,
        **{name: table[name] * factors for name in table if name not in LIMITS},
        "flag": ["; ".join(words for words in flags if flags[words][row]) for row in range(size)],
        **{name: table[name] * factors for name in LIMITS},
    }


def _scatter_chances(
    analysis: Analysis, x: Array, squares: Array, options: dict[str, Any]
) -> Array:
    """The chance that replicates differ so much, by an F test against the standards' noise."""
    from scipy.special import fdtrc

    if (spare := options["replicates"] - 1) < 1 or not np.isfinite(x).any():
        return np.ones(len(x))
    grid = ReferenceGrid.of(analysis, options["x"], options["at"], noise=True)
    batch = grid.batch(np.clip(np.nan_to_num(x), grid.extent.low, grid.extent.high))
    noise = noise_given(analysis, (), options["sigma"], options["weights"])
    reading = at_rows(analysis, batch, new_readings(analysis, batch, *noise))
    dof = (
        analysis.problem.readings - analysis.problem.spent - int(analysis.comparison.models.rank[0])
    )
    dof = dof if analysis.model.sigma is None else 1e9
    with np.errstate(all="ignore"):
        variances = (reading.sd**2 - at_rows(analysis, batch).sd ** 2) * max(dof - 2, 1) / dof
        return np.nan_to_num(fdtrc(spare, dof, squares / spare / variances), nan=1.0)
