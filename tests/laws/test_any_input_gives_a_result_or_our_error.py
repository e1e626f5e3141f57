import os
import subprocess
import sys
from contextlib import suppress
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayeslin as bl
import fuzzing


@pytest.mark.parametrize(
    ("attempt", "examples"),
    [
        (fuzzing.try_formula, 400),
        (fuzzing.try_text_file, 200),
        (fuzzing.try_workbook, 25),
        (fuzzing.try_saved_fit, 150),
    ],
)
def test_fuzzed_input(attempt, examples, tmp_path):
    answered = []

    @settings(max_examples=examples)
    @given(st.integers(0, 2**32))
    def check(seed):
        answered.append(attempt(Random(seed), tmp_path) is not None)

    check()
    assert any(answered)
    assert not all(answered)


@pytest.mark.parametrize(
    ("attempt", "examples"),
    [
        (fuzzing.try_newer_formula, 200),
        (fuzzing.try_expression, 1000),
        (fuzzing.try_newer_saved_fit, 400),
    ],
)
def test_fuzzed_input_of_the_newer_kinds(attempt, examples, tmp_path):
    """The seeds are fixed, since a rare formula takes long. BAYESLIN_FUZZ multiplies them."""
    answered = set()
    for seed in range(examples * int(os.environ.get("BAYESLIN_FUZZ", "1"))):
        try:
            answered.add(attempt(Random(seed), tmp_path) is not None)
        except Exception as error:
            error.add_note(f"The seed is {seed}.")
            raise
    assert answered == {True, False}


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x", {"noise": "spread(x + offset(z))"}, "no offset"),
        ("y ~ x", {"noise": "spread(x + decay(z))"}, "learned shape"),
        ("y ~ x", {"noise": "spread(hour(day))"}, "one level"),
        ("y ~ I(x*1e-160)", {}, "too small"),
        ("I(y*1e-200) ~ x", {}, "too small"),
    ],
)
def test_what_cannot_be_honoured_is_refused(formula, options, words):
    with pytest.raises(bl.InputError, match=words):
        str(bl.fit(formula, fuzzing.DATA, **options))


@given(st.text('xz~+-*/:^()[],|=.`"012 ', max_size=12))
@settings(max_examples=200)
def test_any_text_after_the_tilde(text):
    with suppress(bl.InputError):
        assert str(bl.fit(f"y ~ {text}", fuzzing.DATA))


@pytest.mark.parametrize("end", ["today", "NaT", "", "2025-01-01T00:00Z", "2025-02-30"])
def test_a_range_takes_only_fixed_dates(end):
    with pytest.raises(bl.InputError, match="range="):
        bl.fit(f'y ~ spline(day, 4, range=("2020-01-01", "{end}"))', fuzzing.DATA)


CAPPED = """
import resource, sys, time
from pathlib import Path
import numpy as np, pandas, pyarrow.csv, scipy.linalg
import bayeslin as bl

mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
path = Path(sys.argv[1])
names = [f"x{n}" for n in range(400)]
data = {name: np.arange(5.0) ** 2 for name in ["y", *names]}

def refused(words, call, *arguments):
    start = time.process_time()
    try:
        call(*arguments)
    except bl.InputError as error:
        assert words in str(error), (words, str(error))
    else:
        raise AssertionError(f"not refused: {words}")
    assert time.process_time() - start < 3, f"slow: {words}"

for words, formula in [
    ("characters", "y ~ " + "x0 + " * 10**6 + "x1"),
    ("nested", "y ~ " + "log(" * 15_000 + "x0" + ")" * 15_000),
    ("nested", "y ~ " + "-" * 90_000 + "x0"),
    ("nested", "y ~ " + "x0^" * 30_000 + "2"),
    ("50,000 terms", "y ~ .*.*.*."),
    ("8 factors", "y ~ " + "*".join(names)),
    ("0 to 50", "y ~ poly(x0, 1000000000)"),
    ("100,000 columns", f"y ~ poly({', '.join(names)}, 50)"),
    ("100,000 columns", "y ~ spline(x0, 1000):spline(x1, 1000):spline(x2, 1000)"),
    ("5,000 candidates", "y ~ " + " + ".join(f"poly({name}, 0:50)" for name in names)),
    ("5,000 formulas", [f"y ~ I(x0 + {n})" for n in range(50_000)]),
    ("too many terms", "y ~ . + poly(x0, 0:50) + poly(x1, 0:50)"),
    ("too many terms", "y ~ poly(x0, 0:50) + poly(x1, 0:50)" + " + x2" * 10_000),
]:
    refused(words, bl.fit, formula, data)

def with_hole(start, size):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)
    return path

refused("a line of over", bl.fit, "y ~ x", with_hole(b"x,y\\n1,2\\n", 2**32))
refused("a line of over", bl.fit, "y ~ x", with_hole(b"x,y\\n" + b"1,2\\n" * 2000, 2**32))
refused("over 2 GiB", bl.load, with_hole(b'{"bayeslin":1,', 2**31 + 1))
for words, call, text in [
    ("damaged", bl.load, '{"bayeslin":' + "[" * 10**6),
    ("not a number", None, "x,y\\n1,2\\n2,3\\n3,2024-01-01 1:00" + " " * 100_000 + "x\\n4,5\\n"),
    ("columns are named", None, "y" + ",x" * 30_000 + "\\n1" + ",2" * 30_000),
    ("not a number", None, "x,y" + "," * 60_000 + "\\n1,2\\n2,a\\n3,4" + "," * 60_000),
]:
    path.write_text(text)
    refused(words, call or (lambda path: bl.fit("y ~ x", path)), path)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_input_past_a_limit_is_refused_quickly(tmp_path):
    command = [sys.executable, "-W", "error", "-c", CAPPED, tmp_path / "large"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-1000:]
