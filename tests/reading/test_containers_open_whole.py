"""Folders, compressed files, workbooks and statistical files give all their rows, once."""

import bz2
import datetime
import gzip
import json
import lzma
import shutil
import zipfile

import dask.dataframe as dd
import numpy as np
import odfdo
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter
import xlwt
from dask import distributed
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import bayeslin as bl
from bayeslin.data.sources import open_source
from files import note, read, run, saved
from support import assert_close, assert_same_fit

RNG = np.random.default_rng(8)
D = pd.DataFrame({"site": list("abc") * 8, "year": [2020, 2021] * 12, "x": RNG.normal(size=24)})
D["y"] = D.x + RNG.normal(size=24)
TEXT = D.to_csv(index=False)


@pytest.fixture(scope="module")
def scheduler():
    settings = {"processes": False, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, protocol="tcp", **settings) as cluster:
        yield cluster.scheduler_address


def test_a_folder_is_what_a_data_set_reader_makes_of_it(tmp_path, scheduler):
    folder = tmp_path / "rows"
    dd.from_pandas(D, 2).to_parquet(folder, partition_on=["site", "year"])
    for junk in ("_temporary", ".ipynb_checkpoints"):
        shutil.copytree(folder / "site=a", folder / junk)
    (folder / "README.md").write_text("Rows")
    expected = bl.fit("y ~ .", D[["y", "x", "site", "year"]])
    assert_same_fit(bl.fit("y ~ .", folder), expected)
    for flags in ((), ("--scheduler", scheduler)):
        shown = json.loads(run("fit", folder, "y ~ .", "--json", *flags).stdout)
        assert_close([row["mean"] for row in shown["coefficients"]], expected.coefficients["mean"])


def test_a_part_that_lacks_a_column_is_named(tmp_path, scheduler):
    D.to_parquet(tmp_path / "1.parquet")
    D.drop(columns="x").to_parquet(tmp_path / "2.parquet")
    for flags in ((), ("--scheduler", scheduler)):
        result = run("fit", tmp_path, "y ~ x", *flags)
        assert result.exit_code == 2
        assert "2.parquet: There is no column 'x'" in result.stderr


def test_the_workers_report_the_lines_that_they_pass_over(tmp_path, scheduler):
    for name in "12":
        saved(tmp_path, f"Run\n{TEXT}", f"{name}.csv")
    shown = json.loads(
        run("fit", tmp_path / "*.csv", "y ~ x", "--json", "--scheduler", scheduler).stdout
    )
    assert shown["rows_used"] == 48
    assert [each["kind"] for each in shown["notes"]].count("passed-over") == 2


def test_an_index_is_fitted_only_if_it_is_named(tmp_path):
    D[["year", "x", "y"]].set_index("year").to_parquet(path := tmp_path / "rows.parquet")
    assert_same_fit(bl.fit("y ~ .", path), bl.fit("y ~ x", D))
    assert_same_fit(bl.fit("y ~ x + year", path), bl.fit("y ~ x + year", D))


def test_workers_that_keep_dying_are_reported():
    def die(_):
        raise distributed.KilledWorker("task", None, 3)

    with pytest.raises(bl.InputError, match="kept dying"):
        bl.fit("y ~ x", dd.from_pandas(D, 2).map_partitions(die, meta=D))


@pytest.mark.parametrize(
    ("suffix", "pack"), [("bz2", bz2.compress), ("xz", lzma.compress), ("gz", gzip.compress)]
)
def test_every_compressed_stream_is_read_or_refused(tmp_path, suffix, pack):
    middle = TEXT.index("\n", len(TEXT) // 2) + 1
    first, second = pack(TEXT[:middle].encode()), pack(TEXT[middle:].encode())
    path = tmp_path / f"rows.csv.{suffix}"
    for whole in (first + second, first + bytes(4) + second + bytes(8)):
        path.write_bytes(whole)
        assert read(path, "y") == list(D.y)
    for damaged in (b"?" + second[1:], second[:-9], second[:20] + bytes(9) + second[29:]):
        path.write_bytes(first + damaged)
        with pytest.raises(bl.InputError, match="Cannot read"):
            read(path, "y")


def test_an_archive_of_one_file_is_that_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "rows.zip", "w") as archive:
        archive.writestr("a.csv", TEXT)
    assert read(path, "y") == list(D.y)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", TEXT)
    with pytest.raises(bl.InputError, match=r"a.csv and b.csv"):
        read(path, "y")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "utf-8-sig"])
