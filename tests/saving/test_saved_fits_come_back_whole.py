"""A saved fit answers as it did, goes on learning, and is never half written."""

import gzip
import hashlib
import json
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import bayeslin as bl
from format_1 import CASES, FOLDER, FUNCTIONS, NEW, POSTERIORS, answers, tables
from streaming import MODELS, assert_agree, drifting, fitted
from support import assert_close, kinds

ROWS = drifting()


@pytest.fixture
def path(tmp_path):
    fitted("degrees", ROWS).save(tmp_path / "fit.json")
    return tmp_path / "fit.json"


def reloaded(fit, path):
    fit.save(path)
    return bl.load(path)


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_fit_predicts_identically(name, path):
    fit = fitted(name, ROWS)
    loaded = reloaded(reloaded(fit, path), path)
    json.loads(path.read_text(), parse_constant=lambda text: pytest.fail(f"{text} is not JSON"))
    assert_array_equal(loaded.predict(ROWS[::20]).to_frame(), fit.predict(ROWS[::20]).to_frame())
    assert_agree(loaded, fit)
    assert_agree(loaded.best, fit.best)
    assert "unchecked" in kinds(loaded)
    assert "unchecked" not in [note.kind for note in loaded.check(ROWS)]


@pytest.mark.parametrize("cut", [0, 1, 25])
@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("student", "scatter")])
def test_a_loaded_fit_can_be_updated_and_merged(name, cut, path):
    first, second = (reloaded(fitted(name, rows), path) for rows in (ROWS[:cut], ROWS[cut:]))
    assert_agree(first.update(ROWS[cut:]), whole := fitted(name, ROWS))
    assert_agree(first.merge(second), whole)


@pytest.mark.parametrize("name", ["student", "scatter"])
def test_noise_that_needs_the_rows_refuses_more(name, path):
    loaded = reloaded(fit := fitted(name, ROWS), path)
    for grow in (lambda: loaded.update(ROWS), lambda: loaded.merge(fit), lambda: fit.merge(loaded)):
        with pytest.raises(bl.InputError, match="need every row"):
            grow()


def test_a_loaded_fit_goes_on_forgetting(path):
    fit = bl.fit("y ~ x", ROWS[:30], prior=bl.Flat(), discount=0.9)
    assert_agree(reloaded(fit, path).update(ROWS[30:]), fit.update(ROWS[30:]))


def test_the_file_holds_no_rows(path):
    size = path.stat().st_size
    fitted("degrees", drifting(n=6000)).save(path)
    assert path.stat().st_size < 1.1 * size
    with pytest.raises(bl.InputError, match="data="):
        bl.load(path).loo()


def test_a_function_is_supplied_again_by_name():
    with pytest.raises(bl.InputError, match=r"functions=.*waves"):
        bl.load(FOLDER / "function.json")


def test_a_function_of_another_width_is_refused():
    with pytest.raises(bl.InputError):
        bl.load(FOLDER / "function.json", functions={"waves": lambda x: x}).predict({"x": 1.0})


# In the prior, or in a new reading's weight.
MENDED = ["ar1", "groups", "smooth-times-others", "categories-dates-spline"]
OLD_COLUMNS = "smooth-times-smooth"


@pytest.mark.parametrize("name", [name for name in CASES if name not in (*MENDED, OLD_COLUMNS)])
def test_format_1_still_opens(name):
    found = answers(bl.load(FOLDER / f"{name}.json", functions=FUNCTIONS), name)
    for when, expected in json.loads((FOLDER / f"{name}.expected.json").read_text()).items():
        assert_close(pd.DataFrame(found[when]), pd.DataFrame(expected), 1, 1e-9)


@pytest.mark.parametrize("name", MENDED)
def test_format_1_opens_as_a_fresh_fit_where_a_default_has_been_mended(name):
    (formula, options), old = CASES[name], bl.load(FOLDER / f"{name}.json")
    expected = answers(bl.fit(formula, drifting(n=600), **options), name)
    for when, found in answers(old, name).items():
        assert_close(pd.DataFrame(found), pd.DataFrame(expected[when]), 1, 1e-9)
    assert ("upgraded" in [note.kind for note in old.notes]) == (name != MENDED[-1])


def test_format_1_keeps_the_columns_of_a_product_of_smooths(path):
    old = bl.load(FOLDER / f"{OLD_COLUMNS}.json")
    assert "fit again to have a surface" in str(old.notes)
    expected = json.loads((FOLDER / f"{OLD_COLUMNS}.expected.json").read_text())
    for fit in old, reloaded(old, path):
        for when, found in answers(fit, OLD_COLUMNS).items():
            # The prior of the scale has been mended, which moves the figures a little.
            assert_close(found["mean"], expected[when]["mean"], np.array(found["sd"]), 0.1)


def test_the_slopes_of_format_1_stay_independent(path):
    r = np.arange(60)
    rows = pd.DataFrame({"g": r % 5, "x": np.sqrt(r)})
    rows["y"] = rows["x"] * (1 + rows["g"] / 4) + rows["g"] ** 2 + np.sin(r**2)
    old = reloaded(bl.load(FOLDER / "slopes.json"), path)  # with | in place of ||, on 40 rows
    fresh = bl.fit("y ~ x + (1 + x + I(x^2) || g)", rows[:40])
    for one, other in (old, fresh), (old.update(rows[40:]), fresh.update(rows[40:])):
        assert_close(one.coefficients, other.coefficients, 1, 1e-7)
    assert list(old.scales.index) == ["1|g", "x|g", "I(x^2)|g"]


