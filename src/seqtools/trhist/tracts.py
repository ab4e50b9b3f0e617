"""Lenient views of a sequence: its best stretch of a given motif, and its best without any."""

import functools
from typing import NamedTuple

import numpy as np

from seqtools import dna
from seqtools.jit import kernel

# A tract must be over 75% pure to gain by a mismatch at this cost, or over 83% at the strict one,
# which tells TTTCA from TTTTA.
LENIENT, STRICT = 3, 5

_WORD_BASES = 11
_REPEATED_COST = 2


class Tract(NamedTuple):
    score: int
    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start


def best_tract(sequence: bytes, motif: str, mismatch: int) -> Tract:
    """Return the best local alignment to endless copies of a motif, which may hold IUPAC codes."""
    return Tract(*_align_cyclic(np.frombuffer(sequence, np.uint8), _base_sets(motif), mismatch))


def best_tract_either_strand(sequence: bytes, motif: str) -> Tract:
    other = dna.reverse_complement(motif.encode()).decode()
    return max(best_tract(sequence, motif, LENIENT), best_tract(sequence, other, LENIENT))


def are_alike(first: str, second: str) -> bool:
    """Say whether copies of either motif pass for mutated copies of the other."""
    for motif, other in (first, second), (second, first):
        copies = (other * (60 // len(other) + 3)).encode()
        if best_tract_either_strand(copies, motif).length >= 0.8 * len(copies):
            return True
    return False


def is_spelling_of(motif: str, pattern: str) -> bool:
    """Say whether a motif is a rotation, on either strand, of a pattern in IUPAC codes."""
    copies = (motif * (2 * len(pattern) // len(motif) + 2)).encode()
    return best_tract_either_strand(copies, pattern).score == len(copies)


def plain_stretch(sequence: str) -> tuple[int, int, int]:
    """Return the (start, end) that is freest of repeats, and the bases in repeats overall."""
    return _plain_stretch(np.frombuffer(sequence.encode(), np.uint8))


@functools.lru_cache(4096)
def _base_sets(motif: str) -> np.ndarray:
    return dna.BASE_SET[np.frombuffer(motif.encode(), np.uint8)]


@kernel
def _align_cyclic(sequence: np.ndarray, motif: np.ndarray, mismatch: int) -> tuple[int, int, int]:
    """Wraparound dynamic programming, in O(sequence x motif).

    A cell is `score << 32 | start` of the best tract that ends here, at that place in the motif.
    """
    cells = np.zeros(len(motif), np.int64)
    gap = mismatch + 1 << 32
    best = end = 0
    for at in range(len(sequence)):
        base = 1 << dna.CODE[sequence[at]]
        diagonal = cells[-1]
        for place in range(len(motif)):
            step = 1 << 32 if motif[place] & base else -mismatch << 32
            cell = max(diagonal + step, cells[place] - gap, at + 1)
            diagonal, cells[place] = cells[place], cell
        # Deletions run along the motif and round its end.
        before = cells[-1]
        for _ in range(2):
            for place in range(len(motif)):
                before = cells[place] = max(cells[place], before - gap)
                if before >> 32 > best >> 32:
                    best, end = before, at + 1
    return best >> 32, best & 0xFFFFFFFF, end


@kernel
def _plain_stretch(sequence: np.ndarray) -> tuple[int, int, int]:
    """A base is in a repeat if an 11-base word over it occurs twice. Quadratic, so for anchors."""
    words = np.zeros(max(len(sequence) - _WORD_BASES + 1, 0), np.int32)
    word = 0
    for at in range(len(sequence)):
        word = (word << 2 | sequence[at] >> 1 & 3) & (1 << 2 * _WORD_BASES) - 1
        if at >= _WORD_BASES - 1:
            words[at - _WORD_BASES + 1] = word
    repeated = repeated_until = score = start = best = best_start = best_end = 0
    for at in range(len(sequence)):
        if at < len(words):
            copies, wanted = np.int32(0), words[at]
            for other in range(len(words)):
                copies = np.int32(copies + (words[other] == wanted))
            if copies > 1:
                repeated_until = at + _WORD_BASES
        repeated += at < repeated_until
        score += -_REPEATED_COST if at < repeated_until else 1
        if score <= 0:
            score, start = 0, at + 1
        elif score > best:
            best, best_start, best_end = score, start, at + 1
    return best_start, best_end, repeated
