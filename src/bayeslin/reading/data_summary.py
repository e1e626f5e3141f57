"""All that a fit remembers of its rows, and how two such memories become one."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.data.columns import (
    Batch,
    Labels,
    Remark,
    check_unit,
    common_zone,
    joined_batches,
    row_place,
)
from bayeslin.design.blocks import ABSORBING
from bayeslin.design.design import Design, Knots
from bayeslin.design.effects import Sums, summed_from_rows, sums_over
from bayeslin.design.extent import Extent, check_alike
from bayeslin.design.maps import between
from bayeslin.design.rows import usable_rows
from bayeslin.design.spec import ModelSpec
from bayeslin.errors import InputError
from bayeslin.names import quoted
from bayeslin.reading.reabsorbing import reabsorbed
from bayeslin.reading.typical import Typical, typical_of_rows, typical_of_summary
from bayeslin.summary.statistics import SufficientStatistics

MAX_CELLS = 12_000**2
MOST_REMARKS = MOST_FILES = 20
_MORE = Remark("passed-over", "Further files have such notes. `bayeslin columns` gives each one's.")


@dataclass(frozen=True)
class Kept:
    """A copy of some usable rows, with the place of each among all the rows read."""

    batch: Batch
    positions: Array | None
    offset: int = 0


@dataclass(frozen=True)
class DataSummary:
    """A design and the summary of the rows in it.

    Of the rows `read`, some were `incomplete`, with gaps in the columns that `missing` counts.
    `kept` is None once the rows would take more than 32 MB, and then they are `summed`
    for the effects. `remarks` say how files were read.
    """

    design: Design
    statistics: SufficientStatistics
    read: int = 0
    incomplete: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    kept: tuple[Kept, ...] | None = ()
    kept_bytes: int = 0
    remarks: tuple[Remark, ...] = ()
    summed: Sums | None = None
    excluded: int = 0  # by where=
    files: tuple[str, ...] = ()  # the names of the first that were read
    known_typical: Mapping[str, Typical] | None = None  # as a file saved them

    @cached_property
    def typical(self) -> Mapping[str, Typical]:
        """Each numeric predictor's mean, and whether it has two values."""
        if self.kept and self.statistics.rows and not self.model.discount:
            return typical_of_rows(self.design, joined_kept(self.kept, self.model).batch)
        return {**typical_of_summary(self.design, self.statistics), **(self.known_typical or {})}

    @cached_property
    def sums(self) -> Sums | None:
        """What the effects need beyond the statistics; None if nobody summed the rows."""
        if not summed_from_rows(self.design):
            return {}
        if self.kept is None:
            return self.summed
        batch = joined_kept(self.kept, self.model).batch
        return sums_over(self.design, usable_rows(self.model, batch))

    def sums_in(self, design: Design) -> Sums | None:
        """The `sums`, in another design's columns."""
        keys = summed_from_rows(design)
        if not keys or not self.statistics.rows:
            return {key: np.zeros(design.width + 1) for key in keys}
        if self.sums is None:
            return None
        matrix = between(self.design, design)[:-1, :-1]
        return {key: np.append(self.sums[key][:-1] @ matrix, self.sums[key][-1]) for key in keys}

    @property
    def model(self) -> ModelSpec:
        """What was asked for."""
        return self.design.model

    def statistics_in(self, design: Design) -> SufficientStatistics:
        """The summary of these rows in another design's columns."""
        if self.design.matches(design):
            return self.statistics
        mine, theirs = self.design.plan, design.plan
        if mine.absorbed or theirs.absorbed:
            return reabsorbed(self.statistics, self.design, design)
        statistics = self.statistics.mapped(between(self.design, design))
        if statistics.group_blocks is None or theirs.by_group is None:
            return statistics.ungrouped()
        old, new = (each.extents[str(theirs.grouping)].levels for each in (self.design, design))
        if old == new:
            return statistics
        group_blocks = np.zeros((len(new), *statistics.group_blocks.shape[1:]))
        codes, lags = Labels(np.arange(len(old)), old).coded_as(new), statistics.lags
        group_blocks[codes] = statistics.group_blocks
        if lags and lags.links:
            lags = replace(lags, links=lags.links.recoded(codes.astype(np.intp)))
        return replace(statistics, group_blocks=group_blocks, lags=lags)

    def written_out(self) -> "DataSummary":
        """The same summary, with a column for each level of any category that is absorbed."""
        design = replace(self.design, absorbs=False)
        check_size(design, self.statistics.rows)
        return replace(self, design=design, statistics=self.statistics_in(design), summed=None)

    def narrowed(self, model: ModelSpec) -> "DataSummary":
        """The summary of the same rows for a model that needs no other columns."""
        if not self.statistics.rows:
            return replace(empty(model, self.design.knots), read=self.read)
        extents = {text: self.design.extents[text] for text in _measured_in(model)}
        design = Design(model, extents, self.design.knots)
        return self._in(design)

    def recentred(self) -> "DataSummary":
        """With each variable of a product centred on its weighted mean, if the prior minds.

        Any other centre is only near the mean, and depends on the batches that the rows came in.
        """
        if not (self.model.prior.minds_centres and self.statistics.rows):
            return self
        plan, extents = self.design.plan, dict(self.design.extents)
        multiplied = {atom for key in plan.keys if len(key) > 1 for atom in key}
        # Those with higher powers are measured from the middle of their range.
        atoms = [a for a in multiplied if a.degree == 1 and plan.degrees.get(a.variable, 1) == 1]
        if not (atoms := [atom for atom in atoms if (atom,) in plan.place]):
            return self
        factor = self.statistics.factor
        shifts = factor[:, 0] @ factor / (factor[:, 0] @ factor[:, 0])
        for atom in atoms:
            centre = np.array(extents[atom.variable].centre, float)
            centre[int(atom.label) if atom.label else ()] += shifts[plan.place[(atom,)]]
            extents[atom.variable] = replace(extents[atom.variable], centre=centre[()])
        return self._in(replace(self.design, extents=extents))

    def _in(self, design: Design) -> "DataSummary":
        return replace(
            self,
            summed=self.sums_in(design) if self.kept is None else None,
            design=design,
            statistics=self.statistics_in(design).triangular(design.plan.by_group),
        )

    def merged(self, later: "DataSummary") -> "DataSummary":
        """The summary of these rows followed by the later ones."""
        fading = (self.model.discount or 1.0) ** later.statistics.rows
        if self.statistics.rows and later.statistics.rows:
            share = later.statistics.weight / (
                fading * self.statistics.weight + later.statistics.weight
            )
            extents = {
                text: _union(text, extent, later.design.extents[text], share)
                for text, extent in self.design.extents.items()
            }
            design = Design(self.model, extents, self.design.knots)
            check_size(design, self.statistics.rows + later.statistics.rows)
            statistics = (
                self.statistics_in(design)
                .faded(fading)
                .stacked(later.statistics_in(design), design.plan.by_group)
            )
        else:
            chosen = later if later.statistics.rows else self
            design, statistics = chosen.design, chosen.statistics
        size = self.kept_bytes + later.kept_bytes
        kept = None
        if self.kept is not None and later.kept is not None and size <= self.model.kept_bytes:
            kept = (*self.kept, *(replace(k, offset=k.offset + self.read) for k in later.kept))
            kept = (joined_kept(kept, design.model),) if len(kept) > 256 else kept
        remarks = tuple(dict.fromkeys(self.remarks + later.remarks))
        remarks = (*remarks[:MOST_REMARKS], _MORE) if len(remarks) > MOST_REMARKS else remarks
        summed = None
        if kept is None:
            first, second = self.sums_in(design), later.sums_in(design)
            if first is not None and second is not None:
                summed = {key: fading * first[key] + second[key] for key in first}
        return DataSummary(
            design,
            statistics,
            read=self.read + later.read,
            incomplete=self.incomplete + later.incomplete,
            missing=self.missing + later.missing,
            kept=kept,
            kept_bytes=size,
            remarks=remarks,
            summed=summed,
            excluded=self.excluded + later.excluded,
            files=tuple(dict.fromkeys(self.files + later.files))[:MOST_FILES],
        )


