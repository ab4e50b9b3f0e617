"""Exact distances of listed pairs: align in a narrow band, prove that it held the best, or widen.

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
from seqtools.esprit.lanes import LANES
from seqtools.esprit.settings import MAX_LENGTH, Scoring
from seqtools.jit import inline, kernel
from seqtools.parallel import Workers

_W0 = int(os.environ.get("W0", 0))
_BASES_PER_CALL = 1 << 21
_LEAST_PAIRS_PER_CALL = 8 * LANES
_EXCESS_CLASSES = 64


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
        self._first_margin = _W0 or 2 + self.usual_length // 128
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
        for costs, radices in self._packings:
            bands = self._first_margin, self._end_loss, self._byte_costs
            if not _fill(
                self._reads, first, second, float(limit), costs, radices, bands, distances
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


@inline
def _verdict(
    packed: int, query: int, target: int, reads: tuple, radices: tuple, end_loss: int, limit: float
) -> tuple[float, int, int]:
    """Return the distance and loss of a band's best path, and the margin that would confirm it.

    A path beyond a margin of w leaves over w bases of the query unpaired, and `excess` more of the
    target. So it loses over END x (excess + 2 w), which rules it out if that reaches this loss.
    It also pairs fewer than `length - w` bases, whereas a pair within the limit pairs at least
    `least_columns x (1 - limit)`: so a far verdict needs no wider margin than their difference.
    """
    lengths, least_columns = reads[3], reads[4][query]
    fields, spare = divmod(packed, radices[1])
    loss, differences = divmod(fields, radices[0])
    columns = (lengths[query] + lengths[target] + differences - spare) // 2
    margin = min((loss // end_loss - lengths[target] + lengths[query]) // 2, lengths[query])
    if columns >= least_columns and differences / columns <= limit:
        return differences / columns, loss, margin
    return np.inf, loss, min(margin, lengths[query] - int(least_columns * max(0.0, 1 - limit)))


@kernel
def _by_excess(
    lengths: np.ndarray, first: np.ndarray, second: np.ndarray, distances: np.ndarray
) -> tuple[np.ndarray, int]:
    """List the pairs that are still NaN, with like length differences, and so like bands, together.

    Also returns the greatest length among them.
    """
    places = np.zeros(_EXCESS_CLASSES + 1, np.int64)
    classes = np.empty(len(first), np.int64)
    longest = 0
    for pair in range(len(first)):
        if np.isnan(distances[pair]):
            one, other = lengths[first[pair]], lengths[second[pair]]
            longest = max(longest, one, other)
            classes[pair] = min(int(2 * math.sqrt(abs(one - other))), _EXCESS_CLASSES - 1)
            places[classes[pair] + 1] += 1
    for kind in range(_EXCESS_CLASSES):
        places[kind + 1] += places[kind]
    pending = np.empty(places[_EXCESS_CLASSES], np.int64)
    for pair in range(len(first)):
        if np.isnan(distances[pair]):
            pending[places[classes[pair]]] = pair
            places[classes[pair]] += 1
    return pending, longest


@kernel
def _fill(
    reads: tuple,
    first: np.ndarray,
    second: np.ndarray,
    limit: float,
    costs: np.ndarray,
    radices: tuple[int, int],
    bands: tuple[int, int, np.ndarray],
    distances: np.ndarray,
) -> int:
    """Replace each NaN in `distances`. Return how many stay, as they overflow these lanes.

    A verdict stands once its margin is covered: by the band itself, or by a search that finds no
    rival outside it. The other pairs go round again in a band four times as wide.
    """
    query_codes, target_codes, starts, lengths, _ = reads
    band, end_loss, byte_costs = bands
    pending, longest = _by_excess(lengths, first, second, distances)
    waiting, overflows = len(pending), 0

    # Targets start at row `longest`, below padding for the widest margin.
    size = (4 * longest + 2 * LANES) * LANES
    queries, targets = np.empty(size, np.uint8), np.zeros(size, np.uint8)
    wide_queries, wide_targets = np.empty(size, costs.dtype), np.empty(size, costs.dtype)
    state, byte_state = np.empty(2 * size, costs.dtype), np.empty(2 * size, np.uint8)
    squares = np.empty(2 * LANES * LANES, np.uint8)
    members = np.empty((2, LANES), np.int64)
    losses, margins = np.empty(LANES, np.int64), np.empty(LANES, np.int64)
    excess = np.empty(LANES, np.int32)
    needed = np.empty(len(first), np.int64)
    needed[:] = longest
    laid_rows = 0

    while waiting:
        count, waiting = waiting, 0
        for batch in range(0, count, LANES):
            used = min(LANES, count - batch)
            rows = columns = margin = most_excess = 0
            for lane in range(LANES):
                pair = pending[batch + min(lane, used - 1)]
                query, target = first[pair], second[pair]
                if lengths[query] > lengths[target]:
                    query, target = target, query
                members[0, lane], members[1, lane] = query, target
                excess[lane] = lengths[target] - lengths[query]
                rows, columns = max(rows, lengths[query]), max(columns, lengths[target])
                most_excess = max(most_excess, excess[lane])
                margin = max(margin, min(band, needed[pair]))
            laid_rows = max(laid_rows, columns)
            lanes.lay_out(query_codes, starts, lengths, members[0], rows, squares, queries)
            below_padding = targets[longest * LANES :]
            lanes.lay_out(
                target_codes, starts, lengths, members[1], laid_rows, squares, below_padding
            )
            lanes.widen(queries, 0, rows, wide_queries)
            in_band = targets[(longest - margin) * LANES :]
            lanes.widen(in_band, 0, rows + most_excess + 2 * margin, wide_targets)
            lanes.least_losses(
                wide_queries, wide_targets, rows, excess, margin, costs, state, losses
            )

            widest = 0
            for lane in range(used):
                pair = pending[batch + lane]
                if losses[lane] >= costs[lanes.CEILING]:
                    distances[pair], losses[lane], margins[lane] = np.nan, 0, 0
                    overflows += 1
                    continue
                query, target = members[0, lane], members[1, lane]
                verdict = _verdict(losses[lane], query, target, reads, radices, end_loss, limit)
                distances[pair], losses[lane], margins[lane] = verdict
                widest = max(widest, margins[lane])
            losses[used:] = 0
            rivalled = -1
            if widest > margin and len(byte_costs):
                in_band = targets[(longest - widest) * LANES :]
                rivalled = lanes.rivalled_lanes(
                    queries, in_band, rows, excess, widest, margin, byte_costs, byte_state, losses
                )
            for lane in range(used):
                if margins[lane] > margin and (rivalled >> lane) & 1:
                    pending[waiting] = pending[batch + lane]
                    needed[pending[waiting]] = margins[lane]
                    waiting += 1
        band *= 4
    return overflows
