"""Compares samples by their motifs, which needs no reference: the paper's figure 2."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import bdtrc

from seqtools.tables import TableWriter, read_table, write_table
from seqtools.trhist.grubbs import SMALLEST_P, three_digits
from seqtools.trhist.layout import HISTOGRAM, MOTIFS
from seqtools.trhist.motifs import FAMILIAR
from seqtools.trhist.samples import Sample

_MOTIFS_DRAWN = 12


def compare_motifs(
    folder: Path, samples: Sequence[Sample], called: list[str], *, outliers: bool
) -> None:
    """Write every motif that has full reads, and the histograms of the called and the top ones."""
    motifs, counts = _full_reads(samples)
    reads = np.array([sample.summary["reads"] for sample in samples])
    is_case = np.array([sample.is_case for sample in samples])
    is_control = ~is_case | outliers
    others = (counts * is_control).sum(axis=1, keepdims=True) - counts * is_control
    other_reads = (reads * is_control).sum() - reads * is_control
    p = np.maximum(bdtrc(counts - 1, counts + others, reads / (reads + other_reads)), SMALLEST_P)
    p[:, ~is_case], others[:, ~is_case] = np.nan, -1
    order = np.lexsort((-counts.sum(axis=1), p[:, is_case].min(axis=1)))
    each = motifs.gather(np.repeat(order, len(samples)))
    columns = {
        "motif": each,
        "familiar": each.replace(FAMILIAR),
        "sample": [sample.name for sample in samples] * len(order),
        "group": [sample.group for sample in samples] * len(order),
        "full_reads": counts[order].ravel(),
        "full_per_million": np.round(counts[order] * 1e6 / reads, 4).ravel(),
        "control_full_reads": pl.Series(others[order].ravel()).replace(-1, None),
        "p": [three_digits(value) for value in p[order].ravel().tolist()],
    }
    write_table(folder / MOTIFS, columns)

    commonest = _motifs_of(samples[0])["motif"].head(_MOTIFS_DRAWN)
    drawn = [*dict.fromkeys([*called, *motifs.gather(order), *commonest])][:_MOTIFS_DRAWN]
    with TableWriter(folder / HISTOGRAM, ["sample", "motif", "length", "count"]) as table:
        for sample in samples:
            rows = read_table(sample.folder / HISTOGRAM, text=["motif"])
            rows = rows.filter(pl.col("motif").is_in(drawn)).cast({pl.Float64: pl.Int64})
            table.write([[sample.name] * len(rows), *rows])


def _motifs_of(sample: Sample) -> pl.DataFrame:
    return read_table(sample.folder / MOTIFS, text=["motif"], columns=["motif", "full_reads"])


def _full_reads(samples: Sequence[Sample]) -> tuple[pl.Series, np.ndarray]:
    """Return the motifs that have full reads, and their counts as (motifs, samples)."""
    tables = [_motifs_of(sample).filter(pl.col("full_reads") > 0) for sample in samples]
    motifs = pl.concat(table["motif"] for table in tables).unique().sort()
    counts = np.zeros((len(motifs), len(samples)), np.int64)
    for number, table in enumerate(tables):
        rows = motifs.search_sorted(table["motif"]).to_numpy()
        counts[rows, number] = table["full_reads"].to_numpy()
    return motifs, counts
