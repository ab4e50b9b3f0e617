"""Average linkage, weighted by reads, on the links within one level at a time.

Invariant: the graph holds the exact sum of every pair of clusters whose mean is within the level.
A merged cluster's mean to a third lies between those of its parts, so it is within the level only
if one part's is, and only then is the other part's measured. A sum that was given up as too great
stays in the graph as a lower bound, which spares measuring it again after each small merge.
"""

from collections.abc import Iterable

import numpy as np

from seqtools.esprit.hierarchy import Hierarchy
from seqtools.esprit.links import Measure, Members, Pairs, distance_sums, joined
from seqtools.jit import inline, kernel

# Means are compared to ten places, so that equal means tie however their terms were added up.
_PLACES = 1e10
_MERGES_PER_CALL = 1024
_PAIRS_WORTH_REMEMBERING = 64

_BOUND, _EXACT, _GONE = range(3)
_DEPTH, _NEXT_START, _MERGES, _KEPT, _JOINING = range(5)


class AverageLinkage:
    def __init__(self, abundances: np.ndarray, measure: Measure) -> None:
        """`abundances` are in order of rank, so they never rise."""
        count = len(abundances)
        self._measure = measure
        self._totals = abundances.astype(np.float64)
        self._members = Members(np.full(count, -1), np.ones(count, np.int64), self._totals.copy())
        self._pairs, self._distances = np.empty((count, 2), np.int64), np.empty(count)
        self._places = np.zeros(5, np.int64)

    @property
    def hierarchy(self) -> Hierarchy:
        merges = self._places[_MERGES]
        pairs, distances = self._pairs[:merges], self._distances[:merges]
        order = np.lexsort((pairs[:, 1], pairs[:, 0], distances))
        return Hierarchy(len(self._totals), pairs[order], distances[order])

    def merge_up_to(self, level: float, candidates: Iterable[Pairs]) -> None:
        """`candidates` name clusters by their best ranks, and hold each pair in `level` once."""
        most = level + 0.49 / _PLACES
        if not (links := [self._links(most, pairs) for pairs in candidates]):
            return
        first, second, sums, kinds = joined(links)
        count = len(self._totals)
        graph = (*_adjacency(first, second, count), sums, kinds)
        members = self._members.following, self._members.sizes, self._totals
        merges = self._pairs, self._distances
        scratch = np.empty(count + 1, np.int64), np.full(count, -1), self._places
        gaps = np.empty((3, count), np.int64), np.empty(count)
        self._places[[_DEPTH, _NEXT_START, _JOINING]] = 0, 0, -1
        while (asked := _advance(graph, members, merges, scratch, most, gaps)) >= 0:
            (parts, neighbours, link), limits = gaps[0][:, :asked], gaps[1][:asked]
            more = self._sums((parts, neighbours), limits)
            sums[link] += more
            kinds[link] = more <= limits

    def _sums(self, pairs: Pairs, limits: np.ndarray) -> np.ndarray:
        return distance_sums(self._measure, self._members, pairs, limits)

    def _links(self, most: float, pairs: Pairs) -> tuple[np.ndarray, ...]:
        first, second = pairs
        limits = most * self._totals[first] * self._totals[second]
        sums = self._sums(pairs, limits)
        exact, sizes = sums <= limits, self._members.sizes
        kept = exact | (sizes[first] * sizes[second] >= _PAIRS_WORTH_REMEMBERING)
        return first[kept], second[kept], sums[kept], exact[kept].astype(np.uint8)