def test_format_1_prints_its_coefficients_where_it_cannot_give_effects():
    old = bl.load(FOLDER / "function.json", functions=FUNCTIONS)
    assert "Effects" not in str(old)
    assert "waves(x)[0]" in str(old)
    with pytest.raises(bl.InputError, match="Fit again"):
        _ = old.update(NEW).effects
    fresh = bl.fit(CASES["plain"][0], drifting(n=600))
    assert_close(bl.load(FOLDER / "plain.json").effects, fresh.effects, 1, 1e-9)


@pytest.mark.parametrize("name", POSTERIORS)
def test_a_posterior_of_format_1_opens_and_is_saved_again(name, path):
    path.write_bytes(gzip.decompress((FOLDER / f"{name}.json.gz").read_bytes()))
    expected = json.loads((FOLDER / f"{name}.expected.json").read_text())
    for fit in (old := bl.load(path)), reloaded(old, path):
        for key, found in tables(fit).items():
            # Release 0.1.0 gave the ends of a scale's interval to two or three digits.
            tolerance = 0.01 if key in ("scales", "noise") else 1e-6
            assert_close(pd.DataFrame(found), pd.DataFrame(expected[key]), 1, tolerance)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ poly(x, 0:3)"])
def test_a_small_fit_with_scatter_takes_little_room(formula, path):
    bl.fit(formula, ROWS[:50], sigma="error", noise="scatter").save(path)
    assert path.stat().st_size < 100_000


@pytest.mark.parametrize("formula", ["y ~ site * x", "y ~ x + (1 | g)"])
@pytest.mark.parametrize("options", [{}, {"counts": 1 + np.arange(60) % 3}], ids=len)
def test_one_error_bar_for_all_rows_is_no_special_case(formula, options, path):
    one, each = (
        bl.fit(formula, ROWS, noise="scatter", sigma=sigma, **options)
        for sigma in (0.3, 0.3 + 1e-12 * np.arange(60))
    )
    for found in one, reloaded(one, path):
        assert_close(found.coefficients, each.coefficients, 1, 1e-6)
        assert_close(found.noise_sd.to_frame(), each.noise_sd.to_frame(), 1, 1e-6)


def test_a_truncated_file_is_refused(path):
    text = path.read_text().rstrip()
    for length in range(0, len(text), 7):
        path.write_text(text[:length])
        with pytest.raises(bl.InputError, match="truncated"):
            bl.load(path)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"used":60', '"used":61', "edited"),
        ("0:4", "0:3", "edited"),
        ('"bayeslin":2', '"bayeslin":3', "newer release"),
        ('"bayeslin"', '"other"', "not a saved fit"),
    ],
)
def test_an_edited_or_newer_file_is_refused(path, old, new, words):
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(bl.InputError, match=words):
        bl.load(path)


@pytest.mark.parametrize("key", ["model", "variables", "knots", "rows", "statistics"])
def test_a_right_checksum_does_not_excuse_wrong_content(path, key):
    whole = json.loads(path.read_text())
    whole["content"][key] = []
    text = json.dumps(whole["content"], sort_keys=True, separators=(",", ":"))
    path.write_text(json.dumps(whole | {"sha256": hashlib.sha256(text.encode()).hexdigest()}))
    with pytest.raises(bl.InputError, match="not a valid saved fit"):
        bl.load(path)


def test_columns_are_known_by_what_they_are_and_not_by_their_order(path):
    expected, whole = bl.load(path), json.loads(path.read_text())
    saved = whole["content"]["statistics"]
    saved["columns"].reverse()
    saved["factor"] = [[*row[-2::-1], row[-1]] for row in saved["factor"]]
    text = json.dumps(whole["content"], sort_keys=True, separators=(",", ":"))
    path.write_text(json.dumps(whole | {"sha256": hashlib.sha256(text.encode()).hexdigest()}))
    assert_agree(bl.load(path), expected)


@pytest.mark.parametrize("sort_keys", [False, True])
def test_layout_is_no_edit(path, sort_keys):
    fit = fitted("groups", ROWS)
    fit.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2, sort_keys=sort_keys))
    assert_agree(bl.load(path), fit)


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
@pytest.mark.parametrize(
    "action", ["bl.load(sys.argv[2]).update(sys.argv[3]).save(sys.argv[2])", "main()"]
)
def test_a_process_killed_while_writing_leaves_the_old_file(path, action):
    """The kernel ends the process, with no clean-up, at the 200th byte that it writes."""
    ROWS.to_csv(rows := path.with_name("rows.csv"), index=False)
    before = path.read_bytes()
    script = f"""
import resource, signal, sys
import bayeslin as bl
from bayeslin.cli import main
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
{action}
"""
    command = [sys.executable, "-B", "-c", script, "update", path, rows]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGXFSZ
    assert [draft.stat().st_size for draft in path.parent.glob(".*.tmp")] == [200]
    assert path.read_bytes() == before
