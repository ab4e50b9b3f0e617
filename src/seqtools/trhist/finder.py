"""The repeats of a batch of reads: screen, Main's algorithm, extension, and one motif for each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from seqtools import dna
from seqtools.fastx import QUALITY, SEQUENCE, SEQUENCE_END
from seqtools.jit import inline, kernel
from seqtools.reads import ReadBatch, batches_of
from seqtools.trhist import repetitions, screen, tails
from seqtools.trhist.extend import MISMATCH_COST, Read, extend
from seqtools.trhist.repetitions import NO_ROOM, enumerate_into
from seqtools.trhist.settings import SEED_BASES, ScanSettings

# A repeat is a row: its read, its offset in that read, and the read's length less its tail.
READ, OFFSET, LENGTH, MUTATIONS, READ_LENGTH = range(5)

_FIELDS = 5
# A seed this strong is not swallowed by a repeat of another period.
_STRONG_UNITS, _STRONG_BASES = 4, 30
_TAKEN = 255
_LINE_FEED = ord("\n")


@dataclass(frozen=True)
class Repeats:
    """The repeats of a batch, by read, and within a read the strongest seed first."""

    rows: np.ndarray  # int64 (repeats, 5)
    motifs: list[str]


class Repeat(NamedTuple):
    """An approximate repeat: `sequence[start:end]` of the read with this name."""

    read: str
    motif: str
    start: int
    end: int
    mutations: int


def find_repeats(reads: Iterable[Any], settings: ScanSettings | None = None) -> Iterator[Repeat]:
    """Yield the repeats of reads in memory: strings, `(name, sequence)` pairs or `SeqRecord`s."""
    for batch in batches_of([reads] if isinstance(reads, str) else reads):
        found, names = repeats_in(batch, settings or ScanSettings()), batch.ids()
        for row, motif in sorted(zip(found.rows.tolist(), found.motifs, strict=True)):
            end = row[OFFSET] + row[LENGTH]
            yield Repeat(names[row[READ]], motif, row[OFFSET], end, row[MUTATIONS])


def repeats_in(batch: ReadBatch, settings: ScanSettings) -> Repeats:
    text, spans, longest = batch.text, batch.spans, length_range(batch.spans)[1]
    windows = screen.windows(text, spans, longest, settings.max_unit)
    limits = settings.min_unit, settings.min_length
    tables = repetitions.match_tables(settings.max_unit)
    room = 4 * len(windows) + 64
    while True:
        rows, units = np.empty((room, _FIELDS), np.int64), np.empty((room, 2), np.int64)
        seeds, keys = np.empty((room, 3), np.int64), np.empty(room, np.int64)
        owners = np.zeros(longest, np.uint8)
        count = _find(text, spans, windows, limits, tables, seeds, keys, owners, rows, units)
        if count != NO_ROOM:
            break
        room *= 8
    letters = np.empty(count * (settings.max_unit + 1), np.uint8)
    size = _spell_motifs(text, units[:count], letters)
    return Repeats(rows[:count], str(letters.data[:size], "ascii").split())


@kernel
def length_range(spans: np.ndarray) -> tuple[int, int]:
    """Return the shortest and the longest read's length in one pass; (huge, 0) for no reads."""
    shortest, longest = 1 << 62, 0
    for row in range(len(spans)):
        length = spans[row, SEQUENCE_END] - spans[row, SEQUENCE]
        shortest, longest = min(shortest, length), max(longest, length)
    return shortest, longest


@inline
def _usable_part(text: np.ndarray, spans: np.ndarray, row: int, min_unit: int) -> tuple[Read, int]:
    """Return the read without an adapter or poly-G tail, and the start of its junk tail."""
    start = spans[row, SEQUENCE]
    end = tails.adapter_start(text, start, spans[row, SEQUENCE_END])
    if min_unit > 1:
        end = tails.poly_g_start(text, start, end)
    if spans[row, QUALITY] >= 0:
        to_quality = spans[row, QUALITY] - start
        junk = tails.junk_start(text, start, end, to_quality)
        # Qualities that are low throughout say nothing about any one base.
        if 2 * (junk - start) >= end - start:
            return Read(start, end, junk, to_quality), junk
    return Read(start, end, start, 0), end


@inline
def _pop_largest(keys: np.ndarray, count: int) -> int:
    largest, keys[0] = keys[0], keys[count - 1]
    _sift_down(keys, 0, count - 1)
    return largest


@inline
def _sift_down(keys: np.ndarray, parent: int, count: int) -> None:
    while 2 * parent + 1 < count:
        child = 2 * parent + 1
        if child + 1 < count and keys[child + 1] > keys[child]:
            child += 1
        if keys[parent] >= keys[child]:
            return
        keys[parent], keys[child] = keys[child], keys[parent]
        parent = child


