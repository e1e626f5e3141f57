"""The commands that put a question to a fit."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import bayeslin as bl
from bayeslin.cli import flags, keywords, output
from bayeslin.cli.answers import Answer
from bayeslin.cli.asking import Asking
from bayeslin.cli.reading import reads_file
from bayeslin.cli.records import notes_json
from bayeslin.cli.targets import Targets
from bayeslin.display import plots
from bayeslin.errors import InputError

ASKING = Asking()
question = ASKING.question

_Steps = Annotated[int, typer.Argument(help="How many steps of the calendar.")]
_Count = Annotated[int, typer.Argument(metavar="N", help="How many.")]
_Alpha = Annotated[float, typer.Option(help="The chance of detecting a blank.")]
_Beta = Annotated[float, typer.Option(help="The chance of missing the detection limit.")]
_Within = Annotated[
    list[str] | None, typer.Option(metavar="NAME=LOW:HIGH", help="Limits in place of the data's.")
]


@question()
def means(
    fit: bl.Fit,
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Predictors.")],
    *,
    by: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Within its levels.")] = None,
    pairs: Annotated[bool, typer.Option("--pairs", help="Their differences.")] = False,
    at: flags.At = None,
    scale: flags.Scale = None,
    level: flags.Level = 0.95,
) -> Answer:
    """Give the mean at each level of a predictor, or their differences."""
    found = fit.means(names, by=by, at=keywords.held_at(at), scale=scale)
    return Answer(found.pairs() if pairs else found, level)


@question(negative=True)
def derive(
    fit: bl.Fit,
    expressions: Annotated[
        list[str], typer.Argument(metavar="EXPRESSION...", help='As in "a / b".')
    ],
    *,
    level: flags.Level = 0.95,
) -> Answer:
    """Give any expression of the coefficients."""
    # Left unquoted, a / b arrives as three words.
    is_one = any(word[-1:] in "+-*/^" or word[:1] in "+*/^" for word in expressions)
    return Answer(fit.derive(" ".join(expressions) if is_one else expressions), level)


@question(negative=True)
def probability(
    fit: bl.Fit, condition: Annotated[list[str], typer.Argument(help='As in "x > 0".')]
) -> Answer:
    """Give the probability of a condition on the coefficients."""
    return Answer(fit.probability(" ".join(condition)))


@question()
def root(
    fit: bl.Fit,
    *,
    value: Annotated[float, typer.Option(help="What the curve is to equal.")] = 0.0,
    limits: flags.Range = None,
    x: flags.X = None,
    at: flags.At = None,
    scale: flags.Scale = None,
    level: flags.Level = 0.95,
) -> Answer:
    """Find where the curve is zero, or has a value."""
    held, ends = keywords.held_at(at), keywords.range_of(limits)
    return Answer(fit.root(x, range=ends, at=held, value=value, scale=scale), level)


def _register_extremum(name: str, words: str) -> None:
    """Make a question of the method `name`, which finds where the curve is as `words` say."""

    def extremum(
        fit: bl.Fit,
        *,
        within: _Within = None,
        at: flags.At = None,
        scale: flags.Scale = None,
        level: flags.Level = 0.95,
    ) -> Answer:
        given = keywords.by_name(within, "--within") or {}
        box = {name: keywords.range_of(ends, "--within") for name, ends in given.items()}
        return Answer(getattr(fit, name)(within=box, at=keywords.held_at(at), scale=scale), level)

    extremum.__name__, extremum.__doc__ = name, f"Find where the curve is {words}."
    question()(extremum)


_register_extremum("maximum", "highest")
_register_extremum("minimum", "lowest")


@question(negative=True)
def invert(
    fit: bl.Fit,
    readings: Annotated[list[float], typer.Argument(metavar="Y...", help="New readings.")],
    *,
    sigma: Annotated[
        list[float] | None, typer.Option(help="Their noise sd, or repeat it for each.")
    ] = None,
    weights: Annotated[
        list[float] | None, typer.Option(help="Their weight, or repeat it for each.")
    ] = None,
    replicates: Annotated[
        list[int] | None, typer.Option(help="How many each is the mean of, likewise.")
    ] = None,
    limits: flags.Range = None,
    scale: flags.Scale = None,
    x: flags.X = None,
    at: flags.At = None,
    level: flags.Level = 0.95,
) -> Answer:
    """Find the x behind each new reading."""
    found = fit.invert(
        readings,
        sigma=sigma or None,
        weights=weights or None,
        x=x,
        at=keywords.held_at(at),
        range=keywords.range_of(limits),
        scale=scale,
        replicates=replicates or 1,
    ).labelled(readings)
    return Answer(found, level, own=partial(output.show_inverted, readings, found, level))


@question()
def limits(
    fit: bl.Fit,
    *,
    alpha: _Alpha = 0.05,
    beta: _Beta = 0.05,
    replicates: Annotated[int, typer.Option(help="How many readings a sample will have.")] = 1,
    sigma: flags.Sigma = None,
    weights: flags.Weights = None,
    x: flags.X = None,
    at: flags.At = None,
) -> Answer:
    """Give a calibration's limits of decision, detection and quantification."""
    noise = keywords.noise_given(sigma, weights)
    return Answer(
        fit.limits(alpha, beta, replicates=replicates, x=x, at=keywords.held_at(at), **noise)
    )


