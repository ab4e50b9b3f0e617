"""Cuts primers off reads, and judges what is left by its ambiguous bases and expected errors."""

import numpy as np

from seqtools import dna
from seqtools.errors import InputError
from seqtools.esprit.settings import Preparation
from seqtools.fastx import QUALITY, SEQUENCE, SEQUENCE_END
from seqtools.jit import inline, kernel
from seqtools.reads import ReadBatch

REASONS = (
    "no_primer",
    "no_reverse_primer",
    "ambiguous",
    "expected_errors",
    "too_long",
    "too_short",
    "rare",
)
KEPT, NO_PRIMER, NO_REVERSE_PRIMER, AMBIGUOUS, EXPECTED_ERRORS, TOO_LONG, TOO_SHORT, RARE = range(8)

_ERROR_RATE = 10.0 ** (-np.maximum(np.arange(256) - 33, 0) / 10)


def trim(batch: ReadBatch, settings: Preparation) -> tuple[list[bytes], np.ndarray, np.ndarray]:
    """Return each read between its primers, whether it was turned round to match, and its fate."""
    if settings.max_expected_errors is not None and not batch.has_qualities:
        raise InputError(batch.source, "is FASTA, but --max-expected-errors needs qualities")
    spans = batch.spans[:, [SEQUENCE, SEQUENCE_END]].copy()
    turned, fates = np.zeros(len(batch), bool), np.zeros(len(batch), np.uint8)
    if settings.primer or settings.reverse_primer:
        closing = dna.reverse_complement((settings.reverse_primer or "").encode())
        primers = [dna.BASE_SET[list(p)] for p in ((settings.primer or "").encode(), closing)]
        allowed = settings.primer_mismatches
        _cut_primers(batch.text, spans, *primers, allowed, settings.orient, turned, fates)
    most_errors = -1 if settings.max_expected_errors is None else settings.max_expected_errors
    to_qualities = batch.spans[:, QUALITY] - batch.spans[:, SEQUENCE]
    _judge(batch.text, spans, to_qualities, settings.max_ambiguous, float(most_errors), fates)
    offset = spans[0, 0]
    text = batch.text[offset : spans[-1, 1]].tobytes()
    starts, ends = (spans - offset).T.tolist()
    sequences = [text[start:end] for start, end in zip(starts, ends, strict=True)]
    for row in np.flatnonzero(turned):
        sequences[row] = dna.reverse_complement(sequences[row])
    return sequences, turned, fates


@inline
def _find(bases: np.ndarray, start: int, primer: np.ndarray, allowed: int) -> tuple[int, int]:
    """Return the first place with the fewest mismatches, and those; -1 if over `allowed`.

    A base of the read matches only if all that it may stand for is allowed by the primer.
    """
    best, fewest = -1, allowed + 1
    for place in range(start, len(bases) - len(primer) + 1):
        mismatches = step = 0
        while step < len(primer) and mismatches < fewest:
            mismatches += bases[place + step] & ~primer[step] != 0
            step += 1
        if mismatches < fewest:
            best, fewest = place, mismatches
            if not fewest:
                break
    return best, fewest


@kernel
def _cut_primers(
    text: np.ndarray,
    spans: np.ndarray,
    opening: np.ndarray,
    closing: np.ndarray,
    allowed: int,
    both_strands: bool,
    turned: np.ndarray,
    fates: np.ndarray,
) -> None:
    """Narrow each span to what lies between the primers, on the strand that fits them better."""
    for read in range(len(spans)):
        first, last = spans[read, 0], spans[read, 1]
        bases = np.empty(last - first, np.uint8)
        fates[read], fewest = NO_PRIMER, 2 * allowed + 1
        for strand in range(1 + both_strands):
            for place in range(len(bases)):
                letter = dna.COMPLEMENT[text[last - 1 - place]] if strand else text[first + place]
                bases[place] = dna.BASE_SET[letter]
            start, mismatches = _find(bases, 0, opening, allowed)
            if start < 0:
                continue
            start += len(opening)
            end, more = _find(bases, start, closing, allowed) if len(closing) else (len(bases), 0)
            if end < 0:
                fates[read] = KEPT if fates[read] == KEPT else NO_REVERSE_PRIMER
            elif mismatches + more < fewest:
                fates[read], fewest, turned[read] = KEPT, mismatches + more, strand
                spans[read, 0] = last - end if strand else first + start
                spans[read, 1] = last - start if strand else first + end
                if not fewest:
                    break


@kernel
def _judge(
    text: np.ndarray,
    spans: np.ndarray,
    to_qualities: np.ndarray,
    most_ambiguous: int,
    most_errors: float,
    fates: np.ndarray,
) -> None:
    """Give a reason to each kept read that exceeds a limit. A negative `most_errors` is none."""
    for read in range(len(spans)):
        ambiguous, errors = 0, 0.0
        for letter in text[spans[read, 0] : spans[read, 1]]:
            ambiguous += dna.CODE[letter] == dna.AMBIGUOUS
        if most_errors >= 0:
            for place in range(spans[read, 0], spans[read, 1]):
                errors += _ERROR_RATE[text[place + to_qualities[read]]]
        if fates[read] == KEPT and ambiguous > most_ambiguous:
            fates[read] = AMBIGUOUS
        # The allowance lets 100 bases of quality 20 pass a cap of 1, in either direction.
        elif fates[read] == KEPT and errors > most_errors + 1e-9 > 0:
            fates[read] = EXPECTED_ERRORS
