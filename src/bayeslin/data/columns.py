"""The kinds of column, and a batch of them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from bayeslin.arrays import Array, is_sparse, numbered
from bayeslin.errors import InputError

Kind: TypeAlias = Literal["number", "date", "category", "matrix"]
Request: TypeAlias = Kind | Literal["key"] | None
"""The kind that a column must have; or None, as it comes; or "key", as it comes but exactly."""
Column: TypeAlias = Any  # a 1-D or 2-D numeric array, a sparse matrix, Labels or Dates
_LARGEST_SINGLE = 1e38  # just short of where single precision overflows


@dataclass(frozen=True)
class Labels:
    """A category: `levels[codes]`, with -1 for missing. `declared` levels keep their order.

    Others are to be sorted, unless they are known to be distinct and `in_order` already.
    """

    codes: Array
    levels: tuple[str, ...]
    declared: bool = False
    in_order: bool = field(default=False, compare=False)

    def __getitem__(self, rows: Array | slice) -> "Labels":
        return replace(self, codes=self.codes[rows])

    def copy(self) -> "Labels":
        """The same labels in memory of their own."""
        return replace(self, codes=self.codes.copy())

    def coded_as(self, levels: Iterable[str], absent: int = -1) -> Array:
        """Codes into other levels: -1 where missing, `absent` where the level is not there."""
        if levels is self.levels:
            return self.codes
        place = {level: code for code, level in enumerate(levels)}
        recode = np.array([*(place.get(level, absent) for level in self.levels), -1], np.int32)
        return np.asarray(recode[self.codes])


@dataclass(frozen=True)
class Dates:
    """Moments in days from 1970-01-01 UTC, with NaN for missing.

    `zone` is the one that they were given in. If it is "", they had none and are taken as UTC.
    """

    days: Array
    zone: str = "UTC"

    def __getitem__(self, rows: Array | slice) -> "Dates":
        return Dates(self.days[rows], self.zone)

    def copy(self) -> "Dates":
        """The same dates in memory of their own."""
        return Dates(self.days.copy(), self.zone)


SECONDS_A_DAY = 86_400
LONG_INTEGER = 2**53  # from here on, two whole numbers can be the same float
SEVERAL_ZONES = "several zones"
MISSING = "(missing)"  # the level that stands for gaps, where one is asked for


def common_zone(first: str, second: str) -> str | None:
    """The zone of two sets of moments together; None if only one has a zone and it matters."""
    if first == second or {first, second} == {"", "UTC"}:
        return first or second
    return SEVERAL_ZONES if first and second else None


def check_unit(name: str, earlier: str, later: str) -> None:
    """Refuse numbers that were written with one unit and are now written with another."""
    if earlier and later and earlier != later:
        raise InputError(
            f"{name} was written in {earlier!r}, and is now in {later!r}. Give it one unit."
        )


class Remark(NamedTuple):
    """Something to tell the user of how a file was read. `kind` is that of its note."""

    kind: str
    text: str


def row_place(row: int, first: int = 0, where: str = "") -> str:
    """A row as messages name it, in a batch that has `first` rows before it in some file."""
    return f"row {first + row + 1}" + (f" of {where}" if where else "")


@dataclass(frozen=True)
class Batch:
    """Columns of one length. `place` names a row for the user: "line 12 of run.csv".

    If the rows came with a full covariance, their errors' `correlation` is RᵀR for this upper R.
    `headings` name the columns of any matrix that came as a frame, and `units` are those that were
    written beside numbers. `written` has all of a file's cells in these rows, if asked for.
    """

    columns: Mapping[str, Column]
    size: int
    place: Callable[[int], str] = field(default=row_place)
    correlation: Array | None = None
    headings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    remarks: tuple[Remark, ...] = ()
    written: Mapping[str, list[str]] | None = None


def kind_of(column: Column) -> Kind:
    """Which of the four kinds a column is."""
    if isinstance(column, Labels):
        return "category"
    if isinstance(column, Dates):
        return "date"
    return "matrix" if column.ndim == 2 else "number"


def stored(column: Column) -> Any:
    """The array behind a column: codes, days, or the column itself."""
    if isinstance(column, Labels):
        return column.codes
    return column.days if isinstance(column, Dates) else column


def has_values(column: Column) -> bool:
    """Whether any row of the column is not missing."""
    if isinstance(column, Labels):
        return bool((column.codes >= 0).any())
    return stored(column).ndim == 2 or not np.isnan(stored(column)).all()


def bytes_in(column: Column) -> int:
    """The memory that a copy of the column would take."""
    return int(column.nnz * 12 if is_sparse(column) else stored(column).nbytes)


def label_of(value: object) -> str:
    """A value as a level, so that 2, 2.0 and "2" are one level, as is 0.1 in any precision."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, float) and abs(value) < _LARGEST_SINGLE:
        single = np.float32(value)
        if float(single) == value and len(str(value)) > 15:  # as 0.1 is, once it has been widened
            return str(single)
    return value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else str(value)


def relabelled(codes: Array, values: Labels, declared: bool) -> Labels:
    """Codes into some values, which may repeat or be missing, as codes into their labels."""
    labels = [values.levels[code] if code >= 0 else None for code in values.codes.tolist()]
    levels = tuple(dict.fromkeys(label for label in labels if label is not None))
    if len(levels) < len(labels):
        codes = np.append(values.coded_as(levels), -1)[codes]
    return Labels(codes, levels, declared)


