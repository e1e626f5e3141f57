"""The pooled factor of rows that have, beside their groups, the indicators of other categories.

The indicators' Gram matrix within the groups is made of counts, and needs no dense rows. The other
columns are few. They are regressed on the indicators, and only their residuals are factorised.
"""

import numpy as np
from scipy.linalg import cho_solve, lapack

from bayeslin.arrays import Array, Indices, Matrix, dense
from bayeslin.numerics.linalg.tall_qr import factor_rows, fill_from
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
    if is_small:
        written_out = dense(along_z)
        gram -= written_out.T @ written_out
    else:
        gram -= dense(along_z.T @ along_z)
    root, order, rank, _ = lapack.dpstrf(gram / lengths / lengths[:, None], _NEW)
    if not root[0, 0] ** 2 > _NEW:  # LAPACK takes the first pivot on trust
        rank = 0
    order = order - 1  # it counts from 1
    root = np.triu(root[:rank]) * lengths[order]
    kept = order[:rank]

    fitted = np.zeros((len(gram), len(rest)))
    for _ in range(2 if rank else 0):  # the second pass takes up what rounding left in the first
        step = np.zeros_like(fitted)
        step[kept] = cho_solve((root[:, :rank], False), (z.T @ left)[kept], check_finite=False)
        left -= z @ step
        left += basis @ (along_z @ step)
        fitted += step
    last = factor_rows(fill_from(left), *left.shape)
    factor = np.zeros((rank + len(last), rows.shape[1]))
    factor[:rank, indicators[order]] = root
    factor[:, rest] = np.vstack([root[:, :rank] @ fitted[kept], last])
    return qr_factor(factor), blocks
