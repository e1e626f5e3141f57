"""The priors. A new one is one file here and one entry in `PRIORS`."""

from bayeslin.inference.priors.default import Default
from bayeslin.inference.priors.flat import Flat
from bayeslin.inference.priors.g import HyperG, Zellner, ZellnerSiow
from bayeslin.inference.priors.normal import Normal
from bayeslin.inference.priors.prior import Prior

__all__ = ["PRIORS", "Default", "Flat", "HyperG", "Normal", "Prior", "Zellner", "ZellnerSiow"]

PRIORS: dict[str, type[Prior]] = {
    prior.name: prior for prior in (Default, Flat, Normal, ZellnerSiow, HyperG, Zellner)
}
