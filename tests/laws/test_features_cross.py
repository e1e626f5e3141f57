"""Each term × prior × noise cell, with the sources and the questions in rotation.

With BAYESLIN_EVERY_QUESTION=1, each cell is asked every question.
"""

import os
import re
from itertools import product
from pathlib import Path

import pytest

import bayeslin as bl
from crossing import FUNCTIONS, NOISES, PRIORS, QUESTIONS, SOURCES, TERMS, refusal, table

FRAME = table()
AXES = TERMS, PRIORS, NOISES


def _cells():
    for (t, term), (p, prior), (n, noise) in product(*map(enumerate, AXES)):
        source = list(SOURCES)[(t + p + 2 * n) % len(SOURCES)]
        yield term, prior, noise, source, list(QUESTIONS)[(t + p + 3 * n) % len(QUESTIONS)]


CELLS = list(_cells())


@pytest.mark.parametrize(("term", "prior", "noise", "source", "question"), CELLS)
def test_a_cell_works_or_is_refused_at_once(term, prior, noise, source, question, tmp_path):
    def fitted(data):
        return bl.fit(TERMS[term], data, prior=PRIORS[prior], functions=FUNCTIONS, **NOISES[noise])

    data = SOURCES[source](FRAME, tmp_path)
    if words := refusal(term, prior):
        with pytest.raises(bl.InputError, match=words):
            fitted(data)
        return
    fit = fitted(data)
    assert fit.rows_used == len(FRAME)
    for name in QUESTIONS if os.environ.get("BAYESLIN_EVERY_QUESTION") else [question]:
        QUESTIONS[name](fit, FRAME, tmp_path, fitted)


def test_the_rotation_pairs_everything_with_every_source_and_question():
    working = [cell for cell in CELLS if not refusal(*cell[:2])]
    assert len(working) >= 0.8 * len(CELLS)
    for (one, first), (other, second) in product(enumerate(AXES), [(3, SOURCES), (4, QUESTIONS)]):
        assert {(cell[one], cell[other]) for cell in working} == set(product(first, second))


@pytest.mark.parametrize("term", ["range", "smooth", "groups"])
def test_no_prior_and_no_noise_model_is_ignored(term):
    cells = [(p, "normal") for p in PRIORS if not refusal(term, p)]
    cells += [("Ridge", noise) for noise in NOISES if noise != "normal"]
    sds = {
        (p, n): bl.fit(TERMS[term], FRAME, prior=PRIORS[p], **NOISES[n]).curve(FRAME[:1]).sd[0]
        for p, n in cells
    }
    # Where one formula stands alone, the default is the flat prior. With ranges it is Zellner-Siow
    # beyond the shared line, which ZellnerSiow shrinks too.
    sds.pop(("Flat", "normal"), None)
    assert len({round(sd, 9) for sd in sds.values()}) == len(sds)


def test_the_manual_shows_this_table():
    page = (Path(__file__).parents[2] / "docs" / "combinations.md").read_text(encoding="utf-8")
    rows = [
        [cell.strip() for cell in row.split("|")] for row in re.findall(r"(?m)^\| (.*) \|$", page)
    ]
    assert ["Terms", *PRIORS] in rows
    for term in TERMS:
        assert [term, *("no" if refusal(term, prior) else "yes" for prior in PRIORS)] in rows
