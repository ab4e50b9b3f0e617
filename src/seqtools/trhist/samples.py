"""The samples of a comparison: named scans, each a case or a control."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from seqtools.errors import InputError, OptionError
from seqtools.files import StrPath
from seqtools.results import read_summary
from seqtools.sheets import read_sheet
from seqtools.tables import unguard
from seqtools.trhist.layout import SCAN_COMMANDS
from seqtools.trhist.scans import refuse_mismatch

Folders = Sequence[StrPath] | Mapping[str, StrPath]

_ALIASES = {
    **dict.fromkeys(["name", "sample_id", "sample_name"], "sample"),
    **dict.fromkeys(["role", "status"], "group"),
    **dict.fromkeys(["folder", "dir", "directory", "path"], "scan"),
}


@dataclass(frozen=True)
class Sample:
    name: str
    folder: Path
    is_case: bool

    @cached_property
    def summary(self) -> dict[str, Any]:
        return read_summary(self.folder, *SCAN_COMMANDS)

    @property
    def group(self) -> str:
        return "case" if self.is_case else "control"


def named_samples(cases: Folders, controls: Folders) -> list[Sample]:
    """A sample is named after its folder, or after the whole path where that is not enough."""
    given: list[tuple[str | None, Path, bool]] = []
    for folders, is_case in (cases, True), (controls, False):
        named: Any = (
            folders.items() if isinstance(folders, Mapping) else ((None, f) for f in folders)
        )
        given += [(name, Path(folder), is_case) for name, folder in named]
    short = [name or Path(os.path.abspath(folder)).name for name, folder, _ in given]
    uses = Counter(short)
    return [
        Sample(name or (guess if uses[guess] == 1 else str(folder)), folder, is_case)
        for (name, folder, is_case), guess in zip(given, short, strict=True)
    ]


def read_samples(path: StrPath, *, outliers: bool) -> list[Sample]:
    """Read a sample sheet. Its folders are relative to the sheet, or else to the working folder."""
    samples = []
    required = ["sample", "scan"] if outliers else ["sample", "group", "scan"]
    for row in read_sheet(path, required, aliases=_ALIASES):
        group = row["group"].lower() or "case"
        if group not in ("case", "control"):
            raise row.error(f"its group is {row['group']!r}, not case or control")
        folder = Path(os.path.expanduser(unguard(row["scan"])))
        if (Path(path).parent / folder).is_dir():
            folder = Path(path).parent / folder
        elif not folder.is_dir():
            raise row.error(f"there is no folder {row['scan']!r}")
        samples.append(Sample(unguard(row["sample"]), folder, group == "case"))
    return samples


def check_samples(samples: Sequence[Sample], *, outliers: bool) -> None:
    cases = sum(sample.is_case for sample in samples)
    if not cases:
        raise OptionError("give at least one case")
    if outliers and len(samples) < 2:
        raise OptionError("--outliers needs at least two samples")
    if not outliers and cases == len(samples):
        raise OptionError("give a control, or --outliers to test each sample against the rest")
    seen: dict[Any, Sample] = {}
    for sample in samples:
        if seen.setdefault(sample.folder.resolve(), sample) is not sample:
            raise InputError(sample.folder, "is given twice")
        if seen.setdefault(sample.name, sample) is not sample:
            raise InputError(sample.folder, f"has the name {sample.name!r}, as another sample does")
        if (part := sample.summary["part"]) and part[1] > 1:
            raise InputError(
                sample.folder, f"is only part {part[0]}/{part[1]}; merge the parts first"
            )
    refuse_mismatch([(sample.folder, sample.summary) for sample in samples])
    unplaced = [sample for sample in samples if "located" not in sample.summary]
    if 0 < len(unplaced) < len(samples):
        problem = "has no loci, as other scans do; run `seqtools trhist locate` on it"
        raise InputError(unplaced[0].folder, problem)
