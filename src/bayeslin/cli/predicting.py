"""A file's rows with their predictions, a batch at a time."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import bayeslin as bl
from bayeslin.cli.output import as_text, write_csv
from bayeslin.data.source import Ready
from bayeslin.data.sources import open_source
from bayeslin.errors import InputError, counted
from bayeslin.formatting.text import printable


def print_predictions(
    fit: bl.Fit, file: bl.File, level: float, curve: bool, sigma: Any, weights: Any
) -> None:
    """Print the file's columns as they were written, then mean, sd, lower and upper."""
    if curve and (sigma is not None or weights is not None):
        raise InputError("--curve is the line without noise, so it takes no --sigma or --weights.")
    needed = partial(fit.columns_needed, sigma=sigma, weights=weights, curve=curve)
    source = open_source(file, tuple(needed(None)))
    wanted, headings = needed(source.names), source.addresses()
    outside, notes = 0, list[str]()

    def rows() -> Iterator[tuple[Any, ...]]:
        nonlocal outside
        for batch in source.batches(wanted, written=True):
            notes.extend(remark.text for remark in batch.remarks)
            if batch.written is None:
                continue
            new = Ready(batch)
            estimate = fit.curve(new) if curve else fit.predict(new, sigma=sigma, weights=weights)
            outside += int(estimate.outside.sum())
            cells = (map(as_text, batch.written[name]) for name in headings)
            table = estimate.table(level).values()
            figures = (np.where(np.isnan(c), "", c.astype(object)).tolist() for c in table)
            yield from zip(*cells, *figures, strict=True)

    added = ["mean", "sd", "lower", "upper"]
    while set(added) & set(headings.values()):
        added = [f"predicted_{name}" for name in added]
    write_csv([*headings.values(), *added], rows())
    if outside:
        notes.append(f"{counted(outside, 'row')} outside the fitted data, and so extrapolated.")
    for note in notes:
        print(f"Note: {printable(note)}", file=sys.stderr)
