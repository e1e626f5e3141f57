"""A noise sd whose log is linear in some terms."""

import math
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.errors import InputError, listed
from bayeslin.model.noise.noise import Noise, Stated, Survey
from bayeslin.numerics.distributions.student_t import student_log_density
from bayeslin.numerics.integration import Hyperparameter, Theta
from bayeslin.numerics.linalg.tall_qr import factor_rows
from bayeslin.numerics.linalg.triangular import inverse, log_determinant
from bayeslin.summary.observations import Covariates
from bayeslin.summary.problem import Problem
from bayeslin.summary.span import dependent

_DF = 3.0  # of the Student-t priors
_SCALE = 0.7  # of the root mean square of log sd about its mean: a factor of two
_WIGGLE = 0.5  # and of what a smooth adds to that beyond a line
_FARTHEST = 300.0  # in those scales
_ROUNDING = 1e-12  # what centring and factoring may lose, relative to a column's size
UNSEEN, PENALISED = "unseen: ", "smooth: "  # labels of columns whose coefficients are not reported


def _student(name: str, df: float, scale: float, reach: float) -> Hyperparameter:
    def log_prior(values: Array) -> Array:
        density = student_log_density(values / scale, df) - math.log(scale)
        return np.where(np.abs(values) < _FARTHEST * scale, density, -np.inf)

    return Hyperparameter(name, log_prior, -reach * scale, reach * scale)


