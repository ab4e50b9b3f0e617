"""The Smirnov-Grubbs test of whether the bin of full reads is an outlier."""

import math
from collections.abc import Iterable

from scipy.special import stdtr

from seqtools.trhist.settings import LONG_REPEAT

SMALLEST_P = 1e-300


def grubbs_p(t: float, bins: int) -> float:
    """Return the one-sided p-value of the score `t` among so many bins. It is never 0."""
    if t <= 0:
        return 1.0
    room = (bins - 1) ** 2 - bins * t * t
    if room <= 0:
        return SMALLEST_P
    tail = stdtr(bins - 2, -math.sqrt(bins * (bins - 2) * t * t / room))
    return min(max(bins * float(tail), SMALLEST_P), 1.0)


def grubbs_test(counts: Iterable[int], full: int, usual_length: int) -> tuple[float, float]:
    """Return (t, p), given the counts of the other bins that are not empty; NaN if undefined."""
    bins, counts = usual_length - LONG_REPEAT + 1, [*counts, full]
    reads = sum(counts)
    spread = bins * sum(count * count for count in counts) - reads * reads
    if bins < 3 or spread <= 0:
        return math.nan, math.nan
    t = (full - reads / bins) / math.sqrt(spread / (bins * (bins - 1)))
    if full == reads:
        # t is at its maximum even for one read. Give the chance that so many share a bin.
        return t, max(float(bins) ** (1 - reads), SMALLEST_P)
    return t, grubbs_p(t, bins)


def three_digits(p: float) -> float:
    return float(f"{p:.3g}")
