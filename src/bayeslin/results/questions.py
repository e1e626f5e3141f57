"""Questions about the curve at new rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from bayeslin.arrays import Array, Matrix, RowSelection, slices
from bayeslin.data.alignment import aligned, labels_of
from bayeslin.data.columns import Batch, Dates, Kind, joined_batches, kind_of, stored
from bayeslin.data.source import Source
from bayeslin.data.sources import open_source
from bayeslin.design.conforming import conformed
from bayeslin.design.points import Points, points_of
from bayeslin.design.rows import numbers_in, taken
from bayeslin.design.shapes import shapes_at
from bayeslin.errors import counted, listed
from bayeslin.formula.expressions import evaluate, slope
from bayeslin.formula.groups import label_of_groups
from bayeslin.formula.tree import Node
from bayeslin.inference.posterior.predictive import PredictiveNoise
from bayeslin.inference.posterior.projection import Line, Projection, UnseenGroups
from bayeslin.model.noise import Robust
from bayeslin.model.noise.ar1 import AHEAD
from bayeslin.model.noise.trend import SLOPE
from bayeslin.model.priors.covariance import Covariance
from bayeslin.names import quoted
from bayeslin.numerics.linalg.tall_qr import block_rows
from bayeslin.reading.fold import kinds_in
from bayeslin.results.analysis import Analysis
from bayeslin.results.estimate import Estimate
from bayeslin.results.extrapolating import beyond_knots
from bayeslin.results.note import Note
from bayeslin.results.origin import Origin
from bayeslin.results.readings import noise_given, reading_at, steps_ahead
from bayeslin.results.response import on_default_scale, transform_for
from bayeslin.summary.observations import Covariates


def curve(
    analysis: Analysis, new: Any, slope_by: str | None = None, scale: str | None = "model"
) -> Estimate:
    """The noise-free curve at new rows, or its derivative."""
    source = open_source(new, tuple(predictor_kinds(analysis, ())))
    batch = whole(analysis, source, predictor_kinds(analysis, source.names))
    return at_rows(analysis, batch, index=labels_of(new), slope_by=slope_by, scale=scale)


def predict(
    analysis: Analysis, new: Any, sigma: Any, weights: Any, ahead: Any, scale: str | None
) -> Estimate:
    """A new reading at each of the new rows."""
    source = open_source(new, tuple(reading_kinds(analysis, None, sigma, weights)))
    sigma, weights, ahead = (
        aligned(given, source.labels(input_kinds(analysis, source.names)), name)
        for name, given in {"sigma": sigma, "weights": weights, "ahead": ahead}.items()
    )
    role, given = noise_given(analysis, source.names, sigma, weights)
    batch = whole(analysis, source, reading_kinds(analysis, source.names, sigma, weights))
    return at_rows(
        analysis,
        batch,
        new_readings(analysis, batch, role, given, ahead),
        labels_of(new),
        scale=scale,
    )


def new_readings(
    analysis: Analysis, batch: Batch, role: str, given: Any, ahead: Any = None
) -> PredictiveNoise:
    """Their noise. An expression that reads the response takes the curve for it."""
    response = analysis.model.model_space.response.columns[0]
    if isinstance(given, Node) and response in given.columns:
        middle = at_rows(analysis, batch, scale="response").median
        batch = replace(batch, columns={**batch.columns, response: middle})
    reading = reading_at(analysis, batch, role, given)
    if ahead is None:
        return reading
    columns = {**reading.covariates.columns, AHEAD: steps_ahead(analysis, batch, ahead)}
    return replace(reading, covariates=Covariates(reading.covariates.relative, columns))


def predictor_kinds(
    analysis: Analysis, offered: Sequence[str] | None = None
) -> dict[str, Kind | None]:
    """The columns that new rows need. Groups may be left out of those `offered`."""
    model = analysis.model
    wanted = {
        name: kind
        for name, kind in model.predictors.items()
        if offered is None or name in offered or quoted(name) not in model.pooled
    }
    return kinds_in(analysis.summary.design, wanted or model.predictors)


def input_kinds(analysis: Analysis, offered: Sequence[str] | None = None) -> dict[str, Kind | None]:
    """Those, and the columns that the noise models read. Places may be left out."""
    model = analysis.model
    clusters = {part.cluster for part in model.noise if isinstance(part, Robust)}
    places = {
        n: kind for n, kind in model.places.items() if n in (offered or ()) and n not in clusters
    }
    return predictor_kinds(analysis, offered) | kinds_in(
        analysis.summary.design, model.noise_variables | places
    )


def reading_kinds(
    analysis: Analysis, offered: Sequence[str] | None, sigma: Any, weights: Any
) -> dict[str, Kind | None]:
    """Those, and any column that gives a new reading's noise."""
    wanted, (_, given) = (
        input_kinds(analysis, offered),
        noise_given(analysis, offered, sigma, weights),
    )
    if isinstance(given, str):
        wanted[given] = "number"
    elif isinstance(given, Node):
        known = {*wanted, *analysis.model.model_space.response.columns}
        wanted |= {name: None for name in given.columns if name not in known}
    return wanted


