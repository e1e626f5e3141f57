"""The priors. A new one is one file here and one entry in `PRIORS`."""

from bayeslin.model.priors.ard import ARD
from bayeslin.model.priors.default import Default
from bayeslin.model.priors.flat import Flat
from bayeslin.model.priors.g import HyperG, Zellner, ZellnerSiow
from bayeslin.model.priors.normal import Normal
from bayeslin.model.priors.prior import Prior
from bayeslin.model.priors.ridge import Ridge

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
