"""What is in memory, Arrow or Parquet has a type, and means the same in each of them."""

import datetime
import pickle
import uuid

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bayeslin as bl
from bayeslin.sklearn import BayesianRegressor
from files import levels_of, note, read, saved
from support import assert_close, assert_same_fit

RNG = np.random.default_rng(3)
D = pd.DataFrame({"x": RNG.normal(size=24), "z": RNG.normal(size=24), "w": RNG.uniform(0.1, 9, 24)})
D["y"] = 2 * D.x - D.z + RNG.normal(size=24) / D.w**0.5
SORTED = D.sort_values("x")
Y = [1.0, 2.5, 2.0, 4.5] * 2


@pytest.mark.parametrize("role", ["weights", "sigma", "counts"])
@pytest.mark.parametrize("rows", [SORTED, SORTED[SORTED.z > 0], SORTED.to_dict("series")])
def test_a_series_goes_with_the_rows_by_label(role, rows):
    expected = bl.fit("y ~ x", rows, **{role: "w"})
    assert_same_fit(bl.fit("y ~ x", rows, **{role: D.w}), expected)
    many = bl.fit_many("y ~ x", pd.DataFrame(rows).assign(g=1), by="g", **{role: D.w})
    assert_same_fit(many[1], expected)


def test_so_it_does_in_updates_and_questions():
    fit = bl.fit("y ~ x", D, sigma=D.w)
    assert_same_fit(fit.update(SORTED, sigma=D.w), fit.update(D, sigma=D.w))
    assert_close(fit.predict(SORTED, sigma=D.w).sd, fit.predict(SORTED, sigma="w").sd)
    assert_close(fit.curve(SORTED).cdf(D.y), fit.curve(SORTED).cdf(SORTED.y.to_numpy()))
    by_label, in_order = (
        fit.invert(SORTED.y[:3], sigma=sigma, range=(-9, 9)) for sigma in (D.w, SORTED.w[:3])
    )
    assert_close(by_label.sd, in_order.sd)
    covariance = pd.DataFrame(np.diag(D.w) + 0.5 ** abs(np.subtract.outer(*[np.arange(24)] * 2)))
    assert_same_fit(bl.fit("y ~ x", SORTED, sigma=covariance), bl.fit("y ~ x", D, sigma=covariance))


def test_a_mapping_of_series_is_paired_by_label():
    assert_same_fit(bl.fit("y ~ x", {"x": SORTED.x, "y": D.y}), bl.fit("y ~ x", D))
    assert_same_fit(
        bl.fit("y ~ X", {"y": D.y, "X": SORTED[["x"]]}), bl.fit("y ~ X", {"y": D.y, "X": D[["x"]]})
    )


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: bl.fit("y ~ x", D.set_axis(D.index + 5), weights=D.w),
        lambda: bl.fit("y ~ x", D, weights=D.w.set_axis([0] * 24)),
        lambda: bl.fit("y ~ x + z", {"x": SORTED.x, "y": D.y, "z": D.z.to_numpy()}),
        lambda: bl.fit("y ~ x", {"x": D.x[:20], "y": D.y}),
        lambda: bl.fit("y ~ x", dd.from_pandas(SORTED, 2), weights=SORTED.w),
    ],
)
def test_labels_that_cannot_be_matched_are_refused(attempt):
    with pytest.raises(bl.InputError, match=r"index|Dask"):
        attempt()


def test_a_frame_used_as_a_matrix_keeps_its_columns_names(tmp_path):
    fit = bl.fit("y ~ X", rows := {"X": D[["x", "z"]], "y": D.y})
    fit.save(tmp_path / "fit.json")
    swapped = {"X": D[["z", "x"]], "y": D.y}
    for each in (fit, bl.load(tmp_path / "fit.json")):
        assert_close(each.predict(swapped).mean, fit.predict(rows).mean)
        assert_same_fit(each.update(swapped), fit.update(rows))
        assert each.loo(swapped).rmse == pytest.approx(fit.loo().rmse)
        with pytest.raises(bl.InputError, match="had the columns x and z"):
            each.curve({"X": D[["x", "w"]]})
    with pytest.raises(bl.InputError, match="another order"):
        fit.merge(bl.fit("y ~ X", swapped))


def parquet(frame, folder):
    frame.to_parquet(folder / "rows.parquet")
    return folder / "rows.parquet"