def whole(analysis: Analysis, source: Source, wanted: Mapping[str, Kind | None]) -> Batch:
    """All of a source as one batch, in the terms of the fit."""
    batch = joined_batches(list(source.batches(wanted)), wanted)
    return conformed(batch, analysis.summary.design.extents)


def projection_at(
    analysis: Analysis,
    batch: Batch,
    reading: PredictiveNoise | None = None,
    slope_by: str | None = None,
) -> tuple[Projection, Points]:
    """The distribution at each row of a batch, and the rows' columns."""
    posterior, basis_map, plan = (
        analysis.posterior,
        analysis.basis_map,
        analysis.summary.design.plan,
    )
    points = points_of(basis_map.design, batch, slope_by)
    absent, noise = points.absent, _with_the_curve(analysis, batch, points, reading, slope_by)
    if noise is not None and (gaps := noise.missing).any():
        noise, absent = noise.filled(), gaps if absent is None else gaps | absent

    def rows(selection: RowSelection) -> Matrix:
        own = basis_map.rows(points.inner[selection], points.codes(plan.kept_apart, selection))
        return own if reading else basis_map.population(own, points.lacking)

    if analysis.has_redundancy and batch.size:
        parts = slices(batch.size, block_rows(len(plan.working) + 1))
        unknown = np.concatenate([analysis.inestimable(rows(part)) for part in parts])
        if (unknown := unknown if absent is None else unknown & ~absent).any():
            points = replace(
                points, outside=points.outside | unknown, inestimable=int(unknown.sum())
            )
            absent = unknown if absent is None else unknown | absent
    projection = Projection(posterior, rows, batch.size, noise, absent)
    projection.offsets = _offsets(analysis, batch, slope_by)
    projection.unseen = [
        UnseenGroups(
            plan.slots_of(term)[:, -1],
            plan.penalties[index],
            Covariance.of(analysis.problem, basis_map.candidates.penalties[index]),
            points.groups[term.variable],
        )
        for index, term in plan.group_terms.items()
    ]
    return projection, points


def _offsets(analysis: Analysis, batch: Batch, slope_by: str | None) -> Array | None:
    """The formula's offset at each row, or its slope."""
    if (node := analysis.model.model_space.offset) is None:
        return None
    column, functions = partial(numbers_in, batch), analysis.model.functions
    with np.errstate(all="ignore"):
        found = (
            slope(node, column, functions, slope_by)
            if slope_by
            else evaluate(node, column, functions)
        )
    return np.nan_to_num(found)


def _with_the_curve(
    analysis: Analysis,
    batch: Batch,
    points: Points,
    reading: PredictiveNoise | None,
    slope_by: str | None,
) -> PredictiveNoise | None:
    """A reading's noise, and what the curve adds to Aβ: a trend, a smooth's bends, shapes."""
    beyond = beyond_knots(analysis, batch, points, slope_by)
    shapes = shapes_at(analysis.summary.design, batch, slope_by)
    if reading is not None:
        return replace(reading, beyond=beyond, shapes=shapes) if beyond or shapes else reading
    times = [time for time in analysis.model.trends if time and slope_by in (None, time)]
    if not beyond and not shapes and not (times and analysis.problem.rows):
        return None
    ones, columns = np.ones((batch.size, 1)), analysis.noise_design.plain(batch, times)
    return PredictiveNoise(
        Covariates(ones, columns | ({SLOPE: ones} if slope_by else {})),
        is_reading=False,
        beyond=beyond,
        shapes=shapes,
    )


