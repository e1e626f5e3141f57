"""Saving, printing and drawing leave the user's files, and the process, as they should be."""

import errno
import multiprocessing
import os
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin import parallel
from bayeslin.cli import commands
from bayeslin.progress import progress
from files import run, saved

RNG = np.random.default_rng(4)
D = pd.DataFrame({"x": RNG.normal(size=12), "y": RNG.normal(size=12)})
COMMAND = [sys.executable, "-c", "from bayeslin.cli import main; main()"]
posix = pytest.mark.skipif(sys.platform != "linux", reason="needs a shell, fork and /dev/full")


@pytest.fixture
def model(tmp_path):
    D.to_csv(tmp_path / "rows.csv", index=False)
    bl.fit("y ~ x", D).save(tmp_path / "fit.json")
    return tmp_path / "fit.json"


def shell(folder, words):
    script = ["sh", "-c", f'"$@" {words}', "sh", *COMMAND]
    return subprocess.run(script, cwd=folder, capture_output=True, text=True)


def test_updates_at_once_all_count(model):
    command = [*COMMAND, "update", model, "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    processes = [subprocess.Popen(command, **pipes) for _ in range(3)]
    # More than a pipe holds, so each has loaded the model, if it may, before any can finish.
    text = ("x,y\n" + D.to_csv(index=False, header=False) * 500).encode()
    written = threading.Barrier(3, timeout=2)

    def feed(process):
        with process:
            process.stdin.write(text)
            try:
                written.wait()
            except threading.BrokenBarrierError:  # the others are waiting their turn
                return

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(feed, processes))
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert bl.load(model).rows_used == 12 + 3 * 6000
    assert sorted(path.name for path in model.parent.iterdir()) == ["fit.json", "rows.csv"]


@posix
@pytest.mark.parametrize(
    "words", ["update fit.json rows.csv", "merge fit.json fit.json --save fit.json"]
)
@pytest.mark.parametrize(
    ("output", "code"), [(">/dev/full", 2), (">&-", 0), ("2>&- <&-", 0), ("| true", 0)]
)
def test_the_exit_code_says_whether_the_rows_were_added(model, words, output, code):
    result = shell(model.parent, f"{words} {output}")
    assert (result.returncode, bl.load(model).rows_used) == (code, 12 if code else 24)
    assert "Traceback" not in result.stderr


@posix
def test_closed_input_is_our_error(model):
    result = shell(model.parent, "columns - <&-")
    assert (result.returncode, result.stderr) == (
        2,
        "Error: Standard input is closed. Name a file.\n",
    )


def test_a_full_disk_leaves_the_old_picture(model, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    picture = saved(model.parent, "old", "fit.png")
    monkeypatch.setattr(os, "fsync", full)
    assert run("show", model, "--plot", picture).exit_code == 2
    assert picture.read_text() == "old"


def test_a_read_only_file_is_not_replaced(model):
    before = model.read_bytes()
    model.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        bl.fit("y ~ 1", D).save(model)
    assert run("update", model, model.with_name("rows.csv")).exit_code == 2
    assert model.read_bytes() == before


@pytest.mark.parametrize(
    "formula", ["`y\x07` ~ g", "`y\x07` ~ g + `x\x1b`", "`y\x07` ~ maybe(g, `x\x1b`)"]
)
def test_control_characters_reach_no_picture_and_no_terminal(tmp_path, formula):
    frame = D.set_axis(["x\x1b", "y\x07"], axis=1).assign(g=["a\x1b[2J", "b\x08"] * 6)
    path = saved(tmp_path, "Title\n" + frame.to_csv(index=False), "a\x1b[31m.csv")
    result = run("fit", path, formula, "--plot", tmp_path / "fit.svg")
    assert result.exit_code == 0
    assert not set(result.output + run("columns", path).output) & set("\x07\x08\x1b")
    ElementTree.parse(tmp_path / "fit.svg")


def test_nor_a_progress_bar(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())
    monkeypatch.setattr("bayeslin.progress.PATIENCE", -1)
    with progress("Reading a\x1b[31m.csv", 1) as advance:
        advance(1)
    assert "Reading a?[31m.csv" in capsys.readouterr().out


def test_the_shell_alone_expands_globs(monkeypatch):
    asked = {}
    monkeypatch.setattr(commands, "app", lambda **settings: asked.update(settings))
    commands.main()
    assert asked == {"windows_expand_args": False}


def test_threads_leave_global_settings_alone_and_write_the_same_report(tmp_path):
    D.to_excel(tmp_path / "rows.xlsx", index=False)

    def work(number):
        bl.fit("y ~ x", tmp_path / "rows.xlsx").report(path := tmp_path / f"{number}.html")
        return path.read_bytes()

    first = work(0)
    before = list(warnings.filters), dict(mpl.rcParams.copy())
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(1, 5))) == {first}
    assert (list(warnings.filters), dict(mpl.rcParams.copy())) == before


def coefficients():
    return bl.fit("y ~ poly(x, 0:2)", D).coefficients


@posix
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_one_slow_fit_holds_up_no_other_and_no_child(monkeypatch):
    slow, entered, release = bl.fit("y ~ x", D), threading.Event(), threading.Event()
    project = type(slow._analysis).project

    def waiting(analysis, rows):
        if analysis is slow._analysis:
            entered.set()
            release.wait(30)
        return project(analysis, rows)

    monkeypatch.setattr(type(slow._analysis), "project", waiting)
    with ThreadPoolExecutor(2) as pool:
        pool.submit(lambda: slow.coefficients)
        entered.wait(30)
        child = multiprocessing.get_context("fork").Process(target=coefficients, daemon=True)
        try:
            child.start()
            child.join(20)
            assert len(pool.submit(coefficients).result(20)) == 3
        finally:
            release.set()
            child.kill()
    assert child.exitcode == 0


def test_each_worker_thread_limits_its_own_blas(monkeypatch):
    own = threading.local()

    class PerThread:
        lib_controllers = (SimpleNamespace(num_threads=2),)

        def limit(self, limits):
            own.threads = limits
            return open(os.devnull) if threading.current_thread() is caller else None  # noqa: PTH123

    caller = threading.current_thread()
    monkeypatch.setattr(parallel, "_controller", PerThread)
    assert list(parallel.in_threads(lambda _: getattr(own, "threads", 2), range(4))) == [1] * 4
