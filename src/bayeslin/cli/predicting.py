"""A file's rows with their predictions, a batch at a time."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

import bayeslin as bl
from bayeslin.cli.mistakes import in_flags
from bayeslin.cli.records import as_text, write_csv
from bayeslin.data.source import Ready
from bayeslin.data.sources import open_source
from bayeslin.errors import InputError, counted
from bayeslin.formatting.text import printable


def print_predictions(
    fit: bl.Fit,
    file: bl.File,
    *,
    level: float,
    curve: bool,
    sigma: Any,
    weights: Any,
    scale: str | None,
    ahead: str | None,
) -> None:
    """Print the file's columns as they were written, then those of the estimate."""
    if curve and (sigma is not None or weights is not None or ahead):
        raise InputError("--curve has no noise, so it takes no --sigma or --weights, nor --ahead.")
    needed = partial(fit.columns_needed, sigma=sigma, weights=weights, curve=curve)
    source = open_source(file, tuple(needed(None)))
    wanted, headings = dict(needed(source.names)), source.addresses()
    if ahead:
        wanted[ahead] = "number"
    ask = fit.curve if curve else partial(fit.predict, sigma=sigma, weights=weights)
    outside, notes, added = 0, dict[str, None](), ["mean", "sd", "lower", "upper"]

    def rows() -> Iterator[tuple[Any, ...]]:
        nonlocal outside, added
        for batch in source.batches(wanted, written=True):
            notes.update(dict.fromkeys(remark.text for remark in batch.remarks))
            if batch.written is None:
                continue
            steps = {"ahead": batch.columns[ahead]} if ahead else {}
            estimate = ask(Ready(batch), scale=scale, **steps)
            outside += int(estimate.outside.sum())
            notes.update(dict.fromkeys(map(in_flags, estimate.notes)))
            cells = (map(as_text, batch.written[name]) for name in headings)
            table = estimate.table(level)
            added = list(table)
            figures = (np.where(np.isnan(c), "", c.astype(object)).tolist() for c in table.values())
            yield from zip(*cells, *figures, strict=True)

    every = rows()
    first = list(islice(every, 1))  # the first estimate settles which columns are added
    names = added
    while set(names) & set(headings.values()):
        names = [f"predicted_{name}" for name in names]
    write_csv([*headings.values(), *names], chain(first, every))
    if outside:
        notes[f"{counted(outside, 'row')} outside the fitted data, and so extrapolated."] = None
    for note in notes:
        print(f"Note: {printable(note)}", file=sys.stderr)
