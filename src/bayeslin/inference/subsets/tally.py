"""What a pass over one candidate's subsets leaves behind."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bayeslin.arrays import TINY, Array
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.conditional import Pooled
from bayeslin.inference.subsets.space import Space
from bayeslin.summary.span import flat_first

SHOWN = 1000  # models kept for the table
SAMPLED = 2000  # models kept to stand for all, in intervals and draws
_LEAST_VARIANCE = 1e-13  # as a share of the second moments, whose rounding then costs it 1%


@dataclass(frozen=True)
class Subsets:
    """Some subsets, one to a row: the terms `chosen`, and the log of a weight for each."""

    chosen: Array
    rank: Array
    rss: Array
    log_weight: Array


@dataclass(frozen=True)
class Tally:
    """Averages over subsets, weighted by their posterior probabilities.

    `log_total` is the log of the sum of prior times Bayes factor, which is the weight in `top`.
    `products` is E[vvᵀ] for v = (optional coefficients - `reference`, 1, κ), with κ = 1/(1 + g).
    `noise` is E[σ²] and `shrunk_noise` is E[(1 - κ)σ²]. The weights in `sample` are unbiased for
    the probabilities, and are those probabilities if it is `whole`.

    A sampled tally has the standard `error` of each inclusion probability. The `plain_error` is
    that without control variates, and so is the one that bears on the moments.
    """

    log_total: float
    inclusion: Array
    reference: Array
    products: Array
    noise: float
    shrunk_noise: float
    top: Subsets
    sample: Subsets
    whole: bool = False
    error: Array | None = None
    plain_error: Array | None = None
    steps: int = 0
    log_total_error: float = 0.0

    @cached_property
    def keeps_digits(self) -> bool:
        """Whether every combination of the coefficients has a variance well above rounding.

        Beside two columns that are nearly the same, that of a prediction is a small difference.
        """
        used = np.flatnonzero(self.products.diagonal()[:-2] > TINY)
        scales = np.sqrt(self.products.diagonal()[used])
        means = self.products[-2, used] / scales
        covariance = self.products[np.ix_(used, used)] / scales / scales[:, None]
        covariance -= np.outer(means, means) + _LEAST_VARIANCE * np.eye(len(used))
        return not lapack.dpotrf(covariance, overwrite_a=True)[1]

    def moments(self, space: Space) -> Pooled:
        """The mean and a covariance root for the required and the optional columns.

        Along each required direction, the coefficient is the response's part (shrunk unless the
        direction is flat), less the optional columns' parts, plus noise.
        """
        mean = self.products[-2]
        varying = np.append(np.arange(len(self.reference)), -1)
        root = _root((self.products - np.outer(mean, mean))[np.ix_(varying, varying)])
        optional = self.reference + mean[:-2]
        span, rotation = space.required, flat_first(space.required, space.flat)
        along = rotation.T @ space.along_required
        shrunk = np.arange(span.rank) >= space.flat.rank
        slopes = -np.column_stack([along[:, :-1], along[:, -1] * shrunk])
        centre = along[:, -1] + slopes @ np.append(optional, mean[-1])
        own = np.diag(np.sqrt(np.where(shrunk, self.shrunk_noise, self.noise)))
        back = span.inverse @ rotation
        whole = np.block(
            [[back @ slopes @ root, back @ own], [root[:-1], np.zeros((len(optional), span.rank))]]
        )
        columns = np.append(span.columns, space.columns)
        return Pooled(columns, np.append(back @ centre, optional), np.zeros(len(whole)), whole)


def in_sds(error: Array, inclusion: Array) -> float:
    """The largest error of an inclusion probability, over the sd of being in or out.

    The sd has a floor, since the error of a term that is all but sure shows in no other figure.
    """
    return float(np.max(error / np.sqrt(np.abs(inclusion * (1 - inclusion)) + 0.01)))


def _root(covariance: Array) -> Array:
    scales = np.sqrt(np.maximum(covariance.diagonal(), 0))
    inverse = np.divide(1, scales, out=np.zeros_like(scales), where=scales > 0)
    values, vectors = np.linalg.eigh(np.clip(covariance * inverse * inverse[:, None], -1, 1))
    return scales[:, None] * vectors * np.sqrt(np.maximum(values, 0))


def priority_sample(log_weights: Array, log_priorities: Array) -> tuple[Array, Array]:
    """The rows of highest priority (weight over a uniform number), and unbiased log weights.

    Duffield, Lund and Thorup's scheme: every heavy row is kept, with its own weight.
    """
    order = np.argsort(-log_priorities, kind="stable")
    threshold = log_priorities[order[SAMPLED]] if len(order) > SAMPLED else -np.inf
    return order[:SAMPLED], np.maximum(log_weights[order[:SAMPLED]], threshold)
