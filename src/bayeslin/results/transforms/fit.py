"""The questions whose answers are on the response's own scale, averaged over its transforms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from bayeslin.caching import cached_property
from bayeslin.data.columns import Batch, joined_batches
from bayeslin.data.source import Ready
from bayeslin.data.sources import open_source
from bayeslin.design.conforming import conformed
from bayeslin.design.options import arrays_of
from bayeslin.design.rows import Rows
from bayeslin.errors import InputError, listed, unknown
from bayeslin.names import quoted
from bayeslin.numerics.distributions.tabulated import Curve, Tabulated
from bayeslin.numerics.integration import Accuracy
from bayeslin.reading.fold import batches_of, kinds_in
from bayeslin.results import forecasting, observed
from bayeslin.results.checks.loo import Loo
from bayeslin.results.derived.grid import Members
from bayeslin.results.describing.method import Method
from bayeslin.results.estimate import Estimate
from bayeslin.results.fit import Results
from bayeslin.results.note import Note
from bayeslin.results.reference_grid import numeric_predictor
from bayeslin.results.response import SCALES
from bayeslin.results.transforms.answers import LooAcrossTransforms, slopes_of_median
from bayeslin.results.transforms.weighing import MOST_POWER, Transforms


class AcrossTransforms(Results):
    """Coefficients, effects and the noise are those of the most probable model's transform."""

    _state: Transforms

    def __init__(self, state: Transforms) -> None:
        self.__dict__.update(_state=state, _analysis=state.members[0].analysis)

    def _scale(self, scale: str | None, sigma: Any = None) -> str:
        if sigma is not None:
            raise InputError("The models differ in their left sides, so sigma= has no one meaning.")
        if scale not in (None, *SCALES):
            raise InputError(unknown("scale", scale, SCALES))
        if scale == "model":
            raise InputError(
                "The models differ in their left sides, so answers are for the response. Leave "
                "out scale=, or ask best."
            )
        return "response"

    @property
    def _members(self) -> Members:
        return self._state.members

    @property
    def is_compared(self) -> bool:
        """Whether `models` has several rows."""
        return len(self._state.models["formula"]) > 1

    def _table(self, title: str) -> dict[str, Any]:
        if title == "models":
            return self._state.models
        table = super()._table(title)
        if title != "inclusion":
            return table
        each = (own.probability * own.analysis.selection.inclusion for own in self._state.members)
        return table | {"probability": np.minimum(sum(each), 1)}

    @cached_property
    def _scales(self) -> dict[str, Any]:
        table = Results(self._analysis)._scales
        if self._state.powers is None:
            return table
        from scipy.interpolate import CubicSpline

        powers, logs = self._state.powers
        grid = np.linspace(powers[0], powers[-1], 16 * len(powers) + 1)
        density = np.exp(CubicSpline(powers, np.maximum(logs - logs.max(), -50))(grid))
        figures = Estimate(Tabulated([Curve(grid, density)])).table()
        row = {
            "name": "Box-Cox power",
            **{n: float(c[0]) for n, c in figures.items()},
            "edf": np.nan,
        }
        return {name: [row[name], *column] for name, column in table.items()}

    @property
    def model_terms(self) -> Any:
        """These are by left side, so ask a fit that has one."""
        raise InputError(
            "model_terms is for a fit with one left side. Read the formulas of models."
        )

    def sensitivity(self, scales: Any = None) -> Any:
        """That is for a fit with one left side."""
        raise InputError("sensitivity() is for a fit with one left side. Fit each apart.")

    def check(self, data: Any = None, **arrays: Any) -> tuple[Note, ...]:
        """The notes on the most probable transform, after one that names it."""
        found = (note for note in super().check(data, **arrays) if note.kind != "transform")
        left = self._analysis.model.model_space.response.text
        words = (
            f"Coefficients, effects and the noise are those of {left}, the most probable left "
            f"side. Curves and predictions are of {self.response}, averaged over all."
        )
        return Note("scale", words), *found

    @property
    def method(self) -> Method:
        """The formulas, prior and noise model in words."""
        found = super().method
        prior = f"; the Box-Cox power is uniform from {-MOST_POWER:g} to {MOST_POWER:g}"
        prior = found.prior + prior * (self._state.powers is not None)
        several = "equal for each formula" if len(self._state.model.formulas) > 1 else None
        return replace(
            found,
            formulas=self._state.model.formulas,
            prior=prior,
            model_prior=found.model_prior or several,
        )

    @property
    def accuracy(self) -> Accuracy:
        """That of the least accurate transform. A learned power is summed on a grid."""
        found = [own.analysis.accuracy for own in self._state.members]
        if (powers := self._state.powers) is not None:
            found.append(Accuracy("grid", evaluations=len(powers[0])))
        return Accuracy.worst(found)

    @property
    def methods_paragraph(self) -> str:
        """The model, the priors and the computation, as a paper would state them."""
        model = self._state.model
        power = f" The Box-Cox power had a uniform prior from {-MOST_POWER:g} to {MOST_POWER:g}."
        return (
            f"The transform of {self.response} was weighed among {listed(model.formulas, 20)}, by "
            "marginal likelihoods with the Jacobian raised to the power (n − p)/n, for p flat "
            f"coefficients (Box and Cox, 1964).{power * (self._state.powers is not None)} "
            "Predictions were averaged over the transforms. The most probable was fitted as "
            f"follows, as were the others. {super().methods_paragraph}"
        )

    @property
    def response(self) -> str:
        """The column that is transformed."""
        return self._state.model.model_space.response.label

    def _rows(self, data: Any, arrays: dict[str, Any]) -> Rows:
        if data is None and not arrays and not super().has_rows and self._state.batch is not None:
            data = Ready(self._state.batch)
        return super()._rows(data, arrays)

    @property
    def has_rows(self) -> bool:
        """Whether the fit has its rows, as it does unless it was loaded."""
        return self._state.batch is not None

    def observed(self, data: Any = None, **arrays: Any) -> observed.Observed:
        """The rows used, as arrays, with the response as it was read."""
        rows = self._rows(data, arrays)
        response = np.asarray(rows.values[quoted(self.response)], float)
        return replace(observed.observed(self._summary, rows), response=response)

    def loo(self, data: Any = None, **arrays: Any) -> Loo:
        """Each row as predicted by all the others, for the average and for each transform."""
        return LooAcrossTransforms(self._state.members, self._rows(data, arrays))

    def _refitted(self, batch: Batch, scale: str | None) -> forecasting.Refitted:
        return Transforms.weighed(self._state.model, batch).members, self._scale(scale)

    def derivative(self, new: Any, x: str) -> Estimate:
        """The slope of the response's median in the predictor x at each new row."""
        return self._mixed(lambda own: slopes_of_median(own, new, numeric_predictor(own, x)))

    def update(
        self, rows: Any, *, sigma: Any = None, weights: Any = None, counts: Any = None
    ) -> Self:
        """The fit of these rows and the earlier ones together."""
        model, design = self._state.model, self._summary.design
        wanted, arrays = (
            kinds_in(design, model.columns),
            arrays_of(sigma=sigma, weights=weights, counts=counts),
        )
        batches = batches_of(model, open_source(rows, model.named), wanted, arrays)
        return self._with([conformed(batch, design.extents) for batch in batches])

    def merge(self, other: Results) -> Self:
        """The fit of this one's rows followed by the other's. Both must be of the same model."""
        if not isinstance(other, AcrossTransforms) or other._state.model != self._state.model:
            raise InputError(
                "merge takes another Fit of the same model. To add rows, use update()."
            )
        return self._with([other._state.batch])

    def _with(self, later: Sequence[Batch | None]) -> Self:
        model, batches = self._state.model, list(filter(None, [self._state.batch, *later]))
        if len(batches) <= len(later):
            raise InputError(
                "Transforms of the response need every row, and a loaded fit has none. Fit the "
                "old and the new rows together."
            )
        return type(self)(Transforms.weighed(model, joined_batches(batches, model.columns)))
