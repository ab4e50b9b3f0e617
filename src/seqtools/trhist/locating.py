"""The stage after a scan: from long repeats to `loci.tsv`, and to the catalog's verdicts."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seqtools import dna, progress
from seqtools.errors import InputError
from seqtools.tables import TableWriter, write_table
from seqtools.trhist import anchor, loci, sizing, verdicts
from seqtools.trhist.catalog import CatalogLocus
from seqtools.trhist.layout import EVIDENCE, LOCI
from seqtools.trhist.lengths import ReadLengths
from seqtools.trhist.longreads import LongRead, read_long_reads
from seqtools.trhist.reference import Reference, layout_of
from seqtools.trhist.track import DepthTrack

log = logging.getLogger(__name__)

Place = Callable[[list[LongRead]], list[anchor.Place | None]]

_READS_A_BATCH = 10_000
_ROWS_A_WRITE = 20_000
# Reads are kept as examples where they outgrow the reference's repeat by this much.
_NOTABLE_GAIN = 20
_EVIDENCE_COLUMNS = ("chrom", "start", "motif", "read", "length", "before", "repeat", "after")


def locate_into(
    target: Path,
    scan: Path,
    summary: dict[str, Any],
    reference: Reference | None,
    catalog: list[CatalogLocus] | None,
    threads: int,
) -> None:
    """Read the tables in `scan`, write to `target`, and add to `summary`.

    A scan of alignments is placed by them, and needs no reference.
    """
    reads = ReadLengths.of_scan(scan)
    track = DepthTrack.of_scan(scan) if summary["aligned"] else None
    identity = _identity(reference, track, str(scan))
    if catalog and summary.get("reference", identity) != identity:
        raise InputError(scan, "its catalog's reads were gathered with another reference")
    placed, unplaced = _place_all(scan, _placer(reference, track, threads), reads, summary)

    order = {name: rank for rank, name in enumerate((track or reference).contigs)}  # type: ignore[union-attr]
    found = list(loci.group_loci(placed, reference)) if len(placed) else []
    found.sort(key=lambda locus: (order[locus.chrom], locus.start, locus.evidence.motif))
    mean = reads.bases / identity["bases"]
    typical = sizing.typical_depth([locus.evidence for locus in found], mean, reads)
    expected = [typical] * len(found)
    if track:
        starts, ends = np.array([(locus.start, locus.end) for locus in found], int).reshape(-1, 2).T
        counted = track.around([locus.chrom for locus in found], starts, ends)
        expected = [sizing.Depth(depth, "counted") for depth in counted.tolist()]
    rows = loci.locus_rows(found, expected, unplaced, reads)
    with TableWriter(target / LOCI, loci.COLUMNS) as table:
        while piece := list(islice(rows, _ROWS_A_WRITE)):
            table.write(zip(*piece, strict=True))
    _write_evidence(target / EVIDENCE, scan, found)

    summary["parameters"]["reference"] = str(reference.path.absolute()) if reference else None
    summary["reference"] = identity
    summary["located"] = {
        "placed": len(placed),
        "unplaced": summary["long_repeats"] - len(placed),
        "loci": len(found),
        "depth": round(typical.total, 2),
        "depth_source": typical.source,
    }
    placeable = summary["long_repeats"] - unplaced.total()
    if placeable >= 20 and 2 * len(placed) < placeable:
        message = "Only %d of %d long repeats with a flank were placed; is the reference right?"
        log.warning(message, len(placed), placeable)
    if catalog and reference:
        summary["catalog"]["statuses"] = verdicts.write_verdicts(
            target, scan, catalog, reference, summary
        )


def _identity(reference: Reference | None, track: DepthTrack | None, source: str) -> dict[str, Any]:
    identity = reference.identity() if reference else {"sequence": None}
    if track and (not reference or track.contigs != reference.contigs):
        if reference:
            reference.check_contigs(track.contigs, source)
        total = max(sum(track.contigs.values()), 1)
        return {"layout": layout_of(track.contigs), "sequence": None, "bases": total}
    return identity


def _placer(reference: Reference | None, track: DepthTrack | None, threads: int) -> Place:
    if track or not reference:
        return lambda reads: [anchor.place_by_alignment(read) for read in reads]
    from seqtools.trhist.aligner import Aligner

    return anchor.Placer(Aligner(reference, threads).align).place


def _place_all(
    scan: Path, place: Place, reads: ReadLengths, summary: dict[str, Any]
) -> tuple[pl.DataFrame, Counter[str]]:
    """Return the placed reads, and by motif the number of inside reads that found no place."""
    frames, unplaced = [], Counter[str]()
    numbered = enumerate(read_long_reads(scan))
    with progress.step("Placing long repeats", summary["long_repeats"]) as advance:
        while batch := list(islice(numbered, _READS_A_BATCH)):
            placed = []
            for (row, read), where in zip(batch, place([read for _, read in batch]), strict=True):
                if where:
                    placed.append(loci.placed_read(row, read, where, reads))
                elif loci.is_inside(read, reads):
                    unplaced[read.motif] += 1
            if placed:
                columns = zip(loci.PlacedRead._fields, zip(*placed, strict=True), strict=True)
                frames.append(pl.DataFrame(dict(columns)))
            advance(len(batch))
    return pl.concat(frames) if frames else pl.DataFrame(), unplaced


def _write_evidence(path: Path, scan: Path, found: list[loci.Locus]) -> None:
    """Write the longest reads of the loci that may be called, on the reference's strand."""
    wanted = {
        row: (rank, locus, is_reverse)
        for rank, locus in enumerate(found)
        if locus.evidence.second >= locus.evidence.reference_score + _NOTABLE_GAIN
        or locus.evidence.inside
        for row, is_reverse in locus.longest_reads
    }

    def examples() -> Iterator[tuple[Any, ...]]:
        for row, read in zip(sorted(wanted), read_long_reads(scan, wanted), strict=True):
            rank, locus, is_reverse = wanted[row]
            parts = [read.left_flank, read.repeat, read.right_flank]
            if is_reverse:
                parts = [dna.reverse_complement(part.encode()).decode() for part in parts[::-1]]
            place = locus.chrom, locus.start, read.motif
            yield rank, -read.length, row, *place, read.read, read.length, *parts

    rows = [example[3:] for example in sorted(examples())]
    write_table(
        path, ((name, [row[i] for row in rows]) for i, name in enumerate(_EVIDENCE_COLUMNS))
    )
