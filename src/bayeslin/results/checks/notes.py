"""Notes on how the rows and the candidates were treated."""

from collections.abc import Iterator

import numpy as np

from bayeslin.data.cells.forms import is_spelt_value
from bayeslin.errors import counted, listed
from bayeslin.names import quoted
from bayeslin.reading.data_summary import DataSummary
from bayeslin.results.analysis import Analysis
from bayeslin.results.note import Note
from bayeslin.summary.span import Span

UNCHECKED = Note(
    "unchecked",
    "The fit does not keep its rows, so the checks for outliers, autocorrelation, error bars and "
    "changing spread did not run. Run them with check(data).",
)


def on_rows(analysis: Analysis) -> Iterator[Note]:
    """What happened to the rows."""
    summary = analysis.summary
    yield from (Note(*remark) for remark in summary.remarks)
    yield from _on_text(summary)
    if summary.incomplete:
        gaps = listed(f"{name.rstrip('=')} ({count:,})" for name, count in summary.missing.items())
        yield Note(
            "missing",
            f"{counted(summary.incomplete, 'row')} of {summary.read:,} left out for missing values "
            f"in {gaps}." + " The series is taken to run on across them." * summary.model.is_serial,
        )


def _on_text(summary: DataSummary) -> Iterator[Note]:
    """Categories that no one asked for, whose levels look like numbers or dates."""
    for name, asked in summary.model.predictors.items():
        extent = summary.design.extents[quoted(name)]
        some = extent.levels[:: len(extent.levels) // 200 + 1]
        values = [level for level in some if is_spelt_value(level)]
        if not (asked or extent.declared) and 2 * len(values) > len(some):
            yield Note(
                "text",
                f"{quoted(name)} holds text such as {values[0]!r}, and so is a category of "
                f"{counted(len(extent.levels), 'level')}. If it is meant as numbers or dates, "
                f"convert it first; if not, write C({quoted(name)}).",
            )


def on_knots(analysis: Analysis) -> Iterator[Note]:
    """Rows beyond the range that a basis covers."""
    design = analysis.summary.design
    ranges = {(part.variable, b.low, b.high) for part, b in design.bases.items() if b.has_knots}
    for variable, low, high in sorted(ranges):
        if (extent := design.extents[variable]).low < low or extent.high > high:
            yield Note(
                "outside-knots",
                f"The knots of {variable} cover {low:g} to {high:g}, and the rows reach from "
                f"{extent.low:g} to {extent.high:g}. The curve cannot follow the rows outside "
                "them; fit again with a wider range=.",
            )


def on_candidates(analysis: Analysis) -> Iterator[Note]:
    """What happened to the candidates."""
    comparison, texts = analysis.comparison, analysis.model.model_space.texts
    plan = analysis.summary.design.plan
    if comparison.left_out:
        yield Note(
            "left-out",
            f"Left out for want of rows: {'some subsets of ' * plan.model_space.has_maybe}"
            f"{listed(texts[index] for index in comparison.left_out)}. "
            "Add rows, or give the noise with sigma= if it is known.",
        )
    if comparison.duplicates:
        pairs = (
            f"{texts[twin]} is {texts[first]}" for twin, first in comparison.duplicates.items()
        )
        yield Note("duplicate", f"Candidates that fit the same curves count once: {listed(pairs)}.")
    if len(redundant := comparison.redundant):
        names = dict.fromkeys(plan.names[index] for index in plan.name_of[redundant])
        yield Note(
            "redundant",
            f"Redundant in these rows: {listed(names)}. Beside earlier terms that can express "
            "the same, they are neither fitted nor charged for, and those terms carry the effect.",
        )
    if comparison.fits_exactly:
        yield Note(
            "exact",
            f"The fit is exact: the data show no noise about {analysis.models['formula'][0]}, so "
            "they give no error bars. If the readings have a known precision, pass sigma=.",
        )
    if (settled := comparison.settled) is not None:
        winner = comparison.winner
        inside = [
            c for c in winner.columns if settled.contains(Span(winner.problem, np.array([c])))
        ]
        what = listed(plan.names[index] for index in plan.name_of[inside])
        if len(inside) < settled.rank:
            what = f"the {settled.rank} directions that the leading candidates share"
        yield Note(
            "settled",
            f"Settled beyond doubt, and so given a flat prior lest smaller effects be hidden: "
            f"{what}. Candidates without that have probability 0.",
        )
    yield from analysis.selection.substitutes()
