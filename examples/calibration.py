"""Calibrate a photometer, then find the concentration behind a new reading.

The standards are simulated: absorbance bends away from a straight line at high concentration.

Usage: python examples/calibration.py [FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import bayeslin as bl

READING = 0.62


def simulate():
    concentration = np.repeat(np.arange(0.0, 21, 2.5), 2)
    absorbance = 0.01 + 0.062 * concentration - 0.0009 * concentration**2
    noise = np.random.default_rng(1).normal(0, 0.012, len(concentration))
    return {"concentration": concentration, "absorbance": absorbance + noise}


def draw(fit, unknown):
    figure, (left, right) = plt.subplots(1, 2, figsize=(10.5, 4.2), layout="constrained")
    fit.plot("fit", ax=left)
    left.axhline(READING, color="#d55e00", linestyle="--", linewidth=1)
    left.axvspan(*np.ravel(unknown.interval()), ymax=0.7, color="#d55e00", alpha=0.2, linewidth=0)

    x = np.linspace(*np.ravel(unknown.interval(0.9995)), 120)
    density = np.exp([unknown.logpdf(value)[0] for value in x])
    lower, upper = unknown.interval()
    right.plot(x, density, color="#d55e00")
    right.fill_between(x, density, where=(lower < x) & (x < upper), color="#d55e00", alpha=0.2)
    right.set(xlabel="concentration", ylabel="posterior density", ylim=(0, None))
    right.set_title(f"Behind a reading of {READING}, with the central 95%")
    right.spines[["top", "right"]].set_visible(False)
    return figure


def main(folder):
    fit = bl.fit("absorbance ~ poly(concentration, 1:4)", simulate())
    print(fit)

    # The interval allows for the reading's noise, the curve's error and the choice of degree.
    unknown = fit.invert(READING)
    (lower,), (upper,) = unknown.interval()
    print(f"\nA reading of {READING}: {unknown.mean[0]:.2f} mg/l (95%: {lower:.2f} to {upper:.2f})")
    slope = fit.derivative({"concentration": unknown.mean}, "concentration")
    print(f"Sensitivity there: {slope.mean[0]:.4f} +/- {slope.sd[0]:.4f} per mg/l")
    print("\nA reading of 1.2:", *fit.invert(1.2).notes)

    folder.mkdir(parents=True, exist_ok=True)
    figure = draw(fit, unknown)
    figure.savefig(folder / "calibration.png", dpi=150)
    plt.close(figure)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
