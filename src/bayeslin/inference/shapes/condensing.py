"""A few hundred rows that give the same least squares as a long table, for any nearby shape.

The rows are cut into pieces along the curve's input. Within one, the curve is taken to be the cubic
through its values c at four *anchor* rows, so its whitened values are L·c for Lagrange's basis L.
With L = QR, the piece's rows turn into four: R·c against Qᵀ[ordinary, response]. What Q leaves of
those columns does not depend on the shape, and is kept as one triangular factor. Pieces are halved
until the cubics follow some trial curves, which at a corner or a jump leaves the rows themselves.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array, Indices, Matrix
from bayeslin.inference.shapes.profile import Profile
from bayeslin.numerics.linalg.triangular import qr_factor
from bayeslin.summary.shapes import Curve, Form

_ANCHORS = (1 - np.cos(np.pi * np.arange(4) / 3)) / 2  # Chebyshev's, as shares of a piece's width
_FEWEST_PIECES = 32  # by rows and by width, for the shapes that are not tried
_MISS = 1e-5  # the sum of squares by which a piece's cubic may miss a trial curve, over σ²
_LEAST_SAVING = 3  # rows for each that is kept


class _Piece(NamedTuple):
    """Some `rows`, their `anchors`, and the whitened `basis` L; (rows, anchors)."""

    rows: Indices
    anchors: Indices
    basis: Array


def condensed(profile: Profile, trials: Array) -> Profile | None:
    """A profile whose `fits` are this one's about some `trials` of z; or None if it saves little.

    The rows must be independent.
    """
    from scipy.sparse import block_diag

    pieces, spare = [], len(profile.roots) // _LEAST_SAVING - profile.ordinary.shape[1]
    for piece in _pieces(profile, _standardised_curves(profile, trials)):
        pieces.append(piece)
        spare -= len(piece.anchors)
        if spare < 0:
            return None
    left = np.column_stack([profile.ordinary, profile.response]) * profile.roots[:, None]
    turned, factors = [], []
    for piece in pieces:
        axes, factor = np.linalg.qr(piece.basis)
        turned.append(axes.T @ left[piece.rows])
        factors.append(factor)
        left[piece.rows] -= axes @ turned[-1]
    rows = np.vstack([*turned, qr_factor(left)])
    anchors = np.concatenate([piece.anchors for piece in pieces])
    transfer = block_diag(factors, format="csr")
    transfer.resize(len(rows), len(anchors))

    def form(held: Collection[int], _: slice | Indices) -> Form:
        own = profile.shaping.form(held, anchors)
        return replace(own, parts=[partial(_turned, transfer, part) for part in own.parts])

    return replace(
        profile,
        shaping=replace(profile.shaping, form=form),
        ordinary=rows[:, :-1],
        response=rows[:, -1],
        roots=np.ones(len(rows)),
    )


def _turned(transfer: Matrix, part: Curve, values: Array) -> Array:
    return np.asarray(transfer @ part(values).T).T


def _standardised_curves(profile: Profile, trials: Array) -> Array:
    """The shaped part of the best curve at each sound trial, over σ; (rows, trials)."""
    curves = [np.empty((0, len(profile.roots)))]
    for run in profile.runs(len(trials)):
        fits = profile.fits(trials[run])
        each = profile.form.curve(fits.values) / np.sqrt(profile.variance(fits.rss))[:, None]
        curves.append(each[fits.rss < np.inf])
    return np.ascontiguousarray(np.vstack(curves).T)


def _pieces(profile: Profile, curves: Array) -> Iterator[_Piece]:
    """They lie along the input that has the most values. The others are constant within each."""
    inputs = profile.shaping.inputs
    along = int(np.argmax([len(np.unique(each)) for each in inputs]))
    x, others = inputs[along], np.delete(inputs, along, axis=0)
    order = np.lexsort([x, *others])
    waiting = np.split(order, np.flatnonzero(np.diff(others[:, order]).any(axis=0)) + 1)
    most_rows, widest = len(x) / _FEWEST_PIECES, np.ptp(x) / _FEWEST_PIECES
    while waiting:
        rows = waiting.pop()
        values, firsts = np.unique(x[rows], return_index=True)
        if len(values) <= len(_ANCHORS):
            yield _piece(profile, x, rows, rows[firsts])
            continue
        width = values[-1] - values[0]
        if len(rows) <= most_rows and width <= widest:
            nearest = np.abs(values - values[0] - width * _ANCHORS[:, None]).argmin(axis=1)
            piece = _piece(profile, x, rows, rows[firsts[np.unique(nearest)]])
            gaps = curves[rows] * profile.roots[rows, None] - piece.basis @ curves[piece.anchors]
            if (np.vecdot(gaps.T, gaps.T) < _MISS).all():
                yield piece
                continue
        waiting += np.split(rows, [firsts[len(values) // 2]])


def _piece(profile: Profile, x: Array, rows: Indices, anchors: Indices) -> _Piece:
    knots, basis = x[anchors], np.empty((len(rows), len(anchors)))
    for index, knot in enumerate(knots):
        others = knots[knots != knot]
        basis[:, index] = np.prod((x[rows, None] - others) / (knot - others), axis=1)
    return _Piece(rows, anchors, basis * profile.roots[rows, None])


def discrepancies(profile: Profile, stand_in: Profile, z: Array) -> Array:
    """How far a condensed profile is from the whole one at each z.

    That is the greater of its error in the log likelihood, and in the linear coefficients over
    their sds. Where only one of them has a sound fit it is infinite.
    """
    found = []
    for run in profile.runs(len(z)):
        whole, short = profile.fits(z[run]), stand_in.fits(z[run])
        gaps = (short.values - whole.values)[:, profile.form.linear]
        moves = np.vecdot(whole.factor[:, :-1, :-1], gaps[:, None])
        in_sds = np.sqrt(np.vecdot(moves, moves) / profile.variance(whole.rss))
        in_logs = np.abs(
            profile.neg_log_likelihood(short.rss) - profile.neg_log_likelihood(whole.rss)
        )
        found.append(np.fmin(np.maximum(in_sds, in_logs), np.inf))
    return np.concatenate(found)
