"""The pipeline, from a formula and a table to a fit."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bayeslin.api import Fit, FitAcrossTransforms, fit_of
from bayeslin.data.columns import joined_batches
from bayeslin.data.source import Source
from bayeslin.data.sources import open_source
from bayeslin.design.options import model_of
from bayeslin.design.spec import ModelSpec
from bayeslin.errors import InputError, listed
from bayeslin.formula.model_space import uses
from bayeslin.model.noise import Noise
from bayeslin.model.priors import Prior
from bayeslin.reading.data_summary import empty
from bayeslin.reading.fold import Arrays, batches_of, with_others
from bayeslin.reading.knots import knotted, needs_range
from bayeslin.results.analysing import analysed
from bayeslin.results.analysis import Analysis
from bayeslin.results.transforms.weighing import Transforms
from bayeslin.storage import saving


def fit(
    formula: str | Sequence[str],
    data: Any = None,
    *,
    sigma: Any = None,
    weights: Any = None,
    counts: Any = None,
    x_sigma: Mapping[str, float | str] | None = None,
    x_ratio: Mapping[str, float] | None = None,
    where: str | None = None,
    noise: str | Noise | Sequence[str | Noise] = "normal",
    prior: Prior | None = None,
    model_prior: str | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    discount: float | None = None,
    search: str = "auto",
    seed: int = 0,
    functions: Mapping[str, Callable[..., Any]] | None = None,
    **others: Any,
) -> Fit:
    """Fit a formula, or compare several, by exact Bayesian linear regression.

    Args:
        formula: such as "y ~ poly(x, 0:5)", or a list of formulas for one response.
        data: a pandas frame, a mapping of arrays, an Arrow stream, a path, a glob or a Dask
            frame. Without it the result is the prior, ready for `update`.
        sigma: the known noise sd: a number, a column's name, an expression, an array, or a
            covariance matrix. Without it the noise level is unknown.
        weights: relative precisions, as a column's name, an expression such as "1/x^2" or an
            array. Their level is unknown.
        counts: how many rows each row stands for.
        x_sigma: the known sds of errors in some predictors, as in {"x": "sx"} or {"x": 0.2}.
        x_ratio: or the ratio of those sds to the response's, as in {"x": 1}.
        where: a condition on the rows to use, such as "wavelength > 250".
        noise: "normal", "student" or `Student(df)`, "ar1" or `AR1(time, by)`, "scatter", "power",
            `Spread(terms)`, "robust" or `Robust(cluster)`; a sum of those, a list to compare, or
            "auto".
        prior: on the coefficients. The default is flat on what all candidates share and
            Zellner-Siow on the rest.
        model_prior: over the subsets of maybe() terms: "beta-binomial" (the default) or "uniform".
        bounds: limits on coefficients by name, such as {"x": (0, None)}.
        discount: the share of the past that is kept at each new row, such as 0.99.
        search: of those subsets: "exact" (to 30 terms), "stochastic", or "auto" (exact to 25).
        seed: of anything random.
        functions: your own basis functions, by the names that the formula calls them.
        others: are refused, with what to write in their place.
    """
    model, arrays = model_of(
        formula,
        sigma=sigma,
        weights=weights,
        counts=counts,
        x_sigma=x_sigma,
        x_ratio=x_ratio,
        noise=noise,
        prior=prior,
        model_prior=model_prior,
        bounds=bounds,
        discount=discount,
        search=search,
        seed=seed,
        functions=functions,
        where=where,
        **others,
    )
    if data is None:
        if arrays:
            raise InputError(f"There are no data for the array of {listed(arrays)}. Name a column.")
        if uses(model.formulas, "equation"):
            raise InputError("An equation needs data, whose columns say which names are unknown.")
        if model.transforms:
            raise InputError("Transforms of the response are compared on data. Give some.")
        if variables := knotted(model):
            raise needs_range(variables[0], "there are no data")
        return Fit(Analysis(empty(model, {})))
    return fit_source(model, open_source(data, model.named), arrays)


def fit_source(model: ModelSpec, source: Source, arrays: Arrays) -> Fit:
    """The fit of a model to the rows of a source."""
    if not (model := with_others(model, source)).transforms:
        return Fit(analysed(model, source, arrays))
    batches = list(batches_of(model, source, model.columns, arrays))
    return FitAcrossTransforms(
        Transforms.weighed(model, joined_batches(batches, model.columns), source.files)
    )


def load(
    path: str | os.PathLike[str], *, functions: Mapping[str, Callable[..., Any]] | None = None
) -> Fit:
    """The fit that `Fit.save` wrote. Supply again any `functions` of your own that it calls."""
    return fit_of(saving.load(path, functions))
