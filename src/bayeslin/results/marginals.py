"""A vector of distributions with labels: its moments, quantiles and tables."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayeslin.arrays import Array
from bayeslin.data.alignment import aligned
from bayeslin.errors import InputError
from bayeslin.formatting import markup, tables, text
from bayeslin.numerics.distributions.distribution import Distribution
from bayeslin.progress import progress
from bayeslin.results.arguments import checked_count, floats_of, generator
from bayeslin.results.note import Note
from bayeslin.results.portable import Portable


class Marginals(Portable):
    """What an `Estimate` says of each of its rows."""

    def __init__(
        self,
        distribution: Distribution,
        *,
        index: Any = None,
        outside: Callable[[], Array] | None = None,
        notes: tuple[Note, ...] = (),
        skewed: bool = False,
    ) -> None:
        self._distribution, self._index, self._outside = distribution, index, outside
        self.notes, self._skewed = notes, skewed

    def __len__(self) -> int:
        return self._distribution.size

    @property
    @progress("Finding means")
    def mean(self) -> Array:
        """The means; the centre, for a Student-t too heavy to have one."""
        return self._distribution.moments[0].copy()

    @property
    @progress("Finding sds")
    def sd(self) -> Array:
        """The standard deviations; infinite where they do not exist."""
        return self._distribution.moments[1].copy()

    @property
    def median(self) -> Array:
        """The medians."""
        return self.quantile(0.5)

    @property
    def outside(self) -> Array:
        """Whether each row lies outside the data, so that its estimate is an extrapolation."""
        return self._outside() if self._outside else np.zeros(len(self), bool)

    @property
    def component_count(self) -> int:
        """How many distributions are mixed in each row. The cost of a quantile grows with it."""
        return self._distribution.node_count

    @property
    def monte_carlo_error(self) -> float:
        """The standard error of a 95% interval's end, in sds; zero unless it is from draws."""
        return self._distribution.sampling_error

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The lower and upper ends of the central intervals that hold `level` of the mass."""
        if not isinstance(level, Real) or not 0 < float(level) < 1:
            raise InputError(f"The level must be between 0 and 1, such as 0.95, not {level}.")
        lower, upper = self.quantile([[(1 - level) / 2], [(1 + level) / 2]])
        return lower, upper

    def quantile(self, q: ArrayLike) -> Array:
        """The values below which the share q of the mass lies."""
        shares = self._by_row(q, "The shares of a quantile")
        if not ((shares > 0) & (shares < 1)).all():
            raise InputError(f"A quantile must be strictly between 0 and 1, not {shares}.")
        return self._broadcast(self._distribution.quantile, shares)

    def cdf(self, v: ArrayLike) -> Array:
        """The probability of v or less."""
        return self._broadcast(self._distribution.cdf, self._by_row(v, "The values"))

    def logpdf(self, v: ArrayLike) -> Array:
        """The log density at v; infinite at a point mass."""
        return self._broadcast(self._distribution.logpdf, self._by_row(v, "The values"))

    @progress("Drawing")
    def draw(self, n: int, seed: int | np.random.Generator = 0) -> Array:
        """Joint draws, of shape (n, rows)."""
        return self._distribution.draw(checked_count(n), generator(seed))

    def table(self, level: float = 0.95) -> dict[str, Array]:
        """`mean`, `sd`, `lower` and `upper` as arrays; after the `median`, if it is skewed."""
        lower, upper = self.interval(level)
        if self._skewed:
            ends = {"median": self.median, "lower": lower, "upper": upper}
            return ends | {"mean": self.mean, "sd": self.sd}
        return {"mean": self.mean, "sd": self.sd, "lower": lower, "upper": upper}

    def head(self, rows: int, level: float = 0.95) -> dict[str, Any]:
        """The table of the first rows, with their labels as `name`, at the cost of those alone."""
        first = Marginals(self._distribution.first(rows), skewed=self._skewed).table(level)
        labels = range(len(self)) if self._index is None else self._index
        parts = (label if isinstance(label, tuple) else (label,) for label in labels[:rows])
        names = [", ".join(str(part).removesuffix(" 00:00:00") for part in each) for each in parts]
        return {"name": names} | {k: v[:rows] for k, v in first.items()}

    def to_frame(self, level: float = 0.95) -> Any:
        """The table as a pandas frame."""
        import pandas as pd

        return pd.DataFrame(self.table(level), index=self._index, copy=False)

    def _by_row(self, given: ArrayLike, what: str) -> Array:
        return floats_of(aligned(given, self._index if len(self) > 1 else None, "values"), what)

    @progress("Finding intervals")
    def _broadcast(self, ask: Callable[[Array], Array], values: Array) -> Array:
        size = len(self)
        if values.ndim and size != 1 and values.shape[-1] not in (1, size):
            raise InputError(
                f"There are {size:,} rows and {values.shape[-1]:,} values. Give one value, "
                "or one for each row."
            )
        values = np.broadcast_to(values, np.broadcast_shapes(values.shape, (size,)))
        if not values.size:
            return np.empty(values.shape)
        return ask(values.reshape(-1, size)).reshape(values.shape)

    def remarks(self) -> list[tuple[str, str]]:
        """What is printed under its table, each with a label."""
        lines = [("Note", note.text) for note in self.notes]
        if error := self.monte_carlo_error:
            lines.append(
                ("Accuracy", f"From draws. The end of an interval is good to about {error:.1g} sd.")
            )
        return lines

    def cells(self, limit: int = 20, level: float = 0.95) -> tables.Table:
        """Its first rows as text."""
        head, flags = self.head(limit, level), self.outside[:limit]
        names = [
            f"{name} (outside)" if flag else name
            for name, flag in zip(head["name"], flags, strict=True)
        ]
        table = tables.estimates("", {**head, "name": names}, limit, level)
        return tables.Table("", table.headings, table.rows, len(self) - len(table.rows))

    def __repr__(self) -> str:
        lines = (text.hanging(f"{label}: ", words) for label, words in self.remarks())
        return "\n".join([text.table(self.cells()), *lines])

    def _repr_html_(self) -> str:
        return markup.fragment(markup.titled(self.cells()), markup.labelled(self.remarks()))
