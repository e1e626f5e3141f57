"""What a noise model is: a variance function, a correlation and tails.

Row i has the error σ·√vᵢ·eᵢ. The variance function gives v, the e have a correlation, and they are
normal or Student-t. σ is the given sd of a row of mean weight, or is unknown. A model states those
three things, and fitting, prediction, leave-one-out and the checks all follow from them.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from bayeslin.arrays import TINY, Array, Indices, Matrix
from bayeslin.errors import InputError
from bayeslin.model.noise.correlation import Correlation, Factored, Spectral
from bayeslin.model.noise.remedy import Remedy, Unexplained
from bayeslin.numerics.distributions.student_t import student_log_density
from bayeslin.numerics.integration import Hyperparameter, Theta
from bayeslin.numerics.integration.hyperparameter import node_count, taken
from bayeslin.summary.observations import Covariates, Observations
from bayeslin.summary.problem import Problem
from bayeslin.summary.strata import Strata
from bayeslin.summary.system import LinearSystem

Whitener: TypeAlias = Callable[[Theta], LinearSystem]
Survey: TypeAlias = Mapping[str, Any]
"""What a noise model has taken from the rows: numbers, text, arrays, and mappings of those."""

LEVEL = "σ²"  # in θ: the name of log σ², where that is integrated numerically
LEAST_SD = TINY**0.5  # stands for the sd of an exact fit, and can still be squared
_REMEMBERED = 20_000_000  # numbers in the systems that are kept for the next candidate


class Carried(NamedTuple):
    """What the fitted rows' errors say of some new rows, at one θ.

    Those gain `follows`·(-β, 1), and an error whose variance over σ² is `variances`. Of a new
    reading's own variance, only the share `left` is still to come.
    """

    follows: Matrix
    variances: Array | float = 0.0
    left: Array | float = 1.0


class Stated(NamedTuple):
    """Which of the options that describe the rows were given."""

    sigma: bool
    covariance: bool
    counts: bool


@dataclass(frozen=True)
class Noise:
    """A law for the errors. As it stands, they are independent and normal."""

    survey: Survey = field(default_factory=dict, compare=False, repr=False, kw_only=True)

    name: ClassVar[str]  # in `noise=` and in saved files
    words: ClassVar[str]
    sum_of: ClassVar[Callable[..., "Noise"]]  # set where all the noise models are known by name
    depends_on_mean: ClassVar[bool] = False  # whether `variance` reads the mean
    is_correlated: ClassVar[bool] = False  # whether it has a `correlation`
    is_tilted: ClassVar[bool] = False  # whether it has a `log_tilt`
    reads_level: ClassVar[bool] = False  # whether its whitening depends on σ

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns that `variance` reads."""
        return ()

    @property
    def places(self) -> tuple[str, ...]:
        """The columns that place a row in its series or cluster. New rows may go without them."""
        return ()

    @property
    def is_serial(self) -> bool:
        """Whether the rows are one series in order, summarised with its lags."""
        return False

    def surveyed(self, problem: Problem) -> Survey:
        """What it needs to know of the rows, to have as its `survey`. It is saved with a fit."""
        return {}

    @property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        """Its unknowns, apart from σ."""
        return ()

    @property
    def reported(self) -> list[str]:
        """The names of those that are rows of `scales`."""
        return [each.name for each in self.hyperparameters]

    def suited_to(self, problem: Problem, columns: Indices) -> tuple[Hyperparameter, ...]:
        """Those unknowns, with priors that may take their scale from a candidate's residuals."""
        return self.hyperparameters

    def log_tilt(self, theta: Theta) -> Array | float:
        """The log of their prior density over the product of their own."""
        return 0.0

    def variance(self, rows: Covariates, theta: Theta, mean: Array | None) -> Array:
        """v, in a shape that broadcasts to (rows, nodes), which is the shape of any `mean`."""
        return rows.relative

    def correlation(self, rows: Covariates, theta: Theta, variances: Array) -> Correlation:
        """The covariance over σ² of fitted rows that have these variances, at a θ of one node."""
        raise NotImplementedError

    def in_order(self, rows: Covariates) -> Indices:
        """The fitted rows, in the order in which each is tied to the next."""
        return np.arange(len(rows.relative))

    def continues(self, new: Covariates, is_reading: bool) -> bool:
        """Whether anything is `carried` to new readings at these rows, or to the curve there."""
        return False

    def carried(self, whole: "Noise", new: Covariates, theta: Theta) -> Iterator[Carried]:
        """For correlated errors, at each node. It is a part of the noise model `whole`."""
        raise NotImplementedError

    def shares_error(self, new: Covariates) -> bool:
        """Whether the error in what is carried is one and the same for all these rows."""
        return False

    def draw_carried(
        self, whole: "Noise", new: Covariates, theta: Theta, fresh: Array, rng: np.random.Generator
    ) -> Array:
        """Joint errors over σ about what is carried, given independent ones, (draws, rows)."""
        raise NotImplementedError

    @property
    def tails(self) -> float:
        """The degrees of freedom of e, which is normal if they are infinite."""
        return math.inf

    def check(self, stated: Stated) -> None:
        """Refuse options that it cannot go with."""
        by_row = self.is_correlated or self.variables or self.is_tilted or not self.is_gaussian
        if stated.covariance and by_row:
            raise InputError(
                f"{self.spelling} does not combine with a full covariance. Give sigma as sds."
            )
        if stated.counts and self.is_correlated:
            raise InputError(
                f"counts= does not combine with {self.spelling}, where each row is one "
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

    @property
    def spelling(self) -> str:
        """How it is asked for, for a message."""
        return f'noise="{self.label}"'

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords that make it."""
        return {each.name: getattr(self, each.name) for each in fields(self)[1:]}

    def describe(self) -> str:
        """The model in a few words."""
        return self.words

    def sentence(self, normal: str) -> str:
        """The model in full, for a paper. `normal` says how the errors would otherwise be."""
        return self.describe()

    # The rest follows from the above.

    @property
    def parts(self) -> tuple["Noise", ...]:
        """The noise models of which it is the sum."""
        return (self,)

    @property
    def lead(self) -> "Noise":
        """The part whose `whitening` serves the whole sum."""
        return self

    def __add__(self, other: "Noise | str") -> "Noise":
        return Noise.sum_of(self, other)

    def __radd__(self, other: "Noise | str") -> "Noise":
        return Noise.sum_of(other, self)

    def knowing(self, survey: Survey) -> Self:
        """The same, with what it has `surveyed`."""
        return replace(self, survey=survey) if survey else self

    @property
    def is_gaussian(self) -> bool:
        """Whether, given θ, the likelihood of the coefficients is a Gaussian."""
        return math.isinf(self.tails) and not self.depends_on_mean

    @property
    def is_white(self) -> bool:
        """Whether the rows, weighted as they were given, already have independent normal errors."""
        changes = self.hyperparameters or self.variables or self.is_correlated or self.is_tilted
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
            variances = self.variance(observations.covariates, theta, None)
            variances = np.broadcast_to(variances, (len(observations), 1))
            return self.lead.correlation(observations.covariates, theta, variances)
        if self.is_white:
            return Factored(observations.correlation * np.sqrt(observations.covariates.relative).T)
        values, vectors = observations.principal_axes
        return Spectral(self.variance(Covariates(values[:, None]), theta, None), vectors)

    def whitened(self, rows: Observations, theta: Theta, columns: Array) -> tuple[Array, Array]:
        """W·columns, which are (any, nodes, rows), and log|W|; for a Gaussian model."""
        if rows.correlation is not None:
            values, vectors = rows.principal_axes
            columns, covariates = columns @ vectors, Covariates(values[:, None])
        else:
            covariates = rows.covariates
        roots = self.variance(covariates, theta, None).T ** -0.5
        found, log_det = self.lead.decorrelated(covariates, theta, columns * roots)
        return found * np.sqrt(rows.counts), log_det + np.log(roots) @ rows.counts

    def decorrelated(self, rows: Covariates, theta: Theta, columns: Array) -> tuple[Array, Array]:
        """As `whitened`, for columns that are already divided by their rows' sds."""
        return columns, np.zeros(1)

    def whitener(self, problem: Problem) -> Whitener:
        """Gives the linear system at each node of θ, for a Gaussian model."""
        if self.is_white:
            return lambda theta: problem.system
        return self.lead.whitening(self, problem)

    def whitening(self, whole: "Noise", problem: Problem) -> Whitener:
        """The whitener of `whole`, of which this is the lead. Here it divides row i by √vᵢ."""
        observations = problem.observations().decorrelated
        covariates = observations.covariates
        keys = [covariates.relative, *covariates.columns.values()]
        strata = Strata(observations.matrix, keys, observations.counts, problem.grouping)
        examples = covariates.taken(strata.examples)

        def whiten(theta: Theta) -> LinearSystem:
            variances = whole.variance(examples, theta, None)
            variances = np.broadcast_to(variances, (len(strata.examples), node_count(theta)))
            return strata.system([variances**-0.5], -strata.counts @ np.log(variances) / 2)

        return in_runs(whiten, strata)


def in_runs(whiten: Whitener, strata: Strata) -> Whitener:
    """A whitener for any number of nodes, from one for as many as the strata take together."""
    known: dict[tuple[float, ...], LinearSystem] = {}

    def recalled(theta: Theta) -> LinearSystem:
        if not strata.is_costly:
            return whiten(theta)
        key = tuple(float(each[0]) for each in theta.values())
        if (system := known.get(key)) is None:
            system = whiten(theta)
            size = system.factor.size
            if system.group_blocks is not None:
                size += system.group_blocks.size
            if len(known) * size < _REMEMBERED:
                known[key] = system
        return system

    def whitener(theta: Theta) -> LinearSystem:
        runs = strata.nodes(node_count(theta))
        return LinearSystem.joined([recalled(taken(theta, run)) for run in runs])

    return whitener


@dataclass(frozen=True)
class NormalNoise(Noise):
    """Independent and normal."""

    name = words = "normal"

    def sentence(self, normal: str) -> str:
        """The model in full."""
        return normal
