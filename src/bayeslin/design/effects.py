"""Each predictor's slope, or its levels' differences, averaged over the rows.

Such an average is a row of inner columns. A polynomial's slope and a level's difference are sums of
lower columns, whose totals the summary holds. Only the slope of a basis or of an expression has to
be added up from the rows, and the totals too if the summary's are weighted.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import numpy as np

from bayeslin.arrays import Array, Matrix, from_columns, slices
from bayeslin.design.blocks import Atom, Key, stem_of_levels, with_degree
from bayeslin.design.design import Design
from bayeslin.design.rows import Rows, numbers_in, taken
from bayeslin.design.sparse import inner_rows, is_mostly_zeros
from bayeslin.design.spec import is_category
from bayeslin.formula.expressions import slope
from bayeslin.formula.tree import CONDITIONS
from bayeslin.names import quoted
from bayeslin.parallel import in_threads
from bayeslin.summary.statistics import SufficientStatistics

Sums = Mapping[str, Array]
"""Over the rows: the inner columns' slopes by each predictor's name, and their own values by "".

Each ends with the number of rows in it, which leaves out any where a slope is infinite.
"""

TOTALS = ""
_CELLS = 400_000  # numbers in the columns that one thread sums at a time


def summed_from_rows(design: Design) -> list[str]:
    """The keys of the sums that the statistics cannot give."""
    model, plan = design.model, design.plan
    curved = {part.variable for part in design.bases}
    names = {
        name: None
        for text, node in model.model_space.variables.items()
        if text in curved or (node.kind != "name" and design.extents[text].kind != "category")
        for name in node.columns
        if design.extents[quoted(name)].shape is None
    }
    is_weighted = model.weights is not None or isinstance(model.sigma, str)
    has_products = any(
        len(block) > 1 or (block and block[0].kind == "power" and block[0].size > 1)
        for block in plan.blocks
    )
    return [*names, TOTALS] if is_weighted and has_products else list(names)


def sums_over(design: Design, rows: Rows) -> Sums:
    """Those sums for some rows, each taken as often as it counts."""
    keys, model = summed_from_rows(design), design.model
    if not keys or not rows.size:
        return {key: np.zeros(design.width + 1) for key in keys}
    counts = np.ones(rows.size) if rows.counts is None else rows.counts
    if model.discount:
        counts = counts * model.discount ** np.arange(rows.size)[::-1]
    values = design.prepared(rows.values)

    def totals(part: slice) -> Array:
        sparse = is_mostly_zeros(design, values)
        inner = inner_rows(design, values, part, part.stop - part.start, sparse=sparse)
        return np.append(inner.T @ counts[part], counts[part].sum())

    def slopes(name: str, part: slice) -> Array:
        column = partial(numbers_in, taken(rows.batch, np.arange(part.start, part.stop)))
        variables, total = model.model_space.variables, np.zeros(design.width)
        with np.errstate(all="ignore"):
            moving = {
                text: slope(node, column, model.functions, name)
                for text, node in variables.items()
                if name in node.columns and design.extents[text].kind != "category"
            }
            own = {text: values[text][part] for text in variables}
            steep = [np.isnan(each).reshape(len(each), -1).any(axis=1) for each in moving.values()]
            counted = counts[part] * ~np.logical_or.reduce(steep)
            moving = {text: np.nan_to_num(each) for text, each in moving.items()}
            for columns, term in design.slope_terms(own, moving, part.stop - part.start):
                total[columns] += term @ counted
        return np.append(total, counted.sum())

    parts = list(slices(rows.size, max(_CELLS // design.width, 500)))
    works = {key: totals if key == TOTALS else partial(slopes, key) for key in keys}
    return {key: np.sum(list(in_threads(work, parts)), axis=0) for key, work in works.items()}


def effect_rows(
    design: Design, sums: Sums, statistics: SufficientStatistics
) -> tuple[list[str], Matrix]:
    """The effects' names, and A, (effects, width), that gives them from the inner coefficients."""
    if (totals := sums.get(TOTALS)) is None:
        factor = statistics.ungrouped().factor
        totals = statistics.levels.totals if statistics.levels else factor[:, 0] @ factor
    plan = design.plan
    rows = _from_means(design, totals / totals[0])
    skipped = {*design.model.pooled, *_stepped(design), *_only_in_cycles(design), *plan.absorbed}
    found: dict[str, dict[int, float]] = {}
    for text, node in design.model.model_space.variables.items():
        shape = plan.shapes[text]
        if text in skipped:
            continue
        if isinstance(shape, tuple):
            found |= {f"{stem_of_levels(node)}[{level}]": rows[text, level] for level in shape[1:]}
        elif node.kind == "name" and shape is not None:
            own = (j for j in range(shape) if (text, str(j)) in rows)
            found |= {f"{node.label}[{j}]": rows[text, str(j)] for j in own}
        else:
            for name in node.columns:
                if name in sums:
                    found[name] = dict(enumerate(sums[name][:-1] / (sums[name][-1] or np.nan)))
                elif node.kind == "name":
                    found[name] = rows[text, ""]
    return list(found), from_columns(list(found.values()), design.width).T


