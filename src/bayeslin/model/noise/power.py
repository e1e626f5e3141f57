"""Scatter that grows with the signal, above a floor."""

import math
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array
from bayeslin.model.noise.noise import Noise, Stated, Survey
from bayeslin.model.noise.spread import check_level_is_free
from bayeslin.numerics.integration import Hyperparameter, Theta
from bayeslin.summary.observations import Covariates
from bayeslin.summary.problem import Problem

_MOST = 3.0  # the greatest power
_KNEE = "log10 knee"  # the knee itself has no mean
_WIDTH = 1.5  # the least scale of the prior on the log of the knee


def _log_prior(power: Array) -> Array:
    """Beta(2, 4) from 0 to 3. Counts have a power of 1/2, and relative errors one of 1."""
    with np.errstate(divide="ignore"):
        return np.log(20 / _MOST * (power / _MOST) * (1 - power / _MOST) ** 3)


_POWER = Hyperparameter("power", _log_prior, 0.0, _MOST, bounded=(True, True))


@dataclass(frozen=True)
class Power(Noise):
    """sd² = a² + (b·|mean|^δ)². The two parts are equal where |mean| is at the *knee*.

    σ is the sd at the geometric mean of the readings' sizes.
    """

    name = "power"
    words = "normal, with a floor and scatter that grows as a power of the mean"
    depends_on_mean = True

    def check(self, stated: Stated) -> None:
        """Refuse error bars, which say what the spread is."""
        check_level_is_free(self, stated)

    def surveyed(self, problem: Problem) -> Survey:
        """The mean and the sd of the logs of the readings' sizes."""
        observations = problem.observations()
        if not (is_used := observations.response != 0).any():
            return {}
        logs, counts = np.log(np.abs(observations.response[is_used])), observations.counts[is_used]
        middle = float(np.average(logs, weights=counts))
        return {"middle": middle, "sd": math.sqrt(np.average((logs - middle) ** 2, weights=counts))}

    @property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        """δ; and the log of the knee, whose logistic prior spans the readings' sizes."""
        sd = self.survey.get("sd", 0.0)
        centre, scale = self.survey.get("middle", 0.0) - sd, math.hypot(_WIDTH, sd / 2)

        def log_prior(logs: Array) -> Array:
            z = (logs - centre) / scale
            logistic = -np.logaddexp(0, z) - np.logaddexp(0, -z) - math.log(scale)
            return np.where(np.abs(z) < 40, logistic, -np.inf)

        return _POWER, Hyperparameter(
            _KNEE,
            log_prior,
            centre - 4 * scale,
            centre + 4 * scale,
            report=lambda logs: logs / math.log(10),
        )

    def variance(self, rows: Covariates, theta: Theta, mean: Array | None) -> Array:
        """1 + |mean / knee|^2δ, over the same for a reading of typical size."""
        assert mean is not None
        twice = 2 * theta["power"]
        middle = self.survey.get("middle", 0.0)
        odds = twice * (middle - theta[_KNEE])
        with np.errstate(divide="ignore", over="ignore"):
            logs = twice * np.log(np.abs(mean))
            logs -= twice * middle + np.logaddexp(0, -odds)
            found = np.exp(logs, out=logs)
        found += np.exp(-np.logaddexp(0, odds))
        return rows.relative * found

    def sentence(self, normal: str) -> str:
        """The model in full."""
        return (
            f"{normal} with a variance in proportion to 1 + |mean/k|^2δ, where δ/{_MOST:g} had a "
            "Beta(2, 4) prior, and log k a logistic one that spanned the sizes of the readings"
        )
