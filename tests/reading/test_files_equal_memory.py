"""Files and streams, read in batches of any size, give the fit in memory."""

import sys

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayeslin as bl
from streaming import MODELS, assert_agree, drifting, fitted
from support import assert_close, kinds

ROWS = drifting()


def write(rows, path):
    if path.suffix == ".parquet":
        rows.to_parquet(path, row_group_size=25)
    else:
        rows.to_csv(path, index=False)
    return path


def stream(rows, size):
    return pa.table(rows).to_reader(max_chunksize=size)


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_file(name, tmp_path, monkeypatch):
    monkeypatch.setattr("bayeslin.data.arrow.BATCH_BYTES", 512)
    whole = fitted(name, ROWS)
    for suffix in ("csv", "csv.gz", "parquet"):
        assert_agree(fitted(name, write(ROWS, tmp_path / f"rows.{suffix}")), whole)
    for part in range(12):  # part10 must follow part9
        write(ROWS[5 * part : 5 * part + 5].iloc[:, :: (-1) ** part], tmp_path / f"part{part}.csv")
    assert_agree(fitted(name, str(tmp_path / "part*.csv")), whole)
    assert_agree(fitted(name, stream(ROWS, 7)), whole)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@settings(max_examples=4)
@given(size=st.integers(2**13, 2**18), seed=st.integers(0, 99))
def test_batch_size_and_order_change_nothing(tmp_path_factory, suffix, size, seed):
    rows = drifting(seed, 4000)[["unix", "z", "site", "y"]]
    formula = ["y ~ poly(unix, 1:3) + site", "y ~ spline(unix, 6) + z + site"]
    path, whole = tmp_path_factory.mktemp("rows") / f"rows.{suffix}", bl.fit(formula, rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bayeslin.data.arrow.BATCH_BYTES", size)
        for ordered in (rows, rows.sample(frac=1, random_state=seed)):
            assert_agree(bl.fit(formula, write(ordered, path)), whole, rows[::1500])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_gaps_and_empty_files_among_the_parts(tmp_path, suffix):
    rows = ROWS.assign(site=ROWS.site.mask(ROWS.index < 9), x=ROWS.x.mask(ROWS.index > 54))
    for part, piece in enumerate([rows[:0], rows[:9], rows[9:55], rows[55:]]):
        write(piece, tmp_path / f"part{part}.{suffix}")
    assert_agree(bl.fit("y ~ x + site", tmp_path / "part*"), bl.fit("y ~ x + site", rows))


def test_unused_columns_are_not_read(tmp_path):
    path = write(ROWS.assign(nested=[[{"a": 1}]] * 60, z=float("inf")), tmp_path / "rows.parquet")
    assert_agree(bl.fit("y ~ x", path), bl.fit("y ~ x", ROWS))


def test_a_stream_that_is_read_once_needs_a_range():
    with pytest.raises(bl.InputError, match="range="):
        bl.fit("y ~ spline(x, 5)", stream(ROWS, 7))


def test_a_bad_file_is_named(tmp_path):
    write(ROWS, tmp_path / "part1.parquet")
    path = write(ROWS.drop(columns="x"), tmp_path / "part2.parquet")
    with pytest.raises(bl.InputError, match="part2"):
        bl.fit("y ~ x", tmp_path / "part*")
    for cut in (path, write(ROWS, tmp_path / "rows.csv.gz")):
        cut.write_bytes(cut.read_bytes()[:-100])
        with pytest.raises(bl.InputError, match=cut.name):
            bl.fit("y ~ z", cut)
    with pytest.raises(bl.InputError, match="no file"):
        bl.fit("y ~ x", tmp_path / "other*")


def test_a_large_stream_keeps_no_rows_and_says_so():
    rows = drifting(n=10_000)[["x", "y"]]
    fit = bl.fit("y ~ x", pa.concat_tables([pa.table(rows)] * 220).to_reader())
    assert not fit.has_rows
    assert "unchecked" in kinds(fit)
    assert_close(fit.coefficients, bl.fit("y ~ x", rows, counts=[220] * 10_000).coefficients)
    with pytest.raises(bl.InputError, match="data="):
        fit.loo()


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet"])
@pytest.mark.parametrize("watched", [True, False])
def test_slow_reading_shows_a_bar_on_a_terminal(tmp_path, monkeypatch, capsys, suffix, watched):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("bayeslin.progress.PATIENCE", -1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: watched)
    bl.fit("y ~ x", write(ROWS, tmp_path / f"rows.{suffix}"))
    out, err = capsys.readouterr()
    assert (out, f"rows.{suffix}" in err) == ("", watched)
