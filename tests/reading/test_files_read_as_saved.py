import datetime
import gzip
import json
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

import bayeslin as bl
from bayeslin.cli import app
from bayeslin.data import arrow
from support import assert_close, assert_same_fit

FORMULA = "reading ~ dose + site + day"
DAYS = [datetime.date(2024, 1, 3) + datetime.timedelta(9 * i) for i in range(12)]
SITES = ["North", "South", "Zürich"] * 4
DOSES = [19.11, 8.09, 1.23, 0.5, 24.4, 27.38, 18.2, 21.88, 16.31, 28.05, 24.48, 0.08]
READINGS = [
    131.7,
    1517.1,
    1288.4,
    -570.5,
    2140.2,
    2301.9,
    99.1,
    2090.4,
    1822.8,
    560.3,
    2171.6,
    1190.5,
]
FRAME = pd.DataFrame(
    {"day": pd.to_datetime(DAYS), "site": SITES, "dose": DOSES, "reading": READINGS}
)


def lines(delimiter=",", date="%Y-%m-%d", number=str, header="day site dose reading"):
    rows = zip(DAYS, SITES, DOSES, READINGS, strict=True)
    cells = ([d.strftime(date), s, number(x), number(y)] for d, s, x, y in rows)
    return [delimiter.join(row) for row in (header.split(" "), *cells)]


def comma(value):
    return str(value).replace(".", ",")


