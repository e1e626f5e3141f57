"""The prior over the subsets in which every term has its parents."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from bayeslin.arrays import Array, log_sum_exp
from bayeslin.errors import InputError

_MOST_WORK = 20_000_000  # states times the terms in each

Waiting = frozenset[tuple[frozenset[int], int]]


def log_subset_prior(parents: Sequence[Sequence[int]], uniform: bool) -> Array:
    """The log prior of one subset of each size. `parents` are each term's, and precede it.

    Every size has the same mass, shared among its subsets; if `uniform`, every subset has.
    """
    log_counts = _log_counts(parents)
    if uniform:
        return np.full(len(log_counts), -log_sum_exp(log_counts))
    return -log_counts - math.log(len(log_counts))


def _log_counts(parents: Sequence[Sequence[int]]) -> Array:
    """The log of the number of subsets of each size."""
    log_factorial = np.append(0, np.cumsum(np.log(np.arange(1, len(parents) + 1))))
    log_counts = np.full(len(parents) + 1, -np.inf)
    for (held, free), ways in _choices_of_parents(parents).items():
        some = log_factorial[: free + 1]
        sizes = slice(held, held + free + 1)
        log_binomials = some[-1] - some - some[::-1]
        log_counts[sizes] = np.logaddexp(log_counts[sizes], math.log(ways) + log_binomials)
    return log_counts


def _choices_of_parents(parents: Sequence[Sequence[int]]) -> Counter[tuple[int, int]]:
    """How many choices among the parents hold so many terms, and leave so many others free.

    The parents are decided in turn. All that matters of the decisions so far is which parents are
    barred, and what the childless terms are still waiting for, so alike states are counted as one.
    """
    elders = sorted({parent for own in parents for parent in own})
    needs = Counter(frozenset(own) for term, own in enumerate(parents) if term not in elders)
    free = needs.pop(frozenset(), 0)
    states: dict[tuple[frozenset[int], Waiting], Counter[tuple[int, int]]] = {
        (frozenset(), frozenset(needs.items())): Counter({(0, free): 1})
    }
    work = 0
    for elder in elders:
        heirs = {other for other in elders if elder in parents[other]}
        before, states = states, defaultdict(Counter)
        for (barred, waiting), counts in before.items():
            others = frozenset(each for each in waiting if elder not in each[0])
            states[(barred | heirs) - {elder}, others].update(counts)
            if elder not in barred:
                left: Counter[frozenset[int]] = Counter()
                for wanted, terms in waiting:
                    left[wanted - {elder}] += terms
                freed = left.pop(frozenset(), 0)
                states[barred, frozenset(left.items())].update(
                    {(held + 1, free + freed): ways for (held, free), ways in counts.items()}
                )
            work += len(waiting) + len(counts)
            if work > _MOST_WORK:
                raise InputError(
                    "maybe() has too many interactions for their subsets to be counted. Offer "
                    "fewer, or put the main effects outside maybe()."
                )
    return sum(states.values(), Counter())