def as_labels(column: Column) -> Labels:
    """A column read as a category, whatever it held."""
    if isinstance(column, Labels):
        return column
    values = stored(column)
    if values.dtype.kind == "i":
        distinct, codes = numbered(values)
        return Labels(codes, tuple(map(str, distinct.tolist())), in_order=True)
    distinct = np.unique(values)
    distinct = distinct[distinct == distinct]
    codes = np.where(values == values, np.searchsorted(distinct, values), -1)
    name = date_text if isinstance(column, Dates) else label_of
    return Labels(codes, tuple(name(value) for value in distinct))


def combined(columns: list[Labels]) -> Labels:
    """The combinations that occur, labelled a:b. A label that has a colon is put in brackets."""
    if len(columns) == 1:
        return columns[0]
    codes = np.zeros(len(columns[0].codes), np.int64)
    for column in columns:
        pairs = codes * (len(column.levels) + 1) + column.codes + 1
        _, first, codes = np.unique(pairs, return_index=True, return_inverse=True)
    spelt = ([*map(_bracketed, each.levels), ""] for each in columns)
    parts = (
        np.array(names, object)[c.codes[first]] for names, c in zip(spelt, columns, strict=True)
    )
    missing = np.logical_or.reduce([column.codes < 0 for column in columns])
    return Labels(np.where(missing, -1, codes), tuple(map(":".join, zip(*parts, strict=True))))


def _bracketed(level: str) -> str:
    return f"({level})" if ":" in level else level


def separated(labels: Iterable[str], levels: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """The labels of `combined` as a level of each column, given the columns' levels."""
    spelt = [{_bracketed(level): level for level in own} for own in levels]

    def parts(label: str, known: list[dict[str, str]]) -> tuple[str, ...]:
        if len(known) == 1:
            return (known[0][label],) if label in known[0] else ()
        for cut in (place for place, mark in enumerate(label) if mark == ":"):
            if label[:cut] in known[0] and (rest := parts(label[cut + 1 :], known[1:])):
                return known[0][label[:cut]], *rest
        return ()

    return [parts(label, spelt) for label in labels]


def date_text(days: float) -> str:
    """Days from 1970-01-01 in ISO form, with the time of day only if there is one."""
    moment = np.datetime64(round(days * (1000 * SECONDS_A_DAY)), "ms")
    return str(np.datetime_as_string(moment, unit="auto"))


def sorted_levels(levels: Iterable[str]) -> tuple[str, ...]:
    """Levels in numerical order if all are numbers, else in alphabetical order."""
    if MISSING in (names := sorted(levels)):
        return *sorted_levels(name for name in names if name != MISSING), MISSING
    try:
        return tuple(sorted(names, key=lambda name: int(name) if name.isdecimal() else float(name)))
    except ValueError:
        return tuple(names)


def joined(columns: list[Column]) -> Column:
    """Columns of one kind, end to end."""
    if len(columns) == 1:
        return columns[0]
    filled = [column for column in columns if has_values(column)] or columns[:1]
    if any(isinstance(column, Labels) for column in filled):  # gaps have no kind of their own
        declared = all(getattr(column, "declared", False) for column in filled)
        columns = [as_labels(column) for column in columns]
        levels = tuple(dict.fromkeys(level for column in columns for level in column.levels))
        codes = np.concatenate([column.coded_as(levels) for column in columns])
        return Labels(codes, levels, declared)
    if isinstance(filled[0], Dates):
        zone = shared_zone(column.zone for column in filled)
        return Dates(np.concatenate([stored(column) for column in columns]), zone)
    if any(map(is_sparse, columns)):
        from scipy import sparse

        return sparse.vstack([sparse.csr_array(column) for column in columns], format="csr")
    return np.concatenate(columns)


def shared_zone(zones: Iterable[str]) -> str:
    """The one zone that is named among these; "" if none is, or else `SEVERAL_ZONES`."""
    named = set(zones) - {""}
    return SEVERAL_ZONES if len(named) > 1 else "".join(named)


def _place_among(places: list[Callable[[int], str]], starts: Array, row: int) -> str:
    which = int(np.searchsorted(starts, row, "right")) - 1
    return places[which](row - int(starts[which]))


def joined_batches(batches: list[Batch], names: Iterable[str]) -> Batch:
    """Some columns of consecutive batches, as one batch."""
    remarks = tuple(remark for batch in batches for remark in batch.remarks)
    if not (batches := [batch for batch in batches if batch.size] or batches[:1]):
        return Batch(dict.fromkeys(names, np.empty(0)), 0)
    columns = {name: joined([batch.columns[name] for batch in batches]) for name in names}
    units: dict[str, str] = {}
    for name, unit in (pair for batch in batches for pair in batch.units.items()):
        check_unit(name, units.setdefault(name, unit), unit)
    starts = np.cumsum([0, *(batch.size for batch in batches)])
    place = partial(_place_among, [batch.place for batch in batches], starts)
    correlation = batches[0].correlation
    if correlation is not None and len(batches) > 1:
        from scipy.linalg import block_diag

        correlation = block_diag(*(batch.correlation for batch in batches))
    return Batch(
        columns,
        size=int(starts[-1]),
        place=place,
        correlation=correlation,
        headings=batches[0].headings,
        units=units,
        remarks=remarks,
    )
