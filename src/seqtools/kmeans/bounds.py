"""What is known of each row without computing a correlation: bounds on its reach to centroids.

Reach grows with the angle between two unit vectors, and never faster: with the chord
c = sqrt(2 - 2r) it is c + c³/24, the first terms of the series for the angle, 2 asin(c/2), all of
whose terms grow with c. So when a centroid turns by an angle, no reach to it changes by more.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqtools.jit import inline
from seqtools.kmeans.centroids import Centroids
from seqtools.kmeans.coarse import GROUP, SCALE, TILE, aligned_zeros
from seqtools.kmeans.vectors import gather, lane, square_root
from seqtools.simd import bits, convert, count_ones, load, select, splat, store

# Rows are handled in blocks, whose bounds and scores stay in the cache.
BLOCK = 512
# Reaches are int16, in these units. The greatest, 7/3, just fits.
_UNITS = 14_000
_FARTHEST = 32_767
# For each byte, the positions of its set bits, then those of the others.
_BITS = np.arange(256)[:, None] >> np.arange(8) & 1
_SET_BITS = np.argsort(1 - _BITS, kind="stable").astype(np.uint32)


class Bounds(NamedTuple):
    """What is known about each row. Rows past the last, in the last block, are never active."""

    labels: NDArray[np.uint32]  # blocks x BLOCK, flat
    upper: NDArray[np.int16]  # blocks x BLOCK
    lower: NDArray[np.int16]  # blocks x groups x BLOCK
    moves: NDArray[np.uint32]  # room for every row to move

    def forget(self, row: int) -> None:
        self.lower[row // BLOCK, :, row % BLOCK] = 0
        self.upper[row // BLOCK, row % BLOCK] = _FARTHEST


def new_bounds(rows: int, centroids: Centroids) -> Bounds:
    """Put every row in cluster 0, with bounds that prove nothing."""
    blocks = -(-rows // BLOCK)
    upper = aligned_zeros((blocks, BLOCK), np.int16)
    upper.ravel()[:rows] = _FARTHEST
    upper.ravel()[rows:] = -1
    lower = aligned_zeros((blocks, len(centroids.members), BLOCK), np.int16)
    return Bounds(np.zeros(upper.size, np.uint32), upper, lower, np.empty((rows, 3), np.uint32))


@inline
def reach(scores: Any) -> Any:
    """Return the reaches, rounded down, at which the correlations are `scores` / SCALE²."""
    squares = convert(scores, np.float32) * (-2 / SCALE**2) + 2
    squares = min(max(squares, 0), 4)
    reaches = square_root(squares) * (squares * (_UNITS / 24) + _UNITS)
    return convert(convert(reaches, np.int32), np.int16)


@inline
def one_reach(score: int) -> int:
    return lane(reach(splat(np.int32(score), 1)), 0)


@inline
def find_turns(centroids: Centroids, prune: bool, turns: NDArray, group_turns: NDArray) -> None:
    """Round up the angle by which each centroid last turned, and find each group's greatest."""
    for cluster in range(len(turns)):
        angle = 2 * np.arcsin(min(1.0, centroids.shifts[cluster] / 2))
        turns[cluster] = min(np.ceil(angle * _UNITS), _FARTHEST) if prune else _FARTHEST
        group = centroids.places[cluster] // GROUP
        group_turns[group] = max(group_turns[group], turns[cluster])


@inline
def loosen(
    labels: NDArray,
    upper: NDArray,
    lower: NDArray,
    turns: NDArray,
    group_turns: NDArray,
    lowest: NDArray,
) -> None:
    """Widen the bounds by the centroids' turns, and find each row's lowest lower bound."""
    for at in range(0, BLOCK, TILE):
        now, turned = load(upper, at, TILE), gather(turns, load(labels, at, TILE))
        room = splat(np.int16(_FARTHEST), TILE) - max(now, 0)
        store(upper, at, select(now < 0, now, now + min(turned, room)))
    for group in range(len(lower)):
        for at in range(0, BLOCK, 64):
            loosened = max(load(lower[group], at, 64) - group_turns[group], 0)
            store(lower[group], at, loosened)
            store(lowest, at, min(load(lowest, at, 64), loosened) if group else loosened)


@inline
def list_rows(lower: NDArray, upper: NDArray, rows: NDArray) -> int:
    """List the rows whose bounds do not settle them. The last one fills up its tile."""
    count = 0
    for at in range(0, BLOCK, 64):
        mask = bits(load(lower, at, 64) <= load(upper, at, 64))
        if mask:
            for shift in range(0, 64, 8):
                count = append_bits(
                    np.int64(mask >> np.uint64(shift)) & 255, at + shift, rows, count
                )
    store(rows, count, splat(lane(load(rows, max(count - 1, 0), 1), 0), TILE))
    return count


@inline
def append_bits(byte: int, first: int, numbers: NDArray, count: int) -> int:
    """Append `first` plus the position of each set bit, with no branch; write some surplus."""
    store(numbers, count, load(_SET_BITS, 8 * byte, 8) + first)
    return count + count_ones(np.uint64(byte))
