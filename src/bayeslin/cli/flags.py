"""The arguments and flags that commands take, with their help."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(panel: str, words: str, *names: str, metavar: str | None = None) -> Any:
    """A flag under a heading of the help."""
    return typer.Option(
        *names, help=words, metavar=metavar, rich_help_panel=panel, show_default=False
    )


Text = str | None
Model = Annotated[Path, typer.Argument(help="A file written by --save.", show_default=False)]
Formulas = Annotated[
    list[str],
    typer.Argument(
        metavar="FORMULA...",
        help='Such as "y ~ poly(x, 0:5)". Several are compared.',
        show_default=False,
    ),
]

Sigma = Annotated[
    Text, option("Noise", "The known noise sd: a number, a column or an expression.", metavar="SD")
]
Weights = Annotated[
    Text, option("Noise", "Relative precisions: a column, or as in 1/x^2.", metavar="COLUMN")
]
Counts = Annotated[
    Text, option("Noise", "A column of how many rows each stands for.", metavar="COLUMN")
]
Noise = Annotated[
    list[str] | None,
    option(
        "Noise",
        "normal, student, student=DF, scatter, power, 'spread(TERMS)', ar1, 'ar1(time=T, by=G)', "
        "robust, 'robust(cluster=G)' or auto. Join them with +, or repeat it to compare.",
        metavar="NAME",
    ),
]
XSigma = Annotated[
    list[str] | None, option("Noise", "A predictor's own sd: a column or a number.", metavar="X=SD")
]
XRatio = Annotated[
    list[str] | None,
    option("Noise", "Or its ratio to the response's, as in x=1.", metavar="X=RATIO"),
]
Discount = Annotated[
    float | None, option("Noise", "The share of the past kept at each row, as in 0.99.")
]
PriorName = Annotated[
    Text,
    option(
        "Prior",
        "flat, normal, zellner-siow (=SCALE), hyper-g (=A), zellner=G, ridge or ard.",
        metavar="NAME",
    ),
]
PriorSd = Annotated[
    list[str] | None,
    option("Prior", "The sd of a normal prior: for all, or by name as in x=2.", metavar="SD"),
]
PriorMean = Annotated[
    list[str] | None, option("Prior", "Its mean, likewise; 0 if left out.", metavar="MEAN")
]
ModelPrior = Annotated[
    Text, option("Prior", "Over maybe() terms: beta-binomial or uniform.", metavar="NAME")
]
Bounds = Annotated[
    list[str] | None,
    option(
        "Prior",
        "Limits on a coefficient, as in x=0: or x=0:1.",
        "--bounds",
        metavar="NAME=LOW:HIGH",
    ),
]
Search = Annotated[
    str, option("Prior", "Of maybe() terms: auto, exact or stochastic.", metavar="HOW")
]
Seed = Annotated[int, option("Prior", "Of anything random.")]
By = Annotated[
    list[str] | None, option("Data", "Fit each group of this column apart.", metavar="COLUMN")
]
Where = Annotated[Text, option("Data", 'The rows to use, as in "x > 0".', metavar="CONDITION")]
Data = Annotated[Path | None, option("Data", "The rows that were fitted.", metavar="FILE")]
Scheduler = Annotated[
    Text, option("Data", "Read on the workers of this Dask scheduler.", metavar="ADDRESS")
]
Save = Annotated[Path | None, option("Output", "Save the fit as this JSON file.", metavar="FILE")]
Plot = Annotated[Path | None, option("Output", "Save a picture of the fit.", metavar="PNG")]
Report = Annotated[Path | None, option("Output", "Save a page that says it all.", metavar="HTML")]
Title = Annotated[Text, option("Output", "The report's title.", metavar="TEXT")]
Label = Annotated[
    list[str] | None, option("Output", "A column's words on an axis.", metavar="COLUMN=TEXT")
]
Ask = Annotated[
    list[str] | None,
    option("Output", 'A command to answer too, as in "means dose --pairs".', metavar="QUESTION"),
]
X = Annotated[Text, typer.Option(help="Which predictor, if there are several.")]
At = Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Hold another predictor.")]
Range = Annotated[
    Text, typer.Option("--range", metavar="LOW:HIGH", help="Limits that x is within.")
]
Json = Annotated[bool, option("Output", "Print JSON in place of tables.", "--json")]
Level = Annotated[
    float, option("Output", "The probability within each interval; 0.95 if left out.")
]
Scale = Annotated[
    Text, option("Output", "Under log(y) and the like: response (y) or model.", metavar="WHICH")
]
