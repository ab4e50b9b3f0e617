"""`catalog.tsv`: the longest allele at each catalog locus, against its threshold.

A locus is normal only when the reads rule out a pathogenic allele. Any doubt is "not assessed".
"""

import math
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from seqtools.tables import read_table, write_table
from seqtools.trhist.catalog import CatalogLocus
from seqtools.trhist.flanks import FlankRead, Site, sites_of
from seqtools.trhist.layout import CATALOG, CATALOG_READS, LOCI
from seqtools.trhist.reference import Reference
from seqtools.trhist.settings import LONG_REPEAT
from seqtools.trhist.tracts import best_tract_either_strand, is_spelling_of

EXPANDED, NORMAL, NO_READS, NOT_ASSESSED = "expanded", "normal", "no reads", "not assessed"

# With fewer, one allele of two goes unseen more than once in 60 times.
_READS_FOR_NORMAL = 6
_SLACK, _SURE_GAIN = 10, 30
# Against so many spanning reads, one that disagrees is a stray and not the other allele.
_OUTVOTING = 12
# Placed reads see about this far into an allele, from both ends together.
_SEEN_BASES = 250
_LOCI_TEXT = ["chrom", "motif"]
_LOCI_LENGTHS = ["longest", "second_longest", "size", "size_low", "size_high"]
_LOCI_NUMBERS = ["start", "end", "reference_score", "inside_reads", *_LOCI_LENGTHS]


class Allele(NamedTuple):
    """A size in bases. The pathogenic motif's units are counted apart."""

    size: int
    low: int
    high: float
    units: int
    most_units: float


def write_verdicts(
    target: Path, scan: Path, catalog: list[CatalogLocus], reference: Reference, summary: Any
) -> dict[str, int]:
    """Return how many loci have each status."""
    sites = {site.locus.id: site for site in sites_of(catalog, reference)}
    gathered: dict[str, list[FlankRead]] = {locus.id: [] for locus in catalog}
    table = read_table(scan / CATALOG_READS, text=["id", "read"])
    for row in table.cast({pl.Float64: pl.Int64}).iter_rows():
        gathered.setdefault(row[0], []).append(FlankRead(*row))
    loci = read_table(target / LOCI, text=_LOCI_TEXT, columns=[*_LOCI_TEXT, *_LOCI_NUMBERS])
    by_contig, settings = loci.partition_by("chrom", as_dict=True), summary["parameters"]

    rows = []
    for locus in catalog:
        reads, site, allele = gathered[locus.id], sites.get(locus.id), None
        if site:
            placed = _placed_at(locus, by_contig.get((site.contig,), loci.clear()))
            units = range(settings["min_unit"], settings["max_unit"] + 1)
            allele = _longest_allele(site, reads, placed, units)
        status, reason = _judge(site, reads, allele)
        numbers = dict.fromkeys(["size", "size_low", "size_high", "pathogenic_units"])
        if allele:
            known = (None if math.isinf(number) else int(number) for number in allele)
            numbers = dict(zip(numbers, known, strict=False))
        counts = {"reads": len(reads), "spanning_reads": sum(read.spans for read in reads)}
        rows.append({**locus._asdict(), "status": status, **numbers, **counts, "reason": reason})
    write_table(target / CATALOG, {name: [row[name] for row in rows] for name in rows[0]})
    statuses = Counter(row["status"] for row in rows)
    return {status: statuses[status] for status in (EXPANDED, NORMAL, NO_READS, NOT_ASSESSED)}


def _placed_at(locus: CatalogLocus, loci: pl.DataFrame) -> list[dict[str, Any]]:
    """Return the loci that touch a catalog's, less the units that lie outside its ends."""
    start, end, score = map(pl.col, ["start", "end", "reference_score"])
    outside = ((locus.start - start).clip(0) + (end - locus.end).clip(0)).clip(0, score)
    outside -= outside % pl.col("motif").str.len_bytes()
    touching = loci.filter(start <= locus.end + _SLACK, end >= locus.start - _SLACK)
    return touching.with_columns(pl.col(*_LOCI_LENGTHS, "reference_score") - outside).to_dicts()


def _reached(values: list[int], reads: int) -> int:
    """Return the value that so many reads reach, or 0."""
    return sorted(values)[-reads] if len(values) >= reads else 0


def _is_among(motif: str, patterns: list[str]) -> bool:
    return any(is_spelling_of(motif, pattern) for pattern in patterns)


