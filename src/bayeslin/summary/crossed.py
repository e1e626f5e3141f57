"""The pooled factor of rows that have, beside their groups, the indicators of other categories.

The indicators' Gram matrix within the groups is made of counts, and needs no dense rows. The other
columns are few. They are regressed on the indicators, and only their residuals are factorised.
"""

import numpy as np
from scipy.linalg import cho_solve, lapack

from bayeslin.arrays import Array, Indices, Matrix, dense
from bayeslin.numerics.linalg.tall_qr import factor_rows
from bayeslin.numerics.linalg.triangular import qr_factor

_NEW = 1e-11  # the least share of an indicator's square that is more than rounding


def split_crossed(rows: Matrix, indicators: Indices, basis: Matrix) -> tuple[Array, Array]:
    """The factor of what the groups' orthonormal `basis` leaves of the rows, and basisᵀ·rows."""
    rest = np.delete(np.arange(rows.shape[1]), indicators)
    z, left = rows[:, indicators], dense(rows[:, rest])
    along_z, along = basis.T @ z, basis.T @ left
    blocks = np.empty((basis.shape[1], rows.shape[1]))
    blocks[:, indicators], blocks[:, rest] = dense(along_z), along
    left -= basis @ along

    gram = dense(z.T @ z)
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    is_small = along_z.shape[0] * len(gram) ** 2 < 200 * along_z.nnz**2 / along_z.shape[0]
    gram -= (own := dense(along_z)).T @ own if is_small else dense(along_z.T @ along_z)
    root, order, rank, _ = lapack.dpstrf(gram / lengths / lengths[:, None], _NEW)
    rank *= root[0, 0] ** 2 > _NEW  # the first pivot is taken on trust
    root, kept = np.triu(root[:rank]) * lengths[order - 1], order[:rank] - 1

    fitted = np.zeros((len(gram), len(rest)))
    for _ in range(2 if rank else 0):  # the second pass takes up what rounding left in the first
        step = np.zeros_like(fitted)
        step[kept] = cho_solve((root[:, :rank], False), (z.T @ left)[kept], check_finite=False)
        left -= z @ step
        left += basis @ (along_z @ step)
        fitted += step
    last = factor_rows(lambda part, out: np.copyto(out, left[part].T), *left.shape)
    factor = np.zeros((rank + len(last), rows.shape[1]))
    factor[:rank, indicators[order - 1]] = root
    factor[:, rest] = np.vstack([root[:, :rank] @ fitted[kept], last])
    return qr_factor(factor), blocks
