"""FASTA and FASTQ reads as batches of arrays, for kernels that run no Python for each read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from seqtools import fastx
from seqtools.errors import InputError
from seqtools.fastx import ID_END, NAME, NAME_END, QUALITY, SEQUENCE, SEQUENCE_END
from seqtools.files import StrPath, as_text, display_name, naming_faults, open_input

BLOCK_BYTES = 1 << 21
MAX_LENGTH = 1_000_000_000

_MAX_BATCH_RECORDS = 1 << 15
_RECORDS_THAT_SHOW_PHRED64 = 1_000_000
_PHRED64_LOWEST, _PHRED33_USUAL_HIGHEST, _PHRED64_HIGHEST = b";Ki"
_OTHER_FORMATS = {
    (b"\xff\xfe", b"\xfe\xff"): "is UTF-16 text, as PowerShell's > writes; save it as UTF-8",
    (b"BAM\1", b"CRAM"): "is BAM or CRAM, where FASTA or FASTQ is expected",
    (b"@HD\t", b"@SQ\t"): "is SAM, where FASTA or FASTQ is expected",
    (b"PK\3\4",): "is a zip archive; unpack it first",
}


@dataclass(frozen=True)
class ReadBatch:
    """Consecutive records of one file.

    Bases are upper-case IUPAC letters with T for U and no gaps, and qualities are Phred+33.
    `fastx` draws the layout of `spans`; a kernel may read `fastx.PADDING` bytes past any record.
    """

    text: np.ndarray  # uint8 (bytes,)
    spans: np.ndarray  # int64 (records, fastx.FIELDS), C-contiguous
    source: str
    numbers: range  # the records' places in their file, from 1

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, rows: slice) -> Self:
        spans = np.ascontiguousarray(self.spans[rows])
        return replace(self, spans=spans, numbers=self.numbers[rows])

    @property
    def lengths(self) -> np.ndarray:
        return self.spans[:, SEQUENCE_END] - self.spans[:, SEQUENCE]

    @property
    def has_qualities(self) -> bool:
        return bool(len(self) and self.spans[0, QUALITY] >= 0)

    def _cut(self, start: int, end: int) -> list[bytes]:
        if not len(self):
            return []
        first = self.spans[0, start]
        raw = self.text[first : self.spans[-1, end]].tobytes()
        starts, ends = (self.spans[:, start] - first), (self.spans[:, end] - first)
        return [raw[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]

    def headers(self) -> list[str]:
        return as_text(b"\n".join([*self._cut(NAME, NAME_END), b""])).split("\n")[:-1]

    def ids(self) -> list[str]:
        return as_text(b"\n".join([*self._cut(NAME, ID_END), b""])).split("\n")[:-1]

    def sequences(self) -> list[bytes]:
        return self._cut(SEQUENCE, SEQUENCE_END)

    def place(self, row: int) -> str:
        return _place(self.numbers[row], self[row : row + 1].ids()[0])


def read_batches(
    path: StrPath, *, phred64: bool = False, max_length: int = MAX_LENGTH, allow_empty: bool = False
) -> Iterator[ReadBatch]:
    """Yield the records of a FASTA or FASTQ file in batches, none of them empty."""
    source = display_name(path)
    with naming_faults(path), open_input(path) as stream:
        # A decompressor's own `readinto` copies every block; that of its buffer does not.
        direct = getattr(stream, "_buffer", stream)
        batches = _parse_stream(direct, source, max_length, allow_empty)
        yield from _from_phred64(batches) if phred64 else _refusing_phred64(batches)


def batches_of(records: Iterable[Any], *, max_length: int = MAX_LENGTH) -> Iterator[ReadBatch]:
    """Yield reads held in memory: strings, `(name, sequence)` pairs or Biopython `SeqRecord`s.

    Qualities are kept if the first record has them. A bare string is named by its number.
    """
    return _parse_stream(_RecordStream(records), "the reads given", max_length)


class _RecordStream:
    """Records as the text of a file, so that they pass the same checks as one."""

    def __init__(self, records: Iterable[Any]) -> None:
        self._records = enumerate(records, 1)
        self._pending = bytearray()
        self._is_fastq: bool | None = None

    def readinto(self, target: memoryview) -> int:
        for number, record in self._records:
            self._pending += self._format(number, record)
            if len(self._pending) >= len(target):
                break
        size = min(len(target), len(self._pending))
        target[:size] = self._pending[:size]
        del self._pending[:size]
        return size

    def _format(self, number: int, record: Any) -> bytes:
        qualities = getattr(record, "letter_annotations", {}).get("phred_quality")
        if hasattr(record, "seq"):
            has_id = record.description.startswith(str(record.id))
            record = record.description if has_id else record.id, record.seq
        name, sequence = record if isinstance(record, tuple) else (number, record)
        header = " ".join(str(name).splitlines()).encode()
        bases = sequence if isinstance(sequence, bytes) else str(sequence).encode()
        if self._is_fastq is None:
            self._is_fastq = qualities is not None
        if not self._is_fastq:
            # The gap keeps a stray > from starting a record.
            return b">%b\n%b\n" % (header, bases.replace(b">", b"->"))
        return b"@%b\n%b\n+\n%b\n" % (header, bases, bytes(q + 33 for q in qualities or ()))


def _parse_stream(
    stream: Any, source: str, max_length: int, allow_empty: bool = False
) -> Iterator[ReadBatch]:
    left_over = np.empty(0, np.uint8)
    marker = records = 0
    is_last = False
    while not is_last:
        # Doubling keeps the work linear when one record spans many blocks.
        capacity = len(left_over) + max(BLOCK_BYTES, len(left_over))
        text = np.empty(capacity + fastx.PADDING, np.uint8)
        size = len(left_over)
        text[:size] = left_over
        while size < capacity and (received := stream.readinto(text.data[size:capacity])):
            size += received
        is_last = size < capacity
        text[size : size + fastx.PADDING] = ord("\n")

        at = 0
        if not marker:
            block = text[:size].tobytes()
            if allow_empty and is_last and not block.strip():
                return
            at, marker = _first_record(block, source)
        while True:
            spans = np.empty((_MAX_BATCH_RECORDS, fastx.FIELDS), np.int64)
            count, at, fault, offset = fastx.parse(text, at, size, is_last, marker, spans)
            batch = ReadBatch(text, spans[:count], source, range(records + 1, records + count + 1))
            records += count
            if fault:
                place = _place(records + 1, _id_at(text, at) if fault != fastx.NO_HEADER else "")
                raise InputError(source, _describe(fault, text[offset], marker), place=place)
            if not count:
                break
            if size > max_length and batch.lengths.max() > max_length:
                place = batch.place(int(np.argmax(batch.lengths > max_length)))
                raise InputError(source, _too_long(max_length), place=place)
            yield batch
        left_over = text[at:size]
        # Qualities, line ends and alignment gaps make a record's text longer than its sequence.
        if len(left_over) > 3 * max_length + 2 * fastx.MAX_HEADER_BYTES:
            place = _place(records + 1, _id_at(text, at))
            raise InputError(source, _too_long(max_length), place=place)


def _first_record(block: bytes, source: str) -> tuple[int, int]:
    """Return the offset of the first record and the byte that starts each record."""
    for signatures, problem in _OTHER_FORMATS.items():
        if block.startswith(signatures):
            raise InputError(source, problem)
    content = block.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not content:
        raise InputError(source, "is empty: it holds no reads")
    if content[0] not in b">@":
        line = content[:40].splitlines()[0]
        found = "binary data" if b"\0" in content[:4096] else repr(as_text(line))
        problem = f"is not FASTA or FASTQ: it starts with {found}, not with > or @"
        raise InputError(source, problem, place="record 1")
    return len(block) - len(content), content[0]


def _id_at(text: np.ndarray, record: int) -> str:
    return as_text([*text[record + 1 : record + 100].tobytes().split(b"\n")[0].split(), b""][0])


def _place(number: int, name: str) -> str:
    return f"record {number} ({name[:80]!r})" if name else f"record {number}"


def _too_long(max_length: int) -> str:
    return f"is longer than this command's limit of {max_length:,} bases"


def _describe(fault: int, byte: int, marker: int) -> str:
    character = repr(chr(byte)) if byte < 127 else f"byte 0x{byte:02x}"
    if fault == fastx.BAD_BASE and chr(byte) in ">@":
        return f"has {character} in its sequence; a line or a line end is missing before it"
    if fault == fastx.BAD_BASE and chr(byte).upper() in "EFIJLOPQZ*":
        return f"has {character} in its sequence; this looks like protein, and DNA is needed"
    return {
        fastx.NO_HEADER: f"starts with {character}, not with {chr(marker)!r}",
        fastx.LONG_HEADER: f"has a header longer than {fastx.MAX_HEADER_BYTES:,} bytes, the limit",
        fastx.BAD_BASE: f"has {character} in its sequence, which is not a base",
        fastx.SPLIT_SEQUENCE: "has a space or tab inside its sequence",
        fastx.CUT_OFF: "is cut off by the end of the file",
        fastx.OTHER_TITLE: "has another name on its + line",
        fastx.BAD_QUALITY: f"has {character} among its qualities, which run from '!' to '~'",
        fastx.QUALITY_COUNT: "has more or fewer qualities than bases",
    }[fault]


def _from_phred64(batches: Iterator[ReadBatch]) -> Iterator[ReadBatch]:
    for batch in batches:
        if batch.has_qualities:
            lowest, _ = fastx.shift_qualities(batch.text, batch.spans, 64 - 33)
            if lowest < _PHRED64_LOWEST:
                problem = f"has the quality {chr(lowest)!r}, so it is Phred+33: drop --phred64"
                raise InputError(batch.source, problem)
        yield batch


def _refusing_phred64(batches: Iterator[ReadBatch]) -> Iterator[ReadBatch]:
    lowest, highest = 255, 0
    for batch in batches:
        if batch.has_qualities:
            low, high = fastx.shift_qualities(batch.text, batch.spans, 0)
            lowest, highest = min(lowest, low), max(highest, high)
        if not batch.has_qualities or lowest < _PHRED64_LOWEST or highest > _PHRED64_HIGHEST:
            yield batch
            yield from batches
            return
        if highest > _PHRED33_USUAL_HIGHEST and batch.numbers[-1] >= _RECORDS_THAT_SHOW_PHRED64:
            break
        yield batch
    if highest > _PHRED33_USUAL_HIGHEST:
        seen = f"all lie between {chr(lowest)!r} and {chr(highest)!r}"
        raise InputError(batch.source, f"its qualities {seen}, so it is Phred+64: give --phred64")
