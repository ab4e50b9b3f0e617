"""The exact hierarchy from sequences, raising the level in stages so that few pairs are aligned.

Low levels have many clusters, but there the k-mer bound rules out nearly every pair. High levels
have few clusters, and a few alignments part most of them. The stages change the time, never the
result.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from seqtools import progress
from seqtools.esprit.aligner import Aligner
from seqtools.esprit.average import AverageLinkage
from seqtools.esprit.hierarchy import Hierarchy
from seqtools.esprit.kmers import plausible_pairs
from seqtools.esprit.links import Links, Members, Pairs, farthest_pairs, in_batches, within
from seqtools.esprit.linktable import Hcluster
from seqtools.esprit.spool import Spool, in_link_order
from seqtools.parallel import Workers

# For each linkage: the differences that the first stage allows, and the growth of the level.
_LADDERS = {"complete": (2.3, 1.8), "single": (1.5, 1.5), "average": (1.5, 2.0)}
# In longer reads the k-mer bound cannot tell so few differences apart.
_LONGEST_COUNTED = 300


def link(
    aligner: Aligner,
    abundances: np.ndarray,
    linkage: str,
    cutoff: float,
    scratch: Path,
    drivers: Workers,
) -> Hierarchy:
    """`drivers` keep several batches going, so the aligner works while one is tallied."""
    count = len(abundances)
    clusters: AverageLinkage | Hcluster = (
        AverageLinkage(abundances, aligner.measure)
        if linkage == "average"
        else Hcluster(count, linkage)
    )
    levels = _levels(cutoff, linkage, aligner.usual_length)
    with progress.step("Clustering", len(levels)) as advance:
        for level in levels:
            tops = clusters.hierarchy.tops(level)
            if isinstance(clusters, AverageLinkage):
                clusters.merge_up_to(level, _pairs_by_mean(aligner, abundances, tops, level))
            else:
                spool = Spool(scratch, aligner.workers)
                find_links = _farthest_links if linkage == "complete" else _nearest_links
                for links in find_links(aligner, tops, level, drivers):
                    spool.add(links)
                spool.sort()
                clusters.restart()
                for links in spool.ascending():
                    clusters.feed(*links)
            advance(1)
    return clusters.hierarchy


def _levels(cutoff: float, linkage: str, length: int) -> list[float]:
    differences, growth = _LADDERS[linkage]
    levels, level = [], differences / min(length, _LONGEST_COUNTED)
    while level * growth**0.5 < cutoff:
        levels.append(level)
        level *= growth
    return [*levels, cutoff]


def close_pairs(aligner: Aligner, level: float, queries: slice = slice(None)) -> Iterator[Links]:
    """Yield every pair within `level`, or the even share of them that `queries` picks."""
    for pairs in _pairs_among(aligner, aligner.by_likeness, level, queries):
        yield _measured(aligner, pairs, level)


def _measured(aligner: Aligner, pairs: Pairs, level: float) -> Links:
    return within((np.minimum(*pairs), np.maximum(*pairs), aligner.measure(*pairs, level)), level)


def _pairs_among(
    aligner: Aligner, sequences: np.ndarray, level: float, queries: slice = slice(None)
) -> Iterator[Pairs]:
    ends, shares = np.arange(len(sequences)) + 1, np.ones(len(sequences))
    for first, second in in_batches(
        plausible_pairs(aligner, sequences, ends, shares, level, queries)
    ):
        yield sequences[first], sequences[second]


def _farthest_links(
    aligner: Aligner, tops: np.ndarray, level: float, drivers: Workers
) -> Iterator[Links]:
    """Two clusters merge by a level only if all their pairs are within it: one far pair parts them.

    Outlying members are the likeliest to be far, so they head their clusters' lists.
    """
    remoteness = np.zeros(len(tops))
    others = np.flatnonzero(tops != np.arange(len(tops)))
    remoteness[others] = aligner.measure(others, tops[others], level)
    members, heads = Members.of(np.lexsort((-remoteness, tops)), tops)
    heads = aligner.by_likeness[np.isin(aligner.by_likeness, heads)]
    farthest = partial(farthest_pairs, aligner.measure, members, limit=level)
    return drivers.map(farthest, _pairs_among(aligner, heads, level))


def _nearest_links(
    aligner: Aligner, tops: np.ndarray, level: float, drivers: Workers
) -> Iterator[Links]:
    """Pairs inside a cluster no longer matter, and of two clusters' pairs only the least does."""

    def nearest(pairs: Pairs) -> Links:
        first, second = pairs
        apart = tops[first] != tops[second]
        lower, higher, distances = in_link_order(
            _measured(aligner, (first[apart], second[apart]), level)
        )
        _, least = np.unique(tops[lower] << 32 | tops[higher], return_index=True)
        return lower[least], higher[least], distances[least]

    return drivers.map(
        nearest, _pairs_among(aligner, aligner.by_likeness, level) if tops.any() else []
    )


def _pairs_by_mean(
    aligner: Aligner, abundances: np.ndarray, tops: np.ndarray, level: float
) -> Iterator[Pairs]:
    """Yield each pair of clusters whose mean k-mer bound is within `level`."""
    heads = aligner.by_likeness[tops[aligner.by_likeness] == aligner.by_likeness]
    group_of = np.empty_like(tops)
    group_of[heads] = np.arange(len(heads))
    order = np.argsort(group_of[tops], kind="stable")
    ends = np.cumsum(np.bincount(tops)[heads])
    shares = (abundances / np.bincount(tops, abundances)[tops])[order]
    for first, second in in_batches(plausible_pairs(aligner, order, ends, shares, level)):
        yield heads[first], heads[second]
