"""Linear maps between printed, working and inner columns, and from one design to another."""

import math
from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np

from bayeslin.arrays import EPSILON, Array, Matrix, dense, entries_of, from_columns, from_entries
from bayeslin.design.blocks import Atom, Key, with_degree
from bayeslin.design.design import Design
from bayeslin.design.grouped import GroupTerm
from bayeslin.design.printed import effect_ranges, levels_start, stem_of
from bayeslin.design.smooths import free_of_origin, is_varying
from bayeslin.design.working import Working
from bayeslin.formula.terms import Term
from bayeslin.model.terms.polynomial import (
    Table,
    chebyshev_in_chebyshev,
    chebyshev_in_powers,
    powers_in_chebyshev,
)

ROUNDING = 1e-13  # what a factorisation may lose, relative to a column's length

Expand = Callable[[Key], dict[Key, float]]


def _expander(design: Design, table_of: Callable[[Atom, int], Table]) -> Expand:
    """Rewrites a key in another polynomial basis, given the table for each variable."""

    @cache
    def table(variable: str) -> Table:
        return table_of(Atom(variable, 1), design.plan.degrees[variable])

    def choices(atom: Atom) -> list[tuple[Key, float]]:
        if atom.degree <= 0:
            return [((atom,), 1.0)]
        if atom.label:
            offset, slope = table_of(atom, 1)[1]
            return [((), offset), ((atom,), slope)]
        weights = table(atom.variable)[atom.degree]
        return [(with_degree(atom, degree), weight) for degree, weight in enumerate(weights)]

    def expand(key: Key) -> dict[Key, float]:
        if len(key) == 1:
            return dict(choices(key[0]))
        return {
            tuple(sorted(atom for atoms, _ in picks for atom in atoms)): math.prod(
                weight for _, weight in picks
            )
            for picks in product(*map(choices, key))
        }

    return expand


def _in_chebyshev(design: Design) -> Expand:
    return _expander(design, lambda atom, top: powers_in_chebyshev(*design.frame(atom), top))


def _as_multipliers(design: Design, term: Term) -> Expand:
    """Rewrites the numbers that multiply a smooth so that they reach one, in any units.

    They are measured from the middle of their range if their zero means nothing.
    """
    centred = free_of_origin(term, design.plan.model_space)

    def table(atom: Atom, top: int) -> Table:
        (centre, scale), extent = design.frame(atom), design.extents[atom.variable]
        low, high = (float(np.ravel(e)[int(atom.label or 0)]) for e in (extent.low, extent.high))
        origin = (low + high) / 2 if atom.variable in centred and low <= high else 0.0
        reach = max(high - origin, origin - low)
        reach = reach if reach > 0 else 1.0
        return powers_in_chebyshev((centre - origin) / reach, scale / reach, top)

    return _expander(design, table)


def to_inner(design: Design) -> Matrix:
    """Each working column as a sum of inner columns; (inner, working)."""
    plan = design.plan
    in_chebyshev = _in_chebyshev(design)
    varying = {
        penalty: _as_multipliers(design, term)
        for penalty, term in enumerate(plan.penalised_terms)
        if is_varying(term)
    }
    columns = []
    for column in plan.working:
        expand = varying.get(column.penalty, in_chebyshev)
        weights = {column.key: 1.0} if column.pure else expand(column.key)
        removed = dict(column.removed)
        lead = weights[column.key] if column.name >= 0 else 1.0
        columns.append({plan.place[k]: w / lead for k, w in weights.items() if k not in removed})
    return from_columns(columns, design.width)


def to_printed(design: Design) -> Matrix:
    """Each working column as a sum of printed columns; (printed, working).

    The same matrix takes working coefficients to printed coefficients.
    """
    plan, in_printed = design.plan, _in_printed(design)
    columns = [in_printed(column) if column.penalty < 0 else {} for column in plan.working]
    for name, index in enumerate(plan.penalised_names, len(plan.names)):
        columns[index][name] = 1.0
    entries, ranges = [entries_of(columns)], effect_ranges(plan)
    last = np.arange(-len(plan.unknowns), 0)
    entries.append((levels_start(plan) + last, plan.size + last, np.ones(len(last))))
    for term in plan.group_terms.values():
        slots, matrix = plan.slots_of(term)[:, :-1], effects_to_printed(design, term)
        for row, column in zip(*matrix.nonzero(), strict=True):
            own = ranges[term.stems[row]]
            weights = np.full(len(own), matrix[row, column])
            entries.append((np.arange(own.start, own.stop), slots[column], weights))
    for text in plan.absorbed:  # the first level joins the intercept, and leaves the others
        first, own = plan.level_slots(text).start, ranges[stem_of(plan, text)]
        names, ones = np.arange(own.start, own.stop), np.ones(len(own))
        entries.append((np.zeros(1, np.intp), np.array([first]), np.ones(1)))
        entries.append((names, np.full(len(own), first), -ones))
        entries.append((names, first + 1 + np.arange(len(own)), ones))
    height = levels_start(plan) + sum(map(len, ranges.values()))
    return from_entries(*map(np.concatenate, zip(*entries, strict=True)), shape=(height, plan.size))


