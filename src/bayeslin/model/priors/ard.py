"""Automatic relevance determination: every column is on trial."""

from dataclasses import dataclass, replace

import numpy as np

from bayeslin.errors import InputError
from bayeslin.model.priors.default import Default
from bayeslin.summary.candidates import Candidates, Option


@dataclass(frozen=True)
class ARD(Default):
    """Each coefficient but the intercept is zero or not, and the fit averages over which.

    Those that are not zero have the default prior, and every number of them is equally likely.
    """

    name = "ard"
    is_flat_alone = False
    minds_centres = True

    def check(self, candidates: Candidates) -> None:
        """Refuse other candidates than its own, and terms that have their own prior."""
        if len(candidates) > 1 or candidates.options:
            raise InputError(
                "ARD cannot rank candidates, because it makes its own. Give it the largest "
                "formula, which it will prune, or use Ridge() or the default."
            )
        if (candidates.penalty >= 0).any():
            raise InputError("ARD does not combine with smooths or group effects. Use Ridge().")

    def on_trial(self, candidates: Candidates) -> Candidates:
        """Each column is optional, unless it is the intercept or has a limit other than zero."""
        (columns,) = candidates.columns
        required = columns == candidates.intercept
        if (bounds := candidates.bounds) is not None:
            limits = np.nan_to_num([bounds.low, bounds.high], posinf=0, neginf=0)
            required |= bounds.rows[limits.any(axis=0)][:, columns].any(axis=0)
        options = [Option(column, ()) for column in columns[~required, None]]
        optional = [tuple(range(len(options)))]
        return replace(candidates, columns=[columns[required]], options=options, optional=optional)

    def sentence(self, which: str, compared: bool) -> str:
        """The prior as a paper would state it."""
        return (
            f"{self.opening(which)} were each either zero or not, with a beta-binomial(1, 1) prior "
            "over the subsets and the Zellner-Siow prior within each (automatic relevance "
            "determination). Estimates are averaged over the subsets."
        )

    def describe(self, compared: bool) -> str:
        """The prior in words."""
        return "each column in or out (automatic relevance determination), with a flat intercept"
