"""From the formula's left side, such as log(y), to the response in its own units."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bayeslin.arrays import TINY, Array
from bayeslin.caching import cached_property
from bayeslin.design.design import Design
from bayeslin.errors import InputError, counted, unknown
from bayeslin.formula.equations import as_unknowns, linear_form
from bayeslin.formula.expressions import evaluate, slope
from bayeslin.formula.factors import constant_of
from bayeslin.formula.tree import Node
from bayeslin.names import quoted
from bayeslin.numerics.distributions.distribution import Distribution, central_moments
from bayeslin.numerics.distributions.transformed import Transformed
from bayeslin.numerics.monotone import Function, inverse_of_rising, monotone_until
from bayeslin.results.note import Note

SCALES = ("response", "model")
_STRIDES = np.append(0, 2.0 ** np.arange(-20, 400, 0.5))  # out from the data, in their size
_INVERSES: dict[str, Function] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": partial(np.power, 10.0),
    "log1p": np.expm1,
}


def transform_for(design: Design, scale: str | None, needed_by: str = "") -> "Transform | None":
    """The transform to undo for this `scale`, if any. There is no default if it is `needed_by`."""
    node = design.model.model_space.response
    if scale not in (None, *SCALES):
        raise InputError(unknown("scale", scale, SCALES))
    if scale is None and needed_by and _is_transformed(node):
        raise InputError(
            f"The left side is {node.text}, so say what {needed_by} of: "
            f'scale="response" for {node.columns[0]}, or scale="model" for {node.text}.'
        )
    if scale == "response" and len(node.columns) > 1:
        raise InputError(
            f'{node.text} reads several columns, so scale="response" has no one meaning. Leave it '
            "out, and transform the ends of the intervals yourself."
        )
    return Transform(design, node) if scale == "response" and _is_transformed(node) else None


def _from_boxcox(values: Array, power: float) -> Array:
    with np.errstate(all="ignore"):
        logs = np.log1p(np.maximum(power * values, -1)) / power if power else values
        return np.asarray(np.exp(logs))


def _is_transformed(node: Node) -> bool:
    return len(node.columns) == 1 and node.kind not in ("name", "index")


def on_default_scale(design: Design, scale: str | None) -> tuple[Note, ...]:
    """A note, if the answer is on a transformed scale that was not asked for."""
    node = design.model.model_space.response
    if scale is not None or not _is_transformed(node):
        return ()
    words = f'These are values of {node.text}. For {node.columns[0]} itself, pass scale="response".'
    return (Note("scale", words),)


@dataclass(frozen=True)
class Transform:
    """The left side as a function of its one column, for as far as that is monotone."""

    design: Design
    node: Node

    def forward(self, y: Array) -> Array:
        """The left side at values of the response."""
        with np.errstate(all="ignore"):
            values = evaluate(self.node, lambda _: y.ravel(), self.design.model.functions)
        return np.reshape(values, y.shape)

    @cached_property
    def _branch(self) -> tuple[float, float, float]:
        """The limits of the response between which it is monotone, and 1 if it rises or else -1."""
        if self._power:
            return float(self._power[0].backward(np.zeros(1))[0]), np.inf, 1.0
        extent = self.design.extents[quoted(self.node.columns[0])]
        if extent.shape is not None or not extent.finite:
            raise InputError(f'scale="response" needs rows with one number for {self.node.text}.')
        size = max(-extent.low, extent.high) or 1.0
        within = np.linspace(extent.low, extent.high, 257)
        low, high = (
            monotone_until(self.forward, np.append(start, start[-1] + side * size * _STRIDES[1:]))
            for side, start in ((-1, within[::-1]), (1, within))
        )
        if not low <= extent.low + 1e-9 * size or not high >= extent.high - 1e-9 * size:
            raise InputError(
                f"{self.node.text} turns within the data, so it cannot be undone. Pass "
                'scale="model".'
            )
        first, last = self.forward(np.array([low, high]))
        return low, high, 1.0 if first < last else -1.0

    @property
    def rises(self) -> bool:
        """Whether the left side grows with the response."""
        return self._branch[2] > 0

    def check(self) -> None:
        """Refuse one that cannot be undone."""
        _ = self._branch

    def backward(self, values: Array) -> Array:
        """The response at values of the left side; the limit of its range where there is none."""
        if self._line:
            return (values - self._line[0]) / self._line[1] + 0.0
        if self._power:
            return self._power[0].backward(_from_boxcox(values, self._power[1]))
        low, high, sign = self._branch
        if self._exact_inverse:
            with np.errstate(over="ignore"):
                return self._exact_inverse(values)
        y = inverse_of_rising(lambda y: sign * self.forward(y), sign * values, low, high)
        return np.where(np.abs(y) < 1e100, y, np.sign(y + TINY) * np.inf)

    def on_limits(self, inner: Distribution) -> tuple[Note, ...]:
        """A note, if some of the left side's intervals reach values that no response gives."""
        if self._exact_inverse:
            return ()
        least, most = np.sort(self.forward(np.array(self._branch[:2])))
        means, sds = inner.moments
        spread = 2 * np.nan_to_num(sds, posinf=0)
        if not (count := int(np.sum((means - spread < least) | (means + spread > most)))):
            return ()
        words = (
            f"In {counted(count, 'row')}, the fit reaches values that {self.node.text} cannot "
            f"take. They stand at the limit of {self.node.columns[0]}, which may be infinite. "
            "Another transform may suit the data better."
        )
        return (Note("scale", words),)

    @cached_property
    def _power(self) -> "tuple[Transform, float] | None":
        """What is raised and the power, if it is a Box-Cox transform of a rising function."""
        if self.node.value != "boxcox" or "boxcox" in self.design.model.functions:
            return None
        inner, power = Transform(self.design, self.node.parts[0]), self.node.parts[1]
        return (inner, constant_of(power)) if inner._line and not power.columns else None

    @cached_property
    def _line(self) -> tuple[float, float] | None:
        """The value at zero and the slope, if it is a straight line that rises."""
        if linear_form(as_unknowns(self.node), ()).keys() <= {None}:
            return None
        at_zero, rise = self.forward(np.zeros(1))[0], self.slopes(np.ones(1))[0]
        return (float(at_zero), float(rise)) if rise > 0 else None

    def slopes(self, y: Array) -> Array:
        """Those of the left side, at values of the response."""
        with np.errstate(all="ignore"):
            found = slope(
                self.node, lambda _: y.ravel(), self.design.model.functions, self.node.columns[0]
            )
        return found.reshape(y.shape)

    @property
    def _exact_inverse(self) -> Function | None:
        is_plain_call = self.node.kind == "call" and self.node.parts[0].kind == "name"
        return _INVERSES.get(self.node.value) if is_plain_call else None

    def undone(self, inner: Distribution) -> Distribution:
        """The response's distributions, from those of the left side."""
        low, high, sign = self._branch

        def to_model(y: Array) -> Array:
            inside = self.forward(np.clip(y, low, high))
            return np.where(y < low, -sign * np.inf, np.where(y > high, sign * np.inf, inside))

        def stretch(values: Array) -> Array:
            with np.errstate(all="ignore"):
                return np.where(
                    np.isinf(values), 1.0, 1 / np.abs(self.slopes(self.backward(values)))
                )

        found: Distribution = Transformed(
            inner, self.backward, to_model, stretch, lambda: central_moments(found), sign < 0
        )
        return found
