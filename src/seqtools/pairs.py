"""Read pairs, from two files or from one interleaved file, with every pair's names checked."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from seqtools.errors import InputError
from seqtools.fastx import ID_END, NAME, same_bytes
from seqtools.files import StrPath
from seqtools.jit import kernel
from seqtools.parallel import Workers, read_ahead
from seqtools.reads import MAX_LENGTH, ReadBatch, read_batches

BatchPair = tuple[ReadBatch, ReadBatch]

_PIPE_BATCHES = 16
_SLASH, _DOT, _UNDERSCORE, _ONE, _THREE = b"/._13"


def read_pairs(
    first: StrPath,
    second: StrPath | None,
    workers: Workers,
    *,
    phred64: bool = False,
    max_length: int = MAX_LENGTH,
) -> Iterator[BatchPair]:
    """Yield batches of equal length, mate beside mate. With no `second`, `first` is interleaved."""
    if second is not None and _same_file(first, second):
        raise InputError(f"{first} and {second}", "are one file, given as both mates")
    read = partial(read_batches, phred64=phred64, max_length=max_length)
    if second is None:
        return deinterleave(workers.prefetch(read(first)))
    if os.path.isfile(first) or os.path.isfile(second):
        return pair_up(workers.prefetch(read(first)), workers.prefetch(read(second)))
    # One program may feed both pipes, and stalls on either unless both are drained together.
    return pair_up(*(read_ahead(read(path), _PIPE_BATCHES) for path in (first, second)))


def pair_up(firsts: Iterable[ReadBatch], seconds: Iterable[ReadBatch]) -> Iterator[BatchPair]:
    firsts, seconds = iter(firsts), iter(seconds)
    left, right = next(firsts), next(seconds)
    _refuse_copy(left, right)
    while left and right:
        count = min(len(left), len(right))
        yield _checked(left[:count], right[:count])
        left = left[count:] or next(firsts, left[count:])
        right = right[count:] or next(seconds, right[count:])
    if left or right:
        longer, shorter = (left, right) if left else (right, left)
        problem = f"has no mate: {shorter.source} ends after {longer.numbers[0] - 1} records"
        raise InputError(longer.source, problem, place=longer.place(0))


def deinterleave(batches: Iterable[ReadBatch]) -> Iterator[BatchPair]:
    waiting = None
    for batch in batches:
        if waiting:
            yield _checked(waiting, batch[:1])
            batch = batch[1:]
        if paired := len(batch) // 2 * 2:
            yield _checked(batch[0:paired:2], batch[1:paired:2])
        waiting = batch[paired:]
    if waiting:
        problem = "has no mate: an interleaved file holds an even number of records"
        raise InputError(waiting.source, problem, place=waiting.place(0))


def _same_file(first: StrPath, second: StrPath) -> bool:
    with suppress(OSError):
        return os.path.samefile(first, second)
    return str(first) == str(second) == "-"


def _refuse_copy(left: ReadBatch, right: ReadBatch) -> None:
    count = min(len(left), len(right), 1000)
    left, right = left[:count], right[:count]
    if left.headers() == right.headers() and left.sequences() == right.sequences():
        problem = "hold the same reads, so one is a copy of the other and not its mates"
        raise InputError(f"{left.source} and {right.source}", problem, place="from record 1")


def _checked(left: ReadBatch, right: ReadBatch) -> BatchPair:
    row = _first_mismatch(left.text, left.spans, right.text, right.spans)
    if row >= 0:
        problem = f"is not the mate of {right.source}, {right.place(row)}: the names differ"
        raise InputError(left.source, problem, place=left.place(row))
    return left, right


@kernel
def _first_mismatch(
    left: np.ndarray, left_spans: np.ndarray, right: np.ndarray, right_spans: np.ndarray
) -> int:
    """Mates' ids are equal, or differ only in a last digit (1 to 3) after `/`, `.` or `_`."""
    for row in range(len(left_spans)):
        ours, theirs = left_spans[row, NAME], right_spans[row, NAME]
        length = left_spans[row, ID_END] - ours
        if length != right_spans[row, ID_END] - theirs:
            return row
        if same_bytes(left, ours, right, theirs, length):
            continue
        separator = left[ours + length - 2]
        if not (
            length > 2
            and (separator == _SLASH or separator == _DOT or separator == _UNDERSCORE)
            and _ONE <= left[ours + length - 1] <= _THREE
            and _ONE <= right[theirs + length - 1] <= _THREE
            and same_bytes(left, ours, right, theirs, length - 1)
        ):
            return row
    return -1
