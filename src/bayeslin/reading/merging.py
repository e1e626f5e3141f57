"""Two fits' summaries become one, if they are of the same model."""

from dataclasses import fields

from bayeslin.errors import InputError
from bayeslin.reading.data_summary import DataSummary
from bayeslin.reading.regrouping import groups_as_columns, on_its_clock
from bayeslin.reading.stream import check_extensible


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
        elif field.name == "noise" and not (first.statistics.rows and second.statistics.rows):
            continue  # the rows of one may have settled it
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
    if one.is_serial != other.is_serial:
        first, second = on_its_clock(first, always=True), on_its_clock(second, always=True)
    if len({first.model.grouping, second.model.grouping} - {None}) > 1:
        first, second = groups_as_columns(first), groups_as_columns(second)
    return on_its_clock(first.merged(second)).recentred()
