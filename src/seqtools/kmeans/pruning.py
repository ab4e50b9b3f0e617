"""The assignment step: each row takes its best centroid, and most are never looked at.

Three filters, each of which passes on whatever it cannot prove:

1. Bounds. A row keeps an upper bound on its reach to its own centroid and, for each group of
   centroids, a lower bound on its reach to the others in that group. A group whose lower bound
   is above the upper bound is skipped.
2. Scores. The other groups are scored in 16 bits. A centroid is out if its score is more than
   twice the score's error below the best.
3. Float64 settles between those that are left, if there are several.

Reach grows with the angle between two unit vectors, and never faster: with the chord
c = sqrt(2 - 2r) it is c + c³/24, the first terms of the series for the angle, 2 asin(c/2), all of
whose terms grow with c. So when a centroid turns by an angle, no reach to it changes by more.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqtools.jit import inline, kernel
from seqtools.kmeans.centroids import Centroids
from seqtools.kmeans.coarse import (
    GROUP,
    SCALE,
    TILE,
    aligned_zeros,
    score_error,
    score_own,
    score_panel,
)
from seqtools.kmeans.profiles import Profiles, exact_dot, exact_profile
from seqtools.kmeans.tasks import run_in_pieces
from seqtools.kmeans.vectors import lane, row_maxima, square_root
from seqtools.parallel import Workers
from seqtools.simd import (
    bits,
    convert,
    load,
    select,
    splat,
    store,
    trailing_zeros,
)

# Correlations this close are a tie, which goes to the lower index. Rounding must not decide it.
TIE = 1e-12

# Rows are handled in blocks, whose bounds and scores stay in the cache.
_BLOCK = 512
# Reaches are int16, in these units. The greatest, 7/3, just fits.
_UNITS = 14_000
_FARTHEST = 32_767
_NO_SCORE = -(2**30) - 2**29


class Bounds(NamedTuple):
    """What is known about each row. Rows past the last, in the last block, are never active."""

    labels: NDArray[np.int16]  # rows
    upper: NDArray[np.int16]  # blocks x _BLOCK
    lower: NDArray[np.int16]  # blocks x groups x _BLOCK

    def forget(self, row: int) -> None:
        self.lower[row // _BLOCK, :, row % _BLOCK] = 0
        self.upper[row // _BLOCK, row % _BLOCK] = _FARTHEST


def new_bounds(rows: int, centroids: Centroids) -> Bounds:
    """Put every row in cluster 0, with bounds that prove nothing."""
    blocks = -(-rows // _BLOCK)
    upper = aligned_zeros((blocks, _BLOCK), np.int16)
    upper.ravel()[:rows] = _FARTHEST
    upper.ravel()[rows:] = -1
    lower = aligned_zeros((blocks, len(centroids.members), _BLOCK), np.int16)
    return Bounds(np.zeros(rows, np.int16), upper, lower)


def assign_rows(
    profiles: Profiles,
    centroids: Centroids,
    bounds: Bounds,
    workers: Workers,
    *,
    prune: bool,
    expected: int,
) -> int:
    """Update `bounds.labels`. Return the number of correlations computed, about `expected`."""
    blocks, groups, _ = bounds.lower.shape
    cost = _BLOCK * (1 + groups / 8) + expected * (0.6 + profiles.columns / 64) / blocks
    error = score_error(profiles.columns)
    return sum(
        run_in_pieces(workers, _assign, blocks, cost, profiles, centroids, bounds, error, prune)
    )


class _Block(NamedTuple):
    """Working memory for one block. Rows are counted from the block's first."""

    rows: NDArray[np.uint32]  # the rows to score next
    tile: NDArray[np.int32]  # TILE x GROUP scores
    own: NDArray[np.int32]  # each row's score with its own centroid
    floor: NDArray[np.int32]  # each row's best score so far, less twice the error
    latest: NDArray[np.int32]  # each row's last entry in `rivals`, or -1
    rivals: NDArray[np.int32]  # entries of (GROUP scores, group, the row's entry before)


_GROUP_FIELD, _BEFORE_FIELD = GROUP, GROUP + 1


