"""All that a fit remembers of its rows, and how two such memories become one."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from bayeslin.arrays import Array, Matrix
from bayeslin.data.columns import Batch, Labels, bytes_in, joined_batches, row_place, stored
from bayeslin.design.design import Design, Knots
from bayeslin.design.extent import Extent, limits
from bayeslin.design.maps import between
from bayeslin.design.model import Model
from bayeslin.design.rows import LARGEST, Rows, usable_rows
from bayeslin.design.sparse import is_mostly_zeros, sparse_rows
from bayeslin.errors import InputError
from bayeslin.inference.groups import Grouping
from bayeslin.inference.summary import Summary, summarise
from bayeslin.names import quoted


@dataclass(frozen=True)
class Kept:
    """A copy of some usable rows, with the place of each among all the rows read."""

    batch: Batch
    positions: Array | None
    offset: int = 0


@dataclass(frozen=True)
class Digest:
    """A design and the summary of the rows in it.

    Of the rows `read`, some were `incomplete`, with gaps in the columns that `missing` counts.
    `kept` is None once the rows would take more than 32 MB.
    """

    design: Design
    summary: Summary
    read: int = 0
    incomplete: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    kept: tuple[Kept, ...] | None = ()
    kept_bytes: int = 0

    @property
    def model(self) -> Model:
        """What was asked for."""
        return self.design.model

    def summary_in(self, design: Design) -> Summary:
        """The summary of these rows in another design's columns."""
        if self.design.matches(design):
            return self.summary
        summary = self.summary.mapped(between(self.design, design))
        if summary.tops is None or design.plan.by_group is None:
            return summary.ungrouped()
        old, new = (
            each.extents[str(design.model.grouping)].levels for each in (self.design, design)
        )
        if old == new:
            return summary
        tops = np.zeros((len(new), *summary.tops.shape[1:]))
        tops[Labels(np.arange(len(old)), old).coded_as(new)] = summary.tops
        return replace(summary, tops=tops)

    def narrowed(self, model: Model) -> "Digest":
        """The digest of the same rows for a model that needs no other columns."""
        if not self.summary.rows:
            return replace(empty(model, self.design.knots), read=self.read)
        texts = (*map(quoted, model.columns), *model.family.variables, model.family.response.text)
        design = Design(
            model, {text: self.design.extents[text] for text in texts}, self.design.knots
        )
        return replace(
            self, design=design, summary=self.summary_in(design).triangular(design.plan.by_group)
        )

    def merged(self, later: "Digest") -> "Digest":
        """The digest of these rows followed by the later ones."""
        if self.summary.rows and later.summary.rows:
            fading = (self.model.discount or 1.0) ** later.summary.rows
            share = later.summary.weight / (fading * self.summary.weight + later.summary.weight)
            extents = {
                text: _union(text, extent, later.design.extents[text], share)
                for text, extent in self.design.extents.items()
            }
            design = Design(self.model, extents, self.design.knots)
            summary = (
                self.summary_in(design)
                .faded(fading)
                .stacked(later.summary_in(design), design.plan.by_group)
            )
        else:
            chosen = later if later.summary.rows else self
            design, summary = chosen.design, chosen.summary
        size = self.kept_bytes + later.kept_bytes
        kept = None
        if self.kept is not None and later.kept is not None and size <= self.model.kept_bytes:
            kept = (*self.kept, *(replace(k, offset=k.offset + self.read) for k in later.kept))
            kept = (joined_kept(kept, design.model),) if len(kept) > 256 else kept
        counts = self.read + later.read, self.incomplete + later.incomplete
        return Digest(design, summary, *counts, self.missing + later.missing, kept, size)


def joined_kept(kept: tuple[Kept, ...], model: Model) -> Kept:
    """Several copies of rows as one."""
    places = (
        (np.arange(k.batch.size) if k.positions is None else k.positions) + k.offset for k in kept
    )
    batch = joined_batches([each.batch for each in kept], model.columns)
    return Kept(replace(batch, place=row_place), np.concatenate([np.arange(0), *places]))


def _union(text: str, first: Extent, second: Extent, share: float) -> Extent:
    check_alike(text, first, second)
    return first.union(second, share)


def check_alike(text: str, first: Extent, second: Extent) -> None:
    """Refuse a variable that has changed its kind or its width."""
    was, now = (
        f"a matrix of {extent.shape} columns" if extent.kind == "matrix" else f"a {extent.kind}"
        for extent in (first, second)
    )
    if was != now:
        raise InputError(
            f"{text} was {was} in the earlier rows and is {now} in these. Give it one form "
            "throughout; C(name) makes a column a category whatever it holds."
        )


