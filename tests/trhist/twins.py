"""Slow, obvious versions of trhist's algorithms."""

from Bio.Align import PairwiseAligner


def maximal_repetitions(sequence, max_unit=None, min_length=2):
    shortest_period = {}
    for period in range(1, (max_unit or len(sequence)) + 1):
        start = 0
        while start + period < len(sequence):
            end = start
            while end + period < len(sequence) and sequence[end] == sequence[end + period] != "N":
                end += 1
            if end - start >= period and end + period - start >= min_length:
                shortest_period.setdefault((start, end + period), period)
            start = end + 1
    return sorted((a, b, sequence[a : a + period]) for (a, b), period in shortest_period.items())


def tract_score(sequence, motif, mismatch):
    """A local alignment to more copies of the motif than the sequence could use."""
    aligner = PairwiseAligner(
        mode="local", match_score=1, mismatch_score=-mismatch, gap_score=-mismatch - 1
    )
    return aligner.score(sequence, motif * (2 * len(sequence) // len(motif) + 2))
