"""What a fit reports: a thin, immutable face on the modules that do the work."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from functools import lru_cache
from typing import Any, Self

import numpy as np

from bayeslin.arrays import Array
from bayeslin.caching import cached_property
from bayeslin.design.options import arrays_of
from bayeslin.errors import InputError, TooFewRowsError, unknown
from bayeslin.model.priors import ARD
from bayeslin.numerics.integration import Accuracy
from bayeslin.progress import progress
from bayeslin.reading.merging import merge
from bayeslin.results import (
    densities,
    effects,
    observed,
)
from bayeslin.results.analysis import Analysis
from bayeslin.results.arguments import checked_count, generator
from bayeslin.results.arviz import to_tree
from bayeslin.results.asking import Questions
from bayeslin.results.checks import diagnosis, notes, sensitivity
from bayeslin.results.checks.loo import Loo
from bayeslin.results.checks.outliers import outlier_probabilities
from bayeslin.results.describing.equation import equation_of
from bayeslin.results.describing.method import Method, method_of
from bayeslin.results.describing.paragraph import paragraph
from bayeslin.results.estimate import Estimate
from bayeslin.results.goodness import goodness
from bayeslin.results.groups import groups_table
from bayeslin.results.note import Note
from bayeslin.results.readings import noise_level
from bayeslin.results.scales import scales_table

TABLES = ("models", "effects", "coefficients", "scales", "groups", "inclusion")


@lru_cache(maxsize=8)
def _labels(names: tuple[str, ...]) -> Any:
    """An index. Making two takes pandas a tenth as long as a small fit does."""
    import pandas as pd

    return pd.Index(names)


class Results(Questions):
    """A posterior over candidates and their coefficients. What it reports is averaged over them."""

    @property
    def models(self) -> Any:
        """A frame of the candidates, most probable first."""
        import pandas as pd

        return pd.DataFrame(self._table("models"))

    @cached_property
    def best(self) -> Self:
        """The most probable candidate fitted alone. Its intervals ignore the selection."""
        return self if self._summary.model.is_single else type(self)(self._analysis.alone(0))

    @property
    def coefficients(self) -> Any:
        """A frame by name: `mean`, `sd`, and `lower` and `upper` of the central 95%.

        Under Robust, `sd` is the standard error, and `dof` its degrees of freedom.
        """
        import pandas as pd

        table = self._coefficients
        index, columns = _labels(tuple(self._analysis.names)), _labels(tuple(table))
        return pd.DataFrame(
            np.array(list(table.values())).T, index.copy(), columns.copy(), copy=False
        )

    @cached_property
    @progress("Finding intervals")
    def _coefficients(self) -> dict[str, Array]:
        return effects.coefficient_table(self._analysis, self._analysis.to_coefficients)

    @property
    def effects(self) -> Any:
        """A frame like `coefficients`: slopes and levels' differences, averaged over the rows."""
        import pandas as pd

        return pd.DataFrame(self._effects).set_index("name").rename_axis(None)

    @cached_property
    def _effects(self) -> dict[str, Any]:
        return effects.effects(self._analysis)

    @cached_property
    def equation(self) -> str:
        """The curve of `best`, with enough digits to reproduce it well within its uncertainty.

        Splines, smooths and group effects are named in braces, and a very long sum is only counted.
        """
        return equation_of(self._analysis, lambda: self.best._analysis)

    def coefficient_means(self) -> dict[str, float]:
        """The posterior means by name, which cost less than the whole table."""
        means = self._analysis.to_coefficients @ self._analysis.of_coefficients.mean
        return dict(zip(self._analysis.names, means.tolist(), strict=True))

    def coefficient_intervals(self, names: Sequence[str], level: float) -> tuple[Array, Array]:
        """The central intervals of some coefficients, at the cost of those alone."""
        analysis = self._analysis
        return Estimate(analysis.project(analysis.rows_named(names))).interval(level)

    @property
    def scales(self) -> Any:
        """A frame of the learned sds, with their `edf`, and any `scatter` and `correlation`."""
        import pandas as pd

        return pd.DataFrame(self._scales).set_index("name").rename_axis(None)

    @cached_property
    def _scales(self) -> dict[str, Any]:
        return scales_table(self._analysis)

    @property
    def groups(self) -> Any:
        """A frame of each grouping's number of `levels`, and its intraclass correlation, `icc`."""
        import pandas as pd

        return pd.DataFrame(self.table("groups")).set_index("name").rename_axis(None)

    def table(self, title: str) -> dict[str, Any]:
        """One of `TABLES`, as columns and without pandas."""
        return {name: copy(column) for name, column in self._table(title).items()}

    def _table(self, title: str) -> dict[str, Any]:
        analysis = self._analysis
        if title == "coefficients":
            return {"name": analysis.names, **self._coefficients}
        if title == "inclusion" and isinstance(analysis.model.prior, ARD):
            return effects.inclusion_by_coefficient(analysis)
        if title == "inclusion":
            terms = analysis.selection
            return {"name": terms.names, "probability": terms.inclusion, "error": terms.error}
        if title == "effects":
            return self._effects
        if title == "groups":
            return groups_table(analysis)
        if title not in TABLES:
            raise InputError(unknown("table", title, TABLES))
        return self._scales if title == "scales" else analysis.models

    @property
    def is_compared(self) -> bool:
        """Whether `models` has several rows. This spares finding their greatest likelihoods."""
        return len(self._analysis.comparison.models.probability) > 1

    @progress("Making tables")
    def tables(self, limit: int | None = None) -> dict[str, dict[str, Any]]:
        """Those of the tables that apply, as columns of plain lists.

        With a `limit`, they are those of a printout: so many rows have figures and signs. It has
        the models if there are several, and the ordinary coefficients. Where those are not effects,
        it has the effects, and the coefficients are those of `best`.
        """
        analysis = self._analysis
        found = {"models": self._table("models")} if limit is None or self.is_compared else {}
        has_effects = effects.has_effects(analysis)
        if limit is None:
            found |= {"effects": self._effects} if has_effects else {}
            found["coefficients"] = self.table("coefficients")
        elif not has_effects or effects.coefficients_are_effects(analysis):
            found["coefficients"] = effects.ordinary_coefficients(analysis, limit)
        else:
            found["effects"] = effects.effects(analysis, limit)
            with suppress(TooFewRowsError):  # alone, under a flat prior, it may need more rows
                found["coefficients"] = effects.ordinary_coefficients(self.best._analysis, limit)
        if self._scales["name"]:
            found["scales"] = self._scales
        if analysis.model.model_space.groupings or analysis.problem.absorbed:
            found["groups"] = self.table("groups")
        if analysis.model.model_space.has_maybe:
            found["inclusion"] = self.table("inclusion")
            found["inclusion"] |= {} if limit is None else {"forced": analysis.selection.forced}
        return {
            title: {name: np.asarray(column).tolist() for name, column in table.items()}
            for title, table in found.items()
        }

    @property
    def covariance(self) -> Any:
        """The covariance of the coefficients, as a frame."""
        import pandas as pd

        names = self._analysis.names
        return pd.DataFrame(self._analysis.covariance, index=names, columns=names, copy=True)

    @property
    def inclusion(self) -> Any:
        """A series of the probability that each term is in the model; under ARD, each column."""
        import pandas as pd

        table = self._table("inclusion")
        return pd.Series(table["probability"], table["name"], name="inclusion")

    @property
    def inclusion_error(self) -> Any:
        """The Monte Carlo error of each inclusion probability; zero unless subsets were sampled."""
        import pandas as pd

        table = self._table("inclusion")
        return pd.Series(table["error"], table["name"], name="error")

    @property
    def model_terms(self) -> Any:
        """A frame that says whether each row of `models` has each term."""
        import pandas as pd

        selection = self._analysis.selection
        return pd.DataFrame(selection.present(selection.comparison.models), columns=selection.names)

    @property
    def log_evidence(self) -> float:
        """The log marginal likelihood. It exists only with `sigma` and a proper prior."""
        return self._analysis.log_evidence

    @property
    def noise_sd(self) -> Estimate:
        """The noise sd of a reading of mean weight, with any extra scatter; a Student-t's scale."""
        return noise_level(self._analysis)

    @property
    def goodness(self) -> dict[str, float]:
        """The `r_squared` of the curve; and under `sigma`, `chi_squared` and its `dof`."""
        return goodness(self._analysis)

    @property
    def rows_read(self) -> int:
        """The number of rows that were offered, with those that were left out."""
        return self._summary.read

    @property
    def files(self) -> tuple[str, ...]:
        """The names of the first 20 files that were read."""
        return self._summary.files

    @property
    def rows_used(self) -> int:
        """The number of rows that were complete and had positive weight."""
        return self._summary.statistics.rows

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        """What the user should know about this fit, each with what to try next."""
        return self.check()

    @progress("Checking residuals")
    def check(self, data: Any = None, **arrays: Any) -> tuple[Note, ...]:
        """The notes, with the checks on the residuals run on `data` if the fit keeps no rows."""
        analysis = self._analysis
        found = [*notes.on_rows(analysis), *notes.on_knots(analysis), *notes.on_groups(analysis)]
        try:
            found += [*notes.on_candidates(analysis), *notes.on_levels(analysis)]
            found += sensitivity.on_prior(analysis)
        except TooFewRowsError as error:
            return *found, Note("too-few-rows", str(error))
        if analysis.model.discount:  # old rows have no part in the fit, so their residuals mislead
            return *found, notes.FADED
        if data is None and not self.has_rows:
            return *found, notes.UNCHECKED
        return *found, *diagnosis.on_residuals(analysis, self._rows(data, arrays))

    @progress("Leaving rows out")
    def loo(self, data: Any = None, **arrays: Any) -> Loo:
        """Each row as predicted by all the others, for the average and for each model."""
        if self._summary.model.discount:
            raise InputError(
                "loo() does not combine with discount=, where rows count by their age."
            )
        return Loo(self._analysis, self._rows(data, arrays))

    @progress("Checking residuals")
    def outliers(self, data: Any = None, **arrays: Any) -> Any:
        """A series of the probability that each row's error is beyond three noise scales."""
        import pandas as pd

        rows = self._rows(data, arrays)
        return pd.Series(
            outlier_probabilities(self._analysis, rows), rows.positions, name="outlier"
        )

    @progress("Varying the prior")
    def sensitivity(self, scales: Any = None) -> Any:
        """A frame of model probabilities as the prior's width runs from a tenth to ten times.

        With maybe() the columns are the terms' inclusion probabilities.
        """
        return sensitivity.sensitivity(self._analysis, scales)

    @property
    def method(self) -> Method:
        """The formulas, prior and noise model in words."""
        return method_of(self._analysis)

    @property
    def accuracy(self) -> Accuracy:
        """How the posterior was found and how large its error may be, as data."""
        return self._analysis.accuracy

    @property
    def methods_paragraph(self) -> str:
        """The model, the priors and the computation, as a paper would state them."""
        return paragraph(self._analysis)

    @property
    def response(self) -> str:
        """The left side of the formula."""
        return self._summary.model.model_space.response.label

    @property
    def left_side(self) -> str:
        """What the coefficients are of: that, unless transforms of it are compared."""
        return self._summary.model.model_space.response.label

    @property
    def predictors(self) -> dict[str, observed.Predictor]:
        """The columns that the terms read, and where each lies."""
        return observed.predictors(self._summary)

    @property
    def has_rows(self) -> bool:
        """Whether the fit keeps a copy of its rows, as it does up to 32 MB."""
        return self._summary.kept is not None

    def observed(self, data: Any = None, **arrays: Any) -> observed.Observed:
        """The rows used, as arrays. Pass `data` again if the fit does not keep them."""
        return observed.observed(self._summary, self._rows(data, arrays))

    def draw(self, n: int, seed: int | np.random.Generator | None = None) -> Any:
        """A frame of n independent draws of the coefficients."""
        import pandas as pd

        analysis = self._analysis
        rng = self._generator(seed)
        draws = analysis.project(analysis.to_coefficients).draw(checked_count(n), rng)
        return pd.DataFrame(draws, columns=analysis.names)

    def _generator(self, seed: Any) -> np.random.Generator:
        return generator(self._summary.model.seed if seed is None else seed)

    def logpdf(self, coefficients: Any) -> Array:
        """The log posterior density of coefficients given by name, or along the last axis."""
        return densities.log_posterior(self._analysis, coefficients)

    def log_likelihood(self, coefficients: Any) -> Array:
        """The log likelihood of coefficients, maximised over an unknown noise level."""
        return densities.log_likelihood(self._analysis, coefficients)

    def update(
        self, rows: Any, *, sigma: Any = None, weights: Any = None, counts: Any = None
    ) -> Self:
        """The fit of these rows and the earlier ones together.

        Where the fit was given `sigma`, `weights` or `counts` as an array, give the new rows'.
        """
        arrays = {}
        if sigma is not None or weights is not None or counts is not None:
            arrays = arrays_of(sigma=sigma, weights=weights, counts=counts)
        return type(self)(self._stream.extended(rows, arrays))

    def merge(self, other: "Results") -> Self:
        """The fit of this one's rows followed by the other's. Both must be of the same model."""
        if not isinstance(other, Results) or not isinstance(other._state, Analysis):
            raise InputError(
                "merge takes another Fit of the same model. To add rows, use update()."
            )
        return type(self)(Analysis(merge(self._summary, other._summary)))

    @progress("Drawing")
    def to_arviz(
        self,
        draws: int = 1000,
        seed: int | np.random.Generator | None = None,
        data: Any = None,
        **arrays: Any,
    ) -> Any:
        """An xarray DataTree for ArviZ, with `draws` independent draws in each of four chains.

        `observed_data` and `log_likelihood` need the rows, kept or given as `data`. The latter is
        left out where a reading has no density: exact fits, fractional counts and `discount`.
        ArviZ before 1.0 needs `arviz.from_datatree` round the result.
        """
        rng = self._generator(seed)
        at_hand = data is not None or (self.has_rows and self.rows_used)
        rows = self._rows(data, arrays) if at_hand else None
        return to_tree(self._analysis, rows, checked_count(draws), rng)
