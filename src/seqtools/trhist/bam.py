"""BAM as batches of arrays. pysam would run Python for every read."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from isal import isal_zlib

from seqtools import dna, fastx
from seqtools.errors import InputError
from seqtools.files import as_text, naming_faults
from seqtools.jit import inline, kernel
from seqtools.parallel import Workers
from seqtools.reads import ReadBatch

# A record, from its offset:
#
#   size | contig | position | name size, MAPQ, bin | operations, flag | bases | mate's contig,
#   0      4        8          12         13          16          18     20      24
#   position, template length | name \0 | CIGAR | bases, two a byte | qualities | tags
#   28                          36
OFFSET, SIZE, FLAG, CONTIG, POSITION, END, MATE_POSITION, NAME_HASH = range(8)
UNMAPPED, REVERSE, SECOND = 0x4, 0x10, 0x80
SKIPPED = {"secondary": 0x100, "supplementary": 0x800, "duplicate": 0x400}

MAX_RECORD_BYTES = 1 << 28

_SKIPPED_FLAGS = sum(SKIPPED.values())
_FIXED_BYTES = 36
_BLOCK_MAGIC, _BLOCK_HEADER_BYTES = b"\x1f\x8b\x08\x04", 18
_PIECE_BYTES = 1 << 21
_OPERATIONS = "MIDNSHP=X???????"
_ON_REFERENCE = sum(1 << _OPERATIONS.index(operation) for operation in "MDN=X")
_LETTERS = np.frombuffer(b"NACMGRSVTWYHKDBN", np.uint8)
_NO_QUALITY, _HIGHEST_QUALITY = 255, 93
_NOT_DEFLATED: Any = isal_zlib.error
_CUT_OFF = "is cut off; copy or download the file again"


@dataclass(frozen=True)
class Records:
    """Whole records: their bytes, and a row of fields for each."""

    data: np.ndarray  # uint8
    fields: np.ndarray  # int64 (records, 8)

    def counted(self) -> "Records":
        """Leave out what would count a read twice."""
        return Records(self.data, self.fields[self.fields[:, FLAG] & _SKIPPED_FLAGS == 0])

    def reads(self, source: str) -> ReadBatch:
        """Return the reads as they were sequenced, whichever strand they align to."""
        text = np.empty(2 * len(self.data) + fastx.PADDING, np.uint8)
        spans = np.empty((len(self.fields), fastx.FIELDS), np.int64)
        _decode(self.data, self.fields, text, spans)
        return ReadBatch(text, spans, source, range(1, len(spans) + 1))

    def alignment(self, row: int, contigs: list[str]) -> str | None:
        """Return `contig,position,strand,CIGAR,MAPQ`, as in SAM's SA tag."""
        at, _, flag, contig, position = self.fields[row, :END].tolist()
        if flag & UNMAPPED or contig < 0:
            return None
        name_size, quality, _, count = struct.unpack_from("<BBHH", self.data.data, at + 12)
        codes = struct.unpack_from(f"<{count}I", self.data.data, at + _FIXED_BYTES + name_size)
        cigar = "".join(f"{code >> 4}{_OPERATIONS[code & 15]}" for code in codes)
        return f"{contigs[contig]},{position + 1},{'+-'[bool(flag & REVERSE)]},{cigar},{quality}"


def holds_alignments(head: bytes) -> bool:
    return is_bam(head) or _signature(head) in (b"CRAM", b"@HD\t", b"@SQ\t")


def is_bam(head: bytes) -> bool:
    return head.startswith(_BLOCK_MAGIC) and _signature(head) == b"BAM\1"


def _signature(head: bytes) -> bytes:
    """Return a file's first four bytes, inflated if it is gzipped."""
    try:
        return isal_zlib.decompressobj(31).decompress(head, 4)
    except _NOT_DEFLATED:
        return head[:4]


class BamReader:
    """Reads the header at once, and then yields `Records` in the file's order."""

    def __init__(self, stream: BinaryIO, source: str, workers: Workers) -> None:
        self._source = source
        self._pieces = workers.map(self._inflate, self._blocks(stream))
        self._unread = bytearray()
        self._take(4)
        self._take(self._number())
        self.contigs = {}
        count = self._number()
        for _ in range(count):
            name = as_text(self._take(self._number()).rstrip(b"\0"))
            self.contigs[name] = self._number()
        if len(self.contigs) != count:
            raise InputError(source, "its header names a sequence twice")

    def __iter__(self) -> Iterator[Records]:
        data, done = self._unread, 0
        while True:
            records, used = split_records(data, len(self.contigs))
            done += len(records.fields)
            if used < 0:
                raise InputError(self._source, "is not valid BAM", place=f"record {done + 1}")
            if len(records.fields):
                yield records
            piece = next(self._pieces, None)
            if piece is None:
                break
            # Joining lets go of the GIL only if every part is `bytes`.
            data = bytearray().join([bytes(data[used:]), *piece])
        if used < len(data):
            raise InputError(self._source, _CUT_OFF, place=f"record {done + 1}")

    def _number(self) -> int:
        return int.from_bytes(self._take(4), "little")

    def _take(self, size: int) -> bytes:
        if size > MAX_RECORD_BYTES:
            raise InputError(self._source, "is not valid BAM", place="header")
        while len(self._unread) < size:
            piece = next(self._pieces, None)
            if piece is None:
                raise InputError(self._source, _CUT_OFF, place="header")
            self._unread += b"".join(piece)
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        return taken

    def _blocks(self, stream: BinaryIO) -> Iterator[list[bytes]]:
        """Yield compressed blocks, a few megabytes' worth at a time. The last must be empty."""
        blocks: list[bytes] = []
        total, inflated = 0, -1
        with naming_faults(self._source):
            while header := stream.read(_BLOCK_HEADER_BYTES):
                size = int.from_bytes(header[16:], "little") + 1
                is_block = header.startswith(_BLOCK_MAGIC) and size > len(header)
                if len(header) == _BLOCK_HEADER_BYTES and not is_block:
                    raise InputError(self._source, "is damaged: a BGZF block has no header")
                block = header + stream.read(max(size - len(header), 0))
                if len(block) != size or not is_block:
                    raise InputError(self._source, _CUT_OFF)
                blocks.append(block)
                inflated = int.from_bytes(block[-4:], "little")
                total += inflated + len(header)
                if total >= _PIECE_BYTES:
                    yield blocks
                    blocks, total = [], 0
        if inflated != 0:
            raise InputError(self._source, f"has no end-of-file mark, so it {_CUT_OFF}")
        yield blocks

    def _inflate(self, blocks: list[bytes]) -> list[bytes]:
        with naming_faults(self._source):
            return [isal_zlib.decompress(block, 31, 1 << 16) for block in blocks]


