"""Depth along the reference, counted from alignments, in bins."""

import io
from pathlib import Path
from typing import Self

import numpy as np

from seqtools.errors import InputError
from seqtools.files import read_bytes
from seqtools.jit import kernel
from seqtools.tables import GzipWriter, read_table, write_table
from seqtools.trhist.layout import CONTIGS, DEPTH

MAX_BASES = 50_000_000_000

_BIN = 500
_AROUND = 500


class DepthTrack:
    def __init__(self, contigs: dict[str, int]) -> None:
        self.contigs = contigs
        self._lengths = np.array([*contigs.values(), 0], np.int64)
        self._first_bins = np.append(0, np.cumsum(-(-self._lengths // _BIN)))
        self.bases = np.zeros(self._first_bins[-1], np.uint32)

    @classmethod
    def of_scan(cls, folder: Path) -> Self:
        table = read_table(folder / CONTIGS, text=["chrom"])
        track = cls({name: int(length) for name, length in table.iter_rows()})
        try:
            saved = io.BytesIO(read_bytes(folder / DEPTH, MAX_BASES))
            track.bases = np.load(saved).reshape(track.bases.shape)
        except (ValueError, EOFError):
            raise InputError(folder / DEPTH, "is not the array that seqtools wrote") from None
        return track

    def write(self, folder: Path) -> None:
        write_table(folder / CONTIGS, {"chrom": [*self.contigs], "length": self._lengths[:-1]})
        with (folder / DEPTH).open("wb") as file, GzipWriter(file) as stream:
            np.lib.format.write_array(stream, self.bases)

    def add(self, alignments: np.ndarray) -> None:
        """Count rows of (contig, start, end)."""
        _add(np.ascontiguousarray(alignments), self._lengths, self._first_bins, self.bases)

    def around(self, chroms: list[str], starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return the mean depth over each stretch and about 500 bases on either side."""
        numbers = {name: number for number, name in enumerate(self.contigs)}
        contigs = np.array([numbers.get(chrom, len(numbers)) for chrom in chroms], np.int64)
        lengths = self._lengths[contigs]
        low = np.clip(starts - _AROUND, 0, lengths) // _BIN
        high = -(-np.clip(ends + _AROUND, 0, lengths) // _BIN)
        totals, first = (
            np.append(0, np.cumsum(self.bases, dtype=np.int64)),
            self._first_bins[contigs],
        )
        covered = np.minimum(high * _BIN, lengths) - low * _BIN
        return (totals[first + high] - totals[first + low]) / np.maximum(covered, 1)


@kernel
def _add(
    alignments: np.ndarray, lengths: np.ndarray, first_bins: np.ndarray, bases: np.ndarray
) -> None:
    """What lies outside its contig is not counted."""
    for row in range(len(alignments)):
        contig = alignments[row, 0]
        at, end = max(alignments[row, 1], 0), min(alignments[row, 2], lengths[contig])
        while at < end:
            stop = min(end, (at // _BIN + 1) * _BIN)
            bases[first_bins[contig] + at // _BIN] += stop - at
            at = stop
