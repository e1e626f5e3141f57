"""What weighing the candidates comes to, whether they were listed or searched."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.caching import cached_property
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.numerics.integration import Accuracy
from bayeslin.summary.span import Span


@dataclass(frozen=True)
class Models:
    """Some models, one to a row. Each is a `candidate`, the options `chosen`, and a `noise`."""

    candidate: Indices
    chosen: Array
    noise: Indices
    rank: Array
    rss: Array
    log_marginal: Array
    probability: Array

    def __getitem__(self, rows: Array | slice) -> "Models":
        return Models(*(column[rows] for column in vars(self).values()))

    def __len__(self) -> int:
        return len(self.rank)

    @classmethod
    def joined(cls, parts: list["Models"]) -> "Models":
        """The rows of all the parts."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class SubsetAccuracy(Accuracy):
    """The accuracy of an average over subsets, by "enumeration" or by sampling.

    Attributes:
        inclusion_error: the largest Monte Carlo error of an inclusion probability.
        interval_models: how many models the intervals come from.
        whole: whether those hold all the probability.
        matched: whether each is taken as one distribution of its mean and sd.
        sampled_sds: whether the sds come from those models too, since columns are nearly alike.
    """

    inclusion_error: float = 0.0
    interval_models: int = 0
    whole: bool = True
    matched: bool = False
    sampled_sds: bool = False

    @property
    def exact(self) -> bool:
        """Whether every figure is exact, the intervals too."""
        return super().exact and self.whole and not self.matched


@dataclass(frozen=True)
class ModelComparison:
    """The leading `models`, most probable first, and what holds over all models.

    `shares` is each candidate's probability and `inclusion` each optional term's, with its Monte
    Carlo `error`. `sample` gives models whose probabilities stand for all. `used` and `redundant`
    are the columns that some model fits, and that some model has to drop. Candidates are
    `left_out` for want of rows, or are `duplicates` of the candidate given. Each log marginal
    likelihood includes the `rebate` once for each direction, and `log_evidence` is the log of their
    mean under the prior.
    """

    models: Models
    winner: Span
    shares: Array
    inclusion: Array
    log_evidence: float
    find_posterior: Callable[[], Posterior]
    sample: Callable[[], Models]
    used: Indices
    redundant: Indices
    find_accuracy: Callable[[], Accuracy]
    error: Array | None = None
    left_out: list[int] = field(default_factory=list)
    duplicates: dict[int, int] = field(default_factory=dict)
    fits_exactly: bool = False
    rebate: float = 0.0

    @cached_property
    def posterior(self) -> Posterior:
        """The posterior averaged over the models."""
        return self.find_posterior()

    @cached_property
    def accuracy(self) -> Accuracy:
        """The accuracy of the least accurate model that matters."""
        return self.find_accuracy()


def union(columns: list[Indices]) -> Indices:
    """The columns that are in any of these sets."""
    return np.unique(np.concatenate(columns))
