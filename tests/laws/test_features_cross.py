"""Every pair of a term, a prior, a noise model and bounds, with sources and questions in rotation.

With BAYESLIN_EVERY_QUESTION=1, each cell is asked every question.
"""

import os
from collections import Counter, defaultdict
from itertools import combinations, product, zip_longest
from pathlib import Path

import numpy as np
import pytest

import bayeslin as bl
from crossed_questions import QUESTIONS
from crossing import BOUNDS, NOISES, PRIORS, SHAPES, SOURCES, TERMS, Cell, table
from support import assert_close, take

FRAME = table()
EVERY = [Cell(*names) for names in product(TERMS, PRIORS, NOISES, BOUNDS)]
REFUSED = {cell for cell in EVERY if cell.refusals}
COSTLY = {"surface", "correlated groups", "nested groups", "crossed groups", "trend", "boxcox"}
COSTLY |= {*SHAPES, "ARD", "Ridge", "student", "scatter", "Spread", "power", "sum", "auto"}
COSTLY |= {"absorbed", "conditions", "errors in x", "one bound", "two bounds"}
QUICK = ["draw", "derive", "effects", "means", "slope_and_area"]


def _pairs(cell):
    return set(combinations(cell, 2))


def _cost(cell):
    return len(COSTLY.intersection(cell))


def _covering():
    """Cells that hold every pair: a working one where there is any, so that no refusal hides it.

    Of the cheapest for a pair, each holds the most others that are still wanted.
    """
    holders = defaultdict(list)
    for cell in EVERY:
        for pair in _pairs(cell) if cell not in REFUSED else ():
            holders[pair].append(cell)
    wanted = set(holders)
    for pair in sorted(holders, key=lambda pair: (len(holders[pair]), pair)):
        if pair in wanted:
            yield (cell := min(holders[pair], key=lambda c: (_cost(c), -len(_pairs(c) & wanted))))
            wanted -= _pairs(cell)


def _rotated(cells, offered):
    """For each cell, what the most of its parts have yet to meet; or else the least used."""
    met = Counter()
    for cell in cells:
        choice = min(offered(cell), key=lambda c: (-sum(not met[p, c] for p in cell), met[c]))
        met.update([choice, *((part, choice) for part in cell)])
        yield choice


def _asked():
    """Each cell with a source and a question; then a plain cell for any such pair that is left."""
    cells = sorted(_covering(), key=_cost)
    questions = _rotated(cells, lambda cell: QUICK if _cost(cell) > 1 else QUESTIONS)
    found = list(zip(cells, _rotated(cells, lambda _: SOURCES), questions, strict=True))
    for part in (*TERMS, *PRIORS, *NOISES, *BOUNDS):
        plain = next(cell for cell in EVERY if part in cell and cell not in REFUSED)
        met = {choice for cell, *choices in found if part in cell for choice in choices}
        left = ([choice for choice in own if choice not in met] for own in (SOURCES, QUESTIONS))
        found += [(plain, s or "frame", q or "predict") for s, q in zip_longest(*left)]
    return found


ASKED = _asked()


def _named(value):
    return ", ".join(value) if isinstance(value, Cell) else value


@pytest.mark.parametrize(("cell", "source", "question"), ASKED, ids=_named)
def test_a_cell_gives_checked_answers(cell, source, question, tmp_path):
    with cell.absorbing():
        fit = cell.fit(FRAME, **SOURCES[source](FRAME, tmp_path))
        assert fit.rows_used == len(FRAME)
        for name in QUESTIONS if os.environ.get("BAYESLIN_EVERY_QUESTION") else [question]:
            QUESTIONS[name](cell, fit, FRAME, tmp_path)


@pytest.mark.parametrize("term", TERMS)
def test_what_the_rule_refuses_is_refused_at_once_by_name(term):
    """Each way in which the rule refuses a term, with each noise model."""
    cells = {(c.noise, *c.refusals): c for c in reversed(EVERY) if c.term == term and c in REFUSED}
    for cell in cells.values():
        with pytest.raises(bl.InputError, match="(?i)" + "|".join(cell.refusals)):
            cell.fit(FRAME)


