"""Each transform of the response is fitted apart, and weighed by its evidence.

That has the Jacobian to the power (n - p)/n, for p flat coefficients, which frees it of the
response's units (Box and Cox, 1964). Every fit has all the right sides, so that the same
coefficients are flat in each.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.data.columns import Batch
from bayeslin.data.source import Ready
from bayeslin.design.computed import values_at
from bayeslin.design.design import Knots
from bayeslin.design.rows import Rows, numbers_in, usable_rows
from bayeslin.design.spec import ModelSpec
from bayeslin.errors import InputError
from bayeslin.formula.expressions import slope
from bayeslin.formula.model_space import is_boxcox, parsed
from bayeslin.formula.tree import Node
from bayeslin.inference.engine import has_closed_form
from bayeslin.inference.shapes.weighing import flat_span
from bayeslin.model.priors.forms import GPrior
from bayeslin.progress import progress
from bayeslin.results.analysing import analysed
from bayeslin.results.analysis import Analysis
from bayeslin.results.response import transform_for
from bayeslin.summary.span import Span, Subspace

MOST_POWER = 2.0  # the prior of a Box-Cox power is uniform to this far either side of zero
_STEPS = [0.5 * part / 10**decade for decade in range(9) for part in (1, 0.4, 0.2)]
_LEVEL = 0.7  # a change in the log evidence that is small enough for one step
_DEPTH = 9.0  # in the log evidence, below which a transform is left out of the average
_EXACT = 1e9  # stands for the log evidence of a fit that leaves no noise


class Member(NamedTuple):
    """The fit to one transform."""

    analysis: Analysis
    probability: float


class _Fitted(NamedTuple):
    """A fit, with what puts its evidence and its likelihood on the scale of the response."""

    analysis: Analysis
    to_evidence: float
    to_likelihood: float

    @property
    def log_evidence(self) -> float:
        return self.analysis.comparison.log_evidence + self.to_evidence


@dataclass(frozen=True)
class Transforms:
    """The `members` that matter, with the most probable model's first; and the table of `models`.

    A learned power has its `powers`: some even values, and their log densities. The rows are kept
    as a `batch`, unless the fit was loaded.
    """

    model: ModelSpec
    members: list[Member]
    models: dict[str, Any]
    powers: Array | None
    batch: Batch | None

    @classmethod
    @progress("Weighing transforms")
    def weighed(cls, model: ModelSpec, batch: Batch, files: tuple[str, ...] = ()) -> "Transforms":
        """For a model that has several left sides, or boxcox()."""
        rows, powers, source = usable_rows(model, batch), None, Ready(batch, files)
        each: list[tuple[Node, _Fitted, float]] = []
        for left in model.transforms:
            log_mass = math.log(sum(parsed(text)[0] == left for text in model.formulas))
            if not is_boxcox(left, model.functions):
                each.append((left, _fitted(model, source, rows, left, left), log_mass))
                continue
            at = partial(_at_power, model, source, rows, left)
            powers, shares, fits = _along_the_powers(at)
            each += [(left, fit, log_mass + share) for fit, share in zip(fits, shares, strict=True)]
        logs = np.array([fit.log_evidence + log_mass for _, fit, log_mass in each])
        table, leader = _table(each, probabilities := normalised(logs))
        order = sorted(range(len(each)), key=lambda i: (each[i][0] != leader, -logs[i]))
        kept = [index for index in order if logs[index] > logs.max() - _DEPTH]
        total = probabilities[kept].sum()
        members = [Member(each[i][1].analysis, float(probabilities[i] / total)) for i in kept]
        return cls(model, members, table, powers, batch)


def _flat(analysis: Analysis) -> Subspace:
    """What has a flat prior in every candidate."""
    problem, candidates = analysis.problem, analysis.basis_map.candidates
    if analysis.model.has_shapes:
        return flat_span(problem, candidates)
    ordinary = [columns[candidates.penalty[columns] < 0] for columns in candidates.columns]
    spans = [Span(problem, columns) for columns in ordinary]
    prior, *_ = analysis.model.prior.coefficient_priors(
        problem, replace(candidates, columns=ordinary), spans
    )
    assert isinstance(prior, GPrior)
    return prior.flat


def _fitted(
    model: ModelSpec,
    source: Ready,
    rows: Rows,
    listed: Node,
    left: Node,
    knots: Knots | None = None,
) -> _Fitted:
    """For the formulas whose left side is `listed`, with `left` in its place."""
    sides = list(map(parsed, model.formulas))
    rights = list(dict.fromkeys(right for _, right in sides))
    formulas = tuple(f"{left.text} {'~='[r.kind == 'equation']} {r.text}" for r in rights)
    unlisted = tuple(index for index, r in enumerate(rights) if (listed, r) not in sides)
    own = replace(model, formulas=formulas, unlisted=unlisted, is_weighed=True)
    analysis = analysed(own, source, {}, knots)
    comparison, flat, problem = analysis.comparison, _flat(analysis), analysis.problem
    if transform := transform_for(analysis.summary.design, "response"):
        transform.check()
    with np.errstate(all="ignore"):
        slopes = slope(left, partial(numbers_in, rows.batch), model.functions, left.columns[0])
        stretch = float(np.average(np.log(np.abs(slopes)), weights=rows.counts))
    if not math.isfinite(stretch):
        raise InputError(
            f"The slope of {left.text} is zero or infinite at some of the readings, so it has no "
            "evidence to compare. Add a little to them within it, or leave that formula out."
        )
    dof = problem.count - flat.rank
    offset = dof * stretch - comparison.rebate * flat.rank
    if comparison.fits_exactly:
        offset = _EXACT - comparison.log_evidence
    elif has_closed_form(analysis.basis_map.candidates, analysis.settings) and not own.has_shapes:
        offset -= dof / 2 * math.log(flat.rss)  # its evidence was against that of the flat span
    return _Fitted(analysis, offset, problem.readings * stretch)


def _at_power(
    model: ModelSpec,
    source: Ready,
    rows: Rows,
    listed: Node,
    power: float,
    knots: Knots | None = None,
) -> _Fitted:
    """The readings are taken over about their geometric mean, so that no power loses digits."""
    readings = values_at(listed.parts[0], rows.batch, model.functions) if rows.size else np.ones(1)
    if not (readings > 0).all():
        place = rows.batch.place(int(readings.argmin()))
        raise InputError(
            f"{listed.text} needs readings above zero, and {place} "
            f"has {readings.min():g}. Add a constant within it."
        )
    middle = float(f"{np.exp(np.log(readings).mean()):.3g}")
    left = parsed(f"boxcox(({listed.parts[0].text})/{middle!r}, {power!r}) ~ 1")[0]
    return _fitted(model, source, rows, listed, left, knots)


def _height(at: Callable[[float], _Fitted], step: float, index: int) -> float:
    power = round(index * step, 10)
    return at(power).log_evidence if abs(power) <= MOST_POWER else -math.inf


def _peak(at: Callable[[float], _Fitted], top: float, steps: Sequence[float]) -> tuple[int, float]:
    """The best multiple of the first step across which the evidence changes little; and that."""
    for step in steps:
        height, best = partial(_height, at, step), round(top / step)
        while height(other := max(best - 1, best + 1, key=height)) > height(best):
            best = other
        top, around = best * step, [h for h in map(height, (best - 1, best + 1)) if h > -math.inf]
        if height(best) - min(around) < _LEVEL or at(round(top, 10)).to_evidence > _EXACT / 2:
            break
    return best, step


def _along_the_powers(fit_at: Callable[..., _Fitted]) -> tuple[Array, Array, list[_Fitted]]:
    """Even powers with their log evidences; their log prior masses; and their fits.

    Smooths keep the knots that they choose near the peak, or the evidence would jump with those.
    """
    at, top = cache(fit_at), 0.5
    if at(top).analysis.model.model_space.adaptive:
        top = round(math.prod(_peak(at, top, _STEPS[:3])), 10)
        at = cache(partial(fit_at, knots=at(top).analysis.summary.design.knots))
    best, step = _peak(at, top, _STEPS)
    height = partial(_height, at, step)
    ends = [best, best]
    for side, move in enumerate((-1, 1)):
        while height(ends[side]) > height(best) - _DEPTH and height(ends[side] + move) > -math.inf:
            ends[side] += move
    powers = np.round(np.arange(ends[0], ends[1] + 1) * step, 10) + 0.0
    fits = list(map(at, powers.tolist()))
    masses = np.where(np.abs(powers) < MOST_POWER, step, step / 2) / (2 * MOST_POWER)
    return np.array([powers, [fit.log_evidence for fit in fits]]), np.log(masses), fits


def _rows_of(
    left: Node, fit: _Fitted, log_mass: float
) -> Iterator[tuple[tuple[str, str], list[float]]]:
    """Each listed model's formula and noise; and its size, likelihood, evidence and share."""
    analysis = fit.analysis
    table, models, space = analysis.models, analysis.comparison.models, analysis.model.model_space
    for row in (r for r in range(len(models)) if space.candidates[models.candidate[r]].mass):
        formula = left.text + table["formula"][row].removeprefix(space.response.text)
        figures = [
            table["size"][row] + (left != space.response),
            table["log_likelihood"][row] + fit.to_likelihood,
            models.log_marginal[row] + fit.to_evidence + log_mass,
            models.probability[row],
        ]
        yield (formula, table["noise"][row] if "noise" in table else ""), figures


