"""Predictors that are read with error, whose true values are integrated out.

The true values ξ are normal, with a mean Za that is linear in the other columns Z and a covariance
T. A row reads x = ξ + u, where u has the variances S. Then E[ξ | x] = x + (G - I)(x - Za), with
G = T(T + S)⁻¹, and the covariance is C = GS. If the row's slopes in ξ are b, its response given x
has the mean at that expectation, and gains the variance bᵀCb.

So the variance depends on the coefficients. Those that b is made of have twins in θ, which give
the variance, and one more row ties each to its twin within a quarter of a standard error. The
flat a are eliminated with the rows of x.
"""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.errors import InputError, TooFewRowsError, listed
from bayeslin.model.noise.noise import LEAST_SD, LEVEL, Noise, Survey, Whitener, in_runs
from bayeslin.model.variance import BetaPrime
from bayeslin.numerics.integration import Hyperparameter, Theta
from bayeslin.numerics.linalg.triangular import orthonormal, qr_factors
from bayeslin.summary.observations import Covariates, Observations
from bayeslin.summary.problem import Problem
from bayeslin.summary.strata import Strata
from bayeslin.summary.system import LinearSystem

# Among the covariates: each predictor's sd as given, (rows, k), or as a ratio to the response's;
# and the slopes in each of the columns that have any, (rows, k·columns).
SDS, RATIOS, SLOPES = "x_sigma=", "x_ratio=", "slopes in x"
_TIE = 0.25  # the sd of a coefficient about its twin, in standard errors
_MOST_OTHERS = 150  # columns of Z
_REPEATED = (
    1e-9  # a column of which Z leaves this share of the length is one of Z, but for rounding
)
_IMPOSSIBLE = 1e-6  # a chance of so little spread in x that the quoted errors must be wrong


class _Unknowns(NamedTuple):
    twins: list[Hyperparameter]
    sds: list[Hyperparameter]  # the logs of T's diagonal, which are reported as sds
    partials: list[Hyperparameter]  # the logits of T's partial correlations


