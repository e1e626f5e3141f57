"""Curves that are not linear in all their unknowns, as inference takes them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from bayeslin.arrays import COMPLEX_STEP, Array, Indices
from bayeslin.caching import cached_property
from bayeslin.numerics.integration import Theta

Curve: TypeAlias = Callable[[Array], Array]
"""Takes values of all the unknowns, (nodes, unknowns), which may be complex, to (nodes, rows)."""

CANDIDATE = "candidate"  # in θ: whose curve a draw is of
ABOUT = "about "  # in θ, before an index: the coefficients at whose tangent the curve is taken
_SLIGHT = 1e-3


@dataclass(frozen=True)
class Form:
    """A curve as Σ βⱼφⱼ + φ₀, where the β are the unknowns that are `linear`.

    The `parts` are each φⱼ and then φ₀, and `reads`, (parts, unknowns), says what each depends on.
    """

    linear: Indices
    parts: Sequence[Curve]
    reads: Array
    has_offset: bool  # whether φ₀ is other than zero

    @cached_property
    def others(self) -> Indices:
        """The unknowns that are not linear."""
        return np.setdiff1d(np.arange(self.reads.shape[1]), self.linear)

    def curve(self, values: Array) -> Array:
        """Σ βⱼφⱼ + φ₀ for some values of all the unknowns; (nodes, rows)."""
        total = np.array(self.parts[-1](values), float)
        for unknown, part in zip(self.linear.tolist(), self.parts[:-1], strict=True):
            total += values[:, [unknown]] * part(values)
        return total

    def slope(self, values: Array, part: int, unknown: int) -> Array:
        """The slope of one part in one unknown, by the complex step."""
        stepped = values.astype(complex)
        stepped[:, unknown] += 1j * COMPLEX_STEP
        found = self.parts[part](stepped).imag / COMPLEX_STEP
        return found if np.isfinite(found).all() else np.nan_to_num(found, posinf=0, neginf=0)

    def slopes(self, values: Array, unknowns: Indices) -> Array:
        """The slopes of the whole curve in some of the `others`; (unknowns, nodes, rows)."""
        multipliers = np.column_stack([values[:, self.linear], np.ones(len(values))])
        return np.array(
            [
                sum(
                    multipliers[:, [part]] * self.slope(values, part, unknown)
                    for part in np.flatnonzero(self.reads[:, unknown]).tolist()
                )
                for unknown in unknowns.tolist()
            ]
            or np.empty((0, *self.parts[-1](values).shape))
        )


class Unknown(NamedTuple):
    """An unknown of a curve, which is expected to be about as large as one of its `sizes`.

    It lies from `low` to `high`. It `cycles` if it is within a sine or a cosine. Without a
    `log_prior`, its prior is uniform over the directions that the curve's columns can take.
    Any `places` are each worth a try. If it has a `grain`, the curve moves only in jumps that far
    apart.
    """

    name: str
    sizes: tuple[float, ...]
    cycles: bool = False
    low: float = -np.inf
    high: float = np.inf
    log_prior: Callable[[Array], Array] | None = None
    is_positive: bool = False
    places: Array | None = None
    grain: float = 0.0


@dataclass(frozen=True)
class Shapes:
    """The shaped part of the curve at some rows, whose `inputs` are (columns, rows).

    `curve` gives it for a candidate, draws of the coefficients and some inputs.
    """

    inputs: Array
    curve: Callable[[int, Array, Array], Array]

    def __getitem__(self, rows: slice | Indices) -> "Shapes":
        return Shapes(self.inputs[:, rows], self.curve)

    def at(self, coefficients: Array, theta: Theta) -> Array:
        """The shaped part for some draws of one candidate; (rows, draws)."""
        with np.errstate(all="ignore"):
            curve = partial(self.curve, int(theta[CANDIDATE][0]))
            if f"{ABOUT}0" not in theta:
                return curve(coefficients, self.inputs).T
            best = np.array([[theta[f"{ABOUT}{i}"][0] for i in range(coefficients.shape[1])]])
            steps = _SLIGHT * (coefficients - best)
            rises = curve(best + steps, self.inputs) - curve(best - steps, self.inputs)
            return np.asarray(curve(best, self.inputs) + rises / (2 * _SLIGHT)).T


@dataclass(frozen=True)
class Shaping:
    """What it takes to learn a `candidate`'s `unknowns`, which have `slots` as coefficients.

    `form` splits the curve at some of the rows, with some unknowns held as others.
    """

    candidate: int
    unknowns: Sequence[Unknown]
    slots: Indices
    inputs: Array
    form: Callable[[Collection[int], slice | Indices], Form]
    curve: Callable[[Array, Array], Array]  # for draws of all the coefficients, at some inputs
    lesser: Callable[[], Iterator["Shaping"]]  # each has one sine or step fewer
    steepness: Curve  # its slope as all the inputs move together
    angle: Callable[[int, Array, slice | Indices], Array]  # of the sine that has an unknown
    polar: Sequence[tuple[int, int]] = ()  # pairs that are reported as a radius and an angle
    is_equation: bool = False  # a term is known to have no more unknowns than its curve needs
