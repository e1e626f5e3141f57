"""One table, written in any dialect, layout and container, gives its own rows or our error."""

import csv
import datetime
import gzip
import io
import os
import random
from collections import Counter
from contextlib import suppress

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bayeslin as bl
from bayeslin.data.columns import joined_batches, stored
from bayeslin.data.sources import open_source
from bayeslin.data.tables.blocks import split
from bayeslin.data.tables.layout import Role

SEEDS = int(os.environ.get("BAYESLIN_SEEDS", 120))
LABELS = ["North", "São Paulo", "a,b;c|d", 'say "hi"', "two\nlines", "#12", "Total cover", "x"]
DATES = [
    "%Y-%m-%d %H:%M",
    "%Y-%m-%dT%H:%M:%SZ",
    "%d.%m.%Y %H:%M",
    "%m/%d/%Y %I:%M %p",
    "%d %b %Y %H:%M",
]
TITLES = ["Run 7", "Exported on 2024-01-05", 'The "big" run', "Gain: 2", '# a 5" tube', "", "sep=x"]
FOOTERS = ["End of data", "Source: lab 4", "", "# done", "(c) 2024 The Lab"]


def table(rng):
    count = rng.choice([4, 9, 60, 400, 1100])
    levels = rng.sample(LABELS, rng.randint(2, 4))
    start = datetime.datetime(2024, 1, 13)

    def number(scale, digits):
        return None if rng.random() < gaps else round(rng.gauss(0, scale), digits)

    gaps = rng.choice([0, 0.1])
    columns = {
        "when": [start + datetime.timedelta(minutes=977 * row) for row in range(count)],
        "site": [rng.choice(levels) for _ in range(count)],
        "n": [rng.randrange(900) for _ in range(count)],
        "dose": [number(3000, 2) for _ in range(count)],
        "y": [number(5, 4) for _ in range(count)],
    }
    names = ["y", *rng.sample(["when", "site", "n", "dose"], rng.randint(1, 4))]
    rng.shuffle(names)
    return {name: columns[name] for name in names}


def as_lines(rng, columns, delimiter):
    """The header and the rows, a string each."""
    decimal, gap, date = rng.choice(".,"), rng.choice(["", "NA", "NaN"]), rng.choice(DATES)
    grouped, quoting = rng.random() < 0.2, rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    joint = rng.choice([delimiter, delimiter + " "]) if delimiter != "\t" else delimiter

    def cell(value):
        if isinstance(value, float):
            text = f"{value:,}" if grouped else f"{value:.4f}"
            value = text if decimal == "." else text.translate(str.maketrans(",.", ".,"))
        text = value.strftime(date) if isinstance(value, datetime.date) else str(value)
        if value is None:
            return gap or ("NA" if delimiter == " " else "")
        csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting).writerow([text])
        return file.getvalue()[:-2]

    return [
        joint.join(map(cell, row)) for row in [list(columns), *zip(*columns.values(), strict=True)]
    ]


def dressed(rng, columns):
    """The text, the line on which each row starts, and whether a line is there that is no row's."""
    delimiter = rng.choice(",;\t| ")
    header, *rows = as_lines(rng, columns, delimiter)
    blank = delimiter.strip() * (len(columns) - 1)
    entries = [(row, True) for row in rows]
    damaged = rng.random() < 0.2
    odd = rng.choices(["", "  ", blank, "# lunch", "-----"], k=rng.choice([0, 1, 5]))
    odd = odd or [header] * rng.randrange(2)
    odd += [rng.choice(["Battery low", "5", f"\nYearly\n{header}"])] * damaged
    for line in odd:
        entries.insert(rng.randint(1, len(entries) - 1), (line, False))
    units = [delimiter.join(["[u]"] * len(columns))] * (rng.random() < 0.2)
    above = [*rng.sample(TITLES, rng.choice([0, 0, 1, 3])), header, *units]
    below = rng.sample(FOOTERS, rng.choice([0, 0, 2]))
    entries = [*((line, False) for line in above), *entries, *((line, False) for line in below)]
    starts, line = [], 1
    for text, is_row in entries:
        starts += [line] * (is_row and bool(text.strip(" ,;|\t")))
        line += 1 + text.count("\n")
    return "\n".join(text for text, _ in entries) + rng.choice(["", "\n"]), starts, damaged


def contents(data, names):
    """The rows as they were read, less any that are all gaps, and the batch."""
    batch = joined_batches(list(open_source(data, names).batches(dict.fromkeys(names))), names)
    columns = {}
    for name, column in batch.columns.items():
        values = stored(column).tolist()
        if hasattr(column, "levels"):
            columns[name] = [" ".join(column.levels[code].split()) for code in values]
        else:
            columns[name] = [round(value, 7) if value == value else None for value in values]
    return [
        row for row in zip(*columns.values(), strict=True) if any(c is not None for c in row)
    ], batch


