"""Which polynomial do Bishop's ten points support?

Follows Romke Bontekoe, "How-to: Bayes with Mathematica". The points are from C. M. Bishop,
Pattern Recognition and Machine Learning (2006): sin(2 pi x) plus noise of sd 0.3.

Usage: python examples/bontekoe.py [FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayeslin as bl

SIGMA = 0.3
PRIOR = bl.Normal(sd=20)
DATA = {
    "x": np.round(np.arange(10) / 9, 6),
    "t": np.array([
        0.349486, 0.830839, 1.007332, 0.971507, 0.133066,
        0.166823, -0.848307, -0.445686, -0.563567, 0.261502,
    ]),
}  # fmt: skip


def polynomial(degree, prior):
    return bl.fit(f"t ~ poly(x, {degree})", DATA, sigma=SIGMA, prior=prior)


def maximum_likelihood_weights():
    """Table 1. Under a flat prior the posterior mean is the maximum-likelihood solution.

    The paper's degrees 8 and 9 carry the round-off of an explicit inverse, so they differ
    from these in the fourth to sixth digit.
    """
    weights = {degree: polynomial(degree, bl.Flat()).coefficients["mean"] for degree in range(10)}
    return pd.DataFrame(weights, index=weights[9].index)


def by_degree(fit):
    """log evidence = log likelihood + log Ockham factor, for each degree."""
    table = fit.models.set_index((fit.models["size"] - 1).rename("degree")).sort_index()
    return table[["log_likelihood", "log_ockham_factor", "log_evidence", "probability"]]


def draw_curves(prior, title):
    """Figures 2 and 3: degrees 5 and 9 beside the sine that made the data."""
    figure, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
    x = np.linspace(0, 1, 200)
    for ax, degree in zip(axes, (5, 9), strict=True):
        polynomial(degree, prior).plot("fit", ax=ax, legend=False)
        ax.plot(x, np.sin(2 * np.pi * x), "--", color="#d55e00", linewidth=1.2, label="sin 2πx")
        ax.set(title=f"{title}, degree {degree}", ylim=(-2, 2))
        ax.label_outer()
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    return figure


def draw_ockham_factors(table):
    """The likelihood rises with the degree and the Ockham factor falls: their product peaks."""
    figure, ax = plt.subplots(figsize=(6.4, 4.2), layout="constrained")
    ax.plot(table["log_likelihood"], "s--", color="#666666", label="log maximum likelihood")
    ax.plot(table["log_ockham_factor"], "^--", color="#d55e00", label="log Ockham factor")
    ax.plot(table["log_evidence"], "o-", color="#1f5fa8", label="log evidence, their sum")
    ax.set(xlabel="degree", ylabel="natural logarithm", xticks=table.index)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="center right")
    return figure


def main(folder):
    fit = polynomial("0:9", PRIOR)
    table = by_degree(fit)
    print("Maximum-likelihood weights by degree")
    print(maximum_likelihood_weights().to_string(float_format="{:.2f}".format, na_rep=""))
    print("\nEvidence by degree, with prior sd 20")
    print(table.to_string(float_format="{:.6f}".format))
    winner = table["probability"].idxmax()
    print(f"\nDegree {winner} wins with probability {table['probability'].max():.4f}.")

    figures = {
        "maximum_likelihood": draw_curves(bl.Flat(), "Maximum likelihood"),
        "posterior": draw_curves(PRIOR, "Posterior"),
        "evidence": fit.plot("models").figure,
        "ockham": draw_ockham_factors(table),
        "average": fit.plot("fit").figure,
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(folder / f"bontekoe_{name}.png", dpi=150)
        plt.close(figure)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
