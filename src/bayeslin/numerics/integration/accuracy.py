"""How far an approximation may be from the truth."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from bayeslin.errors import InputError

MEAN_LIMIT = 0.05  # the most that a mean may be off, as a share of its sd
EVIDENCE_LIMIT = 0.07  # so that the difference of two log evidences is good to 0.1
_AS_GOOD_AS_EXACT = 1e-5


class ConvergenceError(InputError):
    """An approximation could not reach its limits of error."""


@dataclass(frozen=True)
class Accuracy:
    """The method behind an integral, and its error.

    Attributes:
        method: "closed form", "grid", "importance sampling" or "annealing".
        log_evidence_error: the error of the log of the integral. It is a bound for a grid, and a
            standard error for a sampler.
        mean_error: likewise, the error of a posterior mean as a share of its sd.
        evaluations: how many times the integrand was worked out.
        effective_size: the number of independent draws that a sample is worth.
        pareto_k: the shape of the tail of the importance weights. Below 0.7 they can be trusted.
    """

    method: str = "closed form"
    log_evidence_error: float = 0.0
    mean_error: float = 0.0
    evaluations: int = 0
    effective_size: float | None = None
    pareto_k: float | None = None

    @property
    def exact(self) -> bool:
        """Whether the error is too small for any printed figure to show."""
        return self.effective_size is None and self.log_evidence_error < _AS_GOOD_AS_EXACT

    @classmethod
    def worst(cls, each: Iterable["Accuracy"]) -> "Accuracy":
        """The least accurate of several, with the largest of their errors."""
        ordered = sorted([cls(), *each], key=lambda one: (one.mean_error, one.evaluations))
        error = max(one.log_evidence_error for one in ordered)
        return replace(ordered[-1], log_evidence_error=error)
