"""Nodes and weights that stand for a posterior, and the marginals that they give."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayeslin.arrays import Array, Indices, log_sum_exp, normalised
from bayeslin.caching import cached_property
from bayeslin.numerics.distributions.distribution import Distribution, pooled
from bayeslin.numerics.distributions.inverse_chi import inverse_chi
from bayeslin.numerics.distributions.nearly_normal import cumulants, nearly_normal
from bayeslin.numerics.distributions.points import Points
from bayeslin.numerics.distributions.tabulated import Curve, Tabulated
from bayeslin.numerics.distributions.transformed import Transformed
from bayeslin.numerics.integration.accuracy import Accuracy
from bayeslin.numerics.integration.hyperparameter import Theta, taken
from bayeslin.numerics.integration.weights import resampled

_FEWEST = 6  # lines of a lattice that can be interpolated


@dataclass(frozen=True)
class Axis:
    """One hyperparameter's lines in a lattice.

    Node j is on the line `index[j]`. Each line has a value, and stands for a mass of the prior.
    """

    index: Indices
    values: Array
    log_prior_masses: Array
    is_discrete: bool = False


@dataclass(frozen=True)
class Rule:
    """θ at some nodes, and the log of the integral's share at each.

    A grid has `axes`. A sample has the `latent` normals of each node, if it drew any. Nodes that
    are `few` have the moments of a nearly normal posterior, and its laws are told from those.
    """

    theta: Theta
    log_weights: Array
    accuracy: Accuracy = field(default_factory=Accuracy)
    axes: Mapping[str, Axis] = field(default_factory=dict)
    latent: Array | None = None
    few: bool = False

    @property
    def log_integral(self) -> float:
        """The log of the integral."""
        return float(log_sum_exp(self.log_weights))

    @property
    def is_lattice(self) -> bool:
        """Whether its axes, with the likelihood, give its nodes and their weights."""
        return bool(self.axes) and not self.few

    @cached_property
    def weights(self) -> Array:
        """The posterior probability of each node."""
        return normalised(self.log_weights)

    def thinned(self, count: int) -> tuple["Rule", Indices]:
        """A sample cut to at most `count` nodes, with its larger error; and which they are."""
        if len(self.log_weights) <= count:
            return self, np.arange(len(self.log_weights))
        order = np.lexsort([self.log_weights, *self.theta.values()])
        kept, weights = resampled(self.weights[order], count)
        kept = order[kept]
        error = max(self.accuracy.mean_error, float(np.linalg.norm(weights)))
        return Rule(
            taken(self.theta, kept),
            np.log(weights) + self.log_integral,
            replace(self.accuracy, mean_error=error),
            latent=None if self.latent is None else self.latent[kept],
        ), kept

    def blurred(self, nodes: Indices, names: Iterable[str], rng: np.random.Generator) -> Theta:
        """θ at some drawn nodes. If they are `few`, those named are spread, with the same sds."""
        theta = dict(taken(self.theta, nodes))
        if self.few:
            mixed = rng.standard_normal((len(nodes), len(self.weights))) * np.sqrt(self.weights)
            for name in (name for name in names if name not in self.axes):
                gaps = self.theta[name] - self.weights @ self.theta[name]
                theta[name] = theta[name] - 0.4 * gaps[nodes] + 0.8 * mixed @ gaps
        return theta

    def marginal(self, name: str, function: Callable[[Array], Array] = np.positive) -> Distribution:
        """The posterior of an increasing function of one hyperparameter."""
        at_nodes = function(self.theta[name])
        moments = pooled(self.weights, at_nodes[:, None], np.zeros((len(at_nodes), 1)))
        if self.few and name not in self.axes:
            # A correlation far from ±1 is more nearly normal than its artanh, and not otherwise.
            inner, outer = (cumulants(each, self.weights) for each in (self.theta[name], at_nodes))
            if not abs(outer[2]) * inner[1] ** 1.5 < abs(inner[2]) * outer[1] ** 1.5:
                return nearly_normal(inner, function, moments)
            ends = function(inner[0] + np.sqrt(inner[1]) * np.array([-20, 20]))
            return nearly_normal(outer, lambda values: np.clip(values, *ends), moments)
        axis = self._smooth_axes.get(name)
        if axis is None:
            return Points(at_nodes, self.weights)
        masses = np.bincount(axis.index, self.weights, len(axis.values))
        lines: list[Array] = []
        densities: list[Array] = []
        for run, log_mass in self._splines(masses):
            fine = np.linspace(run[0], run[-1], 64 * len(run) + 1)
            if lines:  # an empty cell spans the gap between two peaks
                lines.append((lines[-1][-1:] + fine[0]) / 2)
                densities.append(np.zeros(1))
            lines.append(fine)
            densities.append(np.exp(log_mass(fine)[:, 0]))
        if not lines:
            return Points(at_nodes, self.weights)
        curve = Curve(np.concatenate(lines), np.concatenate(densities))
        value_at = self._spline(np.arange(len(masses)), axis.values)
        return Transformed.increasing(
            Tabulated([curve]), lambda line: function(value_at(line)), curve.grid[[0, -1]], moments
        )

    def scaled_chi(self, nodes: Indices, scales: Array, dof: float, weights: Array) -> Distribution:
        """The mixture of scale·√(dof/χ²), with each entry at one of the nodes.

        Where the scale moves from line to line of a lattice by more than the width of that law,
        the quantiles would go in steps. Then more lines are interpolated, on each of which the log
        of the scale keeps its mean and its variance.
        """
        plain = inverse_chi(scales, dof, weights)
        if not (self._smooth_axes or self.few) or not scales.all():
            return plain
        tables = [
            _by_line(a.index[nodes], weights, np.log(scales)) for a in self._smooth_axes.values()
        ]
        own = cumulants(np.log(scales), weights)
        if self.few and all(masses @ sds**2 > own[1] / 2 for masses, _, sds in tables):
            of_chi = np.zeros(3) if np.isinf(dof) else _log_inverse_chi(dof)
            return nearly_normal(own + of_chi, np.exp, plain.moments)
        masses, means, sds = min(tables, key=lambda table: table[0] @ table[2] ** 2)
        shared = np.minimum(masses[1:], masses[:-1])
        if shared @ np.diff(means) ** 2 <= shared.sum() / (2 * dof):
            return plain
        pieces = [
            spline(np.linspace(run[0], run[-1], 16 * len(run) - 15))
            for run, spline in self._splines(masses, means, sds)
        ]
        if not pieces:
            return plain
        log_masses, means, sds = np.vstack(pieces).T
        steps, shares = np.polynomial.hermite_e.hermegauss(5)
        spread = np.exp(means + np.outer(steps, sds)).ravel()
        fine = inverse_chi(spread, dof, np.kron(shares / shares.sum(), normalised(log_masses)))
        return fine.with_moments(*plain.moments)

    @cached_property
    def _smooth_axes(self) -> dict[str, Axis]:
        return {
            name: axis
            for name, axis in self.axes.items()
            if not axis.is_discrete and len(axis.values) >= _FEWEST
        }

    def _splines(self, masses: Array, *others: Array) -> list[tuple[Indices, Any]]:
        """Each run of lines that have mass, with a spline of the log mass and the other values."""
        lines = np.flatnonzero(masses > 1e-30)
        runs = np.split(lines, np.flatnonzero(np.diff(lines) > 1) + 1)
        table = np.column_stack([np.log(np.maximum(masses, 1e-30)), *others])
        return [(run, self._spline(run, table[run])) for run in runs if len(run) > 2]

    def _spline(self, lines: Indices, values: Array) -> Any:
        from scipy.interpolate import make_interp_spline

        # The outer lines of a wider lattice are cut short, and a high degree would ring with that.
        degree = {1: 9, 2: 5}.get(len(self.theta), 3)
        return make_interp_spline(lines, values, min(degree, len(lines) - 1))


def _log_inverse_chi(dof: float) -> Array:
    """The first three cumulants of log √(dof/χ²)."""
    from scipy.special import polygamma

    orders = np.arange(3)
    return polygamma(orders, dof / 2) * (-0.5) ** (orders + 1) + [np.log(dof / 2) / 2, 0, 0]


def _by_line(index: Indices, weights: Array, values: Array) -> tuple[Array, Array, Array]:
    """The mass on each line, and the mean and the sd of some values there."""
    masses = np.bincount(index, weights)
    shares = weights / np.where(masses > 0, masses, 1)[index]
    means = np.bincount(index, shares * values)
    return masses, means, np.sqrt(np.bincount(index, shares * (values - means[index]) ** 2))
