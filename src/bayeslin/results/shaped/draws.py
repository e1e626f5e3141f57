"""The sample that stands for the posterior of the most probable shape."""

from bayeslin.arrays import Array, Indices, Matrix, dense
from bayeslin.inference.shapes.nodes import evenly, points_of
from bayeslin.numerics.distributions.sample import Sample
from bayeslin.results.analysis import Analysis

_EVEN = 2**14


def even_nodes(analysis: Analysis) -> Indices:
    """Nodes that stand for all with equal weight."""
    return evenly(analysis.of_coefficients.members[0][0].weights, _EVEN)


def even_draws(analysis: Analysis) -> Array:
    """The coefficients at the `even_nodes`."""
    return points_of(analysis.of_coefficients.members[0][0])[even_nodes(analysis)]


def sample_of(analysis: Analysis, rows: Matrix) -> Sample:
    """Some products with the coefficients, which may have no moments."""
    return Sample(even_draws(analysis) @ dense(rows).T)


def best_fit(analysis: Analysis) -> Array:
    """The coefficients at the top of the most probable peak."""
    return points_of(analysis.of_coefficients.members[0][0])[0]
