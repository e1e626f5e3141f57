"""The noise models. A new one is one file here and one entry in `NOISES`."""

from bayeslin.model.noise.ar1 import AR1
from bayeslin.model.noise.correlation import Correlation
from bayeslin.model.noise.naming import NOISES, noise_of
from bayeslin.model.noise.noise import Noise, NormalNoise, Stated, Whitener
from bayeslin.model.noise.robust import Robust
from bayeslin.model.noise.spread import Spread
from bayeslin.model.noise.student import Student

__all__ = [
    "AR1",
    "NOISES",
    "Correlation",
    "Noise",
    "NormalNoise",
    "Robust",
    "Spread",
    "Stated",
    "Student",
    "Whitener",
    "noise_of",
]
