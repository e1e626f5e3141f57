"""How much the comparison owes to the prior."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin.errors import InputError, listed
from bayeslin.inference.checks.conflict import conflict
from bayeslin.results.analysis import Analysis
from bayeslin.results.estimate import Estimate
from bayeslin.results.note import Note
from bayeslin.results.shaped.notes import on_shapes

_LEAST_MASS = 0.002  # within bounds that the data do not contradict
_OPEN_END = 1e300  # stands for an infinite bound
_LEARNED = {"fourier": ("period", "sinusoid"), "hinge": ("corner", "hinge")}


def sensitivity(analysis: Analysis, scales: Any) -> Any:
    """Probabilities by model, or with maybe() by term, for each multiple of the prior's width."""
    import pandas as pd

    try:
        scales = np.logspace(-1, 1, 9) if scales is None else np.array(scales, float, ndmin=1)
    except (TypeError, ValueError):
        scales = np.empty(0)
    if scales.ndim > 1 or not scales.size or not ((scales > 1e-20) & (scales < 1e20)).all():
        raise InputError(
            "The scales are positive multiples of the prior's width, such as [0.5, 2]."
        )
    rows = [_probabilities(replace(analysis, stretch=float(scale))) for scale in scales]
    return pd.DataFrame(rows, pd.Index(scales, name="scale"), list(_probabilities(analysis)))


def _probabilities(analysis: Analysis) -> dict[str, float]:
    if analysis.model.model_space.has_maybe:
        return dict(zip(analysis.selection.names, analysis.selection.inclusion, strict=True))
    return dict(zip(analysis.labels, analysis.comparison.models.probability, strict=True))


def on_prior(analysis: Analysis) -> Iterator[Note]:
    """A winner at the top of its range or at the prior's mercy, and a rejected prior."""
    comparison, model_space = analysis.comparison, analysis.model.model_space
    if comparison.fits_exactly or not analysis.problem.rows:
        return
    if largest := model_space.candidates[comparison.models.candidate[0]].at_top:
        yield Note(
            "top-of-range",
            f"The winner has the largest size offered in {listed(largest)}, so a larger one may do "
            "better. Widen the range, or try another basis.",
        )
    if analysis.model.has_shapes:
        yield from on_shapes(analysis)
        return
    yield from _too_coarse(analysis)
    if len(model_space.candidates) > 1 and not model_space.has_maybe and not analysis.saved:
        winner, rivals = analysis.labels[0], []
        for stretch, words in ((0.1, "a tenth as wide"), (10.0, "ten times as wide")):
            other = _probabilities(replace(analysis, stretch=stretch))
            rival = next(iter(other))
            if other[rival] > 3 * other[winner]:
                rivals.append(f"one {words} prefers {rival}")
        if rivals:
            yield Note(
                "prior-dependent",
                f"The winner depends on the prior: {' and '.join(rivals)}. See sensitivity(), and "
                "rely on the averaged predictions more than on the winner.",
            )
    yield from _conflict_with_prior(analysis)
    yield from _conflict_with_bounds(analysis)


def _too_coarse(analysis: Analysis) -> Iterator[Note]:
    """A range of fixed periods or corners, of which one alone comes near the data."""
    candidates, shares = analysis.model.model_space.candidates, analysis.comparison.shares
    masses: dict[tuple[str, str], dict[float, float]] = defaultdict(lambda: defaultdict(float))
    for candidate, share in zip(candidates, shares.tolist(), strict=True):
        calls = {factor.source for term in candidate.terms for factor in term.factors}
        for call in (each for each in calls if each.kind == "call" and each.value in _LEARNED):
            if len(call.parts) > 1 and call.parts[1].kind == "number":
                masses[call.value, call.parts[0].text][call.parts[1].value] += share
    for (name, x), own in masses.items():
        top = max(own, key=own.__getitem__)
        if len(own) > 3 and own[top] > 0.99:
            what, term = _LEARNED[name]
            yield Note(
                "too-coarse",
                f"Of the {what}s offered only {top:g} fits, so a value between them may fit far "
                f"better. The built-in term {term}({x}) learns the {what}.",
            )


def _conflict_with_prior(analysis: Analysis) -> Iterator[Note]:
    """A stated prior that the winner's least squares lie far from."""
    if analysis.summary.design.plan.penalties or analysis.model.prior.by_span:
        return
    span = analysis.comparison.winner
    alone = replace(analysis.basis_map.candidates, columns=[analysis.columns_of(0)])
    (prior,) = analysis.model.prior.coefficient_priors(analysis.problem, alone, [span])
    is_informative = prior.gaussian.prior_rows or prior.gaussian.blocks
    if is_informative and (distance := conflict(span, prior.gaussian)):
        yield Note(
            "prior-conflict",
            f"The prior is in conflict with the data, which lie {distance:.3g} sds from it, so "
            "it pulls the estimates hard. Check its units, widen it, or leave it out.",
        )


def _conflict_with_bounds(analysis: Analysis) -> Iterator[Note]:
    """Bounds that hold almost none of the posterior that there would be without them."""
    model = analysis.model
    if not model.bounds or analysis.saved:
        return
    free = Analysis(analysis.summary.narrowed(replace(model, bounds=())))
    names = [name for name, _, _ in model.bounds]
    rows = free.basis_map.to_printed[[free.summary.design.plan.names.index(n) for n in names]]
    ends = np.clip([limits for _, *limits in model.bounds], -_OPEN_END, _OPEN_END).T
    low, high = Estimate(free.project(rows)).cdf(np.nextafter(ends, [[-np.inf], [np.inf]]))
    pressed = [name for name, mass in zip(names, high - low, strict=True) if mass < _LEAST_MASS]
    if pressed:
        yield Note(
            "prior-conflict",
            f"The data lie far outside the bounds of {listed(pressed)}, so the estimate is "
            "pressed against a limit. Check the bounds, the signs and the model.",
        )
