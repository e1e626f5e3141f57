"""What becomes of the predictors that a picture does not vary: the grid of ``means``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin.caching import cached_property
from bayeslin.data.sources import open_source
from bayeslin.display.plots.inside import members_of, model_of
from bayeslin.display.plots.style import shorten
from bayeslin.errors import listed
from bayeslin.inference.posterior.projection import Projection
from bayeslin.names import quoted
from bayeslin.results import questions
from bayeslin.results.analysis import Analysis
from bayeslin.results.derived.grid import Grid, size_of
from bayeslin.results.readings import noise_given

if TYPE_CHECKING:
    from bayeslin.results.fit import Results

Table = dict[str, Any]

# Each point of a curve takes a row for each of these, so beyond them a category is held.
_MOST_LEVELS, _MOST_CELLS = 60, 200


@dataclass(frozen=True)
class Reading:
    """A new reading, with its error bar if it is given one."""

    sigma: Any = None


@dataclass(frozen=True)
class Reference:
    """How a curve treats each predictor, given a table of rows.

    The `varied` ones take the table's values. The others are averaged over as in `Grid` where that
    is affordable, and otherwise keep the table's values too. With `averages` false, all keep them.
    """

    fit: Results
    varied: Sequence[str] = ()
    averages: bool = True

    @cached_property
    def _sizes(self) -> dict[str, int]:
        """How many values the grid gives each of the others that has several."""
        if not self.varied or not self.fit.rows_used:
            return {}
        others = Grid(members_of(self.fit), {}).others(self.varied)
        return {name: size for name, column in others.items() if (size := size_of(column)) > 1}

    @cached_property
    def averaged(self) -> list[str]:
        """The predictors that are averaged over. One within a learned shape is held."""
        if not self.averages or not self._sizes:
            return []
        space = model_of(self.fit).model_space
        sets = Grid(members_of(self.fit), {})._linked([*self.varied, *self._sizes])
        shaped, found = {*space.shaped, *space.shaped_by}, []
        for names in sets:
            cells = 1
            for name in sorted(names & self._sizes.keys() - shaped):
                size = self._sizes[name]
                is_part = name not in self.fit.predictors  # of a date, which cannot be held
                if is_part or (size <= _MOST_LEVELS and cells * size <= _MOST_CELLS):
                    found.append(name)
                    cells *= size
        return [name for name in self._sizes if name in found]

    @cached_property
    def left_out(self) -> list[str]:
        """The grouping columns that the curve omits: all but those that hold the varied groups."""
        predictors = self.fit.predictors
        needed = {name for each in self.varied for name in predictors[each].grouping}
        return [name for name, each in predictors.items() if each.grouping and name not in needed]

    def caveats(self) -> list[str]:
        """What was held, left out or averaged over, in words for a caption."""
        predictors, told = self.fit.predictors, {*self.varied, *self.averaged, *self.left_out}
        held = {name: each for name, each in predictors.items() if name not in told}
        notes = [
            f"{shorten(name, 20)} held at {shorten(each.typical, 20)}"
            for name, each in held.items()
            if each.levels
        ]
        if self.left_out:
            notes.append(f"without the effects of {listed(shorten(n, 20) for n in self.left_out)}")
        if self.averaged:
            notes.append(f"averaged over {listed(shorten(name, 20) for name in self.averaged)}")
        is_matrix = any(np.size(predictors[name].typical) > 1 for name in self.varied)
        if is_matrix or any(not each.levels for each in held.values()):
            notes.append("other predictors held at typical values")
        return notes

    def projection(
        self, analysis: Analysis, table: Table, reading: Reading | None = None
    ) -> Projection:
        """The curve or a new reading at each row, on the scale of the formula's left side."""
        source = open_source(table, tuple(questions.predictor_kinds(analysis, ())))
        noise = None
        if reading is None:
            wanted = questions.input_kinds(analysis, source.names)
            given = {name: kind for name, kind in wanted.items() if name in source.names}
            batch = questions.whole(analysis, source, given)
        else:
            asked = source.names, reading.sigma, None
            batch = questions.whole(analysis, source, questions.reading_kinds(analysis, *asked))
            noise = questions.new_readings(analysis, batch, *noise_given(analysis, *asked))
        held, points = questions.projection_at(analysis, batch, noise)
        if not self.averaged:
            return held

        first, model = np.zeros(1, np.intp), analysis.model
        kept = [*self._sizes, *(name for name in batch.columns if quoted(name) in model.pooled)]
        at = {name: batch.columns[name][first] for name in kept if name not in self.averaged}
        varied = {name: batch.columns[name] for name in self.varied}
        cells, weights = Grid([(analysis, 1.0)], at)._rows(varied)
        each, _ = questions.projection_at(
            analysis, cells, noise and noise[first.repeat(cells.size)]
        )
        rows = weights @ each.rows(slice(0, cells.size))
        absent = np.zeros(batch.size, bool) if points.absent is None else points.absent
        if analysis.has_redundancy:
            absent = absent | analysis.inestimable(rows)
        offsets = None if each.offsets is None else weights @ each.offsets
        return replace(held, rows=rows.__getitem__, absent=absent, offsets=offsets)
