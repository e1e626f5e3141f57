"""Inner columns as a sparse matrix, for categories of many levels and for sparse data."""

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix, is_sparse
from bayeslin.design.blocks import Block, FactorColumns, width_of
from bayeslin.design.design import Design, Values, Watch, columns_chosen


def is_mostly_zeros(design: Design, values: Values) -> bool:
    """Whether sparse products would beat dense ones, which BLAS does some 400 times as fast."""
    if design.width < 200:
        return False
    filled = 0.0
    for block in design.plan.blocks:
        if (matrix := _sparse_matrix(block, values)) is not None:
            centred = np.count_nonzero(design.extents[block[0].variable].centre)
            filled += matrix.nnz / max(matrix.shape[0], 1) + centred
        else:
            filled += width_of(tuple(part for part in block if not _is_indicator(part)))
    return 25 * filled < design.width


def indicators_in(design: Design) -> Indices | None:
    """The inner columns that are only zeros and ones, if they far outnumber the others."""
    found = np.flatnonzero([all(atom.degree == 0 for atom in key) for key in design.plan.keys])[1:]
    return found if len(found) > 20 + 3 * (design.width - len(found)) else None


def inner_rows(
    design: Design, values: Values, rows: slice | Array, size: int, *, sparse: bool
) -> Matrix:
    """The inner columns of `size` rows of prepared values, sparse or not; (rows, width)."""
    if sparse:
        return sparse_rows(design, values, rows, size)
    out = np.empty((design.width, size))
    design.fill(values, rows, out)
    return out.T


def sparse_rows(
    design: Design, values: Values, rows: slice | Array, size: int, watch: Watch | None = None
) -> Matrix:
    """The inner columns of `size` rows of prepared values, as CSR; (rows, width)."""
    from scipy import sparse

    pieces = []
    for block in design.plan.blocks:
        if (matrix := _sparse_matrix(block, values)) is not None:
            chosen = columns_chosen(block[0])
            centre = sparse.csr_array(design.extents[block[0].variable].centre[None, chosen])
            pieces.append(matrix[rows][:, chosen] - sparse.csr_array(np.ones((size, 1))) @ centre)
            continue
        indices, entries = np.zeros((size, 1), np.intp), np.ones((size, 1))
        for part in block:
            width = len(part.atoms)
            if _is_indicator(part):
                indices = indices * width + values[part.variable][rows, None] % width
            else:
                own = design.part_columns(part, values, rows, {}, watch=watch).T[:, None]
                indices = (indices[..., None] * width + np.arange(width)).reshape(size, -1)
                entries = (entries[..., None] * own).reshape(size, -1)
        starts = np.arange(size + 1) * indices.shape[1]
        pieces.append(
            sparse.csr_array((entries.ravel(), indices.ravel(), starts), (size, width_of(block)))
        )
    return sparse.hstack(pieces, format="csr")


def _is_indicator(part: FactorColumns) -> bool:
    return part.kind in ("levels", "group")


def _sparse_matrix(block: Block, values: Values) -> Matrix | None:
    alone = len(block) == 1 and block[0].kind == "matrix"
    return values[block[0].variable] if alone and is_sparse(values[block[0].variable]) else None
