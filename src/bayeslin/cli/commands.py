"""The commands that make, change and show fits."""

import io
import os
import sys
from functools import reduce
from pathlib import Path
from typing import Annotated, Any

import typer

import bayeslin as bl
from bayeslin.cli import flags, keywords, output
from bayeslin.cli.app import KnowingHabits, app, command
from bayeslin.cli.asking import files_of
from bayeslin.cli.cluster import on_cluster
from bayeslin.cli.columns import as_text, survey
from bayeslin.cli.finishing import finish, revise
from bayeslin.cli.predicting import print_predictions
from bayeslin.cli.questions import ASKING
from bayeslin.cli.reading import reads_file
from bayeslin.cli.records import print_json
from bayeslin.cli.targets import Targets
from bayeslin.data.files import paths_of
from bayeslin.data.sources import open_source
from bayeslin.design.options import model_of
from bayeslin.display import plots
from bayeslin.errors import InputError
from bayeslin.formatting.text import printable

_FIT_EXAMPLES = """\b
Examples:
  Which degree?      bayeslin fit run.csv "y ~ poly(x, 0:5)" --plot fit.png
  Which variables?   bayeslin fit run.xlsx "y ~ dose + maybe(.)" --sheet Results
  Error bars         bayeslin fit run.csv "y ~ x" --sigma error
  Outliers?          bayeslin fit run.csv "y ~ x" --noise normal --noise student
  No header          bayeslin fit spectrum.txt "c2 ~ smooth(c1)"
  Spaces in a name   bayeslin fit run.csv '`Mass (g)` ~ length'
"""

# The ten readings of Bishop, Pattern Recognition and Machine Learning (2006), figure 1.2.
_BISHOP = (
    0.349486, 0.830839, 1.007332, 0.971507, 0.133066,
    0.166823, -0.848307, -0.445686, -0.563567, 0.261502,
)  # fmt: skip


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


@command(epilog=_FIT_EXAMPLES, cls=KnowingHabits)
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
    where: flags.Where = None,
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
    title: flags.Title = None,
    label: flags.Label = None,
    ask: flags.Ask = None,
    as_json: flags.Json = False,
) -> None:
    """Fit a formula to a file, or compare several."""
    if len(formula) > 1 and "~" not in formula[0] and "=" not in formula[0]:
        raise InputError('The formula came in pieces. Put it in quotes, as in "y ~ x".')
    options: dict[str, Any] = {
        "sigma": keywords.number_or_name(sigma),
        "weights": weights,
        "counts": counts,
        "noise": keywords.noise_of(noise),
        "x_sigma": keywords.x_errors_of(x_sigma, "--x-sigma"),
        "x_ratio": keywords.x_errors_of(x_ratio, "--x-ratio"),
        "discount": discount,
        "where": where,
        "prior": keywords.prior_of(prior, prior_sd, prior_mean),
        "model_prior": model_prior,
        "bounds": keywords.bounds_of(bounds),
        "search": search,
        "seed": seed,
    }
    if by and (save or plot or report or scheduler or ask or title or label):
        raise InputError(
            "--by makes many fits, so it takes no --save, --plot, --report, --ask or --scheduler."
        )
    if by:
        fits = bl.fit_many(formula, file, by, **options)
        output.show_many(fits, as_json)
        if not fits:
            raise InputError("No group could be fitted. Each one's reason is given above.")
        return
    asked = ASKING.parsed(ask)
    targets = Targets(save, plot, report, title, keywords.by_name(label, "--label"), asked)
    targets = targets.apart_from([*paths_of(file.path), *files_of(asked)])
    named = model_of(formula, **options)[0].named
    if scheduler:
        with on_cluster(file, scheduler, named) as partitions:
            finish(bl.fit(formula, partitions, **options), targets, as_json)
    else:
        source = open_source(file, named)
        finish(bl.fit(formula, source, **options), targets, as_json, source)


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
        print_json({"layout": source.describe(), "columns": found, "notes": remarks})
    else:
        print(printable(as_text(source, found, remarks)))


@command()
def show(
    model: flags.Model,
    *,
    plot: flags.Plot = None,
    report: flags.Report = None,
    data: flags.Data = None,
    title: flags.Title = None,
    label: flags.Label = None,
    ask: flags.Ask = None,
    as_json: flags.Json = False,
) -> None:
    """Print a saved fit."""
    if data and not (plot or report):
        raise InputError("--data gives the rows to draw, so it goes with --plot or --report.")
    asked = ASKING.parsed(ask)
    targets = Targets(None, plot, report, title, keywords.by_name(label, "--label"), asked)
    targets = targets.apart_from([model, *filter(None, [data]), *files_of(asked)])
    finish(bl.load(model), targets, as_json, data)


@command()
def plot(
    model: flags.Model,
    picture: Annotated[Path, typer.Argument(help="Its ending gives its type, such as png.")],
    *,
    kind: Annotated[str | None, typer.Option(help="Such as residuals or contour.")] = None,
    x: flags.X = None,
    data: flags.Data = None,
    log: Annotated[str | None, typer.Option(help="The log axes: x, y, xy or none.")] = None,
    scale: flags.Scale = None,
    at: flags.At = None,
    label: flags.Label = None,
    option: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Any other option of that kind.")
    ] = None,
) -> None:
    """Draw any picture of a saved fit."""
    Targets(plot=picture).apart_from([model, *filter(None, [data])])
    options = {"x": x, "data": data, "log": log, "scale": scale, "at": keywords.held_at(at)}
    options |= {"labels": keywords.by_name(label, "--label")} | keywords.options_of(option)
    plots.save(bl.load(model), picture, kind, **{k: v for k, v in options.items() if v is not None})


@command()
@reads_file
def predict(
    model: flags.Model,
    file: bl.File,
    *,
    sigma: flags.Sigma = None,
    weights: flags.Weights = None,
    ahead: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Of each row's steps past an AR(1) series.")
    ] = None,
    curve: Annotated[
        bool, typer.Option("--curve", help="The line itself, not a new reading.")
    ] = False,
    scale: flags.Scale = None,
    level: flags.Level = 0.95,
) -> None:
    """Print a file's rows as CSV, with mean, sd, lower and upper for each."""
    noise = keywords.noise_given(sigma, weights)
    print_predictions(
        bl.load(model), file, level=level, curve=curve, scale=scale, ahead=ahead, **noise
    )


@command()
@reads_file
def update(
    model: flags.Model, file: bl.File, *, save: flags.Save = None, as_json: flags.Json = False
) -> None:
    """Add a file's rows to a saved fit, in place unless --save names another file."""
    targets = Targets(save or model).apart_from(paths_of(file.path))
    revise(lambda: bl.load(model).update(file), targets, as_json)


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
    revise(lambda: reduce(bl.Fit.merge, map(bl.load, models)), targets, as_json)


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
