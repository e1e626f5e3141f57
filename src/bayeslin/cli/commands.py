"""The commands."""

import io
import os
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import reduce, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

import bayeslin as bl
from bayeslin.cli import flags, output
from bayeslin.cli.cluster import on_cluster
from bayeslin.cli.columns import as_text, survey
from bayeslin.cli.mistakes import explained
from bayeslin.cli.predicting import print_predictions
from bayeslin.cli.reading import reads_file
from bayeslin.cli.targets import Targets
from bayeslin.data.files import paths_of
from bayeslin.data.source import Source
from bayeslin.data.sources import open_source
from bayeslin.design.options import model_of
from bayeslin.errors import InputError
from bayeslin.formatting.text import printable
from bayeslin.writing import alone_with

_EXAMPLES = """\b
Examples:
  bayeslin demo
  bayeslin columns run.csv
  bayeslin fit run.csv "signal ~ poly(dose, 0:4)" --report run.html --save run.json
  bayeslin predict run.json new.csv
  bayeslin invert run.json 0.42
"""
_FIT_EXAMPLES = """\b
Examples:
  Which degree?      bayeslin fit run.csv "y ~ poly(x, 0:5)" --plot fit.png
  Which variables?   bayeslin fit run.xlsx "y ~ dose + maybe(.)" --sheet Results
  Error bars         bayeslin fit run.csv "y ~ x" --sigma error
  Outliers?          bayeslin fit run.csv "y ~ x" --noise normal --noise student
  No header          bayeslin fit spectrum.txt "c2 ~ smooth(c1)"
  Spaces in a name   bayeslin fit run.csv '`Mass (g)` ~ length'
"""

app = typer.Typer(
    help=bl.__doc__,
    epilog=_EXAMPLES,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)

# The ten readings of Bishop, Pattern Recognition and Machine Learning (2006), figure 1.2.
_BISHOP = (
    0.349486, 0.830839, 1.007332, 0.971507, 0.133066,
    0.166823, -0.848307, -0.445686, -0.563567, 0.261502,
)  # fmt: skip


Command = Callable[..., None]


def command(**settings: Any) -> Callable[[Command], Command]:
    """Register a command whose user's mistakes end in a message and exit code 2."""

    def register(function: Command) -> Command:
        @wraps(function)
        def run(**arguments: Any) -> None:
            try:
                function(**arguments)
                sys.stdout.flush()
            except BrokenPipeError:  # the reader has all that it wants
                _discard_output()
            except (InputError, OSError) as error:
                with suppress(OSError):
                    typer.echo(explained(error), err=True)
                try:
                    sys.stdout.flush()
                except OSError:
                    _discard_output()
                raise typer.Exit(2) from None

        return app.command(**settings)(run)

    return register


