"""A factorial experiment in blocks, with one plot lost.

The data are simulated: mineral feed adds 0.7 t/ha on dry plots, and 1.7 on irrigated ones.

Usage: python examples/factorial.py [FOLDER]
"""

import sys
from pathlib import Path

import bayeslin as bl

DATA = Path(__file__).parent / "data"


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    fit = bl.fit("harvest ~ feed * water + (1 | block)", DATA / "plots.csv")
    means = fit.means("feed", by="water")
    gain = means.row(("irrigated", "mineral")) / means.row(("irrigated", "none"))
    answers = {
        "Means": means,
        "Differences": means.pairs(),
        "Gain from mineral feed under irrigation": (100 * (gain - 1)).labelled(["per cent"]),
    }
    print(fit, *(f"{heading}\n{answer}" for heading, answer in answers.items()), sep="\n\n")
    labels = {"harvest": "Harvest (t/ha)"}
    fit.report(folder / "factorial.html", title="Feed and water", labels=labels, answers=answers)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
