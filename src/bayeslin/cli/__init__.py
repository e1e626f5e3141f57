"""The `bayeslin` command."""

from bayeslin.cli.app import app
from bayeslin.cli.commands import main

__all__ = ["app", "main"]
