"""A batch becomes rows that are fit to use: complete, finite and of positive weight."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin.arrays import Array, dense, is_sparse
from bayeslin.data.columns import (
    MISSING,
    Batch,
    Column,
    Dates,
    Labels,
    as_labels,
    combined,
    row_place,
    stored,
)
from bayeslin.data.convert import convert
from bayeslin.data.text import interpret
from bayeslin.design.calendar import labels_of_part, part_of
from bayeslin.design.conforming import in_zone
from bayeslin.design.extent import Extent, measure
from bayeslin.design.spec import ModelSpec, is_calendar, is_category
from bayeslin.errors import InputError
from bayeslin.formula.expressions import Against, Functions, PartOf, evaluate
from bayeslin.formula.tree import Node
from bayeslin.names import quoted
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.parallel import in_threads

_LIKE_A_DATE = re.compile(r"(19|2[01])\d\d(\d{4})?|\d+( ?[-/] ?\d+){1,2}")
LARGEST = 1e150  # beyond this, squares overflow


@dataclass(frozen=True)
class Rows:
    """The usable rows of a batch.

    `values` and `extents` hold each column and each variable by its text in a formula.
    `positions` are the rows' places in the batch, or None if all are here. `missing` counts
    the gaps in each column, which cost `incomplete` rows between them.
    """

    batch: Batch
    values: Mapping[str, Column]
    extents: Mapping[str, Extent]
    precision: Array | None = None
    counts: Array | None = None
    positions: Array | None = None
    missing: Counter[str] = field(default_factory=Counter)
    incomplete: int = 0
    excluded: int = 0  # by where=

    @property
    def size(self) -> int:
        """The number of rows."""
        return self.batch.size

    @property
    def weights(self) -> Array | None:
        """Each row's precision times its count."""
        if self.precision is None or self.counts is None:
            return self.counts if self.precision is None else self.precision
        return np.asarray(self.precision * self.counts)


def usable_rows(model: ModelSpec, batch: Batch, sampled: Collection[str] = ()) -> Rows:
    """Drop rows that are incomplete or have no weight, and refuse those that are wrong.

    The `sampled` columns are judged by a few of their rows, and the caller must check the rest.
    """
    if not batch.size:
        return Rows(batch, {}, {})
    if model.where and (is_out := np.asarray(batch.columns[model.where]) == 0).any():
        within = np.flatnonzero(~is_out)
        rows = usable_rows(model, taken(batch, within))
        used = within if rows.positions is None else within[rows.positions]
        return replace(rows, positions=used, excluded=int(is_out.sum()))
    batch = with_missing_levels(model, batch)
    extents = _measured(batch, sampled)
    gaps = {name: gaps_in(batch.columns[name]) for name in extents if not extents[name].finite}
    dropped = np.logical_or.reduce(list(gaps.values())) if gaps else None
    incomplete = 0 if dropped is None else int(dropped.sum())
    for role, name in model.per_row.items():
        if extents[name].kind != "number" or not extents[name].low > 1 / LARGEST:
            weightless = check_positive(batch, role, name)
            dropped = weightless if dropped is None else dropped | weightless
    for name in model.x_sds.values():
        check_positive(batch, "x_sigma", name)
    missing = Counter({name: int(gap.sum()) for name, gap in gaps.items()})
    positions = np.flatnonzero(~dropped) if dropped is not None and dropped.any() else None
    if positions is not None:
        batch = taken(batch, positions)
        if not batch.size:
            return Rows(batch, {}, {}, positions=positions, missing=+missing, incomplete=incomplete)
        extents = _measured(batch, ())
    model_space = model.model_space
    nodes = [*model.variables.values(), model_space.response, model_space.target]
    values = values_of(nodes, batch, model.functions)
    by_text = {quoted(name): extent for name, extent in extents.items()}
    for name in batch.headings.keys() & extents.keys():
        by_text[quoted(name)] = replace(extents[name], headings=batch.headings[name])
    for name in batch.units.keys() & extents.keys():
        by_text[quoted(name)] = replace(extents[name], unit=batch.units[name])
    for text, column in values.items():
        if text not in by_text:
            by_text[text] = measure(column)
        check_finite(text, column, by_text[text], batch)
    per_row = {role: np.asarray(batch.columns[name], float) for role, name in model.per_row.items()}
    precision = per_row["sigma"] ** -2.0 if "sigma" in per_row else per_row.get("weights")
    return Rows(
        batch,
        values,
        by_text,
        precision=precision,
        counts=per_row.get("counts"),
        positions=positions,
        missing=+missing,
        incomplete=incomplete,
    )


