"""The examples in the README and the manual run, and print what the pages show.

Each page runs from top to bottom, in its own namespace and a folder with only `examples/data`.

- A `python` block is run. What it prints is the `text` block straight after it, or nothing.
- In a `console` block, `$ cat NAME` makes that file from the lines below it, and `$ bayeslin ...`
  must succeed and print the lines below it, if there are any.
- A picture `images/NAME` must be saved as NAME by the page's own code. Its pixels are not compared,
  since they vary with fonts and with Matplotlib's version.

Run this file as a script to rewrite the shown outputs and pictures, and then read the diff.
"""

import contextlib
import inspect
import io
import re
import runpy
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import matplotlib
import pytest
import typer
from matplotlib import pyplot
from PIL import Image
from typer.testing import CliRunner

import bayeslin as bl
from bayeslin.cli.commands import app
from bayeslin.display.plots import KINDS
from bayeslin.model.terms import BASES

matplotlib.use("Agg")

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", *sorted(str(p.relative_to(ROOT)) for p in ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```\n(?:\n```text\n.*?^```\n)?", re.M | re.S)
PICTURE = re.compile(r"\]\([^)]*images/([^)]+)\)")
IMAGES = ROOT / "docs" / "images"


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def trimmed(output):
    return "".join(line.rstrip() + "\n" for line in output.rstrip().splitlines())


def run_python(code, namespace):
    Path("example.py").write_text(code, encoding="utf-8")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        namespace.update(runpy.run_path("example.py", namespace))
    pyplot.close("all")
    output = trimmed(printed.getvalue())
    return f"```python\n{code}```\n" + (f"\n```text\n{output}```\n" if output else "")


def run_console(session):
    lines = []
    for step in re.split(r"^\$ ", session, flags=re.M)[1:]:
        command, _, shown = step.partition("\n")
        program, *arguments = shlex.split(command)
        if program == "cat":
            Path(*arguments).write_text(shown, encoding="utf-8")
        else:
            assert program == "bayeslin", command
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert result.exit_code == 0, result.output
            shown = shown and trimmed(result.stdout)
        lines.append(f"$ {command}\n{shown}")
    return f"```console\n{''.join(lines)}```\n"


def run_page(text):
    """The page with its real outputs, and the bytes of each picture that it shows, by name."""
    namespace = {}

    def run(block):
        return run_python(block[2], namespace) if block[1] == "python" else run_console(block[2])

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "examples" / "data", "examples/data")
        text = BLOCK.sub(run, text)
        return text, {name: Path(name).read_bytes() for name in PICTURE.findall(text)}


def store_picture(name, content):
    # A palette makes the file much smaller.
    picture = Image.open(io.BytesIO(content)).convert("RGB")
    picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(IMAGES / name, optimize=True)


@pytest.mark.parametrize("page", PAGES)
def test_examples_print_what_the_page_shows(page):
    text, _ = run_page(read(page))
    assert text == read(page)


def test_stored_pictures_are_those_shown_and_are_small():
    sizes = {path.name: path.stat().st_size for path in IMAGES.glob("*.png")}
    assert set(sizes) == {name for page in PAGES for name in PICTURE.findall(read(page))}
    assert max(sizes.values()) < 50_000, sizes


def test_readme_links_lead_to_files():
    for target in re.findall(r"\]\(([^)#]+)", read("README.md")):
        assert (ROOT / target).exists(), target


def test_references_name_everything():
    members = [name for name, _ in inspect.getmembers(bl.Fit) if not name.startswith("_")]
    commands = typer.main.get_command(app).commands
    flags = [f for c in commands.values() for p in c.params for f in p.opts if f.startswith("--")]
    for page, names in {
        "api": [*bl.__all__, *members],
        "plots": KINDS,
        "command": [*commands, *flags],
        "formulas": filter(str.isidentifier, BASES),
    }.items():
        text = read(f"docs/reference/{page}.md")
        assert not [name for name in names if not re.search(rf"`(bl\.)?{name}\b", text)]


if __name__ == "__main__":
    for page in sys.argv[1:] or PAGES:
        text, pictures = run_page(read(page))
        (ROOT / page).write_text(text, encoding="utf-8")
        for name, content in pictures.items():
            store_picture(name, content)
