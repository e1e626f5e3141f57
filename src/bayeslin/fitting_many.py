"""The pipeline for many fits of one model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin.api import Fit
from bayeslin.arrays import Array, dense
from bayeslin.data.arrow import ArrowStream
from bayeslin.data.columns import Batch, joined_batches, kind_of
from bayeslin.data.keys import grouped, keys_of
from bayeslin.data.source import Ready, Source, Wanted
from bayeslin.data.sources import InMemory, open_source
from bayeslin.data.spill import Spill, Streamed, take
from bayeslin.design.options import model_of
from bayeslin.design.rows import taken, usable_rows
from bayeslin.design.spec import ModelSpec
from bayeslin.errors import InputError, listed
from bayeslin.fitting import fit_source
from bayeslin.many import Fits
from bayeslin.progress import progress
from bayeslin.reading.fold import batches_of, with_others
from bayeslin.results.batched import BatchedTables, batched_tables, can_batch
from bayeslin.results.rebatching import batched_groups

BUDGET = 2**26  # the bytes of rows that stay in memory
_RUNS, _PARTS = 4, 8  # to a budget: sorting rows takes a few copies of them, and batching many


def fit_many(
    formula: str | Sequence[str], data: Any, by: str | Sequence[str] | None = None, **options: Any
) -> Fits:
    """Fit each group of rows, or without `by`, each column of a matrix response.

    `by` names one column or several. The other options are those of `fit`. The result maps each
    key to the `Fit` of its rows alone, and holds a copy of the columns used. With `by`, that
    copy is in a temporary file if it is over 64 MB and the data were not in memory already.
    """
    model, arrays = model_of(formula, **options)
    names = _names(by)
    source = open_source(data, model.named + tuple(names))
    model = with_others(model, source, names)
    wanted: Wanted = {**dict.fromkeys(names, "key"), **model.columns}
    batches = batches_of(model, source, wanted, arrays)
    may_spill = names and not model.correlated and not _is_in_memory(source)
    held, is_more = take(batches, BUDGET if may_spill else math.inf)
    if not any(batch.size for batch in held):
        raise InputError("The data have no rows, so there is nothing to fit. Check their source.")
    matrices = [
        name
        for name in model.model_space.response.columns
        if any(kind_of(batch.columns[name]) == "matrix" for batch in held)
    ]
    if bool(matrices) == bool(names):
        raise InputError(
            "fit_many takes either by=, or a response that is a matrix. Give one of them."
        )
    if is_more:
        spill = Spill(_resumed(held, batches), names, model.columns, BUDGET // _RUNS)
        return _by_spilled_group(model, spill, names)
    batch = joined_batches(held, wanted)
    held.clear()
    batch = replace(batch, columns={name: column.copy() for name, column in batch.columns.items()})
    return _by_response(model, batch, matrices) if matrices else _by_group(model, batch, names)


def _is_in_memory(source: Source) -> bool:
    return isinstance(source, InMemory) or (isinstance(source, ArrowStream) and source.repeatable)


def _resumed(held: list[Batch], rest: Iterator[Batch]) -> Iterator[Batch]:
    """All the batches, letting go of each that was held."""
    while held:
        yield held.pop(0)
    yield from rest


def _names(by: Any) -> list[str]:
    names = [] if by is None else list(by) if np.iterable(by) and not isinstance(by, str) else [by]
    if hasattr(by, "iloc") or not all(isinstance(name, str) for name in names):
        raise InputError("by= takes a column's name, or a list of names. Put the keys in the data.")
    return list(dict.fromkeys(names))


def _by_response(model: ModelSpec, batch: Batch, matrices: list[str]) -> Fits:
    responses = {name: dense(batch.columns[name]) for name in matrices}
    count = responses[matrices[0]].shape[1]
    if any(matrix.shape[1] != count for matrix in responses.values()):
        widths = listed(f"{name!r} has {matrix.shape[1]:,}" for name, matrix in responses.items())
        raise InputError(f"The response's matrices differ in columns: {widths}. Make them alike.")
    make = partial(_fit_response, model, batch, responses)
    # A gap in one response must cost the others no rows, so those with gaps are fitted apart.
    with np.errstate(invalid="ignore", over="ignore"):
        totals = sum(matrix.sum(axis=0) for matrix in responses.values())
    whole = np.flatnonzero(np.isfinite(totals))
    complete = {
        name: matrix if len(whole) == count else matrix[:, whole]
        for name, matrix in responses.items()
    }
    found = _batched(model, replace(batch, columns={**batch.columns, **complete}), None, len(whole))
    return Fits(
        range(count),
        ["response"],
        make,
        [replace(each, indices=whole[each.indices]) for each in found],
    )


def _by_group(model: ModelSpec, batch: Batch, names: list[str]) -> Fits:
    codes, distinct = grouped({name: batch.columns[name] for name in names})
    keys = keys_of(distinct)
    order = np.argsort(codes, kind="stable")
    starts = np.searchsorted(codes[order], np.arange(len(keys) + 1))
    make = partial(_fit_group, model, batch, order, starts)
    return Fits(keys, names, make, _batched(model, batch, codes, len(keys)))


def _by_spilled_group(model: ModelSpec, spill: Spill, names: list[str]) -> Fits:
    parts = spill.parts(BUDGET // _PARTS) if can_batch(model) else []
    tables = []
    try:
        with progress("Fitting", len(parts)) as advance:
            for part in parts:
                for each in _batched(model, *spill.rows(part), len(part)):
                    tables.append(replace(each, indices=each.indices + part.start))
                advance(1)
    except BaseException:
        spill.close()
        raise
    make = partial(_fit_spilled, model, spill)
    return Fits(keys_of(spill.keys), names, make, tables, keeps_fits=False)


def _fit_response(model: ModelSpec, batch: Batch, responses: dict[str, Array], index: int) -> Fit:
    own = {name: matrix[:, index] for name, matrix in responses.items()}
    return fit_source(model, Ready(replace(batch, columns={**batch.columns, **own})), {})


def _fit_group(model: ModelSpec, batch: Batch, order: Array, starts: Array, index: int) -> Fit:
    return fit_source(model, Ready(taken(batch, order[starts[index] : starts[index + 1]])), {})


def _fit_spilled(model: ModelSpec, spill: Spill, index: int) -> Fit:
    if spill.sizes[index] > BUDGET and not model.needs_rows:
        return fit_source(model, Streamed(spill, index, model.columns), {})
    return fit_source(model, Ready(spill.rows(range(index, index + 1))[0]), {})


def _batched(
    model: ModelSpec, batch: Batch, codes: Array | None, count: int
) -> list[BatchedTables]:
    if not can_batch(model) or not count:
        return []
    try:
        rows = usable_rows(
            model, replace(batch, columns={name: batch.columns[name] for name in model.columns})
        )
        if not rows.size:
            return []
        if codes is None:
            found = batched_tables(model, rows, None, count)
            return [found] if found else []
        codes = codes if rows.positions is None else codes[rows.positions]
        return list(batched_groups(model, rows, codes, count))
    except InputError:  # a fault in one key's rows must stop no other
        return []
