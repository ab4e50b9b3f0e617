"""The scan of a BAM, CRAM or SAM file, in any sort order.

The first pass counts, and notes the names of reads with a long repeat. The second sets aside every
record of those names, which brings mates together without holding reads in memory.
"""

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from seqtools import progress
from seqtools.errors import InputError
from seqtools.files import Peeked, display_name
from seqtools.parallel import Workers
from seqtools.trhist import bam, finder
from seqtools.trhist.bam import CONTIG, END, FLAG, NAME_HASH, OFFSET, SIZE, BamReader, Records
from seqtools.trhist.excerpts import Described, describe, long_repeats
from seqtools.trhist.findings import Examiner, Findings, LaneCount, Recorder, name_lane
from seqtools.trhist.reference import Reference
from seqtools.trhist.settings import FULL_SHARE
from seqtools.trhist.track import MAX_BASES, DepthTrack

_NAMES_A_BATCH = 2_000


class AlignedScan:
    """Scans the lanes of one sample, which must share a reference, and counts their depth."""

    def __init__(
        self,
        examiner: Examiner,
        recorder: Recorder,
        reference: Reference | None,
        scratch: Path,
        workers: Workers,
    ) -> None:
        self._examiner, self._recorder, self._reference = examiner, recorder, reference
        self._scratch, self._workers = scratch, workers
        self.track: DepthTrack | None = None

    def scan(self, file: Peeked, advance: Callable[[float], None]) -> LaneCount:
        self._source = display_name(file)
        with ExitStack() as stack:
            path = Path(file)
            if file.name == "-" or not path.is_file():
                copy = stack.enter_context(tempfile.NamedTemporaryFile(dir=self._scratch))
                shutil.copyfileobj(file, copy)
                copy.flush()
                path = Path(copy.name)
            with self._open(path, file.head) as reader:
                lane, names = self._count(reader, advance)
            kept = stack.enter_context(tempfile.TemporaryFile(dir=self._scratch))
            with self._open(path, file.head) as reader:
                index = self._set_aside(reader, names, kept)
            for described in self._workers.map(self._describe, self._by_name(kept, index)):
                self._recorder.long_reads.add([described])
        return lane

    @contextmanager
    def _open(self, path: Path, head: bytes) -> Iterator[BamReader]:
        if bam.is_bam(head):
            with path.open("rb") as stream:
                yield BamReader(stream, self._source, self._workers)
        else:
            from seqtools.trhist.cram import as_bam

            with as_bam(path, self._source, head, self._reference) as decoded:
                yield BamReader(decoded, self._source, self._workers)

    def _track_for(self, contigs: dict[str, int]) -> DepthTrack:
        if sum(contigs.values()) > MAX_BASES:
            raise InputError(
                self._source, f"its reference is over the limit of {MAX_BASES:,} bases"
            )
        if self._reference and contigs:
            self._reference.check_contigs(contigs, self._source)
        self.track = self.track or DepthTrack(contigs)
        if [*self.track.contigs.items()] != [*contigs.items()]:
            raise InputError(
                self._source, "is aligned to another reference than the file before it"
            )
        return self.track

    def _count(
        self, reader: BamReader, advance: Callable[[float], None]
    ) -> tuple[LaneCount, np.ndarray]:
        track, lane = self._track_for(reader.contigs), LaneCount()
        names, records = bytearray(), Counter[str]()

        def examine(every: Records) -> tuple[Findings, Counter[str], np.ndarray, np.ndarray, str]:
            flags, counts = every.fields[:, FLAG], Counter(read=len(every.fields))
            for reason, flag in bam.SKIPPED.items():
                counts[reason] = int(np.count_nonzero(flags & flag))
                flags = flags[flags & flag == 0]
            counted = every.counted()
            batch, fields = counted.reads(self._source), counted.fields
            findings = self._examiner.examine(batch)
            long = long_repeats(findings.repeats).rows
            # Reads from inside an expansion pile up on the reference's short repeat.
            is_placed = fields[:, FLAG] & bam.UNMAPPED == 0
            is_inside = long[:, finder.LENGTH] >= FULL_SHARE * long[:, finder.READ_LENGTH]
            is_placed[long[is_inside, finder.READ]] = False
            stretches = fields[is_placed, CONTIG : END + 1]
            hashes = fields[long[:, finder.READ], NAME_HASH]
            return findings, counts, stretches, hashes, name_lane(batch)

        for findings, counts, stretches, hashes, first in self._workers.map(examine, reader):
            advance(self._recorder.add([findings], lane))
            lane.first_read = lane.first_read or first
            records.update(counts)
            track.add(stretches)
            names += hashes.tobytes()
        if not lane.reads:
            raise InputError(self._source, "is empty: it holds no reads")
        lane.records = dict(records)
        return lane, np.unique(np.frombuffer(names, np.int64))

    def _set_aside(self, reader: BamReader, names: np.ndarray, kept: BinaryIO) -> np.ndarray:
        """Write the records of `names` to `kept`; return a row of (name, size) for each."""
        shift = 64 - max(16, (8 * len(names)).bit_length())
        may_be_named = np.zeros(1 << 64 - shift, bool)
        may_be_named[names >> shift] = True

        def choose(records: Records) -> tuple[bytes, bytes]:
            fields = records.fields[may_be_named[records.fields[:, NAME_HASH] >> shift]]
            nearest = np.searchsorted(names, fields[:, NAME_HASH]) % max(len(names), 1)
            named = Records(records.data, fields[names[nearest] == fields[:, NAME_HASH]])
            fields, data = named.counted().fields, records.data.data
            pieces = [data[at : at + size] for at, size in fields[:, [OFFSET, SIZE]].tolist()]
            return b"".join(pieces), fields[:, [NAME_HASH, SIZE]].tobytes()

        index = bytearray()
        with progress.step("Finding mates"):
            for content, rows in self._workers.map(choose, reader if len(names) else []):
                kept.write(content)
                index += rows
        kept.flush()
        return np.frombuffer(index, np.int64).reshape(-1, 2)

    def _by_name(self, kept: BinaryIO, index: np.ndarray) -> Iterator[Records]:
        """Yield the records in an order that their names alone decide."""
        names, sizes = index.T
        offsets, order = np.cumsum(sizes) - sizes, np.argsort(names, kind="stable")
        cuts = np.flatnonzero(np.diff(names[order]))[_NAMES_A_BATCH::_NAMES_A_BATCH] + 1
        for rows in np.split(order, cuts):
            places = zip(sizes[rows].tolist(), offsets[rows].tolist(), strict=True)
            data = bytearray().join(os.pread(kept.fileno(), *place) for place in places)
            fields = (records := bam.split_records(data, len(self._contigs))[0]).fields
            by_end = np.lexsort((fields[:, FLAG] & bam.SECOND, fields[:, NAME_HASH]))
            yield Records(records.data, fields[by_end])

    @property
    def _contigs(self) -> list[str]:
        return [*self.track.contigs] if self.track else []

    def _describe(self, records: Records) -> Described:
        batch, contigs = records.reads(self._source), self._contigs
        long = long_repeats(finder.repeats_in(batch, self._examiner.settings))
        ends, reads = 1 + (records.fields[:, FLAG] & bam.SECOND > 0), long.rows[:, finder.READ]
        mates = _mates_of(reads.tolist(), batch.ids(), ends.tolist(), records.fields.tolist())
        alignments = [
            (
                records.alignment(read, contigs),
                records.alignment(mate, contigs) if mate >= 0 else None,
            )
            for read, mate in zip(reads.tolist(), mates, strict=True)
        ]
        described = describe(batch, long, ends[reads], batch, np.array(mates, np.int64))
        return replace(described, alignments=alignments)


def _mates_of(
    reads: list[int], names: list[str], ends: list[int], fields: list[list[int]]
) -> list[int]:
    """Joined files may use a name more than once; the position then tells which mate is meant."""
    by_name, by_position = {}, {}
    for row, key in enumerate(zip(names, ends, strict=True)):
        by_name[key] = by_position[key, fields[row][bam.POSITION]] = row
    wanted = (((names[read], 3 - ends[read]), fields[read][bam.MATE_POSITION]) for read in reads)
    return [by_position.get((key, position), by_name.get(key, -1)) for key, position in wanted]