def _discard_output() -> None:
    """Or Python would try again to write it on the way out, and change the exit code."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _version(asked: bool) -> None:
    if asked:
        print(f"bayeslin {bl.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@command(epilog=_FIT_EXAMPLES)
@reads_file
def fit(
    file: bl.File,
    formula: flags.Formulas,
    *,
    sigma: flags.Sigma = None,
    weights: flags.Weights = None,
    counts: flags.Counts = None,
    noise: flags.Noise = None,
    x_sigma: flags.XSigma = None,
    x_ratio: flags.XRatio = None,
    discount: flags.Discount = None,
    prior: flags.PriorName = None,
    prior_sd: flags.PriorSd = None,
    prior_mean: flags.PriorMean = None,
    model_prior: flags.ModelPrior = None,
    bounds: flags.Bounds = None,
    search: flags.Search = "auto",
    seed: flags.Seed = 0,
    by: flags.By = None,
    scheduler: flags.Scheduler = None,
    save: flags.Save = None,
    plot: flags.Plot = None,
    report: flags.Report = None,
    as_json: flags.Json = False,
) -> None:
    """Fit a formula to a file, or compare several."""
    if len(formula) > 1 and "~" not in formula[0] and "=" not in formula[0]:
        raise InputError('The formula came in pieces. Put it in quotes, as in "y ~ x".')
    options: dict[str, Any] = {
        "sigma": flags.number_or_name(sigma),
        "weights": weights,
        "counts": counts,
        "noise": flags.noise_of(noise),
        "x_sigma": flags.x_errors_of(x_sigma, "--x-sigma"),
        "x_ratio": flags.x_errors_of(x_ratio, "--x-ratio"),
        "discount": discount,
        "prior": flags.prior_of(prior, prior_sd, prior_mean),
        "model_prior": model_prior,
        "bounds": flags.bounds_of(bounds),
        "search": search,
        "seed": seed,
    }
    if by and (save or plot or report or scheduler):
        raise InputError(
            "--by makes many fits, so it takes no --save, --plot, --report or --scheduler."
        )
    if by:
        output.show_many(fits := bl.fit_many(formula, file, by, **options), as_json)
        if not fits:
            raise InputError("No group could be fitted. Each one's reason is given above.")
        return
    targets = Targets(save, plot, report).apart_from(paths_of(file.path))
    named = model_of(formula, **options)[0].named
    with (
        on_cluster(file, scheduler, named)
        if scheduler
        else nullcontext(open_source(file, named)) as data
    ):
        _finish(bl.fit(formula, data, **options), targets, as_json, None if scheduler else data)


def _finish(result: bl.Fit, targets: Targets, as_json: bool, source: Source | None = None) -> None:
    """Save first, so that a failure to draw or to print does not cost the reading."""
    if targets.save:
        result.save(targets.save)
    _present(result, targets, as_json, source)


def _revise(make: Callable[[], bl.Fit], targets: Targets, as_json: bool) -> None:
    """Save a fit that may replace one of its own sources, so that its rows count exactly once.

    Other such commands wait their turn. Saving comes last, so that a failure has changed nothing.
    """
    with alone_with(targets.save):
        result = make()
        try:
            _present(result, targets, as_json)
            sys.stdout.flush()
        except BrokenPipeError:
            _discard_output()
        if targets.save:
            result.save(targets.save)


def _present(result: bl.Fit, targets: Targets, as_json: bool, source: Source | None = None) -> None:
    try:
        result.table("models")
    except bl.TooFewRowsError as error:
        if not targets.save or targets.plot or targets.report:
            raise
        typer.echo(printable(f"Saved {targets.save}, which needs more rows. {error}"), err=True)
    else:
        targets.draw(result, source)
        output.show(result, as_json)


@command()
@reads_file
def columns(
    file: bl.File,
    formula: Annotated[
        str | None, typer.Argument(help="Of several sheets or tables, show the one that it needs.")
    ] = None,
    *,
    as_json: flags.Json = False,
) -> None:
    """Show how a file is read: its header, and each column's kind and values."""
    source = open_source(file, model_of(formula)[0].named if formula else ())
    found, remarks = survey(source)
    if as_json:
        output.print_json({"layout": source.describe(), "columns": found, "notes": remarks})
    else:
        print(printable(as_text(source, found, remarks)))


@command()
def show(
    model: flags.Model,
    *,
    plot: flags.Plot = None,
    report: flags.Report = None,
    as_json: flags.Json = False,
) -> None:
    """Print a saved fit."""
    _finish(bl.load(model), Targets(None, plot, report).apart_from([model]), as_json)


@command()
@reads_file
def predict(
    model: flags.Model,
    file: bl.File,
    *,
    sigma: flags.Sigma = None,
    weights: flags.Weights = None,
    curve: Annotated[
        bool, typer.Option("--curve", help="The line itself, not a new reading.")
    ] = False,
    scale: flags.Scale = None,
    level: flags.Level = 0.95,
) -> None:
    """Print a file's rows as CSV, with mean, sd, lower and upper for each."""
    print_predictions(
        bl.load(model),
        file,
        level,
        curve,
        flags.number_or_name(sigma),
        flags.number_or_name(weights),
        scale,
    )


