"""A fit as the DataTree that ArviZ reads."""

from typing import Any, NamedTuple

import numpy as np

from bayeslin.arrays import Array
from bayeslin.design.rows import Rows
from bayeslin.errors import InputError
from bayeslin.inference.posterior import Posterior, components_in, correlation_of
from bayeslin.numerics.distributions.student_t import student_log_density
from bayeslin.reading.stored_rows import observations_of
from bayeslin.results.analysis import Analysis
from bayeslin.summary.observations import Observations

CHAINS = 4  # the draws are independent, but ArviZ's diagnostics want several chains
_MOST_VALUES = 250_000_000  # 2 GB of log likelihoods


class _Draws(NamedTuple):
    """Draws that share a law of the noise, and their `indices` among all the draws."""

    indices: Array
    coefficients: Array
    noise: Array
    scales: Array
    tails: float = np.inf
    correlation: float | None = None


def to_tree(analysis: Analysis, rows: Rows | None, draws: int, rng: np.random.Generator) -> Any:
    """The posterior and, given the rows, the response and its pointwise log likelihood."""
    try:
        import xarray
    except ImportError as error:
        raise ImportError("to_arviz() needs xarray: pip install 'bayeslin[arviz]'.") from error

    if draws < 1:
        raise InputError("to_arviz() needs at least one draw in each chain.")
    batches = _draw(analysis, CHAINS * draws, rng)
    order = np.argsort(np.concatenate([batch.indices for batch in batches]))

    def chained(pieces: list[Array], *axes: str) -> tuple[tuple[str, ...], Array]:
        values = np.concatenate(pieces)[order]
        return ("chain", "draw", *axes), values.reshape(CHAINS, draws, *values.shape[1:])

    steps = {"chain": np.arange(CHAINS), "draw": np.arange(draws)}
    quoted, to_printed = analysis.problem.noise_sd or 0.0, analysis.to_coefficients
    # Names are labels and not variables, since a DataTree forbids the slash in I(a/b).
    labels = {"coefficient": analysis.names}
    posterior = {
        "coefficients": chained(
            [(to_printed @ b.coefficients.T).T for b in batches], "coefficient"
        ),
        "noise_sd": chained([np.hypot(b.noise, quoted) for b in batches]),
    }
    if penalties := analysis.summary.design.plan.penalties:
        posterior["scales"], labels["term"] = (
            chained([b.scales for b in batches], "term"),
            penalties,
        )
    if analysis.model.is_serial:
        each = [np.full(len(b.indices), b.correlation or 0.0) for b in batches]
        posterior["correlation"] = chained(each)
    groups = {"posterior": xarray.Dataset(posterior, steps | labels)}
    if rows is not None:
        sample, name = (
            observations_of(analysis.basis_map, analysis.summary, rows),
            _response_name(analysis),
        )
        whole = bool((sample.counts == np.rint(sample.counts)).all())
        has_density = whole and not analysis.comparison.exact and not analysis.model.discount
        _check_size(sample.counts.sum() if has_density else 0, draws)
        readings = np.repeat(
            np.arange(len(sample)), sample.counts.astype(int) if has_density else 1
        )
        index = {"row": np.asarray(rows.positions)[readings]}
        groups["observed_data"] = xarray.Dataset({name: ("row", sample.response[readings])}, index)
        if has_density:
            each = [_log_likelihood(sample, batch, quoted)[:, readings] for batch in batches]
            groups["log_likelihood"] = xarray.Dataset({name: chained(each, "row")}, steps | index)
    return xarray.DataTree.from_dict(groups)


def _response_name(analysis: Analysis) -> str:
    name = analysis.model.model_space.response.label.replace("/", "_per_")
    return name + "_" * (name in ("chain", "draw", "row"))


def _check_size(readings: float, draws: int) -> None:
    if CHAINS * draws * readings > _MOST_VALUES:
        raise InputError(
            f"The log likelihood of {readings:,.0f} readings at {CHAINS * draws:,} draws would "
            f"take {8e-9 * CHAINS * draws * readings:,.0f} GB. Ask for fewer draws=, or use loo(), "
            "which needs none."
        )


def _draw(analysis: Analysis, count: int, rng: np.random.Generator) -> list[_Draws]:
    posterior, blocks = analysis.posterior, range(len(analysis.summary.design.plan.penalties))
    if analysis.settings.is_normal:
        return [_Draws(np.arange(count), *posterior.draw(count, rng, blocks))]
    chosen, batches = rng.choice(len(posterior.parts), count, p=posterior.weights), []
    for index in np.unique(chosen):
        part, indices = posterior.parts[index], np.flatnonzero(chosen == index)
        drawn = Posterior(posterior.width, [part]).draw(len(indices), rng, blocks)
        batches.append(_Draws(indices, *drawn, components_in(part)[0].tails, correlation_of(part)))
    return batches


def _log_likelihood(sample: Observations, draws: _Draws, quoted: float) -> Array:
    """Each row's log density at each draw, (draws, rows).

    Correlated rows are each given all the others, which is what leaving one out needs.
    """
    residuals = sample.response - (sample.rows(slice(0, len(sample))) @ draws.coefficients.T).T
    relative, learned = 1 / sample.precision, draws.noise[:, None] ** 2
    variances = quoted**2 * relative + learned if quoted else learned * relative
    if sample.correlation is not None:
        values, vectors = np.linalg.eigh(sample.correlation * np.sqrt(np.outer(relative, relative)))
        precisions = 1 / (quoted**2 * values + learned)
        variances = 1 / (precisions @ vectors.T**2)
        residuals = (residuals @ vectors * precisions) @ vectors.T * variances
    z = residuals / np.sqrt(variances)
    if (rho := draws.correlation) is not None:
        padded, spread = np.pad(z, [(0, 0), (1, 1)]), np.ones(len(sample))
        spread[1:-1] += rho**2
        left = (1 - rho**2) / spread
        z = (z - rho * (padded[:, :-2] + padded[:, 2:]) / spread) / np.sqrt(left)
        variances = variances * left
    return student_log_density(z, draws.tails) - np.log(variances) / 2