@kernel
def _assign(
    first: int,
    last: int,
    profiles: Profiles,
    centroids: Centroids,
    bounds: Bounds,
    error: int,
    prune: bool,
) -> int:
    # On entry the bounds hold for the centroids before their last shifts; on return, after them.
    k, groups = len(centroids.exact), len(centroids.members)
    turns, group_turns = np.zeros(k, np.int32), np.zeros(groups, np.int32)
    group_sizes = np.zeros(groups, np.int32)
    for cluster in range(k):
        angle = 2 * np.arcsin(min(1.0, centroids.shifts[cluster] / 2))
        turns[cluster] = min(np.ceil(angle * _UNITS), _FARTHEST) if prune else _FARTHEST
        group = centroids.places[cluster] // GROUP
        group_turns[group] = max(group_turns[group], turns[cluster])
        group_sizes[group] += 1
    block = _Block(
        np.zeros(_BLOCK + TILE, np.uint32),
        np.zeros(TILE * GROUP, np.int32),
        np.zeros(_BLOCK, np.int32),
        np.zeros(_BLOCK, np.int32),
        np.zeros(_BLOCK, np.int32),
        np.empty((_BLOCK * groups + TILE, GROUP + 2), np.int32),
    )
    active = np.zeros(_BLOCK + TILE, np.uint32)
    finalists, exact = np.zeros(k, np.int32), np.zeros(k)
    profile = np.zeros(centroids.exact.shape[1])
    computed = 0
    for number in range(first, last):
        start = number * _BLOCK
        coarse, labels = profiles.coarse[start:], bounds.labels[start : start + _BLOCK]
        upper, lower = bounds.upper[number], bounds.lower[number]
        count = _loosen(labels, upper, lower, turns, group_turns, active)
        if count == 0:
            continue
        _tighten(coarse, centroids, labels, upper, active, count, error, block)
        computed += count
        entries = 0
        for group in range(groups):
            listed = _list_rows(lower[group], upper, block.rows)
            computed += listed * group_sizes[group]
            entries = _score_group(
                coarse, centroids, group, labels, lower[group], listed, entries, error, block
            )
        for row in active[:count]:
            if block.latest[row] < 0:
                continue
            left, lowest = _finalists(centroids, labels[row], row, block, finalists)
            winner = finalists[0]
            if left > 1:
                exact_profile(profiles, start + row, profile)
                winner = _settle(profile, centroids, finalists[:left], exact)
            if winner != labels[row]:
                # The old centroid becomes a rival. The new one's group keeps a bound that counts
                # it as one too, which is lower than need be, and so is safe.
                group = centroids.places[labels[row]] // GROUP
                lower[group, row] = min(lower[group, row], _one_reach(block.own[row] + error))
                upper[row] = _one_reach(lowest - error) + 1
                labels[row] = winner
    return computed


@inline
def _reach(scores: Any) -> Any:
    """Return the reaches, rounded down, at which the correlations are `scores` / SCALE²."""
    squares = convert(scores, np.float32) * (-2 / SCALE**2) + 2
    squares = min(max(squares, 0), 4)
    return convert(square_root(squares) * (squares * (_UNITS / 24) + _UNITS), np.int32)


@inline
def _one_reach(score: int) -> int:
    return lane(_reach(splat(np.int32(score), 1)), 0)


@inline
def _loosen(
    labels: NDArray,
    upper: NDArray,
    lower: NDArray,
    turns: NDArray,
    group_turns: NDArray,
    active: NDArray,
) -> int:
    """Widen the bounds by the centroids' turns, and list the rows that they no longer settle."""
    for row in range(len(labels)):
        upper[row] = min(upper[row] + turns[np.uint16(labels[row])], _FARTHEST)
    count = 0
    for at in range(0, _BLOCK, 64):
        nearest = splat(np.int16(_FARTHEST), 64)
        for group in range(len(lower)):
            loosened = max(load(lower[group], at, 64) - group_turns[group], 0)
            store(lower[group], at, loosened)
            nearest = min(nearest, loosened)
        count = _append_rows(bits(nearest <= load(upper, at, 64)), at, active, count)
    _fill_tile(active, count)
    return count


