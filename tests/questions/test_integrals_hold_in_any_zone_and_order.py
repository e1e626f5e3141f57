"""An integral keeps the time zone of the fit, and owes nothing to what was asked before."""

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from crossing import table


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo", "America/Chicago"])
def test_an_integral_reads_the_calendar_in_the_zone_of_the_fit(zone):
    rows = table()
    rows["day"] = rows["day"].dt.tz_localize(zone)
    rows["y"] = 10.0 * (rows["day"].dt.day_of_week == 0) + 0.001 * rows["z"]
    fit, monday = bl.fit("y ~ day + weekday(day)", rows), rows["day"][0]
    area = fit.integral("day", monday + pd.Timedelta("1h"), monday + pd.Timedelta("23h"))
    assert area.mean == pytest.approx(10 * 22 / 24, abs=0.01)


def test_an_earlier_question_leaves_the_draws_of_a_new_group_alone():
    rows = table()
    asked, fresh = (bl.fit("y ~ x + (1 | batch)", rows) for _ in range(2))
    assert np.isfinite((asked.curve(rows[:2]) ** 2).mean).all()
    after, alone = (fit.integral("x", 0, 1, at={"batch": "new"}) ** 2 for fit in (asked, fresh))
    assert after.sd == pytest.approx(alone.sd, rel=1e-12)
