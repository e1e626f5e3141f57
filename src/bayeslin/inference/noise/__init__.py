"""The noise models. A new one is one file here and one entry in `NOISES`."""

from bayeslin.inference.noise.ar1 import Autoregressive
from bayeslin.inference.noise.noise import Noise, NormalNoise
from bayeslin.inference.noise.scatter import Scatter
from bayeslin.inference.noise.student import Student

__all__ = ["NOISES", "Autoregressive", "Noise", "NormalNoise", "Scatter", "Student"]

NOISES: dict[str, type[Noise]] = {
    noise.name: noise for noise in (NormalNoise, Student, Autoregressive, Scatter)
}
