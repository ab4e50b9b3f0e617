"""OTUs: the clusters at one level, numbered by falling abundance, and their reads by sample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from seqtools.errors import OptionError
from seqtools.esprit.community import Community
from seqtools.esprit.hierarchy import Hierarchy


@dataclass(frozen=True)
class OtuTable:
    """Reads of each OTU in each sample, as the cells above 0, in order of sample."""

    samples: list[str]
    otus: int
    sample_of: np.ndarray  # int64 (cells,)
    otu_of: np.ndarray  # int64 (cells,)
    counts: np.ndarray  # int64 (cells,)

    @classmethod
    def tally(
        cls,
        samples: list[str],
        otus: int,
        sample_of: np.ndarray,
        otu_of: np.ndarray,
        counts: np.ndarray,
    ) -> "OtuTable":
        """Add up entries that may repeat a cell."""
        cells, place = np.unique(sample_of * otus + otu_of, return_inverse=True)
        sums = np.bincount(place, counts, len(cells)).astype(np.int64)
        return cls(samples, otus, *np.divmod(cells[sums > 0], max(otus, 1)), sums[sums > 0])

    def column(self, sample: int) -> np.ndarray:
        """One sample's reads in every OTU."""
        cells = slice(*np.searchsorted(self.sample_of, [sample, sample + 1]))
        column = np.zeros(self.otus, np.int64)
        column[self.otu_of[cells]] = self.counts[cells]
        return column

    @property
    def totals(self) -> np.ndarray:
        return np.bincount(self.otu_of, self.counts, self.otus).astype(np.int64)

    def to_array(self) -> np.ndarray:
        """int64 (OTUs, samples)"""
        return np.column_stack([self.column(sample) for sample in range(len(self.samples))])


@dataclass(frozen=True)
class Level:
    otu_of: np.ndarray  # int64 (unique sequences,), from 0
    representatives: np.ndarray  # int64 (OTUs,), each OTU's most abundant sequence
    table: OtuTable


@dataclass(frozen=True)
class Otus:
    """The result of clustering: a hierarchy that is complete up to `cutoff`."""

    community: Community
    hierarchy: Hierarchy
    cutoff: float

    def at(self, level: float) -> Level:
        if not 0 <= level <= self.cutoff:
            raise OptionError(
                f"the level must be from 0 to the cutoff of {self.cutoff}, not {level}"
            )
        tops = self.hierarchy.tops(level)
        reads = np.bincount(tops, self.community.abundances)
        representatives = np.argsort(-reads, kind="stable")[: np.count_nonzero(reads)]
        numbers = np.empty(len(reads), np.int64)
        numbers[representatives] = np.arange(len(representatives))
        otu_of, by_unique = numbers[tops], self._by_unique
        entries = by_unique.sample_of, otu_of[by_unique.otu_of], by_unique.counts
        table = OtuTable.tally(by_unique.samples, len(representatives), *entries)
        return Level(otu_of, representatives, table)

    def labels(self, level: float) -> np.ndarray:
        """Each kept record's OTU, from 0, in the order of `community.names`."""
        return self.at(level).otu_of[self.community.unique_of]

    @cached_property
    def ids(self) -> pl.Series:
        """The names of OTU 0, 1, ... in files, which have one width at all levels."""
        most = self.hierarchy.sequences
        numbers = pl.int_range(1, most + 1, eager=True).cast(pl.String)
        return "Otu" + numbers.str.zfill(len(str(most)))

    @cached_property
    def _by_unique(self) -> OtuTable:
        reads = self.community
        entries = reads.sample_of, reads.unique_of, reads.counts
        return OtuTable.tally(reads.samples, self.hierarchy.sequences, *entries)
