"""Random and mutated formulas, tables and saved fits. Each gives a result or an InputError."""

import base64
import gzip
import io
import json
import re
import zipfile
from contextlib import suppress
from functools import cache

import numpy as np
import openpyxl

import bayeslin as bl
import crossing
from bayeslin.storage.envelope import checksum
from crossing import Cell
from format_1 import CASES, FOLDER, FUNCTIONS, NEW, POSTERIORS
from streaming import drifting
from support import readings, take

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
FLOATS = [0, 1, -1, 0.5, 1e-30, 1e3, -1e3, 1e30, -1e30, np.inf, -np.inf, np.nan]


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


SHAPES = ["decay", "peak", "sinusoid", "hinge", "step", "logistic", "saturation", "power"]
LEFT_SIDES = ["log(count)", "boxcox(weight)", "boxcox(y)", "boxcox(weight, 0.5)", "I(y > 4)", "1/y"]
NOISES = ["student", "power", "ar1", "robust", "auto", "scatter", "normal", "student(df=3)"]
WORDS = [*SYMBOLS, *("||", "<", ">=", "==", "!", " and ", " or ", "by=", "period=", "pi", "{", "}")]


def variable(random):
    """Mostly a number, so that a fair share of what is built on it can be fitted."""
    if random.random() < 0.1:
        return term(random, 1)
    return random.choice(["x", "z", "x", "z", "error", "weight", "day", "count", "site", "`a b`"])


def category(random):
    plain = ["site", "site", "count", "C(count)", "month(day)", "weekday(day)", "I(x > 1)"]
    return random.choice(plain) if random.random() < 0.85 else variable(random)


def condition(random, depth=1):
    pick = random.choice
    if depth and random.random() < 0.3:
        a, b = condition(random, depth - 1), condition(random, depth - 1)
        return pick([f"{a} and {b}", f"{a} or {b}", f"!({a})"])
    other = pick([*NUMBERS[:4] * 3, *NUMBERS, *TEXTS, '"North"', '"2024-06-01"', variable(random)])
    return f"{variable(random)} {pick(['<', '<=', '>', '>=', '==', '!='])} {other}"


def arithmetic(random, depth, leaves):
    pick, roll = random.choice, random.random()
    if not depth or roll < 0.2:
        return pick(leaves) if random.random() < 0.8 else pick([*NUMBERS, "pi", variable(random)])
    a, b = (arithmetic(random, depth - 1, leaves) for _ in range(2))
    if roll < 0.4:
        alone = f"{pick(['exp', 'log', 'sqrt', 'sin', 'abs', 'tanh', '-'])}({a})"
        return pick([alone] * 5 + [f"{pick(['max', 'min', 'boxcox'])}({a}, {b})"])
    return pick([f"{a} {pick('+-**/')} {b}", f"({a}){pick('*/^')}({b})"])


def newer_term(random, depth=1):
    pick = random.choice
    if depth and random.random() < 0.55:
        a, b = newer_term(random, depth - 1), pick([newer_term(random, 0), variable(random)])
        return pick([f"{a} + {b}"] * 4 + [f"{a} {pick('*:-')} {b}", f"{b} + maybe({a})"])
    a, b, g, h = variable(random), variable(random), category(random), category(random)
    size = pick(["", "", "", ", 4", ", 1", ", 0:1", f", {pick(NUMBERS)}"])
    effects = pick(["1", a, f"0 + {a}", f"{a} + {b}", h, f"poly({a}, 2)", term(random, 1)])
    ends = ", ".join(random.choices(NUMBERS, k=2))
    return pick(
        [
            f"({effects} {pick(['|', '||'])} {pick([g, g, f'{g}/{h}', f'{g}:{h}'])})",
            f"smooth({a}{size}, by={pick([g, b])})",
            f"smooth({a}, {b}{pick([', 4', ', size=(4, 5)', f', 4, range=(({ends}), (0, 9))'])})",
            f"smooth({a}{size}, period={pick(NUMBERS + TEXTS)})",
            f"trend({a})",
            f"offset({arithmetic(random, 1, [a, b])})",
            f"I({condition(random)})",
            f"I({arithmetic(random, 2, [a, b])})",
            f"{pick(['month', 'weekday', 'hour', 'factor'])}({pick(['day', 'day', a])})",
            f"C({g}, missing={pick([repr('level')] * 4 + TEXTS[:2])})",
            f"{pick(SHAPES)}({a}{pick(['', '', size, f', by={g}'])})",
        ]
    )


