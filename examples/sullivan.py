"""Watch a straight line being learned, one point at a time.

Follows Harry Sullivan, "Standard Operating Procedure for Performing Bayesian Linear Regression
in Python" (2022). Its points are random and unseeded, so these are a fresh sample by the same
recipe. The noise sd is 0.2, as in its section 6.1; section 4.3 calls that figure a variance.

Usage: python examples/sullivan.py [FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayeslin as bl

INTERCEPT, SLOPE = -0.3, 0.5
SIGMA = 0.2
PRIOR = bl.Normal(sd=np.sqrt(2))  # the paper's variance of 2
LIMITS = (-1, 1)


def simulate():
    rng = np.random.default_rng(2022)
    x = rng.uniform(*LIMITS, 20)
    return pd.DataFrame({"x": x, "y": INTERCEPT + SLOPE * x + rng.normal(0, SIGMA, 20)})


def learn(data):
    """The fits after 0, 1, 2, ... points. A fit without data is the prior."""
    fits = [bl.fit("y ~ x", sigma=SIGMA, prior=PRIOR)]
    for row in range(len(data)):
        fits.append(fits[-1].update(data.iloc[[row]]))
    return fits


def moments(fit):
    mean, covariance = fit.coefficients["mean"], fit.covariance
    return {
        "intercept": mean["Intercept"],
        "slope": mean["x"],
        "var(intercept)": covariance.loc["Intercept", "Intercept"],
        "var(slope)": covariance.loc["x", "x"],
        "covariance": covariance.loc["Intercept", "x"],
    }


def draw_heat_map(fit, kind, ax, title, colorbar=True):
    fit.plot(kind, ax=ax, limits=LIMITS, colorbar=colorbar)
    ax.plot(INTERCEPT, SLOPE, "+", color="#d55e00", markersize=9, markeredgewidth=1.5)
    ax.set(title=title, ylabel="slope", xlabel="intercept")


def draw_lines(fit, ax, title):
    fit.plot("draws", ax=ax, limits=LIMITS, n=20, seed=1, legend=False)
    ax.axline((0, INTERCEPT), slope=SLOPE, color="#d55e00", linestyle="--", zorder=2.7)
    ax.set(title=title, xticks=np.linspace(*LIMITS, 5))


def draw_prior(prior):
    figure, (left, right) = plt.subplots(1, 2, figsize=(9.5, 4), layout="constrained")
    draw_heat_map(prior, "density", left, "Prior, and the truth (+)")
    draw_lines(prior, right, "20 lines from the prior, and the truth (dashed)")
    return figure


def draw_likelihoods(fits):
    """One point fixes the line's height at one x only, so its likelihood is a ridge."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(9.5, 4), layout="constrained")
    draw_heat_map(fits[1], "likelihood", left, "Likelihood of one point")
    draw_heat_map(fits[20], "likelihood", right, "Likelihood of 20 points")
    return figure


def draw_posteriors(fits):
    figure, axes = plt.subplots(2, 5, figsize=(13, 5.6), sharey="row", layout="constrained")
    for (top, bottom), count in zip(axes.T, (1, 2, 5, 10, 20), strict=True):
        draw_heat_map(fits[count], "density", top, f"N = {count}", colorbar=False)
        draw_lines(fits[count], bottom, "")
        bottom.set(ylim=(-1.5, 1))
    for ax in axes[:, 1:].flat:
        ax.set(ylabel="")
    return figure


def main(folder):
    fits = learn(simulate())
    print(f"Posterior mean and covariance after N points from y = {INTERCEPT} + {SLOPE}x")
    table = pd.DataFrame(map(moments, fits)).rename_axis(columns="N")
    print(table.to_string(float_format="{:.6f}".format))

    figures = {
        "prior": draw_prior(fits[0]),
        "likelihood": draw_likelihoods(fits),
        "posterior": draw_posteriors(fits),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(folder / f"sullivan_{name}.png", dpi=150)
        plt.close(figure)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
