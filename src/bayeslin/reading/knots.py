"""A first pass over the rows finds the range of each basis, and the knots of each smooth."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import Batch, joined_batches, stored
from bayeslin.design.design import Knots
from bayeslin.design.extent import Extent, ranges_of
from bayeslin.design.reparameterise import BasisMap
from bayeslin.design.rows import Rows, taken, usable_rows
from bayeslin.design.spec import ModelSpec
from bayeslin.errors import InputError
from bayeslin.model.noise import NormalNoise
from bayeslin.model.terms import BASES
from bayeslin.model.terms.smooth import Smooth
from bayeslin.reading.lack_of_fit import Residuals
from bayeslin.reading.observing import observations_of
from bayeslin.reading.summarising import summary_of
from bayeslin.summary.span import Span

MOST_ROWS = 2**15  # past this many, the knots come from a random sample
_EVENLY = 0.2  # the share of the knots that are spread over the range, and not over the values
_GAP = 8.0  # the ratio of the widths of two neighbouring cells that makes one a gap
_GROWTH = 1.5  # from each size that is tried to the next
_MARGIN = 2.0  # a size over one that shows no lack of fit, so that the bias is far below the noise
_EVIDENCE = 2.0  # the log Bayes factor that counts as lack of fit


def knotted(model: ModelSpec) -> list[str]:
    """The variables whose bases take their range from the data."""
    factors = (factor for term in model.model_space.terms for factor in term.factors)
    return list(
        dict.fromkeys(
            factor.variables[0].text
            for factor in factors
            if factor.kind in BASES
            and BASES[factor.kind].has_knots
            and "range" not in dict(factor.options)
        )
    )


def needs_range(variable: str, why: str) -> InputError:
    """The error for a basis that cannot find its range."""
    return InputError(
        f"The basis of {variable} is spread over the range of the data, and {why}. "
        f"Give the range yourself, as in spline({variable}, 9, range=(0, 10))."
    )


@dataclass(frozen=True)
class Survey:
    """The extents of the knotted variables and, for smooths, one in `step` of the usable rows."""

    model: ModelSpec
    extents: Mapping[str, Extent] = field(default_factory=dict)
    sample: tuple[Batch, ...] = ()
    step: int = 1

    @classmethod
    def of(cls, model: ModelSpec, batches: Iterator[Batch]) -> "Survey":
        """The survey of some batches."""
        survey = cls(model)
        for batch in batches:
            rows = usable_rows(model, batch)
            if not rows.size:
                continue
            extents = {text: rows.extents[text] for text in knotted(model)}
            sample = (Batch(rows.batch.columns, rows.size),) if model.model_space.adaptive else ()
            survey = survey.merged(cls(model, extents, sample))
        return survey

    def merged(self, later: "Survey") -> "Survey":
        """The survey of both sets of rows."""
        extents = self.extents or later.extents
        if self.extents and later.extents:
            extents = {text: own.union(later.extents[text], 0.0) for text, own in extents.items()}
        count = sum(each.step * batch.size for each in (self, later) for batch in each.sample)
        step = max(self.step, later.step, 2 ** math.ceil(math.log2(max(count / MOST_ROWS, 1))))
        sample = tuple(
            _thinned(batch, step // each.step) for each in (self, later) for batch in each.sample
        )
        return Survey(
            self.model,
            extents,
            (joined_batches(list(sample), self.model.columns),) if sample else (),
            step,
        )

    def knots(self, model: ModelSpec) -> Knots:
        """Each variable's knots, for the model as it is to be summarised."""
        for text in knotted(model):
            if text not in self.extents:
                raise needs_range(text, "there are no usable rows")
            if (extent := self.extents[text]).shape is None and extent.low == extent.high:
                raise needs_range(text, f"{text} is {extent.low:g} in every row")
        ranges = ranges_of(self.extents)
        texts = [text for text in model.model_space.adaptive if text in ranges]
        if not texts:
            return ranges
        plain = replace(
            model,
            correlated=False,
            noise=(NormalNoise(),),
            discount=None,
            bounds=(),
            x_sigma=(),
            x_ratio=(),
        )
        rows = usable_rows(plain, self.sample[0])
        places = {
            text: _Places(np.asarray(stored(rows.values[text]), float), *ranges[text])
            for text in texts
        }
        sizes = _adequate_sizes(plain, rows, ranges, places)
        # The bias falls as the fourth power of the spacing, and the variance as the rows grow.
        margin = _MARGIN * max(self.step / 64, 1) ** (1 / 9)
        return ranges | {
            text: places[text].knots(min(round(margin * size), Smooth.max_size))
            for text, size in sizes.items()
        }


