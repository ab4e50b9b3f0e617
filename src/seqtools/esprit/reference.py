"""Whole alignments by parasail, with no filter and no band: to look at, and to check against."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from seqtools import dna
from seqtools.errors import SeqtoolsError
from seqtools.esprit.settings import Scoring
from seqtools.parallel import Workers

# Two letters for the ambiguous bases of the two reads, so that they match nothing.
_AMBIGUOUS_AS = {
    letter: bytes(byte if chr(byte) in dna.BASES else ord(letter) for byte in range(256))
    for letter in "NX"
}
_LARGEST_WEIGHT = (1 << 31) - 1
_PAIRS_PER_JOB = 256


@dataclass(frozen=True)
class Alignment:
    """Two reads with `-` for gaps, and a mark for each column between them."""

    first: str
    second: str
    marks: str  # | for a match, x a mismatch, - an inner gap, and a space for an end gap
    score: float
    differences: int
    columns: int
    least_columns: int

    @property
    def distance(self) -> float | None:
        """Differences per column, or None if the reads overlap too little."""
        return self.differences / self.columns if self.columns >= self.least_columns else None


def _parasail() -> Any:
    try:
        import parasail
    except ImportError:
        raise SeqtoolsError("this needs parasail, which has no build for this computer") from None
    return parasail


def align_whole(first: bytes, second: bytes, scoring: Scoring) -> Alignment:
    """Return the alignment with the best score, then the fewest differences, then the most columns.

    Weights of `score x S - differences x D + columns` give that order, if D exceeds the spread of
    columns and S / D that of differences among the alignments that tie. parasail takes weights of
    32 bits, so both spreads are bounded by what the best score, found first, leaves room for.
    """
    parasail = _parasail()
    unit = math.gcd(*scoring.hundredths)
    match, mismatch, gap_open, gap_extend = (score // unit for score in scoring.hundredths)
    reads = first.translate(_AMBIGUOUS_AS["N"]), second.translate(_AMBIGUOUS_AS["X"])
    each = scoring.gaps == "each"

    matrix = parasail.matrix_create("ACGTNX", match, mismatch)
    score = parasail.sg_scan_32(*reads, gap_open, gap_extend, matrix).score
    shorter, total = min(len(first), len(second)), len(first) + len(second)
    lost = match * shorter - max(score, 0)
    cheapest = min(match - mismatch, gap_extend if each else gap_open)
    most_differences = min(lost // cheapest, total) if cheapest else total
    per_difference = min(lost // match + most_differences, total) + 1
    per_score = per_difference * (most_differences + 1)
    difference = 1 - per_difference
    weights = (
        match * per_score + 1,
        mismatch * per_score + difference,
        gap_open * per_score - difference,
        gap_extend * per_score - each * difference,
    )
    if max(map(abs, weights)) > _LARGEST_WEIGHT:
        raise SeqtoolsError("parasail cannot hold these scores for reads this long and unlike")
    fits_32_bits = max(map(abs, weights)) * total < _LARGEST_WEIGHT // 2
    # The 64-bit scan is no choice: it goes wrong once a long gap's weight passes 32 bits.
    trace = parasail.sg_trace_scan_32 if fits_32_bits else parasail.sg_trace_striped_64
    result = trace(*reads, *weights[2:], parasail.matrix_create("ACGTNX", *weights[:2]))
    best = _describe(first, second, result.traceback.query, result.traceback.ref, scoring)
    if (best.score, -best.differences) >= (0, 0):
        return best
    # parasail always pairs some bases, even where pairing none scores more.
    apart = "N" * len(first) + "-" * len(second), "-" * len(first) + "N" * len(second)
    return _describe(first, second, *apart, scoring)


def _describe(first: bytes, second: bytes, top: str, bottom: str, scoring: Scoring) -> Alignment:
    kinds = (
        "top" if one == "-" else "bottom" if other == "-" else "|" if one == other else "x"
        for one, other in zip(top, bottom, strict=True)
    )
    runs = [(kind, len(list(run))) for kind, run in groupby(kinds)]
    marks, score, gap_columns = "", 0.0, 0
    for place, (kind, length) in enumerate(runs):
        if kind in "|x":
            marks += kind * length
            score += length * (scoring.match if kind == "|" else scoring.mismatch)
        elif place in (0, len(runs) - 1):
            marks += " " * length
        else:
            marks += "-" * length
            score -= scoring.gap_open + scoring.gap_extend * (length - 1)
            gap_columns += length if scoring.gaps == "each" else 1
    differences = marks.count("x") + gap_columns
    least = scoring.least_columns(min(len(first), len(second)))
    spelled = _respell(top, first), _respell(bottom, second)
    return Alignment(
        *spelled, marks, round(score, 2), differences, differences + marks.count("|"), least
    )


def _respell(gapped: str, read: bytes) -> str:
    letters = iter(read.decode())
    return "".join(letter if letter == "-" else next(letters) for letter in gapped)


def all_pairs(
    sequences: Sequence[bytes], scoring: Scoring, workers: Workers, queries: slice = slice(None)
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield (lower rank, higher rank, distance or infinity) for `queries` with all later ranks."""

    def measure(job: tuple[int, range]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        query, targets = job
        found = (align_whole(sequences[query], sequences[i], scoring).distance for i in targets)
        distances = np.array([np.inf if distance is None else distance for distance in found])
        return np.full(len(targets), query), np.array(targets), distances

    ranks = range(len(sequences))
    jobs = (
        (query, ranks[start : start + _PAIRS_PER_JOB])
        for query in ranks[queries]
        for start in ranks[query + 1 :: _PAIRS_PER_JOB]
    )
    return workers.map(measure, jobs)
