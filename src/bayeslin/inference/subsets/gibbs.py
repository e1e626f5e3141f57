"""A stochastic search of subsets, by a Metropolis chain that never rejects.

Each step scores every subset one term away, and flips a term at the rate min(1, odds), plus a
little tempering (Zanella and Roberts, 2019) that tries even the improbable. A state counts for the
time that it would last. The conditional inclusion probabilities are averaged in place of the
states themselves, with control variates, and the spread among independent chains gives the
error.

Terms that stand in for one another change places only through an improbable subset, and so have the
largest errors. After each round, more of the tempering goes to the terms whose errors are large.
The rates are in detailed balance whatever each term's tempering is.

Single flips do not cross between far-apart sets of terms that do the same job. So the chains start
all over the space, and the subsets that any has found go into an archive. A chain that is in the
archive jumps, at a constant rate, to any subset there in proportion to its known weight. That is a
Gibbs step, so it keeps the posterior, and it gives each mode its exact share.
"""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import TINY, Array, Indices, log_sum_exp, normalised, slices
from bayeslin.inference.subsets.chosen import keys_of, pruned, unpacked
from bayeslin.inference.subsets.inclusion import (
    Inclusion,
    InclusionSums,
    bias_of,
    estimates,
    most_doubtful,
)
from bayeslin.inference.subsets.neighbours import Around, Fits, Neighbours
from bayeslin.inference.subsets.orthogonal import Audit, NearlyDependentError, Orthogonal
from bayeslin.inference.subsets.space import Space
from bayeslin.inference.subsets.swept import Swept, suits_sweeping
from bayeslin.inference.subsets.tally import SHOWN, Subsets, Tally, in_sds, priority_sample
from bayeslin.numerics.integration.accuracy import MEAN_LIMIT, ConvergenceError
from bayeslin.parallel import in_threads

TARGET_ERROR = 0.005  # of an inclusion probability
_MEAN_AIM = 0.03  # for the error of a mean over its sd, which no control variate corrects
_BUDGET = 3e8  # in neighbours scored, with each step's overhead counted as 200 more
_ROUND = 50  # steps
_JUMPS = 0.1  # their rate, as a share of that of the flips
_ARCHIVED = 20_000
_WIDEST_START = 64  # columns
_TEMPERING = 0.2  # in all, shared evenly among the terms
_AIMED = 2.0  # tempered flips of the terms with large errors, for each ordinary flip
_LARGEST_LOG = 700  # of a number that floating point can hold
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

    def __init__(self, visits: _Visits, terms: int) -> None:
        first = np.unique(keys_of(visits.bits), return_index=True)[1]
        log_flow = (visits.score - visits.log_time)[first]
        best = np.sort(np.argsort(-log_flow, kind="stable")[:_ARCHIVED])
        self._bits, self._terms = visits.bits[first[best]], terms
        self._by_flow = np.cumsum(normalised(log_flow[best]))
        self._by_weight = np.cumsum(normalised(visits.score[first[best]]))

    def holds(self, bits: Array) -> Array:
        """Which of some subsets are in the archive."""
        known, keys = keys_of(self._bits), keys_of(bits)
        return np.asarray(known[np.searchsorted(known[:-1], keys)] == keys)

    def starts(self, count: int, rng: np.random.Generator) -> Array:
        """Some of its subsets, each as often as a chain would step on it."""
        return self._draw(self._by_flow, count, rng)

    def landings(self, count: int, rng: np.random.Generator) -> Array:
        """Some of its subsets, in proportion to their posterior probabilities."""
        return self._draw(self._by_weight, count, rng)

    def _draw(self, totals: Array, count: int, rng: np.random.Generator) -> Array:
        return unpacked(self._bits[np.searchsorted(totals[:-1], rng.random(count))], self._terms)


