"""Needleman-Wunsch in a band, for 32 or 64 pairs at once: one pair in each lane of a vector.

Scores are turned into losses, which are never negative:

    2 x score = match x (both lengths) - loss

A match loses nothing, a base in an end gap loses END, and a base in an inner gap at least END.
The query is the shorter read and runs down the rows. Diagonal d holds the cells with
column - row = d, so a path leads from diagonal 0 to the diagonal `excess`, the length difference.

Both reads are padded with a letter that matches anything. A path then crosses every row: it pays
END x |d| to start on diagonal d, and END x |excess - d| to end there, which are its end gaps.
A gap inside the padding costs more than the end gap that it replaces, so no best path has one.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from seqtools import simd
from seqtools.jit import inline, kernel

LANES = simd.REGISTER_BYTES
_ZIPS = LANES.bit_length() - 1

# The fields of a `costs` array, whose type is that of the lanes. OPEN includes a gap's first base.
MISMATCH, END, EXTEND, OPEN, CEILING = range(5)
ROWS_UNCHECKED = 8
_TILE_DIAGONALS = 32
_ROWS_PER_REBASE = 16

# Codes for A, C, G, T and ambiguous, with 0 as padding. `query & target` is 0 for a match, and at
# least LEAST_CLASH for anything else, so in bytes the lesser of it and MISMATCH is the pair's loss.
LEAST_CLASH = 31
QUERY_CODES = np.array([128, 64, 32, 31, 255], np.uint8)
TARGET_CODES = np.array([127, 191, 223, 224, 255], np.uint8)


@intrinsic
def _plus(typing: Any, left: Any, right: Any) -> Any:
    """Add two vectors. Bytes stop at 255; wider lanes have room above CEILING."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if left.dtype.bitwidth > 8:
            return builder.add(*arguments)
        return simd.call_llvm(builder, "uadd.sat", arguments[0].type, *arguments)

    return left(left, right), generate


@intrinsic
def _pair_loss(typing: Any, clash: Any, mismatch: Any) -> Any:
    """Return `mismatch` in the lanes that clash, and 0 in the others."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        codes, losses = arguments
        if clash == mismatch:
            return simd.call_llvm(builder, "umin", codes.type, codes, losses)
        clashes = builder.icmp_unsigned("!=", codes, codes.type(None))
        return builder.select(clashes, losses, losses.type(None))

    return mismatch(clash, mismatch), generate


@inline
def _interleave(source: np.ndarray, target: np.ndarray, at: int) -> None:
    """Zip the halves of a square of bytes. _ZIPS of these transpose it."""
    for row in range(LANES // 2):
        even = simd.convert(simd.load(source, row * LANES, LANES), np.uint16)
        odd = simd.convert(simd.load(source, (row + LANES // 2) * LANES, LANES), np.uint16)
        simd.store(target, at + 2 * row * LANES, simd.reinterpret(even | (odd << 8), np.uint8))


@kernel
def lay_out(
    codes: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    reads: np.ndarray,
    rows: int,
    squares: np.ndarray,
    laid: np.ndarray,
) -> None:
    """Put base i of each lane's read in row i of `laid`, and padding in the rest of `rows`.

    In `codes`, LANES bytes of padding follow each read.
    """
    one, other = squares[: LANES * LANES], squares[LANES * LANES :]
    for row in range(0, rows, LANES):
        for lane in range(LANES):
            bases = simd.load(codes, starts[reads[lane]] + min(row, lengths[reads[lane]]), LANES)
            simd.store(one, lane * LANES, bases)
        for _ in range(_ZIPS - 1):
            _interleave(one, other, 0)
            one, other = other, one
        _interleave(one, laid, row * LANES)


@inline
def _cells(
    query: Any, targets: Any, row: int, first: int, end: int, across: Any, state: Any, prices: Any
) -> Any:
    """Advance diagonals `first` to `end` by one row, by Gotoh's recurrences.

    For each diagonal, `state` holds the least loss so far, then the least loss of going on
    downwards in a gap. `across` is that of going on to the right.
    """
    mismatch, extend, opening = prices
    for diagonal in range(first, end):
        at = 2 * diagonal * LANES
        clash = query & simd.load(targets, (row + diagonal) * LANES, LANES)
        paired = _plus(simd.load(state, at, LANES), _pair_loss(clash, mismatch))
        down = simd.load(state, at + 3 * LANES, LANES)
        from_above = min(paired, down)
        best = min(from_above, across)
        simd.store(state, at, best)
        simd.store(state, at + LANES, min(_plus(down, extend), _plus(best, opening)))
        # To reopen a gap is never cheaper, and leaving that out shortens the loop's serial chain.
        across = min(_plus(across, extend), _plus(from_above, opening))
    return across


@inline
def _least_total(state: Any, diagonal: int, goal: Any, end_loss: int) -> Any:
    """The loss so far on a diagonal, plus the least that the way to the last diagonal costs."""
    way = simd.convert(max(goal - diagonal, (goal - diagonal) * -1), np.int64)
    return simd.convert(simd.load(state, 2 * diagonal * LANES, LANES), np.int64) + way * end_loss


@kernel
def least_losses(
    queries: np.ndarray,
    targets: np.ndarray,
    rows: int,
    excess: np.ndarray,
    margin: int,
    costs: np.ndarray,
    state: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Find each lane's least loss within `margin` diagonals of those from 0 to the largest excess.

    `targets` starts with `margin` rows of padding. A loss below CEILING is exact.
    """
    goal = simd.load(excess, 0, LANES) + margin
    width = simd.largest(goal) + margin + 1
    ceiling = simd.splat(costs[CEILING], LANES)
    prices = _start(width, margin, costs, state)
    carried = np.empty((ROWS_UNCHECKED, LANES), costs.dtype)
    for top in range(0, rows, ROWS_UNCHECKED):
        # A wide band is worked in slanted tiles, which stay in the cache.
        for left in range(0, width + ROWS_UNCHECKED, _TILE_DIAGONALS):
            for step in range(min(ROWS_UNCHECKED, rows - top)):
                first, end = max(left - step, 0), min(left + _TILE_DIAGONALS - step, width)
                query = simd.load(queries, (top + step) * LANES, LANES)
                across = simd.load(carried, step * LANES, LANES) if left else ceiling
                across = _cells(query, targets, top + step, first, end, across, state, prices)
                simd.store(carried, step * LANES, across)
        for at in range(0, 2 * width * LANES, 2 * LANES):
            simd.store(state, at, min(simd.load(state, at, LANES), ceiling))
    least = _least_total(state, 0, goal, costs[END])
    for diagonal in range(1, width):
        least = min(least, _least_total(state, diagonal, goal, costs[END]))
    simd.store(losses, 0, least)


