"""A row of `reads.tsv.gz`, which has one for each long repeat, and the table's reader."""

import csv
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from seqtools.errors import InputError
from seqtools.files import as_text, naming_faults, open_input
from seqtools.tables import MISSING, unguard
from seqtools.trhist.layout import READS

MIN_ANCHOR = 25


class LongRead(NamedTuple):
    read: str
    end: int
    motif: str
    position: int
    length: int
    mutations: int
    read_length: int
    left_flank: str
    repeat: str
    right_flank: str
    mate: str | None
    alignment: str | None
    mate_alignment: str | None

    @property
    def bases_before(self) -> int:
        return self.position - 1

    @property
    def bases_after(self) -> int:
        return self.read_length - self.bases_before - self.length


def read_long_reads(folder: Path, rows: Container[int] | None = None) -> Iterator[LongRead]:
    """Yield the rows of a scan's `reads.tsv.gz`, which may be too large for memory."""
    path, line = folder / READS, b""
    with naming_faults(path), open_input(path) as stream:
        try:
            if tuple(stream.readline().decode().split()) != LongRead._fields:
                raise ValueError
            for row, line in enumerate(stream):
                if rows is not None and row not in rows:
                    continue
                text = line.decode().removesuffix("\n").replace('\t""\t', "\t\t")
                name, end, motif, *rest = _cells(text)
                numbers = map(int, rest[:4])
                optional = (None if cell == MISSING else cell for cell in rest[7:])
                cells = unguard(name), int(end), motif, *numbers, *rest[4:7], *optional
                yield LongRead._make(cells)
        except (ValueError, TypeError, csv.Error):
            place = f"at {as_text(line[:40])!r}" if line else None
            raise InputError(path, "is not the table that seqtools wrote", place=place) from None


def _cells(line: str) -> list[str]:
    # The csv module is slower, and refuses a cell as long as an assembly's repeat.
    return next(csv.reader([line], delimiter="\t")) if '"' in line else line.split("\t")
