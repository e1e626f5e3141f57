"""A year's forecast of a monthly series, and how well such forecasts have done.

The data are simulated: a level that wanders and grows by 7% a year, times a season.

Usage: python examples/forecast.py [FOLDER]
"""

import sys
from pathlib import Path

import bayeslin as bl

DATA = Path(__file__).parent / "data"


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    formula = 'log(demand) ~ trend(month) + fourier(month, "year", 1:3)'
    fit = bl.fit(formula, DATA / "demand.csv")
    answers = {
        "The next twelve months, in MWh": fit.forecast(12, scale="response"),
        "Past forecasts, by months ahead": fit.backtest(3, origins=6, scale="response"),
    }
    print(fit, *(f"{heading}\n{answer}" for heading, answer in answers.items()), sep="\n\n")
    labels = {"month": "Month", "demand": "Demand (MWh)"}
    fit.plot("forecast", steps=12, labels=labels).figure.savefig(folder / "forecast.png", dpi=150)
    fit.report(folder / "forecast.html", title="Demand for power", labels=labels, answers=answers)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
