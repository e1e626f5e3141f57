"""Whether least squares on smooths of some sizes leaves detail in the residuals."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array
from bayeslin.data.columns import Labels, stored
from bayeslin.design.rows import Rows
from bayeslin.design.spec import ModelSpec
from bayeslin.formula.smooths import smooths_in
from bayeslin.formula.terms import Term
from bayeslin.inference.checks.patterns import Explained
from bayeslin.model.terms.surface import Margin

_FINER = np.array([2, 4, 8, 16])  # bins for each B-spline


@dataclass(frozen=True)
class Residuals:
    """Least-squares residuals and their weights, both (rows,), and their degrees of freedom."""

    model: ModelSpec
    rows: Rows
    values: Array
    weights: Array
    dof: float

    def lack_of_fit(
        self, text: str, places: Mapping[str, Array], sizes: Mapping[str, float]
    ) -> float:
        """The greatest log Bayes factor for detail that the smooths of one variable miss.

        `places` has the rows' positions along each smoothed variable, from 0 to 1. Detail is sought
        in the form of each term, since that of two levels, or across a surface, may cancel.
        """
        evidence = [0.0]
        for term in self.model.model_space.terms:
            smooths = [each for each in smooths_in(term) if "adaptive" in dict(each.options)]
            texts = [each.variables[0].text for each in smooths]
            if text not in texts or not set(texts) <= set(places):
                continue
            along, spent = [places[each] for each in texts], [round(sizes[each]) for each in texts]
            if len(smooths_in(term)) == 1:
                evidence.append(self._in_bins(term, along, spent, _FINER[:, None]))
            elif round(sizes[text]) < Margin.most_chosen:
                evidence.append(self._across_a_surface(term, along, spent, texts.index(text)))
        return max(evidence)

    def _across_a_surface(
        self, term: Term, places: list[Array], sizes: list[int], direction: int
    ) -> float:
        """The evidence for detail in a surface, unless it plainly lies along the other variable."""
        sizes, finer = [Margin.size_given(each) for each in sizes], _FINER[:-1, None]
        is_own = np.arange(len(places)) == direction
        both, own, other = (
            self._in_bins(term, places, sizes, np.where(cut, finer, 1))
            for cut in (True, is_own, ~is_own)
        )
        return 0.0 if other > max(2 * own, both / 4) else both

    def _in_bins(self, term: Term, places: list[Array], sizes: list[int], cuts: Array) -> float:
        """The log Bayes factor for effects of narrow bins, at the best variance and width.

        Each row of `cuts` gives the bins to try for each B-spline, along each variable.
        """
        cells, multiplier = self._multipliers(term)

        def binned(finer: Array | int) -> Array:
            bins = cells
            for along, count in zip(places, finer * np.array(sizes), strict=True):
                bins = bins * count + np.minimum(along * count, count - 1).astype(np.intp)
            return np.unique(bins, return_inverse=True)[1] if bins.max() > len(bins) else bins

        spent = sizes[0]
        if cuts.min() == 1:  # bins as wide as a B-spline hold little of what was fitted
            spent = 0
        elif len(term.factors) > 1:  # a rare level, or an empty corner, has spent few columns
            spent = len(np.unique(binned(1)))
        return max(self._explained(bins, multiplier, spent).gain for bins in map(binned, cuts))

    def _explained(self, bins: Array, multiplier: Array, spent: int) -> Explained:
        """The squares between the bins that hold several rows, against those within them.

        Bins count equally in both, so that ties where the noise is small are no sign of detail.
        """
        masses = np.bincount(bins, self.weights * multiplier**2)
        sums = np.bincount(bins, self.weights * multiplier * self.values)
        squares, counts = np.bincount(bins, self.weights * self.values**2), np.bincount(bins)
        filled = int(np.sum(masses > 0))
        shared = (masses > 0) & (counts > 1)
        between, spare = sums[shared] ** 2 / masses[shared], counts[shared] - 1
        if not shared.any():
            return Explained(0.0, 0, 0.0, 0.0)
        within = squares[shared] - between
        rest = max(within.sum(), np.mean(within / spare) * spare.sum()) + squares[masses == 0].sum()
        size = round(len(between) * (1 - spent / filled))
        dof = size + self.dof - (filled - spent)
        return Explained(float(between.sum()), size, float(between.sum() + rest), dof)

    def _multipliers(self, term: Term) -> tuple[Array, Array]:
        """Each row's cell of the term's categories, and the product of its centred numbers."""
        cells, multiplier = np.zeros(self.rows.size, np.intp), np.ones(self.rows.size)
        for factor in (each for each in term.factors if each.kind in ("power", "poly")):
            column = self.rows.values[factor.variables[0].text]
            if isinstance(column, Labels):
                cells = np.unique(cells * len(column.levels) + column.codes, return_inverse=True)[1]
            elif stored(column).ndim == 1:
                x = np.asarray(stored(column), float)
                multiplier *= x - x.mean() if self._has_plain_smooth(term) else x
        return cells, multiplier

    def _has_plain_smooth(self, term: Term) -> bool:
        own = [each.variables for each in smooths_in(term)]
        terms = self.model.model_space.terms
        return any([each.variables for each in other.factors] == own for other in terms)
