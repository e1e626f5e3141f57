"""The posterior density and the likelihood, as functions of the printed coefficients."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayeslin.arrays import Array, dense, squared_norms
from bayeslin.errors import InputError, listed, unknown
from bayeslin.numerics.linalg.triangular import log_determinant
from bayeslin.results.analysis import Analysis
from bayeslin.results.arguments import floats_of


def log_posterior(analysis: Analysis, coefficients: Any) -> Array:
    """The log posterior density."""
    analysis = analysis.written_out
    _check_one_candidate(analysis)
    if analysis.comparison.fits_exactly:
        raise InputError("The fit is exact, so its coefficients have no density. Give sigma=.")
    working, shape = _working(analysis, coefficients)
    jacobian = log_determinant(analysis.basis_map.printed(analysis.comparison.used)[1])
    return (analysis.posterior.log_density(working) - jacobian).reshape(shape)[()]


def log_likelihood(analysis: Analysis, coefficients: Any) -> Array:
    """The log likelihood, maximised over the noise level if that is unknown."""
    analysis = analysis.written_out
    _check_one_candidate(analysis)
    if not analysis.model.has_white_noise:
        raise InputError("The likelihood is given for normal noise only. Use logpdf() or draw().")
    problem = analysis.problem
    working, shape = _working(analysis, coefficients)
    residuals = working @ problem.factor[:, :-1].T - problem.factor[:, -1]
    return problem.log_likelihood(squared_norms(residuals, 1)).reshape(shape)[()]


def _check_one_candidate(analysis: Analysis) -> None:
    if analysis.model.has_shapes:
        raise InputError(
            "The posterior of a learned shape is a sample, with no density. Use draw()."
        )
    if analysis.summary.design.plan.penalties:
        raise InputError("With smooths or group effects no density is given. Use draw().")
    if not analysis.names:
        raise InputError("The model has no coefficients to have a density. Add a term.")
    if len(analysis.comparison.models) > 1:
        raise InputError(
            "The candidates have different coefficients, so there is no one density. "
            "Use fit.best, or fit one formula."
        )


def _working(analysis: Analysis, given: Any) -> tuple[Array, tuple[int, ...]]:
    """Rows of working coefficients, and the shape that the given ones had but for their names."""
    names, columns = analysis.names, analysis.comparison.used
    if isinstance(given, Mapping) or hasattr(given, "keys"):
        for name in given.keys():  # noqa: SIM118
            if name not in names:
                raise InputError(unknown("coefficient", name, names))
        if lacking := [name for name in names if name not in given]:
            raise InputError(f"No value was given for {listed(lacking)}. Give every coefficient.")
        each = [floats_of(given[name], f"The values of {name}") for name in names]
        try:
            given = np.stack(np.broadcast_arrays(*each), -1)
        except ValueError:
            raise InputError(
                f"The values have shapes {listed(values.shape for values in each)}. Give each "
                "coefficient one value, or as many as the others."
            ) from None
    printed = np.atleast_1d(floats_of(given, "The coefficients"))
    if printed.shape[-1] != len(names):
        raise InputError(
            f"The last axis has {printed.shape[-1]} values, and the coefficients are "
            f"{listed(names)}. Give one value for each."
        )
    own = analysis.basis_map.design.plan.name_of[columns]
    matrix = dense(analysis.basis_map.to_printed[own][:, columns])
    rows = printed.reshape(-1, len(names))[:, np.searchsorted(analysis.shown, own)]
    working = np.zeros((len(rows), analysis.problem.width))
    working[:, columns] = np.linalg.solve(matrix, rows.T).T
    return working, printed.shape[:-1]
