"""What every basis provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayeslin.arrays import Array
from bayeslin.numerics.integration import Hyperparameter, Theta


@dataclass(frozen=True)
class Basis(ABC):
    """Functions of one variable, laid out from `low` to `high`."""

    size: int
    options: Mapping[str, Any]
    low: float = 0.0
    high: float = 1.0
    knots: tuple[float, ...] = ()  # from low to high, if they are not evenly spaced

    gloss: ClassVar[str] = ""  # what the call means, for a paper
    arguments: ClassVar[tuple[str, ...]] = ()  # those between x and the size
    has_knots: ClassVar[bool] = True  # whether it needs low and high
    omits_constant: ClassVar[bool] = False  # whether it has the option "constant"
    nested: ClassVar[bool] = False  # whether size k means the pieces 1 to k together
    penalised: ClassVar[bool] = False  # whether it brings its own prior
    has_line: ClassVar[bool] = True  # whether a penalised basis also brings an unpenalised line
    adapts: ClassVar[bool] = False  # whether the data choose its size and knots, unless told
    has_slope: ClassVar[bool] = True  # whether its slopes show how it changes, as steps do not
    repeats: ClassVar[bool] = False  # whether it is periodic, so that its slopes average zero
    default_size: ClassVar[int | None] = None
    max_size: ClassVar[int] = 5_000

    @classmethod
    def objection(cls, size: int, options: Mapping[str, Any]) -> str | None:
        """What is wrong with these arguments, if anything."""
        return None

    @classmethod
    def size_given(cls, chosen: int) -> int:
        """The size of an adaptive basis, given the one that the data chose for its variable."""
        return chosen

    @property
    def needs_dates(self) -> bool:
        """Whether the arguments make sense only if the variable is a date."""
        return False

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.size

    def labels(self, call: str, variable: str) -> list[str]:
        """The coefficients' names, given the call as the formula spells it."""
        return [f"{call}[{column}]" for column in range(self.width)]

    @abstractmethod
    def fill(self, x: Array, out: Array) -> None:
        """Write the functions' values at x, shape (width, len(x))."""

    @abstractmethod
    def slopes(self, x: Array) -> Array:
        """The functions' derivatives at x, shape (width, len(x))."""

    @property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        """The unknowns that shape a penalised basis's prior, apart from its scale g."""
        return ()

    def precision_root(self, theta: Theta) -> Array:
        """P in the prior N(0, g σ² (PᵀP)⁻¹), at each θ; (nodes, width, width)."""
        raise NotImplementedError

    def breaks(self, start: float, stop: float) -> Array:
        """Points that cut start to stop into pieces on which every function is simple."""
        return np.linspace(self.low, self.high, self.width + 1)

    @property
    def detail(self) -> float:
        """The distance in x over which a function can change by about one."""
        return (self.high - self.low) / max(self.width, 1)