def at_rows(
    analysis: Analysis,
    batch: Batch,
    reading: PredictiveNoise | None = None,
    index: Any = None,
    slope_by: str | None = None,
    scale: str | None = "model",
) -> Estimate:
    """The estimate at each row of a batch."""
    design = analysis.summary.design
    transform = transform_for(design, scale)
    projection, points = projection_at(analysis, batch, reading, slope_by)
    if batch.size > 2000 and projection.absent is None:
        projection.line = _line(analysis, batch, reading, slope_by)
    notes = tuple(Note(*remark) for remark in batch.remarks) + on_default_scale(design, scale)
    notes += (inestimable(points.inestimable),) if points.inestimable else ()
    if points.absent is not None and (gaps := int(points.absent.sum())):
        notes += (
            Note("gaps", f"There is no answer for {counted(gaps, 'row')} with missing values."),
        )
    notes += tuple(_on_groups(analysis, batch, points, reading is not None))
    notes += transform.on_limits(projection) if transform else ()
    noise = projection.noise
    has_new_groups = any(
        (points.groups[t] < 0).any()
        for t in design.model.model_space.groupings
        if reading or t not in points.lacking
    )
    is_tied = has_new_groups or bool(
        noise and (noise.beyond or any(map(noise.continues, analysis.noises)))
    )
    origin = Origin.of_projection(
        analysis, projection, not (noise or is_tied or points.absent is not None), is_tied
    )
    return Estimate(
        transform.undone(projection) if transform else projection,
        origin=origin.mapped(transform.backward) if transform else origin,
        index=index,
        outside=points.outside.copy,
        notes=notes,
        skewed=transform is not None or analysis.model.has_shapes,
    )


def _on_groups(analysis: Analysis, batch: Batch, points: Points, noisy: bool) -> Iterator[Note]:
    model_space = analysis.model.model_space
    if lacking := [name for name in analysis.model.predictors if name not in batch.columns]:
        labels = {t: label_of_groups(model_space.variables[t]) for t in model_space.groupings}
        given = listed(label for text, label in labels.items() if text not in points.lacking)
        absent = listed(label for text, label in labels.items() if text in points.lacking)
        if points.lacking.issuperset(labels):
            meaning = (
                "each is a reading from a new group" if noisy else "this is the population's curve"
            )
        elif noisy:
            meaning = f"each is a reading from its own {given}, and from a new group of {absent}"
        else:
            meaning = f"this is the curve of each row's {given}, without the effects of {absent}"
        yield Note("population", f"The rows do not give {listed(lacking)}, so {meaning}.")
    for text in (text for text in model_space.groupings if text not in points.lacking):
        if count := int(np.sum(points.groups[text] < 0)):
            yield Note(
                "new-group",
                f"In {counted(count, 'row')}, {label_of_groups(model_space.variables[text])} has a "
                "level that the fit has not seen, which is taken for a new group.",
            )


def inestimable(count: int) -> Note:
    """The note for answers that the data cannot give."""
    return Note(
        "inestimable",
        f"The data cannot answer for {counted(count, 'row')}. In the fitted rows some terms always "
        "moved together, or a combination of levels never occurred, and here that is not so. Add "
        "such rows, drop the redundant term, or use prior=Ridge().",
    )


def _line(
    analysis: Analysis, batch: Batch, reading: PredictiveNoise | None, slope_by: str | None
) -> Line | None:
    """The rows as a function of one number, if that is all that differs between them."""
    design = analysis.summary.design
    if reading is not None and (reading.covariates.columns or np.ptp(reading.covariates.relative)):
        return None
    if any(analysis.model.trends):
        return None
    if any(node.kind != "name" for node in analysis.model.model_space.variables.values()):
        return None  # an expression may be undefined or jump between the rows
    columns = {name: stored(batch.columns[name]) for name in analysis.model.predictors}
    if any(column.ndim == 2 for column in columns.values()):
        return None
    varying = list(islice((name for name, c in columns.items() if (c != c[0]).any()), 2))
    if len(varying) != 1 or kind_of(batch.columns[name := varying[0]]) not in ("number", "date"):
        return None
    x = np.array(stored(batch.columns[name]), float)
    first = taken(batch, np.zeros(1, np.intp))
    wrap = Dates if kind_of(batch.columns[name]) == "date" else np.asarray

    def at(values: Array) -> Projection:
        same = np.zeros(len(values), np.intp)
        rows = Batch({**taken(first, same).columns, name: wrap(values)}, len(values))
        return projection_at(analysis, rows, reading and reading[same], slope_by)[0]

    return Line(x, design.edges(quoted(name), x.min(), x.max(), 4), at)
