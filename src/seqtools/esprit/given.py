"""The hierarchy from distances that are given, not measured on demand."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from seqtools import progress
from seqtools.esprit.average import AverageLinkage
from seqtools.esprit.hierarchy import Hierarchy
from seqtools.esprit.links import Links, Pairs
from seqtools.esprit.linktable import Hcluster
from seqtools.esprit.spool import Spool

_AVERAGE_STAGES = (1 / 16, 1 / 4, 1)
_CELLS_PER_PIECE = 1 << 20


def link_in_order(spool: Spool, sequences: int, linkage: str) -> Hierarchy:
    """Complete or single linkage of a sorted spool."""
    clusters = Hcluster(sequences, linkage)
    with progress.step("Clustering", len(spool)) as advance:
        for links in spool.ascending():
            clusters.feed(*links)
            advance(len(links[2]))
    return clusters.hierarchy


def link_by_average(
    links: Iterable[Links], abundances: np.ndarray, cutoff: float, scratch: Path
) -> Hierarchy:
    """Average linkage from the distances of all pairs, kept as a triangular matrix on disk."""
    count = len(abundances)
    row_starts = np.arange(count + 1) * np.arange(-1, count) // 2
    # Writing the file out first turns a full disk into an error instead of a bus fault.
    with (scratch / "matrix").open("wb") as file:
        for _ in range(0, row_starts[-1] + 1, _CELLS_PER_PIECE):
            file.write(bytes(8 * min(_CELLS_PER_PIECE, row_starts[-1] + 1)))
    matrix = np.asarray(np.memmap(scratch / "matrix", np.float64))
    for lower, higher, distances in links:
        matrix[row_starts[higher] + lower] = np.where(np.isinf(distances), 1, distances)

    def measure(first: np.ndarray, second: np.ndarray, *hints: object) -> np.ndarray:
        return matrix[row_starts[np.maximum(first, second)] + np.minimum(first, second)]

    def candidates(tops: np.ndarray, level: float) -> Iterator[Pairs]:
        """A mean within the level needs at least one pair within it."""
        keys = [np.empty(0, np.int64)]
        for start in range(0, row_starts[-1], _CELLS_PER_PIECE):
            piece = matrix[start : min(start + _CELLS_PER_PIECE, row_starts[-1])]
            cells = start + np.flatnonzero(piece <= level + 1e-9)
            rows = np.searchsorted(row_starts, cells, "right") - 1
            one, other = tops[rows], tops[cells - row_starts[rows]]
            keys.append(
                np.unique((np.minimum(one, other) << 32 | np.maximum(one, other))[one != other])
            )
        pairs = np.unique(np.concatenate(keys))
        yield pairs >> 32, pairs & 0xFFFFFFFF

    clusters = AverageLinkage(abundances, measure)
    for level in (cutoff * share for share in _AVERAGE_STAGES):
        clusters.merge_up_to(level, candidates(clusters.hierarchy.tops(level), level))
    return clusters.hierarchy