def test_a_byte_order_mark_declares_the_encoding(tmp_path, encoding):
    assert read(saved(tmp_path, "größe\ty\né\t1\nß\t2\n", encoding=encoding), "größe") == ["é", "ß"]


@pytest.mark.parametrize("name", ["1.csv", "*.csv", "1.parquet"])
def test_a_file_that_changes_between_passes_is_refused(tmp_path, name):
    def write(rows):
        rows.to_csv(tmp_path / "1.csv", index=False)
        rows.to_parquet(tmp_path / "1.parquet")

    def truncating(x):
        if not done:
            done.append(write(D[:12]))
        return x

    write(D)
    saved(tmp_path, TEXT, "0.csv" if "*" in name else "other")
    done = []
    with pytest.raises(bl.InputError, match="changed while it was being read"):
        bl.fit("y ~ spline(f(x), 4)", tmp_path / name, functions={"f": truncating})


def test_a_file_that_is_replaced_while_open_is_read_as_it_was(tmp_path, small_batches):
    path = saved(tmp_path, "x,y\n" + "".join(f"{n},1\n" for n in range(9000)))
    batches = open_source(path).batches({"x": None}, written=True)
    seen = [next(batches)]
    saved(tmp_path, "x,y\n" + "7,7\n" * 9000, "new.csv").replace(path)
    for batch in [*seen, *batches]:
        assert batch.columns["x"].tolist() == list(map(float, batch.written["x"]))
    assert batch.written["x"][-1] == "8999"


DAY = datetime.date(2024, 1, 31)
CELLS = [
    ["site", "day", "x", "y"],
    ["a", DAY, 1.234, 2],
    [None, DAY, 2.5, None],
    ["b", DAY, 3.125, "error"],
]


def as_xlsx(path):
    book = openpyxl.Workbook()
    for row in CELLS:
        book.active.append(["#DIV/0!" if cell == "error" else cell for cell in row])
    book.active.merge_cells("A2:A3")
    book.save(path)


def as_xls(path):
    sheet = (book := xlwt.Workbook()).add_sheet("Data")
    sheet.merge(1, 2, 0, 0)
    sheet._cell_overwrite_ok = True
    for line, row in enumerate(CELLS):
        for place, cell in enumerate(row):
            if cell == "error":
                sheet.row(line).set_cell_error(place, "#DIV/0!")
            elif cell is not None:
                sheet.write(
                    line,
                    place,
                    cell,
                    xlwt.easyxf(num_format_str="YYYY-MM-DD" if cell == DAY else "General"),
                )
    book.save(path)


def as_ods(path):
    document, table = odfdo.Document("spreadsheet"), odfdo.Table("Data")
    table.set_values(CELLS)
    error = odfdo.Cell("#DIV/0!")  # as LibreOffice writes it
    error.set_attribute("office:string-value", "")
    error.set_attribute("calcext:value-type", "error")
    table.set_cell("D4", error)
    table.set_span("A2:A3")
    document.body.clear()
    document.body.append(table)
    document.save(path)


@pytest.mark.parametrize("write", [as_xlsx, as_xls, as_ods])
def test_each_kind_of_workbook(tmp_path, write):
    write(path := tmp_path / f"run.{write.__name__[3:]}")
    assert read(path, "site") == ["a", "a", "b"]
    assert read(path, "day") == ["2024-01-31"] * 3
    assert read(path, "x") == read(bl.File(path, decimal=","), "x") == [1.234, 2.5, 3.125]
    with pytest.raises(bl.InputError, match=r"line 4.*#DIV/0!"):
        read(path, "y")
    assert read(bl.File(path, na="#DIV/0!"), "y") == [2, None, None]


