"""The noise models. A new one is one file here and one entry in `NOISES`."""

from bayeslin.model.noise.ar1 import Autoregressive
from bayeslin.model.noise.correlation import Correlation
from bayeslin.model.noise.noise import Noise, NormalNoise, Stated, Whitener
from bayeslin.model.noise.scatter import Scatter
from bayeslin.model.noise.student import Student

__all__ = ["NOISES", "Correlation", "Noise", "NormalNoise", "Stated", "Student", "Whitener"]

NOISES: dict[str, type[Noise]] = {
    noise.name: noise for noise in (NormalNoise, Student, Autoregressive, Scatter)
}
