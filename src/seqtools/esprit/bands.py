"""Chooses each pair's band: align in a narrow one, prove that it held the best path, or widen."""

import math

import numpy as np

from seqtools.esprit import lanes
from seqtools.esprit.lanes import LANES
from seqtools.jit import inline, kernel

_EXCESS_CLASSES = 128
# The first band widens after a batch with this many failures, and narrows after batches with none.
_MANY_FAILURES = 4
_CLEAN_BATCHES = 4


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
def by_excess(
    lengths: np.ndarray, first: np.ndarray, second: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """List the pairs that are still NaN, so that like length differences and bands lie together."""
    places = np.zeros(_EXCESS_CLASSES + 1, np.int64)
    classes = np.empty(len(first), np.int64)
    for pair in range(len(first)):
        if np.isnan(distances[pair]):
            one, other = lengths[first[pair]], lengths[second[pair]]
            classes[pair] = min(int(2 * math.sqrt(abs(one - other))), _EXCESS_CLASSES - 1)
            places[classes[pair] + 1] += 1
    for kind in range(_EXCESS_CLASSES):
        places[kind + 1] += places[kind]
    pending = np.empty(places[_EXCESS_CLASSES], np.int64)
    for pair in range(len(first)):
        if np.isnan(distances[pair]):
            pending[places[classes[pair]]] = pair
            places[classes[pair]] += 1
    return pending


@inline
def _seat(
    lengths: np.ndarray,
    pairs: tuple[np.ndarray, np.ndarray],
    batch: np.ndarray,
    seats: np.ndarray,
    excess: np.ndarray,
) -> tuple[int, int, int]:
    """Put each pair's shorter read in `seats[0]` and its longer in `seats[1]`; spare lanes repeat
    the last pair. Return the greatest query length, target length and excess."""
    rows = columns = most_excess = 0
    for lane in range(LANES):
        pair = batch[min(lane, len(batch) - 1)]
        query, target = pairs[0][pair], pairs[1][pair]
        if lengths[query] > lengths[target]:
            query, target = target, query
        seats[0, lane], seats[1, lane] = query, target
        excess[lane] = lengths[target] - lengths[query]
        rows, columns = max(rows, lengths[query]), max(columns, lengths[target])
        most_excess = max(most_excess, excess[lane])
    return rows, columns, most_excess


@kernel
def fill_distances(
    reads: tuple,
    pairs: tuple[np.ndarray, np.ndarray],
    pending: np.ndarray,
    limit: float,
    packing: tuple[np.ndarray, tuple[int, int]],
    bands: tuple[int, int, np.ndarray],
    distances: np.ndarray,
) -> int:
    """Measure the `pending` pairs, using that list up. Return how many overflow, and stay NaN.

    A verdict stands once its margin is covered: by the band itself, or by a search that finds no
    rival outside it. The other pairs go round again in a wider band. So the widths that are tried
    change the time, never a distance.
    """
    query_codes, target_codes, starts, lengths, _ = reads
    costs, radices = packing
    first_margin, end_loss, byte_costs = bands
    longest = 0
    for pair in pending:
        longest = max(longest, lengths[pairs[0][pair]], lengths[pairs[1][pair]])

    # Targets start at row `longest`, below padding for the widest margin.
    size = (4 * longest + 2 * LANES) * LANES
    queries, targets = np.empty(size, np.uint8), np.zeros(size, np.uint8)
    state, byte_state = np.empty(2 * size, costs.dtype), np.empty(2 * size, np.uint8)
    squares = np.empty(2 * LANES * LANES, np.uint8)
    seats, excess = np.empty((2, LANES), np.int64), np.empty(LANES, np.int32)
    losses, needed = np.empty(LANES, np.int64), np.empty(LANES, np.int64)
    next_margins = np.zeros(len(pending), np.int64)

    waiting, overflows, laid_rows, clean = len(pending), 0, 0, 0
    while waiting:
        count, waiting = waiting, 0
        for start in range(0, count, LANES):
            batch = pending[start : min(start + LANES, count)]
            rows, columns, most_excess = _seat(lengths, pairs, batch, seats, excess)
            is_first_try = next_margins[start] == 0
            # Where the excess makes the band wide anyway, a wide margin is cheaper than a retry.
            margin = min(max(first_margin, most_excess // 4 - 8), rows) if is_first_try else 0
            for at in range(start, start + len(batch)):
                margin = max(margin, next_margins[at])
            laid_rows = max(laid_rows, columns)
            lanes.lay_out(query_codes, starts, lengths, seats[0], rows, squares, queries)
            below_padding = targets[longest * LANES :]
            lanes.lay_out(
                target_codes, starts, lengths, seats[1], laid_rows, squares, below_padding
            )
            in_band = targets[(longest - margin) * LANES :]
            lanes.least_losses(queries, in_band, rows, excess, margin, costs, state, losses)

            widest = np.int64(0)  # A literal 0 would be compiled for as a type of its own.
            for lane in range(LANES):
                packed, losses[lane], needed[lane] = losses[lane], 0, 0
                if lane < len(batch) and packed >= costs[lanes.CEILING]:
                    distances[batch[lane]] = np.nan
                    overflows += 1
                elif lane < len(batch):
                    query, target = seats[0, lane], seats[1, lane]
                    verdict = _verdict(packed, query, target, reads, radices, end_loss, limit)
                    distances[batch[lane]], losses[lane], needed[lane] = verdict
                    widest = max(widest, needed[lane])
            rivalled = -1
            if widest > margin and len(byte_costs):
                in_band = targets[(longest - widest) * LANES :]
                rivalled = lanes.rivalled_lanes(
                    queries, in_band, rows, excess, widest, margin, byte_costs, byte_state, losses
                )

            failures = 0
            for lane, pair in enumerate(batch):
                if needed[lane] > margin and (rivalled >> lane) & 1:
                    wider = 3 * margin + 4 if len(byte_costs) else longest
                    pending[waiting + failures] = pair
                    next_margins[waiting + failures] = min(needed[lane], wider)
                    failures += 1
            waiting += failures
            if is_first_try:
                clean = 0 if failures else clean + 1
                if failures >= _MANY_FAILURES:
                    first_margin += 1 + first_margin // 4
                elif clean == _CLEAN_BATCHES:
                    first_margin, clean = max(first_margin - 1 - first_margin // 8, 0), 0
    return overflows
