"""A fit as the DataTree that ArviZ reads."""

from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.design.rows import Rows
from bayeslin.errors import InputError
from bayeslin.inference.likelihood import pointwise_log_likelihood
from bayeslin.inference.posterior.component import Draws
from bayeslin.numerics.integration import Hyperparameter
from bayeslin.reading.observing import observations_of
from bayeslin.results.analysis import Analysis
from bayeslin.results.readings import typical_row
from bayeslin.results.scales import names_by_term
from bayeslin.summary.observations import Observations

CHAINS = 4  # the draws are independent, but ArviZ's diagnostics want several chains
_MOST_VALUES = 250_000_000  # 2 GB of any one kind


def to_tree(analysis: Analysis, rows: Rows | None, draws: int, rng: np.random.Generator) -> Any:
    """The posterior and, given the rows, the response and its pointwise log likelihood."""
    try:
        import xarray
    except ImportError as error:
        raise ImportError("to_arviz() needs xarray: pip install 'bayeslin[arviz]'.") from error

    if draws < 1:
        raise InputError("to_arviz() needs at least one draw in each chain.")
    _check_size(analysis.posterior.size, "coefficients", draws, "contrast()", copies=4)
    observations = (
        None if rows is None else observations_of(analysis.basis_map, analysis.summary, rows)
    )
    has_density = observations is not None and _has_density(analysis, observations)
    if observations is not None and has_density:
        _check_size(observations.counts.sum(), "readings' log likelihoods", draws, "loo()")
    batches, order = analysis.of_coefficients.draws(CHAINS * draws, rng)

    def chained(pieces: list[Array], *axes: str) -> tuple[tuple[str, ...], Array]:
        values = np.concatenate(pieces)[order]
        return ("chain", "draw", *axes), values.reshape(CHAINS, draws, *values.shape[1:])

    steps = {"chain": np.arange(CHAINS), "draw": np.arange(draws)}
    # Names are labels and not variables, since a DataTree forbids the slash in I(a/b).
    labels = {"coefficient": analysis.names}
    coefficients = [(analysis.to_coefficients @ b.coefficients.T).T for b in batches]
    row, mean = typical_row(analysis)
    variances = [b.noise.variance(row, b.theta, np.full((1, 1), mean))[0] for b in batches]
    posterior = {
        "coefficients": chained(coefficients, "coefficient"),
        "noise_sd": chained([b.sd * np.sqrt(v) for b, v in zip(batches, variances, strict=True)]),
    }
    reported = {each.name: each for each in analysis.posterior.hyperparameters}
    if penalties := names_by_term(analysis):
        scales = [
            np.column_stack([_reported(reported.get(p), b) for p in penalties]) for b in batches
        ]
        posterior["scales"], labels["term"] = chained(scales, "term"), penalties
    for name in (name for name in reported if name not in penalties):
        posterior[name.replace("/", "_per_")] = chained(
            [_reported(reported[name], b) for b in batches]
        )
    groups = {"posterior": xarray.Dataset(posterior, steps | labels)}
    if rows is not None and observations is not None:
        name = _response_name(analysis)
        readings = np.repeat(
            np.arange(len(observations)), observations.counts.astype(int) if has_density else 1
        )
        index = {"row": np.asarray(rows.positions)[readings]}
        groups["observed_data"] = xarray.Dataset(
            {name: ("row", observations.response[readings])}, index
        )
        if has_density:
            each = [pointwise_log_likelihood(observations, batch)[:, readings] for batch in batches]
            groups["log_likelihood"] = xarray.Dataset({name: chained(each, "row")}, steps | index)
    return xarray.DataTree.from_dict(groups)


def _has_density(analysis: Analysis, observations: Observations) -> bool:
    whole = bool((observations.counts == np.rint(observations.counts)).all())
    return whole and not analysis.comparison.fits_exactly and not analysis.model.discount


def _response_name(analysis: Analysis) -> str:
    name = analysis.model.model_space.response.label.replace("/", "_per_")
    return f"{name}_" if name in ("chain", "draw", "row") else name


def _check_size(count: float, what: str, draws: int, instead: str, copies: int = 1) -> None:
    if (values := CHAINS * draws * count * copies) > _MOST_VALUES:
        raise InputError(
            f"{count:,.0f} {what} at {CHAINS * draws:,} draws would take "
            f"{8e-9 * values:,.0f} GB. Ask for fewer draws=, or use {instead}, "
            "which needs none."
        )


def _reported(hyperparameter: Hyperparameter | None, draws: Draws) -> Array:
    """A hyperparameter at some draws, as users see it. It is zero in a model that lacks it."""
    if hyperparameter is None or hyperparameter.name not in draws.theta:
        return np.zeros(len(draws.sd))
    values = hyperparameter.report(draws.theta[hyperparameter.name])
    return values * draws.sd if hyperparameter.in_noise_sds else values
