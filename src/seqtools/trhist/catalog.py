"""A catalog of disease loci, in the layout of STRchive's BED file."""

import hashlib
import re
from typing import NamedTuple

from seqtools import dna
from seqtools.files import StrPath
from seqtools.sheets import SheetRow, read_sheet
from seqtools.tables import unguard

MAX_LOCI = 20_000
MAX_LOCUS_BASES, MAX_MOTIF_BASES = 100_000, 1_000

_REQUIRED = ("chrom", "start", "end", "pathogenic_motif")
_ALIASES = {
    "chr": "chrom",
    "stop": "end",
    "reference_motif_reference_orientation": "reference_motif",
    "pathogenic_motif_reference_orientation": "pathogenic_motif",
    "pathogenic_min": "threshold",
}
_NOTHING = {"", "none", "na", "nan", "null", "."}


class CatalogLocus(NamedTuple):
    chrom: str
    start: int
    end: int
    id: str
    gene: str | None
    disease: str | None
    inheritance: str | None
    reference_motif: str | None  # Either may list several, with commas.
    pathogenic_motif: str
    threshold: int | None  # In units.

    @property
    def pathogenic_motifs(self) -> list[str]:
        return self.pathogenic_motif.split(",")

    @property
    def motifs(self) -> list[str]:
        return [*self.pathogenic_motifs, *filter(None, (self.reference_motif or "").split(","))]


def read_catalog(path: StrPath) -> list[CatalogLocus]:
    loci: dict[str, CatalogLocus] = {}
    for row in read_sheet(path, _REQUIRED, aliases=_ALIASES):
        if len(loci) == MAX_LOCI:
            raise row.error(f"the catalog is longer than the limit of {MAX_LOCI:,} loci")
        locus = _locus(row)
        if loci.setdefault(locus.id, locus) is not locus:
            raise row.error(f"an earlier line has the id {locus.id!r} too")
    return list(loci.values())


def checksum(catalog: list[CatalogLocus]) -> str:
    return hashlib.sha256(repr(list(map(tuple, catalog))).encode()).hexdigest()[:16]


def contig_key(name: str) -> str:
    """`chr4` and `4` are one chromosome."""
    return name.lower().removeprefix("chr")


def _locus(row: SheetRow) -> CatalogLocus:
    start, end = _whole_number(row, "start"), _whole_number(row, "end")
    if not 0 <= end - start <= MAX_LOCUS_BASES:
        raise row.error(f"its end must be from 0 to {MAX_LOCUS_BASES:,} bases after its start")
    chrom, pathogenic = unguard(row["chrom"]), _motifs(row, "pathogenic_motif")
    if not pathogenic:
        raise row.error("it has no pathogenic motif")
    return CatalogLocus(
        chrom,
        start,
        end,
        _text(row, "id") or f"{chrom}:{start}-{end}",
        _text(row, "gene"),
        _text(row, "disease"),
        _text(row, "inheritance"),
        _motifs(row, "reference_motif"),
        pathogenic,
        _whole_number(row, "threshold") if _text(row, "threshold") else None,
    )


def _text(row: SheetRow, column: str) -> str | None:
    return None if row[column].lower() in _NOTHING else unguard(row[column])


def _whole_number(row: SheetRow, column: str) -> int:
    if not (digits := re.fullmatch(r"([0-9]{1,12})(\.0{1,2})?", row[column])):
        raise row.error(f"its {column} is {row[column]!r}, not a whole number in plain digits")
    return int(digits[1])


def _motifs(row: SheetRow, column: str) -> str | None:
    motifs = re.findall(r"[^,;\s]+", (_text(row, column) or "").upper())
    for motif in motifs:
        if not set(motif) <= set(dna.IUPAC) or len(motif) > MAX_MOTIF_BASES:
            wanted = f"up to {MAX_MOTIF_BASES:,} IUPAC letters"
            raise row.error(f"its {column} is {motif[:40]!r}, not {wanted}")
    return ",".join(motifs) or None