def european(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


HEAD, *BODY = lines()
SAVED = {
    "clean": lines(),
    "semicolons and decimal commas": lines(";", number=comma),
    "tabs and decimal commas": lines("\t", number=comma),
    "quoted decimal commas": lines(number=lambda v: f'"{comma(v)}"'),
    "thousands commas": lines(number=lambda v: f'"{v:,}"'),
    "thousands points": lines(";", number=european),
    "thousands spaces": lines(";", number=lambda v: european(v).replace(".", "\u00a0")),
    "typographic minus": lines(number=lambda v: str(v).replace("-", "−")),
    "exponents": lines(number=lambda v: f"{v:.6E}"),
    "aligned": ["  " + line for line in lines("     ")],
    "one space": lines(" "),
    "aligned, with a time": lines("   ", date="%Y-%m-%d %H:%M"),
    "bars": lines(" | "),
    "space after each comma": lines(", "),
    "trailing delimiters": [HEAD, *(line + "," for line in BODY)],
    "other case": lines(header="DAY Site Dose READING"),
    "byte order mark": ["\ufeff" + HEAD, *BODY],
    "title": ["Run 7, by the lab", "dose: 5 mg", "", HEAD, *BODY],
    "comments": ['# a 5" tube', HEAD, *BODY[:4], "# lunch, 1, 2, 3", "#" + BODY[0], *BODY[4:]],
    "header in a comment": ["# " + HEAD, *BODY],
    "units": [HEAD, ",,[mg/L],(mV)", *BODY],
    "blank lines": [HEAD, "", *BODY[:3], "   ", ",,,", *BODY[3:], "", ",,,"],
    "header again": [HEAD, *BODY[:5], HEAD, *BODY[5:]],
    "footer": [HEAD, *BODY, ">>> End of data <<<", "Source: lab 4"],
    "totals": [HEAD, *BODY, "Total,,189.71,14743.5", "Mean,,15.81,1228.6"],
    "unlabelled totals": [HEAD, *BODY, ",,189.71,14743.5"],
    "accent apart": [
        line.replace("ü", "u\u0308") if i == 3 else line for i, line in enumerate(lines())
    ],
    "gaps": [HEAD, *BODY, *(f"2024-05-01,North,{gap},1" for gap in ("", "NA", "n/a", "-", "#N/A"))],
    **{
        f"dates like {form}": lines(";", date=form)
        for form in (
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%Y/%m/%d",
            "%d %b %Y",
            "%B %d, %Y",
            "%Y-%m-%dT%H:%MZ",
        )
    },
}


def write(folder, rows, ending="\n", name="run.csv", encoding="utf-8"):
    (folder / name).write_bytes((ending.join(rows) + ending).encode(encoding))
    return folder / name


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_saved_gives_the_clean_result(tmp_path, form, ending):
    fit = bl.fit(FORMULA, write(tmp_path, SAVED[form], ending))
    assert fit.rows_used == 12
    assert_same_fit(fit, bl.fit(FORMULA, FRAME))


@pytest.mark.parametrize("form", [form for form in SAVED if "total" not in form])
def test_the_middle_of_a_long_file_is_read_like_its_ends(tmp_path, form, monkeypatch):
    monkeypatch.setattr(arrow, "BATCH_BYTES", 20_000)
    rows = SAVED[form]
    first = next(i for i, row in enumerate(rows) if "North" in row)
    last = max(i for i, row in enumerate(rows) if "North" in row or "rich" in row) + 1
    long = [*rows[:first], *rows[first:last] * 200, *rows[last:]]
    assert_same_fit(
        bl.fit(FORMULA, write(tmp_path, long)), bl.fit(FORMULA, pd.concat([FRAME] * 200))
    )


@pytest.mark.parametrize("form", ["clean", "tabs and decimal commas", "aligned", "one space"])
def test_without_a_header_the_columns_are_numbered(tmp_path, form):
    fit = bl.fit("c4 ~ c3 + c2 + c1", write(tmp_path, ["Instrument 7", *SAVED[form][1:]]))
    assert_close(fit.coefficients, bl.fit(FORMULA, FRAME).coefficients)


@pytest.mark.parametrize("form", ["clean", "title", "units", "trailing delimiters", "totals"])
def test_the_dot_finds_the_other_columns(tmp_path, form):
    assert_same_fit(
        bl.fit("reading ~ .", write(tmp_path, SAVED[form])), bl.fit("reading ~ .", FRAME)
    )


def test_other_encodings(tmp_path):
    expected = bl.fit(FORMULA, FRAME)
    latin = write(tmp_path, lines(), encoding="latin-1")
    assert r"site[Z\xfcrich]" in bl.fit(FORMULA, latin).coefficients.index
    assert_same_fit(bl.fit(FORMULA, bl.File(latin, encoding="latin-1")), expected)
    wide = write(tmp_path, lines("\t"), encoding="utf-16")
    assert_same_fit(bl.fit(FORMULA, wide), expected)  # its byte-order mark declares it
    unmarked = write(tmp_path, lines("\t"), encoding="utf-16-le")
    with pytest.raises(bl.InputError, match="--encoding"):
        bl.fit(FORMULA, unmarked)
    assert_same_fit(bl.fit(FORMULA, bl.File(unmarked, encoding="utf-16-le")), expected)


def pairs(*values):
    return ["x;y", *(f"{value};{y}" for value, y in zip(values, (2, 5, 3, 9, 4), strict=True))]


@pytest.mark.parametrize(
    ("rows", "words", "settings", "lowest"),
    [
        (
            pairs(*(f"0{d}/04/2024" for d in (3, 5, 6, 7, 8))),
            "line 2.*'x'.*03/04/2024.*--dates",
            {"dates": "day-first"},
            19816,
        ),
        (
            pairs("1,234", "2,345", "3,456", "4,000", "5,500"),
            "line 2.*'x'.*1,234.*--decimal",
            {"decimal": ","},
            1.234,
        ),
        (
            pairs("1,234", "2,345", "3,456", "4,000", "950"),
            "line 2.*--thousands",
            {"thousands": ","},
            950,
        ),
        (pairs("0.4", "<0.1", "0.7", "0.9", "0.5"), "line 3.*'x'.*<0.1.*--na", {"na": "<0.1"}, 0.4),
        (pairs("<0.1", "<0.1", "<0.1", "0.9", "0.5"), "line 2.*<0.1", {"na": ["<0.1"]}, 0.5),
        (pairs("0.4", "0.2", "#DIV/0!", "0.9", "0.5"), "line 4.*#DIV/0!", {"na": "#DIV/0!"}, 0.2),
        (pairs("n.d.", "0.2", "0.3", "0.9", "0.5"), "line 2.*n.d.", {"na": "n.d."}, 0.2),
        (pairs("0.4", "0.2", "0.3", "0.9", "ERR"), "line 6.*ERR", {"na": "ERR"}, 0.2),
    ],
)
def test_doubt_names_the_cell_and_the_setting_that_ends_it(tmp_path, rows, words, settings, lowest):
    path = write(tmp_path, rows)
    with pytest.raises(bl.InputError, match=words):
        bl.fit("y ~ x", path)
    assert bl.fit("y ~ x", bl.File(path, **settings)).predictors["x"].low == lowest


def test_labels_that_differ_in_case_need_a_decision(tmp_path):
    path = write(tmp_path, pairs("wet", "dry", "Wet", "dry", "wet"))
    with pytest.raises(bl.InputError, match=r"line 4.*'Wet'.*'wet'.*--labels"):
        bl.fit("y ~ x", path)
    assert bl.fit("y ~ x", bl.File(path, labels="fold")).predictors["x"].levels == ("dry", "wet")
    assert len(bl.fit("y ~ x", bl.File(path, labels="keep")).predictors["x"].levels) == 3


def test_a_numeric_marker_matches_by_value(tmp_path):
    path = write(tmp_path, pairs("1", "-9.990", "3", "4", "6"))
    assert bl.fit("y ~ x", bl.File(path, na=-9.99)).rows_used == 4


def test_a_late_date_settles_the_order_of_early_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(arrow, "BATCH_BYTES", 4_000)
    rows = ["x,y", *(f"03/04/2024,{i % 7}" for i in range(3000)), "13/04/2024,1"]
    assert bl.fit("y ~ x", write(tmp_path, rows)).predictors["x"].low == 19816


def test_an_extra_field_shifts_no_column(tmp_path):
    fit = bl.fit("v ~ t", write(tmp_path, ["t,v,e", "1,20,0.5,", "2,40,0.6,"]), sigma="e")
    assert fit.observed().columns["t"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (["t,v", "1,20,5", "2,40,7"], "line 2.*decimal commas"),
        (["t,v", "1,20", "2", "3,61", "4,80"], "line 3.*1 field"),
        (["t,v", "1,20", "2,41", "3,61", "4"], "line 5.*1 field"),
        (["t,v,note", "1,20,a", '2,41,"b', "3,61,c", "4,80,d"], "line 3.*quotation mark"),
        (["t,v,v", "1,20,3", "2,41,4"], "2 columns are named 'v'"),
        ([], "empty"),
    ],
)
def test_a_damaged_table_is_refused(tmp_path, rows, words):
    with pytest.raises(bl.InputError, match=words):
        bl.fit("v ~ t", write(tmp_path, rows))


