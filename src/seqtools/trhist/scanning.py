"""The scan of one sample: its lanes, in order, into one folder."""

import itertools
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from seqtools import progress
from seqtools.errors import InputError, OptionError
from seqtools.files import Peeked, StrPath, display_name
from seqtools.pairs import deinterleave, read_pairs
from seqtools.parallel import Workers
from seqtools.reads import ReadBatch, read_batches
from seqtools.results import Draft
from seqtools.trhist import bam
from seqtools.trhist.aligned import AlignedScan
from seqtools.trhist.catalog import checksum, read_catalog
from seqtools.trhist.excerpts import Described, describe, long_repeats
from seqtools.trhist.finder import READ
from seqtools.trhist.findings import Examiner, Findings, LaneCount, Recorder, name_lane
from seqtools.trhist.flanks import FlankIndex
from seqtools.trhist.reference import open_reference
from seqtools.trhist.settings import ScanSettings

log = logging.getLogger(__name__)

_NAMES_CHECKED = 20


@dataclass(frozen=True, kw_only=True)
class Lanes:
    """A sample's files. FASTQ files come in pairs, unless there is one or a flag says otherwise."""

    files: Sequence[StrPath]
    interleaved: bool = False
    single_end: bool = False
    phred64: bool = False

    def __post_init__(self) -> None:
        if not self.files:
            raise OptionError("give at least one file of reads")
        if self.interleaved and self.single_end:
            raise OptionError("--interleaved and --single-end exclude each other")


def scan_into(
    draft: Draft,
    lanes: Lanes,
    settings: ScanSettings,
    *,
    reference_path: StrPath | None,
    catalog_path: StrPath | None,
    part: tuple[int, int] | None,
    threads: int | None,
) -> None:
    if catalog_path is not None and reference_path is None:
        raise OptionError("--catalog needs --reference, which holds the flanks of its loci")
    if part and not 1 <= part[0] <= part[1]:
        raise OptionError(f"--part I/N needs I from 1 to N, not {part[0]}/{part[1]}")
    _refuse_missing_and_repeated(lanes.files)
    catalog = None if catalog_path is None else read_catalog(catalog_path)
    summary = draft.summary
    summary["parameters"] = {**asdict(settings), "reference": None}
    with open_reference(reference_path, draft.folder) as reference:
        examiner = Examiner(
            settings, FlankIndex(catalog, reference) if catalog and reference else None
        )
        with (
            Workers(threads) as workers,
            Recorder(draft.folder, has_catalog=bool(catalog)) as recorder,
        ):
            aligned = AlignedScan(examiner, recorder, reference, draft.folder, workers)
            with progress.step("Scanning reads") as advance:
                counts = list(_scan_lanes(lanes, examiner, recorder, aligned, workers, advance))
        summary |= recorder.tally.write(draft.folder)
        summary["lanes"] = [asdict(count) for count in counts]
        summary["part"] = part
        summary["aligned"] = bool(aligned.track and aligned.track.contigs)
        if aligned.track and summary["aligned"]:
            aligned.track.write(draft.folder)
        if catalog:
            summary["catalog"] = {"loci": len(catalog), "checksum": checksum(catalog)}
        if reference or summary["aligned"]:
            from seqtools.trhist.locating import locate_into

            locate_into(draft.folder, draft.folder, summary, reference, catalog, workers.threads)


def _refuse_missing_and_repeated(files: Sequence[StrPath]) -> None:
    """Before hours of work on the first lane."""
    seen: dict[Any, int] = {}
    for number, path in enumerate(files):
        key = "-" if str(path) == "-" else ((status := os.stat(path)).st_dev, status.st_ino)
        if seen.setdefault(key, number) != number:
            names = f"{display_name(files[seen[key]])} and {display_name(path)}"
            raise InputError(names, "are one file, given twice or as both mates")


def _scan_lanes(
    lanes: Lanes,
    examiner: Examiner,
    recorder: Recorder,
    aligned: AlignedScan,
    workers: Workers,
    advance: Callable[[float], None],
) -> Iterator[LaneCount]:
    waiting = list(lanes.files)
    seen: dict[tuple[str, int, int], str] = {}
    while waiting:
        path = waiting.pop(0)
        # Looking into the first of two pipes could stall a program that writes to both.
        looks = len(lanes.files) == 1 or os.path.isfile(path)
        with Peeked(path) if looks else nullcontext() as file:
            is_aligned = file is not None and bam.holds_alignments(file.head)
            if seen and is_aligned != bool(aligned.track):
                raise InputError(display_name(path), "BAM and FASTQ cannot be lanes of one scan")
            if file is not None and is_aligned:
                count = aligned.scan(file, advance)
            else:
                first = path if file is None or os.path.isfile(path) else file
                batches = _batches(first, waiting, lanes, workers)
                count = _scan_reads(batches, examiner, recorder, workers, advance)
        if (key := (count.first_read, count.reads, count.bases)) in seen:
            raise InputError(display_name(path), f"holds the same reads as {seen[key]}")
        seen[key] = display_name(path)
        yield count


def _batches(
    first: StrPath, waiting: list[StrPath], lanes: Lanes, workers: Workers
) -> Iterator[tuple[ReadBatch, ...]]:
    """Return the batches of the lane that starts with `first`, taking its mates from `waiting`."""
    if lanes.interleaved:
        return read_pairs(first, None, workers, phred64=lanes.phred64)
    if lanes.single_end or len(lanes.files) == 1:
        batches = workers.prefetch(read_batches(first, phred64=lanes.phred64))
        return zip(batches if lanes.single_end else _warning_of_mates(batches))
    if len(lanes.files) % 2:
        raise OptionError("give R1 then R2 for each lane, or --single-end or --interleaved")
    return read_pairs(first, waiting.pop(0), workers, phred64=lanes.phred64)


def _warning_of_mates(batches: Iterator[ReadBatch]) -> Iterator[ReadBatch]:
    """Taken as single reads, pairs would size no allele beyond a read's length."""
    first = next(batches)
    with suppress(InputError):
        if len(first) >= _NAMES_CHECKED and any(deinterleave([first[:_NAMES_CHECKED]])):
            log.warning("%s seems to hold pairs; give --interleaved to use the mates", first.source)
    yield first
    del first
    yield from batches


def _scan_reads(
    batches: Iterator[tuple[ReadBatch, ...]],
    examiner: Examiner,
    recorder: Recorder,
    workers: Workers,
    advance: Callable[[float], None],
) -> LaneCount:
    def examine(ends: tuple[ReadBatch, ...]) -> tuple[list[Findings], list[Described]]:
        findings, described = [examiner.examine(batch) for batch in ends], []
        for end, found in enumerate(findings):
            long = long_repeats(found.repeats)
            reads, numbers = long.rows[:, READ].copy(), np.full(len(long.rows), end + 1)
            mate_rows = reads if len(ends) == 2 else np.full_like(reads, -1)
            described.append(describe(ends[end], long, numbers, ends[-1 - end], mate_rows))
        return findings, described

    first = next(batches)
    lane = LaneCount(name_lane(first[0]))
    batches = itertools.chain([first], batches)
    del first
    for findings, described in workers.map(examine, batches):
        advance(recorder.add(findings, lane))
        recorder.long_reads.add(described)
    return lane
