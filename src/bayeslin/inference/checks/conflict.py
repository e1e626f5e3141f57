"""Whether the data are a surprise to the prior."""

import math

import numpy as np

from bayeslin.inference.conditional import Conditional, Setting
from bayeslin.model.priors.forms import GaussianPrior
from bayeslin.model.variance import Fixed
from bayeslin.summary.span import Span


def conflict(span: Span, prior: GaussianPrior) -> float | None:
    """How many prior sds the data lie from a prior of fixed width, if that is past belief.

    The misfit that the prior adds to least squares is χ² if the coefficients came from it.
    """
    from scipy.special import fdtrc

    problem, spare = span.problem, span.problem.count - span.rank
    size = span.rank - prior.flat_count
    if size < 1 or not all(isinstance(block.scale, Fixed) for block in prior.blocks):
        return None
    if problem.noise_sd is None and (spare < 1 or span.exact):
        return None
    sd = problem.noise_sd or math.sqrt(span.rss / spare)
    factor = np.column_stack(
        [prior.of_coordinates(problem.factor[:, prior.columns]), problem.factor[:, -1]]
    )
    values: dict[int | str, float] = {block.name: block.scale.centre for block in prior.blocks}
    penalised_rss = Conditional(
        prior, None, Setting(factor, problem.count, 0.0, sd, 0.0, values, 1e-300)
    ).rss
    added = max(penalised_rss - span.rss, 0) / sd**2
    surprising = fdtrc(size, spare if problem.noise_sd is None else 1e9, added / size) < 0.002
    return math.sqrt(added) if surprising else None
