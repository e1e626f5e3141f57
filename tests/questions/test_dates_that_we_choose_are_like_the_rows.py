import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import bayeslin as bl


@pytest.fixture(scope="module")
def fit():
    """Readings on Mondays and Fridays, whose mean date is a Wednesday."""
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=140, tz="Asia/Tokyo")
    days, x = days[days.day_of_week.isin([0, 4])], rng.uniform(0, 3, 40)
    y = rng.normal(x + 2 * (days.day_of_week == 4), 0.2)
    return bl.fit("y ~ x + weekday(day)", pd.DataFrame({"day": days, "x": x, "y": y}))


@pytest.mark.parametrize("x", ["x", "day"])
@pytest.mark.parametrize("kind", ["fit", "effect", "draws", "residuals"])
def test_a_plot_needs_no_other_weekday(fit, kind, x):
    assert fit.plot(kind, x=x, ax=Figure().subplots()).has_data()


def test_suggestions_fall_on_those_weekdays(fit):
    assert set(fit.suggest(8)["day"].dt.day_of_week) == {0, 4}


def test_the_maximum_is_that_of_a_friday(fit):
    top = fit.maximum(within={"x": (1, 2)}).row("y")
    assert top.median == pytest.approx(fit.curve({"x": [2], "day": ["2024-01-05"]}).mean, abs=0.01)


def test_a_moment_has_one_weekday_however_it_is_written(fit):
    local = pd.Timestamp("2024-01-05 01:00", tz="Asia/Tokyo")
    same = [local, local.tz_convert("UTC"), local.timestamp() / 86_400, "2024-01-05 01:00"]
    means = [fit.curve({"x": [1], "day": [each]}).mean[0] for each in same]
    assert means == pytest.approx([3] * 4, abs=0.2)
