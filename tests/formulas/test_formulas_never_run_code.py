"""Formula text is data: what is not in the language, or is too large, is an ordinary error."""

import ast
import time
from pathlib import Path

import pytest

import bayeslin as bl
from support import readings


@pytest.mark.parametrize(
    "term",
    ["__import__('os')", "I(__import__('os').getcwd())", "eval('x')", "x.__class__",
     "I(lambda: 1)", "{x + 1}", "I([v for v in x])", "`__import__('os')`", "x; import os"],
)  # fmt: skip
def test_python_is_an_ordinary_error(term):
    for formula in (f"y ~ {term}", f"{term} ~ x"):
        with pytest.raises(bl.InputError):
            bl.fit(formula, readings())


def test_the_package_never_names_an_evaluator():
    for file in Path(bl.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            assert getattr(node, "id", "") not in {"eval", "exec", "compile", "__import__"}, file
            assert getattr(node, "attr", "") != "eval", file


TOO_LARGE = {
    "length": ("y ~ x" + " + x" * 25_000, "100,000"),
    "nesting": ("y ~ " + "sin(" * 41 + "x" + ")" * 41, "40"),
    "deep signs": ("y ~ I(" + "-" * 5_000 + "x)", "40"),
    "columns of a product": ("y ~ rbf(x, 400):rbf(z, 400)", "100,000"),
    "columns of a polynomial": ("y ~ poly(x, z, error, weight, count, 50)", "100,000"),
    "candidates": ("y ~ poly(x, 0:20) + poly(z, 0:20) + poly(error, 0:20)", "5,000"),
    "listed candidates": (["y ~ x"] * 5_001, "5,000"),
    "degree": ("y ~ poly(x, 51)", "50"),
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_formulas_past_a_limit_are_refused_at_once(case):
    formula, limit = TOO_LARGE[case]
    start = time.process_time()
    with pytest.raises(bl.InputError, match=limit):
        bl.fit(formula, readings())
    assert time.process_time() - start < 1


def test_formulas_within_the_limits_are_accepted():
    for formula in ("y ~ " + "I(" * 35 + "x" + ")" * 35, "y ~ x".ljust(100_000)):
        assert bl.fit(formula, readings()).models["size"].item() == 2


def test_a_syntax_error_shows_a_caret_under_the_place():
    with pytest.raises(bl.InputError) as caught:
        bl.fit("y ~ x + $z", readings())
    lines = str(caught.value).splitlines()
    row = [line.strip() for line in lines].index("^")
    assert lines[row - 1][lines[row].index("^")] == "$"


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("y ~ log(wieght)", "Did you mean 'weight'"),
        ("y ~ splin(x, 5)", "Did you mean 'spline'"),
        ("y ~ (x + z)^2", "interactions"),
        ("y ~ spline(x, 5, range=(2, 1))", "low < high"),
        ("y ~ poly(x, 3:1)", "low to high"),
        ("y ~ fourier(x, 0, 2)", "period"),
    ],
)
def test_mistakes_come_with_advice(formula, advice):
    with pytest.raises(bl.InputError, match=advice):
        bl.fit(formula, readings())
