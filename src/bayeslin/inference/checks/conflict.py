"""Whether the data are a surprise to the prior."""

import math
from dataclasses import replace

from bayeslin.inference.conditionals.dense import DenseSolver
from bayeslin.model.noise import NormalNoise
from bayeslin.model.priors.forms import GaussianPrior
from bayeslin.summary.span import Span

_LEVEL = 0.002  # the chance of a false alarm
_KNOWN_DOF = 1e9  # with which F is as good as χ² over its degrees of freedom


def conflict(span: Span, prior: GaussianPrior) -> float | None:
    """How many prior sds the data lie from a prior of fixed width, if that is past belief.

    The misfit that the prior adds to least squares is χ² if the coefficients came from it.
    """
    from scipy.special import fdtrc

    problem, spare = span.problem, span.problem.count - span.rank
    size = span.rank - prior.flat_count
    if size < 1 or not all(block.scale.is_known for block in prior.blocks):
        return None
    if problem.noise_sd is None and (spare < 1 or span.exact):
        return None
    sd = problem.noise_sd or math.sqrt(span.rss / spare)
    solver = DenseSolver(replace(problem, noise_sd=sd), prior, NormalNoise().whitener(problem))
    penalised_rss = float(solver.penalised_rss({})[0])
    added = max(penalised_rss - span.rss, 0) / sd**2
    dof = spare if problem.noise_sd is None else _KNOWN_DOF
    surprising = fdtrc(size, dof, added / size) < _LEVEL
    return math.sqrt(added) if surprising else None
