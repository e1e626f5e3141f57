"""Later rows are read in the terms of the earlier ones: their time zone, their matrix's order."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayeslin.arrays import days_since_1970
from bayeslin.data.columns import SEVERAL_ZONES, Batch, Column, Dates, check_unit, has_values
from bayeslin.design.extent import Extent
from bayeslin.errors import InputError, listed
from bayeslin.names import quoted


def conformed(batch: Batch, extents: Mapping[str, Extent]) -> Batch:
    """The batch, with bare times in the zone of the `extents` and frames in their order."""
    columns, headings = {}, dict(batch.headings)
    for name, column in batch.columns.items():
        if (known := extents.get(quoted(name))) is None:
            continue
        check_unit(name, known.unit, batch.units.get(name, ""))
        if known.zone:
            columns[name] = in_zone(column, known.zone, name)
        if known.headings and headings.get(name, known.headings) != known.headings:
            columns[name] = column[:, _order(name, headings[name], known.headings)]
            headings[name] = known.headings
    if not columns:
        return batch
    return replace(batch, columns={**batch.columns, **columns}, headings=headings)


def in_zone(column: Column, zone: str, name: str) -> Column:
    """Times on the clocks of this zone. Those that had none are taken to be read from them."""
    if not isinstance(column, Dates) or not zone or not has_values(column):
        return column
    if column.zone or zone == "UTC":
        return Dates(column.days, zone)
    import pandas as pd

    try:
        clocks = pd.to_datetime(np.round(column.days * 86_400e6), unit="us")
        moments = clocks.tz_localize(zone.removeprefix("UTC")).tz_convert(None)
    except Exception:  # noqa: BLE001  (pandas, zoneinfo and pytz each have their own)
        why = "" if zone == SEVERAL_ZONES else ", where one of them may be skipped or come twice"
        raise InputError(
            f"These times in {name!r} have no zone, and the fit's were in {zone}{why}. "
            "Give each its offset, as in 2024-03-10 06:00+09:00."
        ) from None
    return Dates(days_since_1970(moments.to_numpy()), zone)


def _order(name: str, given: tuple[str, ...], known: tuple[str, ...]) -> list[int]:
    places = {heading: place for place, heading in enumerate(given)}
    if len(places) < len(given) or sorted(given) != sorted(known):
        raise InputError(
            f"The frame {name!r} had the columns {listed(known)}, and now has {listed(given)}. "
            f"Give it the same ones; or to take them by position, pass {name}.to_numpy()."
        )
    return [places[heading] for heading in known]
