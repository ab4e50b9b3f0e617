"""The files of a result. Here, and only here, clusters get their numbers from 1."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seqtools.kmeans.clustering import Clustering, Sweep
from seqtools.kmeans.profiles import Flaw
from seqtools.kmeans.quality import group_sums
from seqtools.kmeans.reading.table import Table
from seqtools.kmeans.transform import Prepared
from seqtools.parallel import Workers
from seqtools.tables import guard, write_table

# The most rows and columns that heatmap.tsv has, apart from one more row for each cluster.
HEATMAP_BANDS = 1000
HEATMAP_COLUMNS = 300


def write_clusters(path: Path, table: Table, result: Clustering, flaws: NDArray) -> None:
    notes = pl.Series([flaw.name.lower() if flaw else None for flaw in Flaw])
    columns: dict[str, Any] = {
        "id": table.ids,
        "cluster": pl.Series(result.labels + 1).scatter(np.flatnonzero(result.labels < 0), None),
        "correlation": result.correlations,
        "note": notes.gather(flaws),
    }
    if result.row_stability is not None:
        columns["stability"] = result.row_stability
    for name, cells in table.annotations:
        while name in columns:
            name += "_input"
        columns[name] = cells
    write_table(path, columns, decimals=6)


def write_centroids(path: Path, columns: Sequence[str], centroids: NDArray) -> None:
    numbers = np.arange(1, len(centroids) + 1)
    write_table(path, [("cluster", numbers), *zip(columns, centroids.T, strict=True)])


def write_quality(path: Path, result: Clustering, silhouettes: NDArray) -> None:
    assigned = result.labels >= 0
    labels = result.labels[assigned]
    sizes = np.bincount(labels, minlength=result.k)

    def means(numbers: NDArray) -> NDArray:
        return np.bincount(labels, numbers[assigned], result.k) / np.where(sizes, sizes, np.nan)

    lowest = np.full(result.k, np.nan)
    np.fmin.at(lowest, labels, result.correlations[assigned])
    stability = result.row_stability
    columns = {
        "cluster": np.arange(1, result.k + 1),
        "size": sizes,
        "mean_correlation": means(result.correlations),
        "min_correlation": lowest,
        "silhouette": means(silhouettes),
        "stability": np.full(result.k, np.nan) if stability is None else means(stability),
    }
    write_table(path, columns, decimals=6)


def write_sweep(path: Path, sweep: Sweep) -> None:
    columns: dict[str, Any] = {
        name: [getattr(trial, name) for trial in sweep.trials]
        for name in ("k", "mean_correlation", "silhouette", "stability")
    }
    columns["chosen"] = ["yes" if trial.k == sweep.best.k else "no" for trial in sweep.trials]
    write_table(path, columns, decimals=6)


def cluster_order(result: Clustering) -> NDArray[np.int64]:
    """Return the assigned rows by cluster, and within each from the best fit down."""
    rows = np.flatnonzero(result.labels >= 0)
    rows = rows[np.argsort(-result.correlations[rows].round(9), kind="stable")]
    return rows[np.argsort(result.labels[rows].astype(np.int16), kind="stable")]


def write_profiles(folder: Path, prepared: Prepared, result: Clustering, workers: Workers) -> None:
    """Write what the report draws, in z-scores: each cluster's profile, and the heatmap.

    A band of the heatmap is the mean of consecutive rows of one cluster.
    """
    names, profiles = prepared.table.columns, prepared.profiles
    order = cluster_order(result)
    labels = result.labels[order]
    stripes = np.arange(len(order)) * HEATMAP_BANDS // max(1, len(order))
    is_first = np.diff(labels + stripes, prepend=-1) > 0
    clusters = labels[is_first]
    band_of_row = np.full(len(result.labels), -1)
    band_of_row[order] = np.cumsum(is_first) - 1
    rows = np.bincount(band_of_row[order])
    sums, squares = group_sums(profiles, band_of_row[profiles.rows], len(rows), workers)
    sums, squares = sums[:, : len(names)] * len(names) ** 0.5, squares[:, : len(names)] * len(names)

    firsts = np.arange(0, len(names), -(-len(names) // HEATMAP_COLUMNS))
    widths = np.diff(firsts, append=len(names))
    heat = np.add.reduceat(sums, firsts, axis=1) / widths / rows[:, None]
    binned = zip([names[first] for first in firsts], heat.T, strict=True)
    write_table(
        folder / "heatmap.tsv", [("cluster", clusters + 1), ("rows", rows), *binned], decimals=3
    )

    present, starts = np.unique(clusters, return_index=True)
    sizes = np.add.reduceat(rows, starts)[:, None]
    means, mean_squares = (np.add.reduceat(each, starts) / sizes for each in (sums, squares))
    columns = {
        "cluster": np.repeat(present + 1, len(names)),
        "column": pl.Series(names).gather(np.tile(np.arange(len(names)), len(present))),
        "mean": means.ravel(),
        "sd": np.sqrt(np.maximum(0, mean_squares - means**2)).ravel(),
    }
    write_table(folder / "profiles.tsv", columns, decimals=4)


def _field(text: str) -> str:
    """Make a name fit for a format that has no quoting."""
    return guard(re.sub(r"[\t\r\n]", " ", text).replace('"', "'"))


def _write_lines(path: Path, lines: Iterable[Iterable[str]]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines("\t".join(line) + "\n" for line in lines)


def write_beds(folder: Path, table: Table, result: Clustering) -> None:
    """Write each cluster's regions of a deepTools matrix. A transcript becomes its whole span."""
    chrom, start, end, score, strand = (cells for _, cells in table.annotations[:5])

    def region(row: int) -> Iterable[str]:
        span = start[row].partition(",")[0], end[row].rpartition(",")[2]
        return map(_field, (chrom[row], *span, table.ids[row], score[row], strand[row]))

    order = cluster_order(result)
    ends = np.cumsum(np.bincount(result.labels[order], minlength=result.k))
    for number, rows in enumerate(np.split(order, ends[:-1]), 1):
        _write_lines(folder / f"cluster_{number}.bed", map(region, rows))


def write_treeview(folder: Path, table: Table, result: Clustering) -> None:
    """Write the prepared values in cluster order as CDT, and the clusters as KGG."""
    order, stem = cluster_order(result), folder / f"treeview_K_G{result.k}"
    ids = [_field(table.ids[row]) for row in order]
    named = [cells for name, cells in table.annotations if re.search("(?i)name|symbol|descr", name)]
    titles = [_field(named[0][row]) for row in order] if named else ids
    groups = map(str, result.labels[order] + 1)
    _write_lines(stem.with_suffix(".kgg"), [("ID", "GROUP"), *zip(ids, groups, strict=True)])
    header = ["ID", "NAME", "GWEIGHT", *map(_field, table.columns)]
    _write_lines(stem.with_suffix(".cdt"), [header, ["EWEIGHT", "", "", *"1" * len(table.columns)]])
    step = max(1, 4_000_000 // len(table.columns))
    with stem.with_suffix(".cdt").open("ab") as file:
        for first in range(0, len(order), step):
            some = slice(first, first + step)
            values = pl.DataFrame(table.values[order[some]], orient="row", nan_to_null=True)
            frame = pl.DataFrame({"id": ids[some], "name": titles[some], "weight": 1})
            text = frame.hstack(values).write_csv(
                separator="\t", include_header=False, quote_style="never"
            )
            file.write(text.encode())
