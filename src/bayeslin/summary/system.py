"""The whitened rows as inference takes them, at each of some values of the noise's unknowns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Array, Indices
from bayeslin.caching import cached_property
from bayeslin.numerics.linalg.triangular import qr_factors


@dataclass(frozen=True)
class LinkedRows:
    """Rows, (θ, rows, columns + 1), that each bear on two `groups`, (rows, 2).

    The second of those has the effects' columns of `second`, and the first has the rest of `rows`.
    """

    rows: Array
    second: Array
    groups: Indices


@dataclass(frozen=True)
class LinearSystem:
    """Rows [columns, response] whose errors are independent N(0, σ²). The first axis is θ's.

    Attributes:
        factor: (θ, rows, columns + 1). It has the Gram matrix of the whitened data.
        log_det: the log determinant of the whitening, which the log likelihood gains.
        group_blocks: (θ, groups, rows, columns + 1), further rows that each belong to one group.
        linked: such rows that each belong to two, as neighbours in a series do.
    """

    factor: Array
    log_det: Array
    group_blocks: Array | None = None
    linked: LinkedRows | None = None

    @classmethod
    def joined(cls, each: Sequence["LinearSystem"]) -> "LinearSystem":
        """Several along the first axis."""
        blocks = [one.group_blocks for one in each if one.group_blocks is not None]
        return cls(
            np.concatenate([one.factor for one in each]),
            np.concatenate([one.log_det for one in each]),
            np.concatenate(blocks) if blocks else None,
        )

    @cached_property
    def ungrouped(self) -> Array:
        """The factor with the groups' rows among the others."""
        apart = self.linked.rows if self.linked else self.group_blocks
        if apart is None:
            return self.factor
        rows = apart.reshape(len(self.factor), -1, self.factor.shape[2])
        return qr_factors(np.concatenate([self.factor, rows], axis=1))
