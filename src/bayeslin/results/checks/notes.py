"""Notes on how the rows and the candidates were treated."""

from collections.abc import Iterator

import numpy as np

from bayeslin.data.cells.forms import is_spelt_value
from bayeslin.design.printed import names_at, stem_of
from bayeslin.errors import counted, listed
from bayeslin.formula.groups import label_of_groups
from bayeslin.model.noise import AR1
from bayeslin.names import quoted
from bayeslin.reading.data_summary import DataSummary
from bayeslin.results.analysis import Analysis
from bayeslin.results.note import Note
from bayeslin.summary.level_errors import DRAWS
from bayeslin.summary.span import Span

_NAMED = 8  # as many as a note lists

UNCHECKED = Note(
    "unchecked",
    "The fit does not keep its rows, so the checks on the residuals did not run. "
    "Run them with check(data).",
)
THINLY_LINKED = Note(
    "unchecked",
    "The residuals were not checked, since that is slow where two large categories leave so few "
    "rows to spare. See outliers() for rows that lie far out.",
)
FADED = Note("unchecked", "The residuals were not checked, since old rows have faded from the fit.")


def on_rows(analysis: Analysis) -> Iterator[Note]:
    """What happened to the rows."""
    summary = analysis.summary
    yield from (Note(*remark) for remark in summary.remarks)
    yield from _on_text(summary)
    if (where := summary.model.where) and summary.read:
        out = f"{counted(summary.excluded, 'row')} of {summary.read:,}"
        yield Note("where", f"{out} left out for not meeting {where}.")
    if summary.incomplete:
        gaps = listed(f"{name.rstrip('=')} ({count:,})" for name, count in summary.missing.items())
        out = f"{counted(summary.incomplete, 'row')} of {summary.read:,}"
        words = f"{out} left out for missing values in {gaps}."
        if any(isinstance(part, AR1) and not part.time for part in summary.model.noise_parts):
            words += " The series is taken to run on across them."
        yield Note("missing", words)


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


def on_groups(analysis: Analysis) -> Iterator[Note]:
    """Groups whose spread the data cannot show."""
    model, summary = analysis.model, analysis.summary
    if not summary.statistics.rows:
        return
    for text in model.model_space.groupings:
        levels = summary.design.extents[text].levels
        name = label_of_groups(model.model_space.variables[text])
        if len(levels) == 1:
            yield Note(
                "few-groups",
                f"{name} has one level, so its effects cannot be told from the ordinary terms, and "
                "their spread is the prior's alone. Take the group term out, or add other groups.",
            )
        elif len(levels) >= summary.statistics.count and model.sigma is None:
            yield Note(
                "few-groups",
                f"Each level of {name} has one row, so its effects cannot be told from the noise, "
                "and the prior alone divides them. Take the group term out, or give sigma=.",
            )


def on_levels(analysis: Analysis) -> Iterator[Note]:
    """What cannot be said, or not exactly, of absorbed levels."""
    plan, levels = analysis.summary.design.plan, analysis.problem.absorbed
    both = listed(term.label for term in plan.absorbed.values())
    if len(redundant := analysis.redundancy.levels):
        yield Note(
            "redundant",
            f"Redundant in these rows: {listed(names_at(plan, redundant))}. The levels of {both} "
            f"fall into {len(redundant) + 1:,} sets that no row links, so the data cannot compare "
            "levels of different sets. The slopes are not affected.",
        )
    if levels and levels.errors.is_sampled:
        error = (2 * DRAWS) ** -0.5
        yield Note(
            "sampled-levels",
            f"{both} have so many levels that, in a long table of levels or predictions, each sd "
            f"comes from {DRAWS:,} draws and has a standard error of up to {error:.1%}. Means and "
            "slopes are exact, as are the sds of a few rows asked for alone.",
        )


def _on_redundant(analysis: Analysis) -> Iterator[Note]:
    plan, redundant = analysis.summary.design.plan, analysis.redundant
    if not len(redundant):
        return
    names = dict.fromkeys(plan.names[index] for index in plan.name_of[redundant])
    words = (
        f"Redundant in these rows: {listed(names)}. Beside other terms that can express the same, "
        "they are neither fitted nor charged for, and those terms carry the effect."
    )
    if plan.fixed and any(_is_of_levels(analysis, column) for column in redundant[:_NAMED]):
        words += (
            " Whatever never varies within the levels of a category has an effect of its own only "
            f"if they are pooled, as in (1 | {quoted(stem_of(plan, next(iter(plan.fixed))))})."
        )
    yield Note("redundant", words)


def _is_of_levels(analysis: Analysis, column: int) -> bool:
    """Whether a column is no product, and the fixed categories alone can express it."""
    plan = analysis.summary.design.plan
    beside = Span(analysis.problem, np.union1d(plan.precedence, [column]))
    return len(plan.working[column].key) == 1 and column in beside.redundant


def _unseen_scales(analysis: Analysis) -> list[str]:
    """The penalised terms that add no direction to the ordinary ones, in some likely model."""
    if not analysis.summary.design.plan.penalties:
        return []
    likely = (component for component, share in analysis.posterior.members if share > 0.01)
    names = (name for component in likely for name, rank in component.ranks.items() if not rank)
    return list(dict.fromkeys(names))


def on_candidates(analysis: Analysis) -> Iterator[Note]:
    """What happened to the candidates."""
    comparison, texts = analysis.comparison, analysis.model.model_space.texts
    plan = analysis.summary.design.plan
    if comparison.left_out and analysis.model.has_shapes:
        yield Note(
            "left-out",
            f"Left out, since the rows cannot settle so many parts: "
            f"{listed(texts[index] for index in comparison.left_out)}. Offer fewer, or add rows.",
        )
    elif comparison.left_out:
        part = "some subsets of " if plan.model_space.has_maybe else ""
        yield Note(
            "left-out",
            f"Left out for want of rows: {part}"
            f"{listed(texts[index] for index in comparison.left_out)}. "
            "Add rows, or give the noise with sigma= if it is known.",
        )
    if comparison.duplicates:
        pairs = (
            f"{texts[twin]} is {texts[first]}" for twin, first in comparison.duplicates.items()
        )
        yield Note("duplicate", f"Candidates that fit the same curves count once: {listed(pairs)}.")
    yield from _on_redundant(analysis)
    if unseen := _unseen_scales(analysis):
        yield Note(
            "redundant",
            f"The ordinary terms can already express {listed(unseen)}, so the data say nothing of "
            "its scale. Take out one or the other.",
        )
    if comparison.fits_exactly:
        yield Note(
            "exact",
            f"The fit is exact: the data show no noise about {analysis.models['formula'][0]}, so "
            "they give no error bars. If the readings have a known precision, pass sigma=.",
        )
    yield from analysis.selection.substitutes()
