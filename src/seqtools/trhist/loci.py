"""Groups placed reads into loci, each with its length distribution, Grubbs test and size."""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from seqtools.trhist import sizing
from seqtools.trhist.anchor import Place
from seqtools.trhist.grubbs import grubbs_test, three_digits
from seqtools.trhist.lengths import ReadLengths
from seqtools.trhist.longreads import LongRead
from seqtools.trhist.motifs import FAMILIAR
from seqtools.trhist.reference import Reference
from seqtools.trhist.settings import FLANK_BASES, LOCUS_GAP, LONG_REPEAT
from seqtools.trhist.tracts import best_tract_either_strand, plain_stretch

COLUMNS = (
    *("chrom", "start", "end", "motif", "familiar", "reference_score", "reads", "full_reads"),
    *("spanning_reads", "inside_reads", "pooled_reads", "longest", "second_longest"),
    *("size", "size_low", "size_high", "size_basis", "lower_bound", "mutation_rate"),
    *("depth", "depth_source", "grubbs_t", "grubbs_p", "lengths", "full_lengths"),
)

_SEARCHED_BASES = 300
_SHORTEST_TRACT = 12
_TOUCHING = 15


class PlacedRead(NamedTuple):
    row: int  # In reads.tsv.gz.
    contig: str
    motif: str
    position: int
    anchor: str
    is_reverse: bool
    aligned: int
    length: int
    mutations: int
    has_left: bool  # Flanks as the reference has them.
    has_right: bool
    is_full: bool
    is_inside: bool
    is_deep: bool
    has_mate: bool


@dataclass(frozen=True)
class Locus:
    chrom: str
    start: int
    end: int
    evidence: sizing.Evidence
    partial: Counter[int]  # Reads by repeat length.
    full: Counter[int]
    mutation_rate: float  # In the longer reads.
    longest_reads: list[tuple[int, bool]]  # (row, is reverse)


def is_inside(read: LongRead, reads: ReadLengths) -> bool:
    has_flank = max(read.bases_before, read.bases_after) >= FLANK_BASES
    return not has_flank and read.read_length >= reads.shortest_full


def placed_read(row: int, read: LongRead, place: Place, reads: ReadLengths) -> PlacedRead:
    flanks = read.bases_before >= FLANK_BASES, read.bases_after >= FLANK_BASES
    inside = is_inside(read, reads)
    return PlacedRead(
        row,
        place.contig,
        read.motif,
        place.position,
        place.anchor,
        place.is_reverse,
        place.aligned,
        read.length,
        read.mutations,
        flanks[place.is_reverse],
        flanks[not place.is_reverse],
        is_full=inside and read.length == read.read_length,
        is_inside=inside,
        is_deep=inside and plain_stretch(read.mate or "")[2] >= LONG_REPEAT // 2,
        has_mate=read.mate is not None,
    )


def group_loci(placed: pl.DataFrame, reference: Reference | None) -> Iterator[Locus]:
    """Yield a locus for each run of `PlacedRead` rows with one motif and no wide gap."""
    members: list[PlacedRead] = []
    for read in map(
        PlacedRead._make, placed.sort("contig", "motif", "position", "row").iter_rows()
    ):
        if members and (
            (read.contig, read.motif) != (members[-1].contig, members[-1].motif)
            or read.position - members[-1].position > LOCUS_GAP
        ):
            yield _locus(members, reference)
            members = []
        members.append(read)
    if members:
        yield _locus(members, reference)