def check_size(design: Design, rows: int) -> None:
    """Refuse a summary, or a posterior covariance, that would not fit in memory."""
    model, width = design.model, design.width
    implicit = model.prior.is_diagonal and model.has_white_noise and not model.bounds
    implicit |= model.prior.needs_rank and not design.plan.penalties
    if width * (min(rows, width) if implicit else width) > MAX_CELLS:
        raise InputError(
            f"{width:,} columns on {rows:,} rows are too many to hold. Pool a category of many "
            "levels as (1 | name), which one grouping can be at any size; use fewer terms; or "
            "use Ridge() with normal noise on fewer rows."
            f" {ABSORBING}"
        )
    plan = design.plan
    levels = sum(plan.cells_shape) if plan.absorbed else 0
    if levels * width > MAX_CELLS:
        raise InputError(
            f"{levels:,} absorbed levels beside {width:,} columns are too many to hold: their "
            f"product may be {MAX_CELLS:,}. Every level of any further category is a column, so "
            "merge some levels, or use fewer terms."
        )
    if plan.by_group is not None and plan.group_count * len(plan.by_group) * width > MAX_CELLS:
        raise InputError(
            f"{plan.group_count:,} groups beside {width:,} columns are too many to hold: their "
            f"product may be {MAX_CELLS // len(plan.by_group):,}. Every level of any other "
            "category or grouping is a column, so merge some levels, or use fewer terms."
        )


def joined_kept(kept: tuple[Kept, ...], model: ModelSpec) -> Kept:
    """Several copies of rows as one."""
    indices = (
        (np.arange(k.batch.size) if k.positions is None else k.positions) + k.offset for k in kept
    )
    batch = joined_batches([each.batch for each in kept], model.columns)
    return Kept(replace(batch, place=row_place), np.concatenate([np.arange(0), *indices]))


def _union(text: str, first: Extent, second: Extent, share: float) -> Extent:
    check_alike(text, first, second)
    check_unit(text, first.unit, second.unit)
    if common_zone(first.zone, second.zone) is None:
        raise InputError(f"Only some of the times in {text} have a zone. Give each its zone.")
    if first.headings and second.headings and first.headings != second.headings:
        raise InputError(f"The frame {text} has other columns, or another order. Make them alike.")
    return first.union(second, share)


def _measured_in(model: ModelSpec) -> tuple[str, ...]:
    """The text of each column and variable that has an extent in the model's design."""
    return *map(quoted, model.columns), *model.variables, model.model_space.target.text


def empty(model: ModelSpec, knots: Knots) -> DataSummary:
    """The summary of no rows, in which every variable is taken for a number."""
    design = Design(model, dict.fromkeys(_measured_in(model), Extent()), knots)
    return DataSummary(design, SufficientStatistics(np.zeros((0, design.width + 1))))
