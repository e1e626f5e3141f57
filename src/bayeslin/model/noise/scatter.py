"""The quoted error bars, plus an unknown scatter that is the same for every row."""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array
from bayeslin.errors import InputError
from bayeslin.model.noise.noise import Noise, Stated
from bayeslin.model.variance import BetaPrime
from bayeslin.numerics.integration import Theta
from bayeslin.summary.observations import Covariates


@dataclass(frozen=True)
class Scatter(Noise):
    """Each row has the variance σᵢ² + s², and s is half-Cauchy on the scale of the error bars.

    The hyperparameter is the log of s² over the variance quoted for a row of mean weight.
    """

    name = "scatter"
    words = "normal, plus an unknown extra scatter"
    hyperparameters = (BetaPrime(0.0).hyperparameter("scatter"),)

    def variance(self, rows: Covariates, theta: Theta, mean: Array | None) -> Array:
        """The quoted variance plus the scatter's."""
        return rows.relative + np.exp(theta["scatter"])

    def check(self, stated: Stated) -> None:
        """Refuse to go without error bars."""
        if not stated.sigma:
            raise InputError(
                'noise="scatter" adds to quoted error bars, so it needs sigma=. Without them the '
                "normal noise model already learns the level."
            )

    def sentence(self, normal: str) -> str:
        """The model in full."""
        return (
            f"{normal} with variance σ² + s², where the extra scatter s had a half-Cauchy prior "
            "whose scale was the quoted error of a row of mean weight"
        )
