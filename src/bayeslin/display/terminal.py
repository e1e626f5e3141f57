"""A fit in Rich tables, for a person at a terminal."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from bayeslin.display import statements, tables, text
from bayeslin.formatting.tables import Table as Cells
from bayeslin.formatting.text import printable
from bayeslin.results.note import Note

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.text import Text

    from bayeslin.results.fit import Results

_WIDEST = 110  # longer lines of prose are hard to read
_NARROWEST_NAMES = 16


def show(fit: Results, wording: Callable[[Note], str] = str) -> None:
    """Print a fit: in tables to a terminal, and as plain text, without Rich, to anything else."""
    if not (sys.stdout and sys.stdout.isatty()):
        print(text.fit(fit, wording))
        return
    from rich.console import Console

    console = Console()
    console.width = min(console.width, _WIDEST)
    render(fit, console, wording)


def render(fit: Results, console: Console, wording: Callable[[Note], str] = str) -> None:
    """Write what the plain text says to a Rich console."""
    contents = tables.if_solved(fit)
    console.print(_literal(statements.heading(fit), "bold"))
    for content in contents:
        console.print()
        console.print(_literal(content.title, "bold"))
        console.print(_table(content, console.width), crop=False)
        if content.more:
            console.print(_literal(f"... and {content.more:,} more", "dim"))
    for label, words in statements.equation(fit) if contents else ():
        console.print()
        console.print(_literal(label, "bold"))
        # Left for the terminal to wrap, so that it is copied as one line.
        console.print(_literal(words), soft_wrap=True)
    notes = [("Note", wording(note)) for note in fit.notes]
    for lines, style in ((statements.facts(fit, contents), "bold"), (notes, "bold yellow")):
        if lines:
            console.print()
            console.print(_labelled(lines, style))


def _literal(words: str, style: str = "") -> Text:
    """Words as a Text, since Rich would read markup and emoji codes in a str."""
    from rich.text import Text

    return Text(printable(words).replace("\n", "\\n"), style, overflow="fold")


def _table(content: Cells, width: int) -> RenderableType:
    """Names fold into the room that the numbers leave, since a number must never be cut."""
    from rich import box
    from rich.table import Table

    rows = [[_literal(cell) for cell in row] for row in (content.headings, *content.rows)]
    names, *numbers = (max(cell.cell_len for cell in column) for column in zip(*rows, strict=True))
    taken = sum(numbers) + 2 * len(numbers)
    names = min(names, max(width - taken, _NARROWEST_NAMES))
    table = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        padding=(0, 1, 0, 0),
        pad_edge=False,
        header_style="cyan",
        border_style="dim",
        width=names + taken,
    )
    table.add_column(rows[0][0], width=names, overflow="fold")
    for heading, size in zip(rows[0][1:], numbers, strict=True):
        table.add_column(heading, justify="right", width=size, no_wrap=True)
    for row in rows[1:]:
        table.add_row(*row)
    return table


def _labelled(lines: list[tuple[str, str]], style: str) -> RenderableType:
    from rich.table import Table

    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for label, words in lines:
        grid.add_row(_literal(label, style), _literal(words))
    return grid
