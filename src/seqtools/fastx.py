"""The FASTA and FASTQ parser: finds, checks and normalises records inside a block of bytes."""

import numpy as np

from seqtools import dna, simd
from seqtools.jit import inline, kernel

# A record is a row of offsets into the block. The id is the header's first word. Qualities are as
# long as the sequence; QUALITY is -1 for FASTA.
#
#   @read7 1:N:0:ACGT \n GATTACA \n + \n IIIIIII \n
#    ^    ^          ^   ^      ^        ^
#    NAME ID_END NAME_END SEQUENCE SEQUENCE_END QUALITY
NAME, ID_END, NAME_END, SEQUENCE, SEQUENCE_END, QUALITY = range(6)
FIELDS = 6

# Line feeds that follow a block's data. They stop every scan, and let vectors overrun a record.
PADDING = 128
MAX_HEADER_BYTES = 1 << 20

OK, NO_HEADER, LONG_HEADER, BAD_BASE, SPLIT_SEQUENCE = range(5)
CUT_OFF, OTHER_TITLE, BAD_QUALITY, QUALITY_COUNT = range(5, 9)

_LANES = 32
_LF, _CR, _TAB, _SPACE, _PLUS, _A, _C, _G, _T, _N = b"\n\r\t +ACGTN"
_LOWEST_QUALITY, _HIGHEST_QUALITY = b"!~"
_REFUSED, _SKIPPED = 0, 1


def _letter_table(*, skipped: bytes, unknown: bytes) -> np.ndarray:
    table = np.full(256, _REFUSED, np.uint8)
    for letter, meaning in [*((letter, letter) for letter in dna.IUPAC), "UT", "XN"]:
        table[[ord(letter), ord(letter.lower())]] = ord(meaning)
    table[list(skipped)] = _SKIPPED
    table[list(unknown)] = _N
    return table


FASTA_LETTERS = _letter_table(skipped=b"\r\n\t -.~0123456789", unknown=b"?")
# Early Illumina software wrote a dot for an uncalled base.
_FASTQ_LETTERS = _letter_table(skipped=b"\r\n\t ", unknown=b".")


@inline
def _ends_line(byte: int) -> bool:
    return (byte == _LF) | (byte == _CR)


@inline
def _is_blank(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB)


@inline
def _next_line(text: np.ndarray, at: int, size: int) -> int:
    while at < size and (_ends_line(text[at]) | _is_blank(text[at])):
        at += 1
    return at


@inline
def _line_break(text: np.ndarray, at: int) -> int:
    while True:
        block = simd.load(text, at, _LANES)
        found = simd.bits((block == _LF) | (block == _CR))
        if found:
            return at + simd.trailing_zeros(found)
        at += _LANES


@inline
def _line_end(text: np.ndarray, start: int) -> int:
    """Return where the line ends, without its trailing blanks."""
    end = _line_break(text, start)
    while end > start and _is_blank(text[end - 1]):
        end -= 1
    return end


@inline
def _range_end(text: np.ndarray, at: int, lowest: int, highest: int) -> int:
    while True:
        found = simd.bits(simd.load(text, at, _LANES) - lowest > highest - lowest)
        if found:
            return at + simd.trailing_zeros(found)
        at += _LANES


@inline
def _plain_bases_end(text: np.ndarray, at: int) -> int:
    while True:
        block = simd.load(text, at, _LANES)
        other = (block != _A) & (block != _C) & (block != _G) & (block != _T) & (block != _N)
        found = simd.bits(other)
        if found:
            return at + simd.trailing_zeros(found)
        at += _LANES


@inline
def same_bytes(left: np.ndarray, start: int, right: np.ndarray, other: int, count: int) -> bool:
    for offset in range(0, count, _LANES):
        ours = simd.load(left, start + offset, _LANES)
        theirs = simd.load(right, other + offset, _LANES)
        found = simd.bits(ours != theirs)
        if found:
            return offset + simd.trailing_zeros(found) >= count
    return True


@inline
def _rewrite(text: np.ndarray, start: int, end: int, table: np.ndarray) -> int:
    """Translate and close up text[start:end]; return its new end, or ~offset of a bad byte."""
    written = start
    for at in range(start, end):
        letter = table[text[at]]
        if letter == _REFUSED:
            return ~at
        if letter != _SKIPPED:
            text[written] = letter
            written += 1
    return written


