"""Each row's predictive distribution given all the other rows.

At a node of the posterior, a row can be taken out again in closed form. Dividing the node's weight
by the density of that prediction gives its weight without the row, which removes the row from the
scales and the model probabilities too. Rows with correlated errors are first regressed on the
others. A posterior with no such closed form is stood for by draws, which have only weights.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, RowSelection, log_sum_exp, slices
from bayeslin.inference.conditionals.conditional import LeftOut
from bayeslin.inference.conditionals.from_draws import sharpened
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.inference.conditionals.truncated import uncut
from bayeslin.inference.heavy_tails.left_out import left_out
from bayeslin.inference.heavy_tails.piecewise import Piecewise
from bayeslin.inference.likelihood import given_others
from bayeslin.inference.posterior.component import Component, Draws
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.inference.posterior.predictive import PredictiveNoise
from bayeslin.inference.posterior.thinning import coarsest
from bayeslin.numerics.distributions.student_t import cdf_and_density, student_log_density
from bayeslin.numerics.linalg.tall_qr import block_rows
from bayeslin.parallel import in_threads
from bayeslin.summary.observations import Observations

_DRAWS, _LEAST_DRAWS = 8192, 16
_SCREENED_ROWS, _SETS, _SET_DRAWS = 5000, 8, 32
_NEGLIGIBLE = 1e-60  # a model this improbable stays so without any one row
_MANY = 1_000_000  # rows times nodes, past which a posterior that is not exact is thinned
_MANY_EXACT = 30_000_000  # and one that is
_TRIAL_ROWS = 96
_TRIAL_ERROR = 0.002  # in a row's log density


def leave_one_out(
    posterior: Posterior, observations: Observations, exact: bool
) -> tuple[Array, bool]:
    """Each row's log density, residual and cdf, (3, rows); and whether they are still `exact`."""
    rng = np.random.default_rng(0)
    members, apart = [], []
    for component, probability in posterior.members:
        if probability > _NEGLIGIBLE and isinstance(
            piecewise := uncut(component.conditional), Piecewise
        ):
            apart.append(_pooled(left_out(component, piecewise, observations, rng)))
            apart[-1][0] += np.log(probability)
        elif probability > _NEGLIGIBLE:
            members.append((_as_sampled(component), probability))
    if not members:
        return _pooled(np.stack(apart, axis=-1))[1:], False

    def is_closed(component: Component) -> bool:
        is_conjugate = component.conditional.is_conjugate and component.noise.is_gaussian
        return is_conjugate and not observations.shapes

    def stood_for(draws: int) -> Posterior:
        return Posterior.of(
            [
                (c if is_closed(c) else c.as_points(max(_LEAST_DRAWS, int(draws * p)), rng), p)
                for c, p in members
            ]
        )

    whole = used = stood_for(_DRAWS)
    count, conjugate = len(observations), all(is_closed(component) for component, _ in members)
    correlated = any(component.noise.has_covariance(observations) for component, _ in members)
    many = count * whole.node_count > (_MANY_EXACT if exact else _MANY)
    if many and conjugate and not correlated and count > 4 * _TRIAL_ROWS:
        trial = _trial_rows(posterior, observations, rng)
        used = coarsest(
            whole,
            observations.rows(trial),
            lambda each: _table(each, observations, [trial])[1],
            _TRIAL_ERROR,
        )
    if correlated:
        table = _table(used, observations, [slice(0, count)])
    elif conjugate or count < _SCREENED_ROWS or 2 * _SETS * len(members) * _LEAST_DRAWS > _DRAWS:
        table = _table(used, observations, _parts(used, observations, count))
    else:
        table = _screened(whole, [stood_for(_SET_DRAWS) for _ in range(_SETS)], observations)
    if apart:
        table[0] += np.log(sum(probability for _, probability in members))
        return _pooled(np.stack([table, *apart], axis=-1))[1:], False
    return table[1:], exact and conjugate and used is whole


def _as_sampled(component: Component) -> Component:
    """Without smoothing, if the variance follows the mean.

    A draw that smoothing moves can put a row's mean at zero, where the row has next to no density.
    The posterior has no such draw, and this one would outweigh all the others.
    """
    if component.noise.depends_on_mean and isinstance(component.conditional, Gaussians):
        return replace(component, conditional=sharpened(component.conditional))
    return component


def _parts(posterior: Posterior, observations: Observations, count: int) -> list[slice]:
    step = max(400_000, 500 * len(posterior.members)) // posterior.node_count
    return list(slices(count, max(16, min(block_rows(observations.width + 1), step))))


def _screened(whole: Posterior, sets: list[Posterior], observations: Observations) -> Array:
    """From small sets of draws; and from the whole sample, at the rows where those disagree.

    Among very many rows, most say so little that any few draws predict them alike.
    """
    each = [_table(own, observations, _parts(own, observations, len(observations))) for own in sets]
    errors = np.std([own[1] for own in each], axis=0, ddof=1) / len(sets) ** 0.5
    table = _pooled(np.stack(each, axis=-1))
    table[0] -= np.log(len(sets))
    if len(rows := np.flatnonzero(~(errors < _TRIAL_ERROR / 2))):
        parts = [rows[part] for part in _parts(whole, observations, len(rows))]
        table[:, rows] = _table(whole, observations, parts)
    return table


