"""Matrices for the k-means benchmarks: simulated ones, and the public ones where they are here."""

import numpy as np
import polars as pl
from timing import DATA, SCRATCH


def simulate(kind: str, rows: int, columns: int, seed: int = 0) -> np.ndarray:
    """`noise` has no structure, `planted` has 40 noisy clusters, `smooth` is random walks."""
    random = np.random.default_rng([seed, rows, columns])
    values = random.standard_normal((rows, columns), np.float32)
    if kind == "planted":
        values *= 1.5
        values += random.standard_normal((40, columns), np.float32)[random.integers(40, size=rows)]
    elif kind == "smooth":
        np.cumsum(values, axis=1, out=values)
    return values


def public(name: str) -> np.ndarray:
    """The rows that have no gap and are not constant, since the peers take no others."""
    from seqtools import kmeans

    values = kmeans.read_matrix(DATA / "matrices" / name).values.astype(np.float32)
    return values[values.std(axis=1) > 1e-10]


def as_text(kind: str, rows: int, columns: int):
    path = SCRATCH / f"kmeans-{kind}-{rows}x{columns}.tsv"
    if not path.exists():
        SCRATCH.mkdir(parents=True, exist_ok=True)
        names = [f"s{column}" for column in range(columns)]
        frame = pl.DataFrame(simulate(kind, rows, columns), names, orient="row")
        ids = pl.Series("id", [f"gene{row}" for row in range(rows)])
        partial = path.with_suffix(".partial")
        frame.insert_column(0, ids).write_csv(partial, separator="\t", float_precision=4)
        partial.replace(path)
    return path
