"""`fit_many` gives the same answers when its rows go to disk, and leaves nothing there."""

import errno
import gc
import io
import pickle
import tempfile
import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import bayeslin as bl
from bayeslin import fitting_many
from bayeslin.data import spill
from support import assert_close

SIZE, FILES, TINY = 480, 8, 9000


def simulated():
    rng, row = np.random.default_rng(3), np.arange(SIZE)
    x, draw = rng.uniform(1, 9, SIZE), rng.integers(6, size=SIZE)
    return pd.DataFrame(
        {
            "x": x,
            "y": 3 + 0.7 * x + draw + rng.normal(0, 0.3, SIZE),
            "w": rng.uniform(0.2, 0.5, SIZE),
            "label": np.array(["pear", "fig", None, "lime", "date", "apple"])[draw],
            "number": np.array([2.5, -1, np.nan, 10, 9, 0.1])[draw],
            "date": pd.to_datetime("2024-03-01") - pd.to_timedelta(draw, "D").where(draw != 2),
            "flag": row % 2 == 0,
            "falling": (SIZE - row) // 50,
            "dominant": np.where(row % 10, 1, row % 20 // 5),
            "many": row % 40,
            "long": np.where(row < SIZE // 2, draw, np.where(draw < 3, draw, 2**60 + draw)),
            "late": np.where(
                row < 300, np.array(["m", "z"])[row % 2], np.array(["a", "m"])[row % 2]
            ),
            "blank": pd.Series(np.array(["u", "v", "w"])[row % 3]).where(row >= 200),
            "declared": pd.Categorical.from_codes(row % 3, ["low", "mid", "high", "unused"]),
        }
    )


ROWS = simulated()


def written(folder, rows=ROWS, suffix="csv"):
    """As several files, since each is at least one batch."""
    for number, own in enumerate(np.array_split(np.arange(len(rows)), FILES)):
        getattr(rows.iloc[own], f"to_{suffix}")(folder / f"part{number}.{suffix}", index=False)
    return folder / f"part*.{suffix}"


@pytest.fixture
def opened(monkeypatch):
    """The temporary files that have been made, under a tiny budget."""
    files, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: files.append(make()) or files[-1])
    monkeypatch.setattr(fitting_many, "BUDGET", TINY)
    monkeypatch.setattr(fitting_many, "_PARTS", 3)
    return files


@pytest.fixture
def compared(opened, monkeypatch):
    def compare(formula, data, by, **options):
        with monkeypatch.context() as patch:
            patch.setattr(fitting_many, "BUDGET", 2**30)
            wanted = bl.fit_many(formula, data, by, **options)
        assert not opened
        found = bl.fit_many(formula, data, by, **options)
        assert opened
        assert repr(found.statuses()) == repr(wanted.statuses())
        for title in ("coefficients", "models"):
            ours, theirs = getattr(found, title), getattr(wanted, title)
            pd.testing.assert_frame_equal(ours, theirs, rtol=1e-7, atol=1e-9)
        for key in list(wanted)[:4]:
            assert str(found[key]) == str(wanted[key])
        return found

    return compare


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "by",
    [
        *("label", "number", "date", "flag", "falling", "dominant", "many"),
        *("long", "late", "blank", "declared", ["label", "flag"], ["blank", "date", "late"]),
    ],
    ids=str,
)
def test_kinds_of_key(compared, tmp_path, by, suffix):
    compared("y ~ x", written(tmp_path, suffix=suffix), by)


@pytest.mark.parametrize("by", ["number", "dominant"])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(x, 0:2)", {"weights": "1 / w^2", "where": "x > 2"}),
        ("y ~ x + late + declared", {"sigma": ROWS.w.to_numpy()}),
        ("y ~ x + blank", {}),
        ("y ~ spline(x, 5)", {}),
        ("y ~ x + (1 | falling)", {}),
        ("y ~ x", {"noise": "ar1"}),
        ("y ~ x", {"noise": "student"}),
        ("y ~ x", {"prior": bl.Normal(sd=9), "discount": 0.9}),
    ],
)
def test_models(compared, tmp_path, formula, options, by):
    compared(formula, written(tmp_path, suffix="parquet"), by, **options)


def test_a_key_that_is_also_a_predictor(compared, tmp_path):
    compared("y ~ x + late", written(tmp_path), ["late", "flag"])


def test_dates_keep_their_zone(compared, tmp_path):
    rows = ROWS.assign(date=ROWS.date.dt.tz_localize("Asia/Tokyo").where(ROWS.index > 150))
    compared("y ~ date + weekday(date)", written(tmp_path, rows, "parquet"), "flag")