@pytest.mark.parametrize("block", range(4))
def test_any_text_gives_the_same_rows_or_our_error(tmp_path, monkeypatch, block):
    outcomes = Counter()
    for seed in range(block, SEEDS, 4):
        rng = random.Random(seed)
        text, starts, damaged = dressed(rng, columns := table(rng))
        data = text.replace("\n", rng.choice(["\n", "\r\n", "\r"]))
        data = data.encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))
        path = tmp_path / f"{seed}.csv{rng.choice(['', '', '.gz'])}"
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
        expected, found = contents(columns, list(columns))[0], []
        for size in (2**24, rng.randint(600, 20_000)):
            monkeypatch.setattr("bayeslin.data.arrow.BATCH_BYTES", size)
            monkeypatch.setattr("bayeslin.data.tables.page.SMALL", min(size, 2**16))
            try:
                rows, batch = contents(path, list(columns))
            except bl.InputError as error:
                found.append(None)
                if not damaged:
                    pytest.fail(f"seed {seed}: {error}")
                continue
            assert rows == expected, f"seed {seed}"
            assert [int(batch.place(row).split()[1]) for row in range(batch.size)] == starts, seed
            assert open_source(path).layout == open_source(path, list(columns)).layout, seed
            found.append(batch.remarks)
        assert found[0] == found[1], f"seed {seed}"
        outcomes[found[0] is None] += 1
    assert outcomes[False] > outcomes[True] > 0


@pytest.mark.parametrize("seed", range(12))
def test_any_container_gives_the_same_rows(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr("bayeslin.data.arrow.BATCH_BYTES", rng.randint(600, 20_000))
    frame = pd.DataFrame(columns := table(rng))
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=rng.randint(3, 500))
    rows = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    for _ in range(rng.randrange(4)):
        rows.insert(rng.randrange(len(rows) + 1), [])
    book, margin = openpyxl.Workbook(), [None] * rng.randrange(3)
    for row in [[title] for title in rng.sample(TITLES, 2)] + rows:
        book.active.append(margin + row)
    book.save(tmp_path / "rows.xlsx")
    stream = pa.table(frame).to_reader(rng.randint(1, 50))
    expected = contents(columns, list(columns))[0]
    files = tmp_path / "rows.parquet", tmp_path / "rows.xlsx"
    for data in (frame, frame.convert_dtypes(), pl.from_pandas(frame), stream, *files):
        assert contents(data, list(columns))[0] == expected


@pytest.mark.parametrize("seed", range(30))
def test_cells_are_split_as_pythons_csv_splits_them(seed):
    rng = random.Random(seed)
    cells = ["", "1", "a b", 'q"q', "x,y", "l\nm", "é", ",", '"']
    rows = [rng.choices(cells, k=rng.choice([3, 3, 3, 2, 5])) for _ in range(40)]
    csv.writer(file := io.StringIO(), lineterminator="\n").writerows(rows)
    block = split(file.getvalue().encode(), ",", '"', rng.choice([1, 3, 600])).block
    assert [record.cells for record in block.records(pd.RangeIndex(40).to_numpy())] == rows
    for place in range(6):
        assert block.column(place).to_pylist() == [(row + [""] * 6)[place] for row in rows]


@pytest.mark.parametrize("seed", range(20))
def test_the_short_cut_takes_for_a_row_only_what_the_rule_does(tmp_path, seed):
    rng = random.Random(seed)
    header, *rows = as_lines(rng, columns := table(rng), ",")
    (tmp_path / "rows.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    layout = open_source(tmp_path / "rows.csv").layout
    cells = ["", "1", " 2.5", "-", "---", "#3", "# c", "Total", "y", "NA", "3 of 4", "-x1", "ERR"]
    lines = [header, *(",".join(rng.choices(cells, k=len(columns))) for _ in range(300))]
    block = split("\n".join(lines).encode() + b"\n", ",", '"', layout.fields).block
    sure = layout.surely_rows(block).nonzero()[0]
    assert {layout.role(record.cells, apart=True) for record in block.records(sure)} == {Role.ROW}


SCRAPS = [
    *'",;\t |\n\r#\0-:1xé²\ufeff',
    "\n\n",
    "Total",
    "Mean",
    "1,234",
    "12:30",
    "2020-01-01",
    "---",
]
SETTINGS = {
    "header": 1,
    "table": "all",
    "skip": 1,
    "delimiter": "space",
    "quote": "'",
    "flags": "x",
}


def test_any_scraps_give_batches_or_our_error(tmp_path):
    read = 0
    for seed in range(2 * SEEDS):
        rng = random.Random(seed)
        text = "".join(rng.choices(SCRAPS + ["\n", ",", "2"] * 4, k=rng.randint(0, 40)))
        (path := tmp_path / "scraps.csv").write_bytes(text.encode())
        settings = dict(rng.sample(sorted(SETTINGS.items()), rng.randrange(2)))
        with suppress(bl.InputError):
            source = open_source(bl.File(path, **settings))
            for batch in source.batches(dict.fromkeys(source.addresses()), written=True):
                assert {len(cells) for cells in (batch.written or {}).values()} <= {batch.size}
            read += 1
    assert read > SEEDS / 4
