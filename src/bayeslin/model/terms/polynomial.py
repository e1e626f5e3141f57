"""Changes of basis between powers of x and Chebyshev polynomials of u = (x - centre) / half.

Each function returns a table whose entry [k][j] is the weight of the j-th polynomial of the
target basis in the k-th polynomial of the source basis.
"""

import numpy as np

Table = list[list[float]]


def powers_in_chebyshev(centre: float, half: float, degree: int) -> Table:
    """x^k in terms of T_j(u)."""
    return _table(centre, half, degree, from_chebyshev=False, to_chebyshev=True)


def chebyshev_in_powers(centre: float, half: float, degree: int) -> Table:
    """T_k(u) in terms of x^j."""
    return _table(-centre / half, 1 / half, degree, from_chebyshev=True, to_chebyshev=False)


def chebyshev_in_chebyshev(offset: float, slope: float, degree: int) -> Table:
    """T_k(offset + slope·u) in terms of T_j(u)."""
    return _table(offset, slope, degree, from_chebyshev=True, to_chebyshev=True)


def _table(
    offset: float, slope: float, degree: int, *, from_chebyshev: bool, to_chebyshev: bool
) -> Table:
    if degree == 1:
        return [[1.0], [offset, slope]]
    times = np.eye(degree + 1, k=-1)  # multiplication by the target's variable
    if to_chebyshev:
        times = (times + times.T) / 2
        times[1, 0] = 1
    times = slope * times + offset * np.eye(degree + 1)
    rows = [np.eye(degree + 1)[0], times[:, 0]]
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(degree - 1):
            raised = times @ rows[-1]
            rows.append(2 * raised - rows[-2] if from_chebyshev else raised)
    return [row[: k + 1].tolist() for k, row in enumerate(rows)]
