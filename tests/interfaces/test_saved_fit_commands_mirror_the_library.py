"""The commands on saved fits and on groups give what the library gives."""

import io
import json

import pandas as pd
import pytest
from typer.testing import CliRunner

import bayeslin as bl
from bayeslin.cli import app
from streaming import assert_agree, drifting
from support import assert_close

ROWS = drifting()
FORMULA = "y ~ poly(x, 1:2) + site"
FIGURES = ["mean", "sd", "lower", "upper"]


def run(*arguments, code=0):
    result = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stderr if code else result.stdout


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in {"all": ROWS, "first": ROWS[:1], "rest": ROWS[1:]}.items():
        rows.to_csv(f"{name}.csv", index=False)
    bl.fit(FORMULA, ROWS).save("all.json")
    return tmp_path


def test_show_prints_what_was_saved():
    printed = json.loads(run("fit", "all.csv", FORMULA, "--save", "fit.json", "--json"))
    shown = json.loads(run("show", "fit.json", "--json"))
    assert (shown["models"], shown["coefficients"]) == (printed["models"], printed["coefficients"])
    assert "site[South]" in run("show", "fit.json")


@pytest.mark.parametrize("curve", [False, True])
def test_predict_adds_four_columns_to_every_row(folder, curve):
    text = "id,site,x\n007,East,0.50\n008,North,\n009,South,2\n"
    (folder / "new.csv").write_text(text)
    printed = run("predict", "all.json", "new.csv", "--level", "0.8", *["--curve"] * curve)
    assert [line.rsplit(",", 4)[0] for line in printed.splitlines()] == text.splitlines()
    fit, table = bl.load("all.json"), pd.read_csv(io.StringIO(printed))
    estimate = (fit.curve if curve else fit.predict)(table.dropna())
    assert_close(table[FIGURES].dropna().T, [estimate.mean, estimate.sd, *estimate.interval(0.8)])
    assert table.loc[1, FIGURES].isna().all()


def test_predict_reads_parquet_in_batches(monkeypatch):
    monkeypatch.setattr("bayeslin.data.arrow.BATCH_BYTES", 512)
    ROWS.to_parquet("all.parquet")
    table = pd.read_csv(io.StringIO(run("predict", "all.json", "all.parquet")))
    assert_close(table[FIGURES], bl.load("all.json").predict(ROWS).to_frame()[FIGURES])
    assert_close(table[["x", "unix"]], ROWS[["x", "unix"]], 0, 1e-14)
    assert list(pd.to_datetime(table.day)) == list(ROWS.day)


def test_invert_takes_negative_readings():
    fit = bl.fit("y ~ x", ROWS.assign(y=ROWS.y - 9 * ROWS.x))
    fit.save("line.json")
    found = pd.DataFrame(json.loads(run("invert", "line.json", "-1.5", "2", "--json"))["readings"])
    assert_close(found[FIGURES], fit.invert([-1.5, 2]).to_frame()[FIGURES])
    assert "-1.5" in run("invert", "line.json", "-1.5")


def test_update_and_merge_start_from_one_row():
    for name in ("first", "rest"):
        run("fit", f"{name}.csv", FORMULA, "--save", f"{name}.json")
    run("merge", "first.json", "rest.json", "--save", "merged.json")
    run("update", "first.json", "rest.csv", "--save", "other.json")
    assert bl.load("first.json").rows_used == 1
    run("update", "first.json", "rest.csv")
    for name in ("merged", "other", "first"):
        assert_agree(bl.load(f"{name}.json"), bl.load("all.json"))


def test_by_reports_every_group():
    pd.concat([ROWS, ROWS[:1].assign(site="West")]).to_csv("sites.csv", index=False)
    *good, bad = json.loads(run("fit", "sites.csv", "y ~ x", "--by", "site", "--json"))["groups"]
    assert (len(good), bad["key"], bad["status"] == "ok") == (3, "West", False)
    for group in good:
        alone = bl.fit("y ~ x", ROWS[ROWS.site == group["key"]])
        assert_close(pd.DataFrame(group["coefficients"])[FIGURES], alone.coefficients)
    assert "== West ==" in run("fit", "sites.csv", "y ~ x", "--by", "site")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["show", "all.csv"], "not a saved fit"),
        (["show", "none.json"], "Cannot read"),
        (["update", "all.json", "bad.csv"], "inf"),
        (["predict", "all.json", "none.csv"], "no file"),
        (["fit", "all.csv", "y ~ x", "--save", "all.csv"], "overwritten"),
        (["fit", "a*.csv", "y ~ x", "--save", "all.csv"], "overwritten"),
        (["fit", "all.csv", "y ~ x", "--by", "site", "--save", "all.json"], "--by"),
    ],
)
def test_a_mistake_is_explained_and_harms_no_file(folder, arguments, words):
    ROWS.assign(y=float("inf")).to_csv("bad.csv", index=False)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert words in run(*arguments, code=2)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
