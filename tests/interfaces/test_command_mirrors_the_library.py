"""The command gives what `bl.fit` gives."""

import json

import pandas as pd
import pytest
from typer.testing import CliRunner

import bayeslin as bl
from bayeslin.cli import app
from support import assert_close, readings

TABLE = readings()
DEGREES = "y ~ poly(x, 0:3)"


def run(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)


def run_json(*arguments):
    result = run("fit", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout, parse_constant=lambda text: pytest.fail(f"{text} is not JSON"))


def write(table, folder):
    pd.DataFrame(table).to_csv(folder / "readings.csv", index=False)
    return folder / "readings.csv"


@pytest.fixture
def path(tmp_path):
    return write(TABLE, tmp_path)


@pytest.mark.parametrize(
    ("formula", "flags", "options"),
    [
        (DEGREES, [], {}),
        (DEGREES, ["--sigma", 0.7], {"sigma": 0.7}),
        (DEGREES, ["--sigma", "error"], {"sigma": "error"}),
        (DEGREES, ["--weights", "weight"], {"weights": "weight"}),
        (DEGREES, ["--sigma", 0.7, "--prior-sd", 20], {"sigma": 0.7, "prior": bl.Normal(sd=20)}),
        (DEGREES, ["--prior", "zellner-siow"], {"prior": bl.ZellnerSiow()}),
        (DEGREES, ["--prior", "hyper-g"], {"prior": bl.HyperG()}),
        ("y ~ x + z", ["--prior", "flat"], {"prior": bl.Flat()}),
    ],
)
def test_json_holds_the_librarys_numbers(path, formula, flags, options):
    output, fit = run_json(path, formula, *flags), bl.fit(formula, TABLE, **options)
    assert set(output) == {
        "rows_used",
        "models",
        "effects",
        "coefficients",
        "goodness",
        "accuracy",
        "notes",
    }
    assert output["accuracy"]["method"] == fit.accuracy.method
    assert output["rows_used"] == 14
    models = pd.DataFrame(output["models"]).set_index("formula")
    coefficients = pd.DataFrame(output["coefficients"]).set_index("name")
    for actual, expected in [
        (models, fit.models.set_index("formula")),
        (coefficients, fit.coefficients),
        (pd.DataFrame(output["effects"]).set_index("name"), fit.effects),
    ]:
        assert list(actual.index) == list(expected.index)
        assert_close(actual[expected.columns], expected, scale=1)


def test_json_stays_valid_where_a_number_does_not_exist(tmp_path):
    exact = TABLE | {"y": 1 + 2 * TABLE["x"]}
    output = run_json(write(exact, tmp_path), DEGREES)
    assert output["models"][-1]["log_bayes_factor"] is None
    assert output["notes"]
    output = run_json(write({"x": [0, 1, 2], "y": [1, 3, 2]}, tmp_path), "y ~ x")
    assert output["coefficients"][0]["sd"] is None


def test_the_printout_holds_rows_models_coefficients_prior_and_notes(tmp_path):
    path = write(TABLE | {"y": [None, *TABLE["y"][1:]]}, tmp_path)
    fit, result = bl.fit(DEGREES, path), run("fit", path, DEGREES)
    assert result.exit_code == 0
    for text in (str(fit), result.stdout):
        flowed = " ".join(text.split())
        for part in ("13", "poly(x, 2)", "Intercept", "x^2", fit.notes[0].text):
            assert part in flowed
        assert "prior" in flowed.lower()


def test_plot_writes_a_png(path, tmp_path):
    assert run("fit", path, DEGREES, "--plot", tmp_path / "fit.png").exit_code == 0
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_the_demo_shows_that_the_cubic_wins():
    result = run("demo")
    assert result.exit_code == 0
    lines = result.stdout.splitlines()
    assert any("poly(x, 3)" in line and ("0.43" in line or "43." in line) for line in lines)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["y ~ doze"], "doze"),
        (["y ~ x", "--sigma", "uncertainty"], "uncertainty"),
        (["y ~ x", "--prior", "lasso"], "lasso"),
    ],
)
def test_a_mistake_gives_a_message_and_a_failing_status(path, arguments, named):
    result = run("fit", path, *arguments)
    assert result.exit_code != 0
    assert named in result.output


def test_a_missing_file_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run("fit", "absent.csv", "y ~ x")
    assert result.exit_code != 0
    assert "absent.csv" in result.output
