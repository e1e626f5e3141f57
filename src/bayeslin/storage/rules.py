"""The nodes of θ and their weights as JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayeslin.arrays import Array
from bayeslin.model.variance import BetaPrime
from bayeslin.numerics.integration import Axis, Rule
from bayeslin.storage.values import (
    HUGE,
    as_bits,
    between,
    compact,
    finite,
    from_bits,
    indices,
    packed,
)

ANY_SCALE = BetaPrime(0.0)  # a saved rule holds the prior mass of its nodes, so no law is needed
_FARTHEST = 1e30  # of a value of θ


def encode(rule: Rule, weighted: bool) -> dict[str, Any]:
    """A grid as the lines of its axes and a mask, or any nodes with their weights."""
    axes = []
    for name, axis in rule.axes.items():
        own = {"name": name, "values": compact(axis.values), "discrete": axis.is_discrete}
        if weighted:
            own["lines"] = packed(axis.index)
        else:
            own["log_prior_masses"] = compact(axis.log_prior_masses)
        axes.append(own)
    if weighted:
        others = [
            [name, compact(values)] for name, values in rule.theta.items() if name not in rule.axes
        ]
        weights = {"log_weights": compact(rule.log_weights), "few": rule.few}
        return {"axes": axes, "theta": others, **weights}
    mask = np.zeros([len(axis.values) for axis in rule.axes.values()], bool)
    mask[tuple(axis.index for axis in rule.axes.values())] = True
    return {"axes": axes, "nodes": as_bits(mask)}


def decode(saved: dict[str, Any]) -> Rule:
    """The rule. A grid saved as a mask has equal weights, until its integrand is worked out."""
    values = [between(-_FARTHEST, _FARTHEST, axis["values"], -1) for axis in saved["axes"]]
    lengths = [len(each) for each in values]
    theta = {}
    if "nodes" in saved:
        lines: Sequence[Array] = from_bits(saved["nodes"], lengths).nonzero()
        masses = [
            finite(a["log_prior_masses"], n) for a, n in zip(saved["axes"], lengths, strict=True)
        ]
        log_weights = np.zeros(len(lines[0]))
    else:
        log_weights = between(-np.inf, HUGE, saved["log_weights"], -1)
        lines = [
            indices(a["lines"], n, len(log_weights))
            for a, n in zip(saved["axes"], lengths, strict=True)
        ]
        masses = [np.zeros(length) for length in lengths]
        theta = {
            str(name): between(-_FARTHEST, _FARTHEST, each, len(log_weights))
            for name, each in saved["theta"]
        }
    finite(log_weights.max())
    axes = {
        str(axis["name"]): Axis(index, own, mass, bool(axis["discrete"]))
        for axis, index, own, mass in zip(saved["axes"], lines, values, masses, strict=True)
    }
    theta = {name: axis.values[axis.index] for name, axis in axes.items()} | theta
    return Rule(theta, log_weights, axes=axes, few=bool(saved.get("few")))
