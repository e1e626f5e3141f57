"""Square-root linear algebra.

A *factor* of a matrix A is an upper triangular (or trapezoidal) R with RᵀR = AᵀA. A *root* of a
covariance is any S with SSᵀ equal to it.
"""