@pytest.mark.parametrize("filler", [3, 100_000])
def test_no_digit_is_lost_and_no_type_is_guessed(tmp_path, filler):
    rows = ["x,y", *["0,0"] * filler, "0.25,0.00000000000000123456", *["0,0"] * filler]
    observed = bl.fit("y ~ x", write(tmp_path, rows)).observed()
    assert observed.columns["x"].max() == 0.25
    assert observed.response.max() == 1.23456e-15


@pytest.mark.parametrize("bad", ["<0.1", "inf"])
def test_a_bad_cell_deep_in_a_compressed_file_is_named_by_its_line(tmp_path, bad):
    rows = ["x,y", *["1.5,2"] * 50_000, "", f"{bad},3", *["2.5,1"] * 500]
    (path := tmp_path / "run.csv.gz").write_bytes(gzip.compress("\n".join(rows).encode()))
    with pytest.raises(bl.InputError, match="line 50003 of"):
        bl.fit("y ~ x", path)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


CELLS = [
    ["Day", "Site", "Dose", "Reading"],
    *map(list, zip(DAYS, SITES, DOSES, READINGS, strict=True)),
]


def test_a_workbook_gives_the_clean_result(tmp_path):
    table = [
        ["Run 7"],
        [],
        *([None, *row] for row in CELLS),
        [None, "Total", None, 189.71, 14743.5],
    ]
    path = workbook(tmp_path / "run.xlsx", Notes=[["Read me"]], Data=table)
    assert_same_fit(bl.fit(FORMULA, path), bl.fit(FORMULA, FRAME))


def test_a_choice_of_sheets_is_the_users(tmp_path):
    path = workbook(tmp_path / "run.xlsx", Monday=CELLS, Tuesday=CELLS[:9])
    with pytest.raises(bl.InputError, match=r"Monday.*Tuesday.*--sheet"):
        bl.fit(FORMULA, path)
    assert [bl.fit(FORMULA, bl.File(path, sheet=s)).rows_used for s in ("Tuesday", 1)] == [8, 12]


def test_a_spreadsheets_error_is_not_a_gap(tmp_path):
    path = workbook(tmp_path / "run.xlsx", Data=[*CELLS, [DAYS[0], "North", "#DIV/0!", 1.0]])
    with pytest.raises(bl.InputError, match=r"line 14.*#DIV/0!"):
        bl.fit(FORMULA, path)


