"""How the candidates are to be weighed."""

from dataclasses import dataclass

from bayeslin.model.noise import Noise, NormalNoise


@dataclass(frozen=True)
class Settings:
    """`search` is "auto", "exact" or "stochastic". Subsets are `uniform` or beta-binomial.

    Every sd of the prior is multiplied by `stretch`. Each candidate is tried under every one of
    the `noises`, unless `offered` has a row of their indices for each. Even a lone candidate
    needs its evidence if it `is_weighed` against those of another transform of the response.
    """

    noises: tuple[Noise, ...] = (NormalNoise(),)
    search: str = "auto"
    uniform: bool = False
    seed: int = 0
    stretch: float = 1.0
    offered: tuple[tuple[int, ...], ...] = ()
    is_weighed: bool = False
