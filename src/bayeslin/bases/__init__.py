"""Values become columns. A new basis is one file here and one entry in `BASES`."""

from bayeslin.bases.basis import Basis
from bayeslin.bases.bumps import Gaussian, Sigmoid
from bayeslin.bases.fourier import Fourier
from bayeslin.bases.smooth import Smooth
from bayeslin.bases.spline import Spline
from bayeslin.bases.wavelet import Haar

__all__ = ["BASES", "Basis"]

BASES: dict[str, type[Basis]] = {
    "fourier": Fourier,
    "rbf": Gaussian,
    "sigmoid": Sigmoid,
    "smooth": Smooth,
    "spline": Spline,
    "wavelet": Haar,
}