def empty(model: Model, knots: Knots) -> Digest:
    """The digest of no rows, in which every variable is taken for a number."""
    family = model.family
    texts = (*map(quoted, model.columns), *family.variables, family.response.text)
    design = Design(model, dict.fromkeys(texts, Extent()), knots)
    return Digest(design, Summary(np.zeros((0, design.width + 1))))


class _UnfitError(Exception):
    """A matrix that was taken on trust has a value that is missing or too large."""


def digest_of(model: Model, batch: Batch, knots: Knots, keep: bool, near: Design | None) -> Digest:
    """The digest of one batch, with the centres of the design that it is `near` where they suit.

    A pass over a large matrix costs as much as half the fit, so its limits are found block by
    block while it is being summarised. Only if it proves to have gaps is it read first.
    """
    inside = {
        name for node in model.family.variables.values() if node.parts for name in node.columns
    }
    large = [
        name
        for name, column in batch.columns.items()
        if isinstance(column, np.ndarray) and column.ndim == 2 and column.size > 10**6
        if name in model.predictors and name not in inside
    ]
    try:
        return _digest(model, batch, knots, keep, near, large)
    except _UnfitError:
        return _digest(model, batch, knots, keep, near, [])


def _digest(
    model: Model, batch: Batch, knots: Knots, keep: bool, near: Design | None, sampled: list[str]
) -> Digest:
    rows = usable_rows(model, batch, sampled)
    if sampled and rows.size < batch.size:
        raise _UnfitError
    counts = batch.size, rows.incomplete, rows.missing
    if not rows.size:
        nothing = empty(model, knots)
        return Digest(nothing.design, nothing.summary, *counts)
    if rows.extents[model.family.response.text].kind == "matrix":
        raise InputError(
            f"The response {model.family.response.text} is a matrix. Use fit_many for that."
        )
    if near is not None:
        rows = replace(
            rows,
            extents={text: e.centred_like(near.extents[text]) for text, e in rows.extents.items()},
        )
    if model.discount:
        ages = model.discount ** np.arange(rows.size)[::-1]
        rows = replace(rows, counts=ages if rows.counts is None else ages * rows.counts)
    seen: dict[str, list[Array]] = {name: [] for name in sampled}

    def watch(part: slice) -> None:
        for name in sampled:
            seen[name].extend(ends := limits(batch.columns[name][part]))
            if not np.abs(ends).max() < LARGEST:
                raise _UnfitError

    summary = summary_of(Design(model, rows.extents, knots), rows, watch)
    extents = dict(rows.extents)
    for name, ends in seen.items():
        text = quoted(name)
        extents[text] = replace(extents[text], low=np.min(ends, axis=0), high=np.max(ends, axis=0))
    for text in map(quoted, model.predictors if model.is_serial else ()):
        if extents[text].shape is None:
            extents[text] = replace(
                extents[text],
                rising=bool((np.diff(np.asarray(stored(rows.values[text]), float)) > 0).all()),
            )
    size = sum(map(bytes_in, rows.batch.columns.values())) + 8 * rows.size**2 * model.correlated
    kept = None
    if keep and size <= model.kept_bytes:
        columns = {name: column.copy() for name, column in rows.batch.columns.items()}
        kept = (
            Kept(Batch(columns, rows.size, correlation=rows.batch.correlation), rows.positions),
        )
    return Digest(Design(model, extents, knots), summary, *counts, kept, size)


def summary_of(design: Design, rows: Rows, watch: Callable[[slice], None]) -> Summary:
    """The summary of some rows in a design's columns. `watch` is told of each block."""
    values = design.prepared(rows.values)
    response = values[design.model.family.response.text]
    centre = np.reshape(design.response.centre, (-1, 1))
    width = design.width

    def fill(part: slice, out: Array) -> None:
        watch(part)
        design.fill(values, part, out[:width])
        np.subtract(response[part].T, centre, out=out[width:])

    def sparse(part: slice) -> Matrix:
        from scipy.sparse import csr_array, hstack

        watch(part)
        inner = sparse_rows(design, values, part, part.stop - part.start)
        return hstack([inner, csr_array((response[part].T - centre).T)], format="csr")

    grouping = None
    if (places := design.plan.by_group) is not None:
        grouping = Grouping(values[str(design.model.grouping)], design.plan.group_count, places)
    return summarise(
        fill,
        rows.size,
        width + len(centre),
        rows.precision,
        rows.counts,
        grouping=grouping,
        correlation=rows.batch.correlation,
        serial=design.model.is_serial,
        sparse=sparse if is_mostly_zeros(design, values) else None,
    )
