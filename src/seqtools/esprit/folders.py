"""The folder that `distances` writes and `hcluster` reads, whole or in shards."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seqtools.errors import InputError
from seqtools.esprit.columns import write_columns
from seqtools.esprit.community import Community
from seqtools.esprit.export import record_columns, write_count_table, write_fasta
from seqtools.esprit.links import Links
from seqtools.esprit.settings import DISTANCES_FILE, Scoring, Shard
from seqtools.files import StrPath, naming_faults
from seqtools.parallel import Workers
from seqtools.results import read_summary
from seqtools.tables import read_table, write_table

_READS, _UNIQUES = "reads.tsv", "uniques.fasta"


def write_distances(
    folder: Path, reads: Community, pairs: Iterable[Links], shard: Shard, threads: int | None
) -> dict[str, Any]:
    """Write the pairs, the records and their sequences, and return facts for the summary."""
    write_table(folder / _READS, record_columns(reads) | {"unique": reads.unique_of + 1})
    write_fasta(folder / _UNIQUES, reads.unique_names, reads.sequences or [])
    write_count_table(folder / "uniques.count_table", reads, reads.unique_names, reads.unique_of)
    with Workers(threads) as workers:
        written = write_columns(folder / DISTANCES_FILE, reads.unique_names, pairs, workers)
    return {"pairs": written, "shard": asdict(shard), "checksum": _checksum(folder)}


def _checksum(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in folder / _READS, folder / _UNIQUES:
        with naming_faults(path), path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@dataclass(frozen=True)
class Shards:
    """All the parts of one `distances` run."""

    community: Community
    parameters: dict[str, Any]
    pairs_in: dict[Path, int]  # each distance file, with the lines that it should have

    @property
    def scoring(self) -> Scoring:
        return Scoring(**self.parameters["scoring"])


def read_shards(folders: Sequence[StrPath]) -> Shards:
    """Refuse a missing, repeated or mismatched part."""
    summaries = [(Path(folder), read_summary(folder, "esprit distances")) for folder in folders]
    first, model = summaries[0]
    parts: dict[int, Path] = {}
    for folder, summary in summaries:
        for what, facts in (
            ("options", lambda facts: _without_paths(facts["parameters"])),
            ("reads", lambda facts: facts["checksum"]),
            ("numbers of shards", lambda facts: facts["shard"]["of"]),
        ):
            if facts(summary) != facts(model):
                raise InputError(folder, f"does not belong with {first}: their {what} differ")
        number = summary["shard"]["number"]
        if number in parts:
            raise InputError(folder, f"is shard {number}, and so is {parts[number]}")
        parts[number] = folder
    if (total := model["shard"]["of"]) > len(parts):
        missing = next(number for number in range(1, total + 1) if number not in parts)
        raise InputError(
            None, f"shard {missing}/{total} is missing: {len(parts)} of {total} were given"
        )
    if _checksum(first) != model["checksum"]:
        raise InputError(first, f"{_READS} or {_UNIQUES} has changed since it was written")

    records = read_table(first / _READS, text=["read", "sample"])
    samples = list(model["samples"])
    community = Community(
        samples=samples,
        names=records["read"],
        sample_of=records["sample"]
        .cast(pl.Enum(samples))
        .to_physical()
        .to_numpy()
        .astype(np.int64),
        counts=records["count"].to_numpy().astype(np.int64),
        unique_of=records["unique"].to_numpy().astype(np.int64) - 1,
        sequences=(first / _UNIQUES).read_bytes().split(b"\n")[1::2],
        fates=model["samples"],
    )
    pairs_in = {folder / DISTANCES_FILE: summary["pairs"] for folder, summary in summaries}
    return Shards(community, model["parameters"], pairs_in)


def _without_paths(parameters: dict[str, Any]) -> dict[str, Any]:
    """Machines may see a groups file under different paths; the checksum covers its effect."""
    return {name: value for name, value in parameters.items() if name != "samples"}