@question()
@reads_file
def calibrate(
    fit: bl.Fit,
    file: bl.File,
    *,
    sample: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Of the names that replicates share.")
    ] = None,
    dilution: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Of factors for the answers; or a number.")
    ] = None,
    alpha: _Alpha = 0.05,
    beta: _Beta = 0.05,
    limits: flags.Range = None,
    x: flags.X = None,
    level: flags.Level = 0.95,
) -> Answer:
    """Print as CSV the x behind each sample in a file of readings, with limits and flags."""
    ends = keywords.range_of(limits)
    found = fit.calibrate(
        file,
        sample=sample,
        dilution=keywords.number_or_name(dilution),
        x=x,
        range=ends,
        level=level,
        alpha=alpha,
        beta=beta,
    )
    return Answer(found, is_csv=True)


@question()
def suggest(
    fit: bl.Fit,
    count: _Count,
    *,
    among: Annotated[Path | None, typer.Option(metavar="FILE", help="The possible rows.")] = None,
    goal: Annotated[str | None, typer.Option(help="models, to tell them apart; or curve.")] = None,
) -> Answer:
    """Print as CSV the rows to measure next."""
    return Answer(_counted_from_one(fit.suggest(count, among=among, goal=goal)), is_csv=True)


def _counted_from_one(frame: Any, name: str = "row") -> Any:
    return frame.set_axis((frame.index + 1).rename(name))


@question()
def forecast(
    fit: bl.Fit,
    steps: _Steps,
    *,
    at: flags.At = None,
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
) -> Answer:
    """Print the next readings of a series as CSV, with mean, sd, lower and upper for each."""
    if at and rows:
        raise InputError("Give the other predictors with --at or with --rows, not both.")
    held = rows or keywords.held_at(at)
    Targets(plot=plot).apart_from(list(filter(None, [rows, data])))
    found = fit.forecast(steps, data, at=held, scale=scale, **keywords.noise_given(sigma, weights))
    if plot:
        plots.save(fit, plot, "forecast", steps=steps, at=held, data=data)
    return Answer(found, level, is_csv=True)


@question()
@reads_file
def backtest(
    fit: bl.Fit,
    file: bl.File,
    steps: _Steps,
    *,
    origins: Annotated[int | None, typer.Option(help="How many; 20 if left out.")] = None,
    scale: flags.Scale = None,
    level: flags.Level = 0.95,
) -> Answer:
    """Print as CSV how well a fit's model forecasts the later half of its own file."""
    return Answer(fit.backtest(steps, file, origins=origins, level=level, scale=scale), is_csv=True)


@question()
@reads_file
def derivative(
    fit: bl.Fit,
    file: bl.File,
    x: Annotated[str, typer.Argument(help="The predictor.")],
    *,
    level: flags.Level = 0.95,
) -> Answer:
    """Print as CSV the slope of the curve at each row of a file."""
    found = fit.derivative(file, x)
    return Answer(found.labelled(range(1, len(found) + 1)), level, is_csv=True)


@question()
@reads_file
def components(fit: bl.Fit, file: bl.File, *, level: flags.Level = 0.95) -> Answer:
    """Print as CSV the parts of a learned shape at each row of a file."""
    import pandas as pd

    parts = {
        name: _counted_from_one(each.to_frame(level)) for name, each in fit.components(file).items()
    }
    return Answer(pd.concat(parts, names=["component"]), is_csv=True)


@question(negative=True)
def integral(
    fit: bl.Fit,
    x: Annotated[str, typer.Argument(help="The predictor.")],
    low: Annotated[str, typer.Argument(help="From here,")],
    high: Annotated[str, typer.Argument(help="to here.")],
    *,
    at: flags.At = None,
    scale: flags.Scale = None,
    level: flags.Level = 0.95,
) -> Answer:
    """Give the area under the curve."""
    return Answer(
        fit.integral(x, low, high, at=keywords.held_at(at), scale=scale).labelled(["area"]), level
    )


@question()
@reads_file
def check(fit: bl.Fit, file: bl.File) -> Answer:
    """Print as CSV the notes on a fit, with the checks on the rows that it was fitted to."""
    import pandas as pd

    notes = pd.DataFrame(notes_json(fit.check(file)), columns=["kind", "text"])
    return Answer(notes.set_index("kind"), is_csv=True)


@question()
@reads_file
def loo(
    fit: bl.Fit,
    file: bl.File,
    *,
    rows: Annotated[bool, typer.Option("--rows", help="Print each row's figures as CSV.")] = False,
) -> Answer:
    """Say how well each fitted row is predicted by all the others."""
    found = fit.loo(file)
    return Answer(_counted_from_one(found.rows), is_csv=True) if rows else Answer(found)


@question()
@reads_file
def outliers(fit: bl.Fit, file: bl.File) -> Answer:
    """Print as CSV the probability that each fitted row is an outlier."""
    return Answer(_counted_from_one(fit.outliers(file).to_frame()), is_csv=True)


@question()
def sensitivity(fit: bl.Fit) -> Answer:
    """Show how the models' probabilities depend on the width of the prior."""
    return Answer(fit.sensitivity())


@question()
def draw(
    fit: bl.Fit,
    count: _Count,
    *,
    seed: Annotated[int | None, typer.Option(help="The fit's, if left out.")] = None,
) -> Answer:
    """Print as CSV independent draws of the coefficients."""
    return Answer(_counted_from_one(fit.draw(count, seed), "draw"), is_csv=True)
