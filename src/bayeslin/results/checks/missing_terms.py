"""Remedies that add to the formula: a curve, a season, an interaction or a group."""

import json
import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array
from bayeslin.inference.checks.patterns import Explained, by_cells, by_columns, by_curves, by_season
from bayeslin.model.noise.remedy import Remedy, Unexplained
from bayeslin.model.terms import Basis
from bayeslin.model.terms.fourier import DAYS, Fourier
from bayeslin.results.checks.suspects import Suspects

_LEVEL = 0.004  # the chance of a false alarm from each kind
_LEAST_SHARE = 0.02  # of the residual variance; less changes no conclusion
_FEWEST_GROUPS = 6
_JUMPS = 0.05  # the chance of such jumps between the runs of a predictor, were there no groups
_MOST_CROSSED = 8  # predictors whose pairs are tried


class Trial(NamedTuple):
    """What a term would explain, the words for it, and how many like it were searched."""

    explained: Explained
    finding: str
    advice: str
    searched: int = 1


def missing_terms(left: Unexplained, suspects: Suspects) -> Iterator[Remedy]:
    """The best of each kind that the residuals call for."""
    constant = np.median(left.sds) / left.sds  # the intercept's column, weighted as the rows are
    kinds = {
        "curvature": _curves,
        "season": _seasons,
        "interaction": _interactions,
        "groups": _runs,
    }
    for kind, trials_of in kinds.items():
        trials = list(trials_of(left, suspects, constant))
        # Many of the trials are alike, so they count for fewer than they are.
        level = _LEVEL / math.sqrt(len(trials) or 1) / (1 + len(trials) / 8)
        sure = [
            trial
            for trial in trials
            if trial.explained.chance < level / trial.searched
            and trial.explained.share > _LEAST_SHARE
        ]
        if sure:
            explained, finding, advice, searched = max(sure, key=lambda trial: trial.explained.gain)
            gain = explained.gain - math.log(len(trials) * searched) - 1
            if kind == "groups":
                yield Remedy(kind, f"{finding}. {advice}", gain, left.allowing_for_order())
            else:
                yield Remedy(
                    kind, f"{finding} ({explained.share:.0%} of their variance). {advice}", gain
                )


def _curves(left: Unexplained, suspects: Suspects, constant: Array) -> Iterator[Trial]:
    bases = sorted(suspects.design.bases.items(), key=lambda item: item[1].size)
    smooths = {part.variable: basis for part, basis in bases if basis.penalised and basis.has_knots}
    for name, x in suspects.numbers.items():
        values, cells = np.unique(x, return_inverse=True)
        smooth = smooths.get(name)
        if len(values) < 3 or (smooth and not smooth.low <= values[0] < values[-1] <= smooth.high):
            continue  # rows beyond the knots have a note of their own
        inflation = left.inflation(x)
        for term, explained in by_curves(left, x, constant):
            advice = f"Try {term.format(name)}."
            if smooth is not None:
                advice = _beyond_a_smooth(name, x, smooth)
            elif term == "log({})":
                advice = f"Add log({name})."
            yield Trial(
                explained.deflated(inflation), f"The residuals follow a curve in {name}", advice
            )
        if _FEWEST_GROUPS <= len(values) <= len(x) / 1.5:
            yield Trial(
                by_cells(left, cells, constant).deflated(inflation),
                f"The residuals of replicates at one {name} share an error",
                f"The intervals are then too narrow, so add (1 | {name}).",
            )


def _beyond_a_smooth(name: str, x: Array, smooth: Basis) -> str:
    if not smooth.knots:
        return f"Try smooth({name}), with no size or range, so that the rows choose its knots."
    if 0 < 100 * x.min() < x.max() and np.median(x) < x.max() / 10:
        return f"Try smooth(log({name}))."
    return f"It is too fine for the smooth, so try spline({name}, {2 * smooth.size})."


def _seasons(left: Unexplained, suspects: Suspects, constant: Array) -> Iterator[Trial]:
    for name, x in suspects.numbers.items():
        bases = (basis for part, basis in suspects.design.bases.items() if part.variable == name)
        cycles = [basis for basis in bases if isinstance(basis, Fourier)]
        if cycles:
            yield _swing(left, name, x, cycles, constant)
        if found := by_season(left, x, constant):
            period, harmonics, explained = found
            # A cycle whose swing changes looks like others that are a turn or two from it.
            if any(abs(1 / period - each.size / each.period) * np.ptp(x) < 2.5 for each in cycles):
                continue
            spelt = f"{period:.4g}"
            if suspects.design.extents[name].kind == "date":
                named = (word for word, days in DAYS.items() if abs(period / days - 1) < 0.01)
                spelt = next(map(json.dumps, named), spelt)
            yield Trial(
                explained.deflated(left.inflation(x)),
                f"The residuals repeat in {name}",
                f"Add fourier({name}, {spelt}, {harmonics}).",
                searched=len(x),
            )


