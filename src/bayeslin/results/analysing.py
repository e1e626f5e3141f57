"""A source is read for one model, and checked."""

from dataclasses import replace

from bayeslin.data.source import Source
from bayeslin.design.design import Knots
from bayeslin.design.spec import ModelSpec
from bayeslin.errors import InputError, listed
from bayeslin.progress import progress
from bayeslin.reading.fold import Arrays, read
from bayeslin.reading.regrouping import from_rows, on_its_clock, uneven_clock
from bayeslin.results.analysis import Analysis


@progress("Reading")
def analysed(
    model: ModelSpec, source: Source, arrays: Arrays, knots: Knots | None = None
) -> Analysis:
    """Read the rows into a summary. The posterior follows when it is first asked for."""
    summary = read(model, source, arrays, knots=knots)
    if summary.kept is None and source.repeatable and uneven_clock(summary):
        by_rows = replace(from_rows(summary.model), grouping=None)
        summary = read(by_rows, source, arrays, knots=knots)
    summary = on_its_clock(summary).recentred()
    if not summary.read and (layout := source.describe()):
        raise InputError(f"The file has no rows. {layout[0]} Check that it was saved whole.")
    if summary.read and summary.excluded == summary.read:
        raise InputError(f"No row meets where={model.where!r}. Check its limits and its levels.")
    if summary.incomplete and summary.incomplete == summary.read - summary.excluded:
        raise InputError(
            f"Every row lacks a value in {listed(map(repr, summary.missing))}, so none can be "
            "used. Check those columns, or take them out of the formula."
        )
    analysis = Analysis(summary)
    if summary.statistics.rows:
        analysis.check()
    return analysis
