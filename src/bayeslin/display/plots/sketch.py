"""The numbers behind a picture, on the scale that it shows and to the accuracy that it can."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayeslin.arrays import Array, slices
from bayeslin.display.plots import bands
from bayeslin.display.plots.inside import members_of, model_of, scale_of
from bayeslin.display.plots.reference import Reading, Reference, Table
from bayeslin.errors import InputError
from bayeslin.inference.posterior.projection import Projection
from bayeslin.inference.posterior.thinning import subsampled
from bayeslin.numerics.distributions.distribution import pooled
from bayeslin.results.estimate import Estimate, mixed
from bayeslin.results.response import Transform, transform_for

if TYPE_CHECKING:
    from bayeslin.display.plots.given import Shown
    from bayeslin.results.fit import Results

# Rows times draws of a learned shape. The more rows, the less one sd of the curve is on the page.
_MOST_CELLS, _FEWEST_NODES = 400_000, 32
# Each node of a trend smooths every column over all the rows, which by their number pin it down.
_MOST_SMOOTHED, _FEWEST_SMOOTHED = 600_000, 5
_IN_TAILS = 10  # nodes that are kept for each tail's share of the mass: 400 for a 95% band
_ACROSS_TRANSFORMS = 10  # how many times dearer a quantile is, when it is sought among them
_DRAWS = 6_000  # they place the ends of a 95% band to 0.035 sd, about the width of a line
_ROWS_AT_ONCE = 2_000  # of an average, in which each stands for many
_UNSEEN = 1e-4  # the probability of a transform that cannot move a line


@dataclass(frozen=True)
class Sketch:
    """A fit, with the transform to undo for each of its members, if any."""

    fit: Results
    transforms: tuple[Transform | None, ...]

    @classmethod
    def of(cls, fit: Results, scale: str | None) -> Sketch:
        """The sketch on a `scale`: by default the response's, if the left side can be undone."""
        asked = scale_of(fit, scale)
        try:
            designs = (analysis.summary.design for analysis, _ in members_of(fit))
            transforms = tuple(
                transform_for(d, "response" if asked is None else asked) for d in designs
            )
            for transform in filter(None, transforms):
                transform.check()
        except InputError:
            if asked is not None:
                raise
            transforms = (None,)
        return cls(fit, transforms)

    @classmethod
    def additive(cls, fit: Results, scale: str | None, what: str) -> Sketch:
        """The sketch on the most probable left side, the only scale on which `what` exists."""
        if scale not in (None, "model") and any(cls.of(fit, scale).transforms):
            raise InputError(
                f"plot: {what} are on the scale of {fit.left_side}. Leave out scale=, or draw the "
                "kind 'fit'."
            )
        return cls(fit, (None,))

    @property
    def scale(self) -> str | None:
        """The `scale=` that makes the fit answer on the picture's scale."""
        return "response" if any(self.transforms) else None

    @property
    def name(self) -> str:
        """The name of the vertical axis: the response, or the left side."""
        left = model_of(self.fit).model_space.response
        return left.columns[0] if self.transforms[0] else left.label

    def undone(self, values: Array, member: int = 0) -> Array:
        """Values of a member's left side, as the picture shows them."""
        transform = self.transforms[member]
        return (
            np.where(np.isnan(values), np.nan, transform.backward(values)) if transform else values
        )

    @property
    def _weights(self) -> dict[int, float]:
        """The probability of each member that can be seen."""
        each = [probability for _, probability in members_of(self.fit)[: len(self.transforms)]]
        seen = {member: p for member, p in enumerate(each) if p > _UNSEEN or not member}
        return {member: p / sum(seen.values()) for member, p in seen.items()}

    def projection(
        self, where: Reference, table: Table, reading: Reading | None = None, member: int = 0
    ) -> Projection:
        """A member's curve or new reading, on the scale of its left side."""
        found = where.projection(members_of(self.fit)[member][0], table, reading)
        if not any(model_of(self.fit).trends):
            return found
        count = _MOST_SMOOTHED // max(self.fit.rows_used * found.posterior.size, 1)
        return replace(found, posterior=subsampled(found.posterior, max(count, _FEWEST_SMOOTHED)))

    def estimate(
        self, where: Reference, table: Table, reading: Reading | None = None, tail: float = 0.0
    ) -> Estimate:
        """The curve or a new reading; exactly, or well enough for quantiles out to a `tail`."""
        each = []
        for member, weight in self._weights.items():
            found = self.projection(where, table, reading, member)
            found = _for_quantiles(found, tail) if tail else found
            transform = self.transforms[member]
            each.append((Estimate(transform.undone(found) if transform else found), weight))
        return mixed(each)

    def _means(self, where: Reference, table: Table, member: int = 0) -> Array:
        size = next(iter(table.values())).shape[0]
        parts = slices(size, _ROWS_AT_ONCE) if where.averaged else [slice(0, size)]
        tables = ({name: column[part] for name, column in table.items()} for part in parts)
        each = (_light(self.projection(where, own, None, member), size) for own in tables)
        return np.concatenate([projection.means for projection in each])

    def centre(self, where: Reference, table: Table) -> Array:
        """The mean of the curve, with any transform undone; at any number of rows."""
        each = [self.undone(self._means(where, table, m), m) for m in self._weights]
        return np.asarray(np.array([*self._weights.values()]) @ np.array(each))

    def moments(
        self, where: Reference, table: Table, reading: Reading | None = None
    ) -> tuple[Array, Array]:
        """The centre and the sd. Under a transform, that is half the span of mean ± sd, undone."""
        each = []
        for member in self._weights:
            mean, sd = _light(self.projection(where, table, reading, member)).moments
            if self.transforms[member]:
                low, mean, high = self.undone(np.array([mean - sd, mean, mean + sd]), member)
                with np.errstate(invalid="ignore"):
                    sd = np.abs(high - low) / 2
            each.append((mean, sd))
        means, sds = np.transpose(each, (1, 0, 2))
        weights = np.array([*self._weights.values()])
        return each[0] if len(each) == 1 else pooled(weights, means, sds)

    def line(self, where: Reference, table: Table, is_smooth: bool) -> Array:
        """The curve to draw: its centre, or the median of an average over transforms."""
        if len(self._weights) == 1:
            return self.centre(where, table)
        return np.asarray(self._quantiles(where, table, [0.5], is_smooth)[0])

    def band(
        self,
        where: Reference,
        table: Table,
        level: float,
        is_smooth: bool,
        reading: Reading | None = None,
    ) -> Array:
        """The central intervals, (2, rows), which are interpolated if the curve `is_smooth`."""
        shares = [(1 - level) / 2, (1 + level) / 2]
        if len(self._weights) > 1:
            return self._quantiles(where, table, shares, is_smooth, reading)
        left = replace(self, transforms=(None,))
        return np.sort(self.undone(left._quantiles(where, table, shares, is_smooth, reading)), 0)

    def _quantiles(
        self,
        where: Reference,
        table: Table,
        shares: list[float],
        is_smooth: bool,
        reading: Reading | None = None,
    ) -> Array:
        whole = self.estimate(where, table, reading)
        nodes = sum(members_of(self.fit)[m][0].posterior.node_count for m in self._weights)
        effort = nodes * (_ACROSS_TRANSFORMS if len(self._weights) > 1 else 1)
        if not is_smooth or bands.is_cheap(len(whole), effort):
            return whole.quantile(np.reshape(shares, (-1, 1)))
        if reading is None and len(self._weights) > 1 and model_of(self.fit).has_shapes:
            # The cdf of several samples moves in jumps, among which a search is slow.
            return np.quantile(whole.draw(_DRAWS), shares, axis=0, method="inverted_cdf")
        ask = partial(self.estimate, where, reading=reading, tail=min(shares[0], 0.025))
        return bands.quantiles(ask, table, shares, self.moments(where, table, reading))

    def fitted(self, shown: Shown) -> Array:
        """The centre of the curve at each fitted row."""
        return self.centre(Reference(self.fit), shown.table)

    def readings(self, shown: Shown) -> Array:
        """The response at each fitted row."""
        return shown.as_read if self.transforms[0] else shown.observed.response

    def error_bars(self, shown: Shown, left: Array) -> Array | None:
        """How far one quoted sd reaches below and above some values of the left side; (2, rows)."""
        if (sigma := shown.observed.sigma) is None:
            return None
        ends = np.sort(self.undone(np.array([left - sigma, left + sigma])), axis=0)
        return np.asarray(np.abs(ends - self.undone(left)))

    def moved(self, shown: Shown, where: Reference, table: Table) -> Array | None:
        """Partial residuals on the left side's scale: each reading, moved to its row of a table.

        They are None if the data cannot give the curve there.
        """
        held = self._means(where, table)
        if np.isnan(held).all():
            return None
        return shown.observed.response - self._means(Reference(self.fit), shown.table) + held


def _for_quantiles(projection: Projection, tail: float) -> Projection:
    """Thin the nodes for quantiles out to `tail`, unless most of the spread is between nodes."""
    if projection.posterior.node_count <= (count := round(_IN_TAILS / tail)):
        return projection
    trial = projection.mixture(np.linspace(0, projection.size - 1, 3).astype(np.intp))
    between = (trial.locations - trial.locations @ trial.weights[:, None]) ** 2 @ trial.weights
    if not (trial.scales**2 @ trial.weights > between).any():
        return projection
    return replace(projection, posterior=subsampled(projection.posterior, count))


def _light(projection: Projection, rows: int = 0) -> Projection:
    """Thin a learned shape's draws for quick moments; `rows` counts all of a split table."""
    if projection.noise is None or projection.noise.shapes is None:
        return projection
    count = max(_MOST_CELLS // max(rows, projection.size, 1), _FEWEST_NODES)
    return replace(projection, posterior=subsampled(projection.posterior, count))