def split_records(data: bytearray, contigs: int) -> tuple[Records, int]:
    """Return the whole records at the start of `data` and their size, or -1 at a broken one."""
    array = np.frombuffer(data, np.uint8)
    fields = np.empty((len(data) // _FIXED_BYTES, 8), np.int64)
    count, used = _split(array, contigs, fields)
    return Records(array, fields[:count]), used


@inline
def _byte(data: np.ndarray, at: int) -> Any:
    return np.int64(data[at])


@inline
def _uint16(data: np.ndarray, at: int) -> int:
    return _byte(data, at) | _byte(data, at + 1) << 8


@inline
def _int32(data: np.ndarray, at: int) -> int:
    return (_uint16(data, at) | _uint16(data, at + 2) << 16) << 32 >> 32


@kernel
def _split(data: np.ndarray, contigs: int, fields: np.ndarray) -> tuple[int, int]:
    """Every part of a record that is listed lies within it, so later kernels need no checks."""
    count = at = 0
    while at + 4 <= len(data):
        size = _int32(data, at) + 4
        if not _FIXED_BYTES < size <= MAX_RECORD_BYTES:
            return count, -1
        if at + size > len(data):
            break
        contig, position, bases = _int32(data, at + 4), _int32(data, at + 8), _int32(data, at + 20)
        cigar = at + _FIXED_BYTES + _byte(data, at + 12)
        cigar_end = cigar + 4 * _uint16(data, at + 16)
        is_inside = bases >= 0 and cigar_end + (bases + 1) // 2 + bases <= at + size
        if not (is_inside and -1 <= contig < contigs and position >= -1):
            return count, -1
        end, name_hash = position, 0
        for operation in range(cigar, cigar_end, 4):
            code = _int32(data, operation) & 0xFFFFFFFF
            end += (code >> 4) * (_ON_REFERENCE >> (code & 15) & 1)
        for letter in range(at + _FIXED_BYTES, cigar):
            name_hash = name_hash * 257 + _byte(data, letter)
        row = fields[count]
        row[OFFSET], row[SIZE], row[FLAG], row[CONTIG] = at, size, _uint16(data, at + 18), contig
        row[POSITION], row[END], row[MATE_POSITION] = position, end, _int32(data, at + 28)
        row[NAME_HASH] = (name_hash ^ name_hash >> 29) * 0x2545F4914F6CDD1D
        count += 1
        at += size
    return count, at


@kernel
def _decode(data: np.ndarray, fields: np.ndarray, text: np.ndarray, spans: np.ndarray) -> None:
    """A record's text takes less than twice its bytes."""
    written = 0
    for row in range(len(fields)):
        at = fields[row, OFFSET]
        name, name_size, count = at + _FIXED_BYTES, _byte(data, at + 12), _int32(data, at + 20)
        spans[row, fastx.NAME] = written
        for letter in range(name, name + name_size):
            if data[letter] <= ord(" "):
                break
            text[written] = data[letter]
            written += 1
        spans[row, fastx.ID_END] = spans[row, fastx.NAME_END] = spans[row, fastx.SEQUENCE] = written
        spans[row, fastx.SEQUENCE_END] = spans[row, fastx.QUALITY] = written + count

        packed = data[name + name_size + 4 * _uint16(data, at + 16) :]
        scores = packed[(count + 1) // 2 :]
        bases, qualities = text[written:], text[written + count :]
        if count and scores[0] == _NO_QUALITY:
            spans[row, fastx.QUALITY] = -1
        if fields[row, FLAG] & REVERSE:
            for place in range(count):
                letter = _LETTERS[packed[place >> 1] >> 4 - 4 * (place & 1) & 15]
                bases[np.uint64(count - 1 - place)] = dna.COMPLEMENT[letter]
            for place in range(count):
                qualities[np.uint64(count - 1 - place)] = min(scores[place], _HIGHEST_QUALITY) + 33
        else:
            for place in range(count):
                bases[place] = _LETTERS[packed[place >> 1] >> 4 - 4 * (place & 1) & 15]
            for place in range(count):
                qualities[place] = min(scores[place], _HIGHEST_QUALITY) + 33
        written += 2 * count
