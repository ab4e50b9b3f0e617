"""Cuts a kernel's range into pieces for the thread pool. No result may depend on the cuts."""

import math
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from seqtools.parallel import Workers

# In nanoseconds: less work is not worth waking a thread for, and more keeps Ctrl-C waiting.
_SHORTEST_PIECE = 100_000
_LONGEST_PIECE = 100_000_000
# Several pieces for each thread even out their loads.
_PIECES_EACH = 4
_CHUNK_VALUES = 1 << 17


def row_chunks(values: NDArray) -> list[slice]:
    """Cut a table into runs of rows that are small enough to copy."""
    step = max(1, _CHUNK_VALUES // values.shape[1])
    return [slice(first, first + step) for first in range(0, len(values), step)]


def run_in_pieces(
    workers: Workers, function: Callable[..., Any], count: int, cost: float, *arguments: Any
) -> list[Any]:
    """Call `function(first, last, *arguments)` on pieces of `range(count)`; return the results.

    `cost` is a rough number of nanoseconds for each item.
    """
    work = count * cost
    threads = max(1, min(workers.threads, count, int(work / _SHORTEST_PIECE)))
    several = threads > 1 and work > 4 * threads * _PIECES_EACH * _SHORTEST_PIECE
    each = max(_PIECES_EACH if several else 1, math.ceil(work / threads / _LONGEST_PIECE))
    pieces = min(count, threads * each)
    if pieces <= 1:
        return [function(0, count, *arguments)]
    results: list[Any] = [None] * pieces
    waiting = iter(range(pieces))

    def take_pieces() -> None:
        try:
            for piece in waiting:
                first, last = count * piece // pieces, count * (piece + 1) // pieces
                results[piece] = function(first, last, *arguments)
        finally:  # After a failure or Ctrl-C, leave nothing for the other threads to start.
            list(waiting)

    workers.together(take_pieces, threads)
    return results
