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
from seqtools.kmeans.vectors import gather, lane, row_maxima, scatter, square_root
from seqtools.parallel import Workers
from seqtools.simd import (
    bits,
    convert,
    count_ones,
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

    labels: NDArray[np.uint32]  # blocks x _BLOCK, flat
    upper: NDArray[np.int16]  # blocks x _BLOCK
    lower: NDArray[np.int16]  # blocks x groups x _BLOCK
    moves: NDArray[np.uint32]  # room for every row to move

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
    return Bounds(np.zeros(upper.size, np.uint32), upper, lower, np.empty((rows, 3), np.uint32))


def assign_rows(
    profiles: Profiles,
    centroids: Centroids,
    bounds: Bounds,
    workers: Workers,
    *,
    prune: bool,
    expected: int,
) -> tuple[NDArray[np.uint32], int]:
    """Update the labels. Return the moves, and how many correlations that took (about `expected`).

    A move is (row, old cluster, new cluster). They are overwritten by the next call.
    """
    blocks, groups, _ = bounds.lower.shape
    cost = _BLOCK * (1 + groups / 8) + expected * (1 + profiles.columns / 50) / blocks
    arguments = profiles, centroids, bounds, score_error(profiles.columns), prune
    pieces = run_in_pieces(workers, _assign, blocks, cost, *arguments)
    moves = [bounds.moves[start:stop] for start, stop, _ in pieces]
    return np.concatenate(moves) if moves[1:] else moves[0], sum(piece[2] for piece in pieces)


class _Block(NamedTuple):
    """Working memory for one block. Rows are counted from the block's first."""

    # The rows being scored, in whole tiles, and for each in that order:
    listed: NDArray[np.uint32]
    scores: NDArray[np.int32]  # GROUP scores
    tops: NDArray[np.int32]  # the highest of them
    challenged: NDArray[np.uint32]  # positions in the list where that reaches the row's floor
    # For each row of the block:
    lowest: NDArray[np.int16]  # its lowest lower bound
    own: NDArray[np.int32]  # its score with its own centroid, once it has an entry
    floor: NDArray[np.int32]  # its best score so far, less twice the error
    latest: NDArray[np.int32]  # its last entry in `rivals`, or -1
    # Scores that reached their row's floor: entries of (GROUP scores, group, the entry before).
    rivals: NDArray[np.int32]
    contested: NDArray[np.uint32]  # the rows that have an entry


_GROUP_FIELD, _BEFORE_FIELD = GROUP, GROUP + 1
# For each byte, the positions of its set bits, first.
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(
    np.uint32
)


@kernel
def _new_block(groups: int) -> _Block:
    tiles = _BLOCK // TILE + 2
    return _Block(
        np.zeros((tiles, TILE), np.uint32),
        np.empty((tiles, TILE, GROUP), np.int32),
        np.empty(_BLOCK, np.int32),
        np.empty(_BLOCK + TILE, np.uint32),
        np.empty(_BLOCK, np.int16),
        np.empty(_BLOCK, np.int32),
        np.empty(_BLOCK, np.int32),
        np.full(_BLOCK, -1, np.int32),
        np.empty((_BLOCK * groups, GROUP + 2), np.int32),
        np.empty(_BLOCK + TILE, np.uint32),
    )


@kernel
def _assign(
    first: int,
    last: int,
    profiles: Profiles,
    centroids: Centroids,
    bounds: Bounds,
    error: int,
    prune: bool,
) -> tuple[int, int, int]:
    # On entry the bounds hold for the centroids before their last shifts; on return, after them.
    # Returns the span of `bounds.moves` that it wrote, and the number of correlations computed.
    k, groups = len(centroids.exact), len(centroids.members)
    turns, group_turns = np.zeros(k, np.int16), np.zeros(groups, np.int16)
    group_sizes = np.zeros(groups, np.int32)
    for cluster in range(k):
        angle = 2 * np.arcsin(min(1.0, centroids.shifts[cluster] / 2))
        turns[cluster] = min(np.ceil(angle * _UNITS), _FARTHEST) if prune else _FARTHEST
        group = centroids.places[cluster] // GROUP
        group_turns[group] = max(group_turns[group], turns[cluster])
        group_sizes[group] += 1
    block = _new_block(groups)
    finalists, exact = np.zeros(k, np.int32), np.zeros(k)
    profile = np.zeros(centroids.exact.shape[1])
    computed, moved = 0, first * _BLOCK
    for number in range(first, last):
        start = number * _BLOCK
        coarse, labels = profiles.coarse[start:], bounds.labels[start : start + _BLOCK]
        upper, lower = bounds.upper[number], bounds.lower[number]
        _loosen(labels, upper, lower, turns, group_turns, block)
        count = _list_rows(block.lowest, upper, block.listed)
        if count == 0:
            continue
        _tighten(coarse, centroids, labels, upper, count, error, block)
        computed += count
        entries = contests = 0
        for group in range(groups):
            count = _list_rows(lower[group], upper, block.listed)
            computed += count * group_sizes[group]
            _score_group(coarse, centroids, group, labels, count, block)
            entries, contests = _note_rivals(
                group, lower[group], count, entries, contests, error, block
            )
        for contest in range(contests):
            row = block.contested[contest]
            left, lowest = _finalists(centroids, labels[row], row, block, finalists)
            block.latest[row], winner = -1, finalists[0]
            if left > 1:
                exact_profile(profiles, start + row, profile)
                winner = _settle(profile, centroids, finalists, left, exact)
            if winner != labels[row]:
                # The old centroid becomes a rival. The new one's group keeps a bound that counts
                # it as one too, which is lower than need be, and so is safe.
                group = centroids.places[labels[row]] // GROUP
                lower[group, row] = min(lower[group, row], _one_reach(block.own[row] + error))
                upper[row] = _one_reach(lowest - error) + 1
                move = bounds.moves[moved]
                move[0], move[1], move[2] = start + row, labels[row], winner
                labels[row] = winner
                moved += 1
    return first * _BLOCK, moved, computed


@inline
def _reach(scores: Any) -> Any:
    """Return the reaches, rounded down, at which the correlations are `scores` / SCALE²."""
    squares = convert(scores, np.float32) * (-2 / SCALE**2) + 2
    squares = min(max(squares, 0), 4)
    reaches = square_root(squares) * (squares * (_UNITS / 24) + _UNITS)
    return convert(convert(reaches, np.int32), np.int16)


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
    block: _Block,
) -> None:
    """Widen the bounds by the centroids' turns, and find each row's lowest lower bound."""
    for at in range(0, _BLOCK, TILE):
        now, turned = load(upper, at, TILE), gather(turns, load(labels, at, TILE))
        room = splat(np.int16(_FARTHEST), TILE) - max(now, 0)
        store(upper, at, select(now < 0, now, now + min(turned, room)))
    for group in range(len(lower)):
        for at in range(0, _BLOCK, 64):
            loosened = max(load(lower[group], at, 64) - group_turns[group], 0)
            store(lower[group], at, loosened)
            store(
                block.lowest, at, min(load(block.lowest, at, 64), loosened) if group else loosened
            )


