"""Two fits' summaries become one, if they are of the same model."""

from dataclasses import fields, replace

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.design.maps import between
from bayeslin.errors import InputError
from bayeslin.numerics.linalg.tall_qr import stacked
from bayeslin.reading.data_summary import DataSummary, check_size
from bayeslin.reading.stream import check_extensible
from bayeslin.summary.lags import Lags


def merge(first: DataSummary, second: DataSummary) -> DataSummary:
    """The summary of the first's rows followed by the second's."""
    one, other = first.model, second.model
    if one.discount or other.discount:
        raise InputError("A fit with discount= forgets by age, so it cannot merge. Use update().")
    for field in fields(one):
        mine, theirs = getattr(one, field.name), getattr(other, field.name)
        if field.name == "functions":
            mine, theirs = sorted(mine), sorted(theirs)
        elif field.name in ("formulas", "others") and None not in (one.others, other.others):
            mine, theirs = one.model_space.texts, other.model_space.texts
        elif field.name in ("others", "grouping", "seed"):
            continue
        if mine != theirs:
            raise InputError(
                f"The fits differ in their {field.name.replace('_', ' ')}: {mine!r} and "
                f"{theirs!r}. Fit the parts alike, or add the rows with update()."
            )
    for variable, knots in first.design.knots.items():
        if knots != second.design.knots.get(variable, knots):
            raise InputError(
                f"The fits have different knots for {variable}, which their rows chose. Give both "
                "the same range=(low, high) in the formula, or add the rows with update()."
            )
    check_extensible(first)
    check_extensible(second)
    if None not in (one.grouping, other.grouping) and one.grouping != other.grouping:
        first, second = _groups_as_columns(first), _groups_as_columns(second)
    return first.merged(second)


def _groups_as_columns(summary: DataSummary) -> DataSummary:
    """The same summary with no groups kept apart, and a column for each effect in each group."""
    old, statistics, grouping = summary.design, summary.statistics, summary.model.grouping
    design = replace(old, model=replace(summary.model, grouping=""))
    if not grouping or statistics.group_blocks is None:
        return replace(summary, design=design)
    check_size(design, statistics.rows)
    codes = {level: code for code, level in enumerate(old.plan.levels(grouping))}
    added = [
        (index, old.plan.place[tuple(a for a in key if a != atom)], codes.get(atom.label, -1))
        for index, key in enumerate(design.plan.keys)
        for atom in key
        if atom.variable == grouping and key not in old.plan.place
    ]
    (columns, sources, levels), matrix = np.array(added).T, between(old, design)

    def written(rows: Array, groups: Indices) -> Array:
        out = np.array(rows @ matrix)
        out[:, columns] = rows[:, sources] * (groups[:, None] == levels)
        return out

    count, size, width = statistics.group_blocks.shape
    apart = written(statistics.group_blocks.reshape(-1, width), np.repeat(np.arange(count), size))
    whole, lags = statistics.mapped(matrix), statistics.lags
    if lags and lags.links and whole.lags:
        linked = map(written, np.hsplit(lags.links.rows, 2), lags.links.groups.T)
        first, last = written(np.array([lags.first, lags.last]), lags.links.ends)
        lags = Lags(stacked(whole.lags.pairs, np.hstack(list(linked))), first, last)
    whole = replace(whole, factor=stacked(whole.factor, apart), group_blocks=None, lags=lags)
    summed = summary.sums_in(design) if summary.kept is None else None
    return replace(summary, design=design, statistics=whole, summed=summed)