@inline
def _start(width: int, margin: int, costs: np.ndarray, state: np.ndarray) -> Any:
    """Fill in the row above the first, and return the prices that `_cells` takes."""
    ceiling, opening = simd.splat(costs[CEILING], LANES), simd.splat(costs[OPEN], LANES)
    for diagonal in range(width):
        loss = min(abs(diagonal - margin) * np.int64(costs[END]), np.int64(costs[CEILING]))
        best = simd.splat(state.dtype.type(loss), LANES)
        simd.store(state, 2 * diagonal * LANES, best)
        simd.store(state, (2 * diagonal + 1) * LANES, _plus(best, opening))
    simd.store(state, (2 * width + 1) * LANES, ceiling)
    return simd.splat(costs[MISMATCH], LANES), simd.splat(costs[EXTEND], LANES), opening


@inline
def _lower(state: np.ndarray, at: int, amount: Any) -> None:
    simd.store(state, at, simd.load(state, at, LANES) - amount)


@kernel
def rivalled_lanes(
    queries: np.ndarray,
    targets: np.ndarray,
    rows: int,
    excess: np.ndarray,
    margin: int,
    inner_margin: int,
    costs: np.ndarray,
    state: np.ndarray,
    losses: np.ndarray,
) -> np.int64:
    """Return a bit for each lane in which a path outside the inner band may match `losses`.

    This searches the band of `margin` in bytes, four times as fast as `least_losses`. Every value
    is a lower bound: bytes count from the row's least loss and stop at 255. A path is refunded 1
    for leaving the inner band, so one that only ties with a lane's loss shows up as below it.

    An outermost diagonal is dropped once it is over budget in all lanes. No later path can reach it
    for less, since the gap that took it there could as well have been made in this row.
    """
    goal = simd.load(excess, 0, LANES) + margin
    first, end = 0, simd.largest(goal) + margin + 1
    inner_first, inner_end = margin - inner_margin, end - margin + inner_margin
    ceiling = simd.splat(costs[CEILING], LANES)
    prices = _start(end, margin, costs, state)
    for diagonal in range(end):
        if not inner_first <= diagonal < inner_end:
            _lower(state, 2 * diagonal * LANES, 1)
        if not inner_first < diagonal < inner_end:
            _lower(state, (2 * diagonal + 1) * LANES, 1)
    budget = simd.load(losses, 0, LANES)
    for row in range(rows):
        query = simd.load(queries, row * LANES, LANES)
        begun = min(max(first, margin - row - 1), inner_first)
        across = _cells(query, targets, row, begun, inner_end, ceiling, state, prices)
        _cells(query, targets, row, inner_end, end, across - 1, state, prices)
        _lower(state, (2 * inner_first + 1) * LANES, 1)
        if row % _ROWS_PER_REBASE == _ROWS_PER_REBASE - 1:
            floor = ceiling
            for diagonal in range(first, end):
                floor = min(floor, simd.load(state, 2 * diagonal * LANES, LANES))
            for at in range(2 * begun * LANES, 2 * end * LANES, LANES):
                _lower(state, at, floor)
            budget -= simd.convert(floor, np.int64)
            # Diagonals still in the padding have a known loss, which 255 may have cut short.
            base = simd.convert(budget - simd.load(losses, 0, LANES), np.int32)
            for diagonal in range(first, begun):
                loss = min(base + ((margin - diagonal) * costs[END] - 1), 255)
                simd.store(state, 2 * diagonal * LANES, simd.convert(loss, np.uint8))
            while first < inner_first and not _within(state, first, goal, costs, budget):
                first += 1
            while end > inner_end and not _within(state, end - 1, goal, costs, budget):
                end -= 1
            simd.store(state, (2 * end + 1) * LANES, ceiling)
    rivalled = np.uint64(0)
    for diagonal in range(first, end):
        rivalled |= _within(state, diagonal, goal, costs, budget - 1)
    return np.int64(rivalled)


@inline
def _within(state: Any, diagonal: int, goal: Any, costs: np.ndarray, budget: Any) -> Any:
    return simd.bits(_least_total(state, diagonal, goal, costs[END]) <= budget)
