"""A stand-in for the noise models that suit the rows, until there are some."""

from dataclasses import dataclass

from bayeslin.errors import InputError
from bayeslin.model.noise.noise import Noise, Stated


@dataclass(frozen=True)
class Auto(Noise):
    """The first rows turn it into a list of noise models, which are compared and averaged."""

    name = "auto"
    words = "to be chosen by the rows"
    is_tilted = True  # so that it is never taken for white

    def check(self, stated: Stated) -> None:
        """Refuse a covariance, which leaves too little to choose."""
        if stated.covariance:
            raise InputError(
                'noise="auto" does not combine with a full covariance. Give '
                'noise=["normal", "scatter"], or sigma as sds.'
            )
