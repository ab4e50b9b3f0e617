"""Exact distances of listed pairs of sequences.

One integer orders alignments by loss, then differences, then columns, with no traceback:

    packed = (loss x DIFFERENCE_RADIX + differences) x SPARE_RADIX + spare
    spare  = both lengths - 2 x columns + differences

No step of a path lowers a field, so a path whose field overflows only looks worse than it is.
"""

import math
import os
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from seqtools import dna
from seqtools.esprit import lanes
from seqtools.esprit.bands import fill_distances
from seqtools.esprit.lanes import LANES
from seqtools.esprit.settings import MAX_LENGTH, Scoring
from seqtools.parallel import Workers

_W0 = int(os.environ.get("W0", 0))
_BASES_PER_CALL = 1 << 21
_LEAST_PAIRS_PER_CALL = 8 * LANES


class Aligner:
    """Measures pairs of `sequences`, given by their indices."""

    def __init__(self, sequences: Sequence[bytes], scoring: Scoring, workers: Workers) -> None:
        self.workers = workers
        self.lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
        self.starts = np.cumsum(self.lengths + LANES) - self.lengths - LANES
        self.least_columns = scoring.least_columns(self.lengths)
        self.letters = np.frombuffer(bytes(LANES).join([*sequences, b""]), np.uint8)
        tables = np.array([lanes.QUERY_CODES[dna.CODE], lanes.TARGET_CODES[dna.CODE]])
        tables[:, 0] = 0
        codes = (np.frombuffer(self.letters.tobytes().translate(t), np.uint8) for t in tables)
        self._reads = (*codes, self.starts, self.lengths, self.least_columns)
        # Sorted sequences lie next to their like, which keeps tiles and batches uniform.
        self.by_likeness = np.array(sorted(range(len(sequences)), key=sequences.__getitem__))
        self.usual_length = int(self.lengths.mean())
        self._first_margin = 1 + self.usual_length // 128
        losses = _losses(scoring)
        self._packings = _packings(losses, scoring.gaps == "each")
        fits_bytes = losses[lanes.MISMATCH] <= lanes.LEAST_CLASH and losses[lanes.OPEN] < 128
        self._byte_costs = np.array([*losses, 255] if fits_bytes else [], np.uint8)
        self._end_loss = losses[lanes.END]

    def measure(self, first: np.ndarray, second: np.ndarray, limit: float) -> np.ndarray:
        """Return each pair's distance, or infinity if it has none or one above `limit`."""
        most = _BASES_PER_CALL // (self.usual_length * (1 + self.usual_length // 256))
        size = max(min(most, len(first) // (4 * self.workers.threads)), _LEAST_PAIRS_PER_CALL)
        if len(first) <= (most if self.workers.threads == 1 else 2 * size):
            return self._measure(first, second, limit)
        parts = self.workers.map(
            lambda at: self._measure(first[at : at + size], second[at : at + size], limit),
            range(0, len(first), size),
        )
        return np.concatenate(list(parts))

    def _measure(self, first: np.ndarray, second: np.ndarray, limit: float) -> np.ndarray:
        distances = np.full(len(first), np.nan)
        bands = self._first_margin, self._end_loss, self._byte_costs
        for packing in self._packings:
            if not fill_distances(
                self._reads, (first, second), float(limit), packing, bands, distances
            ):
                break
        return distances


def _losses(scoring: Scoring) -> list[int]:
    """MISMATCH, END, EXTEND and OPEN, as small as their ratios allow."""
    match, mismatch, gap_open, gap_extend = scoring.hundredths
    losses = [2 * (match - mismatch), match, match + 2 * gap_extend, match + 2 * gap_open]
    return [loss // math.gcd(*losses) for loss in losses]


def _packings(losses: list[int], each: bool) -> list[tuple[np.ndarray, tuple[int, int]]]:
    """Costs and radices for 32-bit lanes, if the scores allow them, and for 64-bit lanes.

    The 32-bit radices hold the fields of any path whose loss is below the ceiling. The 64-bit ones
    hold those of any path at all.
    """
    mismatch, end, extend, opening = losses

    def radices(loss: int) -> tuple[int, int]:
        return loss // min(mismatch, extend if each else opening) + 1, loss // end + 1

    def pack(radices: tuple[int, int], ceiling: int, dtype: type) -> tuple[np.ndarray, tuple]:
        differences = [1, 0, each, 1, 0]
        spare = [1, 1, not each, 0, 0]
        packed = (np.array([*losses, ceiling]) * radices[0] + differences) * radices[1] + spare
        return packed.astype(dtype), radices

    wide = pack((2 * MAX_LENGTH + 1,) * 2, 2 * mismatch * MAX_LENGTH, np.int64)
    ceiling = bisect_right(range(1 << 30), 3 << 30, key=lambda x: x * math.prod(radices(x))) - 1
    # Between two checks, values must not climb from the ceiling past 32 bits.
    if 3 * (lanes.ROWS_UNCHECKED + 8) * max(mismatch, opening) > ceiling:
        return [wide]
    return [pack(radices(ceiling), ceiling, np.uint32), wide]
