"""A candidate's solution, with its bounds."""

import math
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.errors import InputError, listed
from bayeslin.inference.belief import Gaussian
from bayeslin.inference.bounds.one import Truncated
from bayeslin.inference.bounds.several import draw_within
from bayeslin.inference.bounds.tails import Between
from bayeslin.inference.components import Components
from bayeslin.inference.posterior import Posterior, Solution
from bayeslin.inference.problem import Bounds
from bayeslin.inference.triangle import factor_of

DRAWS = 16_384


def bounded(
    solution: Solution, prior: Gaussian, bounds: Bounds, weighed: bool, seed: int
) -> Solution:
    """The solution within the bounds. If it is `weighed`, its prior is renormalised."""
    rows = bounds.rows[:, prior.columns]
    present = np.abs(prior.of_coordinates(rows)).sum(axis=1) > 0
    for place in np.flatnonzero(~present):
        if not bounds.low[place] <= 0 <= bounds.high[place]:
            raise InputError(
                f"{bounds.labels[place]} is zero in some candidates, so its bounds must admit "
                "zero. Widen them, or put the term in every candidate."
            )
    if not present.any():
        return solution
    bounds, rng = bounds[present], np.random.default_rng(seed)
    log_prior = _log_prior_mass(prior, bounds, rng) if weighed else 0.0
    posterior = solution.posterior
    parts = [part for part in posterior.parts if isinstance(part, Components)]
    if not any(part.variances.any() for part in parts):
        values = posterior.moments(bounds.rows)[0]
        slack = 1e-9 * np.abs(values)
        if ((values + slack < bounds.low) | (values - slack > bounds.high)).any():
            raise InputError(
                "The data fit exactly outside the bounds. State the noise with sigma=."
            )
        return solution
    error = solution.error
    if len(bounds.low) == 1:
        cut = [
            Truncated.of(part, rows[present][0], bounds.low[0], bounds.high[0]) for part in parts
        ]
        masses = np.array([mass for _, mass in cut]) + np.log(posterior.weights)
        result = Posterior(
            posterior.width, [part for part, _ in cut], normalised(masses), posterior.heavy
        )
        result.level, result.heavy_noise = posterior.level, posterior.heavy_noise
    else:
        masses, part = _draws(parts, posterior.weights, bounds, rng)
        result = Posterior(posterior.width, [part], heavy=not posterior.has_variance)
        error = math.hypot(error or 0.0, math.sqrt(part.weights @ part.weights))
    return Solution(
        solution.log_marginal + float(log_sum_exp(masses)) - log_prior, lambda: result, error
    )


@dataclass(frozen=True)
class _Node:
    """One component of a part."""

    part: Components
    place: int
    log_weight: float

    def draw(
        self, bounds: Bounds, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """Coefficients, factors on the scale, and log weights that add up to the node's mass."""
        part, rows = self.part, bounds.rows[:, self.part.columns]
        mean = part.centre + part.axes @ part.offsets[self.place]
        root = part.axes * np.sqrt(part.variances[self.place])
        basis, factor = np.linalg.qr((rows @ root).T)
        low, high = bounds.low - rows @ mean, bounds.high - rows @ mean
        z, spread, log_weights = draw_within(factor, low, high, part.dof, count, rng)
        noise = rng.standard_normal((count, root.shape[1])) * spread[:, None]
        noise += (z - noise @ basis) @ basis.T
        return mean + noise @ root.T, spread, log_weights + self.log_weight - math.log(count)


def _draws(
    parts: list[Components], weights: Array, bounds: Bounds, rng: np.random.Generator
) -> tuple[Array, Components]:
    """Weighted draws, shared among the components by the mass that a pilot finds in each."""
    nodes = [
        _Node(part, place, math.log(share) + math.log(weight))
        for part, share in zip(parts, weights, strict=True)
        for place, weight in enumerate(part.weights)
        if share > 0 and weight > 0
    ]
    if len(nodes) > 400:  # too many to try each, so a systematic sample stands for them
        edges = np.cumsum(normalised(np.array([node.log_weight for node in nodes])))
        places, times = np.unique(
            np.searchsorted(edges, (np.arange(400) + rng.random()) / 400), return_counts=True
        )
        nodes = [
            _Node(nodes[p].part, nodes[p].place, math.log(n / 400))
            for p, n in zip(places, times, strict=True)
        ]
    pilot = normalised(np.array([log_sum_exp(node.draw(bounds, 64, rng)[2]) for node in nodes]))
    kept = [
        (node, math.ceil(share * DRAWS))
        for node, share in zip(nodes, pilot, strict=True)
        if share > 1e-9
    ]
    draws, spread, log_weights = map(
        np.concatenate, zip(*(n.draw(bounds, c, rng) for n, c in kept), strict=True)
    )

    def repeated(values: list[float]) -> Array:
        return np.repeat(values, [count for _, count in kept])

    first = parts[0]
    return log_weights, Components(
        first.columns,
        np.zeros(draws.shape[1]),
        np.eye(draws.shape[1]),
        offsets=draws,
        variances=np.zeros_like(draws),
        weights=normalised(log_weights),
        dof=np.inf,
        noise=repeated([node.part.noise[node.place] for node, _ in kept]) * spread**2,
        level=repeated([node.part.level[node.place] for node, _ in kept]) * spread**2,
        unknowns={
            name: repeated([n.part.unknowns[name][n.place] for n, _ in kept])
            for name in first.unknowns
        },
    )


def _log_prior_mass(prior: Gaussian, bounds: Bounds, rng: np.random.Generator) -> float:
    """The prior mass within the bounds. A flat coefficient's is the same for every candidate."""
    rows, free = prior.of_coordinates(bounds.rows[:, prior.columns]), prior.unblocked
    mean, root, flat = np.zeros(len(rows)), np.delete(rows, free, axis=1), rows[:, free]
    if prior.anchor is not None:
        root = np.linalg.lstsq(prior.anchor.matrix[:, free].T, flat.T)[0].T
        mean, flat = root @ prior.anchor.target, flat - root @ prior.anchor.matrix[:, free]
    proper = np.abs(flat).sum(axis=1) <= 1e-8 * np.abs(rows).sum(axis=1)
    bounds, mean, root = bounds[proper], mean[proper], root[proper]
    limits = np.append(bounds.low, bounds.high)
    if prior.anchor is None and limits[np.isfinite(limits)].any():
        raise InputError(
            f"The prior of {listed(bounds.labels)} scales with the noise, so the evidence can take "
            "only zero as a limit. Use (0, None) or (None, 0), a Normal prior, or one formula."
        )
    if len(mean) < 2:
        sd = np.sqrt(np.sum(root**2, axis=1))
        return float(
            Between((bounds.low - mean) / sd, (bounds.high - mean) / sd, np.inf).log_mass.sum()
        )
    log_weights = draw_within(
        factor_of(root.T), bounds.low - mean, bounds.high - mean, np.inf, DRAWS, rng
    )[2]
    return float(log_sum_exp(log_weights)) - math.log(DRAWS)