def _table(
    each: list[tuple[Node, _Fitted, float]], probabilities: Array
) -> tuple[dict[str, Any], Node]:
    """The table of models, in which all the powers make one row; and the winner's left side."""
    found: dict[tuple[Node, str, str], list[Array]] = {}
    for (left, fit, log_mass), probability in zip(each, probabilities, strict=True):
        listed = len(fit.analysis.model.formulas) - len(fit.analysis.model.unlisted)
        for key, figures in _rows_of(left, fit, log_mass - math.log(listed)):
            found.setdefault((left, *key), []).append(np.multiply(figures, [1, 1, 1, probability]))
    keys = sorted(found, key=lambda key: (-sum(own[3] for own in found[key]), -found[key][0][2]))
    blocks = [np.transpose(found[key]) for key in keys]
    evidence = np.array([log_sum_exp(np.fmax(block[2], -np.inf)) for block in blocks])
    table: dict[str, Any] = {"formula": [formula for _, formula, _ in keys]}
    table |= {"noise": [noise for *_, noise in keys]} if keys[0][2] else {}
    return table | {
        "size": np.array([int(block[0, 0]) for block in blocks]),
        "log_likelihood": np.array([block[1].max() for block in blocks]),
        "log_bayes_factor": np.where(
            evidence > evidence[0] - _EXACT / 2, evidence - evidence[0], np.nan
        ),
        "probability": np.array([block[3].sum() for block in blocks]),
    }, keys[0][0]
