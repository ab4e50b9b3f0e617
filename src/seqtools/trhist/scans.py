"""Whether finished scans can be used together."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from seqtools.errors import InputError
from seqtools.trhist.settings import ScanSettings


def refuse_mismatch(scans: Sequence[tuple[Path, dict[str, Any]]]) -> None:
    """Refuse scans with other settings or references. A BAM header may not tell the bases."""
    first, model = scans[0]
    known: dict[str, tuple[Path, str]] = {}
    for folder, scan in scans:
        for name in (field.name for field in fields(ScanSettings)):
            ours, theirs = model["parameters"][name], scan["parameters"][name]
            if ours != theirs:
                option = "--" + name.replace("_", "-")
                problem = f"were scanned with different settings: {option} {ours} and {theirs}"
                raise InputError(f"{first} and {folder}", problem)
        for aspect, what in ("layout", "names or lengths"), ("sequence", "bases"):
            if checksum := scan.get("reference", {}).get(aspect):
                other, expected = known.setdefault(aspect, (folder, checksum))
                if checksum != expected:
                    problem = f"were placed on different references: the {what} differ"
                    raise InputError(f"{other} and {folder}", problem)