def _thinned(batch: Batch, step: int) -> Batch:
    """A random row of each run, since even steps could pick one of two interleaved series."""
    rows = np.arange(0, batch.size, step)
    rows = rows + np.random.default_rng(batch.size).integers(step, size=len(rows))
    return taken(batch, np.minimum(rows, batch.size - 1))


class _Places:
    """Where the values x lie on a scale from 0 to 1 that is mostly their rank."""

    def __init__(self, x: Array, low: float, high: float) -> None:
        self.values, which = np.unique(np.append(x, [low, high]), return_inverse=True)
        ranks = np.linspace(0, 1, len(self.values))
        self.scale = (1 - _EVENLY) * ranks + _EVENLY * (self.values - low) / (high - low)
        self.of_rows = self.scale[which[:-2]]

    def knots(self, size: int) -> tuple[float, ...]:
        """The knots of `size` cubic B-splines, at even steps of the scale."""
        knots = np.interp(np.linspace(0, self.scale[-1], size - 2), self.scale, self.values)
        # Where the rows end at a wide gap, a few more knots let the curve turn to cross it.
        widths, steps = np.diff(knots), np.arange(1, 4)[:, None]
        before, after = widths[1:] > _GAP * widths[:-1], widths[:-1] > _GAP * widths[1:]
        more = (
            (knots[1:-1] + steps * widths[:-1])[:, before],
            (knots[1:-1] - steps * widths[1:])[:, after],
        )
        graded = np.unique(np.concatenate([knots, *map(np.ravel, more)]))
        return tuple((graded if len(graded) < Smooth.max_size - 1 else np.unique(knots)).tolist())


def _adequate_sizes(
    model: ModelSpec, rows: Rows, ranges: Knots, places: Mapping[str, _Places]
) -> dict[str, float]:
    """For each smooth, the first of a rising series of sizes that shows no lack of fit."""
    sizes = dict.fromkeys(places, Smooth.default_size / _MARGIN)
    while growing := [
        text
        for text, size in sizes.items()
        if _MARGIN * size < min(Smooth.max_size, len(places[text].values), 0.75 * rows.size)
    ]:
        knots = {
            **ranges,
            **{text: places[text].knots(round(size)) for text, size in sizes.items()},
        }
        residuals, weights, dof = _residuals(model, rows, knots)
        fit = Residuals(model, rows, residuals, weights, dof)
        ranks = {text: each.of_rows for text, each in places.items()}
        lacking = [text for text in growing if fit.lack_of_fit(text, ranks, sizes) > _EVIDENCE]
        if not lacking:
            break
        sizes |= {text: _GROWTH * sizes[text] for text in lacking}
    return sizes


def _residuals(model: ModelSpec, rows: Rows, knots: Knots) -> tuple[Array, Array, float]:
    """The residuals of least squares on every column, their weights, and their dof."""
    summary = summary_of(model, rows.batch, knots, keep=True, near=None)
    basis_map = BasisMap(summary.design)
    observations = observations_of(basis_map, summary, rows)
    problem = basis_map.problem(summary.statistics, lambda: observations)
    spent = 0  # the degrees of freedom that groups or absorbed levels take
    groups = problem.groups if problem.groups and 2 * problem.groups.count < rows.size else None
    if groups is not None:
        spent, factor = groups.without(groups.effects)
        problem = replace(problem, factor=factor, groups=None)
    span = Span(problem, np.arange(problem.width))
    coefficients = np.zeros(basis_map.design.plan.size)
    coefficients[span.columns] = span.estimate
    if problem.absorbed:
        coefficients[problem.width :] = problem.absorbed.given(coefficients[: problem.width])
        spent = problem.spent
    residuals = observations.response - observations.all_rows @ coefficients
    weights = np.ones(rows.size) if rows.weights is None else rows.weights
    if groups is not None and (codes := observations.groups) is not None:
        residuals -= (np.bincount(codes, weights * residuals) / np.bincount(codes, weights))[codes]
    return residuals, weights, 0 if span.exact else rows.size - span.rank - spent
