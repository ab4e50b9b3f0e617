"""Each sample's main numbers, for MultiQC."""

from pathlib import Path
from typing import Any

import polars as pl

from seqtools.errors import InputError
from seqtools.tables import MISSING, read_table

_TITLES = {
    "reads": "Reads kept",
    "otus": "OTUs",
    "singletons": "Singletons",
    "chao1": "Chao1",
    "ace": "ACE",
    "coverage": "Good's coverage",
    "shannon": "Shannon",
}


def read_statistics(folder: Path, summary: dict[str, Any], name: str) -> pl.DataFrame:
    """Read `richness.tsv` or `rarefaction.tsv`, with a column `main` for the main level's rows."""
    if "main_level" not in summary:
        raise InputError(folder, "holds distances, not OTUs; run `seqtools esprit hcluster` on it")
    table = read_table(folder / name, text=["sample", "level"])
    return table.with_columns(main=pl.col("level") == (summary["main_level"] or MISSING))


def by_sample(folder: Path, summary: dict[str, Any], name: str) -> dict[str, dict[str, float]]:
    table = read_statistics(folder, summary, "richness.tsv")
    metrics = {}
    for row in table.filter("main", pl.col("sample") != summary["pooled_name"]).to_dicts():
        values = {title: row[key] for key, title in _TITLES.items() if row[key] is not None}
        if fate := summary.get("samples", {}).get(row["sample"]):
            values = {"Reads": fate["reads"], **values}
        metrics[row["sample"]] = values
    return metrics
