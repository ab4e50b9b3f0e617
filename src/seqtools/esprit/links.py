"""Distances between clusters, measured only as far as it takes to see that they exceed a limit."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from seqtools.jit import inline, kernel

Pairs = tuple[np.ndarray, np.ndarray]
# Lower rank, higher rank and distance.
Links = tuple[np.ndarray, np.ndarray, np.ndarray]
# Takes the arguments of `Aligner.measure`.
Measure = Callable[[np.ndarray, np.ndarray, float, np.ndarray | None], np.ndarray]

_LEAST_PAIRS_PER_ROUND = 64
_MOST_PAIRS_PER_ROUND = 1 << 20
_PAIRS_PER_BATCH = 1 << 18

# A link's pairs are walked in passes, the heaviest first: pass p has those whose weights multiply
# to between 4^p and 4^(p + 1). The columns of `walks` are the next pair, the pass, and counts.
_OUTER, _INNER, _OUTER_HEAD, _INNER_HEAD, _PASS, _DONE, _LEFT, _ASKED = range(8)


@dataclass(frozen=True)
class Members:
    """Clusters as linked lists, by falling weight. A cluster is named by its head."""

    following: np.ndarray  # int64 (sequences,), -1 at a list's end
    sizes: np.ndarray  # int64 (sequences,), read at heads only
    weights: np.ndarray  # float64 (sequences,), 1 or more

    @classmethod
    def of(cls, order: np.ndarray, labels: np.ndarray) -> tuple["Members", np.ndarray]:
        """Link up `order`, in which equal `labels` are adjacent. Also return the heads."""
        starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
        ends = np.append(starts[1:], len(order))
        following, sizes = np.empty((2, len(order)), np.int64)
        following[order] = np.roll(order, -1)
        following[order[ends - 1]] = -1
        sizes[order[starts]] = ends - starts
        return cls(following, sizes, np.ones(len(order))), order[starts]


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
    """Return the greatest link of each pair of clusters that has none above `limit`."""
    farthest = np.zeros(len(pairs[0]), np.int64)
    distances = _walk(measure, members, pairs, np.full(len(farthest), limit), farthest)
    return within((farthest >> 32, farthest & 0xFFFFFFFF, distances), limit)


def distance_sums(
    measure: Measure, members: Members, pairs: Pairs, limits: np.ndarray
) -> np.ndarray:
    """Return each pair of clusters' weighted sum of distances, or a part of it above its limit."""
    return _walk(measure, members, pairs, limits, np.empty(0, np.int64))


def _walk(
    measure: Measure, members: Members, pairs: Pairs, limits: np.ndarray, farthest: np.ndarray
) -> np.ndarray:
    """Find the greatest distances, with their pairs in `farthest`; if that is empty, the sums."""
    values = np.zeros(len(limits))
    walks, open_links = _begin(members.sizes, members.weights, *pairs)
    while len(open_links):
        first, second, so_far = _next_pairs(
            members.following, members.weights, walks, open_links, values
        )
        wanted = (limits[0], so_far) if len(farthest) else (np.inf, None)
        measured = first, second, measure(first, second, *wanted)
        still = _take_in(walks, open_links, measured, members.weights, limits, values, farthest)
        open_links = open_links[:still]
    return values


@kernel
def _begin(
    sizes: np.ndarray, weights: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Start each walk at the two heads, with the smaller cluster as the inner loop."""
    walks, links = np.empty((len(first), _ASKED + 1), np.int64), np.empty(len(first), np.int64)
    for link in range(len(first)):
        outer, inner = first[link], second[link]
        if sizes[outer] < sizes[inner]:
            outer, inner = inner, outer
        walks[link, _OUTER] = walks[link, _OUTER_HEAD] = outer
        walks[link, _INNER] = walks[link, _INNER_HEAD] = inner
        walks[link, _PASS] = walks[link, _DONE] = 0
        while _lightest(walks[link, _PASS] + 1) <= weights[outer] * weights[inner]:
            walks[link, _PASS] += 1
        walks[link, _LEFT], links[link] = sizes[outer] * sizes[inner], link
    return walks, links


@inline
def _lightest(pass_number: int) -> float:
    return float(1 << pass_number) * float(1 << pass_number)


@kernel
def _next_pairs(
    following: np.ndarray,
    weights: np.ndarray,
    walks: np.ndarray,
    open_links: np.ndarray,
    values: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """List more pairs of each link, each with the link's value so far.

    The steps grow slowly, so that few pairs are measured in vain.
    """
    least = max(1, _LEAST_PAIRS_PER_ROUND // len(open_links))
    count = 0
    for link in open_links:
        done = walks[link, _DONE]
        wanted = min(max(least, min(done, 16), done // 4), walks[link, _LEFT])
        walks[link, _ASKED] = min(wanted, _MOST_PAIRS_PER_ROUND - count)
        count += walks[link, _ASKED]
    first, second, so_far = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count)
    at = 0
    for link in open_links:
        outer, inner, end = walks[link, _OUTER], walks[link, _INNER], at + walks[link, _ASKED]
        while at < end:
            lightest = _lightest(walks[link, _PASS])
            weight = weights[outer] * weights[inner] if inner >= 0 else 0.0
            if weight >= lightest:
                first[at], second[at], so_far[at] = outer, inner, values[link]
                at += weight < 4 * lightest
                inner = following[inner]
            elif inner != walks[link, _INNER_HEAD] and following[outer] >= 0:
                outer, inner = following[outer], walks[link, _INNER_HEAD]
            else:
                outer, inner = walks[link, _OUTER_HEAD], walks[link, _INNER_HEAD]
                walks[link, _PASS] -= 1
        walks[link, _OUTER], walks[link, _INNER] = outer, inner
    return first, second, so_far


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
    """Add the distances to their links' sums, or keep the greatest.

    Either value only grows, so a link is closed once it is over its limit. Those that stay open
    are moved to the front and counted.
    """
    first, second, distances = measured
    at = still = 0
    for link in open_links:
        value, asked = 0.0, walks[link, _ASKED]
        for pair in range(at, at + asked):
            one, other, distance = first[pair], second[pair], distances[pair]
            if not len(farthest):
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
