"""A result's main numbers, for MultiQC."""

from pathlib import Path
from typing import Any


def by_sample(folder: Path, summary: dict[str, Any], name: str) -> dict[str, dict[str, float]]:
    numbers = {
        "Rows": summary["rows"],
        "Assigned": summary["assigned"],
        "Columns": summary["columns"],
        "Clusters": summary["k"],
        "Mean correlation": summary["mean_correlation"],
        "Silhouette": summary["silhouette"],
        "Stability": summary["stability"],
    }
    return {name: {title: number for title, number in numbers.items() if number is not None}}
