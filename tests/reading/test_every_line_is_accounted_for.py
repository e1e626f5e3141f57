"""A line is a row, or is named as passed over, or stops the reading with a setting that works."""

import csv
import io
import json

import pytest

import bayeslin as bl
from files import columns_of, note, read, run, saved

ROWS = "1,2.5\n2,4.1\n3,6.4\n4,7.9\n"
X, Y = [1, 2, 3, 4], [2.5, 4.1, 6.4, 7.9]
NAMED = "Ann,1,2.5\nBo,2,4.1\nCy,3,6.4\nDi,4,7.9\n"


@pytest.mark.parametrize("event", ["", "door"])
@pytest.mark.parametrize("mark", [",", ";", "\t"])
def test_a_column_named_hash_shifts_no_name(tmp_path, event, mark):
    rows = [
        f"{n},{t},{h},{event}"
        for n, t, h in zip(X, (20.5, 21.5, 22.5, 23.5), (60, 62, 61, 65), strict=True)
    ]
    path = saved(tmp_path, "\n".join(["#,Temp,RH,Event", *rows]).replace(",", mark))
    assert bl.fit("RH ~ 1", path).coefficient_means() == {"Intercept": pytest.approx(62)}
    assert read(path, "#") == X


@pytest.mark.parametrize("header", ["# x y", "#x y", "Data:  x  y", "% x y", "// x y"])
def test_a_mark_before_the_names_is_no_column(tmp_path, header):
    assert read(saved(tmp_path, f"{header}\n{ROWS.replace(',', '  ')}"), "y") == Y


def test_a_comment_with_as_many_words_as_columns_names_none(tmp_path):
    path = saved(tmp_path, "# made today\n1958 3 315.7\n1958 4 317.4\n1958 5 317.5\n")
    assert [column["name"] for column in columns_of(path)] == ["c1", "c2", "c3"]


@pytest.mark.parametrize(
    "ids", [("10", "11", "#12", '"# 3"'), ("A", "B", "#12", '"# 3"'), ("#1", "#2", "#3", "#4")]
)
def test_a_whole_row_whose_id_starts_with_a_hash_is_a_row(tmp_path, ids):
    rows = (f"{name},{x},{y}" for name, x, y in zip(ids, X, Y, strict=True))
    path = saved(tmp_path, "\n".join(["id,x,y", *rows]))
    assert read(path, "y") == Y
    assert "--comment" in note(bl.fit("y ~ x", path), "read-as")


def test_the_comment_setting_settles_such_rows(tmp_path):
    path = saved(tmp_path, f"x,y\n{ROWS}#5,99\n% 6,1\n7,14\n")
    with pytest.raises(bl.InputError, match="line 7"):
        bl.fit("y ~ x", path)
    assert read(bl.File(path, comment="#", ignore=7), "x") == [*X, 7]
    assert read(bl.File(path, comment="%", ignore=6), "x") == [*X, 7]


MONTHLY = "date,x,y\n2020-01,1,2.5\n2020-02,2,4.1\n2020-03,3,6.4\n2020-04,4,7.9\n"
YEARLY = "2021-01,12,-30\n2022-01,13,-35\n"


