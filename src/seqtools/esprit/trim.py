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

# Each counts as one mismatch; among as many, the match with fewer gaps is taken.
_MISMATCH, _GAP = 100, 101

_ERROR_RATE = 10.0 ** (-np.maximum(np.arange(256) - 33, 0) / 10)


def trim(batch: ReadBatch, settings: Preparation) -> tuple[list[bytes], np.ndarray, np.ndarray]:
    """Return each read between its primers, whether it was turned round to match, and its fate."""
    if settings.max_expected_errors is not None and not batch.has_qualities:
        raise InputError(batch.source, "is FASTA, but --max-expected-errors needs qualities")
    spans = batch.spans[:, [SEQUENCE, SEQUENCE_END]].copy()
    turned, fates = np.zeros(len(batch), bool), np.zeros(len(batch), np.uint8)
    if settings.primer or settings.reverse_primer:
        given = settings.primer, settings.reverse_primer
        primers = [dna.BASE_SET[list((primer or "").encode())] for primer in given]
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
def _find(
    bases: np.ndarray, primer: np.ndarray, allowed: int, take_last: bool, costs: np.ndarray
) -> tuple[int, int]:
    """Return where the cheapest match of the primer ends, and its cost; -1 if there is none.

    A base of the read matches only if all that it may stand for is allowed by the primer.
    `costs[i]` is that of the primer's first i bases, ending here. Those past `reach` are over the
    allowance, and `reach` grows by at most one a base (Ukkonen).
    """
    best, least = -1, (allowed + 1) * _MISMATCH - 1
    for step in range(len(costs)):
        costs[step] = step * _GAP
    reach = allowed
    for place in range(len(bases)):
        diagonal, reach = 0, min(reach + 1, len(primer))
        for step in range(1, reach + 1):
            paired = diagonal + (_MISMATCH if bases[place] & ~primer[step - 1] else 0)
            diagonal = costs[step]
            costs[step] = min(paired, min(diagonal, costs[step - 1]) + _GAP)
        while costs[reach] > least:
            reach -= 1
        if reach == len(primer) and (take_last or best < 0 or costs[reach] < least):
            best, least = place + 1, costs[reach]
            if not (least or take_last):
                break
    return best, least


@kernel
def _cut_primers(
    text: np.ndarray,
    spans: np.ndarray,
    forward: np.ndarray,
    reverse: np.ndarray,
    allowed: int,
    both_strands: bool,
    turned: np.ndarray,
    fates: np.ndarray,
) -> None:
    """Narrow each span to what lies between the primers, on the strand that fits them better.

    Each primer is sought on its own strand, so its match ends where the insert begins. Of equal
    matches, as in a concatemer, those around the first insert are taken.
    """
    costs = np.empty(max(len(forward), len(reverse)) + 1, np.int64)
    for read in range(len(spans)):
        first, last = spans[read, 0], spans[read, 1]
        strands = np.empty((2, last - first), np.uint8)
        for place in range(last - first):
            strands[0, place] = dna.BASE_SET[text[first + place]]
            strands[1, place] = dna.BASE_SET[dna.COMPLEMENT[text[last - 1 - place]]]
        fates[read], least = NO_PRIMER, 0
        for strand in range(1 + both_strands):
            before = after = cost = more = 0
            if len(forward):
                before, cost = _find(strands[strand], forward, allowed, False, costs)
            if before < 0:
                continue
            if len(reverse):
                rest = strands[1 - strand, : last - first - before]
                after, more = _find(rest, reverse, allowed, True, costs)
            if after < 0:
                fates[read] = KEPT if fates[read] == KEPT else NO_REVERSE_PRIMER
            elif fates[read] != KEPT or cost + more < least:
                fates[read], least, turned[read] = KEPT, cost + more, strand
                spans[read, 0] = first + (after if strand else before)
                spans[read, 1] = last - (before if strand else after)
                if not least:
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
