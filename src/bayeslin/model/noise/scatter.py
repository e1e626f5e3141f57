"""The quoted error bars, plus an unknown scatter that is the same for every row."""

import math
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.errors import InputError
from bayeslin.model.noise.noise import Noise, Stated
from bayeslin.model.noise.remedy import Remedy, Unexplained
from bayeslin.model.priors.penalties import PLAUSIBLE, plausible_variance
from bayeslin.model.variance import BetaPrime
from bayeslin.numerics.integration import Hyperparameter, Theta
from bayeslin.summary.observations import Covariates
from bayeslin.summary.problem import Problem

REPLICATES = "replicates="  # among the covariates: how many readings a new row is the mean of


@dataclass(frozen=True)
class Scatter(Noise):
    """Each row has the variance σᵢ² + s², and s is half-Cauchy.

    The hyperparameter is the log of s² over the variance quoted for a row of mean weight.
    """

    name = "scatter"
    words = "normal, plus an unknown extra scatter"
    hyperparameters = (BetaPrime(0.0).hyperparameter("scatter"),)

    def suited_to(self, problem: Problem, columns: Indices) -> tuple[Hyperparameter, ...]:
        """On the scale of a typical error bar, or of the residuals if they are larger."""
        centre = math.log(plausible_variance(problem, columns, columns))
        # Candidates that seek it in one range share their nodes, and so their whitened rows.
        return (BetaPrime(centre).hyperparameter("scatter", middle=10 * math.floor(centre / 10)),)

    def variance(self, rows: Covariates, theta: Theta, mean: Array | None) -> Array:
        """The quoted variance plus the scatter's."""
        return rows.relative + np.exp(theta["scatter"]) / rows.columns.get(REPLICATES, 1)

    def check(self, stated: Stated) -> None:
        """Refuse to go without error bars."""
        if not stated.sigma:
            raise InputError(
                'noise="scatter" adds to quoted error bars, so it needs sigma=. Without them the '
                "normal noise model already learns the level."
            )

    @classmethod
    def remedy(cls, left: Unexplained) -> Remedy | None:
        """If the residuals are larger than the error bars say, or else smaller."""
        if not left.quoted or not (ratio := mismatch(left.residuals, left.dof)):
            return None
        words = f"The scatter is {float(f'{ratio:.2g}'):,g} times what the error bars say."
        if ratio < 1:
            advice = "Check that they are sds, or pass 1/sigma² as weights= to learn their level."
            return Remedy("error-bars", f"{words} {advice}", 0.0)
        extra = np.median(left.given) * ratio**2 * np.geomspace(1e-3, 10, 25)
        variances = max((1 + each / left.given for each in extra), key=left.gain_from)
        words += ' Try noise="scatter".'
        return Remedy("error-bars", words, left.gain_from(variances), left.reweighted(variances))

    def sentence(self, normal: str) -> str:
        """The model in full."""
        return (
            f"{normal} with variance σ² + s², where the extra scatter s had a half-Cauchy prior "
            f"whose scale was {PLAUSIBLE}"
        )


def mismatch(values: Array, dof: float) -> float | None:
    """√(χ²/dof) of some residuals over their error bars, if it is surely and clearly not 1."""
    from scipy.special import chdtrc

    if dof < 1:
        return None
    chi_squared = values @ values
    ratio = math.sqrt(chi_squared / dof)
    is_chance = 0.007 < chdtrc(dof, chi_squared) < 0.998
    return None if is_chance or 0.9 < ratio < 1.1 else ratio
