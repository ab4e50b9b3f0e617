"""The update step: each centroid is the mean of its profiles, scaled to length 1 again.

Sums change only by the rows that moved. They are whole multiples of a small power of two, so they
are exact: the same whatever the order of the moves, and free of error that builds up.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqtools.jit import inline, kernel
from seqtools.kmeans.coarse import DEPTH, GROUP, ROUNDER, aligned_zeros, coarsen, panel_steps
from seqtools.kmeans.profiles import Profiles, exact_dot, exact_profile, fetch_profile
from seqtools.kmeans.tasks import run_in_pieces
from seqtools.parallel import Workers
from seqtools.simd import load, reinterpret, splat, store

# A sum shorter than this has no direction: its rows cancel, as a profile and its opposite do.
_NO_DIRECTION = 1e-9
# Wider centroids are grouped by the sums of neighbouring columns.
_SKETCH_COLUMNS = 128


class Centroids(NamedTuple):
    """k unit vectors in each form that the assignment step needs, in groups of similar ones."""

    exact: NDArray[np.float64]  # k x padded columns
    coarse: NDArray[np.int32]  # k x padded pairs
    panels: NDArray[np.int32]  # groups x steps x GROUP x DEPTH
    members: NDArray[np.int32]  # groups x GROUP: a cluster, or -1
    places: NDArray[np.int64]  # k: flat index into `members`
    sums: NDArray[np.int64]  # k x padded columns, in fixed point
    shifts: NDArray[np.float64]  # k: how far each moved in the last update


def new_centroids(start: NDArray[np.float64], columns: int) -> Centroids:
    """Take over unit vectors, as k x padded columns; updates change them in place."""
    k, width = start.shape
    sketch = np.add.reduceat(start, np.arange(0, columns, -(-columns // _SKETCH_COLUMNS)), axis=1)
    groups = _similar_groups(sketch.astype(np.float32), np.arange(k), -(-k // GROUP))
    members = np.full((len(groups), GROUP), -1, np.int32)
    for group, clusters in enumerate(groups):
        members[group, : len(clusters)] = clusters
    centroids = Centroids(
        exact=start,
        coarse=aligned_zeros((k, width // 2), np.int32),
        panels=aligned_zeros((len(groups), panel_steps(columns), GROUP, DEPTH), np.int32),
        members=members,
        places=np.argsort(members.ravel())[-k:],
        sums=np.zeros((k, width), np.int64),
        shifts=np.zeros(k),
    )
    _pack_all(centroids)
    return centroids


def _similar_groups(vectors: NDArray, clusters: NDArray, count: int) -> list[NDArray]:
    """Halve `clusters` along their main axis, until there are `count` groups of equal size.

    A row is then close to few groups. The grouping decides speed only, never a label.
    """
    if count == 1:
        return [clusters]
    centred = vectors[clusters]
    centred -= centred.mean(axis=0)
    along = np.einsum("ij,j->i", centred, centred[0])
    for _ in range(2):
        axis = np.einsum("i,ij->j", along / len(along), centred)
        along = np.einsum("ij,j->i", centred, axis)
    ordered = clusters[np.argsort(along, kind="stable")]
    half = count // 2
    cut = len(clusters) * half // count
    return [
        *_similar_groups(vectors, ordered[:cut], half),
        *_similar_groups(vectors, ordered[cut:], count - half),
    ]


@kernel
def count_moves(moves: NDArray, sizes: NDArray) -> bool:
    """Apply moves of (row, old cluster, new cluster) to the sizes. Say if a cluster is empty.

    Cluster k, whose size is the last, is where rows come from at first.
    """
    for i in range(len(moves)):
        sizes[moves[i, 1]] -= 1
        sizes[moves[i, 2]] += 1
    empty = False
    for cluster in range(len(sizes) - 1):
        empty |= sizes[cluster] == 0
    return empty


def move_rows(centroids: Centroids, profiles: Profiles, moves: NDArray, workers: Workers) -> None:
    """Apply moves to the sums, and update the centroids that they touch."""
    # As many binary places as an int64 sum of all rows has room for.
    unit = math.ldexp(1, -min(50, 62 - len(profiles.rows).bit_length()))
    k = len(centroids.exact)
    cost = (2 * len(moves) / k + min(4, 8 * len(moves) / k)) * (30 + profiles.columns / 2)
    run_in_pieces(workers, _move_rows, k, cost, centroids, profiles, moves, unit)


@kernel
def _move_rows(
    first: int, last: int, centroids: Centroids, profiles: Profiles, moves: NDArray, unit: float
) -> None:
    # A call owns the clusters at some consecutive places, so threads write to different memory.
    owned = np.zeros(len(centroids.exact) + 1, np.bool_)
    rank = 0
    for member in centroids.members.ravel():
        if member >= 0:
            owned[member] = first <= rank < last
            rank += 1
    changed = np.zeros(len(owned), np.bool_)
    vector = np.zeros(centroids.exact.shape[1])
    for i in range(len(moves)):
        ahead = np.uint64(min(i + 4, len(moves) - 1))
        if owned[moves[ahead, 1]] | owned[moves[ahead, 2]]:
            fetch_profile(profiles, moves[ahead, 0])
        row, old, new = moves[i, 0], moves[i, 1], moves[i, 2]
        if owned[old] | owned[new]:
            exact_profile(profiles, np.int64(row), vector)
            changed[old] = changed[new] = True
            if owned[old]:
                _add(vector, unit, -1, centroids.sums, old)
            if owned[new]:
                _add(vector, unit, 1, centroids.sums, new)
    for cluster in range(len(centroids.exact)):
        if owned[cluster]:
            centroids.shifts[cluster] = 0
            if changed[cluster]:
                _recentre(centroids, cluster, unit, vector)


@inline
def _add(vector: NDArray, unit: float, sign: int, sums: NDArray, cluster: int) -> None:
    own, zero = sums[cluster], reinterpret(splat(ROUNDER * unit, 8), np.int64)
    for at in range(0, len(vector), 8):
        units = reinterpret(load(vector, at, 8) + ROUNDER * unit, np.int64) - zero
        store(own, at, load(own, at, 8) + units * sign)


@inline
def _recentre(centroids: Centroids, cluster: int, unit: float, vector: NDArray) -> None:
    sums, exact = centroids.sums[cluster], centroids.exact[cluster]
    for column in range(len(vector)):
        vector[column] = sums[column] * unit
    length = np.sqrt(exact_dot(vector, vector))
    if length < _NO_DIRECTION:
        return
    for at in range(0, len(vector), 8):
        now = load(vector, at, 8) * (1 / length)
        store(vector, at, now - load(exact, at, 8))
        store(exact, at, now)
    centroids.shifts[cluster] = np.sqrt(exact_dot(vector, vector))
    _pack(centroids, cluster)


@inline
def _pack(centroids: Centroids, cluster: int) -> None:
    coarse, place = centroids.coarse[cluster], centroids.places[cluster]
    for at in range(0, 2 * len(coarse), 8):
        coarsen(load(centroids.exact[cluster], at, 8), coarse, at)
    panel = centroids.panels[place // GROUP]
    for step in range(len(panel)):
        store(panel, (step * GROUP + place % GROUP) * DEPTH, load(coarse, step * DEPTH, DEPTH))


@kernel
def _pack_all(centroids: Centroids) -> None:
    for cluster in range(len(centroids.exact)):
        _pack(centroids, cluster)
