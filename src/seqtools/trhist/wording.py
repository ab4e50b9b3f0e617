"""What a result found, in plain words, for the terminal and the report."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seqtools.trhist import layout
from seqtools.trhist.motifs import label
from seqtools.trhist.typed import read_typed
from seqtools.wording import counted

_MOST_NAMED = 5


def size_of(row: dict[str, Any]) -> str:
    if row["size_high"] is None:
        return f"at least {row['size_low']:,} bases"
    spread = f" ({row['size_low']:,} to {row['size_high']:,})"
    return f"{row['size']:,} bases" + spread * (row["size_low"] < row["size_high"])


def place_of(row: dict[str, Any]) -> str:
    return f"{row['chrom']}:{row['start']}-{row['end']}"


def scan_findings(folder: Path, summary: dict[str, Any]) -> Iterator[str]:
    yield (
        f"{counted(summary['reads'], 'read')} hold {counted(summary['repeats'], 'repeat')} of "
        f"{counted(summary['motifs'], 'motif')}; {summary['long_repeats']:,} are long and "
        f"{summary['full_reads']:,} fill their read."
    )
    if located := summary.get("located"):
        loci = counted(located["loci"], "locus", "loci")
        yield f"Placed {counted(located['placed'], 'long repeat')} at {loci}."
    if "catalog" in summary:
        statuses = summary["catalog"]["statuses"]
        yield (
            "Catalog loci: " + ", ".join(f"{n:,} {status}" for status, n in statuses.items()) + "."
        )
        rows = read_typed(folder / layout.CATALOG).filter(status="expanded").head(_MOST_NAMED)
        for row in rows.iter_rows(named=True):
            threshold = f"{row['threshold']:,} units of {row['pathogenic_motif']}"
            yield f"{row['id']} is expanded: {size_of(row)}; the threshold is {threshold}."


def compare_findings(folder: Path, summary: dict[str, Any]) -> Iterator[str]:
    cases = sum(sample["group"] == "case" for sample in summary["samples"])
    controls = len(summary["samples"]) - cases
    against = (
        "the other samples" if summary["parameters"]["outliers"] else counted(controls, "control")
    )
    who = f"{counted(cases, 'case')} against {against}"
    if "calls" not in summary:
        yield f"Compared the motifs of {who}. No locus was tested, as the scans have no reference."
        return
    calls = counted(summary["calls"], "expansion") if summary["calls"] else "No expansion"
    tested = counted(summary["tested_loci"], "locus", "loci")
    yield f"{calls} called in {who}, of {tested} tested."
    for row in read_typed(folder / layout.EXPANSIONS).head(_MOST_NAMED).iter_rows(named=True):
        known = f" ({row['catalog_id']})" if row["catalog_id"] else ""
        yield f"{row['sample']}: {label(row['motif'])} at {place_of(row)}{known}, {size_of(row)}."