_QUALITY_LETTERS = np.arange(256, dtype=np.uint8)
_QUALITY_LETTERS[[_LF, _CR, _TAB, _SPACE]] = _SKIPPED


@kernel
def parse(
    text: np.ndarray, at: int, size: int, is_last: bool, marker: int, spans: np.ndarray
) -> tuple[int, int, int, int]:
    """Fill `spans` from text[at:size]; return (records, next record's offset, fault, its offset).

    A record is rewritten in place only once it is known to be whole, so the one that a block cuts
    in two can be parsed again from the next block. Lines may wrap; blank lines mean nothing.
    """
    is_fastq = marker == ord("@")
    after_sequence = _PLUS if is_fastq else marker
    letters = _FASTQ_LETTERS if is_fastq else FASTA_LETTERS
    count = 0
    while count < len(spans):
        record = at = _next_line(text, at, size)
        if at == size:
            break
        if text[at] != marker:
            return count, record, NO_HEADER, at
        name = at + 1
        while _is_blank(text[name]):
            name += 1
        id_end = _range_end(text, name, _SPACE + 1, 255)
        name_end = _line_end(text, id_end)
        if name_end - name > MAX_HEADER_BYTES:
            return count, record, LONG_HEADER, at

        sequence = sequence_end = at = _next_line(text, name_end, size)
        length, is_plain = 0, True
        while at < size and text[at] != after_sequence:
            sequence_end = _plain_bases_end(text, at)
            if not _ends_line(text[sequence_end]):
                if letters[text[sequence_end]] == _REFUSED:
                    return count, record, BAD_BASE, sequence_end
                is_plain = False
                sequence_end = _line_end(text, sequence_end)
            length += sequence_end - at
            at = _next_line(text, sequence_end, size)

        quality = quality_end = -1
        fault = OK
        if is_fastq:
            plus, plus_end = at + 1, _line_end(text, at)
            repeated = plus_end - plus
            if at == size:
                fault = CUT_OFF
            elif repeated and not (
                (repeated == id_end - name or repeated == name_end - name)
                and same_bytes(text, name, text, plus, repeated)
            ):
                fault = OTHER_TITLE
            quality = quality_end = at = _next_line(text, plus_end, size)
            missing = length
            while missing > 0 and at < size and fault == OK:
                quality_end = _range_end(text, at, _LOWEST_QUALITY, _HIGHEST_QUALITY)
                if not _ends_line(text[quality_end]) and _line_end(text, quality_end) > quality_end:
                    fault = BAD_QUALITY if quality_end - at < missing else QUALITY_COUNT
                missing -= quality_end - at
                at = _next_line(text, quality_end, size)
            if missing and fault == OK:
                fault = CUT_OFF if missing > 0 else QUALITY_COUNT
        if at == size and not is_last:
            return count, record, OK, record

        if not is_plain or sequence_end - sequence != length:
            sequence_end = _rewrite(text, sequence, sequence_end, letters)
            if sequence_end < 0:
                return count, record, BAD_BASE, ~sequence_end
            if is_fastq and sequence_end - sequence != length:
                return count, record, SPLIT_SEQUENCE, sequence
        if fault != OK:
            return count, record, fault, quality_end
        if is_fastq and quality_end - quality != length:
            _rewrite(text, quality, quality_end, _QUALITY_LETTERS)
        spans[count, NAME], spans[count, ID_END], spans[count, NAME_END] = name, id_end, name_end
        spans[count, SEQUENCE], spans[count, SEQUENCE_END] = sequence, sequence_end
        spans[count, QUALITY] = quality
        count += 1
    return count, at, OK, at


@kernel
def shift_qualities(text: np.ndarray, spans: np.ndarray, shift: int) -> tuple[int, int]:
    """Lower every quality byte by `shift`, down to Q0; return the range that they had."""
    lowest, highest = 255, 0
    for row in range(len(spans)):
        start = spans[row, QUALITY]
        qualities = text[start : start + spans[row, SEQUENCE_END] - spans[row, SEQUENCE]]
        for at in range(len(qualities)):
            quality = qualities[at]
            lowest, highest = min(lowest, quality), max(highest, quality)
            qualities[at] = max(quality - shift, _LOWEST_QUALITY)
    return lowest, highest
