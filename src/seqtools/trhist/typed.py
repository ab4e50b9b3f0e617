"""Any table of a trhist result, with names as text and whole numbers as integers."""

from pathlib import Path

import polars as pl

from seqtools.tables import MISSING, read_table

_NAMES = {"sample", "read", "chrom", "id", "left_flank", "right_flank", "before", "after"}
_WORDS = {
    *("motif", "familiar", "group", "repeat", "mate", "alignment", "mate_alignment", "size_basis"),
    *("lower_bound", "depth_source", "lengths", "full_lengths", "test", "catalog_id", "gene"),
    *("disease", "inheritance", "reference_motif", "pathogenic_motif", "status", "reason"),
}
_FRACTIONS = "^(depth|p|.*_p|.*_t|.*_rate|.*_per_million)$"


def read_typed(path: Path) -> pl.DataFrame:
    header = pl.read_csv(path, separator="\t", n_rows=0, infer_schema=False).columns
    table = read_table(path, text=(name for name in header if name in _NAMES | _WORDS))
    return table.with_columns(
        pl.col(name for name in header if name in _WORDS).replace(MISSING, None),
        pl.col(pl.Float64).exclude(_FRACTIONS).cast(pl.Int64),
    )
