"""The order in which a command saves, draws and prints a fit, so that a failure loses nothing."""

import sys
from collections.abc import Callable
from pathlib import Path

import typer

import bayeslin as bl
from bayeslin.cli import output
from bayeslin.cli.app import discard_output
from bayeslin.cli.targets import Targets
from bayeslin.data.source import Source
from bayeslin.formatting.text import printable
from bayeslin.writing import alone_with


def finish(
    result: bl.Fit, targets: Targets, as_json: bool, source: Source | Path | None = None
) -> None:
    """Save first, so that a failure to draw or to print does not cost the reading."""
    if targets.save:
        result.save(targets.save)
    _present(result, targets, as_json, source)


def revise(make: Callable[[], bl.Fit], targets: Targets, as_json: bool) -> None:
    """Save a fit that may replace one of its own sources, so that its rows count exactly once.

    Other such commands wait their turn. Saving comes last, so that a failure has changed nothing.
    """
    with alone_with(targets.save):
        result = make()
        try:
            _present(result, targets, as_json)
            sys.stdout.flush()
        except BrokenPipeError:
            discard_output()
        if targets.save:
            result.save(targets.save)


def _present(
    result: bl.Fit, targets: Targets, as_json: bool, source: Source | Path | None = None
) -> None:
    try:
        _ = result.accuracy  # solves it
    except bl.TooFewRowsError as error:
        if not targets.save or targets.plot or targets.report or targets.asked:
            raise
        typer.echo(printable(f"Saved {targets.save}, which needs more rows. {error}"), err=True)
    else:
        answers = {each.heading: each.answer(result) for each in targets.asked}
        targets.draw(result, source, {words: each.laid_out() for words, each in answers.items()})
        output.show(result, as_json, answers)
