"""What the noise models read of a batch: plain columns, their own terms, and the errors in x."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin.arrays import Array, dense
from bayeslin.caching import cached_property
from bayeslin.data.columns import Batch, Labels, stored
from bayeslin.design.design import Design
from bayeslin.design.extent import ranges_of
from bayeslin.design.points import points_of
from bayeslin.design.reparameterise import BasisMap
from bayeslin.errors import InputError
from bayeslin.model.noise import AR1
from bayeslin.model.noise.errors_in_x import RATIOS, SDS, SLOPES
from bayeslin.model.noise.spread import PENALISED, UNSEEN
from bayeslin.names import quoted

MOST_IN_A_SPREAD = 60  # columns, each of which is an unknown to integrate
_ROUNDING = 1e-12  # by which a row of `to_printed` may differ from one of the identity


@dataclass(frozen=True)
class NoiseDesign:
    """Makes the covariates that the noise models of a `basis_map` read."""

    basis_map: BasisMap

    @cached_property
    def _spreads(self) -> dict[str, BasisMap]:
        """The columns of each Spread, with knots spread evenly over the range of the rows."""
        design, found = self.basis_map.design, {}
        for key, model in design.model.spreads.items():
            extents = {text: design.extents[text] for text in model.model_space.variables}
            own = Design(model, design.extents, ranges_of(extents), absorbs=False)
            found[key] = BasisMap(own)
            if len(own.plan.working) - 1 > MOST_IN_A_SPREAD:
                raise InputError(
                    f"The terms of {key} have {len(own.plan.working) - 1:,} columns, and the limit "
                    f'is {MOST_IN_A_SPREAD}. Merge some levels, or use noise="robust".'
                )
        return found

    @cached_property
    def labels(self) -> dict[str, list[Any]]:
        """The names of each Spread's columns; and which working columns move with an x in error."""
        design = self.basis_map.design
        self._check_kinds()
        found: dict[str, list[Any]] = {key: _labels(own) for key, own in self._spreads.items()}
        if texts := set(map(quoted, design.model.with_errors)):
            keys = (column.key for column in design.plan.working)
            found[SLOPES] = [i for i, key in enumerate(keys) if texts & {a.variable for a in key}]
        return found

    def _check_kinds(self) -> None:
        model, extents = self.basis_map.design.model, self.basis_map.design.extents
        times = [part.time or None for part in model.noise_parts if isinstance(part, AR1)]
        for name in filter(None, (*times, *model.trends, *model.with_errors)):
            if (kind := extents[quoted(name)].kind) not in ("number", "date"):
                role = "has errors" if name in model.with_errors else "is the time"
                raise InputError(
                    f"{name} {role}, so it must hold numbers or dates, not a {kind}. Convert it."
                )

    def plain(self, batch: Batch, names: Iterable[str]) -> dict[str, Array]:
        """Those of some columns that the batch has, as (rows, 1). An unseen level is -2."""
        columns, extents = {}, self.basis_map.design.extents
        for name in (name for name in names if name in batch.columns):
            values = stored(column := batch.columns[name])
            if isinstance(column, Labels):
                values = column.coded_as(extents[quoted(name)].levels, absent=-2)
                values = np.where(values == -1, np.nan, values)
            if values.ndim == 1:
                columns[name] = np.asarray(values, float)[:, None]
        return columns

    def columns(self, batch: Batch, *, fitted: bool) -> dict[str, Array]:
        """All that the noise models read, of rows that are `fitted` or new. A gap gives NaN."""
        model = self.basis_map.design.model
        names = [name for noise in model.noise_parts for name in (*noise.variables, *noise.places)]
        columns = self.plain(batch, names)
        for key, own in self._spreads.items():
            points = points_of(own.design, batch)
            columns[key] = dense(own.working(points.inner))[:, 1:]
            if points.absent is not None:
                columns[key] = np.where(points.absent[:, None], np.nan, columns[key])
        if model.with_errors and (fitted or batch.columns.keys() & model.x_sds.values()):
            columns |= self._errors(batch, fitted)
        return columns

    def _errors(self, batch: Batch, fitted: bool) -> dict[str, Array]:
        """A new row's x is exact, unless it has the column of sds."""
        design, moving = self.basis_map.design, self.labels[SLOPES]
        sds, ratios = np.zeros((2, batch.size, len(design.model.with_errors)))
        for index, (_, given) in enumerate(design.model.x_sigma):
            sds[:, index] = (
                batch.columns.get(given, 0.0) if isinstance(given, str) else given * fitted
            )
        for index, (_, ratio) in enumerate(design.model.x_ratio, len(design.model.x_sigma)):
            ratios[:, index] = ratio * fitted
        inner = (points_of(design, batch, name).inner for name in design.model.with_errors)
        slopes = [dense(self.basis_map.working(each))[:, moving] for each in inner]
        return {SDS: sds, RATIOS: ratios, SLOPES: np.hstack(slopes)}


def _labels(basis_map: BasisMap) -> list[str]:
    """A working coefficient is reported only where it is a printed one, and not a smooth's line."""
    plan, labels = basis_map.design.plan, []
    smoothed = {
        atom.variable for column in plan.working if column.penalty >= 0 for atom in column.key
    }
    for index, column in list(enumerate(plan.working))[1:]:
        if column.penalty >= 0:
            labels.append(PENALISED + plan.penalties[column.penalty])
            continue
        row = dense(basis_map.to_printed[[column.name]])[0]
        is_printed = smoothed.isdisjoint(atom.variable for atom in column.key) and np.allclose(
            row, np.arange(len(row)) == index, rtol=0, atol=_ROUNDING
        )
        labels.append(("" if is_printed else UNSEEN) + plan.names[column.name])
    return labels
