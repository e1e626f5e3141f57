"""The answer to any question, and arithmetic on answers."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np

from bayeslin.arrays import Array
from bayeslin.errors import InputError, unknown
from bayeslin.numerics.distributions.distribution import Distribution
from bayeslin.numerics.distributions.mixture import Mixture
from bayeslin.numerics.distributions.sample import Sample
from bayeslin.numerics.distributions.selected import Selected
from bayeslin.numerics.distributions.transformed import Transformed
from bayeslin.results.marginals import Marginals
from bayeslin.results.note import Note
from bayeslin.results.origin import Origin

_OWN_DRAWS = 8192
_FEW_UNDEFINED = 0.002  # of the draws


class Estimate(Marginals):
    """One distribution for each row that was asked about.

    `outside` flags the rows that lie beyond the data, and `notes` say what else to know.
    Methods take one value, or one for each row; more axes may come before that one. One that is
    `skewed`, by undoing a transform, may have no moments. Its tables lead with the median, and its
    `mean` and `sd` are those of the central 99.9%.

    Arithmetic with numbers is exact. With another estimate of the same fit it keeps their
    correlation; it is exact for sums of curves or coefficients, and is otherwise by draws.
    """

    _origin: Origin | None = None  # it stays behind when an estimate is pickled
    __array_ufunc__ = None  # so that an array on the left leaves the arithmetic to us

    def __init__(
        self,
        distribution: Distribution,
        *,
        index: Any = None,
        outside: Callable[[], Array] | None = None,
        notes: tuple[Note, ...] = (),
        skewed: bool = False,
        origin: Origin | None = None,
    ) -> None:
        super().__init__(distribution, index=index, outside=outside, notes=notes, skewed=skewed)
        self._origin = origin

    @classmethod
    def of(
        cls,
        origin: Origin,
        index: Any = None,
        notes: tuple[Note, ...] = (),
        outside: Callable[[], Array] | None = None,
    ) -> Self:
        """Exact if it is a sum of coefficients, and otherwise from the draws."""
        if origin.linear:
            skewed = origin.linear.analysis.model.has_shapes
            return cls(
                origin.linear.distribution,
                index=index,
                outside=outside,
                notes=notes,
                skewed=skewed,
                origin=origin,
            )
        with np.errstate(all="ignore"):
            draws = origin.draws
        shares = (is_undefined := ~np.isfinite(draws)).mean(axis=0)
        if shares.any():
            # A few such draws stand at the middle. With more there is no answer.
            answered = np.where(shares > _FEW_UNDEFINED, 0.0, draws)
            middles = np.nanquantile(answered, 0.5, axis=0, method="lower")
            draws = np.where(
                shares > _FEW_UNDEFINED, np.nan, np.where(is_undefined, middles, draws)
            )
        if (partly := shares[(shares > _FEW_UNDEFINED) & (shares < 1)]).size:
            words = (
                f"This is undefined with a chance of {partly.max():.0%}, as a ratio is in a model "
                "that lacks its divisor."
            )
            notes = (*notes, Note("undefined", words))
        return cls(
            Sample(draws), index=index, outside=outside, notes=notes, skewed=True, origin=origin
        )

    @property
    def origin(self) -> Origin:
        """How it follows from the posterior."""
        if self._origin is None:  # it then goes with no other estimate
            self._origin = Origin(self._distribution, len(self), partial(self.draw, _OWN_DRAWS))
        return self._origin

    def undone(
        self, exactly: Callable[[Distribution], Distribution], by_draws: Callable[[Array], Array]
    ) -> "Estimate":
        """A monotone function of it, given as what that does to distributions and to draws."""
        origin = self.origin.mapped(by_draws)
        return self._holding(exactly(self._distribution), origin, skewed=True)

    def _holding(self, found: Distribution, origin: Origin | None, *, skewed: bool) -> "Estimate":
        """Other distributions for the same rows."""
        labels = {"index": self._index, "outside": self._outside, "notes": self.notes}
        return Estimate(found, **labels, skewed=skewed, origin=origin)

    def labelled(self, labels: Iterable[Any]) -> Self:
        """The same, with a label for each row."""
        found = copy(self)
        found._index, found._origin = list(labels), self._origin
        if len(found._index) != len(self):
            raise InputError(f"There are {len(self):,} rows. Give one label for each.")
        return found

    def row(self, label: Any) -> "Estimate":
        """One row, by its label or else by its position."""
        labels = [] if self._index is None else list(self._index)
        if label not in labels and not (isinstance(label, int) and -len(self) <= label < len(self)):
            raise InputError(unknown("row", label, map(str, labels or range(len(self)))))
        position = labels.index(label) if label in labels else label % len(self)
        return self._repeated(position, 1, labels[position : position + 1] or None)

    def _repeated(self, position: int, count: int, index: Any) -> "Estimate":
        from scipy.sparse import csr_array

        matrix = csr_array(
            (np.ones(count), np.full(count, position), np.arange(count + 1)), (count, len(self))
        )
        return Estimate(
            Selected(self._distribution, position, count),
            index=index,
            outside=lambda: np.full(count, self.outside[position]),
            notes=self.notes,
            skewed=self._skewed,
            origin=self._origin and self._origin.times(matrix),
        )

    def _like(self, size: int, other: "Estimate | None" = None) -> "Estimate":
        """With so many rows, to go with a number or an estimate that has them."""
        if len(self) != size and 1 not in (len(self), size):
            raise InputError(
                f"There are {len(self):,} rows and {size:,}. Give one, or one for each row."
            )
        return (
            self._repeated(0, size, other._index if other is not None else None)
            if len(self) < size
            else self
        )

    def _scaled(self, units: Any, shifts: Any) -> "Estimate":
        units, shifts = (self._by_row(each, "The numbers") for each in (units, shifts))
        if (
            max(units.ndim, shifts.ndim) > 1
            or not (np.isfinite(units + shifts) & (units != 0)).all()
        ):
            raise InputError("An estimate takes finite numbers, and no factor of zero.")
        own = self._like(max(units.size, shifts.size))
        units, shifts = (np.broadcast_to(each, len(own)) for each in (units, shifts))
        found = Transformed.scaled(own._distribution, units, shifts)
        origin = own._origin and own._origin.scaled(units, shifts)
        return own._holding(found, origin, skewed=own._skewed)

    def _with(self, other: Any, operation: Callable[[Array, Array], Array]) -> "Estimate":
        if not isinstance(other, Estimate):
            own = self._like((numbers := self._by_row(other, "The numbers")).size)
            return Estimate.of(
                own.origin.mapped(lambda draws: operation(draws, numbers)),
                own._index,
                own.notes,
                own._outside,
            )
        one, other = self._like(len(other), other), other._like(len(self), self)
        notes = tuple(dict.fromkeys(one.notes + other.notes))
        is_alike = (
            other._index is None or one._index is None or list(one._index) == list(other._index)
        )
        origin = one.origin.joined(other.origin, operation)
        return Estimate.of(
            origin, one._index if is_alike else None, notes, lambda: one.outside | other.outside
        )

    def __neg__(self) -> "Estimate":
        return self._scaled(-1, 0)

    def __add__(self, other: Any) -> "Estimate":
        return self._with(other, np.add) if isinstance(other, Estimate) else self._scaled(1, other)

    def __mul__(self, other: Any) -> "Estimate":
        return (
            self._with(other, np.multiply)
            if isinstance(other, Estimate)
            else self._scaled(other, 0)
        )

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> "Estimate":
        return self + (
            -other if isinstance(other, Estimate) else -self._by_row(other, "The numbers")
        )

    def __rsub__(self, other: Any) -> "Estimate":
        return self._scaled(-1, other)

    def __truediv__(self, other: Any) -> "Estimate":
        if isinstance(other, Estimate):
            return self._with(other, np.divide)
        with np.errstate(divide="ignore"):
            return self._scaled(1 / self._by_row(other, "The numbers"), 0)

    def __rtruediv__(self, other: Any) -> "Estimate":
        return self._with(other, lambda own, numbers: numbers / own)

    def __pow__(self, other: Any) -> "Estimate":
        return self._with(other, np.power)

    def __rpow__(self, other: Any) -> "Estimate":
        return self._with(other, lambda own, numbers: numbers**own)


def mixed(each: Sequence[tuple[Estimate, float]]) -> Estimate:
    """The mixture of some answers to one question, with the labels and the notes of the first."""
    if len(each) == 1:
        return each[0][0]
    first, weights = each[0][0], np.array([weight for _, weight in each])
    found = Mixture([estimate._distribution for estimate, _ in each], weights, is_heavy=True)
    origins = [estimate._origin for estimate, _ in each if estimate._origin]
    origin = Origin.mixed(origins, found.weights) if len(origins) == len(each) else None
    return first._holding(found, origin, skewed=True)
