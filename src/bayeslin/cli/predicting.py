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


def print_predictions(
    fit: bl.Fit, file: bl.File, level: float, curve: bool, sigma: Any, weights: Any
) -> None:
    """Print the file's columns as they were written, then mean, sd, lower and upper."""
    if curve and (sigma is not None or weights is not None):
        raise InputError("--curve is the line without noise, so it takes no --sigma or --weights.")
    needed = partial(fit.columns_needed, sigma=sigma, weights=weights, curve=curve)
    source = open_source(file, tuple(needed(None)))
    wanted = needed(source.names)
    outside = 0

    def figures() -> Iterator[tuple[Any, ...]]:
        nonlocal outside
        for batch in source.batches(wanted):
            rows = Ready(batch)
            estimate = fit.curve(rows) if curve else fit.predict(rows, sigma=sigma, weights=weights)
            outside += int(estimate.outside.sum())
            table = estimate.table(level).values()
            columns = (np.where(np.isnan(c), "", c.astype(object)).tolist() for c in table)
            yield from zip(*columns, strict=True)

    names, written = source.written()
    added = ["mean", "sd", "lower", "upper"]
    while set(added) & set(names):
        added = [f"predicted_{name}" for name in added]
    pairs = zip(figures(), written, strict=True)
    write_csv([*names, *added], ((*map(as_text, cells), *numbers) for numbers, cells in pairs))
    if outside:
        print(
            f"Note: {counted(outside, 'row')} outside the fitted data, and so extrapolated.",
            file=sys.stderr,
        )
