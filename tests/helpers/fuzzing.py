"""Random and mutated formulas, tables and saved fits. Each gives a result or an InputError."""

import gzip
import io
import json
import re
import zipfile
from contextlib import suppress
from functools import cache

import openpyxl

import bayeslin as bl
from bayeslin.storage.envelope import checksum
from format_1 import CASES, FOLDER, FUNCTIONS, NEW, POSTERIORS
from streaming import drifting
from support import readings

DATA = readings(n=24) | {
    "site": ["North", "South", "East"] * 8,
    "day": [f"2024-{1 + n // 2:02}-{3 + n:02}" for n in range(24)],
    "a b": readings(1, 24)["x"],
    "X": readings(2, 48)["x"].reshape(24, 2),
}
NAMES = ["x", "z", "x", "z", "site", "day", "`a b`", "X", "X[1]", "count", ".", "y"]
NUMBERS = ["0", "1", "2", "3", "4", "5", "0:3", "4:5", "2.5", "-1", "1e308", "1e-320", "1/0", "0/0"]
CALLS = ["I", "log", "exp", "sqrt", "abs", "C", "maybe", "smooth", "waves"]
BASES = ["poly", "spline", "rbf", "sigmoid", "wavelet", "smooth", "fourier"]
TEXTS = ['"year"', '""', '"2024-01-01"', '"2025-01-01T00:00Z"', '"NaT"', "'today'", '"1e5"']
SYMBOLS = [*"~+-*/:^()[],|=.`'\" \n\0é²٣", "**", "range=", "degree=", "size=", *NUMBERS]
CELLS = [
    *("", " ", "NA", "-", "#", "# a", "#N/A", "Total", "mean", "x", "y", "kg", "true", "<0.1", "∞"),
    *("1,5", "1.234", "1,234.5", "1 000", "1e999", "1e-999", "1e200", "9" * 400, "1.2.3", "１２"),
    *("2024-02-30", "03/04/2024", "0000-00-00", "12:30", "20240101", "1 May 24", "45000", "²", "٣"),
    *('"', '""', '"a\nb"', "\0", "\ufeff", "\r", "\x0c", "\u2028", "\t", ";", ",", "|", "ınf"),
]
VALUES = [
    *(None, True, 0, 1, -1, 2, 0.5, 1e-300, 1e-30, 1e30, 1e200, -1e200, 10**12, 10**400),
    *("", "x", "nan", "inf", "-inf", "date", "matrix", "category", "y ~ 1", [], [[]], [0], {}),
]


def term(random, depth):
    pick, roll = random.choice, random.random()
    if not depth or roll < 0.3:
        return pick(NAMES if random.random() < 0.9 else NUMBERS)
    a, b = term(random, depth - 1), term(random, depth - 1)
    if roll < 0.5:
        ends = ", ".join(random.choices(NUMBERS + TEXTS, k=2))
        period = f"{pick(NUMBERS + TEXTS)}, " * ((basis := pick(BASES)) == "fourier")
        return f"{basis}({a}, {period}{pick(NUMBERS[:9])}{pick(['', '', f', range=({ends})'])})"
    if roll < 0.65:
        return f"{pick(CALLS)}({a})"
    power = f"{a}^{pick(NUMBERS)}"
    return pick([f"{a} {pick('+++-*:')} {b}"] * 4 + [f"({a} | {b})", f"I({a}/{b})", power])


def spliced(random, whole, pieces):
    """Text or bytes with a short stretch replaced, or with its end cut off."""
    at = random.randrange(len(whole) + 1)
    rest = whole[at + random.randrange(4) :] if random.random() < 0.9 else whole[:0]
    return whole[:at] + random.choice([whole[:0], *pieces]) + rest


def try_formula(random, folder):
    text = f"{term(random, 1) if random.random() < 0.1 else 'y'} ~ {term(random, 3)}"
    while random.random() < 0.25:
        text = spliced(random, text, SYMBOLS)
    with suppress(bl.InputError):
        return str(bl.fit(text, DATA, functions=FUNCTIONS))


