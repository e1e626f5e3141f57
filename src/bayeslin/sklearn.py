"""The scikit-learn face of bayeslin."""

import re
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

import bayeslin as bl
from bayeslin.arrays import Array
from bayeslin.formula.model_space import uses
from bayeslin.model.noise import noise_of
from bayeslin.model.priors import Prior
from bayeslin.names import quoted

_HAS_GAPS = "Input X contains NaN. Drop those rows, or impute their values."


class BayesianRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Exact Bayesian linear regression, as a scikit-learn estimator.

    Args:
        prior: any bayeslin prior, or None for bayeslin's default rule.
        formula: the terms, such as "smooth(age) + site", or a list of such to average over. They
            name a frame's columns, or x0, x1, ... for an array. Without one, every column enters.
        fit_intercept: whether there is an intercept. A formula says so itself, with "0 +".
        sigma, noise, model_prior, bounds, search, seed, functions: as in `bayeslin.fit`.

    Attributes:
        fit_: the `bayeslin.Fit`. Without a formula, its one predictor is the matrix X.
        coef_, intercept_: the posterior means. With a formula, `coef_` follows `fit_.coefficients`.
    """

    fit_: bl.Fit

    def __init__(
        self,
        prior: Prior | None = bl.Ridge(),  # noqa: B008
        formula: str | list[str] | None = None,
        *,
        fit_intercept: bool = True,
        sigma: Any = None,
        noise: Any = "normal",
        model_prior: str | None = None,
        bounds: Any = None,
        search: str = "auto",
        seed: int = 0,
        functions: Any = None,
    ) -> None:
        self.prior = prior
        self.formula = formula
        self.fit_intercept = fit_intercept
        self.sigma = sigma
        self.noise = noise
        self.model_prior = model_prior
        self.bounds = bounds
        self.search = search
        self.seed = seed
        self.functions = functions

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.formula is None
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "BayesianRegressor":
        """Fit afresh. Each row counts `sample_weight` times."""
        self.__dict__.pop("fit_", None)
        self.partial_fit(X, y, sample_weight)
        if self.fit_.rows_used < 2:
            raise bl.TooFewRowsError("1 sample or none has any weight above zero. Give more rows.")
        self.fit_.coefficient_means()
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> "BayesianRegressor":
        """Add rows. The result is that of fitting all the rows so far at once."""
        first = not hasattr(self, "fit_")
        if y is None:
            raise bl.InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        table = self._table(X, reset=first)
        y = check_array(y, ensure_2d=False, dtype=float, input_name="y")
        y = y if y.ndim == 1 else column_or_1d(y, warn=True)
        if first:
            self._response = "y" if "y" not in table else "_".join([*table, "y"])
        counts = 1.0 if sample_weight is None else sample_weight
        counts = (
            np.full(len(y), counts) if np.isscalar(counts) else check_array(counts, ensure_2d=False)
        )
        # Ones, so that a later batch may have weights.
        counts_given = None if sample_weight is None and not self._takes_counts() else counts
        if first:
            options = {name: getattr(self, name) for name in _OPTIONS}
            options["sigma"] = np.asarray(self.sigma) if hasattr(self.sigma, "iloc") else self.sigma
            fit = bl.fit(
                self._formulas(), table | {self._response: y}, counts=counts_given, **options
            )
        else:
            fit = self.fit_.update(table | {self._response: y}, counts=counts_given)
        if fit.rows_used - (0 if first else self.fit_.rows_used) < np.count_nonzero(counts):
            raise bl.InputError(_HAS_GAPS)
        self.fit_ = fit
        return self

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The posterior mean; and if asked, the sd of a new reading."""
        check_is_fitted(self, "fit_")
        # The mean needs no error bar, which new rows may lack if the fitted ones had their own.
        per_row = isinstance(self.sigma, str) or np.ndim(self.sigma)
        ask = self.fit_.curve if per_row and not return_std else self.fit_.predict
        estimate = ask(self._table(X, reset=False))
        if np.isnan(mean := estimate.mean).any():
            unknown = [note.text for note in estimate.notes if note.kind == "inestimable"]
            raise bl.InputError(unknown[0] if unknown else _HAS_GAPS)
        return (mean, estimate.sd) if return_std else mean

    @property
    def coef_(self) -> Array:
        """The posterior means of the coefficients other than the intercept."""
        check_is_fitted(self, "fit_")
        means = self.fit_.coefficient_means()
        if self.formula is None:
            return np.array([means.get(f"X[{j}]", 0.0) for j in range(self.n_features_in_)])
        return np.array([mean for name, mean in means.items() if name != "Intercept"])

    @property
    def intercept_(self) -> float:
        """The posterior mean of the intercept."""
        check_is_fitted(self, "fit_")
        return self.fit_.coefficient_means().get("Intercept", 0.0)

    def _takes_counts(self) -> bool:
        """Whether a row may stand for several, as it cannot if it has its own place."""
        if np.ndim(self.sigma) == 2 or uses(tuple(self._formulas()), "call", "trend"):
            return False
        noises = map(noise_of, np.ravel(self.noise).tolist())
        return not any(
            noise.is_correlated or isinstance(noise, bl.Robust) or noise.name == "auto"
            for noise in noises
        )

    def _formulas(self) -> list[str]:
        given = "X" if self.formula is None else self.formula
        ending = "" if self.fit_intercept else " - 1"
        return [
            f"{quoted(self._response)} ~ {_right_side(each)}{ending}"
            for each in (given if isinstance(given, list | tuple) else [given])
        ]

    def _table(self, X: Any, reset: bool) -> dict[str, Any]:
        if hasattr(X, "column_names"):  # an Arrow table, whose `columns` are not names
            X = X.to_pandas()
        if self.formula is not None and hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            named = all(isinstance(name, str) for name in X.columns)
            # Rows go by position here, as everywhere in scikit-learn.
            X = X.reset_index(drop=True) if hasattr(X, "iloc") else X
            return {name if named else f"x{j}": X[name] for j, name in enumerate(X.columns)}
        sparse = "csr" if self.formula is None else False
        # The fit finds what is not finite as it reads, which saves a pass over the rows.
        X = validate_data(self, X, reset=reset, accept_sparse=sparse, ensure_all_finite=False)
        if self.formula is None:
            return {"X": X}
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])])
        return dict(zip(names, X.T, strict=True))


def _right_side(formula: Any) -> str:
    """The terms. A left side may name the target, but cannot transform it."""
    if not isinstance(formula, str) or not formula.strip():
        raise bl.InputError(f'The formula is {formula!r}. Give terms such as "x0 + x1", or None.')
    if re.match(r"\s*(`[^`]*`|[\w.]+)\s*=", formula):
        raise bl.InputError(
            "The estimator takes terms, and no equation. Use bayeslin.fit for that."
        )
    if not (sides := re.fullmatch(r"((?:`[^`]*`|[^`~])*)~(.*)", formula, re.DOTALL)):
        return formula
    if not re.fullmatch(r"`[^`]*`|[\w.]*", left := sides[1].strip()):
        raise bl.InputError(
            f"The estimator fits y as it is passed, not {left}. Leave out the left side, and "
            "transform y first or use TransformedTargetRegressor."
        )
    return sides[2]


# The parameters that go to `bl.fit` as they are.
_OPTIONS = sorted(BayesianRegressor().get_params().keys() - {"formula", "fit_intercept"})
