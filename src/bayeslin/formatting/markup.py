"""Pieces of HTML. Every word passes through `escaped`, so a user's label is never markup."""

import html
from collections.abc import Iterable

from bayeslin.formatting.tables import Table
from bayeslin.formatting.text import printable


def escaped(words: str) -> str:
    """Text that is safe between tags and inside a quoted attribute."""
    return html.escape(printable(words))


def element(tag: str, words: str) -> str:
    """An element that holds only text."""
    return f"<{tag}>{escaped(words)}</{tag}>"


def table(content: Table, name_style: str = "") -> str:
    """A table whose first column heads the rows, with an inline style for that column."""
    look = f' style="{name_style}"' if name_style else ""
    head = "".join(f'<th scope="col">{escaped(each)}</th>' for each in content.headings)
    body = "\n".join(
        f'<tr><th scope="row"{look}>{escaped(name)}</th>'
        f"{''.join(element('td', cell) for cell in cells)}</tr>"
        for name, *cells in content.rows
    )
    more = element("p", f"… and {content.more:,} more") if content.more else ""
    return f"<table><thead><tr>{head}</tr></thead>\n<tbody>{body}</tbody></table>{more}"


def labelled(lines: Iterable[tuple[str, str]]) -> str:
    """A paragraph for each statement, led by its label."""
    return "\n".join(f"<p>{element('b', f'{name}:')} {escaped(words)}</p>" for name, words in lines)


def title(words: str) -> str:
    """A line in bold, or nothing."""
    return f"<p>{element('b', words)}</p>" if words else ""


def titled(content: Table) -> str:
    """A table under its title."""
    return title(content.title) + table(content, "text-align: left")


def fragment(*pieces: str) -> str:
    """Pieces for a notebook, in which MathJax will not take a label's $ for mathematics."""
    return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(pieces) + "\n</div>"