def test_a_setting_that_cannot_apply_is_refused(tmp_path):
    with pytest.raises(bl.InputError, match="--sheet"):
        bl.fit(FORMULA, bl.File(write(tmp_path, lines()), sheet="Data"))


def run(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), **options)


def test_standard_input_serves_a_fit_of_two_passes():
    text = "\n".join(SAVED["semicolons and decimal commas"])
    result = run("fit", "-", "reading ~ spline(dose, 3)", "--json", input=text)
    means = [row["mean"] for row in json.loads(result.stdout)["coefficients"]]
    assert_close(means, bl.fit("reading ~ spline(dose, 3)", FRAME).coefficients["mean"])


def test_columns_shows_how_a_file_was_read(tmp_path):
    rows = ["Run 7", HEAD, ",,mg,mV", *BODY, "2024-05-01,North,NA,<5"]
    shown = json.loads(run("columns", write(tmp_path, rows), "--json").stdout)
    assert "header is line 2" in shown["layout"][0]
    assert [c["kind"] for c in shown["columns"]] == ["date", "category", "number", "unreadable"]
    assert shown["columns"][2]["missing"] == 1
    assert "line 16" in shown["columns"][3]["values"]


def test_predictions_echo_cells_that_a_spreadsheet_will_not_run(tmp_path):
    bl.fit("reading ~ dose", FRAME).save(model := tmp_path / "model.json")
    result = run("predict", model, write(tmp_path, ["Dose;note", "-1,50;=1+1", "2,5;@x"]))
    cells = [line.rsplit(",", 4)[0] for line in result.stdout.splitlines()]
    assert cells == ["Dose,note", '"-1,50",\'=1+1', '"2,5",\'@x']


def test_the_command_is_quiet_under_a_closed_pipe_and_light_on_imports(tmp_path):
    heavy = "*{'pandas', 'matplotlib'} & set(sys.modules)"
    script = "import atexit, sys; from bayeslin.cli import main; "
    script += f"atexit.register(lambda: print({heavy}, end='', file=sys.stderr)); main()"
    command = [sys.executable, "-c", script, "fit", write(tmp_path, lines()), FORMULA]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


def test_version_and_help():
    assert run("--version").stdout == f"bayeslin {bl.__version__}\n"
    assert "Examples" in run("fit", "--help").stdout


@pytest.mark.parametrize(
    ("name", "x", "y", "options"),
    [
        (
            "spectrasuite_OO_comma.txt",
            0,
            1,
            {"sep": "\t", "decimal": ",", "skiprows": 17, "skipfooter": 1},
        ),
        (
            "avantes_spectrum.ttt",
            "Wave",
            "Transmittance",
            {"sep": ";", "decimal": ",", "skiprows": 7, "usecols": [0, 4]},
        ),
        ("dilatometer_DIL805.asc", 2, 3, {"sep": r"\s+", "decimal": ",", "skiprows": 4}),
        ("co2_mm_mlo.txt", 2, 3, {"sep": r"\s+", "comment": "#"}),
        ("SCPUnion2.1_mu_vs_z.txt", 1, 2, {"sep": "\t", "comment": "#"}),
        (
            "penguins_raw.csv",
            "`Flipper Length (mm)`",
            "`Body Mass (g)`",
            {"skiprows": 1, "usecols": [11, 12]},
        ),
    ],
)
def test_instrument_files_fit_with_no_editing(reference_data, name, x, y, options):
    path = reference_data / "lab_files" / name
    table = pd.read_csv(path, header=None, engine="python", encoding="latin-1", **options)
    table = (table if "usecols" in options else table[[x, y]]).dropna().to_numpy(float)
    formula = f"{y} ~ {x}" if "usecols" in options else f"c{y + 1} ~ c{x + 1}"
    shown = json.loads(run("fit", path, formula, "--json").stdout)
    assert shown["rows_used"] == len(table)
    assert_close([row["mean"] for row in shown["coefficients"]], np.polyfit(*table.T, 1)[::-1])


def test_a_mangled_file_is_refused_at_its_first_damaged_cell(reference_data):
    path = reference_data / "lab_files" / "setaram_dsc_excel_mangled.csv"
    result = run("fit", path, "`HeatFlow (mW)` ~ `Time (s)`")
    assert result.exit_code == 2
    assert "line 2 of" in result.output
    assert "'HeatFlow (mW)' is '-12.356.778'" in result.output
