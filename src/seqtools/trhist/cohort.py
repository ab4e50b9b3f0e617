"""The loci of all samples, matched, with what each sample shows at each and its depth there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from seqtools.tables import read_table
from seqtools.trhist.layout import LOCI
from seqtools.trhist.samples import Sample
from seqtools.trhist.settings import LOCUS_GAP
from seqtools.trhist.sizing import SURELY_LONG

_TEXT = ("chrom", "motif", "size_basis", "lower_bound", "depth_source", "lengths", "full_lengths")
_PLACE = ("chrom", "motif", "start", "end", "reference_score", "reads")
_SHOWN = ("full_reads", "inside_reads", "pooled_reads", "longest", "second_longest", "size_high")
_NEIGHBOURS = 3


def read_loci(sample: Sample, *columns: str) -> pl.DataFrame:
    text = [name for name in columns if name in _TEXT]
    return read_table(sample.folder / LOCI, text=text, columns=list(columns)).select(columns)


def exploded(rows: pl.DataFrame) -> pl.DataFrame:
    """Return (locus, length, count, is_full) for the length distributions of rows of loci.tsv."""
    entry = pl.col("entry").str.split_exact(":", 1).struct
    return pl.concat(
        rows.select("locus", entry=pl.col(column).str.split(","))
        .explode("entry")
        .filter(pl.col("entry").str.contains(r"^[0-9]+:[0-9]+$"))
        .select(
            "locus",
            length=entry[0].cast(pl.Int64),
            count=entry[1].cast(pl.Int64),
            is_full=pl.lit(column == "full_lengths"),
        )
        for column in ("lengths", "full_lengths")
    )


@dataclass(frozen=True)
class Cohort:
    """The tested loci are those where a case has enough reads. Arrays are (loci, samples).

    `reach` is how long a sample's longest allele may be, and `sure_reach` is the same without its
    one longest read, which may be a stray.
    """

    samples: Sequence[Sample]
    loci: pl.DataFrame  # chrom, start, end, motif, reference_score
    locus_of_row: list[np.ndarray]  # For each row of a sample's loci.tsv; -1 if not tested.
    reach: np.ndarray
    sure_reach: np.ndarray
    full: np.ndarray
    inside: np.ndarray
    depth: np.ndarray
    expected_depth: np.ndarray  # Without the locus's own reads; NaN where there is no sign of any.

    def rows_of(self, number: int, *columns: str) -> pl.DataFrame:
        """Return a sample's loci.tsv with the tested `locus` of each row, or -1."""
        return read_loci(self.samples[number], *columns).with_columns(
            locus=self.locus_of_row[number]
        )


def load_cohort(samples: Sequence[Sample], min_reads: int) -> Cohort:
    tables = [
        read_loci(sample, *_PLACE, *_SHOWN, "depth")
        .cast(
            {"chrom": pl.Categorical, "motif": pl.Categorical, "start": pl.Int64, "end": pl.Int64}
        )
        .cast({pl.Float64: pl.Float32})
        for sample in samples
    ]
    loci, locus_of_row = _match(tables, samples, min_reads)
    shape = len(loci), len(samples)
    reach, sure_reach, full, inside, depth, expected = (
        np.zeros(shape, np.float32, order="F") for _ in range(6)
    )
    for number, (table, rows) in enumerate(zip(tables, locus_of_row, strict=True)):
        upper = pl.col("size_high").fill_null(np.inf)
        longest, second, inside_reads = map(pl.col, ["longest", "second_longest", "inside_reads"])
        shown = (
            table.with_columns(locus=rows)
            .filter(pl.col("locus") >= 0)
            .group_by("locus")
            .agg(
                reach=pl.max_horizontal(longest, pl.when(inside_reads >= 1).then(upper)).max(),
                sure_reach=pl.max_horizontal(second, pl.when(inside_reads >= 2).then(upper)).max(),
                full=pl.col("full_reads").sum(),
                inside=(inside_reads + pl.col("pooled_reads")).sum(),
                depth=pl.col("depth").max(),
            )
        )
        seen = shown["locus"].to_numpy()
        expected[:, number] = _expected_depth(samples[number], loci, seen)
        depth[:, number] = np.nan_to_num(expected[:, number])
        for array, column in zip(
            (reach, sure_reach, full, inside, depth), shown[:, 1:], strict=True
        ):
            array[seen, number] = column.to_numpy()
    return Cohort(samples, loci, locus_of_row, reach, sure_reach, full, inside, depth, expected)


def _match(
    tables: list[pl.DataFrame], samples: Sequence[Sample], min_reads: int
) -> tuple[pl.DataFrame, list[np.ndarray]]:
    """Loci of one motif that lie within an insert size of each other are the same."""
    start, end, reads = pl.col("start"), pl.col("end"), pl.col("reads")
    every = pl.concat(
        table.select(*_PLACE, case_reads=reads * sample.is_case)
        for table, sample in zip(tables, samples, strict=True)
    )
    keys = (pl.col(name).to_physical() for name in ("chrom", "motif"))
    every = every.with_row_index("row").sort(*keys, start)
    # Laying the (chrom, motif) groups end to end, far apart, makes one running maximum enough.
    offset = pl.struct("chrom", "motif").rle_id().cast(pl.Int64) * 2**36
    is_new = (start + offset - (end + offset).cum_max().shift(1) > LOCUS_GAP).fill_null(True)
    every = every.with_columns(group=is_new.cum_sum() - 1)
    best_seen = pl.col("chrom", "start", "end", "motif").get(pl.col("case_reads").arg_max())
    loci = (
        every.filter(pl.col("case_reads").max().over("group") >= min_reads)
        .group_by("group")
        .agg(best_seen, pl.col("reference_score").max())
        .cast({"chrom": pl.String, "motif": pl.String})
        .sort("chrom", "start", "motif")
    )
    locus_of_group = np.full(len(every), -1, np.int32)
    locus_of_group[loci["group"].to_numpy()] = np.arange(len(loci))
    locus_of_row = np.empty(len(every), np.int32)
    locus_of_row[every["row"].to_numpy()] = locus_of_group[every["group"].to_numpy()]
    return loci.drop("group"), np.split(locus_of_row, np.cumsum([len(t) for t in tables])[:-1])


def _expected_depth(sample: Sample, loci: pl.DataFrame, seen: np.ndarray) -> np.ndarray:
    """From FASTQ, a sample has its typical depth unless it lacks the long repeats nearby too."""
    if sample.summary["aligned"]:
        from seqtools.trhist.track import DepthTrack

        places = loci["chrom"].to_list(), loci["start"].to_numpy(), loci["end"].to_numpy()
        return DepthTrack.of_scan(sample.folder).around(*places)
    contigs = loci["chrom"].rle_id().to_numpy()
    marks = np.flatnonzero(loci["reference_score"].to_numpy() >= SURELY_LONG)
    found = np.append(0, np.cumsum(np.isin(marks, seen)))
    nearest = np.searchsorted(marks, np.arange(len(loci)))
    low = np.maximum(nearest - _NEIGHBOURS, np.searchsorted(contigs[marks], contigs))
    high = np.minimum(nearest + _NEIGHBOURS, np.searchsorted(contigs[marks], contigs, "right"))
    is_covered = (found[high] > found[low]) | (high == low)
    return np.where(is_covered, sample.summary["located"]["depth"], np.nan)
