"""An upper bound on the distance of two reads that are nearly the same, with no alignment."""

import numpy as np

from seqtools import simd
from seqtools.esprit.lanes import END, EXTEND, LANES, MISMATCH, OPEN
from seqtools.jit import inline, kernel


@inline
def _clashes(reads: tuple, query_at: int, target_at: int) -> np.uint64:
    both = simd.load(reads[0], query_at, LANES) & simd.load(reads[1], target_at, LANES)
    return simd.bits(both != 0)


@inline
def _fewest_mismatches(
    reads: tuple, query_at: int, target_at: int, length: int, excess: int
) -> int:
    """Pair the query with the target's start, then, after a gap at the best place, with its end."""
    behind = 0
    for at in range(0, length, LANES):
        behind += simd.count_ones(_clashes(reads, query_at + at, target_at + excess + at))
    fewest, ahead = behind, 0
    for at in range(0, length if excess else 0, LANES):
        before = _clashes(reads, query_at + at, target_at + at)
        after = _clashes(reads, query_at + at, target_at + excess + at)
        # The best place for the gap is just before a mismatch that it avoids.
        while before:
            if ahead >= fewest:
                return fewest
            rest = before - np.uint64(1)
            fewest = min(fewest, ahead + behind - simd.count_ones(after & rest & ~before))
            before &= rest
            ahead += 1
        behind -= simd.count_ones(after)
    return min(fewest, ahead + behind)


@kernel
def zero_below(
    reads: tuple,
    pairs: tuple[np.ndarray, np.ndarray],
    floors: np.ndarray,
    losses: np.ndarray,
    difference_loss: int,
    distances: np.ndarray,
) -> None:
    """Write 0 for each pair whose distance is proved to be below its floor.

    The best alignment loses no more than one with a single gap does. Each of its differences
    loses at least `difference_loss`, and each base that it leaves unpaired at least END.
    """
    _, _, starts, lengths, least_columns = reads
    for pair in range(len(floors)):
        if floors[pair] == 0:
            continue
        query, target = pairs[0][pair], pairs[1][pair]
        if lengths[query] > lengths[target]:
            query, target = target, query
        excess = lengths[target] - lengths[query]
        mismatches = _fewest_mismatches(
            reads, starts[query], starts[target], lengths[query], excess
        )
        loss = mismatches * losses[MISMATCH]
        if excess:
            loss += losses[OPEN] + (excess - 1) * losses[EXTEND]
        columns = (lengths[query] + lengths[target] - loss // losses[END] + 1) // 2
        if columns >= least_columns[query] and (loss // difference_loss) / columns < floors[pair]:
            distances[pair] = 0
