"""Inclusion probabilities from chains of subsets, with control variates.

A chain in equilibrium flips a term in as often as out. So the *drift* of term j, its expected flips
in less those out, has mean zero, and is positive where the chains have lingered without that term.
The average of any h is corrected by Σⱼ Cov(h, γⱼ)·dⱼ, where γⱼ says whether the term is in, and dⱼ
is twice its drift over its expected flips. For a reversible chain of single flips, these are the
coefficients of least variance (Dellaportas and Kontoyiannis, 2012).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import TINY, Array, Indices, squared_norms

_WATCHED = 64  # terms whose drifts are used
_CHANCE = 4  # standard errors, beyond which a correction is not noise
_SLIGHT = 0.002  # a correction too small to matter


class Inclusion(NamedTuple):
    """Each term's probability, and the standard error of that."""

    probability: Array
    error: Array


class InclusionSums:
    """Sums over the steps of some chains, which use the drifts of the `watched` terms."""

    def __init__(self, chains: int, terms: int, watched: Indices) -> None:
        self.watched = watched
        self.time, self.included = np.zeros(chains), np.zeros((chains, terms))
        self.drift = np.zeros((chains, len(watched)))
        self.flips, self.held = np.zeros((2, len(watched)))
        self.products = np.zeros((len(watched), terms))

    def add(self, chosen: Array, time: Array, included: Array, chances: Array) -> None:
        """One step of each chain, which spends some `time` at the subset `chosen`.

        `included` is each term's probability given the others, and `chances` that it flips next.
        """
        chosen, chances = chosen[:, self.watched], chances[:, self.watched]
        included = time[:, None] * included
        self.time += time
        self.included += included
        self.drift += np.where(chosen, -chances, chances)
        self.flips += chances.sum(axis=0)
        self.held += time @ chosen
        self.products += chosen.T @ included


def most_doubtful(inclusion: Array) -> Indices:
    """The terms that are worth watching."""
    return np.argsort(np.abs(inclusion - 0.5), kind="stable")[:_WATCHED]


def estimates(teams: Sequence[InclusionSums]) -> tuple[Inclusion, Inclusion]:
    """The plain averages, and the corrected ones."""
    time = np.concatenate([team.time for team in teams])
    total = max(time.sum(), TINY)
    parts = np.vstack([team.included for team in teams]) / total
    plain = _from_chains(parts, time / total)
    covariance = sum(team.products - np.outer(team.held, plain.probability) for team in teams)
    flips = np.maximum(sum(team.flips for team in teams), 1)
    tilts = 2 * np.vstack([team.drift for team in teams]) / flips
    return plain, _from_chains(parts + tilts @ covariance / total, time / total)


def bias_of(plain: Inclusion, corrected: Inclusion) -> Array:
    """Each term's correction where that is beyond chance, and otherwise zero.

    It shows chains that are all drifting one way, which the spread among them cannot.
    """
    gaps = np.abs(corrected.probability - plain.probability)
    return np.where(gaps > _CHANCE * plain.error + _SLIGHT, gaps, 0)


def _from_chains(parts: Array, shares: Array) -> Inclusion:
    """Chains are few, so their error takes Bessel's correction."""
    probability, error = summed(parts, shares)
    return Inclusion(probability, error * np.sqrt(len(parts) / (len(parts) - 1)))


def summed(parts: Array, shares: Array) -> Inclusion:
    """From independent `parts`, (parts, terms), which have those `shares` of the weight."""
    inclusion = parts.sum(axis=0)
    spread = squared_norms(parts - np.outer(shares, inclusion))
    return Inclusion(np.clip(inclusion, 0, 1), np.sqrt(spread))
