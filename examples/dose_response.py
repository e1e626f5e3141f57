"""A dose-response curve, with the doses that give half and nine tenths of its effect.

The data are simulated: viability falls from 98% to 6%, with an IC50 of 1.6 µM and a slope of 1.2.

Usage: python examples/dose_response.py [FOLDER]
"""

import sys
from pathlib import Path

import bayeslin as bl

DATA = Path(__file__).parent / "data"


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    fit = bl.fit(
        "viability = low + (high - low) / (1 + (dose/ic50)^hill)",
        DATA / "assay.csv",
        bounds={"hill": (0, None)},
    )
    answers = {
        "Doses, in µM": fit.derive(["ic50", "ic50 * 9^(1/hill)"]).labelled(["IC50", "IC90"]),
        "The dose that leaves 80% alive": fit.root(value=80),
        "The probability that some cells resist": fit.probability("low > 0"),
    }
    print(fit, *(f"{heading}\n{answer}" for heading, answer in answers.items()), sep="\n\n")
    labels = {"dose": "Dose (µM)", "viability": "Viability (%)"}
    fit.report(
        folder / "dose_response.html", title="Cell viability", labels=labels, answers=answers
    )


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
