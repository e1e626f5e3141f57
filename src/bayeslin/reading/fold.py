"""A source is read, batch by batch, into a summary."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from bayeslin.arrays import Array, dense
from bayeslin.data.alignment import aligned
from bayeslin.data.columns import Batch, Kind, bytes_in, joined_batches, row_place, stored
from bayeslin.data.convert import convert
from bayeslin.data.partitions import Partitions
from bayeslin.data.source import Source, Wanted, settled_by
from bayeslin.design.combining import check_noise
from bayeslin.design.computed import Computed
from bayeslin.design.design import Design, Knots
from bayeslin.design.rows import values_of
from bayeslin.design.spec import ModelSpec, array_name
from bayeslin.errors import InputError, listed
from bayeslin.formula.functions import ELEMENTARY
from bayeslin.formula.model_space import parsed, uses
from bayeslin.model.noise import Robust
from bayeslin.names import quoted
from bayeslin.numerics.linalg.triangular import check_covariance, fold_pairwise
from bayeslin.reading.choosing import with_noise
from bayeslin.reading.data_summary import MOST_FILES, DataSummary, empty
from bayeslin.reading.knots import Survey, knotted, needs_range
from bayeslin.reading.summarising import summary_of

Arrays = Mapping[str, Any]
"""Arrays given as sigma, weights or counts, by role."""

_FEW_IN_A_SERIES = 30  # effects, which are quicker as plain columns


def with_others(model: ModelSpec, source: Source, apart: Sequence[str] = ()) -> ModelSpec:
    """The model, with its dot standing for the source's otherwise unused columns."""
    if "pi" not in source.names and any("pi" in text for text in _texts(model)):
        model = replace(model, knows_pi="pi" in model.named)
    if model.others is not None:
        _check_not_an_equation(model, source.names)
        return model
    used = {*parsed(model.formulas[0])[0].columns, *model.per_row.values(), *apart}
    used |= {
        *model.x_sds.values(),
        *(n for p in model.noise if isinstance(p, Robust) for n in p.places),
    }
    if uses(model.formulas, "equation"):
        used = set()
    elif not uses(model.formulas, "dot"):  # it waited only to learn what pi is
        used = set(source.names)
    model = replace(model, others=tuple(name for name in source.names if name not in used))
    check_noise(model)
    return model


def _texts(model: ModelSpec) -> list[str]:
    return [*model.formulas, *model.spreads, *(text for _, text in model.by_row)]


def _check_not_an_equation(model: ModelSpec, names: Sequence[str]) -> None:
    """Refuse a ~ before arithmetic in several names that are no columns, as R's nls has it."""
    left, right = parsed(model.formulas[0])
    absent = [name for name in right.columns if name not in (*names, "pi")]
    if len(absent) < 2:
        return
    calls = (node for node in right.walk() if node.kind == "call" and node.value in ELEMENTARY)
    if any(0 < len(set(call.columns) & set(absent)) < len(call.columns) for call in calls):
        raise InputError(
            f"There are no columns {listed(absent)}. If they are unknowns, write the curve as an "
            f'equation: "{left.text} = {right.text}". The columns are {listed(names, 12)}.'
        )


def settled(model: ModelSpec, batch: Batch) -> ModelSpec:
    """The model, with all that its first rows decide."""
    return with_grouping(with_noise(model, batch), batch)


def with_grouping(model: ModelSpec, batch: Batch) -> ModelSpec:
    """The model, with the variable that has the most effects by group chosen to be kept apart."""
    model_space = model.model_space
    if model.grouping is not None or not model_space.groupings:
        return model
    sizes = dict.fromkeys(filter(model.keeps_apart, model_space.groupings), 0)
    if not sizes:
        return replace(model, grouping="")
    if len(sizes) > 1 or model.is_serial:
        values = values_of((model_space.variables[text] for text in sizes), batch, {})
        for factor in (f for term in model_space.terms for f in term.factors if f.kind == "group"):
            text, effects = factor.variables[0].text, dict(factor.options)["effects"]
            if text in sizes:
                sizes[text] += len(values[text].levels) * len(effects)
    largest = max(sizes, key=sizes.__getitem__)
    is_few = model.is_serial and sizes[largest] <= _FEW_IN_A_SERIES
    return replace(model, grouping="" if is_few else largest)


def kinds_in(design: Design, wanted: Mapping[str, Kind | None]) -> dict[str, Kind | None]:
    """The wanted columns, each with the kind that it had in the rows so far."""
    extents = {name: design.extents[quoted(name)] for name in wanted}
    return {name: e.kind if e.finite else wanted[name] for name, e in extents.items()}


