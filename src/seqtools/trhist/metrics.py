"""The main numbers of a result, for MultiQC."""

from pathlib import Path
from typing import Any


def by_sample(folder: Path, summary: dict[str, Any], name: str) -> dict[str, dict[str, float]]:
    if "samples" in summary:
        titles = {"reads": "Reads", "depth": "Depth", "calls": "Expansions"}
        return {
            sample["name"]: {t: sample[k] for k, t in titles.items() if sample.get(k) is not None}
            for sample in summary["samples"]
        }
    per_million = 1e6 / summary["reads"]
    numbers = {
        "Reads": summary["reads"],
        "Read length": summary["usual_read_length"],
        "Repeats per million": round(summary["repeats"] * per_million, 1),
        "Full reads per million": round(summary["full_reads"] * per_million, 1),
    }
    if located := summary.get("located"):
        placed = 100 * located["placed"] / max(summary["long_repeats"], 1)
        numbers |= {
            "Depth": located["depth"],
            "Loci": located["loci"],
            "% placed": round(placed, 1),
        }
    if "catalog" in summary:
        numbers["Catalog loci expanded"] = summary["catalog"]["statuses"]["expanded"]
    return {name: numbers}
