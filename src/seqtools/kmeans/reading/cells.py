"""Delimited text as cells and numbers. Every text given to a kernel here ends with a line end."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqtools.files import as_text
from seqtools.jit import inline, kernel
from seqtools.kmeans.reading.columns import GAP_WORDS, INFINITE_WORDS

_LF, _CR, _SPACE, _QUOTE, _MINUS, _PLUS, _ZERO, _LOWER_E, _HASH, _BANG = b'\n\r "-+0e#!'
_LOWER_CASE = 0x20

# Words of up to 8 bytes, each as one integer.
_GAPS = np.array([int.from_bytes(word.encode()) for word in GAP_WORDS])
_INFINITIES = np.array([int.from_bytes(word.encode()) for word in INFINITE_WORDS])
_POWERS = np.array([float(f"1e{power}") for power in range(309)])

# What a column is for, unless it is a column of the values (0 and up).
TEXT, UNUSED, BLANK = -1, -2, -3
# What is wrong with a line, unless it is the cell in a certain column (0 and up).
NO_FAULT, WRONG_WIDTH = -1, -2


class Parsed(NamedTuple):
    values: NDArray[np.float64]  # rows x value columns
    texts: list[str]  # the TEXT cells, row by row
    lines: int  # before the fault, if there is one
    fault: int
    fault_offset: int


def split_line(text: bytes, offset: int, separator: str) -> tuple[list[str], int]:
    """Return the cells of the line at `offset`, and the offset of the next line."""
    cells, offset = _split_line(np.frombuffer(text, np.uint8), offset, ord(separator))
    return _as_texts(cells), offset


def parse_rows(text: bytes, separator: str, decimal: str, uses: NDArray[np.int64]) -> Parsed:
    """Parse lines of `len(uses)` cells up to the first fault. Skip blank lines and comments."""
    values = np.empty((len(text) // len(uses) + 1, uses.max() + 1))
    texts = np.empty(len(text) + 1, np.uint8)
    marks = ord(separator), ord(decimal)
    rows, size, *end = _parse_rows(np.frombuffer(text, np.uint8), *marks, uses, values, texts)
    return Parsed(values[:rows], _as_texts(texts[:size]), *end)


def _as_texts(cells: NDArray[np.uint8]) -> list[str]:
    return as_text(cells.tobytes()).split("\0")[:-1]


@kernel
def _split_line(text: NDArray, at: int, separator: int) -> Any:
    # Finds the line's end first, which bounds the size of its cells.
    end, more = at, True
    while more:
        end, more = _advance(text, _cell(text, end, separator)[3], separator)
    cells, size = np.empty(end - at, np.uint8), 0
    while at < end:
        start, stop, quoted, at = _cell(text, at, separator)
        size = _copy(text, start, stop, quoted, cells, size)
        at = _advance(text, at, separator)[0]
    return cells[:size], end


@kernel
def _parse_rows(
    text: NDArray, separator: int, decimal: int, uses: NDArray, values: NDArray, texts: NDArray
) -> Any:
    # A line becomes a row only if every cell of it is understood.
    at = rows = size = lines = 0
    while at < len(text):
        line_start, row_texts, row = at, size, values[rows]
        column, numbers, filled, fault, more = 0, 0, False, NO_FAULT, True
        while more:
            use = uses[np.uint64(column)] if column < len(uses) else BLANK
            value, end = _number(text, at, decimal) if use >= 0 else (0.0, at)
            if end > at and _ends_cell(_byte(text, end), separator):
                row[np.uint64(use)] = value
                numbers += 1
            else:
                start, stop, quoted, end = _cell(text, at, separator)
                filled |= stop > start
                understood = use != BLANK or stop == start
                if use == TEXT:
                    size = _copy(text, start, stop, quoted, texts, size)
                elif use >= 0:
                    row[use], understood = _odd_number(text, start, stop, decimal)
                    numbers += understood and not np.isnan(row[use])
                if not understood and fault == NO_FAULT:
                    fault = column if column < len(uses) else WRONG_WIDTH
            at, more = _advance(text, end, separator)
            column += 1
        if column < len(uses):
            fault = WRONG_WIDTH
        # An id may start with # too, but then a whole row of numbers follows.
        marked = text[line_start] == _HASH or text[line_start] == _BANG
        if not (filled or numbers) or (marked and (fault == WRONG_WIDTH or not numbers)):
            size = row_texts
        elif fault != NO_FAULT:
            return rows, row_texts, lines, fault, line_start
        else:
            rows += 1
        lines += 1
    return rows, size, lines, NO_FAULT, 0


@inline
def _byte(text: NDArray, at: int) -> Any:
    return np.int64(text[np.uint64(at)])


@inline
def _ends_cell(byte: int, separator: int) -> bool:
    return byte == separator or byte == _LF or byte == _CR


@inline
def _past_spaces(text: NDArray, at: int) -> int:
    while _byte(text, at) == _SPACE:
        at += 1
    return at


@inline
def _advance(text: NDArray, end: int, separator: int) -> tuple[int, bool]:
    """From the end of a cell, return where the next one starts and whether it is on this line."""
    if separator == _SPACE:
        end = _past_spaces(text, end)
        if not _ends_cell(_byte(text, end), separator):
            return end, True
    elif _byte(text, end) == separator:
        return end + 1, True
    both = _byte(text, end) == _CR and end + 1 < len(text) and _byte(text, end + 1) == _LF
    return end + 1 + both, False


@inline
def _cell(text: NDArray, at: int, separator: int) -> tuple[int, int, bool, int]:
    """Return the start and stop of a cell's content, whether it is quoted, and the cell's end.

    Quotes count as in CSV only if they enclose the whole cell. Any other quote is just text.
    """
    start = _past_spaces(text, at)
    if _byte(text, start) == _QUOTE:
        stop = start + 1
        while stop < len(text) and (text[stop] != _QUOTE or text[stop + 1] == _QUOTE):
            stop += 1 + (text[stop] == _QUOTE)
        if stop < len(text):
            end = stop + 1 if separator == _SPACE else _past_spaces(text, stop + 1)
            if _ends_cell(_byte(text, end), separator):
                return start + 1, stop, True, end
    end = start
    while not _ends_cell(_byte(text, end), separator):
        end += 1
    stop = end
    while stop > start and _byte(text, stop - 1) == _SPACE:
        stop -= 1
    return start, stop, False, end


@inline
def _copy(text: NDArray, at: int, stop: int, quoted: bool, out: NDArray, size: int) -> int:
    """Append a cell and a NUL, which no input holds."""
    while at < stop:
        out[size] = text[at]
        at += 1 + (quoted and text[at] == _QUOTE)
        size += 1
    out[size] = 0
    return size + 1


@inline
def _sign(text: NDArray, at: int) -> tuple[int, int]:
    byte = _byte(text, at)
    if byte == 0xE2 and _byte(text, at + 1) == 0x88 and _byte(text, at + 2) == 0x92:
        return -1, at + 3  # The typographer's minus, U+2212.
    return 1 - 2 * (byte == _MINUS), at + ((byte == _MINUS) | (byte == _PLUS))


@inline
def _digits(text: NDArray, at: int, whole: int) -> tuple[int, int, int]:
    """Append digits to `whole` while they fit. Return it, how many did not, and their end."""
    dropped = 0
    while np.uint64(_byte(text, at) - _ZERO) < np.uint64(10):
        if whole < 10**17:
            whole = 10 * whole + (_byte(text, at) - _ZERO)
        else:
            dropped += 1
        at += 1
    return whole, dropped, at


@inline
def _number(text: NDArray, start: int, decimal: int) -> tuple[float, int]:
    """Return the number at `start` and its end, which is `start` if there is none.

    It is correctly rounded for up to 15 digits and powers of ten up to 22, and otherwise is
    within two units in the last place.
    """
    sign, first = _sign(text, start)
    whole, power, at = _digits(text, first, 0)
    count = at - first
    if _byte(text, at) == decimal:
        first = at + 1
        whole, dropped, at = _digits(text, first, whole)
        count += at - first
        power -= at - first - dropped
    if count == 0:
        return 0.0, start
    if _byte(text, at) | _LOWER_CASE == _LOWER_E:
        exponent_sign, first = _sign(text, at + 1)
        exponent, _, end = _digits(text, first, 0)
        if end > first:
            power, at = power + exponent_sign * exponent, end
    value = np.float64(sign * whole)
    if power > 0:
        return value * _POWERS[min(power, 308)] * (10.0 if power > 308 else 1.0), at
    if power < -308:
        value, power = value / 1e308, max(power + 308, -308)
    return value / _POWERS[np.uint64(-power)], at


@inline
def _odd_number(text: NDArray, start: int, stop: int, decimal: int) -> tuple[float, bool]:
    """Read a quoted or padded number, a gap or an infinity. Also say whether it was one."""
    value, end = _number(text, start, decimal)
    if start < end == stop:
        return value, True
    sign, first = _sign(text, start)
    if stop - first > 8 or start < first == stop:
        return np.nan, False
    word = 0
    for at in range(first, stop):
        byte = _byte(text, at)
        word = word << 8 | (byte | _LOWER_CASE if 65 <= byte <= 90 else byte)
    for known in _INFINITIES:
        if word == known:
            return sign * np.inf, True
    is_gap = False
    for known in _GAPS:
        is_gap |= word == known
    return np.nan, is_gap