@dataclass(frozen=True)
class Spread(Noise):
    """log sd = log σ + Σ γⱼzⱼ, for the centred columns z of some `terms`, as in "site + log(x)".

    The ordinary columns' sum has a Student-t prior that favours no direction among the rows, so it
    is free of units and baselines. Each smooth has one of its own.
    """

    terms: str

    name = "spread"
    is_tilted = True

    def __post_init__(self) -> None:
        if not isinstance(self.terms, str) or not self.terms.strip(" ~"):
            raise InputError('Spread takes terms as a formula has them, as in Spread("site + x").')
        object.__setattr__(self, "terms", self.terms.strip().removeprefix("~").strip())

    @property
    def key(self) -> str:
        """The name of its columns among the covariates."""
        return f"log sd ~ {self.terms}"

    def check(self, stated: Stated) -> None:
        """Refuse error bars, which say what the spread is."""
        check_level_is_free(self, stated)

    def surveyed(self, problem: Problem) -> Survey:
        """The columns that vary, with their centres and the factor of the ordinary ones."""
        labels = np.array(problem.labels[self.key])
        if not len(labels):
            raise InputError(
                f'In Spread("{self.terms}"), the rows are all of one level. Take it out, or add '
                "rows in which it varies."
            )
        observations = problem.observations()
        columns = observations.covariates[self.key]
        shares = observations.counts / problem.count
        centres, roots = shares @ columns, np.sqrt(shares)
        ordinary = np.flatnonzero(~np.char.startswith(labels, PENALISED))

        def fill(part: slice, out: Array) -> None:
            np.multiply((columns[part][:, ordinary] - centres[ordinary]).T, roots[part], out=out)

        factor = factor_rows(fill, len(columns), len(ordinary)) if len(ordinary) else np.eye(0)
        sizes = np.hypot(np.linalg.norm(factor, axis=0), centres[ordinary])
        if (is_lost := dependent(factor, _ROUNDING * sizes)).any():
            names = (label.removeprefix(UNSEEN) for label in labels[ordinary][is_lost])
            raise InputError(
                f'In Spread("{self.terms}"), the rows cannot tell {listed(names)} from a constant '
                "and the other terms. Take it out, or add rows in which it varies."
            )
        return {"labels": labels.tolist(), "centres": centres, "factor": factor}

    @cached_property
    def _ordinary(self) -> dict[int, Hyperparameter]:
        """By column. Each has its marginal prior, and `log_tilt` ties them together."""
        labels = self.survey.get("labels", ())
        own = [index for index, label in enumerate(labels) if not label.startswith(PENALISED)]
        if not own:
            return {}
        scales = np.linalg.norm(inverse(self._root), axis=1)
        return {
            index: _student(f"log sd: {labels[index]}", _DF, scale, 4 * math.sqrt(len(own)))
            for index, scale in zip(own, scales.tolist(), strict=True)
        }

    @cached_property
    def _root(self) -> Array:
        factor = self.survey["factor"]
        return np.asarray(factor * math.sqrt(len(factor)) / _SCALE)

    @cached_property
    def _smooths(self) -> list[dict[int, Hyperparameter]]:
        """A multivariate t, as independent ones: each coefficient given the smoother ones."""
        found: dict[str, dict[int, Hyperparameter]] = {}
        for index, label in enumerate(self.survey.get("labels", ())):
            if label.startswith(PENALISED):
                own = found.setdefault(label, {})
                own[index] = _student(f"log sd: {label} {len(own)}", _DF + len(own), 1.0, 4.0)
        return list(found.values())

    @property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        """One for each column."""
        return tuple(each for own in (self._ordinary, *self._smooths) for each in own.values())

    @property
    def reported(self) -> list[str]:
        """The coefficients that are those of the terms as they were written."""
        return [each.name for each in self._ordinary.values() if UNSEEN not in each.name]

    def log_tilt(self, theta: Theta) -> Array | float:
        """The multivariate t over the product of its margins."""
        own = self._ordinary.values()
        size = len(own)
        if size < 2:
            return 0.0
        squares = np.sum((self._root @ np.array([theta[each.name] for each in own])) ** 2, axis=0)
        constant = (
            math.lgamma((_DF + size) / 2) - math.lgamma(_DF / 2) + log_determinant(self._root)
        )
        joint = constant - size / 2 * math.log(_DF * math.pi)
        joint = joint - (_DF + size) / 2 * np.log1p(squares / _DF)
        return np.asarray(joint - sum(each.log_prior(theta[each.name]) for each in own))

    def _coefficients(self, theta: Theta) -> Array:
        found = {index: theta[each.name] for index, each in self._ordinary.items()}
        for own in self._smooths:
            squares: Array | float = _DF * _WIGGLE**2
            for count, (index, each) in enumerate(own.items()):
                found[index] = theta[each.name] * np.sqrt(squares / (_DF + count))
                squares = squares + found[index] ** 2
        return np.array([found[index] for index in range(len(found))])

    def variance(self, rows: Covariates, theta: Theta, mean: Array | None) -> Array:
        """A row that is given no columns is the typical one, whose sd is σ."""
        if self.key not in rows.columns or not self.survey:
            return rows.relative
        coefficients = 2 * self._coefficients(theta)
        logs = rows[self.key] @ coefficients - self.survey["centres"] @ coefficients
        return rows.relative * np.exp(np.clip(logs, -600, 600, out=logs), out=logs)

    @property
    def label(self) -> str:
        """Its name in the table of models."""
        return f"spread({self.terms})"

    def describe(self) -> str:
        """The model in a few words."""
        return f"normal, with a spread that depends on {self.terms}"

    def sentence(self, normal: str) -> str:
        """The model in full."""
        return (
            f"{normal}, with a log standard deviation that was linear in {self.terms}, under "
            f"Student-t priors on {_DF:g} degrees of freedom whose scale was {_SCALE:g} for its "
            f"root-mean-square change over the rows, and {_WIGGLE:g} for a smooth's beyond a line"
        )


def check_level_is_free(noise: Noise, stated: Stated) -> None:
    """Refuse error bars beside a model of the spread."""
    if stated.sigma:
        raise InputError(
            f'noise="{noise.label}" learns the spread, and sigma= states it. Leave out sigma=, '
            'or pass 1/sigma² as weights=; or add to the error bars with noise="scatter".'
        )
