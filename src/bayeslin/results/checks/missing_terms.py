"""Remedies that add to the formula: a curve, an interaction or a group."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.inference.checks.patterns import Explained, by_cells, by_curves
from bayeslin.model.noise.remedy import Remedy, Unexplained
from bayeslin.results.checks.suspects import Suspects

_LEVEL = 0.005  # the chance of a false alarm from each of the three kinds
_LEAST_SHARE = 0.02  # of the residual variance; less changes no conclusion
_MOST_CROSSED = 8  # predictors whose pairs are tried

Trial = tuple[Explained, str]


def missing_terms(left: Unexplained, suspects: Suspects, rows: int) -> Iterator[Remedy]:
    """The best of each kind that the residuals call for, in a fit of so many rows."""
    constant = np.median(left.sds) / left.sds
    kinds = {
        "curvature": _curves(left, suspects, constant),
        "interaction": _interactions(left, suspects, constant),
        "groups": _runs(left, suspects, constant, rows) if suspects.order_tells else (),
    }
    for kind, each in kinds.items():
        trials = list(each)
        sure = [
            (explained, text)
            for explained, text in trials
            if explained.chance < _LEVEL / math.sqrt(len(trials)) / (1 + len(trials) / 8)
            and explained.share > _LEAST_SHARE
        ]
        if sure:
            explained, text = max(sure, key=lambda trial: trial[0].gain)
            text = text.replace("\0", f"{explained.share:.0%} of their variance")
            yield Remedy(kind, text, explained.gain - math.log(len(trials)) - 1)


def _curves(left: Unexplained, suspects: Suspects, constant: Array) -> Iterator[Trial]:
    smooths = {p.variable: b for p, b in suspects.design.bases.items() if b.penalised}
    for name, x in suspects.numbers.items():
        values, cells = np.unique(x, return_inverse=True)
        if len(values) < 3:
            continue
        for degree, explained in by_curves(left, x, constant):
            term = f"poly({name}, {degree})" if degree else f"smooth({name})"
            if name in smooths:
                term = f"smooth({name}, {min(3 * smooths[name].size, smooths[name].max_size)})"
            yield explained, f"The residuals follow a curve in {name} (\0). Try {term}."
        if len(values) <= len(x) / 1.5:
            yield (
                by_cells(left, cells, constant),
                f"Replicates at one {name} agree with each other better than with the curve (\0), "
                f"so the intervals are too narrow. Add (1 | {name}), for what they share.",
            )


def _interactions(left: Unexplained, suspects: Suspects, constant: Array) -> Iterator[Trial]:
    numbers, levels, pooled = suspects.numbers, suspects.levels, suspects.design.model.pooled
    names, one = [*numbers, *levels], np.zeros(len(constant), np.intp)
    for first, second in combinations(names, 2) if len(names) <= _MOST_CROSSED else ():
        cells, column, term = one, constant, f"{_spelt(suspects, first)}:{_spelt(suspects, second)}"
        for name in (first, second):
            if name in numbers:
                column = (
                    column * (numbers[name] - numbers[name].mean()) / (np.ptp(numbers[name]) or 1)
                )
            else:
                codes, labels = levels[name]
                cells = np.unique(cells * len(labels) + codes, return_inverse=True)[1]
        if first in numbers and second in pooled:
            term = f"(0 + {first} | {second})"
        elif first in pooled or second in pooled:
            term = f"(1 | cell), for a new column of both {first} and {second}"
        words = f"The residuals show that the effect of {first} depends on {second} (\0)."
        yield by_cells(left, cells, column), f"{words} Add {term}."


def _spelt(suspects: Suspects, name: str) -> str:
    return f"C({name})" if f"C({name})" in suspects.design.extents else name


def _runs(left: Unexplained, suspects: Suspects, constant: Array, rows: int) -> Iterator[Trial]:
    """Groups that no column names may show in the order of the rows, as those of a panel do."""
    cuts: dict[bytes, tuple[Indices, str]] = {}
    replicates = {(np.diff(x) != 0).tobytes() for x in suspects.numbers.values()}

    def offer(starts: Array, which: str) -> None:
        if 2 <= starts.sum() <= len(starts) / 2 + 1 and starts.tobytes() not in {
            *cuts,
            *replicates,
        }:
            cuts[starts.tobytes()] = np.append(0, np.cumsum(starts)), which

    for name, x in suspects.numbers.items():
        steps = np.diff(x)
        if len(np.unique(x)) < len(x) / 2:
            offer(steps * np.sign(np.median(steps)) < 0, f"after each of which {name} starts again")
    lengths = np.arange(2, min(rows // 3, 200) + 1)
    for length in lengths[rows % lengths == 0].tolist():
        offer(np.diff(left.rows // length) > 0, f"of {length}")
    for cells, which in cuts.values():
        yield (
            by_cells(left, cells, constant),
            f"The rows come in runs {which}, whose residuals share a level (\0), so the intervals "
            "are off. Add (1 | group), with the column that tells the runs apart.",
        )
