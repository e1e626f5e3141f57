"""The first rows settle what the noise models leave open: a series' clock, and what "auto" is."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import Batch, Labels, as_labels, kind_of, stored
from bayeslin.design.combining import check_noise
from bayeslin.design.rows import usable_rows
from bayeslin.design.spec import ModelSpec, is_category
from bayeslin.errors import InputError
from bayeslin.model.noise import AR1, Noise, NormalNoise, Spread, Student
from bayeslin.model.noise.auto import Auto
from bayeslin.model.noise.power import Power
from bayeslin.model.noise.scatter import Scatter
from bayeslin.model.noise.sums import conflict, summed
from bayeslin.names import quoted
from bayeslin.summary.clock import Cadence, Chain

_MOST_LEVELS = 12  # of a category whose spread "auto" tries
_FEWEST_TIMES = 8  # for even steps to be more than chance
_MOSTLY = 0.75
_SAME_STEP = 1.12  # a ratio of steps that counts as even, as months of 31 and 28 days do
_EVEN_ENOUGH = 1.3  # the longest step over the shortest, for "auto" to try a number as the clock


def with_noise(model: ModelSpec, batch: Batch) -> ModelSpec:
    """The model, with its clocks and "auto" settled if the batch has a usable row."""
    if not any(part == Auto() or _lacks_clock(part) for part in model.given_parts):
        return model
    batch = usable_rows(model, batch).batch
    if not batch.size:
        return model
    noises: list[Noise] = []
    for noise in model.noise:
        own = (_with_clock(p, model, batch) if _lacks_clock(p) else p for p in noise.parts)
        noises += _suitable(model, batch) if noise == Auto() else [summed(*own)]
    model = replace(model, noise=tuple(dict.fromkeys(noises)))
    check_noise(model)
    return model


def _lacks_clock(noise: Noise) -> bool:
    return isinstance(noise, AR1) and noise.time is None


def _of_kind(model: ModelSpec, batch: Batch, kind: str) -> list[str]:
    return [name for name in model.predictors if kind_of(batch.columns[name]) == kind]


def _codes(batch: Batch, name: str | None) -> Array | None:
    return None if name is None else as_labels(batch.columns[name]).codes


def _gaps(times: Array, series: Array | None, in_time: bool) -> Array:
    """Between the successive rows of each series, in the order of time or in their own."""
    previous = Chain.of(len(times), times if in_time else None, series).previous
    return (times - times[previous])[previous >= 0]


def _groupings(model: ModelSpec) -> list[str]:
    nodes = (model.model_space.variables[text] for text in model.model_space.groupings)
    return [node.columns[0] for node in nodes if len(node.columns) == 1]


def _numbers(model: ModelSpec, batch: Batch, names: list[str]) -> Iterator[tuple[str, Array]]:
    """Those of the predictors that are dates or numbers, or whose levels are whole numbers."""
    for name in names:
        if not isinstance(column := batch.columns[name], Labels):
            yield name, np.asarray(stored(column), float)
        elif name not in _groupings(model) and all(map(str.isdecimal, column.levels)):
            yield name, np.array(column.levels, float)[column.codes]


def _with_clock(noise: Noise, model: ModelSpec, batch: Batch) -> AR1:
    """The only date; or a number that starts afresh in each group; or else the rows' order."""
    assert isinstance(noise, AR1)
    groupings = _groupings(model)
    if len(dates := _of_kind(model, batch, "date")) == 1:
        choices: list[str | None] = [noise.by] if noise.by else [None, *groupings]
        return _untangled(batch, dates[0], choices) or replace(noise, time=dates[0])
    numbers = [*dates, *_of_kind(model, batch, "number")]
    for name, times in _numbers(model, batch, [*numbers, *_of_kind(model, batch, "category")]):
        for by in [noise.by] if noise.by else groupings:
            if (
                by != name
                and name in numbers
                and _starts_afresh(times, _codes(batch, by), noise.by is not None)
            ):
                return AR1(name, by)
        if name not in numbers and not noise.by and (np.diff(times) < 0).any():
            continue  # such levels may be names
        if name != noise.by and _is_out_of_order(times, _codes(batch, noise.by), model, batch):
            raise InputError(
                f"AR(1) noise takes the rows' order for time, but {name} looks like the clock, and "
                f'the rows do not follow it step by step. Use noise=AR1(time="{name}"), with '
                'by="name" if there are several series; or if the rows are in the order of time, '
                "noise=AR1(time=False)."
            )
    return replace(noise, time=False)


