"""Writes OTUs as tables, and in the formats of mothur, BIOM and FASTA."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seqtools import __version__
from seqtools.esprit.community import Community, plain_words
from seqtools.esprit.otus import Level, Otus, OtuTable
from seqtools.esprit.settings import USUAL_LEVEL, Clustering
from seqtools.esprit.statistics import write_statistics
from seqtools.tables import write_table


def write_otus(folder: Path, otus: Otus, clustering: Clustering) -> dict[str, Any]:
    """Write every table of a clustering, and return facts for the summary."""
    reads, labels = otus.community, clustering.levels
    levels = {label: otus.at(level) for level, label in labels.items()}
    ids = otus.ids.cast(pl.Enum(otus.ids))
    columns = {label: ids.gather(level.otu_of[reads.unique_of]) for label, level in levels.items()}
    write_table(folder / "otus.tsv", record_columns(reads) | columns)
    _write_merges(folder / "merges.tsv", otus)
    _write_list(folder / "otus.list", otus, levels)
    _write_shared(folder / "otus.shared", otus, levels)
    everyone = np.arange(len(reads.names))
    write_count_table(folder / "otus.count_table", reads, reads.plain_names, everyone)
    for label in map(labels.__getitem__, clustering.exported):
        _export(folder, otus, levels[label], label)
    main = min(clustering.exported, key=lambda level: abs(level - USUAL_LEVEL))
    tables: dict[str | None, OtuTable] = {label: level.table for label, level in levels.items()}
    return write_statistics(folder, tables, labels[main])


def record_columns(reads: Community) -> dict[str, Any]:
    return {"read": reads.names, "sample": reads.sample_names, "count": reads.counts}


def write_fasta(path: Path, headers: Iterable[str], sequences: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        records = zip(headers, sequences, strict=True)
        file.writelines(b">%b\n%b\n" % (header.encode(), bases) for header, bases in records)


def write_count_table(path: Path, reads: Community, names: pl.Series, row_of: np.ndarray) -> None:
    """Write mothur's compressed count table, in which record i counts for `names[row_of[i]]`."""
    samples = plain_words(reads.samples)
    # Transposed, so that the cells come in order of row.
    cells = OtuTable.tally([], len(samples), row_of, reads.sample_of, reads.counts)
    rows, totals = cells.sample_of, np.bincount(row_of, reads.counts).astype(np.int64)
    frame = pl.DataFrame(
        {
            "name": names.gather(rows),
            "total": totals[rows],
            "sample": cells.otu_of + 1,
            "reads": cells.counts,
        }
    )
    opening = pl.when(pl.Series(np.diff(rows, prepend=-1) > 0)).then(
        pl.format("\n{}\t{}", "name", "total")
    )
    body = frame.select(pl.format("{}\t{},{}", opening.otherwise(pl.lit("")), "sample", "reads"))
    numbered = "\t".join(f"{number},{name}" for number, name in enumerate(samples, 1))
    # mothur turns the header's hyphens into underscores, and finds no sample unless these match.
    numbered = numbered.replace("-", "_")
    header = "\t".join(["Representative_Sequence", "total", *samples])
    text = body.to_series().str.join("").item()
    path.write_text(
        f"#Compressed Format: groupIndex,abundance.\n#{numbered}\n{header}{text}\n", "utf-8"
    )


def _write_merges(path: Path, otus: Otus) -> None:
    reads, hierarchy = otus.community, otus.hierarchy
    left, right, left_top, right_top, uniques, abundance = hierarchy.merges(reads.abundances).T
    names = reads.names.gather(reads.first_records)
    columns = {
        "left": left + 1,
        "right": right + 1,
        "distance": hierarchy.distances,
        "cluster": hierarchy.sequences + 1 + np.arange(len(left)),
        "uniques": uniques,
        "reads": abundance,
        "left_read": names.gather(left_top),
        "right_read": names.gather(right_top),
    }
    write_table(path, columns)


def _tabbed(cells: pl.Series) -> str:
    return cells.cast(pl.String).str.join("\t").item()


def _write_list(path: Path, otus: Otus, levels: dict[str, Level]) -> None:
    reads = otus.community
    frame = pl.DataFrame({"unique": reads.unique_of, "name": reads.plain_names})
    by_unique = frame.group_by("unique").agg(pl.col("name").str.join(",")).sort("unique")["name"]
    most = max(level.table.otus for level in levels.values())
    with path.open("w", encoding="utf-8") as file:
        file.write(f"label\tnumOtus\t{_tabbed(otus.ids[:most])}\n")
        for label, level in levels.items():
            order = np.argsort(level.otu_of, kind="stable")
            opens_otu = np.diff(level.otu_of[order], prepend=-1)
            cells = pl.Series([",", "\t"]).gather(opens_otu) + by_unique.gather(order)
            file.write(f"{label}\t{level.table.otus}{cells.str.join('').item()}\n")


def _write_shared(path: Path, otus: Otus, levels: dict[str, Level]) -> None:
    most = max(level.table.otus for level in levels.values())
    samples = plain_words(otus.community.samples)
    with path.open("w", encoding="utf-8") as file:
        file.write(f"label\tGroup\tnumOtus\t{_tabbed(otus.ids[:most])}\n")
        for label, level in levels.items():
            for sample, name in enumerate(samples):
                counts = _tabbed(pl.Series(level.table.column(sample)))
                file.write(f"{label}\t{name}\t{level.table.otus}\t{counts}\n")


def _export(folder: Path, otus: Otus, level: Level, label: str) -> None:
    table, reads = level.table, otus.community
    ids = otus.ids[: table.otus]
    columns = [(name, table.column(sample)) for sample, name in enumerate(table.samples)]
    write_table(folder / f"otu_table.{label}.tsv", [("otu", ids), *columns])
    biom = {
        "id": f"OTUs at distance {label}",
        "format": "Biological Observation Matrix 1.0.0",
        "format_url": "http://biom-format.org",
        "type": "OTU table",
        "generated_by": f"seqtools {__version__}",
        # The format demands a date, and equal results must have equal bytes.
        "date": "1970-01-01T00:00:00",
        "matrix_type": "sparse",
        "matrix_element_type": "int",
        "shape": [table.otus, len(table.samples)],
        "rows": [{"id": name, "metadata": None} for name in ids],
        "columns": [{"id": name, "metadata": None} for name in table.samples],
        "data": np.column_stack([table.otu_of, table.sample_of, table.counts]).tolist(),
    }
    (folder / f"otu_table.{label}.biom").write_text(json.dumps(biom) + "\n")
    if reads.sequences:
        names = reads.unique_names.gather(level.representatives)
        sequences = (reads.sequences[rank] for rank in level.representatives)
        write_fasta(folder / f"representatives.{label}.fasta", ids + " " + names, sequences)