@inline
def _claim(owners: np.ndarray, read: Read, start: int, end: int, owner: int) -> None:
    claimed = owners[start - read.start : end - read.start]
    for at in range(len(claimed)):
        claimed[at] = owner


@inline
def _is_mostly_taken(owners: np.ndarray, read: Read, start: int, end: int) -> bool:
    taken, claimed = 0, owners[start - read.start : end - read.start]
    for at in range(len(claimed)):
        taken += claimed[at] == _TAKEN
    return 2 * taken > end - start


@inline
def _is_misread_homopolymer(
    text: np.ndarray, start: int, end: int, period: int, mutations: int
) -> bool:
    """Say whether one base, with mutations, is the shorter description of the stretch."""
    low = high = both = 0
    for letter in text[start:end]:
        low, high, both = (
            low + (letter >> 1 & 1),
            high + (letter >> 2 & 1),
            both + (letter & 6 == 6),
        )
    commonest = max(both, low - both, high - both, end - start - low - high + both)
    return (MISMATCH_COST + 1) * (end - start - commonest - mutations) < period - 1


@kernel
def _find(
    text: np.ndarray,
    spans: np.ndarray,
    windows: np.ndarray,
    limits: tuple[int, int],
    tables: np.ndarray,
    seeds: np.ndarray,
    keys: np.ndarray,
    owners: np.ndarray,
    rows: np.ndarray,
    units: np.ndarray,
) -> int:
    """Fill `rows`, and `units` with (offset, period); return their number, or NO_ROOM.

    A read's seeds are grown strongest first, and each repeat takes its bases from later seeds. So
    no base is grown over twice, and a stretch is named by the motif that explains it best.
    """
    min_unit, min_length = limits
    count = window = 0
    while window < len(windows):
        row, found = windows[window, screen.READ], np.int64(0)
        while window < len(windows) and windows[window, screen.READ] == row:
            start, end = windows[window, screen.START], windows[window, screen.END]
            found = enumerate_into(seeds, found, text, start, end, np.int64(SEED_BASES), tables)
            if found == NO_ROOM or count + found > len(rows):
                return NO_ROOM
            window += 1
        is_wanted = False
        for seed in range(found):
            is_wanted |= seeds[seed, repetitions.PERIOD] >= min_unit
        if not is_wanted:
            continue

        read, junk = _usable_part(text, spans, row, min_unit)
        for seed in range(found):
            start, period = seeds[seed, repetitions.START], seeds[seed, repetitions.PERIOD]
            end = min(seeds[seed, repetitions.END], read.end)
            keys[seed] = max(end - start - period, 0) << 32 | seed
            if end - start >= max(_STRONG_UNITS * period, _STRONG_BASES):
                _claim(owners, read, start, end, period)
        for parent in range(found // 2 - 1, -1, -1):
            _sift_down(keys, parent, found)

        for waiting in range(found, 0, -1):
            seed = _pop_largest(keys, waiting) & 0xFFFFFFFF
            unit, period = seeds[seed, repetitions.START], seeds[seed, repetitions.PERIOD]
            end = min(seeds[seed, repetitions.END], read.end)
            if end - unit < max(2 * period, SEED_BASES) or _is_mostly_taken(
                owners, read, unit, end
            ):
                continue
            unit, start, end, mutations = extend(text, read, unit, end, period, owners)
            if end - start < min_length:
                continue
            _claim(owners, read, start, end, _TAKEN)
            if period < min_unit or _is_misread_homopolymer(text, start, end, period, mutations):
                continue
            rows[count, READ], rows[count, OFFSET] = row, start - read.start
            rows[count, LENGTH], rows[count, MUTATIONS] = end - start, mutations
            rows[count, READ_LENGTH] = max(junk, end) - read.start
            units[count, 0], units[count, 1] = unit, period
            count += 1
        _claim(owners, read, read.start, read.end, 0)
    return count


@kernel
def _spell_motifs(text: np.ndarray, units: np.ndarray, letters: np.ndarray) -> int:
    """Write each unit's motif on a line; return their size. A unit costs O(period²) at most."""
    written = 0
    for row in range(len(units)):
        unit, period = units[row, 0], units[row, 1]
        for place in range(period):
            letters[written + place] = text[unit + place]
        for turn in range(2 * period):
            is_better, at = False, turn % period
            for place in range(period):
                if turn < period:
                    letter, at = text[unit + at], at + 1 if at + 1 < period else 0
                else:
                    letter, at = dna.COMPLEMENT[text[unit + at]], at - 1 if at else period - 1
                if letter > letters[written + place] and not is_better:
                    break
                is_better |= letter < letters[written + place]
                letters[written + place] = letter
        letters[written + period] = _LINE_FEED
        written += period + 1
    return written
