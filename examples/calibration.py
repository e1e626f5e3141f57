"""A weighted calibration, and the concentration in each of some samples.

The data are simulated: area = 14 + 210 × conc, with noise of a floor and 3% of the signal.

Usage: python examples/calibration.py [FOLDER]
"""

import sys
from pathlib import Path

import bayeslin as bl

DATA = Path(__file__).parent / "data"


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    # The weights are learned, since those of 1/x² would give a blank no noise.
    fit = bl.fit("area ~ poly(conc, 1:2)", DATA / "standards.csv", noise="power")
    samples = fit.calibrate(DATA / "unknowns.csv", sample="sample", dilution="dilution")
    print(fit, samples.round(3).to_string(), sep="\n\n")
    samples.to_csv(folder / "samples.csv")
    fit.report(
        folder / "calibration.html",
        title="Lead in water",
        labels={"conc": "Lead (µg/l)", "area": "Peak area (counts)"},
        answers={"Samples, in µg/l": samples, "Limits for one reading, in µg/l": fit.limits()},
    )


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
