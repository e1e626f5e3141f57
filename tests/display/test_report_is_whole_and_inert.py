"""The report states any fit, and in a browser it runs nothing and fetches nothing."""

import os
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import bayeslin as bl
from support import LINE, readings

DATA = readings(n=30) | {"g": np.resize(list("abcde"), 30)}
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
SCRIPT = "<script>document.documentElement.setAttribute('data-'+'ran','yes')</script>"


def report(fit, folder, **options):
    fit.report(folder / "report.html", **options)
    return (folder / "report.html").read_text(encoding="utf-8")


def test_it_has_every_section(tmp_path):
    page = report(bl.fit("y ~ poly(x, 0:3)", DATA), tmp_path)
    assert "y ~ poly(x, 2)" in page.partition('class="conclusion"')[2].partition("</p>")[0]
    for title in ("Equation", "Models", "Coefficients", "Residuals", "Methods"):
        assert f"<h2>{title}" in page
    assert page.count("<img ") == 3


def test_a_loaded_fit_is_reported_with_or_without_its_rows(tmp_path):
    bl.fit("y ~ x", DATA).save(tmp_path / "fit.json")
    fit = bl.load(tmp_path / "fit.json")
    assert "not at hand" in report(fit, tmp_path)
    assert "not at hand" not in report(fit, tmp_path, data=DATA)


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (None, {"sigma": 0.3, "prior": bl.Normal(sd=2)}, "shows the prior"),
        ({"x": [1.0], "y": [2.0]}, {}, "too few rows"),
        ({"x": LINE["x"], "y": 2 * LINE["x"]}, {}, "The fit is exact"),
        ({"x": [1, 2, 4], "y": [1.0, 2.5, 3.9]}, {}, "For each unit of x"),
    ],
)
def test_degenerate_fits_are_reported(tmp_path, data, options, words):
    assert words in report(bl.fit("y ~ x", data, **options), tmp_path)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x", {}, "had a flat prior"),
        ("y ~ maybe(x, z)", {}, "beta-binomial(1, 1)"),
        ("I(y + 1000*x) ~ poly(x, 0:3)", {}, "data-dependent"),
        ("y ~ x", {"prior": bl.ZellnerSiow(2)}, "InvGamma(1/2, 4·n/2)"),
        ("y ~ x", {"prior": bl.HyperG(3)}, "a = 3"),
        ("y ~ x", {"prior": bl.Zellner(7)}, "g = 7"),
        ("y ~ x", {"prior": bl.Ridge()}, "half-Cauchy prior on √(pg)"),
        ("y ~ x", {"prior": bl.ARD()}, "relevance"),
        ("y ~ x", {"prior": bl.Normal(sd=20), "discount": 0.99}, "sd 20"),
        ("y ~ x", {"noise": "ar1"}, "1/√(1 − ρ²)"),
        ("y ~ x", {"noise": bl.Student(5)}, "5 degrees"),
        ("y ~ x", {"noise": "scatter", "sigma": "error"}, "σ² + s²"),
        ("y ~ x", {"bounds": {"x": (0, None)}}, "0 ≤ x"),
        ("y ~ smooth(x, 6)", {}, "second differences"),
        ("y ~ x + (1 | g)", {}, "group effects"),
    ],
)
def test_the_methods_state_the_model(formula, options, words):
    assert words in bl.fit(formula, DATA, **options).methods_paragraph


@pytest.fixture
def visit(tmp_path):
    """Open a page in Chromium; gives the document as it ended up, and the paths requested."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

        def log_message(self, *_):
            pass

        def end_headers(self):
            # A page rewritten within the second would otherwise come from the browser's cache.
            self.send_header("Cache-Control", "no-store")
            super().end_headers()

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()

    def open_page(page):
        requests.clear()
        (tmp_path / "page.html").write_text(page, encoding="utf-8")
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
            "--dump-dom",
            "--disable-background-networking",
            "--disable-component-update",
        ]
        flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        address = f"http://127.0.0.1:{server.server_port}/page.html"
        command = [CHROMIUM, *flags, f"--user-data-dir={tmp_path / 'profile'}", address]
        done = subprocess.run(command, capture_output=True, check=True, timeout=120)
        return done.stdout.decode(), list(requests)

    yield open_page
    server.shutdown()
    server.server_close()


@pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on the PATH")
def test_a_browser_runs_no_script_and_makes_no_request(tmp_path, visit):
    markup = SCRIPT + '"><img src="/fetched">'
    data = {"<script>": DATA["x"], "</title>": DATA["y"], "g": [markup, "!"] * 15}
    page = report(bl.fit("`</title>` ~ `<script>` + g", data), tmp_path)
    document, requests = visit(page)
    assert "&lt;script&gt;" in document
    assert "<script" not in page
    assert "data-ran" not in document
    assert requests == ["/page.html"]

    # The policy alone would stop that markup; and without it, this test would notice.
    unescaped = page.replace("</main>", markup + "</main>")
    document, requests = visit(unescaped)
    assert ("data-ran" in document, requests) == (False, ["/page.html"])
    document, requests = visit(unescaped.replace("Content-Security-Policy", "none"))
    assert ("data-ran" in document, "/fetched" in requests) == (True, True)
