"""A stochastic search of subsets, by a Metropolis chain that never rejects.

Each step scores every subset one term away, and flips a term at the rate min(1, odds), plus a
little tempering (Zanella and Roberts, 2019) that tries even the improbable. A state counts for the
time that it would last. The conditional inclusion probabilities are averaged in place of the
states themselves, and the spread among independent chains gives the error.

Single flips do not cross between far-apart sets of terms that do the same job. So the chains start
all over the space, and the subsets that any has found go into an archive. A chain that is in the
archive may jump to any subset there, in proportion to its known weight. That is a Gibbs step, so it
keeps the posterior, and it gives each mode its exact share.
"""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, log_sum_exp, normalised, slices, squared_norms
from bayeslin.inference.subsets.chosen import keys_of, pruned
from bayeslin.inference.subsets.neighbours import Around, Fits, Neighbours
from bayeslin.inference.subsets.space import Space
from bayeslin.inference.subsets.swept import Swept, suits_sweeping
from bayeslin.inference.subsets.tally import SHOWN, Subsets, Tally, in_sds, priority_sample
from bayeslin.numerics.integration.accuracy import MEAN_LIMIT, ConvergenceError
from bayeslin.parallel import in_threads

TARGET_ERROR = 0.005
_BUDGET = 3e8  # in neighbours scored, with each step's overhead counted as 200 more
_ROUND = 50
_JUMP_EVERY = 10
_ARCHIVED = 20_000
_WIDEST_START = 64  # columns
_TEMPERING = 0.2
_IN_CACHE = 4  # large subsets whose moments are taken together
_TEAMS = 2  # fixed, so that the result does not depend on the number of cores


class _Visits(NamedTuple):
    """Subsets as packed bits, with their log posterior `score` and the log of the time spent."""

    bits: Array
    rank: Array
    rss: Array
    score: Array
    log_time: Array

    @classmethod
    def of(cls, teams: list["_Chains"]) -> "_Visits":
        """Every chain's, step by step."""
        steps = zip(*(team.visits for team in teams), strict=True)
        return cls(*map(np.concatenate, zip(*chain.from_iterable(steps), strict=True)))


class _Archive:
    """The subsets that the chains step on most often, of those found."""

    def __init__(self, visits: _Visits) -> None:
        first = np.unique(keys_of(visits.bits), return_index=True)[1]
        log_flow = (visits.score - visits.log_time)[first]
        best = np.sort(np.argsort(-log_flow, kind="stable")[:_ARCHIVED])
        self.bits, self.totals = visits.bits[first[best]], np.cumsum(normalised(log_flow[best]))

    def jump(self, chosen: Array, rng: np.random.Generator) -> None:
        """Move, in place, those of some subsets that are in the archive."""
        known, keys = keys_of(self.bits), keys_of(np.packbits(chosen, axis=1))
        inside = known[np.searchsorted(known[:-1], keys)] == keys
        chosen[inside] = self.draw(inside.sum(), chosen.shape[1], rng)

    def draw(self, count: int, terms: int, rng: np.random.Generator) -> Array:
        """Some of its subsets, each as often as a chain would step on it."""
        picked = np.searchsorted(self.totals[:-1], rng.random(count))
        return np.unpackbits(self.bits[picked], axis=1, count=terms).astype(bool)