@command(context_settings={"ignore_unknown_options": True})  # so that -1.5 is a reading
def invert(
    model: flags.Model,
    readings: Annotated[list[float], typer.Argument(metavar="Y...", help="New readings.")],
    *,
    sigma: Annotated[
        list[float] | None, typer.Option(help="Their noise sd, or repeat it for each.")
    ] = None,
    weights: Annotated[
        list[float] | None, typer.Option(help="Their weight, or repeat it for each.")
    ] = None,
    limits: Annotated[
        str | None, typer.Option("--range", metavar="LOW:HIGH", help="Limits that x is within.")
    ] = None,
    scale: flags.Scale = None,
    x: Annotated[
        str | None, typer.Option(help="The predictor to find, if there are several.")
    ] = None,
    at: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Hold another predictor.")
    ] = None,
    level: flags.Level = 0.95,
    as_json: flags.Json = False,
) -> None:
    """Find the x behind each new reading."""
    estimate = bl.load(model).invert(
        readings,
        sigma=sigma or None,
        weights=weights or None,
        x=x,
        at=flags.held_at(at),
        range=flags.range_of(limits),
        scale=scale,
    )
    output.show_inverted(readings, estimate, level, as_json)


@command()
def forecast(
    model: flags.Model,
    steps: Annotated[int, typer.Argument(help="How many steps of the calendar.")],
    *,
    at: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Hold another predictor.")
    ] = None,
    rows: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Or a table of them, with a row for each step."),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The fitted rows, whose calendar and cycles go on."),
    ] = None,
    sigma: flags.Sigma = None,
    weights: flags.Weights = None,
    scale: flags.Scale = None,
    level: flags.Level = 0.95,
    plot: flags.Plot = None,
    as_json: flags.Json = False,
) -> None:
    """Print the next readings of a series as CSV, with mean, sd, lower and upper for each."""
    if at and rows:
        raise InputError("Give the other predictors with --at or with --rows, not both.")
    result, held = bl.load(model), rows or flags.held_at(at)
    Targets(None, plot, None).apart_from(list(filter(None, [model, rows, data])))
    noise = {"sigma": flags.number_or_name(sigma), "weights": flags.number_or_name(weights)}
    estimate = result.forecast(steps, data, at=held, scale=scale, **noise)
    if plot:
        from bayeslin.display import plots

        plots.save(result, plot, "forecast", steps=steps, at=held, data=data)
    output.show_frame(estimate.to_frame(level), estimate.notes, as_json)


@command()
@reads_file
def backtest(
    model: flags.Model,
    file: bl.File,
    steps: Annotated[int, typer.Argument(help="How many steps of the calendar.")],
    *,
    origins: Annotated[int | None, typer.Option(help="How many; 20 if left out.")] = None,
    scale: flags.Scale = None,
    level: flags.Level = 0.95,
    as_json: flags.Json = False,
) -> None:
    """Print as CSV how well a fit's model forecasts the later half of its own file."""
    output.show_frame(
        bl.load(model).backtest(steps, file, origins=origins, level=level, scale=scale), (), as_json
    )


@command()
@reads_file
def update(
    model: flags.Model, file: bl.File, *, save: flags.Save = None, as_json: flags.Json = False
) -> None:
    """Add a file's rows to a saved fit, in place unless --save names another file."""
    targets = Targets(save or model).apart_from(paths_of(file.path))
    _revise(lambda: bl.load(model).update(file), targets, as_json)


@command()
def merge(
    models: Annotated[
        list[Path], typer.Argument(metavar="MODEL...", help="Files written by --save.")
    ],
    *,
    save: flags.Save = None,
    as_json: flags.Json = False,
) -> None:
    """Combine saved fits of one model to different rows."""
    targets = Targets(save).apart_from([])
    _revise(lambda: reduce(bl.Fit.merge, map(bl.load, models)), targets, as_json)


@command()
def demo() -> None:
    """Find which polynomial degree Bishop's ten points support."""
    data = {"x": [round(i / 9, 6) for i in range(10)], "t": _BISHOP}
    output.show(bl.fit("t ~ poly(x, 0:9)", data, sigma=0.3, prior=bl.Normal(sd=20)))


def main() -> None:
    """Run the command."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # it was closed, so what goes there is not wanted
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # any label can be shown, in any locale
            stream.reconfigure(errors="backslashreplace")
    app(windows_expand_args=False)  # a quoted glob is ours to expand