@pytest.mark.parametrize("filler", [0, 1500])
@pytest.mark.parametrize(
    "between",
    [
        "\nYearly\ndate,x,y\n",
        ",,\nYearly,,\ndate,x,y\n",
        "Yearly\ndate,x,y\n",
        "\n# Yearly\ndate,x,y\n",
        "\nYearly\n",
        "\nYearly\ny,x,date\n-1,0,2019-01\n-1,0,2019-01\n\nAgain\ndate,x,y\n",
    ],
)
def test_stacked_tables_are_pooled_only_if_asked(tmp_path, between, filler):
    path = saved(tmp_path, MONTHLY + "2020-05,5,9\n" * filler + between + YEARLY)
    title = (
        6
        + filler
        + between.split("\n").index(next(w for w in between.split("\n") if "Yearly" in w))
    )
    for attempt in (lambda: bl.fit("y ~ x", path), lambda: bl.fit("c3 ~ c2", path)):
        with pytest.raises(
            bl.InputError, match=rf"ine ({title}|{title + 1}) .*--table 1.*--table 2"
        ):
            attempt()
    assert run("columns", path).exit_code == 2
    assert read(bl.File(path, table=1), "y") == Y + [9] * filler
    last = 3 if "Again" in between else 2
    assert read(bl.File(path, table=last), "y") == [-30, -35]
    assert read(bl.File(path, table="all"), "y")[filler + 4 :] == [-1, -1] * (last - 2) + [-30, -35]
    with pytest.raises(bl.InputError, match=f"holds {last} tables"):
        bl.fit("y ~ x", bl.File(path, table=last + 1))


def test_a_title_among_labelled_rows_ends_their_table(tmp_path):
    path = saved(tmp_path, f"who,x,y\n{NAMED},,\nPercent change,,\nAnn,0.1,0.2\n")
    with pytest.raises(bl.InputError, match=r"Line 7.*Percent change"):
        bl.fit("y ~ x", path)


def test_the_names_choose_among_tables_that_differ(tmp_path):
    path = saved(tmp_path, f"dose,signal,n\n1,5,2\n2,9,2\n3,16,2\n\nx,y\n{ROWS}")
    assert read(path, "y") == Y
    assert read(path, "signal") == [5, 9, 16]
    assert "6 to 10 (after the table)" in note(bl.fit("signal ~ dose", path), "passed-over")
    assert json.loads(run("columns", path, "y ~ x", "--json").stdout)["columns"][0]["name"] == "x"


def test_the_numbers_in_the_message_are_those_that_work(tmp_path):
    settings = "Gain,Unit,Value\nlow,V,2\n\n"
    path = saved(tmp_path, settings + MONTHLY + "\nYearly\ndate,x,y\n" + YEARLY)
    with pytest.raises(bl.InputError, match=r"--table 1 .*--table 2"):
        bl.fit("y ~ x", path)
    assert read(bl.File(path, table=1), "y") == Y


@pytest.mark.parametrize(
    "header", ["Place,Code,1990,2020", "Place,Code,2020-01,2020-02", ",,1990,2020"]
)
def test_a_header_of_years_is_no_row(tmp_path, header):
    path = saved(tmp_path, f"{header}\nA,a,1,2.5\nB,b,2,4.1\nC,c,3,6.4\nD,d,4,7.9\n")
    assert bl.fit("c4 ~ c3", path).rows_used == 4
    assert columns_of(path)[3]["name"] == f"`{header.split(',')[3]}`"


@pytest.mark.parametrize(
    "text", ["A,1990,2020\nB,1985,2003\nC,17,4\nD,30,8\n", "1,2,3\n2,5,4\n3,1,9\n7,2,2\n"]
)
def test_a_first_line_that_could_be_either_is_the_users_choice(tmp_path, text):
    path = saved(tmp_path, text)
    with pytest.raises(bl.InputError, match=r"Line 1.*--header 1.*--header 0"):
        bl.fit("c3 ~ c2", path)
    assert [bl.fit("c3 ~ c2", bl.File(path, header=h)).rows_used for h in (0, 1)] == [4, 3]


