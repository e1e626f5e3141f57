"""The rows behind a digest, kept or given again."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix
from bayeslin.data.columns import joined_batches
from bayeslin.data.sources import open_source
from bayeslin.design.digest import Digest, joined_kept
from bayeslin.design.posing import Layout
from bayeslin.design.reading import Arrays, batches_of, kinds_in
from bayeslin.design.rows import Rows, usable_rows
from bayeslin.design.sparse import is_mostly_zeros, sparse_rows
from bayeslin.errors import InputError
from bayeslin.inference.sample import Sample


def rows_behind(digest: Digest, data: Any, arrays: Arrays) -> Rows:
    """All the rows of a fit, with their positions among the rows read."""
    model = digest.model
    if data is None and digest.kept is None:
        raise InputError(
            "This needs the rows, and the fit does not keep them (they took more than 32 MB, "
            "or it was loaded from a file). Pass them again as data=."
        )
    if data is None and arrays:
        raise InputError(f"{next(iter(arrays))}= goes with data=. Pass both, or neither.")
    positions: Array | None = None
    if data is None:
        kept = joined_kept(digest.kept or (), model)
        batch, positions = kept.batch, kept.positions
    else:
        wanted = kinds_in(digest.design, model.columns)
        batch = joined_batches(
            list(batches_of(model, open_source(data, model.named), wanted, arrays)), wanted
        )
    rows = usable_rows(model, batch)
    if positions is None:
        positions = np.arange(rows.size) if rows.positions is None else rows.positions
    _check_same(digest, rows)
    return replace(rows, positions=positions)


def _check_same(digest: Digest, rows: Rows) -> None:
    if rows.size != digest.summary.rows:
        raise InputError(
            f"The fit used {digest.summary.rows:,} rows and these data have {rows.size:,}. "
            "Pass the same rows that were fitted."
        )
    for text, found in rows.extents.items():
        known = digest.design.extents[text]
        slack = 1e-6 * (known.high - known.low) + 1e-12 * np.abs(known.high)
        if (
            found.shape != known.shape and set(found.levels) != set(known.levels or [""])
        ) or np.any(np.abs([found.low - known.low, found.high - known.high]) > slack):
            raise InputError(f"{text} differs from what was fitted. Pass the same rows again.")


def sample_of(layout: Layout, digest: Digest, rows: Rows) -> Sample:
    """The rows as inference takes them. Their columns are made when they are asked for."""
    design, summary = layout.design, digest.summary
    values, grouping = design.prepared(rows.values), design.model.grouping

    sparse = is_mostly_zeros(design, values)

    def some(selection: slice | Indices) -> Matrix:
        count = len(range(rows.size)[selection] if isinstance(selection, slice) else selection)
        if sparse:
            inner = sparse_rows(design, values, selection, count)
        else:
            design.fill(values, selection, (inner := np.empty((count, design.width), order="F")).T)
        return layout.rows(inner, values[grouping][selection] if grouping else None)

    ones = np.broadcast_to(1.0, rows.size)
    return Sample(
        some,
        np.asarray(values[design.model.family.response.text], float),
        ones if rows.precision is None else rows.precision * (summary.count / summary.weight),
        ones if rows.counts is None else rows.counts,
        rows.batch.correlation,
    )