CONTAINERS = {
    "pandas": lambda frame, _: frame,
    "lists": lambda frame, _: {name: list(frame[name]) for name in frame},
    "arrow": lambda frame, _: pa.table(frame),
    "polars": lambda frame, _: pl.from_pandas(frame),
    "dask": lambda frame, _: dd.from_pandas(frame, 3),
    "parquet": parquet,
}


@pytest.fixture(params=CONTAINERS)
def held(request, tmp_path):
    return lambda **columns: CONTAINERS[request.param](pd.DataFrame(columns), tmp_path)


@pytest.mark.parametrize(
    "labels", [("1.1", "1.10", "1.2"), ("10mg", "5mg", "placebo"), ("01/02/2020", "1,5", "NA")]
)
def test_text_is_a_category(held, labels):
    assert set(levels_of(held(g=[*labels, labels[0]] * 2, y=Y))) == set(labels)


def test_numerals_that_are_text_are_announced(held):
    assert "'1.1'" in note(bl.fit("y ~ g", held(g=["1.1", "1.2"] * 4, y=Y)), "text")


def test_a_stray_word_among_numbers_makes_no_category():
    assert read({"v": [1.5, "NA", 2.5]}, "v") == [1.5, None, 2.5]
    with pytest.raises(bl.InputError, match=r"row 2.*'n.d.'"):
        read({"v": pd.Series([1.5, "n.d.", 2.5])}, "v")


def test_iso_text_is_dates(held):
    cells = ["2024-01-31", None, "2024-02-01T06:00", "2024-03"]
    assert read(held(t=cells), "t") == ["2024-01-31", None, "2024-02-01T06:00", "2024-03-01"]
    with pytest.raises(bl.InputError, match="'soon', which is not an ISO date"):
        read(held(t=["2024-01-31", "soon", "2024-02-01"] * 3), "t")


IDS = [1_234_567_890_123_456_789 + n for n in range(4)]


@pytest.mark.parametrize("gap", [[], [None]])
@pytest.mark.parametrize("form", ["pandas", "arrow", "polars", "parquet", "list", "masked", "csv"])
def test_long_identifiers_stay_apart(tmp_path, form, gap):
    frame = pd.DataFrame({"g": pd.array(IDS * 2 + gap, "Int64"), "y": Y + [0.0] * len(gap)})
    frame["y"] += np.arange(len(frame)) // 4
    data = {
        "list": {"g": IDS * 2 + [np.nan] * len(gap), "y": frame.y},
        "masked": {"g": np.ma.masked_equal(frame.g.fillna(0).to_numpy("int64"), 0), "y": frame.y},
        "csv": saved(tmp_path, frame.to_csv(index=False)),
    }.get(form)
    data = CONTAINERS[form](frame, tmp_path) if data is None else data
    assert levels_of(data, "C(g)") == levels_of(data, "(1 | g)") == tuple(map(str, IDS))
    assert list(bl.fit_many("y ~ 1", data, by="g")) == IDS


DAY = datetime.timedelta(1)


@pytest.mark.parametrize(
    "spans",
    [
        [2 * DAY, None],
        [np.timedelta64(48, "h"), None],
        [pd.Timedelta(hours=48), pd.NaT],
        pd.Series([datetime.date(2020, 1, 3) - datetime.date(2020, 1, 1), None], dtype=object),
        np.ma.masked_equal(np.array([48, 0], "m8[h]"), np.timedelta64(0, "h")),
        pa.array([2 * DAY, None]),
        pa.array([pa.MonthDayNano([0, 1, 86_400 * 10**9]), None]),
        pl.Series([2 * DAY, None]),
    ],
)
def test_durations_count_in_days(spans):
    assert read({"v": spans}, "v") == [2, None]


def test_duckdbs_own_types(tmp_path):
    key = uuid.UUID(int=77)
    rows = f"(interval 48 hours, time '06:00', uuid '{key}'), (null, null, null)"
    query = f"select * from (values {rows}) t(span, clock, key)"
    duckdb.sql(query).write_parquet(str(path := tmp_path / "rows.parquet"))
    for name, value in {"span": 2, "clock": 0.25, "key": str(key)}.items():
        assert read(duckdb.sql(query), name) == read(path, name) == [value, None]


