"""Each row's prediction from the others, on its group's nodes.

Dividing a node's weight by a row's density there takes the row out of its group's effects. A few
draws of the core and of θ are reweighted likewise, which one row in so many hardly moves.
"""

import math
from dataclasses import replace

import numpy as np

from bayeslin.arrays import Array
from bayeslin.inference.heavy_tails.piecewise import Piecewise, core_of
from bayeslin.inference.heavy_tails.quadrature import Placed, Quadrature, Summed
from bayeslin.inference.heavy_tails.rows import Point, Rows
from bayeslin.inference.posterior.component import Component
from bayeslin.numerics.distributions.student_t import cdf_and_density, student_log_density
from bayeslin.summary.observations import Observations

_DRAWS = 16
_TOLERANCE = 0.003  # in the sum of a group's log densities


def left_out(
    component: Component, piecewise: Piecewise, observations: Observations, rng: np.random.Generator
) -> Array:
    """The log weight, log density, residual and cdf of each row at some draws; (4, rows, draws)."""
    from scipy.special import stdtr

    count, columns, groups = piecewise.slots.shape[1], piecewise.core.columns, piecewise.groups
    rows = Rows.of(observations, component.noise, columns, piecewise.effects, count - 1)
    sites = replace(groups, loads=groups.loads[..., :-1], others=groups.others[..., :-1])
    core, weights = core_of(component.conditional), component.weights
    centre = Point(core.mean(weights), float(weights @ np.sqrt(core.noise)), groups.roots[:, :, -1])
    levels = rows.peaks(centre, Placed.of(sites, centre.root).centres(centre).T)[1]

    def total(each: Summed) -> Array:
        return np.sum(np.log(_without(each, rows.df).sum(axis=0)) * each.batch.counts, axis=0)[None]

    quadrature = Quadrature.about(rows, sites, levels, centre).finer()
    quadrature = quadrature.refined(centre, _TOLERANCE, total)[0]
    nodes = rng.choice(len(weights), _DRAWS, p=weights)
    coefficients, sds = core.draw(nodes, rng)
    table, root_df = np.empty((4, len(observations), _DRAWS)), math.sqrt(rows.df)
    for draw, frame in enumerate(piecewise.frame[nodes]):
        point = Point(coefficients[draw], sds[draw], groups.roots[:, :, frame])
        for each in quadrature.summed(point):
            shares, z = _without(each, rows.df), root_df * each.residuals.astype(float)
            cdf = cdf_and_density(z, rows.df)[0] if rows.df >= 3 else stdtr(rows.df, z)
            masses, real = shares.sum(axis=0), each.batch.counts > 0
            own = each.batch.places[real]
            table[0, own, draw] = np.log(masses[real] * point.sd * rows.sds[own])
            table[2, own, draw] = (np.sum(shares * z, axis=0) / masses)[real] * point.sd
            table[3, own, draw] = (np.sum(shares * cdf, axis=0) / masses)[real]
    table[1] = student_log_density(np.zeros(()), rows.df) - table[0]
    table[0] = -table[1] - math.log(_DRAWS)
    table[2] *= rows.sds[:, None]
    return table


def _without(each: Summed, df: float) -> Array:
    """The nodes' shares, over each row's density as a share of its peak; (nodes, rows, groups)."""
    logs = (df + 1) / 2 * np.log1p(np.square(each.residuals, dtype=float))
    return np.exp(np.minimum(logs + each.heights[:, None], 700)) * each.shares.max(axis=0)
