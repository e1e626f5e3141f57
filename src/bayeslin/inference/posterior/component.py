"""One model's posterior: a rule over θ, and the conditional posterior at each of its nodes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.conditional import NOISE, Conditional, Deferred
from bayeslin.inference.conditionals.from_draws import at_points
from bayeslin.model.noise import Noise, NormalNoise, Whitener
from bayeslin.model.priors.forms import GaussianPrior
from bayeslin.numerics.distributions.distribution import Distribution
from bayeslin.numerics.distributions.points import Points
from bayeslin.numerics.distributions.student_t import inflation
from bayeslin.numerics.integration import Hyperparameter, Rule, Theta
from bayeslin.numerics.integration.hyperparameter import distinct, taken


class Recipe(NamedTuple):
    """What the conditionals follow from, at any θ."""

    prior: GaussianPrior
    whitener: Whitener


class Draws(NamedTuple):
    """Joint draws of β, (draws, size), of σ and of θ, under one noise model."""

    coefficients: Array
    sd: Array
    theta: Theta
    noise: Noise


@dataclass(frozen=True)
class Component:
    """A weighted set of pairs (θ, conditional).

    Attributes:
        hyperparameters: those that are reported.
        find_edf: gives the effective degrees of freedom of each block that has a scale.
        spare: where σ is among θ, the rows beyond the flat coefficients. Moments of σ of that
            order do not exist, which the nodes cannot show; nor do those of any flat coefficient.
        ranks: for each scale that rests on fewer than two directions of the data, how many. As
            with two groups, it then has no variance, nor has whatever is uncertain in proportion.
    """

    conditional: Conditional
    rule: Rule
    noise: Noise = field(default_factory=NormalNoise)
    hyperparameters: Sequence[Hyperparameter] = ()
    find_edf: Callable[[], Mapping[str, float]] = field(default=dict, repr=False)
    spare: float = np.inf
    has_flat: bool = False
    recipe: Recipe | None = None
    ranks: Mapping[str, int] = field(default_factory=dict)

    @property
    def weights(self) -> Array:
        """Each node's probability."""
        return self.rule.weights

    @cached_property
    def edf(self) -> Mapping[str, float]:
        """The posterior mean of each block's share of the trace of the hat matrix."""
        return self.find_edf()

    @property
    def has_variance(self) -> bool:
        """Whether the coefficients' tails are light enough for variances to exist."""
        return self.conditional.dof > 2 and not (self.has_flat and self.spare <= 2)

    @property
    def noise_has_variance(self) -> bool:
        """Whether the same is so of a new reading's error, when its level is learned."""
        return min(self.conditional.dof, self.spare) > 2

    def unbounded(self, rows: Matrix) -> Array:
        """Which of the products Aβ have a variance that grows with one of those scales."""
        found = np.zeros(rows.shape[0], bool)
        for name in self.ranks:
            values = self.rule.theta[name]
            nodes = np.array([self.weights.argmax(), values.argmax()])
            typical, extreme = self.conditional.take(nodes).moments(rows)[1].T
            found |= extreme > typical * np.exp(np.ptp(values[nodes]) / 4)
        return found

    def take(self, nodes: Indices, weights: Array | None = None) -> "Component":
        """Some of the nodes, with new weights or their own."""
        log_weights = self.rule.log_weights[nodes] if weights is None else np.log(weights)
        rule = Rule(taken(self.rule.theta, nodes), log_weights, self.rule.accuracy)
        return replace(self, conditional=self.conditional.take(nodes), rule=rule)

    def split(self, names: Sequence[str]) -> Iterator[tuple[Theta, "Component", float]]:
        """Each value that some hyperparameters take, the posterior given it, and its mass."""
        if not names:
            yield {}, self, 1.0
            return
        values, which = distinct(self.rule.theta, names)
        for index, nodes in enumerate(nodes_of_each(which)):
            if mass := float(self.weights[nodes].sum()):
                yield taken(values, slice(index, index + 1)), self.take(nodes), mass

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        """Independent draws."""
        nodes = rng.choice(len(self.weights), count, p=self.weights)
        return Draws(*self.conditional.draw(nodes, rng), self._theta(nodes, rng), self.noise)

    def begin_draw(self, count: int, rng: np.random.Generator) -> tuple[Draws, Deferred | None]:
        """The same, less any coefficients that the conditional defers."""
        nodes = rng.choice(len(self.weights), count, p=self.weights)
        coefficients, sd, deferred = self.conditional.begin_draw(nodes, rng)
        return Draws(coefficients, sd, self._theta(nodes, rng), self.noise), deferred

    def _theta(self, nodes: Indices, rng: np.random.Generator) -> Theta:
        # The noise's unknowns stay at their nodes, since σ and each row's likelihood go with them.
        scales = (name for name in self.rule.theta if name not in (NOISE, *self.noise.names))
        return self.rule.blurred(nodes, scales, rng)

    def as_points(self, count: int, rng: np.random.Generator) -> "Component":
        """Draws from it, as a posterior of their own."""
        draws = self.draw(count, rng)
        points = at_points(draws.coefficients, np.full(count, 1 / count), draws.sd**2)
        return replace(self, conditional=points, rule=Rule(draws.theta, np.zeros(count)))

    @cached_property
    def noise_moments(self) -> Array:
        """Each node's probability times its mean of σ²."""
        nodes, scales, dof, shares = self.conditional.noise_nodes()
        return np.bincount(nodes, scales * shares) * inflation(dof) * self.weights

    def reported(self, hyperparameter: Hyperparameter) -> Distribution:
        """The posterior of a hyperparameter, as users see it."""
        name, report = hyperparameter.name, hyperparameter.report
        if hyperparameter.in_noise_sds:
            found = self.noise_sd_times(lambda theta: report(theta[name]), [name])
            if name not in self.ranks:
                return found
            return _without_variance(found, has_mean=self.ranks[name] > 0)
        return self.rule.marginal(name, report)

    def noise_sd_times(
        self, factor: Callable[[Theta], Array], names: Sequence[str]
    ) -> Distribution:
        """The posterior of σ times a positive function of the named hyperparameters."""
        rule = self.rule
        nodes, variances, dof, shares = self.conditional.noise_nodes()
        factors = np.broadcast_to(factor(rule.theta), rule.weights.shape)
        scales, weights = np.sqrt(variances) * factors[nodes], rule.weights[nodes] * shares
        moving = [*(names if np.ptp(factors) else ()), *{NOISE} & set(rule.theta)]
        found: Distribution | None = None
        if np.isinf(dof) and not moving:
            found = Points(scales, weights)
        elif np.isinf(dof) and len(moving) == 1 and (name := moving[0]) in rule.axes:

            def function(values: Array) -> Array:
                if name == NOISE:
                    return np.exp(values / 2) * factors[0]
                return np.sqrt(variances[0]) * factor({name: values.ravel()}).reshape(values.shape)

            if (np.diff(function(rule.axes[name].values)) >= 0).all():
                found = rule.marginal(name, function)
        found = found or rule.scaled_chi(nodes, scales, dof, weights)
        return found if self.spare > 2 else _without_variance(found, has_mean=self.spare > 1)


def _without_variance(law: Distribution, has_mean: bool) -> Distribution:
    """The law of a scale, with infinity for the moments that its nodes wrongly make finite."""
    return law.with_moments(np.where(has_mean, law.moments[0], np.inf), np.full(1, np.inf))


def nodes_of_each(which: Indices) -> list[Indices]:
    """The nodes that have each value, given which one each node has."""
    order = np.argsort(which, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(which[order])) + 1)
