"""What a scan keeps of one batch of reads, and where it goes."""

import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Self

import numpy as np

from seqtools.reads import ReadBatch
from seqtools.tables import TableWriter
from seqtools.trhist.excerpts import LongReadWriter
from seqtools.trhist.finder import Repeats, length_range, repeats_in
from seqtools.trhist.flanks import FlankIndex, FlankRead
from seqtools.trhist.layout import CATALOG_READS
from seqtools.trhist.settings import ScanSettings
from seqtools.trhist.tally import Tally


@dataclass(frozen=True)
class Findings:
    repeats: Repeats
    read_lengths: dict[int, int]
    flank_reads: list[tuple[int, FlankRead]]  # With the row of each.


@dataclass(frozen=True)
class Examiner:
    """The part of a scan that runs in any thread."""

    settings: ScanSettings
    flanks: FlankIndex | None

    def examine(self, batch: ReadBatch) -> Findings:
        shortest, longest = length_range(batch.spans)
        if shortest == longest:
            counted = {longest: len(batch)}
        else:
            sizes, counts = np.unique(batch.lengths, return_counts=True)
            counted = dict(zip(sizes.tolist(), counts.tolist(), strict=True))
        flank_reads = self.flanks.reads_in(batch) if self.flanks else []
        return Findings(repeats_in(batch, self.settings), counted, flank_reads)


@dataclass
class LaneCount:
    """Enough to know a lane again when it is given twice."""

    first_read: str = ""
    reads: int = 0
    bases: int = 0
    records: dict[str, int] = field(default_factory=dict)


class Recorder:
    """The part of a scan that runs in order, and writes."""

    def __init__(self, folder: Path, *, has_catalog: bool) -> None:
        self.tally = Tally()
        self._stack = ExitStack()
        self.long_reads = self._stack.enter_context(LongReadWriter(folder))
        if has_catalog:
            table = TableWriter(folder / CATALOG_READS, FlankRead._fields)
            self._catalog_reads = self._stack.enter_context(table)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def add(self, ends: Sequence[Findings], lane: LaneCount) -> int:
        """Record a batch, or a batch and its mates; return the number of reads."""
        before = lane.reads
        for findings in ends:
            self.tally.add(findings.repeats, findings.read_lengths)
            for length, count in findings.read_lengths.items():
                lane.reads += count
                lane.bases += length * count
        # Mates are put side by side, so that the cuts between batches leave no trace.
        gathered = sorted((read for end in ends for read in end.flank_reads), key=itemgetter(0))
        if gathered:
            self._catalog_reads.write(zip(*(read for _, read in gathered), strict=True))
        return lane.reads - before


def name_lane(batch: ReadBatch) -> str:
    """Return a checksum of the first read, or nothing for an empty batch."""
    first = batch[:1]
    read = "".join(first.ids()).encode() + b"".join(first.sequences())
    return f"{zlib.crc32(read):08x}" if len(first) else ""