def _trial_rows(
    posterior: Posterior, observations: Observations, rng: np.random.Generator
) -> Indices:
    """The rows that the posterior depends on most, by residual and by leverage, and some others."""
    parts = slices(len(observations), block_rows(observations.width + 1))
    likeliest = max(posterior.members, key=lambda member: member[1])[0]
    mode = Posterior.of([(likeliest.take(np.array([likeliest.weights.argmax()])), 1.0)])
    means, variances = np.hstack([mode.moments(observations.rows(part)) for part in parts])
    relative = observations.covariates.relative[:, 0]
    sizes = (observations.response - means) ** 2 / relative, variances / relative
    chosen = [np.argsort(-size)[: _TRIAL_ROWS // 4] for size in (*sizes, sizes[0] * sizes[1])]
    return np.unique(np.concatenate([*chosen, rng.choice(len(means), _TRIAL_ROWS // 4)]))


def _table(
    posterior: Posterior, observations: Observations, parts: Sequence[RowSelection]
) -> Array:
    def work(rows: RowSelection) -> Array:
        matrix = observations.rows(rows)
        with np.errstate(all="ignore"):
            sums = [
                _summed(nodes)
                for component, probability in posterior.members
                for nodes in _without_each(component, probability, observations, rows, matrix)
            ]
            return _pooled(np.stack(sums, axis=-1))

    return np.hstack(list(in_threads(work, parts)))


def _without_each(
    component: Component,
    probability: float,
    observations: Observations,
    rows: RowSelection,
    matrix: Matrix,
) -> Iterator[LeftOut]:
    """The predictions at some rows, from each part of a model that has one law of the errors."""
    noise = component.noise

    def at(
        part: Component, weight: float, own: Matrix, response: Array, variances: Array
    ) -> LeftOut:
        found = part.conditional.without_each(own, response, variances)
        nodes = 0.0 if found.final else part.rule.log_weights - part.rule.log_integral
        log_weights = found.log_weights + nodes + np.log(weight)
        return found._replace(dof=min(found.dof, noise.tails), log_weights=log_weights)

    if not noise.has_covariance(observations):
        own_noise = PredictiveNoise(observations.covariates, shapes=observations.shapes)[rows]
        shaped = own_noise.shaped(component)
        mean = component.conditional.moments(matrix)[0] + shaped if noise.depends_on_mean else None
        variances = noise.variance(observations.covariates.taken(rows), component.rule.theta, mean)
        found = at(component, probability, matrix, observations.response[rows], variances)
        yield found._replace(residuals=found.residuals - shaped) if observations.shapes else found
        return
    conditional = component.conditional
    if (
        isinstance(conditional, Gaussians)
        and not conditional.variances.any()
        and np.isinf(conditional.dof)
    ):
        # Its nodes are draws, each with a curve and a covariance of its own.
        points, sds = conditional.points, np.sqrt(conditional.noise)
        residuals, variances = given_others(
            observations, Draws(points, sds, component.rule.theta, noise)
        )
        log_weights = np.log(probability * component.weights)
        yield LeftOut(residuals, variances * sds**2, np.inf, log_weights)
        return
    for theta, part, mass in component.split(noise.names):
        covariance = noise.covariance(observations, theta)
        own, variances = covariance.given_others(matrix)
        response = covariance.given_others(observations.response[:, None])[0][:, 0]
        yield at(part, probability * mass, own, response, variances)


def _summed(nodes: LeftOut) -> Array:
    """Each row's log weight over some nodes; its log density, mean residual and cdf among them."""
    from scipy.special import stdtr

    z = nodes.residuals / np.sqrt(nodes.variances)
    density = student_log_density(z, nodes.dof) - np.log(nodes.variances) / 2
    cdf = cdf_and_density(np.nan_to_num(z), nodes.dof)[0] if nodes.dof >= 3 else stdtr(nodes.dof, z)
    log_weights = nodes.log_weights + (0 * density if nodes.final else -density)
    return _pooled(np.array([log_weights, density, nodes.residuals, cdf]))


def _pooled(table: Array) -> Array:
    """Mixes (log weight, log density, residual, cdf) over nodes: (4, rows, nodes) to (4, rows)."""
    log_weights, density = table[:2]
    if table.shape[-1] == 1:
        return table[:, :, 0] + 0 * density[:, 0]
    # A node that cannot predict a row without it has no say in that row.
    log_weights = np.where(np.isnan(density), -np.inf, log_weights)
    total = log_sum_exp(log_weights)
    log_weights -= total[:, None]
    density, *others = np.nan_to_num(table[1:], copy=False)
    averages = [np.sum(np.exp(log_weights) * each, axis=1) for each in others]
    return np.array([total, log_sum_exp(log_weights + density), *averages])