def cells(random):
    names = random.sample(["x", "y", "site", "day"], 4)[: random.choice([1, 2, 4, 4, 4, 4, 4, 4])]
    rows = [[str(DATA[name][n])[:10] for name in names] for n in range(random.randrange(14))]
    rows = [names, *rows]
    while random.random() < 0.7:
        row = random.choice(rows)
        at, junk = random.randrange(len(row) + 1), random.choices(CELLS, k=random.randrange(6))
        if random.random() < 0.5:
            row[at : at + 1] = junk[: random.choice([1, 1, 1, 2])]
        else:
            rows.insert(random.choice([0, 1, len(rows), random.randrange(len(rows))]), junk)
    return rows


def damaged(random, content):
    while random.random() < 0.3:
        content = spliced(random, content, [random.randbytes(2), *map(str.encode, CELLS)])
    return content


def try_file(random, path):
    formula = random.choice(["y ~ x", "y ~ x + site", "y ~ day", "y ~ .", "c2 ~ c1"])
    options = random.choice(
        [{}] * 8 + [{"decimal": ","}, {"skip": 2}, {"dates": "serial"}, {"na": "-"}]
    )
    with suppress(bl.InputError):
        return str(bl.fit(formula, bl.File(path, **options)))


def try_text_file(random, folder):
    mark, end = random.choice([",", ";", "\t", "|", " ", "   "]), random.choice(["\n", "\r\n"])
    content = end.join(map(mark.join, cells(random))).encode()
    if random.random() < 0.05:
        content = random.randbytes(random.randrange(200))
    zipped = random.random() < 0.05
    path = folder / ("table.csv.gz" if zipped else "table.csv")
    path.write_bytes(damaged(random, gzip.compress(content, mtime=0) if zipped else content))
    return try_file(random, path)


def try_workbook(random, folder):
    book = openpyxl.Workbook()
    for row in cells(random):
        book.active.append([_stored(cell) for cell in row])
    book.save(whole := io.BytesIO())
    with zipfile.ZipFile(whole) as old, zipfile.ZipFile(path := folder / "book.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(
                name, damaged(random, old.read(name)) if "/sheet" in name else old.read(name)
            )
    if random.random() < 0.2:
        path.write_bytes(damaged(random, path.read_bytes()))
    return try_file(random, path)


def _stored(cell):
    return float(cell) if re.fullmatch(r"-?[0-9]\.[0-9]+", cell) else re.sub("[\0\x0c]", "", cell)


def _change(random, content):
    """Replace, remove or repeat one value, at any depth."""
    parent = content
    while True:
        key = random.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (isinstance(parent[key], dict | list) and parent[key] and random.random() < 0.9):
            break
        parent = parent[key]
    if (roll := random.random()) < 0.1:
        del parent[key]
    elif roll < 0.2 and isinstance(parent, list):
        parent.append(parent[key])
    else:
        parent[key] = random.choice(VALUES)


@cache
def _in_format_2(name, folder):
    formula, options = (CASES | POSTERIORS)[name]
    bl.fit(formula, drifting(n=600), **options).save(folder / "whole.json")
    return (folder / "whole.json").read_bytes()


def try_saved_fit(random, folder):
    if random.random() < 0.4:
        content = (FOLDER / f"{random.choice(list(CASES))}.json").read_bytes()
    else:
        content = _in_format_2(random.choice([*CASES, *POSTERIORS]), folder)
    if random.random() < 0.1:
        content = spliced(random, content, [random.randbytes(1), b"[", b"NaN", b"1e999"])
    else:
        whole = json.loads(content)
        _change(random, whole["content"])
        content = json.dumps(whole | {"sha256": checksum(whole["content"])}).encode()
    (path := folder / "fit.json").write_bytes(content)
    with suppress(bl.InputError):
        fit = bl.load(path, functions=FUNCTIONS)
        return str(fit), fit.predict(NEW).interval()
