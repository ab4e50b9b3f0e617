"""Joins the scans of a sample's lanes or chunks, and places the reads of a finished scan."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from seqtools.errors import InputError, OptionError
from seqtools.files import StrPath, naming_faults, open_input
from seqtools.options import MULTIQC_FILE, REPORT_FILES
from seqtools.parallel import thread_count
from seqtools.results import Draft, amended_result, read_summary
from seqtools.tables import GzipWriter
from seqtools.trhist.catalog import read_catalog
from seqtools.trhist.layout import (
    ANCHORS,
    CATALOG,
    CATALOG_READS,
    LOCATE_FILES,
    READS,
    SCAN_COMMANDS,
)
from seqtools.trhist.locating import locate_into
from seqtools.trhist.reference import open_reference
from seqtools.trhist.scans import refuse_mismatch
from seqtools.trhist.tally import Tally
from seqtools.trhist.track import DepthTrack

Scans = list[tuple[Path, dict[str, Any]]]


def merge_into(
    draft: Draft,
    folders: Sequence[StrPath],
    reference_path: StrPath | None,
    threads: int | None,
    *,
    is_whole: bool = True,
) -> None:
    """Write what one scan of all the lanes, in this order, would have.

    Unless the sample `is_whole`, a lone part is copied and stays a part.
    """
    if not folders:
        raise OptionError("give at least one scan")
    scans = [(Path(folder), read_summary(folder, *SCAN_COMMANDS)) for folder in folders]
    scans = _in_order(scans) if is_whole else scans
    _refuse_unfit(scans)
    (first, model), summary, tally = scans[0], draft.summary, Tally()
    for folder, _ in scans:
        tally.add_scan(folder)
    summary["parameters"] = {**model["parameters"], "reference": None}
    summary |= tally.write(draft.folder)
    summary["lanes"] = [lane for _, scan in scans for lane in scan["lanes"]]
    summary |= {"part": None if is_whole else model["part"], "aligned": model["aligned"]}
    for name in READS, ANCHORS, *([CATALOG_READS] if "catalog" in model else []):
        _concatenate([folder / name for folder, _ in scans], draft.folder / name)
    if model["aligned"]:
        track = DepthTrack.of_scan(first)
        for folder, _ in scans[1:]:
            other = DepthTrack.of_scan(folder)
            if [*other.contigs] != [*track.contigs]:
                raise InputError(folder, f"lists its sequences in another order than {first}")
            track.bases += other.bases
        track.write(draft.folder)

    summary |= {key: model[key] for key in ("catalog", "reference") if "catalog" in model}
    if reference_path is None:
        reference_path = next(filter(None, (s["parameters"]["reference"] for _, s in scans)), None)
    if reference_path is not None or model["aligned"]:
        _locate(draft, draft.folder, reference_path, threads, catalog_from=first)


def locate_in_place(folder: Path, reference_path: StrPath, threads: int | None) -> dict[str, Any]:
    """Add loci to a scan, and return its summary. A report of the scan as it was is removed."""
    outdated = [*LOCATE_FILES, *REPORT_FILES, MULTIQC_FILE]
    with amended_result(folder, *SCAN_COMMANDS, writes=outdated) as draft:
        _locate(draft, folder, reference_path, threads, catalog_from=folder)
    return draft.summary


def _locate(
    draft: Draft,
    scan: Path,
    reference_path: StrPath | None,
    threads: int | None,
    *,
    catalog_from: Path,
) -> None:
    catalog = read_catalog(catalog_from / CATALOG) if "catalog" in draft.summary else None
    with open_reference(reference_path, draft.folder) as reference:
        locate_into(draft.folder, scan, draft.summary, reference, catalog, thread_count(threads))


def _in_order(scans: Scans) -> Scans:
    """Parts that were declared with --part are put in order, and must all be there."""
    declared = [(folder, scan["part"]) for folder, scan in scans if scan["part"]]
    if not declared:
        return scans
    first, (_, total) = declared[0]
    numbered: dict[int, Path] = {}
    for folder, scan in scans:
        if not scan["part"] or scan["part"][1] != total:
            raise InputError(folder, f"is not one of {total} parts, as {first} is")
        if (number := scan["part"][0]) in numbered:
            raise InputError(folder, f"repeats part {number}/{total}, which is {numbered[number]}")
        numbered[number] = folder
    if len(numbered) < total:
        missing = next(number for number in range(1, total + 1) if number not in numbered)
        raise InputError(None, f"part {missing}/{total} is missing; {len(numbered)} were given")
    return sorted(scans, key=lambda item: item[1]["part"])


def _refuse_unfit(scans: Scans) -> None:
    refuse_mismatch(scans)
    first, model = scans[0]
    seen: dict[tuple[str, int, int], Path] = {}
    for folder, scan in scans:
        if scan["aligned"] != model["aligned"]:
            raise InputError(f"{first} and {folder}", "one is a scan of alignments and one is not")
        if scan.get("catalog", {}).get("checksum") != model.get("catalog", {}).get("checksum"):
            raise InputError(f"{first} and {folder}", "were scanned with different catalogs")
        for lane in scan["lanes"]:
            if (key := (lane["first_read"], lane["reads"], lane["bases"])) in seen:
                raise InputError(folder, f"repeats reads that {seen[key]} holds too")
            seen[key] = folder


def _concatenate(parts: list[Path], path: Path) -> None:
    with path.open("wb") as file, GzipWriter(file) as joined:
        for number, part in enumerate(parts):
            for block in _blocks(part, skips_header=number > 0 and ".tsv" in path.suffixes):
                joined.write(block)


def _blocks(path: Path, *, skips_header: bool) -> Iterator[bytes]:
    with naming_faults(path), open_input(path) as stream:
        if skips_header:
            stream.readline()
        while block := stream.read(1 << 20):
            yield block