@pytest.mark.parametrize("filler", [0, 3000])
@pytest.mark.parametrize(
    ("last", "is_row"),
    [
        (lambda n, x, y: "average,7,1.5", True),
        (lambda n, x, y: f"average,{x / n:.3f},{y / n:.3f}", False),
        (lambda n, x, y: f"Total,{x},{y:.1f}", False),
        (lambda n, x, y: f"Total,{x},", False),
        (lambda n, x, y: f"合計,{x},{y:.1f}", False),
        (lambda n, x, y: f",{x},{y:.1f}", False),
        (lambda n, x, y: f",{x / n:.4f},{y / n:.4f}", False),
        (lambda n, x, y: ",7,1.5", True),
        (lambda n, x, y: "Total,7,1.5", True),
    ],
)
def test_a_last_row_is_a_total_only_if_its_numbers_are(
    tmp_path, last, is_row, filler, small_batches
):
    count = 4 + filler
    line = last(count, sum(X) + 2 * filler, sum(Y) + 3 * filler)
    fit = bl.fit("y ~ x", saved(tmp_path, "grade,x,y\n" + "good,2,3\n" * filler + NAMED + line))
    assert fit.rows_used == count + is_row
    assert is_row or f"line {count + 2} (totals" in note(fit, "passed-over")
    assert not (is_row and "Total" in line) or f"line {count + 2}" in note(fit, "read-as")


def test_the_notes_the_report_and_a_saved_fit_name_each_line_passed_over(tmp_path):
    text = "Run 7\nx,y\ns,V\n1,2.5\n# lunch\n2,4.1\n\n3,6.4\nx,y\n4,7.9\n9,9\nEnd of data\nBye\n\n"
    fit = bl.fit("y ~ x", bl.File(path := saved(tmp_path, text), ignore=11))
    expected = (
        f"Passed over in {path}: line 1 (above the table); line 3 (units or other headings); "
        "line 5 (comments); line 7 (blank); line 9 (the header again); line 11 (as asked); "
        "lines 12 and 13 (after the table)."
    )
    assert (fit.rows_used, note(fit, "passed-over")) == (4, expected)
    fit.save(tmp_path / "fit.json")
    assert note(bl.load(tmp_path / "fit.json").update({"x": 5, "y": 9}), "passed-over") == expected
    fit.report(tmp_path / "fit.html")
    assert expected in (tmp_path / "fit.html").read_text()
    assert note(fit.predict(bl.File(path, ignore=11)), "passed-over") == expected


def test_a_clean_file_has_no_such_note(tmp_path):
    fit = bl.fit("y ~ x", saved(tmp_path, f"x,y\n{ROWS}\n\n"))
    assert not {"passed-over", "read-as"} & {each.kind for each in fit.notes}


def each(form):
    return "".join(form.format(x=x, y=y, key=2 * x + 1) + "\n" for x, y in zip(X, Y, strict=True))


