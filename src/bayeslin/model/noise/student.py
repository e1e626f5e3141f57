"""Heavy-tailed errors."""

from dataclasses import dataclass

from bayeslin.errors import positive
from bayeslin.model.noise.noise import Noise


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
