"""Main's enumeration of maximal repetitions, in O(n log n) for any unit length.

A stretch is halved again and again. Each repetition crosses the middle of exactly one piece that
holds it whole, and is found there from four tables of match lengths.
"""

from typing import NamedTuple

import numpy as np

from seqtools import dna, simd
from seqtools.jit import inline, kernel

# A repetition is a row: offsets into the text, and its shortest period.
START, END, PERIOD = range(3)
NO_ROOM = -1

_LANES = 32
_AHEAD, _BEHIND, _AHEAD_FROM_LEFT, _BEHIND_FROM_RIGHT = range(4)


class Repetition(NamedTuple):
    """`sequence[start:end]` is at least two copies of `unit`, and no longer stretch is."""

    start: int
    end: int
    unit: str


def maximal_repetitions(
    sequence: str, *, max_unit: int | None = None, min_length: int = 2
) -> list[Repetition]:
    """Return every exact maximal repetition, in order. Only A, C, G and T can repeat."""
    sequence = sequence.upper()
    text = np.frombuffer(bytearray(sequence.encode("ascii", "replace")), np.uint8)
    longest = len(text) // 2 if max_unit is None else min(max_unit, len(text) // 2)
    # A string has fewer maximal repetitions than letters (Bannai et al. 2017).
    found = np.empty((len(text), 3), np.int64)
    count = enumerate_into(found, 0, text, 0, len(text), max(min_length, 2), match_tables(longest))
    rows = sorted(found[:count].tolist())
    return [Repetition(start, end, sequence[start : start + unit]) for start, end, unit in rows]


def match_tables(max_unit: int) -> np.ndarray:
    """Return working space, whose width sets the longest period."""
    return np.empty((4, max_unit + 1), np.int64)


@kernel
def enumerate_into(
    found: np.ndarray,
    count: int,
    text: np.ndarray,
    start: int,
    end: int,
    min_length: int,
    tables: np.ndarray,
) -> int:
    """Append the repetitions of text[start:end] to found[:count]; return the count, or NO_ROOM.

    Every level of halving costs O(n), and halving stops at `min_length`.
    """
    while start < end:
        stop = start
        while stop < end and dna.CODE[text[stop]] != dna.AMBIGUOUS:
            stop += 1
        size, level = stop - start, 0
        while (size - 1 >> level) + 1 >= min_length:
            for piece in range(1 << level):
                low = start + (size * piece >> level)
                middle = start + (size * (2 * piece + 1) >> level + 1)
                high = start + (size * (piece + 1) >> level)
                if low < middle and high - low >= min_length:
                    bounds = start, low, middle, high, stop
                    count = _crossing(found, count, text, bounds, min_length, tables)
                    if count == NO_ROOM:
                        return NO_ROOM
            level += 1
        start = stop + 1
    return count


@inline
def _short_match(text: np.ndarray, first: int, second: int, step: int) -> int:
    """Return how many of the next 32 letters match, or -1 if the text ends before that."""
    if step < 0:
        first, second = first + 1 - _LANES, second + 1 - _LANES
    if min(first, second) < 0 or max(first, second) + _LANES > len(text):
        return -1
    differ = simd.bits(simd.load(text, first, _LANES) != simd.load(text, second, _LANES))
    if step < 0:
        return simd.leading_zeros(differ) - (64 - _LANES)
    return min(simd.trailing_zeros(differ), _LANES)


@inline
def _match_lengths(
    text: np.ndarray,
    pattern: tuple[int, int],
    subject: tuple[int, int],
    step: int,
    offsets: tuple[int, int],
    tables: np.ndarray,
    own: int,
    result: int,
) -> None:
    """The Z algorithm: how far the pattern matches at each offset of the subject, in linear time.

    Both are (origin, size), read in the direction `step`. Row `own` is the pattern against itself.
    A short match is quicker to measure than to infer from an earlier one.
    """
    known_from = known_to = 0
    for offset in range(offsets[0], offsets[1]):
        most, other = min(pattern[1], subject[1] - offset), subject[0] + step * offset
        length = _short_match(text, pattern[0], other, step)
        if length == _LANES or length < 0:
            inherited = tables[own, offset - known_from] if offset < known_to else 0
            length = max(min(inherited, known_to - offset), 0)
            if offset + length >= known_to:
                while (
                    length < most
                    and text[pattern[0] + step * length] == text[other + step * length]
                ):
                    length += 1
                known_from, known_to = offset, offset + length
        tables[result, offset] = min(length, most)


@inline
def _crossing(
    found: np.ndarray,
    count: int,
    text: np.ndarray,
    bounds: tuple[int, int, int, int, int],
    min_length: int,
    tables: np.ndarray,
) -> int:
    """Append the repetitions that lie within [low, high) and hold both sides of the middle."""
    outer_start, low, middle, high, outer_end = bounds
    longest = min(tables.shape[1] - 1, (high - low) // 2)
    right, left = (middle, high - middle), (middle - 1, middle - low)
    _match_lengths(text, right, right, 1, (1, longest + 1), tables, _AHEAD, _AHEAD)
    _match_lengths(text, left, left, -1, (1, longest + 1), tables, _BEHIND, _BEHIND)
    before, after = middle - longest, middle + longest
    _match_lengths(
        text, right, (before, high - before), 1, (0, longest), tables, _AHEAD, _AHEAD_FROM_LEFT
    )
    _match_lengths(
        text, left, (after - 1, after - low), -1, (0, longest), tables, _BEHIND, _BEHIND_FROM_RIGHT
    )

    first = count
    for period in range(1, longest + 1):
        reach_right = tables[_BEHIND_FROM_RIGHT, longest - period] + tables[_AHEAD, period]
        reach_left = tables[_BEHIND, period] + tables[_AHEAD_FROM_LEFT, longest - period]
        if max(reach_right, reach_left) < max(period, min_length - period):
            continue
        for side in range(2):
            if side == 0:
                start = middle - tables[_BEHIND_FROM_RIGHT, longest - period]
                end = middle + period + tables[_AHEAD, period]
            else:
                start = middle - period - tables[_BEHIND, period]
                end = middle + tables[_AHEAD_FROM_LEFT, longest - period]
            if end - start < max(2 * period, min_length) or start == middle or end == middle:
                continue
            # One that runs on past the piece belongs to a larger piece.
            if (start > outer_start and text[start - 1] == text[start - 1 + period]) or (
                end < outer_end and text[end] == text[end - period]
            ):
                continue
            # The same stretch comes up again with each multiple of its period.
            earlier = count - 1
            while earlier >= first and (
                found[earlier, START] != start or found[earlier, END] != end
            ):
                earlier -= 1
            if earlier < first:
                if count == len(found):
                    return NO_ROOM
                found[count, START], found[count, END], found[count, PERIOD] = start, end, period
                count += 1
    return count