@dataclass(frozen=True)
class ErrorsInX(Noise):
    """The `predictors` have errors, which are independent of each other and of the response's."""

    predictors: tuple[str, ...]

    name = "errors in x"
    is_tilted = reads_level = True

    @property
    def variables(self) -> tuple[str, ...]:
        """The predictors."""
        return self.predictors

    def _population(self, observations: Observations, moving: Array) -> tuple[Array, Array]:
        """An orthonormal Z, and what it leaves of each predictor."""
        others = np.delete(observations.matrix[:, :-1], moving, axis=1)
        basis = orthonormal(np.column_stack([np.ones(len(others)), others]))
        read = np.hstack([observations.covariates[name] for name in self.predictors])
        read = read - read[0]
        return basis, read - basis @ (basis.T @ read)

    def surveyed(self, problem: Problem) -> Survey:
        """The columns that move with the predictors, and the scales of all the unknowns."""
        observations = problem.observations()
        moving = np.array(problem.labels[SLOPES], np.intp)
        if problem.width - len(moving) > _MOST_OTHERS:
            raise InputError(
                f"{self.spelling} takes at most {_MOST_OTHERS} other columns, since the true "
                "values are learned from each. Use fewer terms or levels."
            )
        basis, left = self._population(observations, moving)
        if (spare := len(left) - basis.shape[1] - len(moving)) < 2:
            raise TooFewRowsError(f"{self.spelling} needs two more rows than columns. Add rows.")
        self._check_sizes(left, observations.covariates[SDS], len(left) - basis.shape[1])
        own = observations.matrix[:, np.append(moving, -1)]
        sizes = np.linalg.norm(own[:, :-1], axis=0)
        own = own - basis @ (basis.T @ own)
        if ((lengths := np.linalg.norm(own[:, :-1], axis=0)) <= _REPEATED * sizes).any():
            raise InputError(
                f"{listed(self.predictors)} must vary beyond what the other terms say, if it is to "
                "have errors. Take out the terms that repeat it."
            )
        slopes = np.linalg.lstsq(own[:, :-1] / lengths, own[:, -1])[0] / lengths
        residuals = own[:, -1] - own[:, :-1] @ slopes
        sd = max(float(np.linalg.norm(residuals)) / math.sqrt(spare), LEAST_SD)
        return {
            "moving": moving,
            "slopes": slopes,
            "errors": sd / lengths,
            "sd": sd,
            "known": problem.noise_sd,
            "is_free": problem.noise_sd is None and bool(observations.covariates[SDS].any()),
            "variances": np.sum(left**2, axis=0) / (len(left) - basis.shape[1]),
        }

    def _check_sizes(self, left: Array, sds: Array, dof: int) -> None:
        """Refuse errors that alone would spread the readings of x far more than they are."""
        from scipy.special import chdtr

        for name, own, sd in zip(self.predictors, left.T, sds.T, strict=True):
            if sd.all() and chdtr(dof, np.sum((own / sd) ** 2)) < _IMPOSSIBLE:
                raise InputError(
                    f"The errors of {name}, typically {np.median(sd):.3g}, are more than its whole "
                    f"spread of {own.std():.3g} allows. Give x_sigma= in the units of {name}."
                )

    @cached_property
    def _unknowns(self) -> _Unknowns:
        if not self.survey:
            return _Unknowns([], [], [])
        twins = []
        for column, slope, error in zip(
            *(self.survey[n] for n in ("moving", "slopes", "errors")), strict=True
        ):
            reach = abs(slope) + 8 * error

            def flat(values: Array, limit: float = 1e4 * reach) -> Array:
                return np.where(np.abs(values) < limit, 0.0, -np.inf)

            twins.append(Hyperparameter(f"twin {int(column)}", flat, slope - reach, slope + reach))
        sds = []
        for name, variance in zip(self.predictors, self.survey["variances"].tolist(), strict=True):
            own = BetaPrime(math.log(variance), rise=1.5, fall=1.0).hyperparameter(name)
            low, high = math.log(variance) - 4, math.log(variance) + 4
            sds.append(
                Hyperparameter(f"sd of true {name}", own.log_prior, low, high, report=own.report)
            )
        uniform = BetaPrime(0.0, 1.0, 1.0).hyperparameter("").log_prior
        pairs = combinations(range(len(sds)), 2)
        partials = [Hyperparameter(f"partial {b} {a}", uniform, -6, 6) for a, b in pairs]
        return _Unknowns(twins, sds, partials)

    @property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        """The twins, and those of T."""
        return tuple(each for own in self._unknowns for each in own)

    @property
    def names(self) -> list[str]:
        """Those, and σ² unless it is known."""
        if self.survey and self.survey["known"] is None:
            return [*super().names, LEVEL]
        return super().names

    @property
    def reported(self) -> list[str]:
        """The sds of the true values, about what the other terms say of them."""
        return [each.name for each in self._unknowns.sds]

    def log_tilt(self, theta: Theta) -> Array | float:
        """Errors of known size may explain all the scatter, so the prior of σ is flat near zero."""
        if not self.survey["is_free"]:
            return 0.0
        return -np.logaddexp(0, 2 * math.log(self.survey["sd"]) - theta[LEVEL]) / 2

    def _level(self, theta: Theta) -> Array:
        """σ² at each node."""
        known = self.survey["known"]
        return np.exp(theta[LEVEL]) if known is None else np.full(1, known**2)

    def _errors(self, rows: Covariates, theta: Theta) -> tuple[Array, Array, Array]:
        """S and b, (k, rows, nodes); and the columns' slopes, (k, rows, columns)."""
        slopes = rows[SLOPES].reshape(len(rows[SLOPES]), len(self.predictors), -1).swapaxes(0, 1)
        given, ratios = (rows[key].T[:, :, None] ** 2 for key in (SDS, RATIOS))
        twins = np.array([theta[each.name] for each in self._unknowns.twins])
        return given + ratios * self._level(theta), slopes @ twins, slopes

    def variance(self, rows: Covariates, theta: Theta, mean: Array | None) -> Array:
        """That of a reading about the curve at its x as read. A row with no errors is exact."""
        if SLOPES not in rows.columns:
            return rows.relative
        errors, slopes, _ = self._errors(rows, theta)
        return rows.relative + np.sum(errors * slopes**2, axis=0) / self._level(theta)

    def _covariance(self, theta: Theta) -> Array:
        """T, (k, k, 1, nodes)."""
        sds = [np.exp(theta[each.name] / 2) for each in self._unknowns.sds]
        root = np.zeros((len(sds), len(sds), len(sds[0])))
        for row, sd in enumerate(sds):
            for column in range(row):
                half = theta[f"partial {row} {column}"] / 2
                root[row, column], sd = sd * np.tanh(half), sd / np.cosh(half)
            root[row, row] = sd
        return np.einsum("acn,bcn->abn", root, root)[:, :, None]

    def whitening(self, whole: Noise, problem: Problem) -> Whitener:
        """At each node, the triangular factor of a system in [a, β, response], with a eliminated.

        Its rows are each predictor's readings given the earlier predictors, then the responses
        given x, and then the ties. All are scaled to have the sd σ.
        """
        observations = problem.observations()
        covariates = observations.covariates
        moving = self.survey["moving"].astype(np.intp)
        size = len(self.predictors)
        basis, left = self._population(observations, moving)
        keys = [c for name, c in covariates.columns.items() if name not in self.predictors]
        keys += [covariates[name] for part in whole.parts[:-1] for name in part.variables]
        every = np.hstack([basis, left, observations.matrix])
        strata = Strata(every, [covariates.relative, *keys], observations.counts)
        basis, left, matrix = np.hsplit(strata.rows, np.cumsum([basis.shape[1], size]))
        examples, which = covariates.taken(strata.examples), strata.which
        flat = size * basis.shape[1]  # the length of a
        exact = Covariates(
            examples.relative, {n: c for n, c in examples.columns.items() if n != SLOPES}
        )
        ties = 1 / (_TIE * self.survey["errors"])
        identity = np.eye(size)[:, :, None, None]

        def in_a(multipliers: Array) -> Array:
            """The columns of a, (nodes, rows, flat), that have these multipliers of each Z."""
            return np.concatenate([each.T[:, which, None] * basis for each in multipliers], axis=2)

        def whiten(theta: Theta) -> LinearSystem:
            errors, slopes, of_columns = self._errors(examples, theta)
            sd = self._level(theta) ** 0.5
            nodes, shape = slopes.shape[2], (size, *slopes.shape)
            spread, gains = np.broadcast_to(self._covariance(theta), shape), np.zeros(shape)
            rows = np.zeros((nodes, (size + 1) * len(which) + len(ties), flat + matrix.shape[1]))
            log_det = flat * np.log(sd) + np.zeros(nodes)
            for index in range(size):  # each predictor in turn, given those before it
                total = spread[index, index] + errors[index]
                surprise, gain = identity[index] - gains[index], spread[:, index] / total
                gains = gains + gain[:, None] * surprise
                spread = spread - gain[:, None] * spread[index]
                surprise = surprise * (sd / np.sqrt(total))
                own = rows[:, index * len(which) : (index + 1) * len(which)]
                own[:, :, :flat] = in_a(surprise)
                own[:, :, -1] = np.einsum("krn,rk->nr", surprise[:, which], left)
                log_det -= strata.counts @ np.log(total) / 2

            own = rows[:, size * len(which) : -len(ties)]  # the responses
            shrinkage = gains - identity
            added = np.einsum("arn,abrn,brn->rn", slopes, spread, slopes)
            variances = whole.variance(exact, theta, None) + np.maximum(added, 0) / sd**2
            shifts = np.einsum("abrn,rb->anr", shrinkage[:, :, which], left)
            own[:, :, :flat] = in_a(-np.einsum("arn,abrn->brn", slopes, shrinkage))
            own[:, :, flat:] = matrix
            own[:, :, flat + moving] += np.einsum("anr,arc->nrc", shifts, of_columns[:, which])
            own /= np.sqrt(variances.T[:, which, None])
            log_det -= strata.counts @ np.log(variances) / 2

            own = rows[:, -len(ties) :]  # the ties
            twins = [theta[each.name] for each in self._unknowns.twins]
            own[:, np.arange(len(ties)), flat + moving] = ties * sd[:, None]
            own[:, :, -1] = ties * sd[:, None] * np.column_stack(twins)
            factors = qr_factors(rows)
            log_det -= np.log(np.abs(factors.diagonal(0, 1, 2)[:, :flat])).sum(axis=1)
            return LinearSystem(factors[:, flat:, flat:], log_det)

        return in_runs(whiten, strata)

    @property
    def spelling(self) -> str:
        """How it is asked for."""
        return f"an error in {listed(self.predictors)} (x_sigma= or x_ratio=)"

    def describe(self) -> str:
        """The model in a few words."""
        return f"normal, with errors in {listed(self.predictors)} too"

    def sentence(self, normal: str) -> str:
        """The model in full."""
        return (
            f"{normal}, with independent normal errors in {listed(self.predictors)} too. The true "
            "values were integrated out under a normal population, whose mean was linear in the "
            "other terms with a flat prior, and whose variance, over that of the values as read, "
            "had a beta prime (3/2, 1) prior"
        )
