"""Every pair of a term, a prior, a noise model and bounds, with sources and questions in rotation.

With BAYESLIN_EVERY_QUESTION=1, each cell is asked every question.
"""

import os
from collections import Counter, defaultdict
from itertools import combinations, product

import pytest

import bayeslin as bl
from crossed_questions import QUESTIONS
from crossing import BOUNDS, NOISES, PRIORS, SHAPES, SOURCES, TERMS, Cell, table

FRAME = table()
EVERY = [Cell(*names) for names in product(TERMS, PRIORS, NOISES, BOUNDS)]
REFUSED = {cell for cell in EVERY if cell.refusals}
COSTLY = {"surface", "correlated groups", "nested groups", "crossed groups", "trend", "boxcox"}
COSTLY |= {*SHAPES, "ARD", "Ridge", "student", "scatter", "Spread", "power", "sum", "auto"}
COSTLY |= {"absorbed", "errors in x", "one bound", "two bounds"}
QUICK = ["predict", "draw", "derive", "effects", "means", "slope_and_area", "forecast", "save"]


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


def _rotated(choices, usual):
    """For each cell, what the most of its parts have yet to meet; or else the least used."""
    met = Counter()
    for cell in CELLS:
        gains = {choice: sum(not met[part, choice] for part in cell) for choice in choices}
        offered = choices if any(gains.values()) or not _cost(cell) else usual
        choice = min(offered, key=lambda choice: (-gains[choice], met[choice]))
        met.update([choice, *((part, choice) for part in cell)])
        yield choice


CELLS = sorted(_covering(), key=_cost)
ASKED = list(zip(CELLS, _rotated(SOURCES, SOURCES), _rotated(QUESTIONS, QUICK), strict=True))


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
