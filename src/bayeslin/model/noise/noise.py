"""What a noise model is: a variance function, a correlation and tails.

Row i has the error σ·√vᵢ·eᵢ. The variance function gives v, the e have a correlation, and they are
normal or Student-t. σ is the given sd of a row of mean weight, or is unknown. A model states those
three things, and fitting, prediction, leave-one-out and the checks all follow from them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.errors import InputError
from bayeslin.model.noise.correlation import Correlation, Factored, Scaled, Spectral
from bayeslin.model.noise.remedy import Remedy, Unexplained
from bayeslin.numerics.distributions.student_t import student_log_density
from bayeslin.numerics.integration import Hyperparameter, Theta
from bayeslin.numerics.integration.hyperparameter import node_count, taken
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.observations import Covariates, Observations
from bayeslin.summary.problem import Problem
from bayeslin.summary.system import LinearSystem

Whitener: TypeAlias = Callable[[Theta], LinearSystem]

_REMEMBERED = 20_000_000  # numbers in the systems that are kept for the next candidate


class Stated(NamedTuple):
    """Which of the options that describe the rows were given."""

    sigma: bool
    covariance: bool
    counts: bool


@dataclass(frozen=True)
class Noise:
    """A law for the errors. As it stands, they are independent and normal."""

    name: ClassVar[str]  # in `noise=` and in saved files
    words: ClassVar[str]
    variables: ClassVar[tuple[str, ...]] = ()  # the columns that `variance` reads
    depends_on_mean: ClassVar[bool] = False  # whether `variance` reads the mean
    is_correlated: ClassVar[bool] = False  # whether it has a `correlation`
    is_serial: ClassVar[bool] = False  # whether the rows are a series, summarised with its lags

    @property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        """Its unknowns, apart from σ."""
        return ()

    def suited_to(self, problem: Problem, columns: Indices) -> tuple[Hyperparameter, ...]:
        """Those unknowns, with priors that may take their scale from a candidate's residuals."""
        return self.hyperparameters

    def variance(self, rows: Covariates, theta: Theta, mean: Array | None) -> Array:
        """v, in a shape that broadcasts to (rows, nodes), which is the shape of any `mean`."""
        return rows.relative

    def correlation(self, theta: Theta) -> Correlation:
        """The correlation of the fitted rows, at a θ of one node."""
        raise NotImplementedError

    @property
    def tails(self) -> float:
        """The degrees of freedom of e, which is normal if they are infinite."""
        return math.inf

    def check(self, stated: Stated) -> None:
        """Refuse options that it cannot go with."""
        if stated.covariance and (self.is_correlated or self.variables or not self.is_gaussian):
            raise InputError(
                f'noise="{self.name}" does not combine with a full covariance. Give sigma as sds.'
            )
        if stated.counts and self.is_correlated:
            raise InputError(
                f'counts= does not combine with noise="{self.name}", where each row is one '
                "reading with its own place. Repeat the rows, or use weights."
            )
        if self.is_correlated and not self.is_gaussian:
            raise InputError(f'noise="{self.name}" is correlated, so it must be normal given θ.')

    @classmethod
    def remedy(cls, left: Unexplained) -> Remedy | None:
        """Its case for being used, if the residuals of a fit without it make one."""
        return None

    @property
    def label(self) -> str:
        """Its name in the table of models."""
        return self.name

    def describe(self) -> str:
        """The model in a few words."""
        return self.words

    def sentence(self, normal: str) -> str:
        """The model in full, for a paper. `normal` says how the errors would otherwise be."""
        return self.describe()

    # The rest follows from the above.

    @property
    def is_gaussian(self) -> bool:
        """Whether, given θ, the likelihood of the coefficients is a Gaussian."""
        return math.isinf(self.tails) and not self.depends_on_mean

    @property
    def is_white(self) -> bool:
        """Whether the rows, weighted as they were given, already have independent normal errors."""
        changes = self.hyperparameters or self.variables or self.is_correlated
        return self.is_gaussian and not changes

    @property
    def needs_rows(self) -> bool:
        """Whether sufficient statistics are not enough."""
        return not (self.is_white or self.is_serial)

    @property
    def names(self) -> list[str]:
        """The names of its hyperparameters."""
        return [each.name for each in self.hyperparameters]

    def log_density(self, residuals: Array, variances: Array) -> Array:
        """The log density of each residual, given its squared scale σ²v."""
        standard = residuals / np.sqrt(variances)
        return student_log_density(standard, self.tails) - np.log(variances) / 2

    def has_covariance(self, observations: Observations) -> bool:
        """Whether the rows' errors depend on one another, by this model or as they were given."""
        return self.is_correlated or observations.correlation is not None

    def covariance(self, observations: Observations, theta: Theta) -> Correlation:
        """The covariance of such errors over σ², at a θ of one node."""
        if observations.correlation is None:
            sds = np.sqrt(self.variance(observations.covariates, theta, None))
            return Scaled(self.correlation(theta), np.broadcast_to(sds, (len(observations), 1)))
        if self.is_white:
            return Factored(observations.covariance)
        values, vectors = observations.principal_axes
        return Spectral(self.variance(Covariates(values[:, None]), theta, None), vectors)

    def whitener(self, problem: Problem) -> Whitener:
        """Gives the linear system at each node of θ, for a Gaussian model."""
        if self.is_white:
            return lambda theta: problem.system
        known: dict[tuple[float, ...], LinearSystem] = {}

        def system_at(theta: Theta) -> LinearSystem:
            key = tuple(float(theta[name][0]) for name in self.names)
            if key in known:
                return known[key]
            system = self._from_rows(problem, theta)
            if len(known) * problem.size * (problem.width + 1) < _REMEMBERED:
                known[key] = system
            return system

        def whiten(theta: Theta) -> LinearSystem:
            nodes = (taken(theta, slice(node, node + 1)) for node in range(node_count(theta)))
            return LinearSystem.joined(list(map(system_at, nodes)))

        return whiten

    def _from_rows(self, problem: Problem, theta: Theta) -> LinearSystem:
        observations = problem.observations().decorrelated
        if self.is_correlated:
            covariance = self.covariance(observations, theta)
            factor = qr_factor(covariance.whiten(observations.matrix))
            return LinearSystem(factor[None], np.array([covariance.log_det(len(observations))]))
        variances = self.variance(observations.covariates, theta, None)
        variances = np.broadcast_to(variances, (len(observations), 1))[:, 0]
        if observations.is_homoscedastic and not self.variables:  # then all rows change alike
            ratio = variances[0] / observations.covariates.relative[0, 0]
            return problem.system.scaled(ratio, problem.count)
        system = problem.weighted(observations.counts / variances)
        return replace(system, log_det=np.array([-observations.counts @ np.log(variances) / 2]))


@dataclass(frozen=True)
class NormalNoise(Noise):
    """Independent and normal."""

    name = words = "normal"

    def sentence(self, normal: str) -> str:
        """The model in full."""
        return normal