def effects_to_printed(design: Design, term: GroupTerm) -> Array:
    """As `to_printed`, for the effects of any one group; (effects, effects)."""
    if not term.is_correlated:
        return np.eye(len(term.effects))
    return dense(from_columns(list(map(_in_printed(design), term.effects)), len(term.effects)))


def _in_printed(design: Design) -> Callable[[Working], dict[int, float]]:
    in_chebyshev = _in_chebyshev(design)
    in_powers = _expander(design, lambda atom, top: chebyshev_in_powers(*design.frame(atom), top))

    def entries(column: Working) -> dict[int, float]:
        spelt = {**dict(column.removed), column.key: ((column.name, 1.0),)}
        if column.pure:
            powers = list(in_powers(column.key).items())
        else:
            weights = in_chebyshev(column.key)
            lead = weights[column.key]
            powers = [(column.key, 1 / lead)] + [
                (power, -weight * weights[key] / lead)
                for key, _ in column.removed
                for power, weight in in_powers(key).items()
            ]
        found: dict[int, float] = {}
        for power, weight in powers:
            for name, sign in spelt[power]:
                found[name] = found.get(name, 0.0) + sign * weight
        return found

    return entries


def between(old: Design, new: Design) -> Matrix:
    """M in [new inner columns, response] = [old inner columns, response]·M, on the old rows."""

    def table(atom: Atom, top: int) -> Table:
        (centre, scale), (new_centre, new_scale) = old.frame(atom), new.frame(atom)
        extent = old.extents[atom.variable]
        # Where a variable never varied, its scale is arbitrary and would only cost digits.
        slope = scale / new_scale if atom.label or extent.low < extent.high else 0.0
        return chebyshev_in_chebyshev((centre - new_centre) / new_scale, slope, top)

    expand, index = _expander(new, table), old.plan.place
    columns = [
        {index[k]: weight for k, weight in expand(key).items() if k in index}
        for key in new.plan.keys
    ]
    shifts = np.atleast_1d(old.response.centre - new.response.centre)
    columns += [{0: shift, old.width + j: 1.0} for j, shift in enumerate(shifts)]
    return from_columns(columns, old.width + len(shifts))


def rounding(design: Design, lengths: Array) -> Array:
    """The length of the rounding error in each inner column and response, given their lengths.

    Shifting a variable does not undo the rounding of its stored values, which goes with their
    size. So Celsius and kelvin are found to be one column, and Unix times are not.
    """
    plan = design.plan
    rounding_error = ROUNDING * lengths
    rounding_error[design.width :] += 2 * EPSILON * np.abs(design.response.centre) * lengths[0]
    for block, columns in design.block_columns:
        for part in block:
            if part in design.bases:
                extent = design.extents[part.variable]
                steps = max(-extent.low, extent.high) / design.bases[part].detail
                rounding_error[columns] += (ROUNDING + 2 * EPSILON * steps) * lengths[columns].max()
        if len(block) == 1 and block[0].kind == "matrix":
            chosen = [int(atom.label) for atom in block[0].atoms]
            centres = design.extents[block[0].variable].centre[chosen]
            rounding_error[columns] += 2 * EPSILON * np.abs(centres) * lengths[0]
        elif any(part.kind in ("power", "matrix") for part in block):
            rounding_error[columns] += [
                _inherited(design, key, lengths) for key in plan.keys[columns]
            ]
    return rounding_error


def _inherited(design: Design, key: Key, lengths: Array) -> float:
    """2ε·Σ degree·|centre|/scale·‖the column with that degree one lower‖, over a key's powers."""
    total = 0.0
    for index, atom in enumerate(key):
        if atom.degree > 0:
            centre, scale = design.frame(atom)
            lower = (*key[:index], *with_degree(atom, atom.degree - 1), *key[index + 1 :])
            total += atom.degree * abs(centre) / scale * lengths[design.plan.place[lower]]
    return 2 * EPSILON * total
