"""The depth at a locus and the size of its longest allele.

An allele shorter than a read is measured by the reads that span it. A longer one holds reads in
proportion to its size and to the depth of its haplotype.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from seqtools.trhist.lengths import ReadLengths
from seqtools.trhist.settings import LONG_REPEAT

# Reads of one allele differ by this much, as a repeat may take in a few bases of its flank.
_SLACK = 6
# Both alleles of a repeat this long are all but sure to be long repeats.
SURELY_LONG = 70
_ENOUGH_ENTRIES = 8
# A read that spans is two entries, and mates overlap: counts vary more than Poisson's law says.
_DISPERSION = 1.5
_ODDS_AGAINST_TWO_ALLELES = 10
# Placed reads for each unit of depth level off. Far below that, pairs come from elsewhere.
_NEAR_THE_TOP, _LEAST_LEVEL, _NEGLIGIBLE = 0.75, 0.6, 0.05
_Z = 1.96
# The share of a sample's ordinary loci that show (all, half) of its depth, and neither.
_ALLELES_SEEN, _ODD_LOCI = [(1, 0.45), (0.5, 0.35)], 0.2
# Reads that cannot be placed make the loci look shallower than they are.
_AGREEMENT = 0.65, 1.2
_ENOUGH_LOCI, _LOG_ODDS_AGAINST_MEAN = 3, 4


@dataclass(frozen=True)
class Evidence:
    motif: str
    reference_score: int
    lengths: list[int]  # Of every read, longest first.
    spanning: list[int]  # Of the reads with both flanks, longest first.
    from_left: int
    from_right: int
    inside: int  # Reads that are long enough to be full, and have no flank.
    deep: int  # Of those, the ones whose mate runs into a repeat too.
    has_mates: bool

    @property
    def second(self) -> int:
        """The length that two reads reach."""
        return self.lengths[1] if len(self.lengths) > 1 else 0

    @property
    def is_one_sided(self) -> bool:
        return min(self.from_left, self.from_right) == 0 and self.entries >= 2 * _ENOUGH_ENTRIES

    @cached_property
    def entries(self) -> int:
        sides = self.from_left, self.from_right
        return 2 * max(sides) if min(sides) == 0 and max(sides) >= _ENOUGH_ENTRIES else sum(sides)

    @cached_property
    def spanned(self) -> int:
        """The longest allele that three spanning reads agree on, or 0."""
        triples = zip(self.spanning, self.spanning[2:], strict=False)
        return next((high for high, low in triples if high - low <= 2), 0)


class Depth(NamedTuple):
    total: float
    source: str
    relative_error: float = 0.05
    alleles: int = 2  # How many alleles share it, the longest being one.

    @property
    def of_allele(self) -> float:
        return max(self.total, 1) / self.alleles


class Size(NamedTuple):
    size: int
    low: int
    high: int | None  # None where the size is a lower bound.
    basis: str


def typical_depth(loci: Sequence[Evidence], mean: float, reads: ReadLengths) -> Depth:
    """Return the mean depth if the sample's ordinary loci bear it out, and else their depth.

    At such a locus both alleles are long repeats, or one is. On the scale of square roots, counts
    have one spread whatever their size.
    """
    entries = [
        locus.entries
        for locus in loci
        if LONG_REPEAT <= locus.reference_score <= locus.second + _SLACK and not locus.inside
    ]
    if len(entries) < _ENOUGH_LOCI or mean <= 0:
        return Depth(mean, "mean")
    counts, loci_with = np.unique(entries, return_counts=True)
    depths = np.append(mean, np.geomspace(counts[0], 2 * counts[-1], 400) / reads.entries_per_depth)
    from_both = depths[:, None] * reads.entries_per_depth
    likelihood = _ODD_LOCI / math.sqrt(counts[-1]) + sum(
        weight * np.exp(-2 * (np.sqrt(counts) - np.sqrt(from_both * share)) ** 2 / _DISPERSION)
        for share, weight in _ALLELES_SEEN
    )
    fits = np.log(likelihood) @ loci_with
    own = float(depths[fits.argmax()])
    is_off = (
        fits.max() - fits[0] > _LOG_ODDS_AGAINST_MEAN
        and not _AGREEMENT[0] < own / mean < _AGREEMENT[1]
    )
    error = 0.05 + math.sqrt(_DISPERSION / max(sum(entries), 1))
    return Depth(own, "loci", error) if is_off else Depth(mean, "mean")


def depth_at(locus: Evidence, expected: Depth, reads: ReadLengths) -> Depth:
    """Use the expected depth where the reads that enter the repeat agree with it, else theirs."""
    two_seen = 0 < locus.spanned < locus.second - _SLACK
    from_both = expected.total * reads.entries_per_depth
    fewest = from_both if two_seen else from_both / 2
    is_low = locus.entries < fewest - 3 * math.sqrt(_DISPERSION * fewest)
    may_hide_an_allele = bool(locus.spanning) or locus.reference_score >= 0.6 * reads.usual
    # Two expanded alleles are rare, so reads beyond even their number soon speak against the depth.
    deviations = 3 if may_hide_an_allele else 1
    is_high = locus.entries > 1.1 * from_both + deviations * math.sqrt(_DISPERSION * from_both)
    # A repeat that only just reaches 50 bases, or a stray read, says nothing about depth.
    is_telling = locus.entries >= (1 if locus.reference_score >= SURELY_LONG else _ENOUGH_ENTRIES)
    if locus.entries and (is_high or (is_low and is_telling)):
        own = locus.entries / reads.entries_per_depth
        alleles = 2 if two_seen or (is_high and may_hide_an_allele) else 1
        return Depth(own, "locus", math.sqrt(_DISPERSION / locus.entries), alleles)
    log_odds = locus.entries * math.log(2) - from_both / 2
    is_homozygous = log_odds > math.log(_ODDS_AGAINST_TWO_ALLELES) and not may_hide_an_allele
    return expected._replace(alleles=1 if is_homozygous else 2)


def share_unplaced(
    loci: Sequence[Evidence], depths: Sequence[Depth], unplaced: Mapping[str, int]
) -> list[tuple[float, int, int]]:
    """Return each locus's (likely, least, most) share of its motif's unplaced inside reads.

    Both reads of a pair lie inside only an allele longer than the fragment. Such an allele also
    has many inside reads that are placed, some with a mate that runs into the repeat.
    """
    reaches: dict[str, dict[int, float]] = defaultdict(dict)
    for row, (locus, depth) in enumerate(zip(loci, depths, strict=True)):
        if locus.inside >= 2 and unplaced.get(locus.motif):
            reaches[locus.motif][row] = (locus.inside + locus.deep) / depth.of_allele
    shares = [(0.0, 0, 0)] * len(loci)
    for motif, by_row in reaches.items():
        # Those counts level off at the fragment's length, so loci near the top share evenly.
        level = max(_NEAR_THE_TOP * max(by_row.values()), _LEAST_LEVEL)
        weights = {row: min(reach / level, 1) ** 6 for row, reach in by_row.items()}
        pool, total = unplaced[motif], max(sum(weights.values()), 1)
        for row, weight in weights.items():
            is_sole = weight / total > 1 - _NEGLIGIBLE and loci[row].deep >= 2
            most = round(pool * min(weight / _NEGLIGIBLE**2, 1))
            shares[row] = pool * weight / total, round(pool * weight / total) * is_sole, most
    return shares


def size_of(
    locus: Evidence, depth: Depth, share: tuple[float, int, int], reads: ReadLengths
) -> Size:
    reached = locus.second or locus.lengths[0]
    spanning = [length for length in locus.spanning if length >= reached - _SLACK]
    if spanning and locus.inside < 2:
        size = statistics.median_low(spanning)
        return Size(size, min(spanning[-1], reached), spanning[0], "spanning reads")

    def size_for(pooled: float, z: float) -> int:
        count = locus.inside + pooled
        # Unplaced reads come in pairs. The quantile is Wilson and Hilferty's, of a gamma.
        variance = (count + pooled) / count**2 + depth.relative_error**2 if count else 1
        count += (z > 0) * max(1, variance * count)
        variance = min(variance, 1)
        quantile = (
            count * max(1 - variance / 9 + z * math.sqrt(variance) / 3, 0) ** 3 if z else count
        )
        return max(round(reads.size_holding(quantile, depth.of_allele)), reached)

    likely, least, most = share
    # Without mates, or with one flank only, the far side of the allele is out of sight.
    is_open = not locus.has_mates or locus.is_one_sided
    high = None if is_open else size_for(most, _Z)
    if not locus.inside:
        return Size(reached, reached, high, "longest reads")
    basis = "full reads" if likely < 1 else "full pairs" if least else "shared full pairs"
    return Size(size_for(likely, 0), size_for(least, -_Z), high, basis)
