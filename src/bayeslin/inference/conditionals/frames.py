"""The factorisations that the dense back end makes, one for each frame, and a store of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Array
from bayeslin.inference.conditionals.conditional import ROUNDING_SINGULAR
from bayeslin.numerics.linalg.triangular import qr_factors

BRIEF, WHOLE = 4, 6  # the leading fields of `Frames` that the evidence needs, and the posterior
_REMEMBERED = 30_000_000  # numbers in the frames that are kept whole for the next call
_UNDERFLOWS = 1e-150  # a singular value whose square is about to leave floating point

Fields = tuple[Array, ...]


class Frames(NamedTuple):
    """Each frame's factor [[top], [0, B, r]], with the SVD of the spectral block, B = U·diag(s)·Vᵀ.

    Attributes:
        log_det: -½ log det(Cov(y)/σ²) without that block; (frames,).
        rss: ‖r - UUᵀr‖²; (frames,).
        singular_values, along: s and Uᵀr; (frames, directions).
        directions: V; (frames, block, directions).
        top: the rows of the other coordinates; (frames, others, coordinates + 1).
    """

    log_det: Array
    rss: Array
    singular_values: Array
    along: Array
    directions: Array = np.empty(0)
    top: Array = np.empty(0)

    @classmethod
    def joined(cls, pieces: Sequence[Fields], fields: int) -> "Frames":
        """The frames of all the pieces, with so many of their leading fields."""
        if len(pieces) == 1:
            return cls(*pieces[0][:fields])
        return cls(*(np.concatenate([piece[field] for piece in pieces]) for field in range(fields)))


class FrameCache:
    """Single frames by key. Once it is full, it keeps only what the evidence needs of new ones."""

    def __init__(self) -> None:
        self._frames: dict[bytes, Fields] = {}

    def get(self, key: bytes) -> Fields:
        """The fields that are kept of a frame, which are none if it is new."""
        return self._frames.get(key, ())

    def add(self, keys: Sequence[bytes], frames: Fields) -> list[Fields]:
        """Keep some frames, and return each by itself."""
        is_full = sum(field[0].size for field in frames) * len(self._frames) >= _REMEMBERED
        each = [tuple(field[i : i + 1] for field in frames) for i in range(len(keys))]
        for key, frame in zip(keys, each, strict=True):
            self._frames[key] = frame[:BRIEF] if is_full else frame
        return each


def within_reach(rows: Array, log_det: Array) -> tuple[Array, Array]:
    """Each frame's rows and log determinant, with no weight where θ is beyond floating point."""
    usable = np.isfinite(rows).all(axis=(1, 2))
    if not usable.all():
        rows[~usable] = np.eye(*rows.shape[1:])
        log_det = np.where(usable, log_det, -np.inf)
    return rows, log_det


def singular(blocks: Array, wide: bool) -> tuple[Array, Array, Array]:
    """U, s and V for each of a stack, with zero for any s that is rounding and for its column of U.

    V spans the whole space. If the blocks are `wide` it spans only the rows, and then one zero
    vector stands for the rest.
    """
    count, rows, width = blocks.shape
    if not rows or not width:
        right = np.tile(np.eye(width), (count, 1, 1))
        return np.zeros((count, rows, width)), np.zeros((count, width)), right
    left, values, right = np.linalg.svd(
        qr_factors(blocks.mT).mT if wide else blocks, full_matrices=rows < width and not wide
    )
    real = values > ROUNDING_SINGULAR * values[:, :1] + _UNDERFLOWS
    left, values = left * real[:, None], values * real
    spare = 1 if wide else width - values.shape[1]
    if spare:
        left = np.pad(left, [(0, 0), (0, 0), (0, spare)])
        values = np.pad(values, [(0, 0), (0, spare)])
    if wide:
        return left, values, blocks.mT @ (left / np.where(values > 0, values, 1)[:, None])
    return left, values, right.mT