def test_the_cells_hold_every_working_pair_and_every_part_meets_every_source_and_question():
    working = {pair for cell in EVERY if cell not in REFUSED for pair in _pairs(cell)}
    assert {pair for cell, _, _ in ASKED for pair in _pairs(cell)} == working
    met = {(part, choice) for cell, *choices in ASKED for part in cell for choice in choices}
    assert met == set(product([*TERMS, *PRIORS, *NOISES, *BOUNDS], [*SOURCES, *QUESTIONS]))


@pytest.mark.parametrize("term", ["range", "groups"])
def test_no_prior_and_no_noise_model_is_ignored(term):
    cells = [Cell(term, prior) for prior in PRIORS]
    cells += [Cell(term, "Ridge", noise) for noise in NOISES if noise not in ("normal", "auto")]
    sds = {cell: cell.fit(FRAME).curve(FRAME[:1]).sd[0] for cell in cells if cell not in REFUSED}
    # Where one formula stands alone, the default is the flat prior. With ranges it is Zellner-Siow
    # beyond the shared line, which ZellnerSiow shrinks too.
    sds.pop(Cell(term, "Flat"), None)
    assert len({round(sd, 9) for sd in sds.values()}) == len(sds)


def test_auto_weighs_transforms_alike_in_any_units():
    found = [
        Cell("compared", noise="auto").fit(FRAME.assign(y=FRAME["y"] * unit)).models
        for unit in (1, 0.2)
    ]
    assert not any(table["noise"].str.contains("power").any() for table in found)
    one, other = (np.sort(table["log_bayes_factor"]) for table in found)
    assert_close(one, other, 1e3, 1e-4)


@pytest.mark.parametrize("formula", ["y ~ x*site", "y ~ log(x)*u", "y ~ X*site"])
@pytest.mark.parametrize("noise", ["normal", "weights", "ar1"])
def test_ard_tries_the_same_products_however_the_rows_come(formula, noise):
    data = {name: FRAME[name].to_numpy() for name in FRAME} | {"X": FRAME[["x", "z"]].to_numpy()}
    whole, first = (
        bl.fit(formula, rows, prior=bl.ARD(), **NOISES[noise])
        for rows in (data, take(data, slice(20)))
    )
    found, expected = first.update(take(data, slice(20, None))).coefficients, whole.coefficients
    assert_close(found[["mean", "sd"]], expected[["mean", "sd"]], expected[["sd"]].to_numpy(), 1e-6)


def test_loo_under_power_noise_holds_where_the_curve_crosses_zero():
    each = [bl.fit("log(y/4.6) ~ x + z", FRAME, noise="power", seed=seed) for seed in range(3)]
    assert np.ptp([fit.loo().log_density for fit in each]) < 3


def test_a_forecast_of_several_series_asks_which():
    with pytest.raises(bl.InputError, match="depends on site"):
        Cell("numbers", noise="AR1 by series").fit(FRAME).forecast(2, at={"x": 1, "z": 0})


def _refused_with(term, choices):
    """Those with which the term works in no cell."""
    working = {part for cell in EVERY if cell.term == term and cell not in REFUSED for part in cell}
    return ", ".join(choice for choice in choices if choice not in working) or "none"


def test_the_manual_shows_this_rule():
    page = (Path(__file__).parents[2] / "docs" / "combinations.md").read_text(encoding="utf-8")
    rows = defaultdict(list)
    for term in TERMS:
        rows[_refused_with(term, PRIORS), _refused_with(term, NOISES | BOUNDS)].append(term)
    lines = [f"| {', '.join(terms)} | {' | '.join(refused)} |" for refused, terms in rows.items()]
    assert "\n".join(lines) in page, "\n".join(lines)
    assert f"{len(EVERY):,} cells, {len(EVERY) - len(REFUSED):,} work" in page
