"""A hierarchy of sequences, which are named by their ranks, and the OTUs at each of its levels."""

from dataclasses import dataclass

import numpy as np

from seqtools.jit import inline, kernel


@dataclass(frozen=True)
class Hierarchy:
    """Merges by rising distance. Each joins the clusters that hold the two sequences of a pair."""

    sequences: int
    pairs: np.ndarray  # int64 (merges, 2)
    distances: np.ndarray  # float64 (merges,)

    def tops(self, level: float) -> np.ndarray:
        """For each sequence, the best-ranked member of its cluster after all merges <= `level`."""
        merges = int(np.searchsorted(self.distances, level, "right"))
        return _replay(self.pairs[:merges], np.ones(self.sequences, np.int64))[0]

    def merges(self, abundances: np.ndarray) -> np.ndarray:
        """Rows of: two clusters, their best-ranked members, and their joint sequences and reads.

        As in the ESPRIT paper and in SciPy, merge i makes cluster `sequences + i`.
        """
        return _replay(self.pairs, abundances)[1]


@inline
def find(parents: np.ndarray, member: int) -> int:
    """Return the root above `member`, halving the path to it."""
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@kernel
def _replay(pairs: np.ndarray, abundances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merge in order. A cluster's root is always its best-ranked member."""
    count = len(abundances)
    parents, facts = np.empty(count, np.int64), np.empty((count, 3), np.int64)
    for member in range(count):
        parents[member] = member
        facts[member, 0], facts[member, 1], facts[member, 2] = member, 1, abundances[member]
    merges = np.empty((len(pairs), 6), np.int64)
    for merge in range(len(pairs)):
        one, other = find(parents, pairs[merge, 0]), find(parents, pairs[merge, 1])
        top, lesser = min(one, other), max(one, other)
        parents[lesser] = top
        merges[merge, 0], merges[merge, 1] = facts[top, 0], facts[lesser, 0]
        merges[merge, 2], merges[merge, 3] = top, lesser
        facts[top, 0] = count + merge
        for column in range(1, 3):
            facts[top, column] += facts[lesser, column]
            merges[merge, 3 + column] = facts[top, column]
    for member in range(count):
        parents[member] = parents[parents[member]]
    return parents, merges