def _untangled(batch: Batch, time: str, choices: list[str | None]) -> AR1 | None:
    """AR1(time, by), for the first choice of `by` within whose levels no time repeats."""
    times = stored(batch.columns[time])
    fitting = (by for by in choices if by != time and _gaps(times, _codes(batch, by), True).all())
    return next((AR1(time, by) for by in fitting), None)


def _starts_afresh(times: Array, series: Array | None, is_named: bool) -> bool:
    """Whether each series rises through much the same times; in a run of rows, unless named."""
    assert series is not None
    count = np.count_nonzero(np.bincount(series))
    if 3 * count > len(times) or (not is_named and np.count_nonzero(np.diff(series)) >= count):
        return False
    rises = (_gaps(times, series, False) > 0).all()
    return bool(rises) and len(np.unique(times)) <= _MOSTLY * len(times)


def _is_out_of_order(times: Array, series: Array | None, model: ModelSpec, batch: Batch) -> bool:
    """Whether the values are in even steps, each as often as the next, and the rows are not so."""
    moves = np.diff(times) if series is None else _gaps(times, series, False)
    if not len(moves) or np.mean(moves > 0) > _MOSTLY:
        return False
    values, counts = np.unique(times, return_counts=True)
    steps, most = np.diff(values), int(counts.max())
    fewest = _FEWEST_TIMES if most == 1 else _FEWEST_TIMES - 3
    if len(values) < fewest or np.mean(counts == most) < _MOSTLY:
        return False
    if np.mean(steps < _SAME_STEP * steps.min()) < _MOSTLY:
        return False
    if most == 1 or series is not None:
        return True
    if (moves < 0).any():  # a few levels in a random order are an experiment's
        return len(values) > 3 * _FEWEST_TIMES
    # Each time has several rows. They are several series, or else the months of one year.
    response = usable_rows(model, batch).values[model.model_space.target.text]
    table = np.asarray(response, float)[np.repeat(counts == most, counts)].reshape(-1, most)
    table = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    lead = np.mean(table[1:] * table[:-1]) - np.mean(table[:, 1:] * table[:, :-1])
    return bool(lead > 2 * np.mean(table**2) / table.size**0.5)


def _suitable(model: ModelSpec, batch: Batch) -> list[Noise]:
    """The noise models that "auto" compares."""
    noises: list[Noise] = [NormalNoise(), Student()]
    if model.sigma is None:
        if model.has_true_zero:
            noises.append(Power())
        noises += map(Spread, _categories(model, batch))
    else:
        noises.append(Scatter())
    if len(dates := _of_kind(model, batch, "date")) == 1 and model.counts is None:
        names = _of_kind(model, batch, "category")
        noises += filter(None, [_untangled(batch, dates[0], [None, *names])])
    elif not dates and model.counts is None:
        noises += islice(_on_a_number(model, batch), 1)
    added = [part for parts in model.additions for part in parts]
    return [noise for noise in noises if not any(conflict(noise, part) for part in added)]


def _on_a_number(model: ModelSpec, batch: Batch) -> Iterator[AR1]:
    """For each number that starts afresh in each group, or that rises by even steps."""
    for name, times in _numbers(model, batch, _of_kind(model, batch, "number")):
        groupings = (by for by in _groupings(model) if by != name)
        yield from (
            AR1(name, by) for by in groupings if _starts_afresh(times, _codes(batch, by), False)
        )
        cadence = Cadence.of(times)
        if (
            cadence
            and cadence.size >= _FEWEST_TIMES
            and cadence.most < _EVEN_ENOUGH * cadence.least
        ):
            yield AR1(name)


def _categories(model: ModelSpec, batch: Batch) -> Iterator[str]:
    """The term for each category of a few levels, and for each number of two values."""
    as_category = {n.columns[0] for n in model.model_space.variables.values() if is_category(n)}
    for name in model.predictors:
        column, text = batch.columns[name], quoted(name)
        if kind_of(column) == "matrix":
            continue
        most = _MOST_LEVELS if kind_of(column) == "category" or name in as_category else 2
        if 2 <= len(np.unique(stored(column))) <= min(most, batch.size / 3):
            yield f"C({text})" if name in as_category and kind_of(column) != "category" else text