@inline
def _list_rows(lower: NDArray, upper: NDArray, rows: NDArray) -> int:
    """List the rows whose bounds do not settle them. The last one fills up its tile."""
    count = 0
    for at in range(0, _BLOCK, 64):
        mask = bits(load(lower, at, 64) <= load(upper, at, 64))
        if mask:
            for shift in range(0, 64, 8):
                count = _append(np.int64(mask >> np.uint64(shift)) & 255, at + shift, rows, count)
    store(rows, count, splat(lane(load(rows, max(count - 1, 0), 1), 0), TILE))
    return count


@inline
def _append(byte: int, first: int, numbers: NDArray, count: int) -> int:
    """Append `first` plus the position of each set bit, with no branch; write some surplus."""
    store(numbers, count, load(_SET_BITS, 8 * byte, 8) + first)
    return count + count_ones(np.uint64(byte))


@inline
def _tighten(
    coarse: NDArray,
    centroids: Centroids,
    labels: NDArray,
    upper: NDArray,
    count: int,
    error: int,
    block: _Block,
) -> None:
    """Score the listed rows with their own centroids, which gives fresh upper bounds."""
    for tile in range((count + TILE - 1) // TILE):
        rows, upcoming = block.listed[tile], block.listed[tile + 1]
        scores = score_own(coarse, rows, upcoming, centroids.coarse, labels, block.scores)
        store(block.tops, tile * TILE, scores)
    for at in range(0, count, TILE):
        listed, scores = load(block.listed, at, TILE), load(block.tops, at, TILE)
        scatter(block.floor, listed, scores - 2 * error)
        scatter(upper, listed, _reach(scores - error) + 1)


@inline
def _score_group(
    coarse: NDArray, centroids: Centroids, group: int, labels: NDArray, count: int, block: _Block
) -> None:
    """Score the listed rows with a group's members, other than each row's own centroid."""
    members = load(centroids.members, group * GROUP, GROUP)
    ceiling = select(members < 0, splat(np.int32(_NO_SCORE), GROUP), -_NO_SCORE)
    for tile in range((count + TILE - 1) // TILE):
        rows, scores = block.listed[tile], block.scores[tile]
        score_panel(coarse, rows, centroids.panels[group], scores)
        for i in range(TILE):
            real = min(load(scores, i * GROUP, GROUP), ceiling)
            store(scores, i * GROUP, select(members != labels[rows[i]], real, _NO_SCORE))
        store(block.tops, tile * TILE, row_maxima(load(scores, 0, 64)))


@inline
def _note_rivals(
    group: int, lower: NDArray, count: int, entries: int, contests: int, error: int, block: _Block
) -> tuple[int, int]:
    """Give the listed rows fresh bounds for a group, and an entry where a member may be best."""
    found = 0
    for at in range(0, count, TILE):
        listed, tops = load(block.listed, at, TILE), load(block.tops, at, TILE)
        challenged = np.int64(bits(tops >= gather(block.floor, listed)))
        found = _append(challenged & (1 << min(count - at, TILE)) - 1, at, block.challenged, found)
    for at in range(0, count, TILE):
        scatter(lower, load(block.listed, at, TILE), _reach(load(block.tops, at, TILE) + error))
    for challenge in range(found):
        i = block.challenged[challenge]
        row, rival = lane(load(block.listed, i, 1), 0), block.rivals[np.uint64(entries)]
        floor, before = block.floor[row], block.latest[row]
        block.own[row] = floor + 2 * error if before < 0 else block.own[row]
        block.floor[row] = max(floor, block.tops[i] - 2 * error)
        block.latest[row] = entries
        store(rival, 0, load(block.scores, i * GROUP, GROUP))
        rival[_GROUP_FIELD], rival[_BEFORE_FIELD] = group, before
        block.contested[np.uint64(contests)] = row
        contests += before < 0
        entries += 1
    return entries, contests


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
def _settle(
    profile: NDArray, centroids: Centroids, finalists: NDArray, count: int, exact: NDArray
) -> int:
    """Return the lowest of the finalists that tie for the best float64 correlation."""
    best = -2.0
    for i in range(count):
        exact[i] = exact_dot(profile, centroids.exact[finalists[i]])
        best = max(best, exact[i])
    winner = len(centroids.exact)
    for i in range(count):
        if exact[i] >= best - TIE:
            winner = min(winner, finalists[i])
    return winner
