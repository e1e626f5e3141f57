"""Heavy-tailed errors."""

import math
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import TINY
from bayeslin.errors import positive
from bayeslin.model.noise.noise import LEAST_SD, Noise
from bayeslin.model.noise.remedy import Remedy, Unexplained
from bayeslin.numerics.distributions.student_t import student_log_density

_ENTROPY = math.log(2 * math.pi * math.e) / 2  # of a standard normal


@dataclass(frozen=True)
class Student(Noise):
    """Residuals are σ times a Student-t with `df` degrees of freedom.

    Quoted error bars and `noise_sd` are the scale σ, not the standard deviation.
    """

    df: float = 4.0
    name = "student"

    def __post_init__(self) -> None:
        positive(self.df, "The df of Student")

    @property
    def tails(self) -> float:
        """The degrees of freedom."""
        return self.df

    @classmethod
    def remedy(cls, left: Unexplained) -> Remedy | None:
        """If there are outliers. The gain is that of heavy tails or of stray rows, if greater."""
        if not (count := int(left.outliers.sum())):
            return None
        values, rest = left.standardised, left.without_outliers()
        sd, clean = (
            max(math.sqrt(np.mean(each**2)), LEAST_SD) for each in (values, rest.standardised)
        )
        normal = -len(values) * (math.log(sd) + _ENTROPY)
        stray = -len(rest.rows) * (math.log(clean) + _ENTROPY)
        stray -= count * (1 + math.log(2 * np.abs(values).max() * len(values) / count + TINY))
        scales = clean * np.geomspace(0.3, 1.5, 12)
        heavy = student_log_density(values[:, None] / scales, cls.df) - np.log(scales)
        return Remedy(
            "outliers",
            'Check at the source. If the readings are real, noise="student" gives them little '
            "weight, but that changes the question from the mean reading to the typical one.",
            gain=max(stray, float(heavy.sum(axis=0).max())) - normal,
            after=rest,
        )

    @property
    def label(self) -> str:
        """Its name in the table of models."""
        return self.name if self.df == 4 else f"student({self.df:g})"

    def describe(self) -> str:
        """The model in a few words."""
        return f"Student-t with {self.df:g} degrees of freedom"

    def sentence(self, normal: str) -> str:
        """The model in full."""
        return f"independent and {self.describe()}"
