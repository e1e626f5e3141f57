"""The commands."""

import os
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import reduce, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

import bayeslin as bl
from bayeslin.cli import flags, output
from bayeslin.cli.cluster import on_cluster
from bayeslin.cli.predicting import print_predictions
from bayeslin.data.files import paths_of
from bayeslin.data.sources import open_source
from bayeslin.display.text import printable
from bayeslin.errors import InputError
from bayeslin.formula.family import named_columns

app = typer.Typer(
    help=bl.__doc__, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)

# The ten readings of Bishop, Pattern Recognition and Machine Learning (2006), figure 1.2.
_BISHOP = (
    0.349486, 0.830839, 1.007332, 0.971507, 0.133066,
    0.166823, -0.848307, -0.445686, -0.563567, 0.261502,
)  # fmt: skip


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Register a command whose user's mistakes end in a message and exit code 2."""

    @wraps(function)
    def run(**arguments: Any) -> None:
        try:
            function(**arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # the reader has all that it wants
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (InputError, OSError) as error:
            typer.echo(f"Error: {printable(str(error))}", err=True)
            raise typer.Exit(2) from None

    return app.command()(run)


@command
def fit(
    file: flags.File,
    formula: flags.Formulas,
    *,
    sigma: flags.Sigma = None,
    weights: flags.Weights = None,
    counts: flags.Counts = None,
    noise: flags.Noise = None,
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
    as_json: flags.Json = False,
) -> None:
    """Fit a formula to a file, or compare several."""
    options: dict[str, Any] = {
        "sigma": flags.number_or_name(sigma),
        "weights": weights,
        "counts": counts,
        "noise": flags.noise_of(noise),
        "discount": discount,
        "prior": flags.prior_of(prior, prior_sd, prior_mean),
        "model_prior": model_prior,
        "bounds": flags.bounds_of(bounds),
        "search": search,
        "seed": seed,
    }
    if by and (save or plot or scheduler):
        raise InputError(
            "--by makes many fits, so it does not go with --save, --plot or --scheduler."
        )
    if by:
        output.show_many(bl.fit_many(formula, file, by, **options), as_json)
        return
    named = named_columns(tuple(formula))
    with on_cluster(file, scheduler, named) if scheduler else nullcontext(file) as data:
        result = bl.fit(formula, data, **options)
    _finish(result, save, as_json, plot, keep=paths_of(file))


def _finish(
    result: bl.Fit, save: Path | None, as_json: bool, plot: Path | None, keep: list[Path]
) -> None:
    """Save first, so that a closed pipe or a fit with too few rows so far loses nothing."""
    for target in filter(None, (save, plot)):
        if target.exists() and any(map(target.samefile, keep)):
            raise InputError(
                f"{target} is an input, and would be overwritten. Choose another name."
            )
    if save:
        result.save(save)
    try:
        output.show(result, as_json, plot)
    except bl.TooFewRowsError as error:
        if not save:
            raise
        typer.echo(f"Saved {save}, which needs more rows. {error}", err=True)


@command
def show(model: flags.Model, *, plot: flags.Plot = None, as_json: flags.Json = False) -> None:
    """Print a saved fit."""
    _finish(bl.load(model), None, as_json, plot, keep=[model.expanduser()])


@command
def predict(
    model: flags.Model,
    file: flags.File,
    *,
    sigma: flags.Sigma = None,
    weights: flags.Weights = None,
    curve: Annotated[
        bool, typer.Option("--curve", help="The line itself, not a new reading.")
    ] = False,
    level: flags.Level = 0.95,
) -> None:
    """Print a file's rows as CSV, with mean, sd, lower and upper for each."""
    result = bl.load(model)
    source = open_source(file, tuple(result.predictors))
    print_predictions(
        result, source, level, curve, flags.number_or_name(sigma), flags.number_or_name(weights)
    )


def invert(
    model: flags.Model,
    readings: Annotated[list[float], typer.Argument(metavar="Y...", help="New readings.")],
    *,
    sigma: Annotated[float | None, typer.Option(help="Their noise sd, if not the fit's.")] = None,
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
    estimate = bl.load(model).invert(readings, sigma=sigma, x=x, at=flags.held_at(at))
    output.show_inverted(readings, estimate, level, as_json)


command(invert)
app.registered_commands[-1].context_settings = {"ignore_unknown_options": True}  # for -1.5


@command
def update(
    model: flags.Model, file: flags.File, *, save: flags.Save = None, as_json: flags.Json = False
) -> None:
    """Add a file's rows to a saved fit, in place unless --save names another file."""
    _finish(bl.load(model).update(file), save or model, as_json, None, keep=paths_of(file))


@command
def merge(
    models: Annotated[
        list[Path], typer.Argument(metavar="MODEL...", help="Files written by --save.")
    ],
    *,
    save: flags.Save = None,
    as_json: flags.Json = False,
) -> None:
    """Combine saved fits of one model to different rows."""
    _finish(reduce(bl.Fit.merge, map(bl.load, models)), save, as_json, None, keep=[])


@command
def demo() -> None:
    """Find which polynomial degree Bishop's ten points support."""
    data = {"x": [round(i / 9, 6) for i in range(10)], "t": _BISHOP}
    output.show(bl.fit("t ~ poly(x, 0:9)", data, sigma=0.3, prior=bl.Normal(sd=20)))


def main() -> None:
    """Run the command."""
    app()