READABLE = {
    "R's row names": '"x" "y"\n' + each('"{key}" {x} {y}'),
    "R's, with commas": '"x","y"\n' + each('"{key}",{x},{y}'),
    "R's, unquoted": "x\ty\n" + each("{x}\t{x}\t{y}"),
    "R's, with quotes within": '"x" "y" "note"\n' + each('"{key}" {x} {y} "a 5\\" tube"'),
    "R's, of words": "x y\n" + each("s{key} {x} {y}"),
    "cells of several lines": "x,y,note\n" + each('{x},{y},"a\n\nsee 3, 4, and 5\nb"'),
    "a header of several lines": 'x,y,"a\nnote"\n' + each("{x},{y},a"),
    "a very long cell": "x,y,note\n" + each('{x},{y},"' + "ab, " * 35_000 + '"'),
    "a word after the last rows": "x y\n1 2.5\n2 4.1\n3 6.4 Provisional\n4 7.9 Provisional\n",
    "remarks under several columns": f"x,y\n{ROWS}measured by Ann,checked twice\n",
    "remarks under labels": f'who,x,y\n{NAMED}"Source: our lab",,\nNotes:,in mg,approx.\n',
    "a numbered footnote": f"x,y\n{ROWS}\n1) Revised in 2021\n",
    "a header wider than its rows": "x,y,Start,Increment,\ns,V,-0.004,2e-05\n" + each("{x},{y},"),
    "a quote left open in a title": f'"Run 7\nx,y\n{ROWS}',
    "a long preamble": "# words\n" * 2500 + f"x,y\n{ROWS}",
    "settings above": f"Model,TDS 2022\nPoints,4\nGain,2\nx,y\n{ROWS}",
    "results above": f"Specimen,Width,Peak\n1,5.1,7.9\n\nx,y\n(s),(N)\n{ROWS}",
    "facts directly above": "Source,Lat,Lon,Zone\nNSRDB,39.7,-105.2,-7\nx,y,z\n"
    + each("{x},{y},0"),
    "LabVIEW": (
        "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\nDate\t2020/01/02\n"
        "***End_of_Header***\t\n\nChannels\t1\t\nSamples\t4\t\nX0\t0.00E+0\t\nDelta_X\t1.000000\t\n"
        "***End_of_Header***\t\t\nx\ty\tComment\n" + each("{x}\t{y}")
    ),
    "a Campbell logger": (
        '"TOA5","Site","CR1000","1234","Std.22","CPU:a.CR1","567","Table1"\n'
        '"T","x","y"\n"TS","RN","V"\n"","","Avg"\n' + each('"2024-01-0{x} 00:00:00",{x},{y}')
    ),
    "a river gauge": "# USGS\n#\nagency\tx\ty\n5s\t15s\t14n\n" + each("USGS\t{x}\t{y}"),
    "a rain gauge": "Daily sums\n\nSTN,x,   y,   z,\n" + each("550,{x},   {y},   0,"),
    "a buoy": "#x y\n#yr m/s\n" + each("{x} {y}"),
    "a survey": (
        'x,y,id\nHow many?,How sure?,Who\n"{""Id"":""a""}","{""Id"":""b""}","{""Id"":""c""}"\n'
        + each("{x},{y},R_{key}")
    ),
    "a central bank": (
        '"";y;flag\n"";Rate of the day;\nDecimals;4;\nUnit;USD;\nAs of;14.04.2022 16:01:15;\n'
        + each("2022-01-0{x};{y};").replace(".", ",")
    ),
    "an index with its base": f"Item,x,y\n,2002=100,\n{NAMED}",
    "Markdown": "| x | y |\n|---|--:|\n" + each("| {x} | {y} |"),
    "psql": " x |  y\n---+-----\n" + each(" {x} | {y}") + "(4 rows)\n",
    "a block of statistics": f"who,x,y\n{NAMED}Mean,2.5,5.2\nSD,1.3,2.4\nCV%,52,46\nN,4,4\n",
    "a space before the time": "when y\n" + each("2024-01-0{x} 10:00:00 {y}"),
    "lined up with tabs": "temperature\ty\n" + each("{x}0\t\t{y}"),
    "one space between some columns": "a b   age  y\n" + each("B W 20-24  {y}"),
    "a potentiostat": "CURVE\tTABLE\t4\n\tx\ty\tOver\n\t#\tV\tbits\n" + each("\t{x}\t{y}\t..a"),
    "a line for Excel": "sep=;\nx;y\n" + each("{x};{y}"),
}


@pytest.mark.parametrize("form", READABLE)
def test_ordinary_layouts_need_no_setting_and_columns_shows_the_same(tmp_path, form):
    path = saved(tmp_path, READABLE[form])
    assert read(path, "y") == Y
    (shown,) = (column for column in columns_of(path) if column["name"] == "y")
    assert (shown["rows"], shown["values"]) == (4, "2.5 to 7.9")


