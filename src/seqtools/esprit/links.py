"""Distances between clusters, measured only as far as it takes to see that they exceed a limit."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from seqtools.jit import kernel

Pairs = tuple[np.ndarray, np.ndarray]
# Lower rank, higher rank and distance.
Links = tuple[np.ndarray, np.ndarray, np.ndarray]
# Takes two arrays of sequences and a limit. May answer infinity for a pair above the limit.
Measure = Callable[[np.ndarray, np.ndarray, float], np.ndarray]

_LEAST_PAIRS_PER_ROUND = 64
_MOST_PAIRS_PER_ROUND = 1 << 20
_PAIRS_PER_BATCH = 1 << 18

# The columns of `walks`: the next pair to measure, where the inner walk restarts, and counts.
_OUTER, _INNER, _INNER_HEAD, _DONE, _LEFT, _ASKED = range(6)


@dataclass(frozen=True)
class Members:
    """Clusters as linked lists. A cluster is named by its head; `sizes` is read at heads only."""

    following: np.ndarray  # int64 (sequences,), -1 at a list's end
    sizes: np.ndarray  # int64 (sequences,)

    @classmethod
    def of(cls, order: np.ndarray, labels: np.ndarray) -> tuple["Members", np.ndarray]:
        """Link up `order`, in which equal `labels` are adjacent. Also return the heads."""
        starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
        ends = np.append(starts[1:], len(order))
        following, sizes = np.empty((2, len(order)), np.int64)
        following[order] = np.roll(order, -1)
        following[order[ends - 1]] = -1
        sizes[order[starts]] = ends - starts
        return cls(following, sizes), order[starts]


def in_batches(pieces: Iterable[Pairs]) -> Iterator[Pairs]:
    """Join short lists of pairs, so that each batch keeps all threads busy."""
    held: list[Pairs] = []
    count = 0
    for piece in pieces:
        held.append(piece)
        if (count := count + len(piece[0])) >= _PAIRS_PER_BATCH:
            yield joined(held)
            held, count = [], 0
    if count:
        yield joined(held)


def joined(pieces: list) -> tuple:
    return tuple(np.concatenate(column) for column in zip(*pieces, strict=True))


def within(links: Links, limit: float) -> Links:
    close = links[2] <= limit
    return links[0][close], links[1][close], links[2][close]


def farthest_pairs(measure: Measure, members: Members, pairs: Pairs, limit: float) -> Links:
    """Return the greatest (lower rank, higher rank, distance) of each pair of clusters in `limit`."""
    limits, no_weights = np.full(len(pairs[0]), limit), np.empty(0)
    distances, farthest = _walk(measure, members, pairs, limits, no_weights, limit)
    return within((farthest >> 32, farthest & 0xFFFFFFFF, distances), limit)


def distance_sums(
    measure: Measure, members: Members, weights: np.ndarray, pairs: Pairs, limits: np.ndarray
) -> np.ndarray:
    """Return the weighted sum of distances for each pair of clusters, or one above its limit."""
    return _walk(measure, members, pairs, limits, weights, np.inf)[0]


def _walk(
    measure: Measure,
    members: Members,
    pairs: Pairs,
    limits: np.ndarray,
    weights: np.ndarray,
    pair_limit: float,
) -> tuple[np.ndarray, np.ndarray]:
    values, farthest = np.zeros(len(limits)), np.zeros(len(limits), np.int64)
    walks, open_links = _begin(members.sizes, *pairs)
    while len(open_links):
        first, second = _next_pairs(members.following, walks, open_links)
        measured = first, second, measure(first, second, pair_limit)
        still = _take_in(walks, open_links, measured, weights, limits, values, farthest)
        open_links = open_links[:still]
    return values, farthest


@kernel
def _begin(
    sizes: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Start each walk at the two heads, with the smaller cluster as the inner loop."""
    walks, links = np.zeros((len(first), _ASKED + 1), np.int64), np.empty(len(first), np.int64)
    for link in range(len(first)):
        outer, inner = first[link], second[link]
        if sizes[outer] < sizes[inner]:
            outer, inner = inner, outer
        walks[link, _OUTER], walks[link, _INNER], walks[link, _INNER_HEAD] = outer, inner, inner
        walks[link, _LEFT], links[link] = sizes[outer] * sizes[inner], link
    return walks, links


@kernel
def _next_pairs(
    following: np.ndarray, walks: np.ndarray, open_links: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """List more pairs of each link, in steps that grow slowly, so few are measured in vain."""
    least = max(1, _LEAST_PAIRS_PER_ROUND // len(open_links))
    count = 0
    for link in open_links:
        done = walks[link, _DONE]
        wanted = min(max(least, min(done, 16), done // 4), walks[link, _LEFT])
        walks[link, _ASKED] = min(wanted, _MOST_PAIRS_PER_ROUND - count)
        count += walks[link, _ASKED]
    first, second = np.empty(count, np.int64), np.empty(count, np.int64)
    at = 0
    for link in open_links:
        outer, inner = walks[link, _OUTER], walks[link, _INNER]
        for _ in range(walks[link, _ASKED]):
            first[at], second[at] = outer, inner
            at += 1
            inner = following[inner]
            if inner < 0:
                outer, inner = following[outer], walks[link, _INNER_HEAD]
        walks[link, _OUTER], walks[link, _INNER] = outer, inner
    return first, second


@kernel
def _take_in(
    walks: np.ndarray,
    open_links: np.ndarray,
    measured: tuple,
    weights: np.ndarray,
    limits: np.ndarray,
    values: np.ndarray,
    farthest: np.ndarray,
) -> int:
    """Add the distances to their links' sums or, with no weights, keep the greatest.

    Either value only grows, so a link is closed once it is over its limit. Those that stay open
    are moved to the front and counted.
    """
    first, second, distances = measured
    at = still = 0
    for link in open_links:
        value, asked = 0.0, walks[link, _ASKED]
        for pair in range(at, at + asked):
            one, other, distance = first[pair], second[pair], distances[pair]
            if len(weights):
                # A pair with no distance counts as 1.
                value += weights[one] * weights[other] * (1.0 if np.isinf(distance) else distance)
            elif distance >= values[link]:
                ranks = min(one, other) << 32 | max(one, other)
                if distance > values[link] or ranks > farthest[link]:
                    values[link], farthest[link] = distance, ranks
        at += asked
        values[link] += value
        walks[link, _DONE] += asked
        walks[link, _LEFT] -= asked
        if walks[link, _LEFT] and values[link] <= limits[link]:
            open_links[still] = link
            still += 1
    return still