class _Chains:
    def __init__(self, neighbours: Neighbours, rng: np.random.Generator) -> None:
        self.neighbours, self.rng = neighbours, rng
        self.space = space = neighbours.space
        terms = len(space.options)
        # A step costs as the terms, and as the square of those that are in.
        self.count = int(np.clip(16_000 // (terms + space.clear_columns**2 / 8), 12, 384))
        self.sweeps = suits_sweeping(space)
        # The moments cost more than a step, and change little from one to the next.
        self.moments_every = 10 if self.sweeps else 3
        self.chosen = self._dispersed()
        self.needs = None
        if any(space.parents):
            self.needs = np.zeros((terms, terms))
            for term, parents in enumerate(space.parents):
                self.needs[term, parents] = 1
        self.visits: list[_Visits] = []
        self.archive: _Archive | None = None
        self.reset(np.zeros(len(space.columns) + 1))

    def _dispersed(self) -> Array:
        """Random subsets of every size that the rows can fit, a third of them empty."""
        space = self.space
        room = min((space.required.problem.rows - space.required.rank) // 2, _WIDEST_START)
        if 4 * room < len(space.columns):  # a start would seldom hold a whole set of partners
            room = min(room, 8)
        order = self.rng.random((self.count, len(space.options))).argsort(axis=1)
        sizes = np.linspace(-0.5, 1, self.count)[:, None] * min(room, len(space.columns))
        chosen = np.zeros(order.shape, bool)
        np.put_along_axis(chosen, order, np.cumsum(space.widths[order], axis=1) <= sizes, axis=1)
        return pruned(chosen, space.parents)

    def reset(self, reference: Array) -> None:
        """Forget the averages. Coefficients are now measured from the `reference`."""
        self.reference = reference
        size = len(self.space.columns) + 3
        self.time, self.inclusion = np.zeros(self.count), np.zeros(self.chosen.shape)
        self.products, self.noise = np.zeros((size, size)), np.zeros(2)

    def run(self) -> float:
        """Take a round of steps, and give their median score."""
        scorer = Swept(self.neighbours, self.chosen) if self.sweeps else self.neighbours
        for step in range(_ROUND):
            if self.archive is not None and step % _JUMP_EVERY == 0:
                self.archive.jump(self.chosen, self.rng)
            self.step(scorer.around(self.chosen))
        return float(np.median([visit.score for visit in self.visits[-_ROUND:]]))

    def step(self, around: Around) -> None:
        space, chosen = self.space, self.chosen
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
        log_time = -unit[:, 0] - np.log(np.where(rates[:, -1] > 0, rates[:, -1], 1))
        time = np.exp(log_time)
        self.time += time
        self.inclusion += time[:, None] * included
        if self.archive is not None and len(self.visits) % self.moments_every == 0:
            self._add_moments(around, time, *shrinkage)
        bits = np.packbits(chosen, axis=1)
        self.visits.append(_Visits(bits, around.rank, around.rss, score, log_time))
        picked = (rates <= self.rng.random((self.count, 1)) * rates[:, -1:]).sum(axis=1)
        chosen[moving, picked[moving]] ^= True

    def _add_moments(self, around: Around, time: Array, kept: Array, kept_squared: Array) -> None:
        noise = self.space.scores.noise(around.rss, kept, kept_squared)
        self.noise += np.array(noise) @ time
        if around.fits is not None:
            self._add_products(around.fits, time, kept, kept_squared, noise[1])
            return
        for part in slices(self.count, _IN_CACHE):
            fits = self.neighbours.fits(self.chosen[part])
            self._add_products(fits, time[part], kept[part], kept_squared[part], noise[1][part])

    def _add_products(
        self, fits: Fits, time: Array, kept: Array, kept_squared: Array, shrunk_noise: Array
    ) -> None:
        (count, inside), far = fits.estimate.shape, np.flatnonzero(self.reference)
        absent = (fits.indices[:, :, None] != far).all(axis=1)
        size = inside + len(far)
        # v = (coefficients - reference, 1, κ) is linear in (1, κ), apart from its noise.
        lines = np.zeros((count, size + 2, 2))
        lines[:, :inside], lines[:, size:] = fits.estimate[..., None] * [1, -1], np.eye(2)
        lines[:, :size, 0] -= np.hstack(
            [self.reference[fits.indices], self.reference[far] * absent]
        )
        inner = np.stack([np.ones(count), kept, kept, kept_squared], axis=1).reshape(count, 2, 2)
        products = lines @ (inner * time[:, None, None]) @ lines.transpose(0, 2, 1)
        spread = fits.root @ fits.root.transpose(0, 2, 1)
        products[:, :inside, :inside] += spread * (shrunk_noise * time)[:, None, None]
        width = len(self.products)
        indices = np.hstack([fits.indices, np.tile([*far, width - 2, width - 1], (count, 1))])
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
    warm, share, level, top = 0, 0.0, -np.inf, -np.inf
    for done in range(1, rounds + 1):
        before, level = level, min(in_threads(_Chains.run, teams))
        best = max(visit.score.max() for team in teams for visit in team.visits[-_ROUND:])
        # Warming up lasts while the chains climb, and starts again if one finds a higher mode.
        climbing = (done == warm + 1 and level > before + 2) or best > top + 2
        warm = done if done <= 3 or (climbing and done < rounds * 3 / 4) else warm
        top = max(top, best)
        if done > 1 and (done - warm) % 8 == 0:
            visits = _Visits.of(teams)
            archive, reference = _Archive(visits), _huge_coefficients(neighbours, visits)
            for team in teams:
                team.archive = archive
                if done == warm:
                    team.chosen = archive.draw(team.count, len(space.options), team.rng)
                    team.reset(reference)
        advance(0)
        inclusion, error = _estimate(teams)
        if done >= warm + 4:
            if error.max() < TARGET_ERROR:
                break
            reached = max(share, done / rounds, (TARGET_ERROR / error.max()) ** 2)
            advance((reached - share) * 2.0 ** min(len(space.options), 30))
            share = reached
    if done < warm + 3 or in_sds(error, inclusion) > MEAN_LIMIT:
        raise ConvergenceError(
            f"The search of subsets did not converge: a probability could be off by "
            f"{error.max():.2g}. Offer fewer terms, or keep them all under prior=Ridge()."
        )
    return _tally(teams, warm * per_round, inclusion, error)


def _huge_coefficients(neighbours: Neighbours, visits: _Visits) -> Array:
    """Those of the best subset that are so far from zero that their variances would lose digits."""
    terms = len(neighbours.space.options)
    chosen = np.unpackbits(visits.bits[[visits.score.argmax()]], axis=1, count=terms)
    best, huge = neighbours.fits(chosen.astype(bool)), np.zeros(len(neighbours.lengths))
    problem = neighbours.space.required.problem
    variance = problem.noise_sd**2 if problem.noise_sd else np.sum(best.residual**2) / problem.count
    huge[best.indices] = best.estimate * (best.estimate**2 > 1e6 * variance)
    return huge


def _tally(teams: list[_Chains], warm: int, inclusion: Array, error: Array) -> Tally:
    bits, rank, rss, score, log_time = _Visits.of(teams)
    chains, keys, time = teams[0], keys_of(bits), np.exp(log_time)
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    total = time[warm:].sum()
    visited = np.bincount(which[warm:], time[warm:], len(first)) / total
    order = np.argsort(-score[first], kind="stable")
    # The subsets found early have a known weight, and their share of the later time gives the
    # weight of all (George and McCulloch, 1997).
    count = _TEAMS * chains.count
    half = (warm + len(time)) // (2 * count) * count
    early = first < half
    later = time[half:].reshape(-1, count) / time[half:].sum()
    within = np.sum(later * early[which[half:]].reshape(-1, count), axis=0)
    share = max(within.sum(), 1 / len(time))
    found = float(log_sum_exp(score[first]))
    log_total = float(log_sum_exp(score[first[early]]) - np.log(share))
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
        (chains.reference / chains.neighbours.lengths)[:-1],
        products / total,
        sum(team.noise[0] for team in teams) / total,
        sum(team.noise[1] for team in teams) / total,
        subsets(first[order[:SHOWN]], score[first[order[:SHOWN]]]),
        subsets(first[seen[kept]], weights + log_total),
        error=error,
        steps=len(time),
        log_total_error=max(
            float(np.linalg.norm(within / share - later.sum(axis=0))), 1 / len(time)
        ),
    )
