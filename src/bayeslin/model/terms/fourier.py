"""Sines and cosines."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.errors import unknown
from bayeslin.model.terms.basis import Basis

DAYS = {"year": 365.25, "week": 7.0, "day": 1.0}
_LEAST_PERIOD = 1e-150  # below this, the squares of slopes would overflow
_MOST_PIECES = 100_000


class Fourier(Basis):
    """The sine and cosine of 2π·size·x / period. They repeat for ever."""

    gloss = "fourier(x, period, k) has the sines and cosines of the first k harmonics"
    arguments = ("period",)
    has_knots = False
    nested = True
    repeats = True

    @classmethod
    def objection(cls, size: int, options: Mapping[str, Any]) -> str | None:
        """What is wrong with the period, if anything."""
        period = options["period"]
        if isinstance(period, str):
            return None if period in DAYS else unknown("period", period, DAYS)
        return (
            None if _LEAST_PERIOD < period < math.inf else "The period must be a positive number."
        )

    @property
    def needs_dates(self) -> bool:
        """A period with a name is measured in days."""
        return isinstance(self.options["period"], str)

    @property
    def period(self) -> float:
        """The period of the first harmonic."""
        return DAYS.get(self.options["period"], self.options["period"])

    @property
    def width(self) -> int:
        """A sine and a cosine."""
        return 2

    @property
    def detail(self) -> float:
        """One radian."""
        return self.period / (2 * math.pi * self.size)

    def labels(self, call: str, variable: str) -> list[str]:
        """A harmonic is the same column whatever the number of harmonics, so it has one name."""
        period = str(self.options["period"]).removesuffix(".0")
        return [f"fourier({variable}, {period})[{wave}{self.size}]" for wave in ("sin", "cos")]

    def _angle(self, x: Array) -> Array:
        turns = x * (self.size / self.period)
        return 2 * math.pi * (turns - np.rint(turns))

    def fill(self, x: Array, out: Array) -> None:
        """Write the sine and the cosine."""
        angle = self._angle(x)
        np.sin(angle, out=out[0])
        np.cos(angle, out=out[1])

    def slopes(self, x: Array) -> Array:
        """Their derivatives."""
        angle = self._angle(x)
        return np.array([np.cos(angle), -np.sin(angle)]) / self.detail

    def breaks(self, start: float, stop: float) -> Array:
        """One piece to each cycle."""
        return np.linspace(
            start, stop, int(min((stop - start) * self.size / self.period, _MOST_PIECES)) + 2
        )
