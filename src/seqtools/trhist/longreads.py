"""`reads.tsv.gz`, a row for each long repeat, and `anchors.fastq.gz`, what could place it."""

import csv
from collections.abc import Container, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from seqtools.errors import InputError
from seqtools.fastx import ID_END, NAME, QUALITY, SEQUENCE, SEQUENCE_END
from seqtools.files import as_text, naming_faults, open_input
from seqtools.reads import ReadBatch
from seqtools.tables import MISSING, GzipWriter, TableWriter, unguard
from seqtools.trhist.finder import LENGTH, READ, Repeats
from seqtools.trhist.layout import ANCHORS, READS
from seqtools.trhist.settings import LONG_REPEAT

MIN_ANCHOR = 25

# A long read holds many repeats, and is not written out again for each.
_LONGEST_FLANK, _LONGEST_MATE = 300, 600
_WRITE_AT = 5_000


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


class Origin(NamedTuple):
    """What a read's file says about it. `mate` is a row of the mates' batch."""

    end: int
    mate: int | None
    alignment: str | None = None
    mate_alignment: str | None = None


def long_rows(repeats: Repeats) -> tuple[np.ndarray, list[int]]:
    """Return the rows of the long repeats, and the read of each."""
    rows = np.flatnonzero(repeats.rows[:, LENGTH] >= LONG_REPEAT)
    return rows, repeats.rows[rows, READ].tolist()


def describe(
    batch: ReadBatch, mates: ReadBatch, repeats: Repeats, number: int, origin: Origin
) -> tuple[LongRead, bytes]:
    """Return a long repeat's row, and its anchors as FASTQ."""
    row, offset, length, mutations, read_length = repeats.rows[number].tolist()
    motif = repeats.motifs[number]
    text, span = batch.text.data, batch.spans[row].tolist()
    name = bytes(text[span[NAME] : span[ID_END]])
    start = span[SEQUENCE] + offset
    end = start + length
    pieces = [
        (b"left", text, span, max(span[SEQUENCE], start - _LONGEST_FLANK), start),
        (b"right", text, span, end, min(span[SEQUENCE_END], end + _LONGEST_FLANK)),
    ]
    if origin.mate is not None:
        span = mates.spans[origin.mate].tolist()
        last = min(span[SEQUENCE_END], span[SEQUENCE] + _LONGEST_MATE)
        pieces.append((b"mate", mates.text.data, span, span[SEQUENCE], last))
    title = b"@%b:%d:%d:%b:" % (name, origin.end, offset + 1, motif.encode())
    bases, anchors = [], b""
    for kind, source, span, first, last in pieces:
        bases.append(str(source[first:last], "ascii"))
        if last - first >= MIN_ANCHOR:
            shift = span[QUALITY] - span[SEQUENCE]
            known = span[QUALITY] >= 0
            qualities = source[first + shift : last + shift] if known else b"I" * (last - first)
            anchors += b"%b%b\n%b\n+\n%b\n" % (title, kind, source[first:last], qualities)
    long_read = LongRead(
        as_text(name),
        origin.end,
        motif,
        offset + 1,
        length,
        mutations,
        read_length,
        bases[0],
        str(text[start:end], "ascii"),
        bases[1],
        bases[2] if origin.mate is not None else None,
        origin.alignment,
        origin.mate_alignment,
    )
    return long_read, anchors


class LongReadWriter:
    def __init__(self, folder: Path) -> None:
        self._stack = ExitStack()
        self._table = self._stack.enter_context(TableWriter(folder / READS, LongRead._fields))
        file = self._stack.enter_context((folder / ANCHORS).open("wb"))
        self._anchors = self._stack.enter_context(GzipWriter(file))
        self._waiting: list[tuple[LongRead, bytes]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._stack:
            self._write()

    def add(self, described: list[tuple[LongRead, bytes]]) -> None:
        self._waiting += described
        if len(self._waiting) >= _WRITE_AT:
            self._write()

    def _write(self) -> None:
        if self._waiting:
            rows, anchors = zip(*self._waiting, strict=True)
            self._waiting = []
            self._table.write(zip(*rows, strict=True))
            self._anchors.write(b"".join(anchors))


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
