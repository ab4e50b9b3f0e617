"""The commands as functions. Each writes a result folder, and returns a view of it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqtools.files import StrPath
from seqtools.results import new_result, read_summary
from seqtools.trhist import layout
from seqtools.trhist.samples import Folders, check_samples, named_samples
from seqtools.trhist.settings import CompareSettings, ScanSettings

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Result:
    """A finished scan or comparison. It can stand for its folder in any call."""

    folder: Path

    def __fspath__(self) -> str:
        return os.fspath(self.folder)

    @property
    def summary(self) -> dict[str, Any]:
        return read_summary(self.folder)

    def table(self, name: str) -> "pl.DataFrame":
        """Return a table such as `"expansions"`, `"loci"` or `"reads"` as a polars frame."""
        from seqtools.trhist.typed import read_typed

        files = {file.split(".")[0]: file for file in self.summary["files"] if ".tsv" in file}
        if name not in files:
            raise KeyError(f"{self.folder} has no table {name!r}, only {', '.join(files)}")
        return read_typed(self.folder / files[name])


def scan(
    files: StrPath | Sequence[StrPath],
    folder: StrPath,
    *,
    reference: StrPath | None = None,
    catalog: StrPath | None = None,
    settings: ScanSettings | None = None,
    interleaved: bool = False,
    single_end: bool = False,
    phred64: bool = False,
    part: tuple[int, int] | None = None,
    threads: int | None = None,
    force: bool = False,
) -> Result:
    """Find the repeats of one sample: R1 and R2 for each lane, or BAM or CRAM files."""
    from seqtools.trhist.scanning import Lanes, scan_into

    files = [files] if isinstance(files, str | os.PathLike) else files
    lanes = Lanes(files=files, interleaved=interleaved, single_end=single_end, phred64=phred64)
    with _new(folder, "scan", [*files, reference, catalog], layout.SCAN_FILES, force) as draft:
        scan_into(
            draft,
            lanes,
            settings or ScanSettings(),
            reference_path=reference,
            catalog_path=catalog,
            part=part,
            threads=threads,
        )
    return Result(Path(folder))


def locate(folder: StrPath, reference: StrPath, *, threads: int | None = None) -> Result:
    """Add loci to a finished scan."""
    from seqtools.trhist.merging import locate_in_place

    locate_in_place(Path(folder), reference, threads)
    return Result(Path(folder))


def merge(
    scans: Sequence[StrPath],
    folder: StrPath,
    *,
    reference: StrPath | None = None,
    threads: int | None = None,
    force: bool = False,
) -> Result:
    """Join the scans of one sample's lanes or chunks."""
    from seqtools.trhist.merging import merge_into

    with _new(folder, "merge", [*scans, reference], layout.SCAN_FILES, force) as draft:
        merge_into(draft, scans, reference, threads)
    return Result(Path(folder))


def compare(
    cases: Folders,
    controls: Folders,
    folder: StrPath,
    *,
    outliers: bool = False,
    catalog: StrPath | None = None,
    settings: CompareSettings | None = None,
    force: bool = False,
) -> Result:
    """Call the expansions of each case. Scans are lists of folders, or `{name: folder}`."""
    from seqtools.trhist.comparing import compare_into

    samples = named_samples(cases, controls)
    check_samples(samples, outliers=outliers)
    inputs = [*(sample.folder for sample in samples), catalog]
    with _new(folder, "compare", inputs, layout.COMPARE_FILES, force) as draft:
        compare_into(
            draft, samples, settings or CompareSettings(), outliers=outliers, catalog_path=catalog
        )
    return Result(Path(folder))


def _new(
    folder: StrPath, command: str, inputs: list[Any], writes: Sequence[str], force: bool
) -> Any:
    given = [os.fspath(path) for path in inputs if path is not None]
    return new_result(Path(folder), f"trhist {command}", inputs=given, writes=writes, force=force)