@pytest.mark.parametrize(
    ("text", "words", "settings"),
    [
        ("x,y\n1,2.5\n2,4.1\nBattery low\n3,6.4\n4,7.9\n", "Line 4.*--ignore 4", {"ignore": 4}),
        ("x,y\n1,2.5\n2,4.1\nBattery low\n3,6.4\n4,7.9\n", "--table all", {"table": "all"}),
        (f"x,y\n{ROWS}5\n5\n", "line 6.*--ignore 6-", {"ignore": "6-"}),
        ('x,y,n\n1,2.5,"\n2,4.1,"\n3,6.4,a\n4,7.9,b\n', "line 2.*--quote", {"quote": "none"}),
        ('x,y,n\n1,2.5,a\n2,4.1,"b\n3,6.4,c\n4,7.9,d\n', "line 3.*--quote", {"quote": "none"}),
        ('x,y,n\n1,2.5,"a\n8,9,b"\n2,4.1,c\n3,6.4,c\n4,7.9,d\n', "--quote '\"'", {"quote": '"'}),
        ("x:y\n" + ROWS.replace(",", ":"), "--delimiter", {"delimiter": ":"}),
        ("x,y\n1,2.5\n2,4.1 p\n3,6.4\n4,7.9 p\n", "line 3.*--flags", {"flags": "p"}),
    ],
)
def test_a_refusal_names_a_setting_that_then_works(tmp_path, text, words, settings):
    with pytest.raises(bl.InputError, match=words):
        bl.fit("y ~ x", path := saved(tmp_path, text))
    assert read(bl.File(path, **settings), "y") == Y
    flags = [word for name, value in settings.items() for word in (f"--{name}", value)]
    assert json.loads(run("fit", path, "y ~ x", "--json", *flags).stdout)["rows_used"] == 4


@pytest.mark.parametrize(
    "text",
    ["Min,1\nMean,2\nMax,3", "Poor,1\nGood,3\nAverage,2", "Tom,10,3\nAnn,11,5\nAl,9,1\nMax,11,4"],
)
def test_a_level_is_not_taken_for_a_statistic_by_chance(tmp_path, text):
    assert len(read(bl.File(saved(tmp_path, text), header=0), "c2")) == text.count("\n") + 1


def test_a_row_that_is_its_columns_mean_can_be_kept(tmp_path):
    path = saved(tmp_path, "g,y\nlow,1\nmid,2\nhigh,6\nmean,3\n")
    assert "--footer keep" in note(bl.fit("y ~ 1", path), "passed-over")
    assert read(bl.File(path, footer="keep"), "y") == [1, 2, 6, 3]


def test_a_word_for_the_first_rows_one_number_is_no_heading(tmp_path):
    path = saved(tmp_path, "name,y\nAl,absent\nBo,12\nCy,14\n")
    with pytest.raises(bl.InputError, match=r"Line 2.*--na"):
        bl.fit("y ~ 1", path)
    assert "Line 2" in run("columns", path).stderr
    assert [column["name"] for column in columns_of(path, "--na", "absent")] == ["name", "y"]
    assert read(bl.File(path, na="absent"), "y") == [None, 12, 14]


@pytest.mark.parametrize(
    "text",
    [
        "XUNITS\tNM\nYUNITS\tABS\nNPOINTS\t4\nMINY\t0.025\nXYDATA\n" + each("{x}\t{y}"),
        "Unit =cm\nUnit =Deg\n[Data]\n4\n" + each("{x}  {y}") + "END OF DATA\n",
        "Sample\tChannel\tSet\tMethod\n14\t2475ChA ex280/em350\tSEC\tSup6\n" + each("{x}\t{y}"),
        each("Fleet wood {key},{y},8,3.5").replace("Fleet wood 5", "Valiant"),
        each("{x}24,{y},Stomach").replace("7.9,Stomach", "7.9,Large bronchus"),
    ],
)
def test_files_with_no_header_are_given_none(tmp_path, text):
    path = saved(tmp_path, text)
    assert (columns_of(path)[0]["name"], read(path, "c2")) == ("c1", Y)


def test_one_setting_above_labelled_rows_does_not_stop_a_fit(tmp_path):
    assert read(saved(tmp_path, "Operator,Ann\nsite,y\n" + each("s{x},{y}")), "y") == Y


