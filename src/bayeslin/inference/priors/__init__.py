"""The priors. A new one is one file here and one entry in `PRIORS`."""

from bayeslin.inference.priors.ard import ARD
from bayeslin.inference.priors.default import Default
from bayeslin.inference.priors.flat import Flat
from bayeslin.inference.priors.g import HyperG, Zellner, ZellnerSiow
from bayeslin.inference.priors.normal import Normal
from bayeslin.inference.priors.prior import Prior
from bayeslin.inference.priors.ridge import Ridge

__all__ = [
    "ARD",
    "PRIORS",
    "Default",
    "Flat",
    "HyperG",
    "Normal",
    "Prior",
    "Ridge",
    "Zellner",
    "ZellnerSiow",
]

PRIORS: dict[str, type[Prior]] = {
    prior.name: prior for prior in (Default, Flat, Normal, ZellnerSiow, HyperG, Zellner, Ridge, ARD)
}
