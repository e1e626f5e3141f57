"""A Dask frame gives the fit in memory, even when a worker is lost."""

import json
import os

import pytest
from typer.testing import CliRunner

import bayeslin as bl
from bayeslin.cli import app
from streaming import MODELS, assert_agree, drifting, fitted

dataframe = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

ROWS = drifting()


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster


@pytest.mark.parametrize("name", MODELS)
def test_partitions_equal_the_whole(name):
    assert_agree(fitted(name, dataframe.from_pandas(ROWS, npartitions=7)), fitted(name, ROWS))


@pytest.mark.parametrize("terms", ["C(firm)", "(x | firm)", "(1 | site/firm)"])
def test_partitions_with_different_groups(terms):
    rows, formula = drifting(n=660).assign(firm=lambda t: t.index // 3), f"y ~ x + {terms}"
    fit, whole = bl.fit(formula, dataframe.from_pandas(rows, npartitions=3)), bl.fit(formula, rows)
    gaps = (fit.coefficients["mean"] - whole.coefficients["mean"]) / whole.coefficients["sd"]
    assert gaps.abs().max(skipna=False) < 1e-6 + whole.accuracy.mean_error


def test_knots_empty_partitions_and_updates():
    frame, formula = dataframe.from_pandas(ROWS, npartitions=7), "y ~ spline(unix, 5) + site"
    whole = bl.fit(formula, ROWS[ROWS.x > 0])
    assert_agree(fit := bl.fit(formula, frame[frame.x > 0]), whole)
    assert_agree(fit.update(frame), whole.update(ROWS))


def test_discount_follows_the_order_of_the_partitions():
    options = {"prior": bl.Flat(), "discount": 0.95}
    fit = bl.fit("y ~ x", dataframe.from_pandas(ROWS, npartitions=7), **options)
    assert_agree(fit, bl.fit("y ~ x", ROWS, **options))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_reads_on_a_scheduler(cluster, tmp_path, suffix):
    for part in range(12):
        piece = ROWS[5 * part : 5 * part + 5]
        getattr(piece, f"to_{suffix}")(tmp_path / f"part{part}.{suffix}", index=False)
    arguments = ["fit", tmp_path / "part*", "y ~ x + site", "--noise", "ar1", "--json"]
    arguments += ["--scheduler", cluster.scheduler_address, "--save", tmp_path / "fit.json"]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)["rows_used"] == 60
    assert_agree(bl.load(tmp_path / "fit.json"), fitted("ar1", ROWS))


def test_the_loss_of_a_worker_changes_nothing(cluster, tmp_path):
    marker, tests = tmp_path / "died", os.getpid()

    def die_once(rows):
        if 35 in rows.index and os.getpid() != tests and not marker.exists():
            marker.touch()
            os._exit(1)
        return rows

    frame = dataframe.from_pandas(ROWS, npartitions=12)
    with distributed.Client(cluster):
        fit = fitted("levels", frame.map_partitions(die_once, meta=frame))
    assert marker.exists()
    assert_agree(fit, fitted("levels", ROWS))
