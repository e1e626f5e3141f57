"""A smooth that repeats: smooth(x, period=24)."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.model.terms.basis import Basis
from bayeslin.model.terms.fourier import Fourier


class Cyclic(Basis):
    """The sine and cosine of each of the first `size` harmonics, the k-th divided by k².

    Equal independent priors on the columns then penalise ∫ f''² over one period, wherever that
    starts. A prior sd of one gives curves of unit mean square.
    """

    gloss = (
        "smooth() with a period is a Fourier series whose k-th harmonic has a zero-mean normal "
        "prior with an sd in proportion to 1/k²"
    )
    has_knots = False
    has_line = False
    penalised = True
    repeats = True
    default_size: ClassVar[int] = 20
    max_size = 300

    @classmethod
    def objection(cls, size: int, options: Mapping[str, Any]) -> str | None:
        """What is wrong with the size or the period, if anything."""
        if size < 1:
            return "A smooth with a period needs at least 1 harmonic."
        return Fourier.objection(size, options)

    @cached_property
    def _harmonics(self) -> list[Fourier]:
        return [Fourier(order, self.options) for order in range(1, self.size + 1)]

    @cached_property
    def _amplitudes(self) -> Array:
        falling = np.arange(1, self.size + 1) ** -2.0
        return np.repeat(falling / math.sqrt(falling @ falling), 2)[:, None]

    @property
    def needs_dates(self) -> bool:
        """A period with a name is measured in days."""
        return self._harmonics[0].needs_dates

    @property
    def width(self) -> int:
        """Two columns for each harmonic."""
        return 2 * self.size

    @property
    def detail(self) -> float:
        """One radian of the last harmonic."""
        return self._harmonics[-1].detail

    def fill(self, x: Array, out: Array) -> None:
        """Write the waves."""
        for index, harmonic in enumerate(self._harmonics):
            harmonic.fill(x, out[2 * index : 2 * index + 2])
        out *= self._amplitudes

    def slopes(self, x: Array) -> Array:
        """Their derivatives."""
        return np.vstack([harmonic.slopes(x) for harmonic in self._harmonics]) * self._amplitudes

    def breaks(self, start: float, stop: float) -> Array:
        """One piece to each cycle of the last harmonic."""
        return self._harmonics[-1].breaks(start, stop)
