"""Says early how long a long job should take, from timing it on ever larger samples."""

import logging
import math
import time
from collections.abc import Callable, Sequence

import numpy as np

log = logging.getLogger(__name__)

WORTH_SAYING_SECONDS = 30

_FIRST_SAMPLE = 16
_LARGEST_SHARE = 1 / 8
_ODD_SHARE = 0.02
_LONG_ENOUGH_SECONDS = 0.3


def forecast(job: Callable[[np.ndarray], object], bases: Sequence[bytes]) -> None:
    """Log the expected time of `job` on all ranks, if that is long and anyone is listening."""
    sequences = len(bases)
    if not log.isEnabledFor(logging.INFO) or sequences * _LARGEST_SHARE < 2 * _FIRST_SAMPLE:
        return
    # One concatemer in a small sample would cost more than the rest, and be scaled up with it.
    lengths = np.fromiter(map(len, bases), np.int64)
    shortest, longest = np.quantile(lengths, [_ODD_SHARE, 1 - _ODD_SHARE])
    usual = np.flatnonzero((shortest <= lengths) & (lengths <= longest))
    shuffled = np.random.default_rng(0).permutation(usual)
    size, seconds = _FIRST_SAMPLE, []
    while size <= sequences * _LARGEST_SHARE:
        sample = np.sort(shuffled[:size])
        seconds.append(_timed(job, sample))
        # A slow run may have been compiling.
        if seconds[-1] > _LONG_ENOUGH_SECONDS:
            seconds[-1] = _timed(job, sample)
        scale = sequences / size
        if seconds[-1] * scale**2 < WORTH_SAYING_SECONDS:
            return
        if len(seconds) > 1 and seconds[-1] > _LONG_ENOUGH_SECONDS:
            break
        size *= 2
    # Time has a linear and a quadratic part, and the sample before had half the size.
    quadratic = min(max(2 * seconds[-1] - 4 * seconds[-2], seconds[-1] / 3), seconds[-1])
    expected = quadratic * scale**2 + (seconds[-1] - quadratic) * scale
    if expected >= WORTH_SAYING_SECONDS:
        log.info(
            "Aligning %s unique sequences should take roughly %s",
            f"{sequences:,}",
            _spoken(expected),
        )


def _timed(job: Callable[[np.ndarray], object], ranks: np.ndarray) -> float:
    started = time.perf_counter()
    job(ranks)
    return time.perf_counter() - started


def _spoken(seconds: float) -> str:
    for unit, size in ("days", 86_400), ("hours", 3_600), ("minutes", 60):
        if seconds >= 1.5 * size:
            return f"{round(seconds / size):,} {unit}"
    return f"{10 * math.ceil(seconds / 10)} seconds"
