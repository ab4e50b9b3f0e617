"""Where a read stops being the sample's DNA: adapters, poly-G tails and junk."""

import numpy as np

from seqtools.jit import inline

LOW_QUALITY = 33 + 20

_G = ord("G")
_POLY_G_SCORE, _NOT_G_COST = 12, 7
# Longer records are not from the sequencers that read into an adapter.
_LONGEST_SHORT_READ = 600
_ADAPTER_BASES = 12


def _as_word(bases: bytes) -> int:
    return sum((base & 7) << 3 * place for place, base in enumerate(reversed(bases)))


_TRUSEQ, _NEXTERA = _as_word(b"AGATCGGAAGAG"), _as_word(b"CTGTCTCTTATA")


@inline
def adapter_start(text: np.ndarray, start: int, end: int) -> int:
    if end - start <= _LONGEST_SHORT_READ:
        word = 0
        for at in range(start, end):
            word = (word << 3 | text[at] & 7) & ((1 << 3 * _ADAPTER_BASES) - 1)
            if word == _TRUSEQ or word == _NEXTERA:
                return at + 1 - _ADAPTER_BASES
    return end


@inline
def poly_g_start(text: np.ndarray, start: int, end: int) -> int:
    """A tail must be over seven eighths G, which GGGGCC, CGG and GGGGGC are not."""
    score, best, cut = 0, _POLY_G_SCORE - 1, end
    at = end
    while at > start and score > -3 * _NOT_G_COST:
        at -= 1
        score += 1 if text[at] == _G else -_NOT_G_COST
        if score > best:
            best, cut = score, at
    return cut


@inline
def junk_start(text: np.ndarray, start: int, end: int, to_quality: int) -> int:
    """Return the start of the tail in which bases below Q20 most outnumber the others."""
    score, best, cut = 0, 0, end
    at = end
    while at > start and score > -10:
        at -= 1
        score += 1 if text[at + to_quality] < LOW_QUALITY else -1
        if score > best:
            best, cut = score, at
    return cut
