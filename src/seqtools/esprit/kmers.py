"""A lower bound on distances from shared k-mers, for one read against 256 at a time.

Take an alignment with c columns and d x c differences. A mismatch spoils at most k of a read's
k-mers, a gap k - 1 and one more for each of the read's bases in it, and an end gap one for each
base. That leaves at least c (1 - k d) - (k - 1) k-mers that the other read has too. A pair with a
distance has c >= least_columns, so

    d >= (1 - (shared + k - 1) / least_columns) / k

whatever the scores and the gap rule. Hash collisions only raise `shared`, which is safe.
"""

import math
from collections.abc import Iterator

import numpy as np

from seqtools import dna, simd
from seqtools.esprit.aligner import Aligner
from seqtools.jit import inline, kernel

TILE = 256

# A row of the table says which reads of a tile have a k-mer, in 4 bits each: read i in the low half
# of byte i, read 128 + i in the high half. Fifteen rows can be added before the halves are parted.
_ROW_BYTES = TILE // 2
_RUN = 15
_EMPTY_ROW = 0
_FLOATS = 32
_LONGEST_K = 24
_GROUPS_PER_CALL = 8192
_KMERS_PER_CALL = 1 << 22


def _word_length(level: float, length: int) -> int:
    """Long words tell close pairs apart, and short ones far pairs, until chance shares them."""
    above_chance = round(2.2 + math.log(length, 4))
    return min(max(round(0.2 / max(level, 1e-3)), above_chance), _LONGEST_K, 1 + length // 4)


def plausible_pairs(
    aligner: Aligner,
    members: np.ndarray,
    ends: np.ndarray,
    shares: np.ndarray,
    level: float,
    queries: slice = slice(None),
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the pairs of groups, earlier with later, whose mean distance may be within `level`.

    Group g is `members[ends[g - 1] : ends[g]]`, and its members' `shares` add up to 1. The earlier
    group is one of `queries`.
    """
    k = _word_length(level, aligner.usual_length)
    row_bits = min(16, (12 * aligner.usual_length).bit_length())
    reads = aligner.starts[members], aligner.lengths[members]
    rows, row_starts = _hash_kmers(aligner.letters, *reads, k, row_bits)
    reciprocals = (1 / aligner.least_columns[members]).astype(np.float32)
    starts = np.concatenate([[0], ends])
    group_of = np.repeat(np.arange(len(ends)), np.diff(starts))
    chosen = np.arange(len(ends))[queries]
    kmers_before = np.cumsum(np.diff(row_starts[starts])[chosen])
    index = rows, row_starts, reciprocals, shares.astype(np.float32), starts, group_of

    def jobs() -> Iterator[tuple[int, np.ndarray]]:
        for tile in range(0, len(members), TILE):
            at, end = 0, np.searchsorted(chosen, group_of[min(tile + TILE, len(members)) - 1])
            while at < end:
                fits = np.searchsorted(kmers_before, kmers_before[at] + _KMERS_PER_CALL)
                stop = min(end, fits, at + _GROUPS_PER_CALL)
                yield tile, chosen[at:stop]
                at = stop

    def scan(job: tuple[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        found = np.empty((len(job[1]) * TILE, 2), np.int32)
        count = _scan(index, *job, k, row_bits, float(level), found)
        return found[:count, 0].astype(np.int64), found[:count, 1].astype(np.int64)

    # A group that spans tiles may be found from each, and is then the latest that its query met.
    latest = np.full(len(ends), -1)
    for first, second in aligner.workers.map(scan, jobs()):
        if len(ends) < len(members):
            is_new = latest[first] != second
            np.maximum.at(latest, first, second)
            first, second = first[is_new], second[is_new]
        yield first, second


@kernel
def _hash_kmers(
    letters: np.ndarray, starts: np.ndarray, lengths: np.ndarray, k: int, row_bits: int
) -> tuple[np.ndarray, np.ndarray]:
    """List each read's k-mers as table rows, filled up with the empty row to whole runs.

    A k-mer with an ambiguous base is never shared, so it is left out.
    """
    room = 0
    for length in lengths:
        room += length + _RUN
    rows, row_starts = np.zeros(room, np.uint16), np.zeros(len(starts) + 1, np.int64)
    at = 0
    for read in range(len(starts)):
        word = plain = 0
        for place in range(starts[read], starts[read] + lengths[read]):
            code = dna.CODE[letters[place]]
            word = (word << 2 | code & 3) & ((1 << 2 * k) - 1)
            plain = 0 if code == dna.AMBIGUOUS else plain + 1
            if plain >= k:
                hashed = (word * 0x61C8864680B583EB >> 64 - row_bits) & ((1 << row_bits) - 1)
                rows[at] = max(word if 2 * k <= row_bits else hashed, _EMPTY_ROW + 1)
                at += 1
        at += -at % _RUN
        row_starts[read + 1] = at
    return rows, row_starts


@inline
def _count_shared(
    table: np.ndarray, rows: np.ndarray, at: int, end: int, needed: float, shared: np.ndarray
) -> bool:
    """Count the rows that each read of the tile has, unless none of them can reach `needed`."""
    for part in range(TILE // _FLOATS):
        simd.store(shared, part * _FLOATS, simd.splat(np.float32(0), _FLOATS))
    while at < end:
        low = high = simd.splat(np.uint8(0), _ROW_BYTES)
        stop = min(at + 255, end)
        while at < stop:
            halves = simd.splat(np.uint8(0), _ROW_BYTES)
            for step in range(_RUN):
                row = np.int64(rows[np.uint64(at + step)])
                halves += simd.load(table, row * _ROW_BYTES, _ROW_BYTES)
            low += halves & 15
            high += halves >> 4
            at += _RUN
            if end - at < needed and simd.largest(max(low, high)) + end - at < needed:
                return False
        needed -= simd.largest(max(low, high))
        for place, counts in (0, low), (_ROW_BYTES, high):
            more = simd.convert(counts, np.float32)
            simd.store(shared, place, simd.load(shared, place, _ROW_BYTES) + more)
    return True


@kernel
def _scan(
    index: tuple,
    tile: int,
    queries: np.ndarray,
    k: int,
    row_bits: int,
    level: float,
    found: np.ndarray,
) -> int:
    """Write to `found` each query group with each later group of the tile that it may be close to.

    A group that spans tiles is judged in parts: if its mean bound is within the level, then so is
    that of one part.
    """
    rows, row_starts, reciprocals, shares, starts, group_of = index
    size = min(TILE, len(group_of) - tile)
    table = np.zeros(_ROW_BYTES << row_bits, np.uint8)
    theirs = np.zeros(TILE, np.float32)
    for lane in range(size):
        theirs[lane] = reciprocals[tile + lane]
        for at in range(row_starts[tile + lane], row_starts[tile + lane + 1]):
            if rows[at] != _EMPTY_ROW:
                table[rows[at] * _ROW_BYTES + lane % _ROW_BYTES] |= 1 << 4 * (lane // _ROW_BYTES)

    shared, bounds = np.empty(TILE, np.float32), np.empty(TILE, np.float32)
    zero, one = simd.splat(np.float32(0), _FLOATS), simd.splat(np.float32(1), _FLOATS)
    fewest_columns = 1 / simd.largest(simd.load(theirs, 0, TILE))
    count = 0
    for group in queries:
        first, end = starts[group], starts[group + 1]
        # Bounds are kept times k. The allowance covers the rounding of their float32 sum.
        most = k * level + 1e-6 + 2e-7 * (end - first)
        # A lone read is given up early; the reads of a group can make up for each other.
        needed = (
            min(fewest_columns, 1 / reciprocals[first]) * (1 - most) - k if end == first + 1 else 0
        )
        for at in range(0, TILE, _FLOATS):
            simd.store(bounds, at, zero)
        is_counted = False
        for read in range(first, end):
            is_counted = _count_shared(
                table, rows, row_starts[read], row_starts[read + 1], needed, shared
            )
            for at in range(0, TILE * is_counted, _FLOATS):
                scale = max(simd.load(theirs, at, _FLOATS), reciprocals[read])
                bound = max(one - (simd.load(shared, at, _FLOATS) + (k - 1)) * scale, zero)
                simd.store(bounds, at, simd.load(bounds, at, _FLOATS) + bound * shares[read])
        if not is_counted:
            continue

        least = one + one
        for at in range(0, TILE, _FLOATS):
            least = min(least, simd.load(bounds, at, _FLOATS))
        if simd.smallest(least) > most:
            continue
        room = 0.0
        for lane in range(max(0, end - tile), size):
            room += shares[tile + lane] * (most - bounds[lane])
            other = group_of[tile + lane]
            if lane == size - 1 or group_of[tile + lane + 1] != other:
                found[count, 0], found[count, 1] = group, other
                count += room >= 0
                room = 0.0
    return count
