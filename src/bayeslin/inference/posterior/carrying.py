"""What a trend or a series carries from the fitted rows to new ones, which depends on θ.

At one θ the new rows gain F·(-β, 1), for F = [F₁, f]. So Aβ becomes (A - F₁)β + f, plus an error.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Matrix, dense, is_sparse
from bayeslin.inference.conditionals.conditional import Marginals
from bayeslin.inference.conditionals.gaussians import Gaussians
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.posterior.posterior import Posterior
from bayeslin.inference.posterior.predictive import PredictiveNoise
from bayeslin.model.noise import AR1
from bayeslin.numerics.distributions.student_t import inflation
from bayeslin.numerics.integration.hyperparameter import distinct
from bayeslin.summary.observations import Covariates

_MOST_CELLS = 8_000_000  # numbers in the rows of a sample's nodes, if they are all held at once


class Part(NamedTuple):
    """Under a `component` of some `weight`, the answer is `rows`·β + `offsets` + an error.

    That has the `variances` over σ², and for a reading the share `left` of its own variance too.
    These three broadcast to (rows, nodes).
    """

    component: Component
    weight: float
    rows: Matrix
    offsets: Array | float = 0.0
    variances: Array | float = 0.0
    left: Array | float = 1.0
    law: Marginals | None = None  # that of rows·β, where the rows differ from node to node

    def marginals(self) -> Marginals:
        """The law of `rows`·β at each node."""
        return self.law or self.component.conditional.marginals(self.rows)

    def moments(self) -> tuple[Array, Array]:
        """Its mean and variance; (rows, nodes)."""
        if self.law is None:
            return self.component.conditional.moments(self.rows)
        return self.law.locations, self.law.variances * inflation(self.law.dof)


def parts_of(posterior: Posterior, rows: Matrix, noise: PredictiveNoise | None) -> Iterator[Part]:
    """The parts of the mixture for Aβ, with whatever each model carries to the new rows."""
    for component, probability in posterior.members:
        if noise is None or not noise.continues(component.noise):
            shaped = noise.shaped(component) if noise else 0.0
            yield Part(component, probability, rows, shaped, _beyond(component, noise))
            continue
        new = noise.over_level(float(component.noise_moments.sum()))
        if noise.shapes:
            yield _with_shapes(component, probability, rows, noise, new)
        elif (framed := _framed_by_noise(component, rows)) is not None:
            yield _all_at_once(framed, probability, rows, noise, new)
        else:
            yield from _value_by_value(component, probability, rows, noise, new)


def _framed_by_noise(component: Component, rows: Matrix) -> Component | None:
    """The component, written out with one value of the noise's unknowns in each frame; or None.

    A solver's frames are so already. Draws have one frame, which is repeated for each value.
    """
    conditional = component.conditional
    if not isinstance(conditional, Gaussians):
        return None
    if component.recipe is not None:
        return component
    cells = len(component.weights) * rows.shape[0] * conditional.size
    if len(conditional.axes) > 1 or cells > _MOST_CELLS:
        return None
    live = component.take(np.flatnonzero(component.weights))
    assert isinstance(live.conditional, Gaussians)
    which = distinct(live.rule.theta, live.noise.names)[1]
    count = which.max() + 1
    repeated = replace(
        live.conditional,
        centre=np.broadcast_to(conditional.centre, (count, *conditional.centre.shape[1:])),
        axes=np.broadcast_to(conditional.axes, (count, *conditional.axes.shape[1:])),
        frame=which,
    )
    return replace(live, conditional=repeated)


def _with_shapes(
    component: Component, probability: float, rows: Matrix, noise: PredictiveNoise, new: Covariates
) -> Part:
    """For draws of a shaped curve, each of which leaves its own last error."""
    model, conditional = component.noise, component.conditional
    assert noise.shapes is not None
    assert isinstance(conditional, Gaussians)
    assert isinstance(model.lead, AR1)
    added, left = model.lead.carried_by_draws(
        model, new, component.rule.theta, conditional.points, noise.shapes
    )
    return Part(component, probability, rows, noise.shaped(component) + added, left=left)


def _value_by_value(
    component: Component, probability: float, rows: Matrix, noise: PredictiveNoise, new: Covariates
) -> Iterator[Part]:
    """One part for each value of the noise's unknowns."""
    model = component.noise
    values, parts, masses = zip(*component.split(model.names), strict=True)
    theta = {name: np.concatenate([each[name] for each in values]) for name in model.names}
    each_carried = model.lead.carried(model, new, theta)
    for given, mass, carried in zip(parts, masses, each_carried, strict=True):
        rows = rows if is_sparse(carried.follows) else dense(rows)
        yield Part(
            given,
            probability * mass,
            rows - carried.follows[:, :-1],
            offsets=dense(carried.follows[:, [-1]]),
            variances=np.reshape(carried.variances, (-1, 1)) + _beyond(given, noise),
            left=np.reshape(carried.left, (-1, 1)),
        )


def _all_at_once(
    component: Component, probability: float, rows: Matrix, noise: PredictiveNoise, new: Covariates
) -> Part:
    """One part for all those values, of which each frame has one."""
    model, conditional = component.noise, component.conditional
    assert isinstance(conditional, Gaussians)
    theta, which = distinct(component.rule.theta, model.names)
    offsets, variances, left = np.empty((3, which.max() + 1, rows.shape[0]))
    follows = []
    for index, carried in enumerate(model.lead.carried(model, new, theta)):
        follows.append(dense(carried.follows))
        offsets[index] = follows[-1][:, -1]
        variances[index], left[index] = carried.variances, carried.left
    of_frames = np.array([follows[which[nodes[0]]] for nodes in conditional.by_frame[1]])
    own = dense(rows[:, conditional.columns]) - of_frames[:, :, conditional.columns]
    return Part(
        component,
        probability,
        rows,
        offsets=offsets[which].T,
        variances=variances[which].T + _beyond(component, noise),
        left=left[which].T,
        law=Marginals(*conditional.project_by_frame(np.ascontiguousarray(own)), conditional.dof),
    )


def _beyond(component: Component, noise: PredictiveNoise | None) -> Array | float:
    """The variance over σ² that smooths gain past their knots; (rows, nodes)."""
    return sum(each.variances(component.rule.theta) for each in noise.beyond) if noise else 0.0
