"""Cuts long repeats out of their reads, and writes `reads.tsv.gz` and `anchors.fastq.gz`."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from seqtools.fastx import ID_END, NAME, QUALITY, SEQUENCE, SEQUENCE_END
from seqtools.files import as_text
from seqtools.jit import inline, kernel
from seqtools.reads import ReadBatch
from seqtools.tables import GzipWriter, TableWriter
from seqtools.trhist.finder import LENGTH, MUTATIONS, OFFSET, READ, READ_LENGTH, Repeats
from seqtools.trhist.layout import ANCHORS, READS
from seqtools.trhist.longreads import MIN_ANCHOR, LongRead
from seqtools.trhist.settings import LONG_REPEAT

# A long read holds many repeats, and is not written out again for each.
_LONGEST_FLANK, _LONGEST_MATE = 300, 600
_BYTES_A_WRITE = 1 << 21
_ANCHORS = ("left_flank", "right_flank", "mate")
_PIECES = ("read", "repeat", *_ANCHORS, *(f"{piece}_qualities" for piece in _ANCHORS))
_TAB, _LINE_FEED, _SOME_QUALITY = b"\t\nI"


@dataclass(frozen=True)
class Described:
    """The long repeats of a batch. `text` has a line of `_PIECES` for each."""

    repeats: Repeats
    ends: np.ndarray
    mate_rows: np.ndarray
    text: bytes
    alignments: list[tuple[str | None, str | None]] = field(default_factory=list)


def long_repeats(repeats: Repeats) -> Repeats:
    rows = np.flatnonzero(repeats.rows[:, LENGTH] >= LONG_REPEAT)
    return Repeats(repeats.rows[rows], [repeats.motifs[row] for row in rows.tolist()])


def describe(
    batch: ReadBatch, long: Repeats, ends: np.ndarray, mates: ReadBatch, mate_rows: np.ndarray
) -> Described:
    """Describe each long repeat, given its read's end, 1 or 2, and its mate's row, or -1."""
    sources = batch.text, batch.spans, long.rows, mates.text, mates.spans, mate_rows
    text = np.empty(_cut(*sources, np.empty(0, np.uint8)), np.uint8)
    _cut(*sources, text)
    return Described(long, ends, mate_rows, text.tobytes())


@inline
def _put(target: np.ndarray, at: int, text: np.ndarray, start: int, end: int, shift: int) -> int:
    """Copy a piece and a tab, if there is room. A negative shift stands for missing qualities."""
    if at + end - start < len(target):
        source, copy = text[start + max(shift, 0) :], target[at:]
        for place in range(end - start):
            copy[place] = source[place] if shift >= 0 else _SOME_QUALITY
        copy[end - start] = _TAB
    return at + end - start + 1


@kernel
def _cut(
    text: np.ndarray,
    spans: np.ndarray,
    repeats: np.ndarray,
    mate_text: np.ndarray,
    mate_spans: np.ndarray,
    mate_rows: np.ndarray,
    target: np.ndarray,
) -> int:
    """Write a line of `_PIECES` for each repeat; return their size, whether or not they fit."""
    at = 0
    for number in range(len(repeats)):
        span, mate = spans[repeats[number, READ]], mate_spans[max(mate_rows[number], 0)]
        start = span[SEQUENCE] + repeats[number, OFFSET]
        end = start + repeats[number, LENGTH]
        first = max(span[SEQUENCE], start - _LONGEST_FLANK)
        last = min(span[SEQUENCE_END], end + _LONGEST_FLANK)
        mate_size = min(mate[SEQUENCE_END] - mate[SEQUENCE], _LONGEST_MATE) * (
            mate_rows[number] >= 0
        )
        at = _put(target, at, text, span[NAME], span[ID_END], 0)
        at = _put(target, at, text, start, end, 0)
        for wants_qualities in range(2):
            shift = (span[QUALITY] - span[SEQUENCE]) * wants_qualities
            at = _put(target, at, text, first, start, shift)
            at = _put(target, at, text, end, last, shift)
            shift = (mate[QUALITY] - mate[SEQUENCE]) * wants_qualities
            at = _put(target, at, mate_text, mate[SEQUENCE], mate[SEQUENCE] + mate_size, shift)
        if at <= len(target):
            target[at - 1] = _LINE_FEED
    return at


class LongReadWriter:
    def __init__(self, folder: Path) -> None:
        self._stack = ExitStack()
        self._table = self._stack.enter_context(TableWriter(folder / READS, LongRead._fields))
        file = self._stack.enter_context((folder / ANCHORS).open("wb"))
        self._anchors = self._stack.enter_context(GzipWriter(file))
        self._waiting: list[Described] = []
        self._orders: list[np.ndarray] = []
        self._size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._stack:
            self._write()

    def add(self, ends: Sequence[Described]) -> None:
        """Mates are put side by side, so that the cuts between batches leave no trace."""
        batch = len(self._waiting) << 32
        for described in (described for described in ends if described.text):
            self._waiting.append(described)
            self._orders.append(described.repeats.rows[:, READ] + batch)
            self._size += len(described.text)
        if self._size >= _BYTES_A_WRITE:
            self._write()

    def _write(self) -> None:
        if self._waiting:
            rows = _as_rows(self._waiting)[np.argsort(np.concatenate(self._orders), kind="stable")]
            self._waiting, self._orders, self._size = [], [], 0
            self._table.write(rows.select(LongRead._fields))
            self._anchors.write(rows.select(_anchors_as_fastq()).item().encode())


def _as_rows(parts: list[Described]) -> pl.DataFrame:
    # The empty line keeps a name's first bytes from being taken for a byte-order mark.
    text = as_text(b"".join([b"\n", *(part.text for part in parts)])).encode()
    layout: Any = {"separator": "\t", "quote_char": None, "has_header": False, "skip_lines": 1}
    pieces = pl.read_csv(text, schema=dict.fromkeys(_PIECES, pl.String), **layout).fill_null("")
    numbers = np.concatenate([part.repeats.rows for part in parts])
    has_mate = pl.Series(np.concatenate([part.mate_rows for part in parts]) >= 0)
    alignments = [*zip(*(pair for part in parts for pair in part.alignments), strict=True)]
    own, mates = (
        (pl.Series(side, dtype=pl.String) for side in alignments) if alignments else (None, None)
    )
    return pieces.with_columns(
        end=np.concatenate([part.ends for part in parts]),
        motif=pl.Series([motif for part in parts for motif in part.repeats.motifs]),
        position=numbers[:, OFFSET] + 1,
        length=numbers[:, LENGTH],
        mutations=numbers[:, MUTATIONS],
        read_length=numbers[:, READ_LENGTH],
        mate=pl.when(has_mate).then("mate"),
        alignment=own,
        mate_alignment=mates,
    )


def _anchors_as_fastq() -> pl.Expr:
    records = (
        pl.when(pl.col(piece).str.len_bytes() >= MIN_ANCHOR).then(
            pl.format(
                "@{}:{}:{}:{}:" + piece.removesuffix("_flank") + "\n{}\n+\n{}\n",
                *("read", "end", "position", "motif", piece, f"{piece}_qualities"),
            )
        )
        for piece in _ANCHORS
    )
    return pl.concat_str(records, ignore_nulls=True).str.join("")
