"""The rows behind a fit, and where its predictors lie."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import Column, Kind, Labels, joined, stored
from bayeslin.data.sources import open_source
from bayeslin.design.digest import Digest
from bayeslin.design.reading import Arrays, batches_of, kinds_in
from bayeslin.design.rows import Rows, usable_rows
from bayeslin.errors import InputError
from bayeslin.formula.tree import quoted


@dataclass(frozen=True)
class Predictor:
    """A column that the terms read: its limits or levels, and a value to hold it at."""

    kind: Kind
    low: Any
    high: Any
    levels: tuple[str, ...]
    typical: Any


@dataclass(frozen=True)
class Observed:
    """The rows used: their predictors, response, error bars, and weights over the mean weight."""

    columns: dict[str, Any]
    response: Array
    sigma: Array | None
    weights: Array | None


def predictors(digest: Digest) -> dict[str, Predictor]:
    """Each predictor, by name."""
    extents = {name: digest.design.extents[quoted(name)] for name in digest.model.predictors}
    return {
        name: Predictor(e.kind, e.low, e.high, e.levels, e.levels[0] if e.levels else e.centre)
        for name, e in extents.items()
    }


def rows_behind(digest: Digest, data: Any, arrays: Arrays) -> Iterator[Rows]:
    """The rows of a fit, kept or given again, with their positions among all the rows read."""
    model = digest.model
    if data is None:
        if digest.kept is None:
            raise InputError(
                "This needs the rows, and the fit does not keep them (they took more than 32 MB, "
                "or it was loaded from a file). Pass them again as data=."
            )
        for kept in digest.kept:
            places = np.arange(kept.batch.size) if kept.positions is None else kept.positions
            yield replace(usable_rows(model, kept.batch), positions=places + kept.offset)
        return
    read = used = 0
    for batch in batches_of(
        model, open_source(data), kinds_in(digest.design, model.columns), arrays
    ):
        rows = usable_rows(model, batch)
        if rows.size:
            places = np.arange(rows.size) if rows.positions is None else rows.positions
            yield replace(rows, positions=places + read)
        read, used = read + batch.size, used + rows.size
    if used != digest.summary.rows:
        raise InputError(
            f"The fit used {digest.summary.rows:,} rows and these data have {used:,}. "
            "Pass the same rows that were fitted."
        )


def observed(digest: Digest, data: Any, arrays: Arrays) -> Observed:
    """The rows of a fit as plain arrays."""
    model = digest.model
    parts = list(rows_behind(digest, data, arrays))

    def column(text: str) -> Any:
        return _plain(joined([rows.values[text] for rows in parts])) if parts else np.empty(0)

    response = column(model.family.response.text)
    sigma = weights = None
    if model.sigma is not None:
        per_row = isinstance(model.sigma, str)
        sigma = column(quoted(str(model.sigma))) if per_row else np.full(len(response), model.sigma)
    if model.weights is not None and parts:
        weights = column(quoted(model.weights)) * digest.summary.count / digest.summary.weight
    columns = {name: column(quoted(name)) for name in model.predictors}
    return Observed(columns, response, sigma, weights)


def _plain(column: Column) -> Any:
    if isinstance(column, Labels):
        return np.array(column.levels, object)[column.codes]
    return stored(column).astype(float)