def newer_options(random):
    """Those that are written in the grammar too."""
    pick, a, g = random.choice, variable(random), category(random)
    noises = [*NOISES, f"spread({newer_term(random, 0)})", f"spread({a})", f"robust(cluster={g})"]
    noises += [f"ar1(time={a})", f"ar1(time={a}, by={g})"]
    positive = arithmetic(random, 1, ["error", "weight", "y", a])
    options = {
        "noise": " + ".join(random.choices(noises, k=pick([1, 1, 1, 2]))),
        "where": condition(random),
        pick(["weights", "sigma", "counts"]): positive,
        "x_sigma": {a: positive},
    }
    return {
        key: own for key, own in options.items() if random.random() < 0.12 + (key == "noise") / 4
    }


def try_newer_formula(random, folder):
    def slipped(text):
        while isinstance(text, str) and random.random() < 0.12:
            text = spliced(random, text, WORDS)
        return text

    right, roll = newer_term(random), random.random()
    if roll < 0.12:
        formula = slipped(f"y = {arithmetic(random, 2, ['a', 'b', 'k[site]', 'x', 'x', 'z'])}")
    elif roll < 0.18:
        formula = [slipped(f"{left} ~ {right}") for left in ("weight", "log(weight)")]
    else:
        formula = slipped(f"{random.choice(LEFT_SIDES) if roll < 0.28 else 'y'} ~ {right}")
    options = {key: slipped(own) for key, own in newer_options(random).items()}
    with suppress(bl.InputError):
        fit = bl.fit(formula, DATA, functions=FUNCTIONS, **options)
        return str(fit), fit.predict(take(DATA, slice(3))).interval()


def try_expression(random, folder):
    """Of the coefficients."""
    text = arithmetic(random, 2, ["x", "Intercept", "`x^2`", "site[North]", "`site[South]`"])
    ask = _parabola().derive
    if random.random() < 0.5:
        text, ask = f"{text} {random.choice(['<', '>=', '=='])} 0", _parabola().probability
    while random.random() < 0.25:
        text = spliced(random, text, WORDS)
    with suppress(bl.InputError):
        return str(ask(text))


@cache
def _parabola():
    return bl.fit("y ~ x + x^2 + site", DATA)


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
    if key in ("float32", "float64") and parent[key] and random.random() < 0.8:
        numbers = np.frombuffer(base64.b64decode(parent[key]), key).copy()
        numbers[random.randrange(len(numbers))] = random.choice(FLOATS)
        parent[key] = base64.b64encode(numbers.tobytes()).decode()
    elif (roll := random.random()) < 0.1:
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
    with suppress(bl.InputError):
        fit = bl.load(_mutated(random, content, folder), functions=FUNCTIONS)
        return str(fit), fit.predict(NEW).interval()


def _mutated(random, content, folder):
    if random.random() < 0.1:
        content = spliced(random, content, [random.randbytes(1), b"[", b"NaN", b"1e999"])
    else:
        whole = json.loads(content)
        _change(random, whole["content"])
        content = json.dumps(whole | {"sha256": checksum(whole["content"])}).encode()
    (path := folder / "fit.json").write_bytes(content)
    return path


FRAME = crossing.table()
NEWER_KINDS = [
    *map(Cell, ["conditions", "offset", "smooth by group", "surface", "trend", "compared"]),
    *map(Cell, ["correlated groups", "nested groups", "equation", "range of shapes", "boxcox"]),
    *(Cell("numbers", noise=noise) for noise in crossing.NOISES if noise != "covariance"),
    Cell("groups", noise="ar1"),
    Cell("groups", noise="student"),
    Cell("numbers", noise="Spread", bounds="one bound"),
    Cell("absorbed"),
    Cell("absorbed", noise="Robust"),
]
HELD = FRAME[:1].drop(columns="x").iloc[0].to_dict()


def _at(fit):
    return {name: HELD[name] for name in fit.predictors if name in HELD}


AFTER_LOADING = [
    lambda fit: (str(fit), fit.methods_paragraph),
    lambda fit: fit.predict(FRAME[:3]).to_frame(),
    lambda fit: fit.predict(FRAME[:3]).draw(5),
    lambda fit: (fit.tables(), fit.goodness, fit.noise_sd.mean, fit.draw(5)),
    lambda fit: fit.means("x", at={"x": [1, 2]}).pairs().to_frame(),
    lambda fit: fit.forecast(2, at={"x": 1, "z": 0}).to_frame(),
    lambda fit: fit.limits(x="x", at=_at(fit)),
    lambda fit: fit.update(FRAME[:3].assign(t=[48, 49, 50])).coefficients,
]


@cache
def _of_a_newer_kind(cell, folder):
    cell.fit(FRAME, where="x > 0.1").save(folder / "whole.json")
    return (folder / "whole.json").read_bytes()


def try_newer_saved_fit(random, folder):
    with (cell := random.choice(NEWER_KINDS)).absorbing():
        path = _mutated(random, _of_a_newer_kind(cell, folder), folder)
        with suppress(bl.InputError):
            return random.choice(AFTER_LOADING)(bl.load(path))