def _from_means(design: Design, means: Array) -> dict[tuple[str, str], dict[int, float]]:
    """The effects that the inner columns' `means` give, each as weights of those columns.

    Their keys are a variable and its level, its column if it is a matrix, or "".
    """
    plan = design.plan
    rows: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    others: dict[tuple[str, Key], float] = defaultdict(float)  # the mean of what a level multiplies
    for key, index in plan.place.items():
        for atom in key:
            rest = tuple(each for each in key if each is not atom)
            if atom.degree == 0:
                others[atom.variable, rest] += means[index]
            elif atom.degree > 0:
                lower = [
                    means[plan.place[tuple(sorted(rest + with_degree(atom, degree)))]]
                    for degree in range(atom.degree)
                ]
                rows[atom.variable, atom.label][index] = _slope_of(design, atom) @ lower
    for (variable, rest), mean in others.items():
        levels, weight = design.extents[variable].levels, mean if rest else 1.0
        first, *later = (plan.place[tuple(sorted((*rest, Atom(variable, 0, v))))] for v in levels)
        for level, index in zip(levels[1:], later, strict=True):
            rows[variable, level] |= {index: weight, first: -weight}
    return rows


def _stepped(design: Design) -> set[str]:
    """The variables whose effect no slope or difference of their own would describe."""
    model = design.model
    variables = model.model_space.variables
    stepped = {part.variable for part, basis in design.bases.items() if not basis.has_slope}
    # A number that is also a fixed category has neither a slope nor differences of its own.
    numbers = {
        name for node in variables.values() if not is_category(node) for name in node.columns
    }
    for text, node in variables.items():
        if is_category(node) and text not in model.pooled and node.columns[0] in numbers:
            stepped |= {
                other for other, each in variables.items() if node.columns[0] in each.columns
            }
    # A slope would leave out the jump of a comparison, and the part of an offset.
    jumps = {t for t, node in variables.items() if any(n.kind in CONDITIONS for n in node.walk())}
    unsloped = {name for text in jumps for name in variables[text].columns}
    if model.model_space.offset:
        unsloped.update(model.model_space.offset.columns)
    stepped |= {text for text, node in variables.items() if unsloped & set(node.columns)}
    return stepped


def _only_in_cycles(design: Design) -> set[str]:
    """The variables that are only within periodic bases. Over a cycle their slope is zero."""
    parts = {part for block in design.plan.blocks for part in block}
    periodic = {part for part, basis in design.bases.items() if basis.repeats}
    return {part.variable for part in periodic} - {part.variable for part in parts - periodic}


def _slope_of(design: Design, atom: Atom) -> Array:
    """The derivative of a polynomial atom, as a sum of those of lower degree."""
    lower = np.polynomial.chebyshev.chebder(np.eye(atom.degree + 1)[-1]) if atom.degree > 1 else 1
    return np.atleast_1d(lower) / design.frame(atom)[1]
