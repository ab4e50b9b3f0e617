"""The exact hierarchy from sequences, raising the level in stages so that few pairs are aligned.

Low levels have many clusters, but there the k-mer bound rules out nearly every pair. High levels
have few clusters, and a few alignments part most of them. The stages change the time, never the
result.
"""

import os
from collections.abc import Iterator
from functools import partial

import numpy as np

from seqtools.esprit.aligner import Aligner
from seqtools.esprit.average import AverageLinkage
from seqtools.esprit.hierarchy import Hierarchy
from seqtools.esprit.kmers import plausible_pairs
from seqtools.esprit.links import Links, Members, Pairs, farthest_pairs, in_batches, joined, within
from seqtools.esprit.linktable import Hcluster, in_link_order

_G = float(os.environ.get("G", 1.5))
_F = float(os.environ.get("F", 1.2))


def link(aligner: Aligner, abundances: np.ndarray, linkage: str, cutoff: float) -> Hierarchy:
    if linkage == "average":
        return average_linkage(aligner, abundances, cutoff)
    return (complete_linkage if linkage == "complete" else single_linkage)(aligner, cutoff)


def stage_levels(cutoff: float, lowest: float, growth: float) -> list[float]:
    levels = [cutoff]
    while levels[-1] / growth >= lowest:
        levels.append(levels[-1] / growth)
    return levels[::-1]


def close_pairs(
    aligner: Aligner,
    level: float,
    *,
    labels: np.ndarray | None = None,
    queries: slice = slice(None),
) -> Iterator[Links]:
    """Yield every pair within `level` as (lower rank, higher rank, distance).

    Pairs with equal `labels` are skipped. `queries` picks an even share of the pairs.
    """
    for first, second in in_batches(_sequence_pairs(aligner, aligner.by_likeness, level, queries)):
        if labels is not None:
            apart = labels[first] != labels[second]
            first, second = first[apart], second[apart]
        distances = aligner.measure(first, second, level)
        yield within((np.minimum(first, second), np.maximum(first, second), distances), level)


def _sequence_pairs(
    aligner: Aligner, sequences: np.ndarray, level: float, queries: slice = slice(None)
) -> Iterator[Pairs]:
    ends, shares = np.arange(len(sequences)) + 1, np.ones(len(sequences))
    for first, second in plausible_pairs(aligner, sequences, ends, shares, level, queries):
        yield sequences[first], sequences[second]


def complete_linkage(aligner: Aligner, cutoff: float) -> Hierarchy:
    """Two clusters merge by a level only if all their pairs are within it: one far pair parts them.

    Outlying members are the likeliest to be far, so they head their clusters' lists.
    """
    everyone = np.arange(len(aligner.lengths))
    clusters = Hcluster(len(everyone), "complete")
    for level in stage_levels(cutoff, _F / aligner.usual_length, _G):
        tops = clusters.hierarchy.tops(level)
        remoteness = np.zeros(len(everyone))
        others = np.flatnonzero(tops != everyone)
        remoteness[others] = aligner.measure(others, tops[others], level)
        members, heads = Members.of(np.lexsort((-remoteness, tops)), tops)
        heads = aligner.by_likeness[np.isin(aligner.by_likeness, heads)]
        batches = in_batches(_sequence_pairs(aligner, heads, level))
        if links := [farthest_pairs(aligner.measure, members, pairs, level) for pairs in batches]:
            clusters.restart()
            clusters.feed(*in_link_order(*joined(links)))
    return clusters.hierarchy


def single_linkage(aligner: Aligner, cutoff: float) -> Hierarchy:
    """Pairs inside a cluster no longer matter, and of two clusters' pairs only the least does."""
    clusters = Hcluster(len(aligner.lengths), "single")
    for level in stage_levels(cutoff, _F / aligner.usual_length, _G):
        tops = clusters.hierarchy.tops(level)
        if not tops.any():
            break
        if links := list(
            map(partial(_least_links, tops), close_pairs(aligner, level, labels=tops))
        ):
            clusters.feed(*in_link_order(*joined(links)))
    return clusters.hierarchy


def _least_links(tops: np.ndarray, links: Links) -> Links:
    lower, higher, distances = in_link_order(*links)
    _, least = np.unique(tops[lower] << 32 | tops[higher], return_index=True)
    return lower[least], higher[least], distances[least]


def average_linkage(aligner: Aligner, abundances: np.ndarray, cutoff: float) -> Hierarchy:
    clusters = AverageLinkage(abundances, aligner.measure)
    for level in stage_levels(cutoff, _F / aligner.usual_length, float(os.environ.get("GA", 2))):
        tops = clusters.hierarchy.tops(level)
        clusters.merge_up_to(level, _cluster_pairs(aligner, abundances, tops, level))
    return clusters.hierarchy


def _cluster_pairs(
    aligner: Aligner, abundances: np.ndarray, tops: np.ndarray, level: float
) -> Iterator[Pairs]:
    """Yield each pair of clusters whose mean k-mer bound is within `level`, once."""
    heads = aligner.by_likeness[tops[aligner.by_likeness] == aligner.by_likeness]
    group_of = np.empty_like(tops)
    group_of[heads] = np.arange(len(heads))
    order = np.argsort(group_of[tops], kind="stable")
    ends = np.cumsum(np.bincount(tops)[heads])
    shares = (abundances / np.bincount(tops, abundances)[tops])[order]
    for first, second in in_batches(plausible_pairs(aligner, order, ends, shares, level)):
        yield heads[first], heads[second]
