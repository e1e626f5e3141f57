"""Fewer nodes, for a question about very many rows.

The evidence needs far more nodes than a quantile does. A few frames are given new weights under
which the moments of some rows are unchanged (recombination), and alike nodes of a frame are
merged. How few will do is found by trial, on some of the rows that were asked about.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix
from bayeslin.caching import cached_property
from bayeslin.inference.conditionals.gaussians import Gaussians, written_out
from bayeslin.inference.posterior.component import Component
from bayeslin.inference.posterior.posterior import Members, Posterior
from bayeslin.numerics.integration import Rule
from bayeslin.numerics.integration.weights import resampled

_UNSEEN = 1e-11  # the total weight of the nodes that every question may leave out
_STACKED = 50_000_000  # numbers in the axes of models that are written out as one
_COUNTS = (12, 36, 100, 300, 900)
_MOST_FRAMES = 700
_MANY_MODELS = 100  # from which a loop over them costs more than their algebra
_FAINT = 1e-6  # of the largest feature; smaller ones are not worth a frame
_LIGHT = 1e-7  # of the heaviest node; lighter ones move no thinned answer
_NO_LOSS = 1e-20  # by merging a cell whose nodes differ only by rounding
_COMPACTED: WeakKeyDictionary[Posterior, Posterior] = WeakKeyDictionary()


def pruned(posterior: Posterior) -> Posterior:
    """The posterior without the nodes that no digit of an answer depends on."""
    if posterior.node_count == 1:
        return posterior
    weights = [p * component.weights for component, p in posterior.members]
    ordered = np.sort(np.concatenate(weights))
    least = ordered[np.searchsorted(np.cumsum(ordered), _UNSEEN)]
    members = []
    for (component, _), own in zip(posterior.members, weights, strict=True):
        if len(nodes := np.flatnonzero(own >= least)):
            kept = component if len(nodes) == len(own) else component.take(nodes)
            members.append((kept, float(own[nodes].sum())))
    return Posterior.of(members)


def compacted(posterior: Posterior) -> Posterior:
    """Pruned, and if the models are many, with those that are written out alike as one."""
    if len(posterior.members) < _MANY_MODELS:
        return pruned(posterior)
    if posterior not in _COMPACTED:
        _COMPACTED[posterior] = Posterior.of(_stacked(pruned(posterior).members, coarse=False))
    return _COMPACTED[posterior]


def subsampled(posterior: Posterior, count: int) -> Posterior:
    """At most `count` of the nodes, unmerged. A mean is then good to about 1/√count of an sd."""
    if posterior.node_count <= count:
        return posterior
    weights = [p * component.weights for component, p in posterior.members]
    kept, shares = resampled(np.concatenate(weights), count)
    starts, members = np.cumsum([0, *map(len, weights)]), []
    for (component, _), start, stop in zip(posterior.members, starts, starts[1:], strict=False):
        if (own := (start <= kept) & (kept < stop)).any():
            thin = component.take(kept[own] - start, shares[own])
            members.append((thin, float(shares[own].sum())))
    return Posterior.of(members)


def coarsest(
    posterior: Posterior,
    rows: Matrix,
    answer: Callable[[Posterior], Array],
    allowed: Array | float,
    wiggle: Array | float = 0.0,
) -> Posterior:
    """The smallest thinning whose answers are all within what is `allowed` of the posterior's.

    It is fitted to every other one of the trial `rows`. A sample's own answers have an error, the
    `wiggle`, which no thinning follows; there it is enough to be no further off than that.
    """
    members = _stacked(posterior.members, coarse=True)
    wanted = answer(posterior)
    thinners = [_Thinner(component, rows[::2]) for component, _ in members]
    least = _COUNTS[-1] if np.any(wiggle) else 0
    for count in (count for count in _COUNTS if least <= count < 0.6 * posterior.node_count):
        kept, shares = resampled(np.array([probability for _, probability in members]), count)
        thin = Posterior.of(
            [
                (thinners[i].thinned(math.ceil(count * p)), p)
                for i, p in zip(kept, shares, strict=True)
            ]
        )
        gaps = np.nan_to_num(np.abs(answer(thin) - wanted))
        if not (gaps > allowed).any() or (least and np.nanmean((gaps / wiggle) ** 2) < 1):
            return thin
    return Posterior.of(members)


def _stacked(members: Members, *, coarse: bool) -> Members:
    """The same mixture, with models that are written out alike as one."""
    alike: dict[object, list[tuple[Component, float]]] = {}
    for component, probability in members:
        explicit = written_out(component.conditional)
        key = (component.noise, explicit.dof, *component.rule.theta) if explicit else id(component)
        alike.setdefault(key, []).append((component, probability))
    stacked = []
    for own in alike.values():
        frames = sum(component.conditional.frame.max() + 1 for component, _ in own)
        worthwhile = len(own) > 1 and frames * own[0][0].conditional.size ** 2 < _STACKED
        stacked += [_joined(own, coarse)] if worthwhile else own
    return stacked


def _joined(members: Members, coarse: bool) -> tuple[Component, float]:
    first, components = members[0][0], [component for component, _ in members]
    weights = np.concatenate([probability * c.weights for c, probability in members])
    theta = {
        name: np.concatenate([c.rule.theta[name] for c in components]) for name in first.rule.theta
    }
    conditional = Gaussians.stacked([g for c in components if (g := written_out(c.conditional))])
    rule = Rule(theta, np.log(np.maximum(weights, np.finfo(float).tiny)))
    conditional = replace(conditional, coarse=coarse)
    return replace(first, conditional=conditional, rule=rule), float(weights.sum())


@dataclass(frozen=True)
class _Thinner:
    """Thins one component, in the light of some rows."""

    component: Component
    rows: Matrix

    @cached_property
    def _masses(self) -> Array:
        return np.bincount(self.component.conditional.frame, self.component.weights)

    @cached_property
    def _features(self) -> Array:
        """The principal components of four moments of each row and of σ; (any, frames)."""
        from scipy.sparse import csr_array

        conditional, weights = self.component.conditional, self.component.weights
        means, variances = conditional.moments(self.rows)
        means = np.vstack([means - (means @ weights)[:, None], np.zeros(len(weights))])
        variances = np.vstack([variances, conditional.noise])
        units = np.maximum((variances + means**2) @ weights, np.finfo(float).tiny)[:, None]
        z, v = means / np.sqrt(units), variances / units
        # A quantile heeds the far tails much less than the higher moments do.
        z, v = 3 * np.tanh(z / 3), 4 * np.tanh(v / 4)
        moments = np.vstack(
            [z, v + z**2, (z**2 + 3 * v) * z / 2, (z**4 + 6 * z**2 * v + 3 * v**2) / 8]
        )
        moments -= (moments @ weights)[:, None]
        by_frame = csr_array((weights, (conditional.frame, np.arange(len(weights)))))
        scaled = (by_frame @ moments.T).T / np.sqrt(np.where(self._masses > 0, self._masses, 1))
        _, lengths, directions = np.linalg.svd(scaled, full_matrices=False)
        return directions[lengths > _FAINT * lengths[0]]

    def _recombined(self, count: int) -> Array:
        """Weights on at most `count` frames, which keep the means of that many features."""
        from scipy.optimize import nnls

        masses = self._masses
        if np.count_nonzero(masses) <= count:
            return masses
        roots = np.sqrt(masses)
        matrix = np.vstack([roots, self._features[: count - 1]])
        return roots * nnls(matrix, matrix @ roots, maxiter=30 * len(masses))[0]

    def thinned(self, count: int) -> Component:
        """About `count` nodes."""
        component, frame = self.component, self.component.conditional.frame
        frames = count if len(frame) < 2 * np.count_nonzero(self._masses) else count // 3 + 1
        masses = np.where(self._masses > 0, self._masses, 1)
        gains = self._recombined(min(frames, _MOST_FRAMES)) / masses
        weights = component.weights * gains[frame]
        nodes = np.flatnonzero(weights > _LIGHT * weights.max())
        return _merged(component.take(nodes, weights[nodes]), count)


def _merged(component: Component, count: int) -> Component:
    conditional, theta, weights = component.conditional, component.rule.theta, component.weights
    # A unit of any position is to count about as much as a shift of one sd.
    log_noise = np.log(np.maximum(conditional.noise, np.finfo(float).tiny))
    positions = np.column_stack(
        [conditional.positions(), log_noise, *(t / 10 for t in theta.values())]
    )
    cells = split_cells(
        np.unique(conditional.frame, return_inverse=True)[1], positions, weights, count
    )
    masses = np.bincount(cells, weights)
    means = {name: np.bincount(cells, weights * values) / masses for name, values in theta.items()}
    merged = conditional.merged(cells, weights)
    return replace(component, conditional=merged, rule=Rule(means, np.log(masses)))


def split_cells(cells: Indices, positions: Array, weights: Array, count: int) -> Indices:
    """The cells, with those that lose most by merging cut in two until there are `count`.

    Each cut is at the cell's mean, across the axis on which it is widest.
    """
    from scipy.sparse import csr_array

    nodes = np.arange(len(cells))
    while (room := count - (cells.max() + 1)) > 0:
        total, masses = csr_array((weights, (cells, nodes))), np.bincount(cells, weights)
        gaps = positions - (total @ positions / masses[:, None])[cells]
        spreads = total @ gaps**2
        losses = spreads.max(axis=1) ** 1.5 / np.sqrt(masses)  # as the mass times the cubed width
        chosen = np.zeros(len(losses), bool)
        chosen[np.argsort(-losses)[: min(room, 1 + len(losses) // 2)]] = True
        is_cut = (chosen & (losses > _NO_LOSS))[cells]
        beyond = is_cut & (gaps[nodes, spreads.argmax(axis=1)[cells]] > 0)
        split = np.unique(2 * cells + beyond, return_inverse=True)[1]
        if split.max() == cells.max():
            break
        cells = split
    return cells
