"""Terms and batches meet: rows become columns, and columns become a summary.

Three sets of columns appear throughout.

- *Printed* columns are those the user asked for: 1, x, x^2, site[South].
- *Inner* columns are what the summary holds: Chebyshev polynomials of shifted variables, and an
  indicator for every level.
- *Working* columns are what inference sees: for each candidate, a well-conditioned basis of the
  span of its printed columns, made of inner columns.
"""
