"""A stochastic search of subsets, by a Metropolis chain that never rejects.

Each step scores every subset one term away, and flips a term at the rate min(1, odds), plus a
little tempering (Zanella and Roberts, 2019) that tries even the improbable. A state counts for the
time that it would last. The conditional inclusion probabilities are averaged in place of the
states themselves, and the spread among independent chains gives the error.
"""

from collections.abc import Callable

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, squared_norms
from bayeslin.inference.subsets.neighbours import Around, Neighbours
from bayeslin.inference.subsets.space import Space
from bayeslin.inference.subsets.tally import SHOWN, Subsets, Tally, priority_sample
from bayeslin.parallel import in_threads

TARGET_ERROR = 0.005
_BUDGET = 3e8  # in neighbours scored, with each step's overhead counted as 200 more
_ROUND = 50
_TEMPERING = 0.2
_TEAMS = 2  # fixed, so that the result does not depend on the number of cores


class _Chains:
    def __init__(self, neighbours: Neighbours, rng: np.random.Generator) -> None:
        self.neighbours, self.rng = neighbours, rng
        self.space = space = neighbours.space
        terms = len(space.options)
        self.count = int(np.clip(24_000 // terms, 16, 384))
        self.chosen = np.zeros((self.count, terms), bool)
        self.needs = None
        if any(space.parents):
            self.needs = np.zeros((terms, terms))
            for term, parents in enumerate(space.parents):
                self.needs[term, parents] = 1
        self.visits: list[tuple[Array, ...]] = []
        self.reset()

    def reset(self) -> None:
        size = len(self.space.columns) + 3
        self.time, self.inclusion = np.zeros(self.count), np.zeros(self.chosen.shape)
        self.products, self.noise = np.zeros((size, size)), np.zeros(2)

    def run(self) -> float:
        """Take a round of steps, and give their median score."""
        for _ in range(_ROUND):
            self.step()
        return float(np.median([visit[3] for visit in self.visits[-_ROUND:]]))

    def step(self) -> None:
        space, chosen = self.space, self.chosen
        around = self.neighbours.around(chosen)
        terms = chosen.sum(axis=1)
        score, *shrinkage = space.scores(around.rank - space.flat.rank, around.rss, moments=True)
        score += space.log_prior[terms]
        near = space.scores(around.near_rank - space.flat.rank, around.near_rss)[0]
        near += space.log_prior[terms[:, None] + 1 - 2 * chosen]
        barred = ~chosen & (around.near_rank > min(space.max_rank, space.required.problem.rows))
        barred |= ~chosen & (around.rank[:, None] >= space.required.problem.rows)
        if self.needs is not None:
            barred |= np.where(chosen, chosen @ self.needs, ~chosen @ self.needs.T) > 0
        odds = np.where(barred, -np.inf, near - score[:, None])
        # Rates are in units of the best move's odds, which may be beyond floating point.
        unit = np.maximum(odds.max(axis=1, keepdims=True), 0)
        flip = 1 / (1 + np.exp(np.minimum(-odds, 700))) * ~barred
        included = np.where(chosen, 1 - flip, flip)
        stay, go = np.exp(-unit), np.exp(odds - unit)
        rates = np.minimum(stay, go) + _TEMPERING / chosen.shape[1] * (stay + go)
        rates = np.cumsum(rates * ~barred, axis=1)
        moving = np.flatnonzero(rates[:, -1] > 0)
        time = np.exp(-unit[:, 0]) / np.where(rates[:, -1] > 0, rates[:, -1], 1)
        self.time += time
        self.inclusion += time[:, None] * included
        if len(self.visits) % 3 == 0:  # the moments cost more, and change little from step to step
            self._add_moments(around, time, *shrinkage)
        self.visits.append((np.packbits(chosen, axis=1), around.rank, around.rss, score, time))
        picked = (rates <= self.rng.random((self.count, 1)) * rates[:, -1:]).sum(axis=1)
        chosen[moving, picked[moving]] ^= True

    def _add_moments(self, around: Around, time: Array, kept: Array, kept_squared: Array) -> None:
        noise = self.space.scores.noise(around.rss, kept, kept_squared)
        self.noise += np.array(noise) @ time
        count, size = around.estimate.shape
        # v = (coefficients, 1, κ) is linear in (1, κ), apart from its noise.
        lines = np.zeros((count, size + 2, 2))
        lines[:, :size], lines[:, size:] = around.estimate[..., None] * [1, -1], np.eye(2)
        inner = np.stack([np.ones(count), kept, kept, kept_squared], axis=1).reshape(count, 2, 2)
        products = lines @ (inner * time[:, None, None]) @ lines.transpose(0, 2, 1)
        spread = around.root @ around.root.transpose(0, 2, 1)
        products[:, :size, :size] += spread * (noise[1] * time)[:, None, None]
        width = len(self.products)
        indices = np.hstack([around.indices, np.tile([width - 2, width - 1], (count, 1))])
        cells = indices[:, :, None] * width + indices[:, None, :]
        np.add.at(self.products.ravel(), cells.ravel(), products.ravel())


def _estimate(teams: list[_Chains]) -> tuple[Array, Array]:
    """The inclusion probabilities and their standard errors."""
    time = np.concatenate([team.time for team in teams])
    sums = np.vstack([team.inclusion for team in teams]) / max(time.sum(), 1e-300)
    inclusion = sums.sum(axis=0)
    spread = squared_norms(sums - np.outer(time / max(time.sum(), 1e-300), inclusion))
    return np.minimum(inclusion, 1), np.sqrt(spread * len(time) / (len(time) - 1))


def sample_subsets(space: Space, seed: int, advance: Callable[[float], None]) -> Tally:
    """Averages over subsets, sampled until every inclusion probability's error is small."""
    neighbours, _ = Neighbours(space), space.scores
    teams = [_Chains(neighbours, rng) for rng in np.random.default_rng(seed).spawn(_TEAMS)]
    per_round = _ROUND * _TEAMS * teams[0].count
    rounds = max(12, int(_BUDGET / (per_round * (len(space.columns) + 200))))
    warm, share, best = 0, 0.0, -np.inf
    for done in range(1, rounds + 1):
        level = min(in_threads(_Chains.run, teams))
        # Warming up lasts for as long as the chains are still climbing.
        if done <= 3 or (done == warm + 1 and level > best + 2 and done < rounds / 2):
            warm = done
            for team in teams:
                team.reset()
        best = max(best, level)
        advance(0)
        inclusion, error = _estimate(teams)
        if done >= warm + 4:
            if error.max() < TARGET_ERROR:
                break
            reached = max(share, done / rounds, (TARGET_ERROR / error.max()) ** 2)
            advance((reached - share) * 2.0 ** min(len(space.options), 30))
            share = reached
    return _tally(teams, warm * per_round, inclusion, error)


def _tally(teams: list[_Chains], warm: int, inclusion: Array, error: Array) -> Tally:
    visits = (
        visit for step in zip(*(team.visits for team in teams), strict=True) for visit in step
    )
    bits, rank, rss, score, time = map(np.concatenate, zip(*visits, strict=True))
    chains = teams[0]
    keys = np.ascontiguousarray(bits).view(f"V{bits.shape[1]}")[:, 0]
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    total = time[warm:].sum()
    visited = np.bincount(which[warm:], time[warm:], len(first)) / total
    order = np.argsort(-score[first], kind="stable")
    # The subsets found early have a known weight, and their share of the later time gives the
    # weight of all (George and McCulloch, 1997).
    half = (warm + len(time)) // 2
    early = first < half
    share = time[half:][early[which[half:]]].sum() / time[half:].sum()
    found = float(log_sum_exp(score[first]))
    log_total = float(log_sum_exp(score[first[early]]) - np.log(max(share, 1 / len(time))))
    log_total = max(found, log_total)
    seen = np.flatnonzero(visited > 0)
    log_visited = np.log(visited[seen])
    kept, weights = priority_sample(
        log_visited, log_visited + chains.rng.exponential(size=len(seen))
    )

    def subsets(rows: Array, log_weight: Array) -> Subsets:
        chosen = np.unpackbits(bits[rows], axis=1, count=len(inclusion)).astype(bool)
        return Subsets(chosen, rank[rows], rss[rows], log_weight)

    scales = np.append(1 / chains.neighbours.lengths, [1, 1])
    real = np.delete(np.arange(len(scales)), -3)
    products = (sum(team.products for team in teams) * np.outer(scales, scales))[np.ix_(real, real)]
    total = products[-2, -2]
    return Tally(
        log_total,
        inclusion,
        np.zeros(len(real) - 2),
        products / total,
        sum(team.noise[0] for team in teams) / total,
        sum(team.noise[1] for team in teams) / total,
        subsets(first[order[:SHOWN]], score[first[order[:SHOWN]]]),
        subsets(first[seen[kept]], weights + log_total),
        error=error,
        steps=len(time),
    )