def test_periods_and_bins_survive_parquet(tmp_path):
    frame = pd.DataFrame({"t": pd.PeriodIndex(["2020-01", None, "2020-03"], freq="M")})
    frame["bin"] = pd.IntervalIndex.from_breaks([0, 1, 2, 3])
    for data in (
        frame,
        parquet(frame, tmp_path),
        pa.table(frame),
        {n: list(frame[n]) for n in frame},
    ):
        assert read(data, "t") == ["2020-01-01", None, "2020-03-01"]
        assert read(data, "bin") == ["(0, 1]", "(1, 2]", "(2, 3]"]


def test_a_bare_time_is_in_the_fits_zone(tmp_path):
    times = pd.date_range("2024-03-10", periods=24, freq="h", tz="Asia/Tokyo")
    frame = pd.DataFrame({"t": times, "y": np.arange(24.0) + D.z / 1e6})
    for data in (frame, pa.table(frame), saved(tmp_path, frame.to_csv(index=False))):
        bl.fit("y ~ t", data).save(tmp_path / "fit.json")
        fit = bl.load(tmp_path / "fit.json")
        for asked in (
            "2024-03-10 06:00",
            np.datetime64("2024-03-10T06:00"),
            times[6],
            "2024-03-09T21:00Z",
        ):
            assert fit.curve({"t": [asked]}).mean == pytest.approx(6, abs=1e-4)
        assert fit.integral("t", "2024-03-10", "2024-03-11").mean == pytest.approx(12, abs=1e-4)
        assert fit.update({"t": "2024-03-11 00:00", "y": 24}).noise_sd.mean < 1e-5
    with pytest.raises(bl.InputError, match="zone"):
        fit.merge(bl.fit("y ~ t", frame.assign(t=times.tz_localize(None))))


@pytest.mark.parametrize("zoned", [lambda t: t, lambda t: t.astype(str)])
def test_a_bare_time_that_the_zone_cannot_place_is_refused(zoned):
    times = pd.Series(pd.date_range("2024-10-25", periods=24, freq="6h", tz="Europe/Berlin"))
    with pytest.raises(bl.InputError, match="no zone"):
        bl.fit("y ~ t", {"t": zoned(times), "y": D.y}).curve({"t": "2024-10-27 02:30"})


def test_levels_do_not_depend_on_the_source(tmp_path):
    frame = pd.DataFrame({"g": list("cbcabcab"), "y": Y})
    by_polars = pl.from_pandas(frame).cast({"g": pl.Categorical})
    by_polars.write_parquet(tmp_path / "polars.parquet")
    unknown = dd.from_pandas(frame, 4).astype({"g": "category"})
    for data in (by_polars, by_polars.to_dict(), tmp_path / "polars.parquet", unknown):
        assert levels_of(data) == ("a", "b", "c")
    declared = frame.astype({"g": pd.CategoricalDtype(list("cab"))})
    enum = pl.from_pandas(frame).cast({"g": pl.Enum(list("cab"))})
    for data in (
        declared,
        pa.table(declared),
        dd.from_pandas(declared, 4),
        enum,
        parquet(declared, tmp_path),
    ):
        assert levels_of(data) == ("c", "a", "b")


def test_a_null_in_a_dictionary_is_a_gap():
    coded = pa.DictionaryArray.from_arrays([0, 1, 2, None], ["a", None, "b"])
    assert read(pa.table({"g": coded}), "g") == ["a", None, "b", None]


def test_a_narrow_float_is_one_level_everywhere(held):
    doses = np.array([0.1, 0.7] * 4, np.float32)
    fit = bl.fit("y ~ C(g)", {"g": doses, "y": Y})
    for more in (held(g=doses, y=Y), {"g": pd.Categorical(doses), "y": Y}, {"g": [0.1], "y": [1]}):
        assert fit.update(more).predictors["g"].levels == ("0.1", "0.7")


def test_text_in_other_containers():
    assert read({"g": np.ma.masked_equal(np.array(["a", "?"]), "?")}, "g") == ["a", None]
    assert read({"g": np.array(["Zürich".encode(), b"Z\xfc"])}, "g") == ["Zürich", r"Z\xfc"]


def test_a_column_that_is_not_used_may_be_of_any_type():
    frame = pl.from_pandas(D).with_columns(big=pl.lit(2**100, pl.Int128))
    assert_same_fit(bl.fit("y ~ x", frame), bl.fit("y ~ x", D))
    assert read(frame[:1], "big", "category") == [str(2**100)]