def with_missing_levels(model: ModelSpec, batch: Batch) -> Batch:
    """The batch, with a level for the gaps in each category that asks for one."""
    filled = {}
    for name in model.filled & batch.columns.keys():
        column = as_labels(batch.columns[name])
        if (column.codes < 0).any():
            levels = tuple(dict.fromkeys([*column.levels, MISSING]))
            codes = np.where(column.codes < 0, levels.index(MISSING), column.codes)
            filled[name] = Labels(codes, levels, column.declared)
    return replace(batch, columns={**batch.columns, **filled}) if filled else batch


def _measured(batch: Batch, sampled: Collection[str]) -> dict[str, Extent]:
    step = batch.size // 256 + 1
    columns = [c[::step] if name in sampled else c for name, c in batch.columns.items()]
    many = batch.size > 100_000 and len(columns) > 8
    extents = in_threads(measure, columns) if many else map(measure, columns)
    return dict(zip(batch.columns, extents, strict=True))


def taken(batch: Batch, positions: Array) -> Batch:
    """Some rows of a batch, each still named by its old place."""
    columns = {name: column[positions] for name, column in batch.columns.items()}
    correlation = None if batch.correlation is None else qr_factor(batch.correlation[:, positions])
    place = partial(_place_of, batch.place, positions)
    return replace(
        batch, columns=columns, size=len(positions), place=place, correlation=correlation
    )


def _place_of(place: Callable[[int], str], positions: Array, row: int) -> str:
    return place(int(positions[row]))


def gaps_in(column: Column) -> Array:
    """Which rows of a column are missing."""
    if isinstance(column, Labels):
        return column.codes < 0
    return _rows_where(np.isnan, stored(column))


def _rows_where(test: Callable[[Array], Array], values: Column) -> Array:
    if is_sparse(values):
        hits = np.searchsorted(values.indptr, np.flatnonzero(test(values.data)), "right") - 1
        return np.bincount(hits, minlength=values.shape[0]) > 0
    found = test(values)
    return np.asarray(found if found.ndim == 1 else found.any(axis=1))


def check_positive(batch: Batch, role: str, name: str) -> Array:
    """Refuse a sigma, weight or count below zero, and give the rows where it is zero."""
    values = batch.columns[name]
    if not isinstance(values, np.ndarray) or values.ndim != 1:
        raise InputError(f"{role} needs one number for each row, and {name!r} holds other things.")
    wrong = values < 1 / LARGEST if role == "sigma" else values < 0
    if wrong.any():
        row = int(wrong.argmax())
        rule = "positive" if role == "sigma" else "zero or more"
        raise InputError(
            f"In {batch.place(row)}, {name.rstrip('=')!r} is {values[row]:g}, and {role} must be "
            f"{rule}. Correct it, or make it missing to leave the row out."
        )
    return np.asarray(values == 0)


def _less_text(batch: Batch, asked: Against) -> Array:
    """A column less a date; or zero where it has a level, and one where it has another."""
    if isinstance(column := batch.columns[asked.name], Dates):
        moment = convert([asked.text], f"{asked.name}'s limit", "date", row_place)
        return column.days - in_zone(moment, column.zone, asked.name).days
    if asked.is_ordered:
        raise InputError(
            f'{asked.name} holds no dates, so it has no order against "{asked.text}". Compare a '
            "level with == or !=, and write a number without quotes."
        )
    codes = as_labels(column).coded_as([asked.text], absent=1)
    return np.where(codes < 0, np.nan, codes)