class _Rates(NamedTuple):
    """Each term's `tempering`, and the rate of jumps from within the archive."""

    tempering: Array
    jump: float

    @classmethod
    def aimed(cls, inclusion: Array, difficulty: Array) -> "_Rates":
        """With more tempering for each term, in proportion to its `difficulty`."""
        # Were the terms independent, each would flip at twice its lesser probability.
        doubt = np.minimum(inclusion, 1 - inclusion).sum()
        shares = difficulty / max(difficulty.sum(), TINY)
        tempering = _TEMPERING / len(inclusion) + _AIMED * doubt * shares
        return cls(tempering, _JUMPS * 2 * (doubt + tempering.sum()))


class _Chains:
    """A team of independent chains that step together, and their running averages."""

    def __init__(self, neighbours: Neighbours, rng: np.random.Generator, audited: bool) -> None:
        self.neighbours, self.rng = neighbours, rng
        self.space = space = neighbours.space
        self.audit = Audit(space) if audited else None
        terms = len(space.options)
        # A step costs as the terms, and as the square of those that are in.
        self.count = int(np.clip(16_000 // (terms + space.clear_columns**2 / 8), 12, 384))
        self.sweeps = audited and suits_sweeping(space)
        # The moments cost more than a step, and change little from one to the next.
        self.moments_every = 10 if self.sweeps else 3
        self.chosen = self._dispersed()
        self.needs = None  # which parents each term has
        if any(space.parents):
            self.needs = np.zeros((terms, terms))
            for term, parents in enumerate(space.parents):
                self.needs[term, parents] = 1
        self.visits: list[_Visits] = []
        self.archive: _Archive | None = None
        self.rates = _Rates.aimed(inclusion=np.zeros(terms), difficulty=np.zeros(terms))
        self.reset(np.zeros(len(space.columns) + 1), watched=np.arange(0))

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

    def reset(self, reference: Array, watched: Indices) -> None:
        """Forget the averages. Coefficients are now measured from the `reference`."""
        self.reference = reference
        size = len(self.space.columns) + 3
        self.sums = InclusionSums(self.count, len(self.space.options), watched)
        self.products, self.noise = np.zeros((size, size)), np.zeros(2)

    def run(self) -> float:
        """Take a round of steps, and give their median score."""
        scorer = Swept(self.neighbours, self.chosen) if self.sweeps else self.neighbours
        for _ in range(_ROUND):
            around = scorer.around(self.chosen)
            if self.audit:
                self.audit.check(self.chosen, around)
            self.step(around)
        return float(np.median([visit.score for visit in self.visits[-_ROUND:]]))

    def step(self, around: Around) -> None:
        """Count each chain's subset for the time that it would last, and then move on."""
        space, chosen = self.space, self.chosen
        terms, bits = chosen.sum(axis=1), np.packbits(chosen, axis=1)
        score, *shrinkage = space.scores(around.rank - space.flat.rank, around.rss, moments=True)
        score += space.log_prior[terms]
        near = space.scores(around.near_rank - space.flat.rank, around.near_rss)[0]
        near += space.log_prior[terms[:, None] + 1 - 2 * chosen]
        allowed = self._allowed(around)
        log_odds = np.where(allowed, near - score[:, None], -np.inf)

        # Rates are in units of the best move's odds, which may be beyond floating point.
        log_unit = np.maximum(log_odds.max(axis=1, keepdims=True), 0)
        stay, go = np.exp(-log_unit), np.exp(log_odds - log_unit)
        flips = (np.minimum(stay, go) + self.rates.tempering * (stay + go)) * allowed
        jumps = np.zeros_like(stay)
        if self.archive is not None:
            jumps = self.rates.jump * stay * self.archive.holds(bits)[:, None]
        totals = np.cumsum(np.hstack([flips, jumps]), axis=1)
        moving = totals[:, -1] > 0
        log_time = -log_unit[:, 0] - np.log(np.where(moving, totals[:, -1], 1))

        time = np.exp(log_time)
        flipped = allowed / (1 + np.exp(np.minimum(-log_odds, _LARGEST_LOG)))
        chances = flips / np.where(moving, totals[:, -1], 1)[:, None]
        self.sums.add(chosen, time, np.where(chosen, 1 - flipped, flipped), chances)
        if self.archive is not None and len(self.visits) % self.moments_every == 0:
            self._add_moments(around, time, *shrinkage)
        self.visits.append(_Visits(bits, around.rank, around.rss, score, log_time))

        picked = (totals <= self.rng.random((self.count, 1)) * totals[:, -1:]).sum(axis=1)
        flipping = moving & (picked < chosen.shape[1])
        chosen[flipping, picked[flipping]] ^= True
        if self.archive is not None:
            jumping = moving & ~flipping
            chosen[jumping] = self.archive.landings(jumping.sum(), self.rng)

    def _allowed(self, around: Around) -> Array:
        """Which flips leave a subset that the rows can fit, and whose terms have their parents."""
        chosen, rows = self.chosen, self.space.required.problem.rows
        has_room = around.near_rank <= min(self.space.max_rank, rows)
        allowed = chosen | (has_room & (around.rank[:, None] < rows))
        if self.needs is not None:
            allowed &= np.where(chosen, chosen @ self.needs, ~chosen @ self.needs.T) == 0
        return np.asarray(allowed)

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
        """Add E[vvᵀ] for each subset, times its `time`. See `Tally.products`."""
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


def sample_subsets(space: Space, seed: int, advance: Callable[[float], None]) -> Tally:
    """Averages over subsets, sampled until every inclusion probability's error is small."""
    _ = space.scores, space.full  # made once, before the threads need them

    def teams(neighbours: Neighbours, audited: bool) -> list[_Chains]:
        rngs = np.random.default_rng(seed).spawn(_TEAMS)
        return [_Chains(neighbours, rng, audited) for rng in rngs]

    try:
        return _sampled(teams(Neighbours(space), audited=True), advance)
    except NearlyDependentError:
        return _sampled(teams(Orthogonal(space), audited=False), advance)


def _sampled(teams: list[_Chains], advance: Callable[[float], None]) -> Tally:
    space, terms = teams[0].space, len(teams[0].space.options)
    per_round = _ROUND * _TEAMS * teams[0].count
    rounds = max(12, int(_BUDGET / (per_round * (len(space.columns) + 200))))
    warm, share, level, top, difficulty = 0, 0.0, -np.inf, -np.inf, np.zeros(terms)
    for done in range(1, rounds + 1):
        before, level = level, min(in_threads(_Chains.run, teams))
        best = max(visit.score.max() for team in teams for visit in team.visits[-_ROUND:])
        # Warming up lasts while the chains climb, and starts again if one finds a higher mode.
        climbing = (done == warm + 1 and level > before + 2) or best > top + 2
        has_time, top = done < rounds * 3 / 4, max(top, best)
        restart = done <= 3 or (climbing and has_time)
        plain, corrected = estimates([team.sums for team in teams])
        bias = bias_of(plain, corrected)
        plain = plain._replace(error=np.maximum(plain.error, bias))
        (inclusion, error), mean_error = corrected, in_sds(plain.error, plain.probability)
        difficulty = difficulty / 2 + error**2 / max(error @ error, TINY)
        for team in teams:
            team.rates = _Rates.aimed(inclusion, difficulty)
        if done > 1 and (restart or (done - warm) % 8 == 0):
            _renew_archive(teams, restart=restart, watched=most_doubtful(inclusion))
        if restart:
            warm = done
        elif bias.any() and has_time:
            # The archive's best subsets may be far from typical, and the way back is not to count.
            warm = done
            for team in teams:
                team.reset(team.reference, team.sums.watched)
        advance(0)
        if done >= warm + 4:
            excess = max(error.max() / TARGET_ERROR, mean_error / _MEAN_AIM)
            if excess < 1:
                break
            reached = max(share, done / rounds, excess**-2)
            advance((reached - share) * space.work)
            share = reached
    if done < warm + 3 or mean_error > MEAN_LIMIT:
        raise ConvergenceError(
            f"The search of subsets did not converge: a probability could be off by "
            f"{plain.error.max():.2g}. Offer fewer terms, or keep them all under prior=Ridge()."
        )
    return _tally(teams, warm * per_round, corrected, plain)


def _renew_archive(teams: list[_Chains], restart: bool, watched: Indices) -> None:
    """From all the visits so far. To `restart` is to draw the chains from it and average afresh."""
    visits, neighbours = _Visits.of(teams), teams[0].neighbours
    archive = _Archive(visits, len(neighbours.space.options))
    for team in teams:
        team.archive = archive
        if restart:
            team.chosen = archive.starts(team.count, team.rng)
            team.reset(_huge_coefficients(neighbours, visits), watched)


def _huge_coefficients(neighbours: Neighbours, visits: _Visits) -> Array:
    """Those of the best subset that are so far from zero that their variances would lose digits."""
    chosen = unpacked(visits.bits[[visits.score.argmax()]], len(neighbours.space.options))
    best, huge = neighbours.fits(chosen), np.zeros(len(neighbours.lengths))
    problem = neighbours.space.required.problem
    variance = problem.noise_sd**2 if problem.noise_sd else np.sum(best.residual**2) / problem.count
    huge[best.indices] = best.estimate * (best.estimate**2 > 1e6 * variance)
    return huge


def _log_total(
    visits: _Visits, first: Array, which: Array, warm: int, chains: int
) -> tuple[float, float]:
    """The log of the weight of all subsets, and its standard error.

    The subsets found early have a known weight, and their share of the later time gives the weight
    of all (George and McCulloch, 1997). Each visit is to the subset `which`, whose `first` visit
    is given.
    """
    time = np.exp(visits.log_time)
    half = (warm + len(time)) // (2 * chains) * chains
    early = first < half
    later = time[half:].reshape(-1, chains) / time[half:].sum()
    within = np.sum(later * early[which[half:]].reshape(-1, chains), axis=0)
    share = max(within.sum(), 1 / len(time))
    estimate = float(log_sum_exp(visits.score[first[early]]) - np.log(share))
    error = float(np.linalg.norm(within / share - later.sum(axis=0)))
    return max(estimate, float(log_sum_exp(visits.score[first]))), max(error, 1 / len(time))


def _tally(teams: list[_Chains], warm: int, corrected: Inclusion, plain: Inclusion) -> Tally:
    """From the visits after the first `warm`."""
    visits, chains = _Visits.of(teams), teams[0]
    _, first, which = np.unique(keys_of(visits.bits), return_index=True, return_inverse=True)
    log_total, log_total_error = _log_total(visits, first, which, warm, _TEAMS * chains.count)
    top = first[np.argsort(-visits.score[first], kind="stable")[:SHOWN]]

    time = np.exp(visits.log_time[warm:])
    visited = np.bincount(which[warm:], time, len(first)) / time.sum()
    seen = np.flatnonzero(visited > 0)
    log_visited = np.log(visited[seen])
    log_priorities = log_visited + chains.rng.exponential(size=len(seen))
    kept, log_weights = priority_sample(log_visited, log_priorities)

    def subsets(rows: Array, log_weight: Array) -> Subsets:
        chosen = unpacked(visits.bits[rows], len(chains.space.options))
        return Subsets(chosen, visits.rank[rows], visits.rss[rows], log_weight)

    scales = np.append(1 / chains.neighbours.lengths, [1, 1])
    real = np.delete(np.arange(len(scales)), -3)  # all but the column that pads the subsets
    products = (sum(team.products for team in teams) * np.outer(scales, scales))[np.ix_(real, real)]
    total = products[-2, -2]
    return Tally(
        log_total=log_total,
        inclusion=corrected.probability,
        reference=(chains.reference / chains.neighbours.lengths)[:-1],
        products=products / total,
        noise=sum(team.noise[0] for team in teams) / total,
        shrunk_noise=sum(team.noise[1] for team in teams) / total,
        top=subsets(top, visits.score[top]),
        sample=subsets(first[seen[kept]], log_weights + log_total),
        error=corrected.error,
        plain_error=plain.error,
        steps=len(visits.score),
        log_total_error=log_total_error,
    )
