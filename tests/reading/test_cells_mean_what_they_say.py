"""A cell of text gives the value that was meant, or an error that names the cause."""

import pytest

import bayeslin as bl
from files import note, read, saved


def column(folder, cells, encoding="utf-8", name="v"):
    lines = [f"{name}\ty", *(f"{cell}\t{y}" for y, cell in enumerate(cells))]
    return saved(folder, "\n".join(lines), encoding=encoding)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12 €", "3,5 €", "-4 €"], [12, 3.5, -4]),
        (["$1,250.50", "-$3", "$4"], [1250.5, -3, 4]),
        (["12.5%", "3%", "100 %"], [12.5, 3, 100]),
        (["5 mg", "10 mg", "NA"], [5, 10, None]),
        (["1\u00a0250,5", "3,25", "12\u202f000"], [1250.5, 3.25, 12_000]),
        (["1,234,567", "950", "12,000"], [1_234_567, 950, 12_000]),
        (["1.5", "-nan", "2", "-nan(ind)", "NAN"], [1.5, None, 2, None, None]),
        (["7.2*", "6.5", "8#"], [7.2, 6.5, 8]),
        (["1.5D+02", "2d-1"], [150, 0.2]),
        (["06:00", "6:00:00 PM", "12:00 AM"], [0.25, 0.75, 0]),
        (["0:00:00", "36:00:00", "1 days 12:00:00", "-6:00:00"], [0, 1.5, 1.5, -0.25]),
        (["36:00.0", "0:43.2"], [0.025, 0.0005]),
        (["Jan-20", "Feb-20", "Jan-21"], ["2020-01-01", "2020-02-01", "2021-01-01"]),
        (["2020Q1", "2020-Q2", "Q3 2020"], ["2020-01-01", "2020-04-01", "2020-07-01"]),
        (["2020M01", "2020 FEB"], ["2020-01-01", "2020-02-01"]),
        (
            ["2024-01-01 06:00 CET", "2024-07-01 06:00 CEST"],
            ["2024-01-01T05:00", "2024-07-01T04:00"],
        ),
        (
            ["2024-01-01T06:00+05:30", "2024-01-01 6:00 GMT-2"],
            ["2024-01-01T00:30", "2024-01-01T08:00"],
        ),
        (["02.01.2020", "03.01.2020"], ["2020-01-02", "2020-01-03"]),
        (["01.02.2020", "01.31.2020"], ["2020-01-02", "2020-01-31"]),
        (["31/12/99", "01/01/00"], ["1999-12-31", "2000-01-01"]),
        (["6am", "12 pm"], [0.25, 0.5]),
        (["control", "6-MP"] * 2, ["control", "6-MP"] * 2),
        (["<=3cm", ">3cm"] * 2, ["<=3cm", ">3cm"] * 2),
        (["2008-09", "2009-10"], ["2008-09", "2009-10"]),
        (["au café: 1", "thé"], ["au café: 1", "thé"]),
        (["1:10", "1:20", "1:40"], ["1:10", "1:20", "1:40"]),
        (["1A", "2A"] * 2, ["1A", "2A"] * 2),
        (["5 A", "6 A"], [5, 6]),
        (["1.5", "[c]", "3", "[x]"], [1.5, None, 3, None]),
        (["18-24", "25-34"], ["18-24", "25-34"]),
    ],
)
def test_spellings_that_have_one_meaning(tmp_path, cells, values):
    assert read(column(tmp_path, cells), "v") == values


@pytest.mark.parametrize(
    ("cells", "words", "settings", "values"),
    [
        (
            ["02.01.2020", "03.01.2020"],
            None,
            {"dates": "month-first"},
            ["2020-02-01", "2020-03-01"],
        ),
        (
            [f"15/06/{year}" for year in (60, 68, 69, 78)],
            "line 2.*1960 or 2060.*--century",
            {"century": 1940},
            [f"19{year}-06-15" for year in (60, 68, 69, 78)],
        ),
        (
            ["21.04.08 23:00", "21.04.09 23:00", "21.04.10 23:00"],
            "line 2.*--dates .year-first",
            {"dates": "year-first"},
            [f"2021-04-{day:02}T23:00" for day in (8, 9, 10)],
        ),
        (
            ["Jan-20", "Jan-21"],
            "like a day.*--century",
            {"century": 1950},
            ["2020-01-01", "2021-01-01"],
        ),
        (
            ["2024-01-01 06:00 CST", "2024-01-01 07:00 CST"],
            "line 2.*zone.*--flags .CST",
            {"flags": "CST"},
            ["2024-01-01T06:00", "2024-01-01T07:00"],
        ),
        (["5 mg", "6 mg", "1 g"], "line 4.*like the others", {"na": "1 g"}, [5, 6, None]),
        (["1A", "2A", "3A"], "line 2.*--flags .A.*C.v.", {"flags": "A"}, [1, 2, 3]),
        (["5", "6", "7%"], "line 4", {"flags": "%"}, [5, 6, 7]),
        (["$4", "($5)", "$(6.5)"], "line 3.*--negatives", {"negatives": "accounts"}, [4, -5, -6.5]),
        (["(5)", "(6)"], "line 2.*--negatives", {"negatives": "minus"}, [5, 6]),
        (["7.5-", "3"], "line 2.*--negatives", {"negatives": "accounts"}, [-7.5, 3]),
        (["50-", "55-"] * 2, None, {}, ["50-", "55-"] * 2),
    ],
)
def test_spellings_that_need_a_setting(tmp_path, cells, words, settings, values):
    path = column(tmp_path, cells)
    if words:
        with pytest.raises(bl.InputError, match=words):
            read(path, "v")
    assert read(bl.File(path, **settings), "v") == values


