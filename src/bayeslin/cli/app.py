"""The program, and how a command joins it."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

import typer
from typer.core import TyperCommand

import bayeslin as bl
from bayeslin.cli.mistakes import explained
from bayeslin.errors import InputError
from bayeslin.habits import OPTIONS_ELSEWHERE

_EXAMPLES = """\b
Examples:
  bayeslin demo
  bayeslin columns run.csv
  bayeslin fit run.csv "signal ~ poly(dose, 0:4)" --report run.html --save run.json
  bayeslin predict run.json new.csv
  bayeslin invert run.json 0.42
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
                discard_output()
            except (InputError, OSError) as error:
                with suppress(OSError):
                    typer.echo(explained(error), err=True)
                try:
                    sys.stdout.flush()
                except OSError:
                    discard_output()
                raise typer.Exit(2) from None

        return app.command(**settings)(run)

    return register


def discard_output() -> None:
    """Drop unwritten output, which Python would retry on the way out, changing the exit code."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class KnowingHabits(TyperCommand):
    """A command that answers a flag from another package with our own spelling."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Fail on such a flag before anything else."""
        own = {name for parameter in self.params for name in parameter.opts}
        for flag in (word.partition("=")[0] for word in args if word.startswith("--")):
            if flag not in own and (advice := OPTIONS_ELSEWHERE.get(flag[2:].replace("-", "_"))):
                typer.echo(explained(InputError(f"There is no {flag}. {advice}")), err=True)
                raise typer.Exit(2)
        return super().parse_args(ctx, args)