def book_of(path, rows, change=lambda book: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book)
    book.save(path)
    return path


def test_formulas_that_were_never_calculated_are_refused(tmp_path):
    rows = [["x", "y", "z"], *([x, f"=A{x + 1}*2", x % 3] for x in range(1, 6))]
    with xlsxwriter.Workbook(zeros := tmp_path / "zeros.xlsx") as book:
        sheet = book.add_worksheet()
        for line, row in enumerate(rows):
            sheet.write_row(line, 0, row)
            sheet.write_formula(line, 3, f"=C{line + 1}", value=row[2] if line else "done")
    for path in (zeros, book_of(tmp_path / "empty.xlsx", rows)):
        with pytest.raises(bl.InputError, match=r"line 2.*recalculate"):
            bl.fit("y ~ x", path)
        assert bl.fit("z ~ x", path).rows_used == 5
    assert read(zeros, "done") == [1, 2, 0, 1, 2]


def test_serial_days_follow_the_books_own_epoch(tmp_path):
    rows = [["date", "y"], [45_322, 1], [45_323.5, 2]]
    usual = book_of(tmp_path / "a.xlsx", rows)
    mac = book_of(tmp_path / "b.xlsx", rows, lambda book: setattr(book, "epoch", CALENDAR_MAC_1904))
    assert read(bl.File(usual, dates="serial"), "date") == ["2024-01-31", "2024-02-01T12:00"]
    assert read(bl.File(mac, dates="serial"), "date") == ["2028-02-01", "2028-02-02T12:00"]


def test_a_workbooks_times_count_in_days(tmp_path):
    rows = [
        ["t", "span"],
        [datetime.time(6), datetime.timedelta(1.5)],
        [datetime.time(18), datetime.timedelta(0.25)],
    ]
    path = book_of(tmp_path / "run.xlsx", rows)
    assert (read(path, "t"), read(path, "span")) == ([0.25, 0.75], [1.5, 0.25])


def test_hidden_sheets_and_lock_files_are_not_data(tmp_path):
    def hide(book):
        book.copy_worksheet(book.active).sheet_state = "veryHidden"

    for name in "12":
        book_of(tmp_path / f"{name}.xlsx", [list(D), *D.to_numpy().tolist()], hide)
    (tmp_path / "~$1.xlsx").write_bytes(b"\x05Owner" + bytes(150))
    assert bl.fit("y ~ x", tmp_path / "*.xlsx").rows_used == 48
    assert bl.fit("y ~ x", bl.File(tmp_path / "1.xlsx", sheet=2)).rows_used == 24


@pytest.mark.parametrize("name", ["run.xls", "run.DTA"])
def test_text_that_is_named_as_something_else_is_text(tmp_path, name):
    assert read(saved(tmp_path, TEXT, name), "y") == list(D.y)


@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt"])
def test_statistical_files(tmp_path, suffix):
    frame = D.assign(day=DAY, dose=[2.0, 1.0, np.nan] * 8, age=[30.0, 99.0] * 12)
    frame.loc[0, "site"] = ""
    labels = {"dose": {1: "low", 2: "high"}, "age": {99: "refused"}}
    options = {} if suffix == "xpt" else {"variable_value_labels": labels}
    write = getattr(pyreadstat, "write_" + suffix.replace("xpt", "xport"))
    write(frame, path := tmp_path / f"rows.{suffix}", **options)
    assert_same_fit(bl.fit("y ~ x + site", path), bl.fit("y ~ x + site", D[1:]))
    assert read(path, "day") == ["2024-01-31"] * 24
    assert read(path, "dose", "number")[:3] == [2, 1, None]
    if options:
        fit = bl.fit("y ~ dose + age", path)
        assert fit.predictors["dose"].levels == ("low", "high")
        assert "99 is 'refused'" in note(fit, "read-as")
    bl.fit("y ~ x", D).save(model := tmp_path / "fit.json")
    assert run("predict", model, path).stdout.splitlines()[2].startswith("b,2021,")
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(bl.InputError, match="Cannot read"):
        bl.fit("y ~ x", path)