def numbers_in(batch: Batch, name: str | Against | PartOf) -> Array:
    """A column as floats, for arithmetic."""
    if isinstance(name, Against):
        return _less_text(batch, name)
    if isinstance(name, PartOf):
        return part_of(batch.columns[name.name], *name)
    column = batch.columns[name]
    if isinstance(column, Labels):
        column = interpret(column, name, "number", batch.place)
    return np.asarray(dense(stored(column)), float)


def values_of(nodes: Iterable[Node], batch: Batch, functions: Functions) -> dict[str, Column]:
    """The batch's columns and the values of the nodes, by text."""
    values = {quoted(name): column for name, column in batch.columns.items()}
    for node in nodes:
        if node.text in values:
            continue
        if node.text in batch.columns and is_calendar(node, functions):  # as a grid may give it
            values[node.text] = batch.columns[node.text]
        elif is_calendar(node, functions):
            values[node.text] = labels_of_part(
                batch.columns[node.columns[0]], node.columns[0], node.value
            )
        elif is_category(node):
            columns = [batch.columns[name] for name in node.columns]
            if any(stored(column).ndim == 2 for column in columns):
                raise InputError(f"{node.text} needs one column, and this is a matrix.")
            values[node.text] = combined([as_labels(column) for column in columns])
        else:
            values[node.text] = evaluated(node, batch, functions)
    return values


def evaluated(node: Node, batch: Batch, functions: Functions) -> Any:
    """An expression at the rows. Dates count in days, so 2024-01-15 must not be read as a sum."""
    for each in node.walk() if node.parts else ():
        sides = {part.text for part in each.parts if each.kind == "compare"}
        if any(map(_LIKE_A_DATE.fullmatch, sides)) and any(
            isinstance(batch.columns.get(part.value), Dates)
            for part in each.parts
            if part.kind == "name"
        ):
            raise InputError(f'In {each.text}, put the date in quotes, as in "2024-01-15".')
    with np.errstate(all="ignore"):
        return evaluate(node, partial(numbers_in, batch), functions)


def check_sizes(extents: Mapping[str, Extent]) -> None:
    """Refuse a variable whose squares all underflow. Only all the rows together can show that."""
    for text, extent in extents.items():
        sizes = np.maximum(-extent.low, extent.high)
        if ((sizes > 0) & (sizes < 1 / LARGEST)).any():
            raise InputError(
                f"The values of {text.strip('`=')} are all below {1 / LARGEST:g} in size, too "
                "small to square. Change its units."
            )


def check_finite(text: str, column: Column, extent: Extent, batch: Batch) -> None:
    """Refuse a variable that is infinite, undefined or too large to square."""
    if extent.kind == "matrix":
        if (np.maximum(-extent.low, extent.high) < LARGEST).all():
            return
    elif -LARGEST < extent.low <= extent.high < LARGEST:
        return
    values = stored(column)
    row = int(_rows_where(lambda v: ~(np.abs(v, dtype=float) < LARGEST), values).argmax())
    cells = dense(values[[row]]).ravel()
    value = cells[np.argmin(np.abs(cells, dtype=float) < LARGEST)]
    found = "undefined" if np.isnan(value) else "infinite" if np.isinf(value) else f"{value:g}"
    inputs = [
        f"{name} = {column[row]:g}"
        for name, column in batch.columns.items()
        if name in text != quoted(name) and getattr(column, "ndim", 0) == 1
    ]
    raise InputError(
        f"In {batch.place(row)}, {text.strip('`=')} is {found}"
        f"{' (' + ', '.join(inputs) + ')' if inputs else ''}. Values must be finite and below "
        f"{LARGEST:g} in size. Correct it, or make it missing to leave the row out."
    )
