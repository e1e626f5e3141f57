"""Each grouping's number of levels, and its share of what the ordinary terms leave unexplained."""

from collections import defaultdict
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.design.printed import folded
from bayeslin.inference.posterior.component import Component
from bayeslin.numerics.distributions.student_t import inflation
from bayeslin.results.analysis import Analysis
from bayeslin.results.readings import typical_row


def groups_table(analysis: Analysis) -> dict[str, Any]:
    """Each grouping's levels, and its `icc`: E[its variance / (all groupings' + the noise's)].

    A model without the groups counts as zero.

    A large absorbed category has its levels counted here too. It has no such share, and nor
    have groups that the ordinary terms already tell apart.
    """
    plan = analysis.summary.design.plan
    levels = {term.group: len(plan.levels(term.variable)) for term in plan.group_terms.values()}
    if plan.absorbed:
        levels = {plan.absorbed[text].label: len(plan.levels(text)) for text in folded(plan)}
        return {
            "name": list(levels),
            "levels": list(levels.values()),
            "icc": [np.nan] * len(levels),
        }
    shares = dict.fromkeys(levels, 0.0)
    for component, probability in analysis.posterior.members if levels else ():
        variances = _variances(analysis, component)
        row, mean = typical_row(analysis)
        noise = component.noise.variance(row, component.rule.theta, np.full((1, 1), mean))[0]
        of_groups = sum(map(np.nan_to_num, variances.values()))
        total = noise * inflation(component.noise.tails) + of_groups
        for group, variance in variances.items():
            shares[group] += probability * float(component.weights @ (variance / total))
    return {"name": list(levels), "levels": list(levels.values()), "icc": list(shares.values())}


def _variances(analysis: Analysis, component: Component) -> dict[str, Array | float]:
    """What each grouping's effects add to the variance of the average row, over σ², by node."""
    plan, problem, theta = analysis.summary.design.plan, analysis.problem, component.rule.theta
    found: dict[str, Array | float] = defaultdict(float)
    # A correlated term has its own name in θ, and its effects' names too, which are not to count.
    derived: set[str] = set()
    for index, term in sorted(plan.group_terms.items(), key=lambda each: not each[1].is_correlated):
        if (name := plan.penalties[index]) in theta and name not in derived:
            square = np.sum(problem.factor[:, term.columns] ** 2) / problem.count
            square = 1.0 if term.is_correlated else square
            square = np.nan if component.ranks.get(name) == 0 else square
            found[term.group] += np.exp(theta[name]) * square
            derived |= {name, *term.stems}
    return found
