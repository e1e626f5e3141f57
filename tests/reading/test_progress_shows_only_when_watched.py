"""Slow work shows a progress bar on a terminal or in a notebook, and nowhere else."""

import sys
import threading
from types import ModuleType

import pytest

import bayeslin as bl
from bayeslin import progress
from brute_force import survey


@pytest.fixture
def printed(monkeypatch, capsys):
    """What a search prints, when any amount of work counts as slow or when none does."""
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setenv("TERM", "xterm")

    def run(place, *, slow=True, search="exact"):
        monkeypatch.setattr(progress, "PATIENCE", -1 if slow else 3600)
        monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
        if place == "notebook":
            monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))
        assert len(bl.fit("y ~ maybe(.)", survey(), search=search).inclusion) == 5
        return capsys.readouterr()

    return run


@pytest.mark.parametrize("search", ["exact", "stochastic"])
def test_a_pipe_gets_nothing(search, printed):
    assert printed("pipe", search=search) == ("", "")


@pytest.mark.parametrize("place", ["terminal", "notebook"])
def test_quick_work_shows_nothing(place, printed):
    assert printed(place, slow=False) == ("", "")


@pytest.mark.parametrize("search", ["exact", "stochastic"])
def test_a_terminal_gets_a_bar_on_stderr(search, printed):
    out, err = printed("terminal", search=search)
    assert "subsets" in err
    assert not out


def test_a_notebook_gets_a_line(printed):
    assert "subsets" in printed("notebook").out


def test_work_that_counts_no_steps_shows_too(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))
    monkeypatch.setattr(progress, "PATIENCE", -1)
    shown = threading.Event()
    monkeypatch.setattr(progress._Notebook, "show", lambda *_: shown.set())

    def waits_for_the_bar(x):
        assert shown.wait(30)
        return x

    bl.fit("y ~ own(x)", {"x": [1, 2, 3], "y": [1, 3, 2]}, functions={"own": waits_for_the_bar})
    assert capsys.readouterr().out.endswith("\r")
