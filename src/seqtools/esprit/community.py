"""The reads that are clustered: each record's name, sample, count and unique sequence."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from seqtools.esprit.settings import MAX_COUNT

# What would end a name in mothur's files or in a FASTA header, or make a spreadsheet run it.
_UNSAFE = r"""[\s,"\x00-\x1f]|^[=@+#'-]"""


@dataclass(frozen=True)
class Community:
    """Unique sequences are numbered by rank: falling abundance, then a rule that ignores order."""

    samples: list[str]
    names: pl.Series  # one for each record
    sample_of: np.ndarray  # int64 (records,), an index into `samples`
    counts: np.ndarray  # int64 (records,), the reads that a record stands for
    unique_of: np.ndarray  # int64 (records,), a rank
    sequences: list[bytes] | None  # by rank; None if only distances were given
    fates: dict[str, dict[str, Any]]  # for each sample: reads, kept, turned, dropped by reason

    @cached_property
    def abundances(self) -> np.ndarray:
        return np.bincount(self.unique_of, self.counts).astype(np.int64)

    @cached_property
    def sample_names(self) -> pl.Series:
        return pl.Series(self.samples, dtype=pl.String).gather(self.sample_of)

    @cached_property
    def plain_names(self) -> pl.Series:
        return plain_words(self.names)

    @cached_property
    def first_records(self) -> np.ndarray:
        """For each unique sequence, the record that lends it its name."""
        first = np.empty(len(self.abundances), np.int64)
        first[self.unique_of[::-1]] = np.arange(len(self.unique_of))[::-1]
        return first

    @cached_property
    def unique_names(self) -> pl.Series:
        return self.plain_names.gather(self.first_records)


def sizes_in(headers: pl.Series) -> pl.Series:
    """Return each `;size=N`, with 1 where there is none and null where it is no count."""
    sizes = headers.str.extract(r";size=([^;\s]*)").fill_null("1").cast(pl.Int64, strict=False)
    return sizes.set(~sizes.is_between(1, MAX_COUNT).fill_null(False), None)


def plain_words(names: Iterable[str] | pl.Series) -> pl.Series:
    """Make names into single, distinct words: unsafe characters become `_`, repeats get `_2`."""
    words = pl.Series(names, dtype=pl.String).str.replace_all(_UNSAFE, "_").replace("", "_")
    while words.n_unique() < len(words):
        word = pl.col("word")
        turn = word.cum_count().over(word)
        numbered = pl.when(turn > 1).then(pl.format("{}_{}", word, turn)).otherwise(word)
        words = words.to_frame("word").select(numbered).to_series()
    return words


def fates_by_sample(
    samples: list[str],
    sample_of: np.ndarray,
    counts: np.ndarray,
    dropped: dict[str, np.ndarray],
    turned: np.ndarray,
) -> dict[str, dict[str, Any]]:
    """Count reads by sample. `dropped` and `turned` are masks of records."""

    def tally(mask: Any) -> list[int]:
        return np.bincount(sample_of[mask], counts[mask], len(samples)).astype(np.int64).tolist()

    reads, turns = tally(slice(None)), tally(turned)
    drops = {reason: tally(mask) for reason, mask in dropped.items()}
    return {
        sample: {
            "reads": reads[i],
            "kept": reads[i] - sum(column[i] for column in drops.values()),
            "dropped": {reason: column[i] for reason, column in drops.items()},
            "turned": turns[i],
        }
        for i, sample in enumerate(samples)
    }
