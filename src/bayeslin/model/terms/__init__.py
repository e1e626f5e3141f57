"""Values become columns. A new basis is one file here and one entry in `BASES`."""

from bayeslin.model.terms.basis import Basis
from bayeslin.model.terms.bumps import Gaussian, Sigmoid
from bayeslin.model.terms.cyclic import Cyclic
from bayeslin.model.terms.fourier import Fourier
from bayeslin.model.terms.smooth import Smooth
from bayeslin.model.terms.spline import Spline
from bayeslin.model.terms.surface import Margin
from bayeslin.model.terms.wavelet import Haar

__all__ = ["BASES", "CYCLE", "MARGIN", "Basis"]

# The other kinds that smooth() makes. No formula can call them by these names.
CYCLE, MARGIN = "cyclic smooth", "margin of a surface"

BASES: dict[str, type[Basis]] = {
    "fourier": Fourier,
    "rbf": Gaussian,
    "sigmoid": Sigmoid,
    "smooth": Smooth,
    "spline": Spline,
    "wavelet": Haar,
    CYCLE: Cyclic,
    MARGIN: Margin,
}
