"""The assignment step: each row takes its best centroid, and most are never looked at.

Three filters, each of which passes on whatever it cannot prove:

1. Bounds. A row keeps an upper bound on its reach to its own centroid and, for each group of
   centroids, a lower bound on its reach to the others in that group. A group whose lower bound
   is above the upper bound is skipped.
2. Scores. The other groups are scored in 16 bits. A centroid is out if its score is more than
   twice the score's error below the best.
3. Float64 settles between those that are left, if there are several.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqtools.jit import inline, kernel
from seqtools.kmeans.bounds import (
    BLOCK,
    Bounds,
    append_bits,
    find_turns,
    list_rows,
    loosen,
    one_reach,
    reach,
)
from seqtools.kmeans.centroids import Centroids
from seqtools.kmeans.coarse import GROUP, TILE, score_error, score_own, score_panel
from seqtools.kmeans.profiles import Profiles, exact_dot, exact_profile
from seqtools.kmeans.tasks import run_in_pieces
from seqtools.kmeans.vectors import gather, lane, row_maxima, scatter
from seqtools.parallel import Workers
from seqtools.simd import bits, count_ones, load, select, splat, store, trailing_zeros

# Correlations this close are a tie, which goes to the lower index. Rounding must not decide it.
TIE = 1e-12

# Below any score, by more than any error.
_NO_SCORE = -(2**30) - 2**29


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
    cost = BLOCK * (1 + groups / 8) + expected * (1 + profiles.columns / 50) / blocks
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


@kernel
def _new_block(groups: int) -> _Block:
    tiles = BLOCK // TILE + 2
    return _Block(
        np.zeros((tiles, TILE), np.uint32),
        np.empty((tiles, TILE, GROUP), np.int32),
        np.empty(BLOCK, np.int32),
        np.empty(BLOCK + TILE, np.uint32),
        np.empty(BLOCK, np.int16),
        np.empty(BLOCK, np.int32),
        np.empty(BLOCK, np.int32),
        np.full(BLOCK, -1, np.int32),
        np.empty((BLOCK * groups, GROUP + 2), np.int32),
        np.empty(BLOCK + TILE, np.uint32),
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
    find_turns(centroids, prune, turns, group_turns)
    block = _new_block(groups)
    finalists, exact = np.zeros(k, np.int32), np.zeros(k)
    profile = np.zeros(centroids.exact.shape[1])
    computed, moved = 0, first * BLOCK
    for number in range(first, last):
        start = number * BLOCK
        coarse, labels = profiles.coarse[start:], bounds.labels[start : start + BLOCK]
        upper, lower = bounds.upper[number], bounds.lower[number]
        loosen(labels, upper, lower, turns, group_turns, block.lowest)
        count = list_rows(block.lowest, upper, block.listed)
        if count == 0:
            continue
        _tighten(coarse, centroids, labels, upper, count, error, block)
        computed += count
        entries = contests = 0
        for group in range(groups):
            count = list_rows(lower[group], upper, block.listed)
            computed += count * count_ones(bits(load(centroids.members[group], 0, GROUP) >= 0))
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
                lower[group, row] = min(lower[group, row], one_reach(block.own[row] + error))
                upper[row] = one_reach(lowest - error) + 1
                move = bounds.moves[moved]
                move[0], move[1], move[2] = start + row, labels[row], winner
                labels[row] = winner
                moved += 1
    return first * BLOCK, moved, computed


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
        scatter(upper, listed, reach(scores - error) + 1)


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
        found = append_bits(
            challenged & (1 << min(count - at, TILE)) - 1, at, block.challenged, found
        )
    for at in range(0, count, TILE):
        scatter(lower, load(block.listed, at, TILE), reach(load(block.tops, at, TILE) + error))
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
