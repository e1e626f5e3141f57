"""The scripts in examples/ run, draw their figures, and match the published numbers."""

import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import mpmath
import numpy as np
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose

import bayeslin as bl
from bontekoe import LOG_EVIDENCES, LOG_LIKELIHOODS, WEIGHTS

matplotlib.use("Agg")

ENDS = ("lower", "2.5%"), ("upper", "97.5%")
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def bontekoe():
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / "bontekoe.py")))


@pytest.fixture(scope="module")
def sullivan():
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / "sullivan.py")))


def exact_weights(data, degree, penalty=0):
    """The normal equations in 60 digits; `penalty` is (noise sd / prior sd)^2."""
    with mpmath.workdps(60):
        design = mpmath.matrix([[mpmath.mpf(x) ** j for j in range(degree + 1)] for x in data["x"]])
        gram = design.T * design + penalty * mpmath.eye(degree + 1)
        weights = mpmath.lu_solve(gram, design.T * mpmath.matrix(data["t"].tolist()))
        return [float(weight) for weight in weights]


def test_bontekoe_weights_match_table_1_to_the_printed_digits(bontekoe):
    table = bontekoe.maximum_likelihood_weights()
    for degree, printed in enumerate(WEIGHTS):
        assert_allclose(table[degree].dropna(), printed, rtol=0, atol=0.005)
    # The paper's last two columns are spoilt by round-off: it prints 125245.90 for this one.
    assert table.loc["x^9", 9] == pytest.approx(125200.80, abs=0.005)
    for degree in (8, 9):
        assert_allclose(table[degree].dropna(), exact_weights(bontekoe.DATA, degree), rtol=1e-8)


def test_bontekoe_evidence_picks_the_cubic(bontekoe):
    table = bontekoe.by_degree(bontekoe.polynomial("0:9", bontekoe.PRIOR))
    assert_allclose(table["log_likelihood"], LOG_LIKELIHOODS, rtol=0, atol=0.005)
    assert_allclose(table["log_evidence"], LOG_EVIDENCES, rtol=0, atol=5e-7)
    assert_allclose(table["log_likelihood"] + table["log_ockham_factor"], table["log_evidence"])
    assert table["probability"].idxmax() == 3
    assert table["probability"].max() == pytest.approx(0.4345, abs=5e-5)


@pytest.mark.parametrize("degree", [5, 9])
@pytest.mark.parametrize(
    ("prior", "penalty"), [(bl.Flat(), 0), (bl.Normal(sd=20), (0.3 / 20) ** 2)]
)
def test_bontekoe_curves_solve_equations_5_and_8(bontekoe, degree, prior, penalty):
    x = np.linspace(0, 1, 23)
    expected = np.polynomial.polynomial.polyval(x, exact_weights(bontekoe.DATA, degree, penalty))
    assert_allclose(bontekoe.polynomial(degree, prior).curve({"x": x}).mean, expected, atol=1e-8)


def test_sullivan_updates_solve_equations_23_and_25(sullivan):
    data = sullivan.simulate()
    fits = sullivan.learn(data)
    assert [fit.rows_used for fit in fits] == list(range(21))
    for count, fit in enumerate(fits):
        x, y = data.to_numpy()[:count].T
        design = np.vander(x, 2, increasing=True)
        covariance = np.linalg.inv(np.eye(2) / 2 + 25 * design.T @ design)
        assert_allclose(fit.covariance, covariance, rtol=1e-9, atol=1e-12)
        assert_allclose(fit.coefficients["mean"], 25 * covariance @ design.T @ y, atol=1e-10)
    final = fits[-1].coefficients
    assert (abs(final["mean"] - [-0.3, 0.5]) < 3 * final["sd"]).all()


@pytest.mark.parametrize(
    ("name", "pictures", "printed"),
    [
        ("bontekoe", 5, "Degree 3 wins with probability 0.4345"),
        ("sullivan", 3, "var(slope)"),
        ("seasons", 2, "Rise: 2.39"),
    ],
)
def test_script_prints_and_draws(name, pictures, printed, tmp_path, monkeypatch, capsys):
    script, folder = str(EXAMPLES / f"{name}.py"), tmp_path / "figures"
    monkeypatch.setattr(sys, "argv", [script, str(folder)])
    runpy.run_path(script, run_name="__main__")
    assert printed in capsys.readouterr().out
    files = list(folder.glob("*.png"))
    assert len(files) == pictures
    assert all(imread(file).std() > 0.01 for file in files)


@pytest.mark.parametrize(
    ("name", "label", "truths"),
    [
        ("calibration", "Lead (µg/l)", {"tap 1": 4.2, "well A": 27, "well B": 610}),
        ("factorial", "Harvest (t/ha)", {"irrigated, mineral - none": 1.7, "per cent": 27.8}),
        ("dose_response", "Dose (µM)", {"IC50": 1.6, "IC90": 1.6 * 9 ** (1 / 1.2)}),
        ("forecast", "Demand (MWh)", {"2025-01-01": 811}),
    ],
)
def test_a_job_goes_from_its_file_to_a_report_that_holds_the_truth(
    name, label, truths, tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, "argv", [script := str(EXAMPLES / f"{name}.py"), str(tmp_path)])
    runpy.run_path(script, run_name="__main__")
    page = (tmp_path / f"{name}.html").read_text(encoding="utf-8")
    assert re.search(f'<img alt="[^"]*{re.escape(label)}', page)
    assert "No picture" not in page
    for row, truth in truths.items():
        before, _, after = page.partition(f'<th scope="row">{row}')
        headings = re.findall('"col">(.*?)<', before.rpartition("<thead>")[2])[1:]
        cells = dict(zip(headings, re.findall("<td>(.*?)<", after), strict=False))
        lower, upper = (cells.get(name) or cells[other] for name, other in ENDS)
        assert float(lower) < truth < float(upper)