@kernel
def _adjacency(first: np.ndarray, second: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """List each cluster's links. Link i has the ends 2 i and 2 i + 1, each with the cluster that
    it leads to and the next end in its own cluster's list."""
    heads = np.empty(count, np.int64)
    heads[:] = -1
    leads_to, next_end = np.empty(2 * len(first), np.int64), np.empty(2 * len(first), np.int64)
    for end in range(2 * len(first)):
        own, other = first[end >> 1], second[end >> 1]
        if end & 1:
            own, other = other, own
        leads_to[end], next_end[end], heads[own] = other, heads[own], end
    return heads, leads_to, next_end


@inline
def _nearest(graph: tuple, totals: np.ndarray, cluster: int, most: float) -> tuple[int, float]:
    """Return the neighbour within the level with the least (mean, rank), or -1.

    Links that are gone are unlisted on the way.
    """
    heads, leads_to, next_end, sums, kinds = graph
    nearest, least = -1, np.inf
    before, end = -1, heads[cluster]
    while end >= 0:
        link, other = end >> 1, leads_to[end]
        if kinds[link] != _GONE:
            weight, before = totals[cluster] * totals[other], end
            if kinds[link] == _EXACT and sums[link] <= most * weight:
                mean = np.rint(sums[link] / weight * _PLACES)
                if mean < least or (mean == least and other < nearest):
                    nearest, least = other, mean
        elif before < 0:
            heads[cluster] = next_end[end]
        else:
            next_end[before] = next_end[end]
        end = next_end[end]
    return nearest, least / _PLACES


@inline
def _join_members(members: tuple, kept: int, joining: int) -> None:
    """Merge two lists that are in rank order; `kept` has the best rank."""
    following, sizes, totals = members
    sizes[kept] += sizes[joining]
    totals[kept] += totals[joining]
    while joining >= 0:
        if following[kept] < 0 or following[kept] > joining:
            following[kept], joining = joining, following[kept]
        kept = following[kept]


@kernel
def _join_links(
    graph: tuple,
    totals: np.ndarray,
    link_to: np.ndarray,
    kept: int,
    joining: int,
    most: float,
    gaps: tuple,
) -> int:
    """Add the links of `joining` to those of `kept`. List and count the sums still to measure.

    A gap is (part, neighbour, link), with the limit beyond which the link is outside the level.
    """
    heads, leads_to, next_end, sums, kinds = graph
    end = heads[joining]
    while end >= 0:
        if kinds[end >> 1] != _GONE:
            link_to[leads_to[end]] = end >> 1
        end = next_end[end]
    kinds[link_to[kept]], link_to[kept] = _GONE, -1

    count = 0
    ends = heads[kept], heads[joining]
    heads[kept] = heads[joining] = -1
    for side in range(2):
        following = ends[side]
        while following >= 0:
            end, following = following, next_end[following]
            link, neighbour = end >> 1, leads_to[end]
            if kinds[link] == _GONE:
                continue
            leads_to[end ^ 1], next_end[end], heads[kept] = kept, heads[kept], end
            part, other_part = (joining, kept) if side else (kept, joining)
            twin, link_to[neighbour] = link_to[neighbour], -1
            # A pair of clusters with no link is beyond the level.
            known, is_exact = sums[link], kinds[link] == _EXACT
            rest, rest_is_exact = most * totals[other_part] * totals[neighbour], False
            if twin >= 0 and twin != link:
                rest, rest_is_exact, kinds[twin] = sums[twin], kinds[twin] == _EXACT, _GONE
            if rest_is_exact and not is_exact:
                known, rest, other_part = rest, known, part
            allowed = most * (totals[kept] + totals[joining]) * totals[neighbour]
            if is_exact != rest_is_exact and known + rest <= allowed:
                gaps[0][0, count], gaps[0][1, count], gaps[0][2, count] = (
                    other_part,
                    neighbour,
                    link,
                )
                gaps[1][count], sums[link] = allowed - known, known
                count += 1
            else:
                sums[link], kinds[link] = known + rest, is_exact and rest_is_exact
    return count


@kernel
def _advance(
    graph: tuple, members: tuple, merges: tuple, scratch: tuple, most: float, gaps: tuple
) -> int:
    """Merge mutual nearest neighbours, found by following a chain of nearest neighbours.

    Returns -1 when none are left. Otherwise it stops inside a merge, with the two parts' members
    still apart, and returns the number of `gaps` whose sums the caller must add.
    """
    chain, link_to, places = scratch
    totals = members[2]
    for _ in range(_MERGES_PER_CALL):
        if places[_JOINING] >= 0:
            _join_members(members, places[_KEPT], places[_JOINING])
        depth = places[_DEPTH]
        while True:
            if depth == 0:
                if places[_NEXT_START] == len(totals):
                    return -1
                chain[0], depth = places[_NEXT_START], 1
            nearest, mean = _nearest(graph, totals, chain[depth - 1], most)
            if nearest < 0:
                depth -= 1
                places[_NEXT_START] += chain[depth] == places[_NEXT_START]
            elif depth > 1 and nearest == chain[depth - 2]:
                break
            else:
                # Rounding can put a cluster in the chain twice; a full chain starts afresh.
                depth %= len(chain)
                chain[depth] = nearest
                depth += 1
        kept, joining = min(nearest, chain[depth - 1]), max(nearest, chain[depth - 1])
        merge = places[_MERGES]
        merges[0][merge, 0], merges[0][merge, 1], merges[1][merge] = kept, joining, mean
        places[_DEPTH], places[_MERGES] = depth - 2, merge + 1
        places[_KEPT], places[_JOINING] = kept, joining
        count = _join_links(graph, totals, link_to, kept, joining, most, gaps)
        if count:
            return count
    return 0
