"""A candidate's solution, with its bounds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised
from bayeslin.errors import InputError, listed
from bayeslin.inference.bounds.one import Truncated
from bayeslin.inference.bounds.several import draw_within
from bayeslin.inference.components import Components
from bayeslin.inference.gaussian import Guide
from bayeslin.inference.posterior import Posterior, Solution
from bayeslin.model.priors.forms import GaussianPrior
from bayeslin.numerics.distributions.truncated_t import TruncatedT
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.problem import Bounds

DRAWS = 16_384


def bounded(
    solution: Solution,
    prior: GaussianPrior,
    bounds: Bounds,
    weighed: bool,
    seed: int,
    again: Callable[[Guide | None], Solution],
) -> Solution:
    """The solution within the bounds. If it is `weighed`, its prior is renormalised.

    Data far outside the bounds move the scales away from the solution's nodes. Then it is solved
    `again`, with its nodes guided by the mass within the bounds.
    """
    rows = bounds.rows[:, prior.columns]
    present = np.abs(prior.of_coordinates(rows)).sum(axis=1) > 0
    for index in np.flatnonzero(~present):
        if not bounds.low[index] <= 0 <= bounds.high[index]:
            raise InputError(
                f"{bounds.labels[index]} is zero in some candidates, so its bounds must admit "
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

    def guide(part: Components) -> float:
        limits = zip(bounds.rows[:, part.columns], bounds.low, bounds.high, strict=True)
        return sum(Truncated.of(part, *limit)[1] for limit in limits)

    log_marginal, error = solution.log_marginal, solution.error
    likeliest = parts[int(posterior.weights.argmax())]
    if sum(len(part.weights) for part in parts) > 1 and guide(likeliest) < -8:
        guided = again(guide if len(bounds.low) == 1 else partial(_pilot_mass, bounds, seed))
        log_marginal += guided.log_marginal - again(None).log_marginal
        posterior, error = guided.posterior, guided.error
        parts = [part for part in posterior.parts if isinstance(part, Components)]
    if len(bounds.low) == 1:
        cut = [
            Truncated.of(part, rows[present][0], bounds.low[0], bounds.high[0]) for part in parts
        ]
        masses = np.array([mass for _, mass in cut]) + posterior.log_weights
        result = Posterior(
            posterior.width, [part for part, _ in cut], normalised(masses), posterior.heavy
        )
        result.level, result.heavy_noise = posterior.level, posterior.heavy_noise
    else:
        masses, points, shares = _draws(parts, posterior.log_weights, bounds, rng)
        result = Posterior(posterior.width, points, shares, heavy=not posterior.has_variance)
        error = math.hypot(error or 0.0, float(np.linalg.norm(normalised(masses))))
    return Solution(log_marginal + float(log_sum_exp(masses)) - log_prior, lambda: result, error)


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


def _pilot_mass(bounds: Bounds, seed: int, part: Components) -> float:
    """The log mass of a single component within the bounds: rough, but smooth in the component."""
    return float(log_sum_exp(_Node(part, 0, 0.0).draw(bounds, 16, np.random.default_rng(seed))[2]))


def _draws(
    parts: list[Components], log_shares: Array, bounds: Bounds, rng: np.random.Generator
) -> tuple[Array, list[Components], Array]:
    """The draws' log weights, the draws as a part for each part, and those parts' weights.

    Draws are shared among the components by the mass that a pilot finds in each.
    """
    nodes = [
        _Node(part, index, log_share + math.log(weight))
        for part, log_share in zip(parts, log_shares, strict=True)
        for index, weight in enumerate(part.weights)
        if weight > 0
    ]
    if len(nodes) > max(
        400, len(parts)
    ):  # too many to try each, so a systematic sample stands for them
        edges = np.cumsum(normalised(np.array([node.log_weight for node in nodes])))
        indices, times = np.unique(
            np.searchsorted(edges, (np.arange(400) + rng.random()) / 400), return_counts=True
        )
        nodes = [
            _Node(nodes[p].part, nodes[p].place, math.log(n / 400))
            for p, n in zip(indices, times, strict=True)
        ]
    pilot = normalised(np.array([log_sum_exp(node.draw(bounds, 64, rng)[2]) for node in nodes]))
    by_part: dict[int, list[tuple[_Node, int]]] = {}
    for node, share in zip(nodes, pilot, strict=True):
        if share > 1e-9:
            by_part.setdefault(id(node.part), []).append((node, math.ceil(share * DRAWS)))
    masses, points = zip(*(_points(own, bounds, rng) for own in by_part.values()), strict=True)
    return (
        np.concatenate(masses),
        list(points),
        normalised(np.array(list(map(log_sum_exp, masses)))),
    )


def _points(
    nodes: list[tuple[_Node, int]], bounds: Bounds, rng: np.random.Generator
) -> tuple[Array, Components]:
    """So many draws from each of some nodes of one part."""
    each = (node.draw(bounds, count, rng) for node, count in nodes)
    draws, spread, log_weights = map(np.concatenate, zip(*each, strict=True))
    part = nodes[0][0].part
    indices = np.repeat([node.place for node, _ in nodes], [count for _, count in nodes])
    return log_weights, Components(
        part.columns,
        np.zeros(draws.shape[1]),
        np.eye(draws.shape[1]),
        offsets=draws,
        variances=np.zeros_like(draws),
        weights=normalised(log_weights),
        dof=np.inf,
        noise=part.noise[indices] * spread**2,
        level=part.level[indices] * spread**2,
        unknowns={name: values[indices] for name, values in part.unknowns.items()},
    )


def _log_prior_mass(prior: GaussianPrior, bounds: Bounds, rng: np.random.Generator) -> float:
    """The prior mass within the bounds. A flat coefficient's is the same for every candidate."""
    rows, free = prior.of_coordinates(bounds.rows[:, prior.columns]), prior.unblocked
    mean, root, flat = np.zeros(len(rows)), np.delete(rows, free, axis=1), rows[:, free]
    if prior.prior_rows is not None:
        root = np.linalg.lstsq(prior.prior_rows.matrix[:, free].T, flat.T)[0].T
        mean, flat = root @ prior.prior_rows.target, flat - root @ prior.prior_rows.matrix[:, free]
    proper = np.abs(flat).sum(axis=1) <= 1e-8 * np.abs(rows).sum(axis=1)
    bounds, mean, root = bounds[proper], mean[proper], root[proper]
    limits = np.append(bounds.low, bounds.high)
    if prior.prior_rows is None and limits[np.isfinite(limits)].any():
        raise InputError(
            f"The prior of {listed(bounds.labels)} scales with the noise, so the evidence can take "
            "only zero as a limit. Use (0, None) or (None, 0), a Normal prior, or one formula."
        )
    if len(mean) < 2:
        sd = np.sqrt(np.sum(root**2, axis=1))
        return float(
            TruncatedT((bounds.low - mean) / sd, (bounds.high - mean) / sd, np.inf).log_mass.sum()
        )
    log_weights = draw_within(
        qr_factor(root.T), bounds.low - mean, bounds.high - mean, np.inf, DRAWS, rng
    )[2]
    return float(log_sum_exp(log_weights)) - math.log(DRAWS)
