"""The learned scales of ridge, smooths and group effects, and the noise's own unknowns."""

from typing import Any

from bayeslin.model.priors.covariance import reported
from bayeslin.results.analysis import Analysis
from bayeslin.results.estimate import Estimate

COLUMNS = ("name", "mean", "sd", "lower", "upper", "edf")


def names_by_term(analysis: Analysis) -> list[str]:
    """The name of each penalised term's sd; or for correlated effects, all of theirs."""
    each = (
        [h.name for h in reported(penalty.correlated)] if penalty.correlated else [penalty.name]
        for penalty in analysis.basis_map.candidates.penalties
    )
    return list(dict.fromkeys(name for names in each for name in names))


def scales_table(analysis: Analysis) -> dict[str, Any]:
    """One row for each hyperparameter, averaged over the models that have it."""
    posterior, rows = analysis.posterior, []
    terms = names_by_term(analysis)
    of_noise = [name for noise in analysis.noises for name in noise.names]

    def position(name: str) -> tuple[bool, int]:
        """The prior's come first, then the terms' as the formula has them, then the noise's."""
        own = [(len(term), index) for index, term in enumerate(terms) if name.startswith(term)]
        return name in of_noise, max(own, default=(0, -1))[1]

    for each in sorted(posterior.hyperparameters, key=lambda each: position(each.name)):
        figures = Estimate(posterior.reported(each)).table().values()
        rows.append(
            (each.name, *(float(column[0]) for column in figures), posterior.edf(each.name))
        )
    return {column: [row[index] for row in rows] for index, column in enumerate(COLUMNS)}
