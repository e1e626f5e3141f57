import json

import pandas as pd
import pytest
from typer.testing import CliRunner

import bayeslin as bl
from bayeslin.cli import app, targets
from support import readings


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(readings()).rename(columns={"error": "Error"})
    table["day"] = pd.date_range("2024-03-01", periods=len(table))
    table["age"] = table.index + table["Error"] / 10
    table.to_csv("run.csv", index=False)
    table[:1].to_csv("one.csv", index=False)
    table[["x"]].to_csv("new.csv", index=False)
    return tmp_path


def run(line, code=0):
    result = CliRunner().invoke(app, line.split())
    assert result.exit_code == code, result.output
    return result.output


def test_error_bars_named_in_another_case_reach_predictions():
    run("fit run.csv y~x --sigma error --save fit.json")
    assert run("predict fit.json run.csv") == run("predict fit.json run.csv --sigma Error")


def test_a_remedy_is_given_as_flags():
    run("fit run.csv y~x --sigma error --save fit.json")
    assert "--sigma. For the line without noise, use --curve" in run("predict fit.json new.csv", 2)
    assert "use --prior ridge" in run("fit one.csv y~x", 2)


def test_inverted_dates_are_dates():
    run("fit run.csv age~day --save fit.json")
    assert "  2024-03-06T" in run("invert fit.json 5.5")
    reading, missing = json.loads(run("invert fit.json 5.5 nan --json"))["readings"]
    assert reading["lower_date"] < reading["mean_date"] < reading["upper_date"] < "2024-03-07"
    assert missing["mean_date"] is None


def test_a_reading_keeps_its_digits():
    run("fit run.csv age~day --save fit.json")
    assert "5.5000001" in run("invert fit.json 5.5000001")


@pytest.mark.parametrize(
    ("flags", "words"), [("--plot fit.txt", ".png"), ("--report .", "is a folder")]
)
def test_a_bad_output_is_refused_before_anything_is_written(folder, flags, words):
    assert words in run(f"fit run.csv y~x --save fit.json {flags}", 2)
    assert not (folder / "fit.json").exists()


def test_merge_names_a_missing_folder():
    run("fit run.csv y~x --save fit.json")
    assert "There is no folder" in run("merge fit.json fit.json --save none/all.json", 2)


def test_an_older_file_is_not_taken_for_a_successful_save():
    run("fit run.csv y~x --save fit.json")
    assert "Saved" not in run("fit one.csv y~x --noise student --save fit.json", 2)
    assert bl.load("fit.json").rows_used == 14


def test_failing_to_fit_any_group_is_an_error():
    assert "No group could be fitted" in run("fit run.csv y~x --by day", 2)


def test_a_formula_without_quotes_is_recognised():
    assert "in quotes" in run("fit run.csv y ~ x", 2)


def test_rows_that_the_fit_does_not_keep_are_read_again_for_the_report(folder, monkeypatch):
    monkeypatch.setattr("bayeslin.design.spec.ModelSpec.kept_bytes", 0)
    assert "does not keep its rows" in run("fit run.csv y~x --report run.html --plot run.png")
    assert "not at hand" not in (folder / "run.html").read_text(encoding="utf-8")
    monkeypatch.setattr(targets, "_MOST_CELLS", 10)
    assert "too many to draw" in run("fit run.csv y~x --report run.html")
