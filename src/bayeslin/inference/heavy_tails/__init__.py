"""Student noise beside many groups, whose effects are integrated one group at a time.

`rows.py` finds each group's peaks, and `quadrature.py` integrates about them by the `rules.py`.
What is left depends on few unknowns, and `surface.py` interpolates it. `solving.py` places
that surface until `checking.py` passes it, and `assembling.py` makes the posterior of `shaped.py`.
"""