def _longest_allele(
    site: Site, reads: list[FlankRead], placed: list[dict[str, Any]], scanned_units: range
) -> Allele | None:
    """Join what the flanks gathered with the loci that were placed here without the catalog."""
    spanning, entering = ([read for read in reads if read.spans == kind] for kind in (1, 0))
    support = min(len(spanning), 2) or 1
    size = _reached([read.length for read in spanning], support)
    units = _reached([read.units for read in spanning], support)
    # A lone read that spans a longer allele counts with those that only enter it.
    beyond = [read for read in reads if read.length > size + _SLACK * bool(spanning)]
    entered = _reached([read.length for read in beyond], 2)
    is_scanned = all(len(m) in scanned_units and set(m) <= set("ACGT") for m in site.locus.motifs)
    # The flank may be one copy of many, as Alu's is. Placing by mates tells the copies apart.
    if is_scanned and entered >= LONG_REPEAT + _SLACK and len(spanning) >= 2:
        is_refuted = all(locus["second_longest"] < size + _SLACK for locus in placed)
        if is_refuted and (placed or not _reached([read.units for read in beyond], 2) > units):
            entered, reads = 0, spanning
    # Placed reads need less flank than gathered ones, so they see further into an allele.
    own = [locus for locus in placed if _is_among(locus["motif"], site.locus.motifs)]
    longer = [
        locus
        for locus in placed
        if (entered and locus["second_longest"] >= entered - _SLACK)
        or (locus in own and locus["second_longest"] > size + _SLACK)
        or (
            locus["inside_reads"] >= 3
            and locus["size_low"] > locus["reference_score"] + LONG_REPEAT
        )
    ]
    shortest = min(map(len, site.locus.pathogenic_motifs))
    units_entered = _reached([read.units for read in entering], 3)
    # The pathogenic motif may be an insertion that is shorter than the spanned allele.
    is_inserted = units * shortest + _SLACK < units_entered * shortest <= size
    if not (spanning or entered or longer):
        return None

    low = size = max(size, entered)
    high: float = math.inf if (entered or is_inserted) and not longer else size
    units = max(units, units_entered if entered or is_inserted else 0)
    most_units = math.inf if math.isinf(high) else units
    for locus in longer:
        upper = math.inf if locus["size_high"] is None else max(locus["size_high"], low)
        size, low, high = max(size, locus["size"]), max(low, locus["size_low"]), max(high, upper)
        motif = locus["motif"]
        if _is_among(motif, site.locus.pathogenic_motifs):
            # Counting reads can size the reference's own allele past a threshold close by.
            is_sure = locus["size_low"] >= locus["reference_score"] + _SURE_GAIN
            tract = locus["size"] if is_sure else min(locus["size"], locus["second_longest"])
            units = max(units, int(tract) // len(motif))
            most_units = max(most_units, upper / len(motif))
        elif upper > _SEEN_BASES:
            most_units = max(most_units, upper / shortest)
    if len(spanning) < _OUTVOTING:
        lone = max([0, *(read.length for read in reads), *(locus["longest"] for locus in own)])
        if lone > high + _SLACK:
            high = most_units = math.inf
        most_units = max([most_units, *(read.units for read in spanning)])
    return Allele(size, low, high, units, max(most_units, units))


def _judge(
    site: Site | None, reads: list[FlankRead], allele: Allele | None
) -> tuple[str, str | None]:
    if site is None:
        return NOT_ASSESSED, "the locus is not in the reference"
    threshold = site.locus.threshold
    if threshold is None:
        return NOT_ASSESSED, "the catalog gives no threshold"
    if site.units_in(site.allele) >= threshold:
        return NOT_ASSESSED, "the reference itself reaches the threshold"
    if allele and allele.units >= threshold:
        return EXPANDED, None
    repeated = max(best_tract_either_strand(site.allele, m).length for m in site.locus.motifs)
    if repeated < min(len(site.allele) // 2, 2 * _SLACK):
        return NOT_ASSESSED, "the reference has no such repeat here; is the catalog for its build?"
    if not reads and not allele:
        return NO_READS, None
    if allele is None or len(reads) < _READS_FOR_NORMAL:
        return NOT_ASSESSED, "too few reads to have seen both alleles"
    if allele.most_units >= threshold:
        return NOT_ASSESSED, "no read spans the longest allele, which may reach the threshold"
    return NORMAL, None