@pytest.mark.parametrize("formula", [None, "x0 + x1"])
def test_the_estimator_takes_arrow_and_numbered_columns(formula):
    matrix = D[["x", "z"]].to_numpy()
    expected = BayesianRegressor(formula=formula).fit(matrix, D.y).predict(matrix)
    for table in (
        pd.DataFrame(matrix, D.index[::-1]),
        pa.table(dict(zip(("x0", "x1"), matrix.T, strict=True))),
    ):
        assert_close(BayesianRegressor(formula=formula).fit(table, D.y).predict(table), expected)


@pytest.mark.parametrize(
    ("formula", "options", "other"),
    [
        ("y ~ x", {}, D.assign(y=np.sort(D.y))),
        ("y ~ x", {"weights": "w"}, D.assign(w=D.w.to_numpy()[::-1])),
        ("y ~ x", {"noise": "ar1"}, SORTED),
        ("y ~ x + (1 | g)", {}, D.assign(g=(np.arange(24) + 1) % 4)),
    ],
)
def test_only_the_rows_that_were_fitted_are_taken_again(formula, options, other):
    rows = D.assign(g=np.arange(24) % 4)
    fit = bl.fit(formula, rows, **options)
    assert fit.loo(rows.round(10)).rmse == pytest.approx(fit.loo().rmse)
    for ask in (fit.loo, fit.check, fit.outliers, fit.observed):
        with pytest.raises(bl.InputError, match="same rows"):
            ask(other)


def test_a_query_that_has_not_been_run_is_named():
    with pytest.raises(bl.InputError, match="collect"):
        bl.fit("y ~ x", pl.from_pandas(D).lazy())


def test_a_spent_stream_is_not_taken_for_no_rows():
    stream = pa.table(D).to_reader()
    assert bl.fit("y ~ x", stream, prior=bl.Normal(sd=1), sigma=1).rows_used == 24
    with pytest.raises(bl.InputError, match="used up"):
        bl.fit("y ~ x", stream, prior=bl.Normal(sd=1), sigma=1)


def spoil(value):
    """Overwrite whatever can be overwritten in a value and its parts."""
    if isinstance(value, np.ndarray):
        if value.flags.writeable and value.dtype.kind == "f":
            value *= 100
    elif isinstance(value, pd.DataFrame | pd.Series):
        value.iloc[:] = value.iloc[::-1].to_numpy()
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            spoil(part)
        value.clear()
    elif isinstance(value, tuple) or hasattr(value, "__dataclass_fields__"):
        spoil(list(value if isinstance(value, tuple) else vars(value).values()))


@pytest.mark.parametrize("formula", ["y ~ maybe(x, z)", "y ~ X + smooth(w)"])
def test_nothing_that_a_fit_hands_out_can_change_it(formula):
    fit = bl.fit(formula, data := {**D, "X": D[["x", "z"]].to_numpy()}, sigma="w")
    estimate, loo = fit.predict(data), fit.loo()

    def everything():
        titles = ("models", "coefficients", "scales", "inclusion")
        names = (
            "models coefficients scales covariance inclusion inclusion_error model_terms predictors"
        )
        return [
            *map(fit.table, titles),
            *(getattr(fit, name) for name in names.split()),
            *(fit.tables(), fit.observed(), fit.coefficient_means(), fit.outliers()),
            *(estimate.mean, estimate.sd, estimate.table(), estimate.outside, estimate.to_frame()),
            *(loo.rows, loo.table(), fit.noise_sd.table()),
        ]

    before = repr(everything())
    spoil(everything())
    assert repr(everything()) == before


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(x, 1:2)", {}),
        ("y ~ maybe(x)", {}),
        ("y ~ smooth(x)", {"noise": "ar1"}),
        ("y ~ x", {"noise": "student", "bounds": {"x": (0, None)}}),
    ],
)
def test_answers_can_be_pickled(formula, options):
    fit = bl.fit(formula, D, **options)
    for estimate in (fit.predict(D), fit.noise_sd, fit.invert(1.0), fit.integral("x", 0, 1)):
        copy = pickle.loads(pickle.dumps(estimate))  # noqa: S301
        assert repr(copy) == repr(estimate)
        assert_close(copy.draw(3), estimate.draw(3))
    shown = repr(loo := fit.loo())
    assert repr(pickle.loads(pickle.dumps(loo))) == shown  # noqa: S301
