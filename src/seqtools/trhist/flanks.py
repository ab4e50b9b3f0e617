"""Gathers the reads of catalog loci by their flanks, and measures what lies between the flanks."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seqtools import dna
from seqtools.fastx import SEQUENCE, SEQUENCE_END
from seqtools.jit import kernel
from seqtools.reads import ReadBatch
from seqtools.trhist.catalog import CatalogLocus, contig_key
from seqtools.trhist.reference import Reference
from seqtools.trhist.screen import pack, word_at
from seqtools.trhist.tracts import LENIENT, STRICT, best_tract

# A read is looked up every 8 bases by 16 of them, so 24 bases of a flank are enough to find it.
_FLANK, _WORD, _LEAST_OVERLAP = 40, 16, 24
_BASES_A_MISMATCH = 12
# With one flank found, fewer bases tell the other, once they are past any that go on repeating.
_LEAST_OF_FAR_FLANK = 10
_LEAST_REPEAT = 6
_LONGEST_ALLELE = 50_000
_MULTIPLIER = 0x9E3779B1
# A locus has four probes: its left and right flank, then their reverse complements.
_PROBES = 4


class FlankRead(NamedTuple):
    """A read at a catalog locus. Unless it spans the locus, its numbers are lower bounds."""

    id: str
    read: str
    spans: int
    length: int
    units: int  # Of the pathogenic motif.


@dataclass(frozen=True)
class Site:
    """A catalog locus in the reference."""

    locus: CatalogLocus
    contig: str
    left: bytes
    allele: bytes
    right: bytes

    def overhang(self, *, on_right: bool) -> int:
        """Return how far a flank goes on like the repeat."""
        lengths = []
        for motif in self.locus.motifs:
            flank, unit = (self.right, motif) if on_right else (self.left[::-1], motif[::-1])
            tract = best_tract(flank, unit, STRICT)
            lengths.append(tract.end if tract.start < min(len(motif), 3) else 0)
        return max(lengths)

    def units_in(self, bases: bytes) -> int:
        """Count the units of the longest tract of a pathogenic motif."""
        motifs = self.locus.pathogenic_motifs
        return max(best_tract(bases, motif, STRICT).length // len(motif) for motif in motifs)


def sites_of(catalog: list[CatalogLocus], reference: Reference) -> Iterator[Site]:
    """Yield the loci that lie in the reference, with room for both flanks."""
    contigs = {contig_key(name): name for name in reference.contigs}
    for locus in catalog:
        contig = locus.chrom
        if contig not in reference.contigs:
            contig = contigs.get(contig_key(contig), "")
        bases = reference.fetch(contig, locus.start - _FLANK, locus.end + _FLANK)
        if len(bases) == locus.end - locus.start + 2 * _FLANK:
            yield Site(locus, contig, bases[:_FLANK], bases[_FLANK:-_FLANK], bases[-_FLANK:])


class FlankIndex:
    def __init__(self, catalog: list[CatalogLocus], reference: Reference) -> None:
        self._sites = list(sites_of(catalog, reference))
        self._overhangs = [
            [s.overhang(on_right=side) for side in (False, True)] for s in self._sites
        ]
        probes: list[bytes] = []
        entries = []
        for site in self._sites:
            forward = site.left + site.allele + site.right
            for strand in forward, dna.reverse_complement(forward):
                for flank in strand[:_FLANK], strand[-_FLANK:]:
                    for offset in range(_FLANK - _WORD + 1):
                        word = flank[offset : offset + _WORD]
                        # A word that the repeat holds too would not tell where the flank ends.
                        if strand.find(word) == strand.rfind(word) and b"N" not in word:
                            entries.append((_key(word), len(probes), offset))
                    probes.append(flank)
        self._probes = np.frombuffer(b"".join(probes), np.uint8).reshape(-1, _FLANK)
        table = np.array(entries, np.int64).reshape(-1, 3)
        self._shift = 32 - min((16 * len(table) + 1).bit_length(), 24)
        slots = (table[:, 0].astype(np.uint32) * np.uint32(_MULTIPLIER)) >> self._shift
        self._entries = table[np.argsort(slots, kind="stable")]
        counts = np.bincount(slots, minlength=1 << 32 - self._shift)
        self._firsts = np.append(0, np.cumsum(counts)).astype(np.int32)

    def reads_in(self, batch: ReadBatch) -> list[tuple[int, FlankRead]]:
        planes = np.zeros((2, int(batch.lengths.max(initial=0)) // 32 + 4), np.uint32)
        lookup = self._firsts, self._entries, self._probes, self._shift
        hits, count = np.empty((0, 3), np.int64), 1024
        while count > len(hits):
            hits = np.empty((count, 3), np.int64)
            count = _look_up(batch.text, batch.spans, *lookup, planes, planes.view(np.uint8), hits)

        by_read = defaultdict(list)
        for row, probe, start in hits[:count].tolist():
            by_read[row, probe // _PROBES].append((probe % _PROBES, start))
        found = []
        for (row, site), seen in by_read.items():
            measures = (self._measure(batch, row, site, *hit) for hit in dict.fromkeys(seen))
            if best := max(filter(None, measures), default=None):
                name = batch[row : row + 1].ids()[0]
                found.append((row, FlankRead(self._sites[site].locus.id, name, *best)))
        return found

    def _measure(
        self, batch: ReadBatch, row: int, number: int, probe: int, start: int
    ) -> tuple[int, int, int] | None:
        """Return (spans, length, units), given where in the text a probe starts."""
        site, is_reverse, repeat_follows = self._sites[number], probe >= 2, probe % 2 == 0
        first, last = batch.spans[row, SEQUENCE : SEQUENCE_END + 1].tolist()
        if repeat_follows:
            beyond = batch.text[start + _FLANK : last][:_LONGEST_ALLELE].tobytes()
        else:
            beyond = batch.text[first:start][-_LONGEST_ALLELE:].tobytes()
        if is_reverse:
            beyond = dna.reverse_complement(beyond)
        # Reading away from the flank that was found makes both sides alike.
        is_rightward = repeat_follows != is_reverse
        step = 1 if is_rightward else -1
        far, overhang = (site.left, site.right)[is_rightward], self._overhangs[number][is_rightward]
        beyond, least = beyond[::step], min(_LEAST_OF_FAR_FLANK + overhang, _FLANK)
        length = _find_flank(*(np.frombuffer(b, np.uint8) for b in (beyond, far[::step])), least)
        # Flanks with nothing between them are another copy's, as where a repeat lies in an Alu.
        if length == 0 and site.allele:
            return None
        if length >= 0:
            return 1, length, site.units_in(beyond[:length][::step])

        beyond = beyond[: max(len(beyond) - overhang, 0)]
        tracts = (best_tract(beyond, motif[::step], LENIENT) for motif in site.locus.motifs)
        length = 0
        # One motif may take over from another.
        for _, tract_start, tract_end in sorted(tracts, key=lambda tract: tract.start):
            if tract_start <= length + _LEAST_OVERLAP and tract_end - tract_start >= _LEAST_REPEAT:
                length = max(length, tract_end)
        return (0, length, site.units_in(beyond[:length][::step])) if length else None


def _key(word: bytes) -> int:
    return sum((letter >> 1 & 1 | (letter >> 2 & 1) << _WORD) << i for i, letter in enumerate(word))


@kernel
def _look_up(
    text: np.ndarray,
    spans: np.ndarray,
    firsts: np.ndarray,
    entries: np.ndarray,
    probes: np.ndarray,
    shift: int,
    planes: np.ndarray,
    plane_bytes: np.ndarray,
    hits: np.ndarray,
) -> int:
    """Count the (read, probe, probe's start in the text) that match; store those that fit.

    The probe's end that faces the repeat must lie within the read.
    """
    count = 0
    for read in range(len(spans)):
        first, last = spans[read, SEQUENCE], spans[read, SEQUENCE_END]
        pack(text, first, last, planes)
        for byte in range((last - first - _WORD) // 8 + 1):
            low, high = word_at(plane_bytes, 0, byte), word_at(plane_bytes, 1, byte)
            key = np.int64(low) & 0xFFFF | (np.int64(high) & 0xFFFF) << _WORD
            slot = (key * _MULTIPLIER & 0xFFFFFFFF) >> shift
            for entry in range(firsts[slot], firsts[slot + 1]):
                probe, start = entries[entry, 1], first + 8 * byte - entries[entry, 2]
                if (
                    entries[entry, 0] != key
                    or not first <= start + _FLANK * (1 - probe % 2) <= last
                ):
                    continue
                mismatches, overlap = 0, min(start + _FLANK, last) - max(start, first)
                for at in range(max(start, first), min(start + _FLANK, last)):
                    mismatches += text[at] != probes[probe, at - start]
                if overlap >= _LEAST_OVERLAP and mismatches * _BASES_A_MISMATCH <= overlap:
                    if count < len(hits):
                        hits[count, 0], hits[count, 1], hits[count, 2] = read, probe, start
                    count += 1
    return count


@kernel
def _find_flank(bases: np.ndarray, flank: np.ndarray, least: int) -> int:
    """Return where the best match to `least` or more of a flank's first bases starts, or -1."""
    best, best_start = 0, -1
    for start in range(len(bases) - least + 1):
        score = 0
        for at in range(min(len(flank), len(bases) - start)):
            score += 1 if bases[start + at] == flank[at] else -4
            if score < -8:
                break
            # Well inside a read, a few matching bases are more likely chance than a flank.
            is_enough = score >= least and (score >= least + 6 or start + at + 1 == len(bases))
            if (is_enough or (at + 1 == len(flank) and score >= len(flank) - 10)) and score > best:
                best, best_start = score, start
    return best_start