def test_row_names_are_announced(tmp_path):
    fit = bl.fit("y ~ x", saved(tmp_path, READABLE["R's, unquoted"]))
    assert "row names" in note(fit, "read-as")


@pytest.mark.parametrize("row", ["Ann,0,BLQ,BLQ", "Ann,lost,lost,lost"])
def test_a_first_row_of_words_is_not_taken_for_units(tmp_path, row):
    path = saved(tmp_path, f"who,x,y,z\n{row}\n" + NAMED.replace("\n", ",1\n"))
    with pytest.raises(bl.InputError, match="ine 2"):
        bl.fit("y ~ x", path)


@pytest.mark.parametrize("blank", [10, 1500])
def test_each_prediction_stands_beside_its_row(tmp_path, blank, small_batches):
    bl.fit("y ~ x", {"x": X, "y": [2, 4, 6, 8]}, sigma=1).save(model := tmp_path / "fit.json")
    rows = [f"r{x},{x}," for x in range(4000)]
    rows[blank:blank] = [",,", "", "# a comment", "gap,,"]
    result = run("predict", model, saved(tmp_path, "\n".join(["id,x,y", *rows])))
    printed = list(csv.DictReader(io.StringIO(result.stdout)))
    assert printed.pop(blank)["mean"] == ""
    assert [row["id"] for row in printed] == [f"r{x}" for x in range(4000)]
    assert [float(row["mean"]) for row in printed] == pytest.approx(range(0, 8000, 2), abs=1e-6)
    assert f"line {blank + 4} (comments)" in result.stderr


def test_a_file_of_labels_alone_gets_its_predictions(tmp_path):
    sites = ["New York", "7", "Rome", "New York"]
    bl.fit("y ~ site", {"site": sites, "y": Y}).save(model := tmp_path / "fit.json")
    result = run("predict", model, saved(tmp_path, "\n".join(["site", *sites, *sites])), "--curve")
    assert [row["site"] for row in csv.DictReader(io.StringIO(result.stdout))] == sites * 2


@pytest.mark.parametrize("header", ["m,g", "g,m", "g", "g,y", "m,g,y"])
@pytest.mark.parametrize(
    "labels", ["1,2,3,new", "1,new,2,3", "new,1,2,3", "new,old,1", "1,2,3,a new one"]
)
def test_text_among_a_categorys_numerals_is_a_label(tmp_path, header, labels):
    rows = [{"m": "ABCD"[n], "g": g, "y": f"{n}.5"} for n, g in enumerate(labels.split(","))]
    lines = [",".join(row[name] for name in header.split(",")) for row in rows]
    path = saved(tmp_path, "\n".join([header, *lines, ""]))
    assert read(path, "g", "category") == labels.split(",")


def test_units_and_totals_are_still_no_labels(tmp_path):
    path = saved(tmp_path, "g,y\nid,kg\n1,2.5\nnew,4.1\n3,6.4\nTotal,13.0\nSource: our lab\n")
    assert read(path, "g", "category") == ["1", "new", "3"]


def test_a_group_named_in_words_is_fitted_updated_and_predicted(tmp_path):
    rows = "".join(f"{'AB'[n % 2]},{n // 4},{n * 7 % 5 + n // 4}\n" for n in range(20))
    path, model = saved(tmp_path, f"m,g,y\n{rows}A,the odd one,3\n"), tmp_path / "m.json"
    fit = bl.fit("y ~ m + (1 | g)", path)
    assert (fit.rows_used, fit.update(path).rows_used) == (21, 42)
    fit.save(model)
    result = run("predict", model, saved(tmp_path, "m,g\nA,1\nA,2\nA,3\nA,new\n", "new.csv"))
    last = list(csv.DictReader(io.StringIO(result.stdout)))[-1]
    assert last["g"] == "new"
    assert float(last["sd"]) == pytest.approx(fit.predict({"m": "A"}).sd[0])