@inline
def _list_rows(lower: NDArray, upper: NDArray, rows: NDArray) -> int:
    count = 0
    for at in range(0, _BLOCK, 64):
        count = _append_rows(bits(load(lower, at, 64) <= load(upper, at, 64)), at, rows, count)
    _fill_tile(rows, count)
    return count


@inline
def _append_rows(mask: Any, first: int, rows: NDArray, count: int) -> int:
    while mask:
        rows[np.uint64(count)] = first + trailing_zeros(mask)
        mask &= mask - np.uint64(1)
        count += 1
    return count


@inline
def _fill_tile(rows: NDArray, count: int) -> None:
    """Repeat the last row to the end of its tile. Scoring a row twice changes nothing."""
    store(rows, count, splat(rows[max(count - 1, 0)], TILE))


@inline
def _tighten(
    coarse: NDArray,
    centroids: Centroids,
    labels: NDArray,
    upper: NDArray,
    active: NDArray,
    count: int,
    error: int,
    block: _Block,
) -> None:
    """Score the active rows with their own centroids, which gives fresh upper bounds."""
    for at in range(0, count, TILE):
        scores = score_own(coarse, active, at, centroids.coarse, labels, block.tile)
        store(block.tile, 0, scores)
        store(block.tile, TILE, _reach(scores - error) + 1)
        for i in range(TILE):
            row = active[at + i]
            block.own[row] = block.tile[i]
            block.floor[row] = block.tile[i] - 2 * error
            block.latest[row] = -1
            upper[row] = min(upper[row], block.tile[TILE + i])


@inline
def _score_group(
    coarse: NDArray,
    centroids: Centroids,
    group: int,
    labels: NDArray,
    lower: NDArray,
    count: int,
    entries: int,
    error: int,
    block: _Block,
) -> int:
    """Give the listed rows fresh bounds for a group, and an entry where a member may be best."""
    rows, tile, rivals = block.rows, block.tile, block.rivals
    members = load(centroids.members, group * GROUP, GROUP)
    for at in range(0, count, TILE):
        score_panel(coarse, rows, at, centroids.panels[group], tile)
        for i in range(TILE):
            is_rival = (members != labels[rows[at + i]]) & (members >= 0)
            store(tile, i * GROUP, select(is_rival, load(tile, i * GROUP, GROUP), _NO_SCORE))
        tops = row_maxima(load(tile, 0, 64))
        reaches = _reach(tops + error)
        for i in range(TILE):
            row = rows[at + i]
            lower[row] = lane(reaches, i)
            if lane(tops, i) >= block.floor[row] and at + i < count:
                block.floor[row] = max(block.floor[row], lane(tops, i) - 2 * error)
                store(rivals[entries], 0, load(tile, i * GROUP, GROUP))
                rivals[entries, _GROUP_FIELD] = group
                rivals[entries, _BEFORE_FIELD] = block.latest[row]
                block.latest[row] = entries
                entries += 1
    return entries


@inline
def _finalists(centroids: Centroids, label: int, row: int, block: _Block, out: NDArray) -> Any:
    """List the centroids whose scores reach the row's floor. Return how many, and the lowest."""
    floor, count, lowest = block.floor[row], 0, -_NO_SCORE
    if block.own[row] >= floor:
        out[0], count, lowest = label, 1, block.own[row]
    entry = block.latest[row]
    while entry >= 0:
        rival = block.rivals[entry]
        mask = bits(load(rival, 0, GROUP) >= floor)
        while mask:
            member = trailing_zeros(mask)
            mask &= mask - np.uint64(1)
            out[count] = centroids.members[rival[_GROUP_FIELD], member]
            lowest = min(lowest, rival[member])
            count += 1
        entry = rival[_BEFORE_FIELD]
    return count, lowest


@inline
def _settle(profile: NDArray, centroids: Centroids, finalists: NDArray, exact: NDArray) -> int:
    """Return the lowest of the finalists that tie for the best float64 correlation."""
    best = -2.0
    for i in range(len(finalists)):
        exact[i] = exact_dot(profile, centroids.exact[finalists[i]])
        best = max(best, exact[i])
    winner = len(centroids.exact)
    for i in range(len(finalists)):
        if exact[i] >= best - TIE:
            winner = min(winner, finalists[i])
    return winner
