"""Each question gives at the shell what it gives in Python, in each form."""

import io
import json
import shlex

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bayeslin as bl
from bayeslin.cli import app
from support import assert_close, readings

TABLE = pd.DataFrame(readings(n=30)).assign(site=np.resize(["=p", "q", "r"], 30))
NEW = pd.DataFrame({"id": ["=a", "b", "=a"], "site": "q", "y": [3.0, 3.5, 3.2]})
FORMULA = "y ~ poly(x, 1:2) + site"


def run(line, code=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("rows.csv", index=False)
    NEW.to_csv("new.csv", index=False)
    (found := bl.fit(FORMULA, "rows.csv")).save("fit.json")
    return found


QUESTIONS = {
    "means site --pairs --at x=1": lambda f: f.means("site", at={"x": 1}).pairs(),
    "means x --by site --at x=0 --at x=1": lambda f: f.means("x", by="site", at={"x": [0, 1]}),
    "derive -Intercept/x site[q]": lambda f: f.derive(["-Intercept/x", "site[q]"]),
    "root --value 4 --range -1:1": lambda f: f.root(value=4, range=(-1, 1)),
    "maximum --within x=0:2 --at site=q": lambda f: f.maximum(within=(0, 2), at={"site": "q"}),
    "minimum": lambda f: f.minimum(),
    "invert 3 --replicates 4 --at site=q --range -2:1": lambda f: f.invert(
        3, replicates=4, at={"site": "q"}, range=(-2, 1)
    ),
    "integral x -1 2 --at site=q": lambda f: f.integral("x", -1, 2, at={"site": "q"}),
    "derivative rows.csv x": lambda f: f.derivative(TABLE, "x"),
    "calibrate new.csv --sample id --range -2:1": lambda f: f.calibrate(
        NEW, sample="id", range=(-2, 1)
    ),
    "limits --at site=q --alpha 0.4": lambda f: pd.DataFrame([f.limits(0.4, at={"site": "q"})]),
    "derive Intercept / x": lambda f: f.derive("Intercept/x"),
    "probability x > 1.5": lambda f: pd.DataFrame({"probability": [f.probability("x > 1.5")]}),
    "suggest 3": lambda f: f.suggest(3),
    "draw 4 --seed 2": lambda f: f.draw(4, 2),
    "loo rows.csv": lambda f: f.loo().models,
    "loo rows.csv --rows": lambda f: f.loo().rows,
    "outliers rows.csv": lambda f: f.outliers().to_frame(),
    "sensitivity": lambda f: f.sensitivity(),
}


@pytest.mark.parametrize("words", QUESTIONS)
def test_a_question_has_the_librarys_numbers(fit, words):
    name, _, rest = words.partition(" ")
    answer, line = QUESTIONS[words](fit), f"{name} fit.json {rest}"
    expected = (answer.to_frame() if isinstance(answer, bl.Estimate) else answer).select_dtypes(
        float
    )
    found = pd.read_csv(io.StringIO(run(f"{line} --csv").stdout))
    np.testing.assert_allclose(found[expected.columns], expected, rtol=1e-6)
    rows = json.loads(run(f"{line} --json").stdout)
    rows = pd.DataFrame(rows["readings" if name == "invert" else "rows"])
    np.testing.assert_allclose(
        rows[expected.columns].astype(float), expected.where(np.isfinite(expected)), rtol=1e-6
    )
    asked = json.loads(run(f"show fit.json --ask {shlex.quote(words)} --json").stdout)["answers"]
    assert pd.DataFrame(asked[0]["rows"])[expected.columns].equals(rows[expected.columns])
    assert words in run(f"show fit.json --ask {shlex.quote(words)}").stdout


def test_labels_stay_text_in_a_spreadsheet(fit):
    assert "\n'=a,2," in run("calibrate fit.json new.csv --sample id").stdout
    assert "\n'=p," in run("means fit.json site --csv").stdout


def test_a_report_has_its_title_its_file_the_rows_left_out_and_the_answers(fit, tmp_path):
    run(
        f"fit rows.csv '{FORMULA}' --where 'count > 1' --report r.html --title 'Run <3>' "
        "--ask 'Samples & <b>: calibrate new.csv --sample id' --ask 'maximum --level 0.9'"
    )
    page, left = (tmp_path / "r.html").read_text(), (TABLE["count"] == 1).sum()
    assert "<h1>Run &lt;3&gt;</h1>" in page
    assert f"{30 - left} rows of rows.csv, with {left} left out" in page
    assert "<h2>Samples &amp; &lt;b&gt;</h2>" in page
    assert '<th scope="row">=a</th><td>2</td>' in page
    assert '<th scope="col">5%</th>' in page
    assert "Probability of a maximum inside the limits" in page


def test_priors_are_given_by_name(fit):
    found = json.loads(
        run("fit rows.csv 'y ~ x + z' --prior-sd x=0.1 --prior-mean x=2 --json").stdout
    )
    expected = bl.fit("y ~ x + z", TABLE, prior=bl.Normal({"x": 2}, sd={"x": 0.1}))
    assert_close([row["mean"] for row in found["coefficients"]], expected.coefficients["mean"])


def test_any_picture_is_drawn(fit, tmp_path):
    run("plot fit.json r.svg --kind residuals --data rows.csv")
    assert "residual" in (tmp_path / "r.svg").read_text().lower()
    assert "n is 0" in run("plot fit.json m.svg --kind models --option n=0", 2).stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("means fit.json x", "--at x=..."),
        ("maximum fit.json --within x=3:1", "in --within, or hold it with --at."),
        ("fit rows.csv 'y ~ x' --where 'x > 99'", "--where"),
        ("fit rows.csv 'y ~ x' --discount 0.9", "Add --prior-sd or --prior flat."),
        ("fit rows.csv 'y ~ s(x)'", "smooth(x)"),
        ("fit rows.csv 'y ~ x' --cluster site", "--noise 'robust(cluster=firm)'"),
        ("fit rows.csv 'y ~ x' --family binomial", "no logistic or Poisson"),
        ("fit rows.csv 'y ~ x' --title T", "--title goes with --report"),
        ("fit rows.csv 'y ~ x' --prior-sd 1 --prior-sd x=2", "once for all"),
        ("show fit.json --ask 'mean site'", "means"),
        ("show fit.json --report r.html --label X1=Dose", "no column 'X1'"),
        ("means fit.json x --at x=0,1,2", "repeat the flag"),
        ("show fit.json --ask 'means site --wrong'", "--wrong"),
        ("show fit.json --ask 'calibrate new.csv' --report new.csv", "would be overwritten"),
    ],
)
def test_mistakes_are_worded_for_the_shell(fit, line, words):
    assert words in run(line, 2).stderr


def test_a_censored_reading_is_not_passed_off_as_missing(fit, tmp_path):
    (tmp_path / "low.csv").write_text("x,y\n1,<2.5\n2,3.1\n3,4.2\n4,4.9\n5,6.1\n")
    assert "censored" in run("fit low.csv y~x", 2).stderr
