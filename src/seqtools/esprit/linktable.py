"""Hcluster: complete or single linkage from links that arrive in ascending order.

As in the paper there is a cluster array (`parents`, `sizes`) and a sparse link table, which counts
the links seen between two clusters. They merge when the count reaches the product of their sizes.
"""

import numpy as np

from seqtools.esprit.hierarchy import Hierarchy, find
from seqtools.jit import inline, kernel

_LINKS_PER_CALL = 1 << 20
_FEWEST_SLOTS = 1 << 12
_FREE = 0

# The table is a hash of (key, count) slots; a count of 0 marks a pair that has gone. Each cluster
# also has a list of (neighbour, next) nodes. A neighbour may since have merged into another.
_SLOTS_USED, _NODES_USED, _MERGES = range(3)


class Hcluster:
    def __init__(self, sequences: int, linkage: str) -> None:
        self._is_single = linkage == "single"
        self._parents = np.arange(sequences)
        self._pairs, self._distances = np.empty((sequences, 2), np.int64), np.empty(sequences)
        self._tallies = np.zeros(3, np.int64)
        self.restart()

    def restart(self) -> None:
        """Forget all links. From now on, one link stands for all pairs of two present clusters."""
        self._sizes = np.ones(len(self._parents), np.int64)
        self._make_table(np.empty((0, 2), np.int64))

    def feed(self, first: np.ndarray, second: np.ndarray, distances: np.ndarray) -> None:
        """Take the next links in order. No pair may come twice."""
        at = 0
        while at < len(distances):
            links = first, second, distances[: at + _LINKS_PER_CALL]
            clusters = self._parents, self._sizes, self._pairs, self._distances
            at = _feed(links, at, clusters, self._table, self._is_single)
            if at < len(links[2]):
                slots = self._table[0]
                self._make_table(slots[slots[:, 1] > 0])

    @property
    def hierarchy(self) -> Hierarchy:
        merges = self._tallies[_MERGES]
        return Hierarchy(len(self._parents), self._pairs[:merges], self._distances[:merges])

    def _make_table(self, live: np.ndarray) -> None:
        # At most half of the slots are in use before a merge, which adds fewer than are live.
        size = max(_FEWEST_SLOTS, 1 << (4 * len(live)).bit_length())
        heads = np.full(len(self._parents), -1)
        self._tallies[[_SLOTS_USED, _NODES_USED]] = 0
        self._table = (
            np.zeros((size, 2), np.int64),
            np.empty((size, 2), np.int32),
            heads,
            self._tallies,
        )
        if len(live):
            _refill(self._table, live)


@inline
def _slot(slots: np.ndarray, one: int, other: int) -> tuple[int, int]:
    """Return the slot that has this pair or is free for it, and the pair's key."""
    key = min(one, other) << 32 | max(one, other)
    slot = (key * 0x61C8864680B583EB >> 32) & (len(slots) - 1)
    while slots[slot, 0] != key and slots[slot, 0] != _FREE:
        slot = (slot + 1) & (len(slots) - 1)
    return slot, key


@inline
def _count(table: tuple, one: int, other: int, links: int) -> int:
    """Add to the count of a pair, and return the sum."""
    slots, tallies = table[0], table[3]
    slot, key = _slot(slots, one, other)
    tallies[_SLOTS_USED] += slots[slot, 0] == _FREE
    slots[slot, 0] = key
    slots[slot, 1] += links
    return slots[slot, 1]


@inline
def _introduce(table: tuple, one: int, other: int) -> None:
    _, nodes, heads, tallies = table
    for cluster, neighbour in (one, other), (other, one):
        node = tallies[_NODES_USED]
        nodes[node, 0], nodes[node, 1], heads[cluster] = neighbour, heads[cluster], node
        tallies[_NODES_USED] += 1


@kernel
def _refill(table: tuple, live: np.ndarray) -> None:
    for pair in range(len(live)):
        one, other = live[pair, 0] >> 32, live[pair, 0] & 0xFFFFFFFF
        _count(table, one, other, live[pair, 1])
        _introduce(table, one, other)


@kernel
def _feed(links: tuple, at: int, clusters: tuple, table: tuple, is_single: bool) -> int:
    """Take links from `at` on, and return where that stopped: at their end, or at a full table.

    The link that completes a pair of clusters is their greatest, and every link before it has
    been seen, so no other pair is closer.
    """
    first, second, distances = links
    parents, sizes, merged_pairs, merged_distances = clusters
    slots, nodes, heads, tallies = table
    for link in range(at, len(distances)):
        if 2 * tallies[_SLOTS_USED] >= len(slots):
            return link
        larger, smaller = find(parents, first[link]), find(parents, second[link])
        if larger == smaller:
            continue
        if sizes[larger] < sizes[smaller]:
            larger, smaller = smaller, larger
        if not is_single and sizes[larger] > 1:
            seen = _count(table, larger, smaller, 1)
            if seen < sizes[larger] * sizes[smaller]:
                if seen == 1:
                    _introduce(table, larger, smaller)
                continue
        node = heads[smaller]
        while node >= 0:
            neighbour, following = find(parents, nodes[node, 0]), nodes[node, 1]
            slot, _ = _slot(slots, smaller, neighbour)
            moved, slots[slot, 1] = slots[slot, 1], 0
            if moved and neighbour != larger and _count(table, larger, neighbour, moved) == moved:
                nodes[node, 1], heads[larger] = heads[larger], node
            node = following
        parents[smaller] = larger
        sizes[larger] += sizes[smaller]
        merge = tallies[_MERGES]
        merged_pairs[merge, 0], merged_pairs[merge, 1] = first[link], second[link]
        merged_distances[merge] = distances[link]
        tallies[_MERGES] += 1
    return len(distances)
