"""`richness.tsv` and `rarefaction.tsv`: each sample and all pooled, at every level."""

import logging
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path

import numpy as np
import polars as pl

from seqtools.esprit.estimators import Richness, rarefy, richness
from seqtools.esprit.otus import OtuTable
from seqtools.tables import write_table

log = logging.getLogger(__name__)

_DECIMALS = 9
_CURVE_POINTS = 20
_MOST_NAMED = 5
_ROUND_NUMBERS = np.outer(10 ** np.arange(17), [1, 2, 5]).ravel()


def write_statistics(folder: Path, tables: Mapping[str | None, OtuTable], main: str | None) -> dict:
    """Write both tables, warn of samples at the `main` level, and return facts for the summary."""
    samples = list(dict.fromkeys(name for table in tables.values() for name in table.samples))
    pooled = "pooled"
    while pooled in samples:
        pooled += "_"
    reads = np.bincount(tables[main].sample_of, tables[main].counts).astype(np.int64)
    shallowest = min(reads[reads > 0], default=1)

    estimates: dict[str, dict[str | None, Richness]] = {name: {} for name in [*samples, pooled]}
    curves: dict[str, list] = {name: [] for name in estimates}
    for level, table in tables.items():
        ends = np.searchsorted(table.sample_of, np.arange(1, len(table.samples)))
        columns = [*np.split(table.counts, ends), table.totals]
        for name, abundances in zip([*table.samples, pooled], columns, strict=True):
            estimates[name][level] = richness(abundances)
            depths = _depths(abundances.sum(), shallowest)
            expected = rarefy(abundances, depths).round(_DECIMALS).tolist()
            curves[name] += [(name, level, *point) for point in zip(depths, expected, strict=True)]

    rows = [(name, level, row) for name in estimates for level, row in estimates[name].items()]
    columns_of = {"sample": [row[0] for row in rows], "level": [row[1] for row in rows]}
    for field in fields(Richness):
        values = (getattr(row[2], field.name) for row in rows)
        columns_of[field.name] = [value and round(value, _DECIMALS) for value in values]
    write_table(folder / "richness.tsv", columns_of)
    schema = pl.Schema(
        {"sample": pl.String, "level": pl.String, "reads": pl.Int64, "otus": pl.Float64}
    )
    points = [point for curve in curves.values() for point in curve]
    write_table(folder / "rarefaction.tsv", pl.DataFrame(points, schema, orient="row").to_dict())

    at_main = {name: estimates[name][main] for name in tables[main].samples}
    empty = [name for name, row in at_main.items() if not row.reads]
    bare = [name for name, row in at_main.items() if row.reads and not row.singletons]
    _warn("No reads are left in %s.", empty)
    _warn(
        "There are no singletons in %s, so Chao1 and ACE say little about unseen OTUs there. "
        "Denoised or size-filtered reads have none.",
        bare,
    )
    return {
        "main_level": main,
        "pooled_name": pooled,
        "otus": {level or "NA": row.otus for level, row in estimates[pooled].items()},
        "samples_without_singletons": bare,
    }


def _depths(reads: int, shallowest: int) -> list[int]:
    """Round numbers, which samples share, then the smallest sample's size and this one's."""
    step = _ROUND_NUMBERS[np.searchsorted(_ROUND_NUMBERS, reads / _CURVE_POINTS)]
    depths = {*_ROUND_NUMBERS, *range(step, reads, step), shallowest, reads}
    return sorted(int(depth) for depth in depths if 0 < depth <= reads)


def _warn(message: str, samples: list[str]) -> None:
    if samples:
        more = f" and {len(samples) - _MOST_NAMED} more" if len(samples) > _MOST_NAMED else ""
        log.warning(message, ", ".join(map(repr, samples[:_MOST_NAMED])) + more)
