"""Terminal tables and notebook fragments say what the plain text says, and obey no label."""

import io
import subprocess
import sys

import pytest
from rich.console import Console

import bayeslin as bl
from bayeslin.display import tables, terminal
from support import LINE, readings

LABELS = ["[bold]a[/x]", ":smile:", "\x1b[2Jb", "<script>c</script>"]


@pytest.fixture(scope="module")
def labelled():
    return bl.fit("y ~ 0 + site", readings(n=16) | {"site": LABELS * 4})


def rendered(fit, width=100):
    terminal.render(fit, Console(file=(file := io.StringIO()), width=width))
    return file.getvalue()


def test_labels_are_neither_markup_nor_control_codes(labelled):
    words = rendered(labelled)
    assert "\x1b" not in words
    assert all(label in words for label in ("[bold]a[/x]", ":smile:", r"\x1b[2Jb"))


@pytest.mark.parametrize("width", [30, 60, 100])
def test_long_formulas_cut_no_number(width):
    data, name = readings(), "a_very_long_name_" * 8
    fit = bl.fit(f"y ~ poly({name}, 0:2)", data | {name: data["x"]})
    words = rendered(fit, width)
    cells = [cell for table in tables.of_fit(fit) for row in table.rows for cell in row[1:]]
    assert set(cells) <= set(words.split())
    assert "…" not in words


def test_a_terminal_gets_tables(monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setattr(sys, "stdout", screen)
    terminal.show(bl.fit("y ~ x", LINE))
    assert "───" in screen.getvalue()


def test_a_pipe_gets_plain_text_without_rich():
    code = (
        "import sys, bayeslin; from bayeslin.display.terminal import show;"
        "show(bayeslin.fit('y ~ x', {'x': [1, 2, 4, 5], 'y': [1, 3, 4, 7]}));"
        "assert not {'rich', 'matplotlib', 'xarray'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == f"{bl.fit('y ~ x', {'x': [1, 2, 4, 5], 'y': [1, 3, 4, 7]})}\n"


def test_notebooks_get_escaped_tables(labelled):
    assert "site[&lt;script&gt;c&lt;/script&gt;]" in labelled._repr_html_()
    for result in (labelled, labelled.predict({"site": LABELS}), labelled.loo()):
        assert "<table>" in result._repr_html_()
        assert "<script" not in result._repr_html_()


def test_too_few_rows_still_display():
    fit = bl.fit("y ~ x", {"x": [1.0], "y": [2.0]})
    assert fit.notes[0].text.split()[0] in rendered(fit)
    assert "Note" in fit._repr_html_()
