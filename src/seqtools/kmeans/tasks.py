"""Cuts a kernel's range into pieces for the thread pool. No result may depend on the cuts."""

from collections.abc import Callable
from typing import Any

from seqtools.parallel import Workers

# In nanoseconds: handing a piece to a thread is not worth less, and Ctrl-C should not wait more.
_SHORTEST_PIECE = 150_000
_LONGEST_PIECE = 100_000_000


def run_in_pieces(
    workers: Workers, function: Callable[..., Any], count: int, cost: float, *arguments: Any
) -> list[Any]:
    """Call `function(first, last, *arguments)` on pieces of `range(count)`; return the results.

    `cost` is a rough number of nanoseconds for each item.
    """
    work = count * cost
    pieces = min(workers.threads, int(work / _SHORTEST_PIECE))
    pieces = min(count, pieces * (1 + int(work / workers.threads / _LONGEST_PIECE)))
    if pieces <= 1:
        return [function(0, count, *arguments)]

    def run(piece: int) -> Any:
        return function(count * piece // pieces, count * (piece + 1) // pieces, *arguments)

    return list(workers.map(run, range(pieces)))
