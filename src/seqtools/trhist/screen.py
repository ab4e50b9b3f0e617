"""The screen: finds the few stretches of a batch that can hold a seed, and loses none.

A seed of period p has at least max(p, 16 - p) bases in a row that equal the base p further on.
With a read as two planes of bits, XOR with itself shifted by p shows them, four periods at a time.
"""

import functools
from typing import Any

import numpy as np

from seqtools import simd
from seqtools.fastx import SEQUENCE, SEQUENCE_END
from seqtools.jit import inline, kernel
from seqtools.trhist.settings import SEED_BASES

# A window is a row: the read, and its stretch as offsets into the text.
READ, START, END = range(3)

_LANES = 4
# A word shifted by up to 10 bits keeps 54: room for 40 starts of a run of 15 matches.
_STRIDE = 40
_LONGEST_RUN = 15
# Periods 1 to 4 divide 6 or 8, so 16 bases of them pass the test for those.
_FIRST_PERIOD = 5
# A group of periods is a row: where its shifted word starts, the bases that a passing stretch may
# have, and for each period its shift and its run less 8.
_BYTE, _REACH, _SHIFT, _LAST_STEP, _ROW = 0, 1, 2, 2 + _LANES, 2 + 2 * _LANES


def windows(text: np.ndarray, spans: np.ndarray, longest: int, max_unit: int) -> np.ndarray:
    """Return disjoint windows, in order, such that each seed lies whole inside one."""
    planes = np.zeros((2, (longest + max_unit) // 32 + 4), np.uint32)
    found = np.empty((len(text) // _STRIDE + len(spans), 3), np.int64)
    groups = _period_groups(max_unit)
    return found[: _screen(text, spans, groups, planes, planes.view(np.uint8), found)]


@functools.cache
def _period_groups(max_unit: int) -> np.ndarray:
    last = max(max_unit, 8)
    groups = []
    for first in range(_FIRST_PERIOD, last + 1, _LANES):
        periods = np.minimum(first + np.arange(_LANES), last)
        runs = np.minimum(np.maximum(periods, SEED_BASES - periods), _LONGEST_RUN)
        groups.append([first // 8, max(periods + runs), *(periods - first // 8 * 8), *(runs - 8)])
    return np.array(groups, np.uint64)


@inline
def pack(text: np.ndarray, start: int, end: int, planes: np.ndarray) -> None:
    """Bits 1 and 2 of a letter tell A, C, G and T apart; any other letter passes as one of them."""
    for word in range((end - start + 31) >> 5):
        letters = simd.load(text, start + 32 * word, 32)
        planes[0, word] = simd.bits((letters & 2) == 2)
        planes[1, word] = simd.bits((letters & 4) == 4)


@inline
def word_at(plane_bytes: np.ndarray, plane: int, byte: int) -> int:
    eight = simd.load(plane_bytes, plane * plane_bytes.shape[1] + byte, 8)
    return simd.total(simd.reinterpret(eight, np.uint64))


@inline
def _run_starts(
    plane_bytes: np.ndarray, byte: int, groups: np.ndarray, first: int, last: int
) -> Any:
    """Return, in a lane for each period of some groups, a bit where a run of matches starts."""
    low = simd.splat(word_at(plane_bytes, 0, byte), _LANES)
    high = simd.splat(word_at(plane_bytes, 1, byte), _LANES)
    broken = simd.splat(~np.uint64(0), _LANES)
    for group in range(first, last):
        row = group * _ROW
        later = byte + np.int64(groups[group, _BYTE])
        shift = simd.load(groups, row + _SHIFT, _LANES)
        differ = (simd.splat(word_at(plane_bytes, 0, later), _LANES) >> shift) ^ low
        differ |= (simd.splat(word_at(plane_bytes, 1, later), _LANES) >> shift) ^ high
        differ |= differ >> 1
        differ |= differ >> 2
        differ |= differ >> 4
        broken &= differ | (differ >> simd.load(groups, row + _LAST_STEP, _LANES))
    return (broken ^ ~np.uint64(0)) & ((1 << _STRIDE) - 1)


@kernel
def _screen(
    text: np.ndarray,
    spans: np.ndarray,
    groups: np.ndarray,
    planes: np.ndarray,
    plane_bytes: np.ndarray,
    found: np.ndarray,
) -> int:
    """A window runs from the first start of a run of matches to past the last one's period.

    There is at most one for each stride of a read. Stale bits past a read's end can only add some.
    """
    count = 0
    for read in range(len(spans)):
        start, end = spans[read, SEQUENCE], spans[read, SEQUENCE_END]
        pack(text, start, end, planes)
        opened = count
        for stride in range((end - start - SEED_BASES) // _STRIDE + 1):
            at, byte = start + _STRIDE * stride, _STRIDE // 8 * stride
            if not simd.bits(_run_starts(plane_bytes, byte, groups, 0, len(groups)) != 0):
                continue
            first, last = _stretch(plane_bytes, byte, groups)
            if at + first <= end - SEED_BASES:
                if count == opened or found[count - 1, END] <= at + first:
                    found[count, READ], found[count, START], found[count, END] = read, at + first, 0
                    count += 1
                found[count - 1, END] = max(found[count - 1, END], min(at + last, end))
    return count


@inline
def _stretch(plane_bytes: np.ndarray, byte: int, groups: np.ndarray) -> tuple[int, int]:
    first, last = _STRIDE, 0
    for group in range(len(groups)):
        starts = _run_starts(plane_bytes, byte, groups, group, group + 1)
        highest = 63 - simd.leading_zeros(simd.largest(starts))
        first = min(first, simd.count_ones(simd.smallest(starts ^ (starts - 1))) - 1)
        last = max(last, (highest + np.int64(groups[group, _REACH])) * (highest >= 0))
    return first, last