def test_a_matrix_of_predictors(compared, tmp_path):
    matrix = pa.FixedSizeListArray.from_arrays(ROWS[["x", "w"]].to_numpy().ravel(), 2)

    parquet.write_table(pa.table({"X": matrix, "y": ROWS.y, "g": ROWS.many}), tmp_path / "a.pq")
    compared("y ~ X", tmp_path / "a.pq", "g")


def test_dask_partitions(compared):
    dataframe = pytest.importorskip("dask.dataframe")
    rows = ROWS.assign(x=ROWS.x.mask(ROWS.index == 250, np.inf))
    fits = compared("y ~ x", dataframe.from_pandas(rows, npartitions=FILES), "long")
    assert "row 11 of partition 4" in repr(fits)


@pytest.mark.parametrize("by", ["many", "dominant"])
def test_a_failing_key_names_its_line_and_notes_are_kept(compared, tmp_path, by):
    pattern = written(tmp_path, ROWS.assign(x=ROWS.x.mask(ROWS.index == 341, -1)))
    lines = (path := tmp_path / "part5.csv").read_text().splitlines()
    path.write_text("\n".join(["A title", "", *lines[:9], "# a pause", "", *lines[9:]]))
    fits = compared("y ~ log(x)", pattern, by)
    assert f"In line 47 of {path}, log(x) is undefined" in fits.statuses()[ROWS[by][341]]
    assert ROWS[by][341] not in fits
    assert "passed-over" in [note.kind for note in fits[0].notes]


def test_every_line_is_numbered_whatever_is_passed_over():
    lines = np.cumsum(np.random.default_rng(0).choice([1, 2, 9], 2000, p=[0.99, 0.005, 0.005]))
    found = spill._numbers(lambda row: f"line {lines[row]} of 2024.csv", 0, len(lines))
    assert found.tolist() == lines.tolist()


def test_a_stream_that_can_be_read_once(opened):
    table = pa.table(ROWS)
    stream = pa.RecordBatchReader.from_batches(table.schema, table.to_batches(50))
    found = bl.fit_many("y ~ spline(x, 4)", stream, "flag").coefficients
    assert opened
    assert_close(found, bl.fit_many("y ~ spline(x, 4)", ROWS, "flag").coefficients, 1, 1e-9)


@pytest.mark.parametrize("data", [ROWS, dict(ROWS), pa.table(ROWS)], ids=type)
def test_data_in_memory_stay_there(opened, data):
    assert len(bl.fit_many("y ~ x", data, "many")) == 40
    assert not opened


def test_each_key_is_fitted_once_for_the_tables_and_not_kept(opened, tmp_path, monkeypatch):
    made, fit_source = [], fitting_many.fit_source

    def recorded(*arguments):
        made.append(weakref.ref(fit := fit_source(*arguments)))
        return fit

    monkeypatch.setattr(fitting_many, "fit_source", recorded)
    fits = bl.fit_many("y ~ spline(x, 4)", written(tmp_path), "label")
    assert len(fits.models) == len(fits.coefficients) / 5 == len(made) == 6
    gc.collect()
    assert sum(each() is not None for each in made) == 1
    assert len(bl.fit_many("y ~ x", written(tmp_path), "many").models) == 40
    assert len(made) == 6


def test_the_file_goes_with_the_fits_and_a_fit_outlives_it(opened, tmp_path):
    fits = bl.fit_many("y ~ x", written(tmp_path), "dominant")
    fit = fits[1]
    assert sum(not file.closed for file in opened) == 1
    with pytest.raises(TypeError, match="temporary file"):
        pickle.dumps(fits)
    del fits
    assert all(file.closed for file in opened)
    assert fit.rows_used == 432
    assert str(fit)


def test_the_files_go_on_failure(opened, tmp_path):
    pattern = written(tmp_path, ROWS.assign(y=ROWS.y.astype(object).mask(ROWS.index == 470, "oh")))
    with pytest.raises(bl.InputError, match=r"line 52 of .*part7") as caught:
        bl.fit_many("y ~ x", pattern, "many")
    assert caught.traceback
    assert [file.closed for file in opened] == [True, True]


def test_a_full_disk_is_explained(opened, tmp_path, monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: opened.append(Full()) or opened[-1])
    with pytest.raises(bl.InputError, match=r"No space left on device.*TMPDIR"):
        bl.fit_many("y ~ x", written(tmp_path), "many")
    assert [file.closed for file in opened] == [True, True]


def test_a_key_over_the_budget_is_streamed(compared, tmp_path, monkeypatch):
    sizes, streamed = [], spill.Spill.streamed

    def recorded(self, group):
        for batch in streamed(self, group):
            sizes.append(batch.size)
            yield batch

    monkeypatch.setattr(spill.Spill, "streamed", recorded)
    compared("y ~ x + late", written(tmp_path), "dominant")
    assert 0 < max(sizes) < SIZE / 3
