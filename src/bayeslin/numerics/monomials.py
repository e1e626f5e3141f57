"""The products of some variables, of which a polynomial in them is a sum."""

import math
from itertools import combinations_with_replacement

import numpy as np

from bayeslin.arrays import Array, Indices


def factors(size: int, power: int) -> Indices:
    """Which of `size` variables make up each distinct product of so many; (products, power)."""
    return np.array(list(combinations_with_replacement(range(size), power)), np.intp)


def of_power(x: Array, power: int) -> Array:
    """Those products of the columns of x; (rows, products)."""
    return np.asarray(x.T[factors(x.shape[1], power).T].prod(axis=0).T)


def monomials(x: Array, degree: int) -> Array:
    """Every product of at most so many of the columns, the lowest first."""
    return np.hstack([of_power(x, power) for power in range(degree + 1)])


def multiplicities(size: int, degree: int) -> Array:
    """How often each of the `monomials` occurs in a power of the variables' sum."""
    return np.array(
        [
            math.factorial(power) / math.prod(map(math.factorial, np.bincount(own)))
            for power in range(degree + 1)
            for own in factors(size, power)
        ]
    )
