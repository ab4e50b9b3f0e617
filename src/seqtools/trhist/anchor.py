"""Places long repeats on the reference, by a flank or by the mate.

Only sequence that is free of repeats may anchor: a repeat aligns wherever the reference happens to
hold its longest copy.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from seqtools.trhist.longreads import MIN_ANCHOR, LongRead
from seqtools.trhist.settings import LOCUS_GAP
from seqtools.trhist.tracts import plain_stretch

Align = Callable[[list[str]], list[str | None]]

MIN_MAPQ = 20
# Most reads of a locus share the bases next to the repeat, so these are aligned only once. As
# they are few, they must beat any other place by more than a SNP.
_INNER_BASES, _MIN_INNER_MAPQ = 50, 50
_MOST_REMEMBERED = 500_000
_MOST_CLIPPED_AT_AN_EDGE = 10
_OPERATION = re.compile(r"(\d+)(\D)")


class Place(NamedTuple):
    contig: str
    position: int
    is_reverse: bool  # The strand of the read with the repeat.
    anchor: str  # "left" or "right" if `position` is that edge of the repeat, else "near".
    aligned: int = 0  # Bases of the repeat that a BAM aligns there.


class _Anchor(NamedTuple):
    """A stretch of a flank or of the mate; the repeat lies after its end or before its start."""

    sequence: str
    start: int
    end: int
    repeat_follows: bool
    touches_repeat: bool = False
    is_mate: bool = False

    @property
    def bases(self) -> str:
        return self.sequence[self.start : self.end]


class Placer:
    """Places reads with an aligner, trying the cheapest kind of anchor first."""

    def __init__(self, align: Align) -> None:
        self._align = align
        self._inner_alignments: dict[str, str | None] = {}

    def place(self, reads: list[LongRead]) -> list[Place | None]:
        places: list[Place | None] = [None] * len(reads)
        for choose, align, min_mapq in [
            (_inner_flank, self._align_inner, _MIN_INNER_MAPQ),
            (_mate, self._align, MIN_MAPQ),
            (_left_flank, self._align, MIN_MAPQ),
            (_right_flank, self._align, MIN_MAPQ),
        ]:
            chosen = ((row, choose(read)) for row, read in enumerate(reads) if not places[row])
            anchors = [(row, anchor) for row, anchor in chosen if anchor]
            alignments = align([anchor.bases for _, anchor in anchors])
            for (row, anchor), alignment in zip(anchors, alignments, strict=True):
                size = anchor.end - anchor.start
                places[row] = _project(alignment, anchor._replace(start=0, end=size), min_mapq)
        return places

    def _align_inner(self, flanks: list[str]) -> list[str | None]:
        known = self._inner_alignments
        if len(known) > _MOST_REMEMBERED:
            known.clear()
        new = dict.fromkeys(flank for flank in flanks if flank not in known)
        plain = [flank for flank in new if 4 * plain_stretch(flank)[2] <= _INNER_BASES]
        known |= new | dict(zip(plain, self._align(plain), strict=True))
        return [known[flank] for flank in flanks]


def place_by_alignment(read: LongRead) -> Place | None:
    """Place a read of a BAM file by the alignment of a flank, or else by its mate's."""
    offsets = read.bases_before - len(read.left_flank), read.bases_before + read.length
    place = None
    for choose, offset in zip((_left_flank, _right_flank), offsets, strict=True):
        if not place and (flank := choose(read)):
            flank = flank._replace(start=flank.start + offset, end=flank.end + offset)
            place = _project(read.alignment, flank, MIN_MAPQ)
    if not place and (mate := _mate(read)):
        place = _project(read.mate_alignment, mate, MIN_MAPQ)
    if place and read.alignment:
        contig, _, _, blocks = _aligned_blocks(read.alignment, read.bases_before, offsets[1])
        if contig == place.contig and blocks and abs(blocks[0][1] - place.position) < 2 * LOCUS_GAP:
            return place._replace(aligned=sum(size for _, _, size in blocks))
    return place


def _inner_flank(read: LongRead) -> _Anchor | None:
    if read.bases_before >= max(_INNER_BASES, read.bases_after):
        size = len(read.left_flank)
        return _Anchor(read.left_flank, size - _INNER_BASES, size, True, True)
    if read.bases_after >= _INNER_BASES:
        return _Anchor(read.right_flank, 0, _INNER_BASES, False, True)
    return None


def _plain_part(sequence: str, repeat_follows: bool, *, is_mate: bool = False) -> _Anchor | None:
    start, end, _ = plain_stretch(sequence) if len(sequence) >= MIN_ANCHOR else (0, 0, 0)
    touches = not is_mate and (end == len(sequence) if repeat_follows else start == 0)
    anchor = _Anchor(sequence, start, end, repeat_follows, touches, is_mate)
    return anchor if end - start >= MIN_ANCHOR else None


def _mate(read: LongRead) -> _Anchor | None:
    return _plain_part(read.mate or "", True, is_mate=True)


def _left_flank(read: LongRead) -> _Anchor | None:
    return _plain_part(read.left_flank, True)


def _right_flank(read: LongRead) -> _Anchor | None:
    return _plain_part(read.right_flank[: read.bases_after], False)


def _aligned_blocks(
    alignment: str, start: int, end: int
) -> tuple[str, bool, int, list[tuple[int, int, int]]]:
    """Return the contig, strand, MAPQ and aligned blocks of read[start:end].

    A block is (bases from the stretch's start on the reference's strand, position, size).
    """
    contig, first, strand, cigar, mapq = alignment.rsplit(",", 4)
    operations = [(int(size), kind) for size, kind in _OPERATION.findall(cigar)]
    if strand == "-":
        length = sum(size for size, kind in operations if kind in "MIS=X")
        start, end = length - end, length - start
    blocks, at, position = [], 0, int(first) - 1
    for size, kind in operations:
        low, high = max(at, start), min(at + size, end)
        if kind in "M=X" and low < high:
            blocks.append((low - start, position + low - at, high - low))
        at += size * (kind in "MIS=X")
        position += size * (kind in "MDN=X")
    return contig, strand == "-", int(mapq), blocks


def _project(alignment: str | None, anchor: _Anchor, min_mapq: int) -> Place | None:
    """Return where the anchor's end that faces the repeat lies, if the anchor aligns uniquely."""
    if alignment is None:
        return None
    contig, is_reverse, mapq, blocks = _aligned_blocks(alignment, anchor.start, anchor.end)
    size = anchor.end - anchor.start
    if mapq < min_mapq or sum(block[2] for block in blocks) < max(MIN_ANCHOR, min(size, 100) / 2):
        return None
    if anchor.repeat_follows != is_reverse:
        offset, position, bases = blocks[-1]
        side, position, clipped = "left", position + bases, size - offset - bases
    else:
        side, (clipped, position, _) = "right", blocks[0]
    is_edge = anchor.touches_repeat and clipped <= _MOST_CLIPPED_AT_AN_EDGE
    return Place(contig, position, is_reverse != anchor.is_mate, side if is_edge else "near")
