"""Correlations in 16-bit integers, at twice the speed of float32 and with a proved error.

A coarse vector is a unit vector times SCALE, rounded, and stored as int32 pairs of columns. A
score is the dot product of two coarse vectors, and is computed without any further rounding. A
panel holds GROUP centroids interleaved, so that one register takes the same DEPTH pairs of each:

    panel[step, member, i] = coarse_centroid[member][step x DEPTH + i]
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqtools.jit import inline
from seqtools.kmeans.vectors import pair_products, prefetch, repeated, row_totals, run_totals
from seqtools.simd import REGISTER_BYTES, convert, load, reinterpret, splat, store

# Low enough that a squared distance fits 32 bits. Not round, so that values such as 1/2 do not
# fall half way between two integers, where the last bit of a float would decide.
SCALE = 32_000.3183
GROUP = 8
DEPTH = REGISTER_BYTES // (4 * GROUP)
_LANES = GROUP * DEPTH
# Rows are scored eight at a time.
TILE = 8
# Vectors are padded with zeros to a multiple of this many columns.
PADDING = 16

# Added to a float, this rounds it to a whole number, which the sum then holds in its low bits.
ROUNDER = 1.5 * 2**52


def padded(count: int, multiple: int = PADDING) -> int:
    return -(-count // multiple) * multiple


def score_error(columns: int) -> int:
    """Return the most by which a score differs from SCALE² times the true correlation.

    Rounding adds to each vector an error of length at most e = sqrt(columns) / 2, so by
    Cauchy-Schwarz the product is off by at most 2 e SCALE + e². The last term, a correlation of
    1e-5, covers all floating-point rounding in the bounds that are made from scores.
    """
    return math.ceil(math.sqrt(columns) * SCALE + columns / 4 + 1e-5 * SCALE**2)


def panel_steps(columns: int) -> int:
    return -(-columns // (2 * DEPTH))


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


@inline
def coarsen(part: Any, out: NDArray, column: int) -> None:
    """Round eight float64 values of a unit vector into `out`, from `column` on."""
    whole = reinterpret(part * SCALE + ROUNDER, np.int64)
    store(out, column >> 1, reinterpret(convert(whole, np.int16), np.int32))


@inline
def score_panel(coarse: NDArray, rows: NDArray, panel: NDArray, tile: NDArray) -> None:
    """Set `tile[i, member]` to the score of row `rows[i]` with that member of the panel."""
    x0, x1, x2, x3 = coarse[rows[0]], coarse[rows[1]], coarse[rows[2]], coarse[rows[3]]
    x4, x5, x6, x7 = coarse[rows[4]], coarse[rows[5]], coarse[rows[6]], coarse[rows[7]]
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(np.int32(0), _LANES)
    for at in range(0, len(panel) * DEPTH, DEPTH):
        members = load(panel, at * GROUP, _LANES)
        s0 += pair_products(members, repeated(load(x0, at, DEPTH), GROUP))
        s1 += pair_products(members, repeated(load(x1, at, DEPTH), GROUP))
        s2 += pair_products(members, repeated(load(x2, at, DEPTH), GROUP))
        s3 += pair_products(members, repeated(load(x3, at, DEPTH), GROUP))
        s4 += pair_products(members, repeated(load(x4, at, DEPTH), GROUP))
        s5 += pair_products(members, repeated(load(x5, at, DEPTH), GROUP))
        s6 += pair_products(members, repeated(load(x6, at, DEPTH), GROUP))
        s7 += pair_products(members, repeated(load(x7, at, DEPTH), GROUP))
    for i, scores in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
        store(tile, i * GROUP, run_totals(scores, DEPTH))


@inline
def score_own(
    coarse: NDArray,
    rows: NDArray,
    upcoming: NDArray,
    centroids: NDArray,
    labels: NDArray,
    tile: NDArray,
) -> Any:
    """Return the scores of TILE rows, each with its own centroid, and fetch `upcoming` rows."""
    for i in range(TILE):
        row, centroid = coarse[rows[i]], centroids[labels[rows[i]]]
        later = np.int64(upcoming[i]) * len(row)
        sums = splat(np.int32(0), 8)
        for pair in range(0, len(row), 8):
            prefetch(coarse, later + pair)
            sums += pair_products(load(row, pair, 8), load(centroid, pair, 8))
        store(tile, 8 * i, sums)
    return row_totals(load(tile, 0, 64))