def _locus(by_position: list[PlacedRead], reference: Reference | None) -> Locus:
    members = sorted(by_position, key=lambda read: (-read.length, read.row))
    first = members[0]
    if reference and first.contig in reference.contigs:
        window = (
            by_position[0].position - _SEARCHED_BASES,
            by_position[-1].position + _SEARCHED_BASES,
        )
        start, end, reference_score = _in_reference(members, window, reference)
    else:
        reference_score = max(read.aligned for read in members)
        start, end = _edges(members, reference_score) or _between_mates(members)
    evidence = sizing.Evidence(
        motif=first.motif,
        reference_score=reference_score,
        lengths=[read.length for read in members],
        spanning=[read.length for read in members if read.has_left and read.has_right],
        from_left=sum(read.has_left for read in members),
        from_right=sum(read.has_right for read in members),
        inside=sum(read.is_inside for read in members),
        deep=sum(read.is_deep for read in members),
        has_mates=any(read.has_mate for read in members),
    )
    longer = [read for read in members if read.length >= 0.8 * evidence.second]
    # Reads with a flank show more than those without, so half of the examples have one.
    entering = [read for read in members if not read.is_inside]
    examples = [read for read in members if read.is_inside][:5]
    return Locus(
        first.contig,
        max(start, 0),
        max(end, start + 1, 1),
        evidence,
        Counter(read.length for read in members if not read.is_full),
        Counter(read.length for read in members if read.is_full),
        sum(read.mutations for read in longer) / sum(read.length for read in longer),
        [(read.row, read.is_reverse) for read in [*examples, *entering[: 10 - len(examples)]]],
    )


def _edges(members: list[PlacedRead], width: int) -> tuple[int, int] | None:
    """Return where the flanks of the longest reads end, taking `width` if only one side shows."""
    longest = [read for read in members if read.anchor != "near"]
    longest = [read for read in longest if read.length >= longest[0].length * 0.6]
    left, right = ([r.position for r in longest if r.anchor == side] for side in ("left", "right"))
    if not longest:
        return None
    start = statistics.median_low(left) if left else statistics.median_low(right) - width
    end = statistics.median_low(right) if right else start + width
    return min(start, end), max(start, end)


def _between_mates(members: list[PlacedRead]) -> tuple[int, int]:
    """A forward mate lies left of its repeat, and has the reverse strand as its pair."""
    left = [read.position for read in members if read.is_reverse]
    right = [read.position for read in members if not read.is_reverse]
    start, end = max(left) if left else min(right), min(right) if right else max(left)
    return min(start, end), max(start, end)


def _in_reference(
    members: list[PlacedRead], window: tuple[int, int], reference: Reference
) -> tuple[int, int, int]:
    """Return the reference's repeat at the edges, or else the edges; and the best score nearby."""
    edges = _edges(members, 0)
    (low, high), longest = (max(window[0], 0), window[1]), 0
    while True:
        bases = reference.fetch(members[0].contig, low, high)
        tract = best_tract_either_strand(bases, members[0].motif)
        if tract.length < _SHORTEST_TRACT:
            return *(edges or _between_mates(members)), longest
        start, end, longest = low + tract.start, low + tract.end, max(longest, tract.score)
        if edges and end < edges[0] - _TOUCHING:
            low = end
        elif edges and start > edges[1] + _TOUCHING:
            high = start
        else:
            return start, end, longest


def locus_rows(
    loci: Sequence[Locus],
    expected: Sequence[sizing.Depth],
    unplaced: Mapping[str, int],
    reads: ReadLengths,
) -> Iterator[tuple[Any, ...]]:
    """Yield the rows of loci.tsv, given the depth expected at each locus."""
    evidence = [locus.evidence for locus in loci]
    depths = [sizing.depth_at(*given, reads) for given in zip(evidence, expected, strict=True)]
    shares = sizing.share_unplaced(evidence, depths, unplaced)
    for locus, seen, depth, share in zip(loci, evidence, depths, shares, strict=True):
        size = sizing.size_of(seen, depth, share, reads)
        bins = Counter(min(length, reads.usual - 1) for length in locus.partial.elements())
        t, p = grubbs_test(bins.values(), locus.full.total(), reads.usual)
        yield (
            *(
                locus.chrom,
                locus.start,
                locus.end,
                seen.motif,
                FAMILIAR.get(seen.motif, seen.motif),
            ),
            *(seen.reference_score, len(seen.lengths), locus.full.total(), len(seen.spanning)),
            *(seen.inside, round(share[0]), seen.lengths[0], seen.second),
            *size,
            *("yes" if size.high is None else "no", round(locus.mutation_rate, 4)),
            *(round(depth.total, 1), depth.source),
            *(round(t, 3), three_digits(p)),
            *(_listed(locus.partial), _listed(locus.full)),
        )


def _listed(counts: Counter[int]) -> str | None:
    return ",".join(f"{length}:{count}" for length, count in sorted(counts.items())) or None
