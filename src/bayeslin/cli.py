"""The `bayeslin` command."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import bayeslin as bl
from bayeslin.errors import InputError, unknown
from bayeslin.inference.priors import PRIORS, Prior

app = typer.Typer(help=bl.__doc__, add_completion=False, no_args_is_help=True)

# The ten readings of Bishop, Pattern Recognition and Machine Learning (2006), figure 1.2.
_BISHOP = (
    0.349486, 0.830839, 1.007332, 0.971507, 0.133066,
    0.166823, -0.848307, -0.445686, -0.563567, 0.261502,
)  # fmt: skip


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None


def _prior(name: str | None, sd: float | None) -> Prior | None:
    if sd is not None and name not in (None, "normal"):
        raise InputError(f"--prior-sd belongs to the normal prior, not to {name}. Leave one out.")
    if sd is not None:
        return bl.Normal(sd=sd)
    if name is None:
        return None
    name, _, value = name.partition("=")
    if name not in PRIORS:
        raise InputError(unknown("prior", name, PRIORS))
    if name == "normal":
        raise InputError("The normal prior needs its width. Add --prior-sd.")
    try:
        return PRIORS[name](*([float(value)] if value else []))
    except (TypeError, ValueError):
        raise InputError(
            "Write zellner=G, zellner-siow=SCALE or hyper-g=A, with a valid number."
        ) from None


def _number_or_name(given: str | None) -> float | str | None:
    try:
        return None if given is None else float(given)
    except ValueError:
        return given


def _records(table: dict[str, Any]) -> list[dict[str, Any]]:
    def strict(cell: Any) -> Any:
        return None if isinstance(cell, float) and not math.isfinite(cell) else cell

    return [
        dict(zip(table, map(strict, row), strict=True)) for row in zip(*table.values(), strict=True)
    ]


def _show(result: bl.Fit, as_json: bool, plot: Path | None) -> None:
    tables = result.tables()
    if plot:
        result.plot().figure.savefig(plot, dpi=150)
    if as_json:
        notes = [{"kind": note.kind, "text": note.text} for note in result.notes]
        records = {title: _records(table) for title, table in tables.items()}
        typer.echo(json.dumps({"rows_used": result.rows_used, **records, "notes": notes}, indent=2))
    else:
        typer.echo(result)


@app.command()
def fit(
    file: Annotated[Path, typer.Argument(help="A CSV file.")],
    formula: Annotated[list[str], typer.Argument(help='Such as "y ~ poly(x, 0:5)".')],
    *,
    sigma: Annotated[str | None, typer.Option(help="The noise sd: a number or a column.")] = None,
    weights: Annotated[str | None, typer.Option(help="A column of relative precisions.")] = None,
    prior: Annotated[str | None, typer.Option(help=", ".join(PRIORS))] = None,
    prior_sd: Annotated[float | None, typer.Option(help="The sd of a normal prior.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Save a picture of the fit here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Fit a formula to a file, or compare several."""
    with _plain_errors():
        options: dict[str, Any] = {
            "sigma": _number_or_name(sigma),
            "prior": _prior(prior, prior_sd),
        }
        _show(bl.fit(formula, file, weights=weights, **options), as_json, plot)


@app.command()
def demo() -> None:
    """Find which polynomial degree Bishop's ten points support."""
    data = {"x": [round(i / 9, 6) for i in range(10)], "t": _BISHOP}
    _show(bl.fit("t ~ poly(x, 0:9)", data, sigma=0.3, prior=bl.Normal(sd=20)), False, None)


def main() -> None:
    """Run the command."""
    app()
