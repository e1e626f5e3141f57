"""Notes on how the rows and the candidates were treated."""

from collections.abc import Iterator

import numpy as np

from bayeslin.errors import counted, listed
from bayeslin.inference.span import Span
from bayeslin.results.analysis import Analysis
from bayeslin.results.note import Note

UNCHECKED = Note(
    "unchecked",
    "The fit does not keep its rows, so the checks for outliers, autocorrelation, error bars and "
    "changing spread did not run. Run them with check(data).",
)


def on_rows(analysis: Analysis) -> Iterator[Note]:
    """What happened to the rows."""
    digest = analysis.digest
    if digest.incomplete:
        gaps = listed(f"{name.rstrip('=')} ({count:,})" for name, count in digest.missing.items())
        yield Note(
            "missing",
            f"{counted(digest.incomplete, 'row')} of {digest.read:,} left out for missing values "
            f"in {gaps}." + " The series is taken to run on across them." * digest.model.is_serial,
        )


def on_knots(analysis: Analysis) -> Iterator[Note]:
    """Rows beyond the range that a basis covers."""
    design = analysis.digest.design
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
    verdict, texts = analysis.verdict, analysis.model.family.texts
    plan = analysis.digest.design.plan
    if verdict.left_out:
        yield Note(
            "left-out",
            f"Left out for want of rows: {'some subsets of ' * plan.family.has_maybe}"
            f"{listed(texts[place] for place in verdict.left_out)}. "
            "Add rows, or give the noise with sigma= if it is known.",
        )
    if verdict.duplicates:
        pairs = (f"{texts[twin]} is {texts[first]}" for twin, first in verdict.duplicates.items())
        yield Note("duplicate", f"Candidates that fit the same curves count once: {listed(pairs)}.")
    if len(redundant := verdict.redundant):
        names = dict.fromkeys(plan.names[place] for place in plan.name_of[redundant])
        yield Note(
            "redundant",
            f"Redundant in these rows: {listed(names)}. Beside earlier terms that can express "
            "the same, they are neither fitted nor charged for, and those terms carry the effect.",
        )
    if verdict.exact:
        yield Note(
            "exact",
            f"The fit is exact: the data show no noise about {analysis.models['formula'][0]}, so "
            "they give no error bars. If the readings have a known precision, pass sigma=.",
        )
    if (settled := verdict.settled) is not None:
        winner = verdict.winner
        inside = [
            c for c in winner.columns if settled.contains(Span(winner.problem, np.array([c])))
        ]
        what = listed(plan.names[place] for place in plan.name_of[inside])
        if len(inside) < settled.rank:
            what = f"the {settled.rank} directions that the leading candidates share"
        yield Note(
            "settled",
            f"Settled beyond doubt, and so given a flat prior lest smaller effects be hidden: "
            f"{what}. Candidates without that have probability 0.",
        )
    yield from analysis.selection.substitutes()