def _centred(x: Array) -> Array:
    """With a mean of zero and a range of one."""
    return np.asarray((x - x.mean()) / (np.ptp(x) or 1))


def _swing(left: Unexplained, name: str, x: Array, cycles: list[Fourier], constant: Array) -> Trial:
    """The cycles that the model has, were their size and their phase to change along x."""
    waves = np.empty((len(cycles), 2, len(x)))
    for cycle, own in zip(cycles, waves, strict=True):
        cycle.fill(x, own)
    along = np.vander(_centred(x), 3)[:, :2] * constant[:, None]
    columns = (waves.reshape(-1, len(x)).T[:, :, None] * along[:, None]).reshape(len(x), -1)
    top = max(cycles, key=lambda each: each.size)
    period = json.dumps(top.options["period"]).removesuffix(".0")
    return Trial(
        by_columns(left, columns).deflated(left.inflation(x)),
        f"The cycle changes its swing along {name}",
        f"Add fourier({name}, {period}, {top.size}):poly({name}, 2).",
    )


def _has_slope(suspects: Suspects, name: str, grouping: str) -> bool:
    """Whether the groups already have a slope in that number."""
    terms = suspects.design.plan.group_terms.values()
    return any(f"{name}|{grouping}" in term.stems for term in terms)


def _interactions(left: Unexplained, suspects: Suspects, constant: Array) -> Iterator[Trial]:
    numbers, levels, pooled = suspects.numbers, suspects.levels, suspects.design.model.pooled
    names, one = [*numbers, *levels], np.zeros(len(constant), np.intp)
    if len(names) > _MOST_CROSSED:
        return
    for first, second in combinations(names, 2):
        cells, column = one, constant
        term = f"{suspects.term_for(first)}:{suspects.term_for(second)}"
        for name in (first, second):
            if name in numbers:
                column = column * _centred(numbers[name])
            else:
                codes, labels = levels[name]
                cells = np.unique(cells * len(labels) + codes, return_inverse=True)[1]
        if first in numbers and second in pooled:
            if _has_slope(suspects, first, second):
                continue
            term = f"the slope to the group's term: ({first} | {second})"
        elif first in pooled or second in pooled:
            term = f"(1 | {first}:{second})"
        inflation = min(left.inflation(suspects.column(name)) for name in (first, second))
        words = f"The residuals show that the effect of {first} depends on {second}"
        yield Trial(by_cells(left, cells, column).deflated(inflation), words, f"Add {term}.")


def _runs(left: Unexplained, suspects: Suspects, constant: Array) -> Iterator[Trial]:
    """Groups that no column names may show in the order of the rows, as those of a panel do."""
    if left.serial or not suspects.order_tells:
        return
    ends = {}  # which rows end a run, by the words for such runs
    for name, x in suspects.numbers.items():
        steps = np.diff(x)
        if len(np.unique(x)) < len(x) / 2 and np.median(steps):
            ends[f"of {name}"] = steps * np.median(steps) < 0
    shown = any(2 <= each.sum() <= len(each) / 3 for each in ends.values())
    if not shown and not suspects.design.model.pooled:
        lengths = np.arange(3, min(suspects.count // 6, 200) + 1)
        lengths = lengths[suspects.count % lengths == 0]
        ends = {
            f"of {length} rows": np.diff(left.rows // length) > 0 for length in lengths.tolist()
        }
    replicates = {(np.diff(x) != 0).tobytes() for x in suspects.numbers.values()}
    adjacent = np.diff(left.rows) <= 1
    jumps = np.diff(left.standardised)[adjacent] ** 2
    for which, each in ends.items():
        if 2 <= each.sum() <= len(each) / 2 and each.tobytes() not in replicates:
            # Any runs would do for residuals that merely drift. Groups jump between the runs.
            between = jumps[each[adjacent]]
            chance = Explained(between.sum(), len(between), jumps.sum(), len(jumps)).chance
            if chance < (_JUMPS if shown else _JUMPS / 50):
                yield Trial(
                    by_cells(left, np.append(0, np.cumsum(each)), constant),
                    f"The rows seem to come in runs {which}, each with its own level",
                    "Add (1 | group), with the column that tells the runs apart.",
                )
