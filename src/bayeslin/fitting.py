"""The pipeline, from a formula and a table to a fit."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bayeslin.data.sources import open_source
from bayeslin.design.digest import empty
from bayeslin.design.options import model_of
from bayeslin.design.reading import knotted, needs_range, read, with_others
from bayeslin.errors import InputError, listed
from bayeslin.inference.noise import Noise
from bayeslin.inference.priors import Prior
from bayeslin.results.fit import Fit


def fit(
    formula: str | Sequence[str],
    data: Any = None,
    *,
    sigma: Any = None,
    weights: Any = None,
    counts: Any = None,
    noise: str | Noise | Sequence[str | Noise] = "normal",
    prior: Prior | None = None,
    model_prior: str | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    search: str = "auto",
    seed: int = 0,
    functions: Mapping[str, Callable[..., Any]] | None = None,
) -> Fit:
    """Fit a formula, or compare several, by exact Bayesian linear regression.

    Args:
        formula: such as "y ~ poly(x, 0:5)", or a list of formulas with one response.
        data: a pandas frame, a mapping of arrays, an Arrow stream or a path. Without it the
            result is the prior, ready for `update`.
        sigma: the known noise sd: a number, a column's name, an array, or a covariance matrix.
            Without it the noise level is unknown, and is integrated out.
        weights: relative precisions, as a column's name or an array. Their level is unknown.
        counts: how many rows each row stands for.
        noise: "normal", "student" or `Student(df)`, "ar1", "scatter", or a list to compare.
        prior: on the coefficients. The default is flat on what all candidates share and
            Zellner-Siow on the rest.
        model_prior: over the subsets of maybe() terms: "beta-binomial" (the default) or "uniform".
        bounds: limits on coefficients by name, such as {"x": (0, None)}.
        search: of those subsets: "exact" (to 30 terms), "stochastic", or "auto" (exact to 25).
        seed: of anything random.
        functions: your own basis functions, by the names that the formula calls them.
    """
    model, arrays = model_of(
        formula,
        sigma=sigma,
        weights=weights,
        counts=counts,
        noise=noise,
        prior=prior,
        model_prior=model_prior,
        bounds=bounds,
        search=search,
        seed=seed,
        functions=functions,
    )
    if data is None:
        if arrays:
            raise InputError(f"There are no data for the array of {listed(arrays)}. Name a column.")
        for variable in knotted(model):
            raise needs_range(variable, "there are no data")
        return Fit(empty(model, {}))
    source = open_source(data)
    digest = read(with_others(model, source), source, arrays)
    if not digest.summary.rows and digest.read and digest.incomplete == digest.read:
        raise InputError(
            f"Every row lacks a value in {listed(map(repr, digest.missing))}, so none can be used. "
            "Check those columns, or take them out of the formula."
        )
    return Fit(digest)._checked()
