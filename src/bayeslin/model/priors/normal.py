"""A Gaussian prior on the coefficients as they are printed."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.errors import InputError, listed, unknown
from bayeslin.model.priors.forms import CoefficientPrior, GaussianPrior, PriorRows
from bayeslin.model.priors.prior import Prior
from bayeslin.names import matched
from bayeslin.numerics.linalg.triangular import check_covariance, log_determinant, solve
from bayeslin.summary.candidates import Candidates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import Span


@dataclass(frozen=True)
class Normal(Prior):
    """coefficients ~ N(mean, cov), the intercept included, independent of the noise.

    `mean` and `sd` are each a number, an array in the order of the coefficients, or a mapping
    by name. A name left out of a mapping has a flat prior. `cov` replaces `sd`: a matrix, or a
    frame by name such as another fit's `covariance`.
    """

    mean: Any = 0.0
    _: KW_ONLY
    sd: Any = None
    cov: Any = None

    name = "normal"
    is_fixed = True
    needs_rank = False

    def __post_init__(self) -> None:
        if (self.sd is None) == (self.cov is None):
            raise InputError("Normal takes either sd or cov, as in Normal(sd=10).")
        # Plain copies, so that the prior can be compared and saved, and cannot change.
        for field in ("mean", "sd", "cov"):
            if (value := getattr(self, field)) is not None:
                object.__setattr__(self, field, _plain(value, field))
        if self.sd is not None and not (_numbers(self.sd) > 0).all():
            raise InputError(f"Every sd of Normal must be positive, and sd is {self.sd}.")
        if self.cov is not None:
            check_covariance(self._matrix, "The cov of Normal")

    @property
    def _matrix(self) -> Array:
        if not isinstance(self.cov, dict):
            return np.array(self.cov, ndmin=1)
        if not all(isinstance(r, dict) and set(r) == set(self.cov) for r in self.cov.values()):
            raise InputError("A cov by name needs the same names on its rows and its columns.")
        return np.array([[self.cov[one][other] for other in self.cov] for one in self.cov])

    def _covered(self, labels: Sequence[str]) -> list[str]:
        """The coefficients that are not flat, in the order that arrays follow."""
        given = (each for each in (self.mean, self.sd, self.cov) if isinstance(each, dict))
        named = [[matched(name, labels) for name in each] for each in given]
        for name in (name for names in named for name in names if name not in labels):
            raise InputError("In Normal: " + unknown("coefficient", name, labels))
        if len(named) == 2 and (extra := set(named[0]) - set(named[1])):
            raise InputError(f"Normal has a mean for {listed(sorted(extra))} but no sd. Add one.")
        covered = named[-1] if named else list(labels)
        for field in ("mean", "sd", "cov"):
            given = getattr(self, field)
            if isinstance(given, list) and len(given) != len(covered):
                raise InputError(
                    f"The {field} of Normal has length {len(given)}, and there are {len(covered)} "
                    f"coefficients: {listed(covered)}. Give one entry for each."
                )
        return covered

    def moments(self, labels: Sequence[str]) -> tuple[list[str], Array, Array]:
        """Which of the coefficients with these labels it covers, their mean and covariance."""
        covered = self._covered(labels)
        spread = np.diag(_ordered(self.sd, covered) ** 2) if self.cov is None else self._matrix
        return covered, _ordered(self.mean, covered), spread

    def check(self, candidates: Candidates) -> None:
        """Refuse unknown names, wrong lengths, and a flat prior on a coefficient on trial."""
        flat = set(candidates.labels) - set(self._covered(candidates.labels))
        for columns in candidates.columns if flat else ():
            own = {candidates.labels[index] for index in candidates.printed(columns)[0]}
            if lacking := flat - own:
                raise InputError(
                    f"Normal leaves {listed(sorted(lacking))} flat, but not every candidate has "
                    "it, so the Bayes factors would be arbitrary. Give it a mean and an sd."
                )

    def is_proper(self, candidates: Candidates) -> bool:
        """Whether no coefficient is left flat."""
        return len(self._covered(candidates.labels)) == len(candidates.labels)

    def within(self, candidates: Candidates, columns: Indices) -> "Normal":
        """The marginal prior of one candidate's coefficients."""
        if isinstance(self.mean, float) and isinstance(self.sd, float):
            return self
        covered = self._covered(candidates.labels)
        own = {candidates.labels[index] for index in candidates.printed(columns)[0]}
        kept = {name: index for index, name in enumerate(covered) if name in own}
        means = _ordered(self.mean, covered)
        mean = {name: means[index] for name, index in kept.items()}
        if self.cov is None or not kept:
            sds = _ordered(self.sd or 1.0, covered)
            return Normal(mean, sd={name: sds[index] for name, index in kept.items()})
        matrix = self._matrix
        return Normal(
            mean, cov={a: {b: matrix[i, j] for b, j in kept.items()} for a, i in kept.items()}
        )

    def coefficient_priors(
        self,
        problem: Problem,
        candidates: Candidates,
        spans: Sequence[Span],
    ) -> Sequence[CoefficientPrior]:
        """For each candidate, the marginal prior of the coefficients that it has."""
        covered = self._covered(candidates.labels)
        index = {name: index for index, name in enumerate(covered)}
        mean = _ordered(self.mean, covered)
        spread = _ordered(self.sd, covered) if self.cov is None else self._matrix

        def prior_of(columns: Indices) -> GaussianPrior:
            names, to_printed = candidates.printed(columns)
            indices = np.array([index.get(candidates.labels[name], -1) for name in names], np.intp)
            own, rows = indices[indices >= 0], to_printed[indices >= 0]
            if self.cov is None:
                root = np.diag(spread[own])
            else:
                root = np.linalg.cholesky(spread[np.ix_(own, own)]).T
            # Each working column is one printed column plus lower ones: a triangular matrix.
            jacobian = log_determinant(to_printed) - log_determinant(root)
            whitened = solve(root, np.column_stack([rows, mean[own]]), transposed=True)
            return GaussianPrior(
                columns,
                np.ones(len(columns)),
                prior_rows=PriorRows(whitened[:, :-1], whitened[:, -1], jacobian),
            )

        return [prior_of(columns) for columns in candidates.columns]

    def describe(self, compared: bool) -> str:
        """The prior in words."""
        spread = "the given covariance" if self.sd is None else f"sd {_shown(self.sd)}"
        named = any(isinstance(given, dict) for given in (self.mean, self.sd, self.cov))
        rest = "; flat on any other coefficient" if named else " on every coefficient"
        return f"normal with mean {_shown(self.mean)} and {spread}{rest}"


def _plain(value: Any, field: str) -> Any:
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    if isinstance(value, Mapping):
        plain: Any = {str(name): _plain(entry, field) for name, entry in value.items()}
        if field != "cov" and not all(isinstance(entry, float) for entry in plain.values()):
            raise InputError(f"The {field} of Normal needs one number for each name.")
        return plain
    try:
        array = np.asarray(value, float)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if not np.isfinite(array).all() or array.ndim > (2 if field == "cov" else 1):
        raise InputError(
            f"The {field} of Normal must hold finite numbers, and it is {value!r}. "
            "For a flat prior on a coefficient, leave its name out of a mapping."
        )
    return array.tolist()


def _numbers(given: Any) -> Array:
    return np.asarray(list(given.values()) if isinstance(given, dict) else given, float)


def _ordered(given: Any, names: Sequence[str]) -> Array:
    if isinstance(given, dict):
        return np.array([given.get(matched(name, given), 0.0) for name in names])
    return np.broadcast_to(given, len(names))


def _shown(given: Any) -> str:
    if isinstance(given, dict):
        return "(" + listed(f"{name}: {value:g}" for name, value in given.items()) + ")"
    return f"{given:g}" if isinstance(given, float) else f"({listed(f'{v:g}' for v in given)})"
