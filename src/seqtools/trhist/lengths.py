"""A sample's read lengths, and how many reads of each kind they lead one to expect."""

import math
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from seqtools.tables import read_table
from seqtools.trhist.layout import READ_LENGTHS
from seqtools.trhist.settings import FLANK_BASES, FULL_SHARE, LONG_REPEAT

_SHARE_OF_A_MODE = 0.05


class ReadLengths:
    def __init__(self, lengths: np.ndarray, counts: np.ndarray) -> None:
        """`lengths` ascend."""
        self.reads, self.bases = int(counts.sum()), int((lengths * counts).sum())
        self.mean = max(self.bases / self.reads, 1.0)
        self._lengths, self._shares = lengths, counts / self.reads
        # The commonest length, or where none stands out, as in long reads, the median.
        common = np.flatnonzero(counts == counts.max())[-1]
        if self._shares[common] < _SHARE_OF_A_MODE:
            common = np.searchsorted(np.cumsum(counts), self.reads / 2)
        self.usual = int(lengths[common])
        self.shortest_full = math.ceil(round(FULL_SHARE * self.usual, 6))

    @classmethod
    def of_scan(cls, folder: Path) -> Self:
        return cls(*read_table(folder / READ_LENGTHS).to_numpy().astype(np.int64).T)

    @cached_property
    def entries_per_depth(self) -> float:
        """How many reads, at a depth of 1, run from either flank into a long repeat."""
        starts = np.maximum(self._lengths - LONG_REPEAT - FLANK_BASES + 1, 0)
        return max(2 * float((self._shares * starts).sum()) / self.mean, 1e-9)

    def size_holding(self, inside_reads: float, depth: float) -> float:
        """Return the size of the allele that holds so many reads without a flank."""
        return float(np.interp(inside_reads / depth * self.mean, *self._inside_curve))

    @cached_property
    def _inside_curve(self) -> tuple[np.ndarray, np.ndarray]:
        """A read of length L has size - L + 1 starts inside an allele, and some just outside."""
        counted = self._lengths >= self.shortest_full
        sizes = np.append(self._lengths[counted] - (2 * FLANK_BASES - 1), 1e12)
        starts = np.cumsum(np.cumsum(self._shares[counted]) * np.diff(sizes))
        return np.append(0, starts), sizes
