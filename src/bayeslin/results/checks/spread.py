"""Remedies for a spread that changes, and for a response that is far from normal."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import TINY, Array
from bayeslin.design.spec import ModelSpec
from bayeslin.inference.checks.patterns import log_variances, spread_explained
from bayeslin.model.noise import NormalNoise, Spread
from bayeslin.model.noise.power import Power
from bayeslin.model.noise.remedy import Remedy, Unexplained
from bayeslin.model.noise.sums import conflict
from bayeslin.numerics.linalg.triangular import orthonormal
from bayeslin.results.checks.suspects import Suspects

_LEVEL = 0.012  # the chance of a false alarm
_LEAST_RATIO = 1.3  # of the widest sd to the narrowest
_LEAST_GAIN = 0.01  # in log likelihood for each row; less changes no conclusion
_MOST_LEVELS = 30
_FITTED = "the fitted value"
_FEWEST_ROWS = 12
_ROUNDING = 1e-12  # of the largest value: fitted values so close are the same


class _Spread(NamedTuple):
    """The `variances` of the rows that one suspect would give, and about their log Bayes factor."""

    words: str
    gain: float
    variances: Array


def changing_spread(left: Unexplained, suspects: Suspects) -> Remedy | None:
    """For the predictor, or the fitted value, that best explains a change in the spread."""
    if len(left.rows) < _FEWEST_ROWS:
        return None
    best = max(_spreads(left, suspects), key=lambda each: each.gain, default=None)
    if best is None:
        return None
    return Remedy("spread", best.words, best.gain, left.reweighted(best.variances))


def _spreads(left: Unexplained, suspects: Suspects) -> Iterator[_Spread]:
    """One for each suspect that the spread surely changes with, and by enough to matter."""
    fitted, along = suspects.fitted, dict(suspects.numbers)
    if suspects.design.model.model_space.groupings:  # a group's effect is partly its own residuals
        fitted = left.basis @ (fitted / left.sds @ left.basis) * left.sds
    # Where the curve is flat, ranks would follow the rounding, which grows with the residual.
    tie = _ROUNDING * np.abs([suspects.response, fitted]).max() + TINY
    fitted = np.rint(fitted / tie) * tie
    if _is_new(fitted, suspects):
        along[_FITTED] = fitted
    bases = {name: np.vander(_ranks(x), 4, increasing=True) for name, x in along.items()}
    for name, (codes, labels) in suspects.levels.items():
        if len(labels) <= min(_MOST_LEVELS, len(codes) / 4):
            bases[name] = np.eye(len(labels))[codes]
    judged = left.room > 0.01
    for name, columns in bases.items():
        is_number = name in along
        tested = orthonormal(columns[:, :3] if is_number else columns)
        if not judged.all():  # a row that fits itself says nothing of the spread
            tested = orthonormal(tested * judged[:, None])
        inflation = left.inflation(along[name] if is_number else suspects.column(name), power=2)
        if spread_explained(left, tested, judged).deflated(inflation).chance > _LEVEL / len(bases):
            continue
        basis = orthonormal(columns * judged[:, None])
        logs = log_variances(left, basis)
        logs = np.where(judged, logs, np.median(logs[judged]))
        narrow, wide = np.quantile(logs, [0.05, 0.95] if is_number else [0, 1])
        ratio = math.exp((wide - narrow) / 2)
        if ratio > _LEAST_RATIO:
            if is_number:
                words = _along(name, along[name], logs, ratio, suspects)
            else:
                words = _among(name, logs, ratio, suspects)
            gain = left.gain_from(np.exp(logs)) - basis.shape[1] - math.log(len(bases))
            yield _Spread(words, gain, np.exp(logs))


def _is_new(fitted: Array, suspects: Suspects) -> bool:
    """Whether the fitted value varies, and is not just one predictor over again."""
    numbers = list(suspects.numbers.values())
    if not np.ptp(fitted) > 1e-9 * np.abs(fitted).max():
        return False
    if len(numbers) + len(suspects.levels) != 1:
        return True
    return bool(numbers) and abs(np.corrcoef(_ranks(fitted), _ranks(numbers[0]))[0, 1]) < 0.99


def _ranks(x: Array) -> Array:
    """From -1 to 1, with ties at their middle."""
    ordered = np.sort(x)
    places = np.searchsorted(ordered, x) + np.searchsorted(ordered, x, "right")
    return np.interp(places, [places.min(), places.max()], [-1, 1])


def _times(ratio: float) -> str:
    return f"{ratio:.2g}" if ratio < 10 else f"{ratio:,.0f}"


def _advice(suspects: Suspects, term: str | None) -> str:
    """What models a spread that follows a term, or with no term the fitted value."""
    model = suspects.design.model
    if model.sigma is not None:
        return "The error bars do not show this, so correct sigma= to follow it."
    if model.weights is not None:
        return "The weights do not allow for this, so correct them to follow it."
    parts = [] if len(model.noise) > 1 else [p for p in model.noise[0].parts if p != NormalNoise()]
    if any(isinstance(part, Spread) for part in parts):
        if term in model.noise_variables and term in suspects.numbers:
            return f"In Spread, try smooth({term}) in place of the terms in {term}."
        return f"Add {term or 'the terms that it follows'} to those of Spread."
    wanted = Power() if term is None else Spread(term)
    added = [part for own in model.additions for part in own]
    if any(conflict(wanted, part) for part in parts + added):
        return "Pass weights= of 1/sd² for each row."
    return f'Try noise="{" + ".join(part.label for part in (*parts, wanted))}".'


def _along(name: str, x: Array, logs: Array, ratio: float, suspects: Suspects) -> str:
    widest, term = _ranks(x)[logs.argmax()], None
    where = "low" if widest < -0.45 else "high" if widest > 0.45 else "middling"
    grows_with_size = np.corrcoef(_ranks(np.abs(x)), logs)[0, 1] >= 0.5
    if name != _FITTED:
        spans_decades = x.min() > 0 and x.max() > 10 * x.min()
        term = f"log({name})" if spans_decades else name
        if where == "middling":
            term = f"smooth({name})"
    elif not (grows_with_size and suspects.design.model.has_true_zero):
        term = " + ".join([*suspects.numbers, *suspects.levels])
    return (
        f"The spread changes by about {_times(ratio)} times, and is widest where {name} is "
        f"{where}. {_advice(suspects, term)}"
    )


def _among(name: str, logs: Array, ratio: float, suspects: Suspects) -> str:
    codes, labels = suspects.levels[name]
    wide, narrow = labels[codes[logs.argmax()]], labels[codes[logs.argmin()]]
    return (
        f"The spread is about {_times(ratio)} times as wide where {name} is {wide} as where it is "
        f"{narrow}. {_advice(suspects, suspects.term_for(name))}"
    )


def _is_as_measured(model: ModelSpec) -> bool:
    """Whether the response is a plain column, with no offset and no error bars."""
    space = model.model_space
    return space.response.kind == "name" and model.sigma is None and not space.offset


def logarithm(left: Unexplained, suspects: Suspects, others: set[str]) -> Remedy | None:
    """Taking the log of the response, if that can be done. It may cure the `others` too."""
    model, y, fitted = suspects.design.model, suspects.response, suspects.fitted
    node, is_penalised = model.model_space.response, bool(suspects.design.plan.penalties)
    if not _is_as_measured(model) or y.min() <= 0 or model.has_shapes:
        return None
    if is_penalised and not others & {"spread", "curvature"}:
        return None  # the gain is then too rough to stand alone
    kind = "spread" if "spread" in others else "transform"
    least = 3 if others else 6
    # Scaled by the geometric mean, the Jacobian is one (Box and Cox, 1964).
    logs = np.log(y)
    if is_penalised:
        logs = logs - np.log(np.maximum(fitted, y.min()))
    after, before = (
        replace(left, values=each / left.sds, quoted=False)
        for each in (logs * np.exp(np.log(y).mean()), y - fitted)
    )
    logged, plain = after.residuals, before.residuals
    if not logged.any():
        return None
    gain = left.dof * math.log(np.linalg.norm(plain) / np.linalg.norm(logged))
    if not gain > max(least, _LEAST_GAIN * left.dof):
        return None
    sign = "The spread grows with" if kind == "spread" else "The residuals suit the log of"
    words = (
        f"{sign} {node.text}. Try log({node.text}) as the response. That changes the question: "
        "effects become ratios, and the curve is the median and not the mean."
    )
    return Remedy(kind, words, gain, after)


def discreteness(left: Unexplained, suspects: Suspects, spreads: bool) -> Remedy | None:
    """A response of two values, or of counts, which no normal noise describes."""
    model, y = suspects.design.model, suspects.response
    node = model.model_space.response
    if not _is_as_measured(model) or len(y) < 10:
        return None
    if ((y == y.min()) | (y == y.max())).all():
        words = (
            f"{node.text} is only ever {y.min():g} or {y.max():g}. The curve is then a mean, or a "
            "probability, whose intervals are approximate, and those for a new reading mean "
            "nothing. Logistic regression suits such data, and bayeslin has none."
        )
        return Remedy("response", words, math.inf)
    if y.min() < 0 or (y != np.rint(y)).any():
        return None
    from scipy.special import pdtrc

    # A score has a ceiling, which several Poisson counts with these means would have passed.
    if pdtrc(y.max(), np.clip(suspects.fitted, 0, y.max())).sum() > 5:
        return None
    dispersion = np.sum((y - suspects.fitted) ** 2) / left.dof / y.mean()
    # Large counts are nearly normal, and nothing tells them from rounded measurements.
    is_small = (np.quantile(y, 0.1) if spreads else y.mean()) < 15
    if np.mean(y == 0) >= 0.05 or (0.6 < dispersion < 1.7 and is_small):
        words = (
            f"{node.text} looks like counts, whose spread grows with their mean and which cannot "
            f"go below zero. Poisson regression suits them, and bayeslin has none. "
            f"sqrt({node.text}) as the response evens the spread, but changes the question to the "
            "typical count."
        )
        return Remedy("response", words, math.inf)
    return None
