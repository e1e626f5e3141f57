"""The pipeline for many fits of one model."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin.api import Fit
from bayeslin.arrays import Array, dense
from bayeslin.data.columns import (
    Batch,
    Labels,
    date_text,
    joined_batches,
    kind_of,
    sorted_levels,
    stored,
)
from bayeslin.data.source import Ready, Wanted
from bayeslin.data.sources import open_source
from bayeslin.design.options import model_of
from bayeslin.design.rows import gaps_in, taken, usable_rows
from bayeslin.design.spec import ModelSpec
from bayeslin.errors import InputError, listed
from bayeslin.fitting import fit_source
from bayeslin.many import Fits
from bayeslin.reading.fold import batches_of, with_others
from bayeslin.results.batched import BatchedTables, batched_tables, can_batch
from bayeslin.results.rebatching import batched_groups


def fit_many(
    formula: str | Sequence[str], data: Any, by: str | Sequence[str] | None = None, **options: Any
) -> Fits:
    """Fit each group of rows, or without `by`, each column of a matrix response.

    `by` names one column or several. The other options are those of `fit`. The result maps each
    key to the `Fit` of its rows alone, and holds a copy of the columns used.
    """
    model, arrays = model_of(formula, **options)
    names = _names(by)
    source = open_source(data, model.named + tuple(names))
    model = with_others(model, source, names)
    wanted: Wanted = {**dict.fromkeys(names, "key"), **model.columns}
    batch = joined_batches(list(batches_of(model, source, wanted, arrays)), wanted)
    batch = replace(batch, columns={name: column.copy() for name, column in batch.columns.items()})
    if not batch.size:
        raise InputError("The data have no rows, so there is nothing to fit. Check their source.")
    matrices = [
        name
        for name in model.model_space.response.columns
        if kind_of(batch.columns[name]) == "matrix"
    ]
    if bool(matrices) == bool(names):
        raise InputError(
            "fit_many takes either by=, or a response that is a matrix. Give one of them."
        )
    return _by_response(model, batch, matrices) if matrices else _by_group(model, batch, names)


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
    each = [_keys(batch, name) for name in names]
    distinct, codes = np.unique(
        np.ravel_multi_index([c for _, c in each], [len(k) for k, _ in each]), return_inverse=True
    )
    indices = np.unravel_index(distinct, [len(keys) for keys, _ in each])
    tuples = list(
        zip(
            *([keys[p] for p in own] for (keys, _), own in zip(each, indices, strict=True)),
            strict=True,
        )
    )
    order = np.argsort(codes, kind="stable")
    starts = np.searchsorted(codes[order], np.arange(len(tuples) + 1))
    make = partial(_fit_group, model, batch, order, starts)
    keys: list[Hashable] = [key if len(names) > 1 else key[0] for key in tuples]
    return Fits(keys, names, make, _batched(model, batch, codes, len(keys)))


def _keys(batch: Batch, name: str) -> tuple[list[Hashable], Array]:
    """A column's distinct values, and each row's place among them. Gaps are the key None."""
    column = batch.columns[name]
    if kind_of(column) == "matrix":
        raise InputError(f"by= takes plain columns, and {name!r} is a matrix.")
    gaps = gaps_in(column)
    keys: list[Hashable]
    if isinstance(column, Labels):
        levels = column.levels if column.declared else sorted_levels(set(column.levels))
        keys, codes = list(levels), column.coded_as(levels)
        keys = [level == "True" for level in levels] if set(levels) <= {"False", "True"} else keys
        if all(re.fullmatch("-?[1-9][0-9]*|0", level) for level in levels) and any(
            abs(int(level)) >= 2**53 for level in levels
        ):
            keys = list(map(int, levels))  # they came as labels because floats would merge them
    else:
        values, codes = np.unique(stored(column), return_inverse=True)
        keys = [
            date_text(v) if kind_of(column) == "date" else int(v) if v % 1 == 0 else v
            for v in values[values == values].tolist()
        ]
    return [*keys, None], np.where(gaps, len(keys), codes)


def _fit_response(model: ModelSpec, batch: Batch, responses: dict[str, Array], index: int) -> Fit:
    own = {name: matrix[:, index] for name, matrix in responses.items()}
    return fit_source(model, Ready(replace(batch, columns={**batch.columns, **own})), {})


def _fit_group(model: ModelSpec, batch: Batch, order: Array, starts: Array, index: int) -> Fit:
    return fit_source(model, Ready(taken(batch, order[starts[index] : starts[index + 1]])), {})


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