def batches_of(model: ModelSpec, source: Source, wanted: Wanted, arrays: Arrays) -> Iterator[Batch]:
    """The source's batches, with the arrays joined to them as columns."""
    arrays = {role: _in_order(given, source, wanted, role) for role, given in arrays.items()}
    if model.correlated and "sigma" in arrays:
        sds, correlation = _split_covariance(arrays["sigma"])
        batches = batches_of(
            replace(model, correlated=False), source, wanted, {**arrays, "sigma": sds}
        )
        yield replace(joined_batches(list(batches), wanted), correlation=correlation)
        return
    extra = {}
    for role, name in model.per_row.items():
        if role in arrays:
            extra[name] = convert(arrays[role], role, "number", row_place)
        elif name == array_name(role) and name in wanted and name not in source.names:
            raise InputError(f"The fit was given {role} as an array. Pass {role}= for these rows.")
    if unused := set(arrays) - set(model.per_row):
        raise InputError(f"The fit has no per-row {unused.pop()}, so these rows cannot have any.")
    start = 0
    computed = Computed.of(model, source.names)
    wanted = {name: kind for name, kind in wanted.items() if name not in extra}
    for batch in computed.added(source.batches(computed.inputs(wanted)), wanted):
        rows = slice(start, start + batch.size)
        start = rows.stop
        if all(start <= stored(column).shape[0] for column in extra.values()):
            added = {name: column[rows] for name, column in extra.items()}
            yield replace(batch, columns={**batch.columns, **added}) if extra else batch
    for name, column in extra.items():
        if (length := stored(column).shape[0]) != start:
            raise InputError(
                f"{name.rstrip('=')} has {length:,} values and the data have {start:,} rows. "
                "Give one for each row."
            )


def _in_order(given: Any, source: Source, wanted: Wanted, role: str) -> Any:
    if isinstance(source, Partitions) and hasattr(given, "iloc"):
        raise InputError(
            f"A series given as {role} cannot be matched with the rows of a Dask frame. Make it "
            "a column of the frame, and give its name."
        )
    return aligned(given, source.labels(wanted), role, square=True)


def _split_covariance(given: Any) -> tuple[Array, Array]:
    """The standard deviations and the factor of the correlation matrix."""
    matrix = np.asarray(dense(given), float)
    if matrix.ndim == 1:
        return matrix, np.eye(len(matrix))
    factor = check_covariance(matrix, "A sigma with two axes")
    return np.sqrt(matrix.diagonal()), factor


def read(
    model: ModelSpec,
    source: Source,
    arrays: Arrays,
    before: Design | None = None,
    knots: Knots | None = None,
) -> DataSummary:
    """The summary of a source, at any given `knots`, or in the terms of a design `before`."""
    wanted: Wanted = model.columns if before is None else kinds_in(before, model.columns)
    if isinstance(source, Partitions) and not arrays:
        if before is None or None in wanted.values():
            for first in islice(batches_of(model, source, wanted, {}), 1):
                model, wanted = settled(model, first), settled_by(wanted, first)
        computed = Computed.of(model, source.names)

        def over(work: Callable[[Iterator[Batch]], Any], join: Callable[[Any, Any], Any]) -> Any:
            return source.reduce(
                computed.inputs(wanted), partial(_on_computed, work, computed, wanted), join
            )

        room = model.kept_bytes / source.count
    else:

        def over(work: Callable[[Iterator[Batch]], Any], join: Callable[[Any, Any], Any]) -> Any:
            return work(batches_of(model, source, wanted, arrays))

        room = model.kept_bytes
    knots = before.knots if before else knots or {}
    if not (before or knots) and (variables := knotted(model)):
        if not source.repeatable:
            raise needs_range(variables[0], "this stream can be read only once")
        survey = over(partial(Survey.of, model), Survey.merged)
        knots = survey.knots(with_grouping(model, survey.sample[0]) if survey.sample else model)
    summary: DataSummary = over(partial(_summary, model, knots, before, room), DataSummary.merged)
    return replace(summary, files=source.files[:MOST_FILES]) if source.files else summary


def _on_computed(
    work: Callable[[Iterator[Batch]], Any],
    computed: Computed,
    wanted: Wanted,
    batches: Iterator[Batch],
) -> Any:
    return work(computed.added(batches, wanted))


def _summary(
    model: ModelSpec, knots: Knots, near: Design | None, room: float, batches: Iterator[Batch]
) -> DataSummary:
    """The summary of some batches, which keeps their rows if those fit in the room."""

    def summaries() -> Iterator[DataSummary]:
        size, own, last = 0, model, near
        for batch in batches:
            own = settled(own, batch)
            size += sum(map(bytes_in, batch.columns.values()))
            summary = summary_of(own, batch, knots, keep=size <= room or own.needs_rows, near=last)
            yield summary
            last = summary.design if summary.statistics.rows else last

    return fold_pairwise(summaries(), DataSummary.merged) or empty(model, knots)
