"""Exact distances of listed pairs of sequences.

One integer orders alignments by loss, then differences, then columns, with no traceback:

    packed = (loss x DIFFERENCE_RADIX + differences) x SPARE_RADIX + spare
    spare  = both lengths - 2 x columns + differences

No step of a path lowers a field, so a path whose field overflows only looks worse than it is.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from seqtools import dna
from seqtools.esprit import lanes
from seqtools.esprit.bands import by_excess, fill_distances
from seqtools.esprit.lanes import END, EXTEND, LANES, MISMATCH, OPEN
from seqtools.esprit.nearness import zero_below
from seqtools.esprit.settings import MAX_LENGTH, Scoring
from seqtools.parallel import Workers

# The costs of steps, in the type of the lanes, and the two radices.
Packing = tuple[np.ndarray, tuple[int, int]]

_CELLS_PER_CALL = 1 << 29
_LEAST_CELLS_PER_CALL = 1 << 24
_CEILING_32_BITS = 3 << 30


class Aligner:
    """Measures pairs of `sequences`, given by their indices."""

    def __init__(self, sequences: Sequence[bytes], scoring: Scoring, workers: Workers) -> None:
        self.workers = workers
        self.lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
        self.usual_length = int(self.lengths.mean())
        self.least_columns = scoring.least_columns(self.lengths)
        # Sorted sequences lie next to their like, which keeps tiles and batches uniform.
        self.by_likeness = np.array(sorted(range(len(sequences)), key=sequences.__getitem__))

        padded = bytes(LANES).join([*sequences, b""])
        self.letters = np.frombuffer(padded, np.uint8)
        self.starts = np.cumsum(self.lengths + LANES) - self.lengths - LANES
        tables = np.array([lanes.QUERY_CODES[dna.CODE], lanes.TARGET_CODES[dna.CODE]])
        tables[:, 0] = 0
        codes = (np.frombuffer(padded.translate(table), np.uint8) for table in tables)
        self._reads = (*codes, self.starts, self.lengths, self.least_columns)

        losses, each = _losses(scoring), scoring.gaps == "each"
        difference_loss = min(losses[MISMATCH], losses[EXTEND if each else OPEN])
        self._losses = np.array(losses), difference_loss
        self._packings = _packings(losses, difference_loss, each)
        fits_bytes = losses[MISMATCH] <= lanes.LEAST_CLASH and losses[OPEN] < 128
        byte_costs = np.array([*losses, 255] if fits_bytes else [], np.uint8)
        self._bands = 1 + self.usual_length // 128, losses[END], byte_costs

    def measure(
        self, first: np.ndarray, second: np.ndarray, limit: float, floors: np.ndarray | None = None
    ) -> np.ndarray:
        """Return each pair's distance, or infinity if it has none or one above `limit`.

        A distance below the pair's place in `floors` may be returned as 0.
        """
        distances = np.full(len(first), np.nan)

        def wave_through(floors: np.ndarray, part: slice) -> None:
            pairs = first[part], second[part]
            zero_below(self._reads, pairs, floors[part], *self._losses, distances[part])

        def fill(packing: Packing, pending: np.ndarray, part: slice) -> int:
            job = pending[part], float(limit), packing, self._bands, distances
            return fill_distances(self._reads, (first, second), *job)

        if floors is not None:
            self._in_parts(partial(wave_through, floors), len(first))
        for packing in self._packings:
            # Sorted before it is cut, or each part would pay for the widest band.
            pending = by_excess(self.lengths, first, second, distances)
            if not any(self._in_parts(partial(fill, packing, pending), len(pending))):
                break
        return distances

    def _in_parts(self, work: Callable[[slice], Any], pairs: int) -> list[Any]:
        cells = max(self.usual_length, 128) ** 2
        size = max(pairs // (4 * self.workers.threads), _LEAST_CELLS_PER_CALL // cells)
        size = size if self.workers.threads > 1 else pairs
        size = LANES * (1 + min(size, _CELLS_PER_CALL // cells) // LANES)
        parts = [slice(start, start + size) for start in range(0, pairs, size)]
        return list((self.workers.map if len(parts) > 1 else map)(work, parts))


def _losses(scoring: Scoring) -> list[int]:
    """MISMATCH, END, EXTEND and OPEN, as small as their ratios allow."""
    match, mismatch, gap_open, gap_extend = scoring.hundredths
    losses = [2 * (match - mismatch), match, match + 2 * gap_extend, match + 2 * gap_open]
    return [loss // math.gcd(*losses) for loss in losses]


def _packings(losses: list[int], difference_loss: int, each: bool) -> list[Packing]:
    """Pack for 32-bit lanes, if the scores allow them, and for 64-bit lanes.

    The 32-bit radices hold the fields of any path whose loss is below the ceiling. The 64-bit ones
    hold those of any path at all.
    """

    def radices(loss: int) -> tuple[int, int]:
        return loss // difference_loss + 1, loss // losses[END] + 1

    def pack(radices: tuple[int, int], ceiling: int, dtype: type) -> Packing:
        differences = [1, 0, each, 1, 0]
        spare = [1, 1, not each, 0, 0]
        packed = (np.array([*losses, ceiling]) * radices[0] + differences) * radices[1] + spare
        return packed.astype(dtype), radices

    wide = pack(
        (2 * MAX_LENGTH + 1, 2 * MAX_LENGTH + 1), 2 * losses[MISMATCH] * MAX_LENGTH, np.int64
    )
    ceiling = (
        bisect_right(range(1 << 30), _CEILING_32_BITS, key=lambda x: x * math.prod(radices(x))) - 1
    )
    # Between two checks, values must not climb from the ceiling past 32 bits.
    if 3 * (lanes.ROWS_UNCHECKED + 8) * max(losses) > ceiling:
        return [wide]
    return [pack(radices(ceiling), ceiling, np.uint32), wide]
