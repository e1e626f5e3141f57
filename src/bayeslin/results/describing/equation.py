"""The fitted equation, with the digits that it takes to reproduce the curve.

A coefficient's own sd is no guide to those: the powers of a year nearly cancel, so each needs far
more digits than it is known to. What counts is how far rounding it can move the curve.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import product

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from bayeslin.arrays import Indices
from bayeslin.design.blocks import Atom, Key
from bayeslin.design.design import Design
from bayeslin.formatting.numbers import to_step
from bayeslin.formula.tree import CONDITIONS
from bayeslin.results.analysis import Analysis
from bayeslin.results.describing.formatter import EquationFormatter
from bayeslin.results.readings import typical_variance
from bayeslin.results.shaped.draws import best_fit
from bayeslin.results.shaped.equation import equation_with_numbers

MOST_TERMS = 24
_MOST_DIGITS = 11  # beyond these, powers are taken about the middle of the data
_SHARE = 0.05  # of the curve's smallest sd, for all the rounding together

Terms = dict[Key, float]


def equation_of(analysis: Analysis, best: Callable[[], Analysis]) -> str:
    """The most probable model's posterior mean. `best` fits it alone, if it is short enough."""
    formatter = EquationFormatter(analysis.summary.design)
    count = len(_written(analysis, formatter, analysis.columns_of(0)))
    response = analysis.model.model_space.response.text
    if count > MOST_TERMS:
        return f"{response} = a sum of {count:,} terms, too many to write out"
    shapes = []
    if analysis.model.has_shapes:
        used = analysis.comparison.winner.columns
        if count := len(analysis.winning_shapes.names):
            shapes = [equation_with_numbers(analysis, _SHARE * _smallest_sd(analysis) / count)]
    else:
        analysis = best()
        formatter, used = EquationFormatter(analysis.summary.design), analysis.comparison.used
    terms, steps, formatter = _rounding(analysis, formatter, _written(analysis, formatter, used))
    numbers = {key: to_step(value, steps[key]) for key, value in terms.items()}
    shown = {key: number for key, number in numbers.items() if float(number)}
    unwritten = formatter.unwritten(used) + [f"wander in {t}" for t in analysis.model.trends if t]
    offset = analysis.model.model_space.offset
    pieces = [
        *("*".join([number, *formatter.factors(key)]) for key, number in shown.items()),
        *(f"{{{term}}}" for term in unwritten),
        *(text.replace("+ -", "- ").replace("- -", "+ ") for text in shapes),
    ]
    if offset:
        pieces.append(f"({offset.text})" if offset.kind in ("sum", *CONDITIONS) else offset.text)
    right = pieces[0] if pieces else ""
    for piece in pieces[1:]:
        right += f" - {piece[1:]}" if piece[0] == "-" else f" + {piece}"
    remarks = formatter.remarks(shown)
    if unwritten:
        remarks.append("braces stand for fitted terms that are not written out")
    where = f", where {'; '.join(remarks)}" if remarks else ""
    return f"{response} = {right or 0}{where}"


def _written(analysis: Analysis, formatter: EquationFormatter, columns: Indices) -> Indices:
    working = analysis.summary.design.plan.working
    return np.array([c for c in columns if formatter.can_write(working[c])], np.intp)


def _rounding(
    analysis: Analysis, formatter: EquationFormatter, columns: Indices
) -> tuple[Terms, Terms, EquationFormatter]:
    """The coefficients, the step to which each may be rounded, and how to spell their columns."""
    if not len(columns):
        return {}, {}, formatter
    plan = analysis.summary.design.plan
    keys = [plan.working[column].key for column in columns]
    rows = analysis.basis_map.to_printed[plan.name_of[columns]]
    means, variances = analysis.of_coefficients.moments(rows)
    if analysis.model.has_shapes:  # the means of its unknowns need not make a curve that fits
        means = rows @ best_fit(analysis)
    terms = dict(zip(keys, means.tolist(), strict=True))
    allowed = _SHARE * _smallest_sd(analysis) / len(keys)
    # A tight prior, or a curve through the origin, can be surer than the noise alone suggests.
    own = {
        key: _SHARE * math.sqrt(variance)
        for key, variance in zip(keys, variances, strict=True)
        if variance > 0 and not analysis.comparison.fits_exactly
    }
    size = _size(terms, formatter)
    if size > allowed * 10**_MOST_DIGITS and not plan.model_space.shapes:
        shifted = formatter.about_the_middle()
        others = _expanded(analysis, columns, shifted.origins)
        if 100 * _size(others, shifted) < size:
            terms, formatter, own = others, shifted, {}
    steps = {key: min(allowed / formatter.reach(key), own.get(key, math.inf)) for key in terms}
    return terms, steps, formatter


def _smallest_sd(analysis: Analysis) -> float:
    """The sd of the mean of all rows, which the curve's seldom undercuts."""
    problem, response = analysis.problem, analysis.summary.design.response
    if not problem.rows:
        return 1e-6
    if analysis.comparison.fits_exactly:
        largest = max(abs(response.low), abs(response.high))
        return float(max(1e-7 * (response.high - response.low), 1e-11 * largest)) or 1e-9
    return math.sqrt(typical_variance(analysis) / problem.count)


def _size(terms: Terms, formatter: EquationFormatter) -> float:
    """How large the terms get before they cancel."""
    return sum(abs(value) * formatter.reach(key) for key, value in terms.items())


def _expanded(analysis: Analysis, columns: Indices, origins: Mapping[str, float]) -> Terms:
    """The coefficients of the powers of x - origin.

    They come from the well-conditioned inner columns, since the printed ones have lost the digits.
    """
    design = analysis.summary.design
    inner = analysis.basis_map.to_inner[:, columns] @ analysis.posterior.mean[columns]
    terms: Terms = defaultdict(float)
    for index in np.flatnonzero(inner):
        for choice in product(*(_powers(design, a, origins) for a in design.plan.keys[index])):
            key = tuple(atom for atom, _ in choice if atom is not None)
            terms[key] += float(inner[index]) * math.prod(weight for _, weight in choice)
    return dict(terms)


def _powers(
    design: Design, atom: Atom, origins: Mapping[str, float]
) -> list[tuple[Atom | None, float]]:
    """An inner column's factor as a sum of powers, with None for the constant."""
    if atom.degree < 1:
        return [(atom, 1.0)]
    centre, scale = design.frame(atom)
    unit = Polynomial([(origins.get(atom.variable, 0.0) - centre) / scale, 1 / scale])
    weights = Chebyshev.basis(atom.degree)(unit).coef  # type: ignore[call-overload,unused-ignore]
    return [(atom._replace(degree=k) if k else None, float(w)) for k, w in enumerate(weights)]
