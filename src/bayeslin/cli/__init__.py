"""The `bayeslin` command."""

from bayeslin.cli.commands import app, main

__all__ = ["app", "main"]
