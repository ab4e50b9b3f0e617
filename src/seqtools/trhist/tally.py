"""Counts of repeats by motif and length, and of reads by length. Counts of parts add up exactly."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seqtools.tables import read_table, write_table
from seqtools.trhist.finder import LENGTH, READ_LENGTH, Repeats
from seqtools.trhist.layout import FILLED, HISTOGRAM, MOTIFS, READ_LENGTHS
from seqtools.trhist.lengths import ReadLengths
from seqtools.trhist.motifs import FAMILIAR
from seqtools.trhist.settings import LONG_REPEAT

_SCHEMA: Any = {"motif": pl.String, "length": pl.Int32, "fills": pl.Boolean, "count": pl.Int64}
_FOLD_AT = 100_000


class Tally:
    def __init__(self) -> None:
        self._counts = pl.DataFrame(schema=_SCHEMA)
        self._motifs: list[str] = []
        self._rows: list[np.ndarray] = []
        self._read_lengths: Counter[int] = Counter()

    def add(self, repeats: Repeats, read_lengths: dict[int, int]) -> None:
        self._read_lengths.update(read_lengths)
        self._motifs += repeats.motifs
        self._rows.append(repeats.rows.copy())  # Not a view, which would keep its spare room.
        # Folding costs as much as the table is long, so a long table waits for more.
        if len(self._motifs) + len(self._rows) > _FOLD_AT + len(self._counts) // 4:
            self._fold()

    def add_scan(self, folder: Path) -> None:
        lengths = read_table(folder / READ_LENGTHS).cast(pl.Int64)
        self._read_lengths.update(dict(lengths.iter_rows()))
        every, filled = (read_table(folder / name, text=["motif"]) for name in (HISTOGRAM, FILLED))
        self._fold(
            every.with_columns(fills=False),
            filled.with_columns(fills=False, count=-pl.col("count")),
            filled.with_columns(fills=True),
        )

    def _fold(self, *counted: pl.DataFrame) -> None:
        parts = [self._counts, *counted]
        if self._rows:
            rows = np.concatenate(self._rows)
            fills = rows[:, LENGTH] == rows[:, READ_LENGTH]
            columns = [self._motifs, rows[:, LENGTH], fills, np.ones(len(rows), np.int64)]
            parts.append(pl.DataFrame(dict(zip(_SCHEMA, columns, strict=True))))
            self._motifs, self._rows = [], []
        joined = pl.concat(part.select(*_SCHEMA).cast(_SCHEMA) for part in parts)
        self._counts = joined.group_by("motif", "length", "fills").sum()

    def write(self, folder: Path) -> dict[str, int]:
        """Write the tables, and return their totals."""
        self._fold()
        sizes = sorted(self._read_lengths)
        counts = [self._read_lengths[size] for size in sizes]
        write_table(folder / READ_LENGTHS, {"length": sizes, "count": counts})
        reads = ReadLengths(np.array(sizes), np.array(counts))

        motif, length, count = pl.col("motif"), pl.col("length"), pl.col("count")
        for name, rows in (HISTOGRAM, self._counts), (FILLED, self._counts.filter("fills")):
            table = rows.group_by(motif, length).agg(count.sum())
            write_table(folder / name, table.sort(motif.str.len_bytes(), motif, length).to_dict())

        is_full = pl.col("fills") & (length >= reads.shortest_full)
        totals = self._counts.group_by(motif).agg(
            repeats=count.sum(),
            bases=(count * length).sum(),
            longest=length.max(),
            long_repeats=(count * (length >= LONG_REPEAT)).sum(),
            full_reads=(count * is_full).sum(),
        )
        totals = totals.sort(-pl.col("full_reads"), -pl.col("repeats"), motif).select(
            motif,
            motif.replace(FAMILIAR).alias("familiar"),
            pl.exclude("motif"),
            repeats_per_million=pl.col("repeats") * 1e6 / reads.reads,
            full_per_million=pl.col("full_reads") * 1e6 / reads.reads,
        )
        write_table(folder / MOTIFS, totals.to_dict(), decimals=4)
        return {
            "reads": reads.reads,
            "bases": reads.bases,
            "usual_read_length": reads.usual,
            "motifs": len(totals),
            **totals.select("repeats", "long_repeats", "full_reads").sum().row(0, named=True),
        }
