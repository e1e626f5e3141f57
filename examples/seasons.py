"""A trend with seasons, from a column of dates: how many harmonics do the data support?

The readings are simulated, after the look of atmospheric CO2: a straight rise, two harmonics
of the year, and independent noise.

Usage: python examples/seasons.py [FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayeslin as bl

YEAR = 365.25


def simulate():
    date = pd.date_range("2019-01-01", "2023-12-31", freq="14D")
    years = (date - date[0]).days.to_numpy() / YEAR
    seasons = 2.9 * np.sin(2 * np.pi * years - 0.4) - 0.8 * np.sin(4 * np.pi * years - 0.9)
    noise = np.random.default_rng(1).normal(0, 0.5, len(date))
    return pd.DataFrame({"date": date, "co2": 410 + 2.4 * years + seasons + noise})


def draw_forecast(fit, data):
    dates = pd.date_range("2019-01-01", "2024-12-31", freq="3D")
    forecast = fit.predict({"date": dates})
    figure, ax = plt.subplots(figsize=(9, 4.2), layout="constrained")
    ax.axvspan(dates[forecast.outside][0], dates[-1], color="0.93", label="beyond the data")
    ax.fill_between(dates, *forecast.interval(), color="#b5cde8", label="95% of new readings")
    ax.plot(dates, forecast.mean, color="#1f5fa8", label="mean")
    ax.plot(data["date"], data["co2"], ".", color="0.15", markersize=4, label="readings")
    ax.set(ylabel="CO2 (ppm)", xlim=dates[[0, -1]])
    ax.legend(frameon=False)
    return figure


def main(folder):
    data = simulate()
    fit = bl.fit('co2 ~ date + fourier(date, "year", 0:5)', data)
    print(fit)

    # Dates count in days, so slopes are per day and integrals are in ppm days.
    rise = fit.contrast({"date": YEAR})
    print(f"\nRise: {rise.mean[0]:.2f} +/- {rise.sd[0]:.2f} ppm a year")
    area = fit.integral("date", "2022-01-01", "2023-01-01")
    print(f"Mean of 2022: {area.mean[0] / 365:.2f} +/- {area.sd[0] / 365:.2f} ppm")

    folder.mkdir(parents=True, exist_ok=True)
    figures = {"harmonics": fit.plot("models").figure, "forecast": draw_forecast(fit, data)}
    for name, figure in figures.items():
        figure.savefig(folder / f"seasons_{name}.png", dpi=150)
        plt.close(figure)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