def test_a_byte_within_a_number_is_blamed_on_the_encoding(tmp_path):
    path = column(tmp_path, ["1\u00a0250,5", "2\u00a0500,25"], "cp1252")
    with pytest.raises(bl.InputError, match=r"line 2.*--encoding"):
        read(path, "v")
    assert read(bl.File(path, encoding="cp1252"), "v") == [1250.5, 2500.25]
    assert read(column(tmp_path, ["12 €", "13 €"], "cp1252"), "v") == [12, 13]


@pytest.mark.parametrize(
    "cells", [["Jan 31", "Feb 28"], ["Jan-31", "Feb-28"], ["Jan 15", "Feb 15"], ["1 Jan", "2 Jan"]]
)
def test_a_day_without_its_year_is_refused(tmp_path, cells):
    for settings in ({}, {"dates": "year-first"}):
        with pytest.raises(bl.InputError, match="line 2"):
            read(bl.File(column(tmp_path, cells), **settings), "v")


def test_times_with_and_without_a_zone_do_not_mix(tmp_path):
    with pytest.raises(bl.InputError, match=r"line 3.*zone"):
        read(column(tmp_path, ["2024-01-01 06:00+09:00", "2024-01-01 07:00"]), "v")


def test_later_rows_cannot_change_the_unit(tmp_path):
    first = saved(tmp_path, "v,y\n1 mg,2\n2 mg,5\n4 mg,7\n", "1.csv")
    second = saved(tmp_path, "v,y\n1 g,2\n2 g,5\n4 g,7\n", "2.csv")
    bl.fit("y ~ v", first).save(tmp_path / "fit.json")
    fit, both = bl.load(tmp_path / "fit.json"), tmp_path / "*.csv"
    assert fit.curve(first).mean.tolist() == fit.curve({"v": [1, 2, 4]}).mean.tolist()
    for attempt in (
        lambda: fit.predict(second),
        lambda: fit.predict(both),
        lambda: fit.update(second),
        lambda: fit.merge(bl.fit("y ~ v", second)),
        lambda: bl.fit("y ~ v", both),
    ):
        with pytest.raises(bl.InputError, match="in 'mg', and is now in 'g'"):
            attempt()


def test_a_unit_that_was_set_aside_is_announced(tmp_path):
    fit = bl.fit("y ~ v", column(tmp_path, ["1%", "3%", "4%", "9%"]))
    assert "'v' was read as numbers, without their '%'" in note(fit, "read-as")


@pytest.mark.parametrize(
    "cells", [["3 janv. 2020", "4 févr. 2020"], ["2020-W01", "2020-W02"], ["1h 20m", "2h 5m"]]
)
def test_values_in_an_unknown_spelling_are_no_category_unannounced(tmp_path, cells):
    path = column(tmp_path, cells * 3)
    assert "C(v)" in note(bl.fit("y ~ v", path), "text")
    assert not note(bl.fit("y ~ C(v)", path), "text")


def test_a_level_with_a_decimal_comma_is_the_number(tmp_path):
    path = column(tmp_path, ["0,125", "1,250", "2,5"])
    assert read(path, "v", "category") == ["0.125", "1.25", "2.5"]


def test_versions_are_not_merged_as_numbers(tmp_path):
    path = column(tmp_path, ["1.1", "1.2", "1.10", "2", "2.0"])
    with pytest.raises(bl.InputError, match=r"line 4.*--labels"):
        read(path, "v", "category")
    assert read(bl.File(path, labels="keep"), "v", "category") == ["1.1", "1.2", "1.10", "2", "2"]


@pytest.mark.parametrize("first", [10, 3000])
@pytest.mark.parametrize(
    ("early", "late", "values"),
    [
        ("1,234", "1,5", (1.234, 1.5)),
        ("1,234", "1,234.5", (1234, 1234.5)),
        ("2.5", "1,234.5", (2.5, 1234.5)),
        ("7", "1,5", (7, 1.5)),
        ("NA", "1.5", (None, 1.5)),
        ("02.01.2020", "01.31.2020", ("2020-02-01", "2020-01-31")),
    ],
)
def test_late_evidence_counts_as_early_evidence_does(
    tmp_path, small_batches, first, early, late, values
):
    found = read(column(tmp_path, [early] * first + [late]), "v")
    assert found == [values[0]] * first + [values[1]]


@pytest.mark.parametrize("first", [10, 3000])
@pytest.mark.parametrize(
    ("early", "late"), [("2.5", "1,5"), ("2.5", "1,234"), ("2,5", "1.5"), ("5%", "5")]
)
def test_a_late_conflict_is_refused_as_an_early_one_is(tmp_path, small_batches, first, early, late):
    with pytest.raises(bl.InputError, match=rf"line (2|{first + 2}) "):
        read(column(tmp_path, [early] * first + [late]), "v")
