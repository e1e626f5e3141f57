"""The rows of many fits, in working columns that they all share."""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import EPSILON, TINY, Array, squared_norms
from bayeslin.design.maps import rounding
from bayeslin.design.reparameterise import BasisMap
from bayeslin.design.rows import Rows
from bayeslin.design.sparse import inner_rows
from bayeslin.numerics.linalg.batched import Factors, by_group

# The shared columns are rounded at their size over all the rows. This share of that size counts
# as rounding, so that a group that is narrow beside the others keeps eleven digits or is unsound.
_NARROW = 1e-8


@dataclass(frozen=True)
class Stacked:
    """The weighted `columns` and the plain `response`, with the weights' `roots`, (rows, 1).

    Each group's weights are scaled to a mean of one. It has a `total` count of readings, the
    `mean_weight` that they had, and their `log_weight`, Σ log w. `sizes` are the root mean squares
    of what the columns are sums of, and `rounding_error` is that of [columns, response] in a row.
    """

    columns: Array
    response: Array
    roots: Array
    total: Array
    mean_weight: Array
    log_weight: Array
    sizes: Array
    rounding_error: Array

    @classmethod
    def of(cls, basis_map: BasisMap, rows: Rows, codes: Array | None, count: int) -> "Stacked":
        """For `count` groups with these codes, or without codes for one group."""
        design = basis_map.design
        values = design.prepared(rows.values)
        inner = inner_rows(design, values, slice(None), rows.size, sparse=False)
        response = np.asarray(values[design.model.model_space.target.text], float)
        counts = np.ones(rows.size) if rows.counts is None else rows.counts
        precision = np.ones(rows.size) if rows.precision is None else rows.precision
        groups = np.zeros(rows.size, np.intp) if codes is None else codes
        total, weight, log_weight = (
            np.bincount(groups, counts * each, 1 if codes is None else count)
            for each in (1, precision, np.log(precision))
        )
        mean_weight = weight / np.maximum(total, TINY) + (total == 0)
        roots = np.sqrt(counts * precision / mean_weight[groups])[:, None]
        lengths = np.sqrt(squared_norms(inner) / rows.size)
        errors = rounding(design, np.append(lengths, np.zeros(np.size(design.response.centre))))
        to_inner = abs(basis_map.to_inner)
        return cls(
            columns=basis_map.working(inner) * roots,
            response=response,
            roots=roots,
            total=total,
            mean_weight=mean_weight,
            log_weight=log_weight,
            sizes=lengths @ to_inner,
            rounding_error=np.append(errors[: design.width] @ to_inner, errors[-1]),
        )

    def by_group(self, codes: Array, centred: bool) -> tuple[Factors, Array]:
        """Each group's factor, and the shift taken from its response: its mean, if `centred`."""
        count, squares = len(self.total), self.roots[:, 0] ** 2
        sizes = np.bincount(codes, minlength=count)
        means = np.bincount(codes, squares * self.response, count) / np.maximum(self.total, TINY)
        shift = means if centred else np.zeros(count)
        matrix = np.column_stack([self.columns, (self.response - shift[codes]) * self.roots[:, 0]])
        # A row's rounding is scaled by the root of its count, and a response's goes with its mean.
        errors = np.tile(self.rounding_error, (count, 1))
        errors[:, :-1] = np.maximum(errors[:, :-1], _NARROW * self.sizes)
        errors[:, -1] = 2 * EPSILON * np.abs(means)
        errors *= np.sqrt(self.total)[:, None]
        order = np.argsort(codes, kind="stable")
        return by_group(matrix[order], np.append(0, np.cumsum(sizes)), errors), shift
