"""Richness and diversity of one sample, from the number of reads in each of its OTUs."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from seqtools.errors import InputError
from seqtools.jit import kernel

RARE = 10
_Z = 1.96

Interval = tuple[float | None, float | None, float | None]
_UNDEFINED: Interval = None, None, None


@dataclass(frozen=True)
class Richness:
    """None is undefined. `_low` and `_high` bound 95% intervals."""

    reads: int
    otus: int
    singletons: int
    doubletons: int
    chao1: float | None
    chao1_low: float | None
    chao1_high: float | None
    ace: float | None
    ace_low: float | None
    ace_high: float | None
    coverage: float | None
    shannon: float | None
    simpson: float | None


def _spectrum(abundances: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return each abundance above 0, and how many OTUs have it."""
    counts = np.asarray(abundances)
    is_numeric = counts.dtype.kind in "iuf" and counts.ndim == 1 and np.isfinite(counts).all()
    if not (is_numeric and (counts >= 0).all() and (counts % 1 == 0).all()):
        raise InputError(None, "abundances must be one list of whole numbers, 0 or more")
    return np.unique(counts[counts > 0].astype(np.int64), return_counts=True)


def richness(abundances: ArrayLike) -> Richness:
    """Estimate from the reads in each OTU; zeros are ignored."""
    sizes, frequencies = _spectrum(abundances)
    reads, otus = int(sizes @ frequencies), int(frequencies.sum())
    if not reads:
        return Richness(0, 0, 0, 0, *_UNDEFINED, *_UNDEFINED, None, None, None)
    rare = np.zeros(RARE)
    rare[sizes[sizes <= RARE] - 1] = frequencies[sizes <= RARE]
    singletons, doubletons = int(rare[0]), int(rare[1])
    shares = sizes / reads
    return Richness(
        reads,
        otus,
        singletons,
        doubletons,
        *_chao1(reads, otus, singletons, doubletons),
        *_ace(otus, rare),
        coverage=1 - singletons / reads,
        shannon=float(frequencies @ (shares * np.log(1 / shares))),
        simpson=float(frequencies @ (shares * (sizes - 1))) / (reads - 1) if reads > 1 else None,
    )


def _log_normal(seen: int, estimate: float, variance: float) -> Interval:
    """Chao's (1987) interval, which takes the number of unseen OTUs to be log-normal."""
    unseen = estimate - seen
    if unseen <= 0:
        return estimate, estimate, estimate
    spread = math.exp(_Z * math.sqrt(math.log1p(max(variance, 0) / unseen**2)))
    return estimate, seen + unseen / spread, seen + unseen * spread


def _chao1(reads: int, otus: int, f1: int, f2: int) -> Interval:
    unseen = f1 * (f1 - 1) / (2 * (f2 + 1))
    if not unseen:
        missed = math.exp(-reads / otus)
        centre, error = otus / (1 - missed), _Z * math.sqrt(otus * missed / (1 - missed))
        return float(otus), max(float(otus), centre - error), centre + error
    variance = unseen + f1 * (2 * f1 - 1) ** 2 / (4 * (f2 + 1) ** 2)
    if f2:
        variance += f1**2 * f2 * (f1 - 1) ** 2 / (4 * (f2 + 1) ** 4)
    else:
        variance -= f1**4 / (4 * (otus + unseen))
    return _log_normal(otus, otus + unseen, variance)


def _ace(otus: int, rare: np.ndarray) -> Interval:
    """Chao and Lee's (1992) estimator. `rare[i]` OTUs have i + 1 reads.

    Its variance is by the delta method, with the frequencies taken as multinomial.
    """
    sizes = np.arange(1, RARE + 1)
    is_singleton = sizes == 1
    kinds, reads, pairs, f1 = rare.sum(), sizes @ rare, (sizes * (sizes - 1)) @ rare, rare[0]
    if reads == f1:
        return _UNDEFINED
    inflation = reads / (reads - f1)
    inflation_slopes = (reads * is_singleton - f1 * sizes) / (reads - f1) ** 2
    estimate = otus + kinds * (inflation - 1)
    slopes = inflation + kinds * inflation_slopes
    squared_cv = kinds * inflation * pairs / (reads * (reads - 1)) - 1
    if squared_cv > 0:
        log_slopes = 1 / kinds + inflation_slopes / inflation + sizes * (sizes - 1) / pairs
        cv_slopes = (squared_cv + 1) * (log_slopes - sizes / reads - sizes / (reads - 1))
        estimate += f1 * inflation * squared_cv
        slopes += (is_singleton * inflation + f1 * inflation_slopes) * squared_cv
        slopes += f1 * inflation * cv_slopes
    # Each abundant OTU adds one to the estimate.
    first, second = (slopes**power @ rare + otus - kinds for power in (1, 2))
    return _log_normal(otus, float(estimate), float(second - first**2 / estimate))


def rarefy(abundances: ArrayLike, depths: ArrayLike) -> np.ndarray:
    """The OTUs expected among each number of reads, drawn without replacement. NaN beyond all."""
    return _rarefy(*_spectrum(abundances), np.array(depths, np.int64, ndmin=1))


@kernel
def _rarefy(sizes: np.ndarray, frequencies: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """An OTU of n reads among N is missed by d reads with chance C(N - d, n) / C(N, n).

    That is a product of min(n, d) factors, which is cut short once it no longer matters.
    """
    reads = 0
    for kind in range(len(sizes)):
        reads += sizes[kind] * frequencies[kind]
    expected = np.zeros(len(depths))
    for i in range(len(depths)):
        depth, missed, factors = depths[i], 1.0, 0
        for kind in range(len(sizes)):
            size = sizes[kind]
            if size - factors > depth:
                missed, factors = 1.0, size
                for drawn in range(depth):
                    missed *= max(reads - size - drawn, 0) / (reads - drawn)
                    if missed < 1e-18:
                        break
            while factors < size and missed >= 1e-18:
                missed *= max(reads - depth - factors, 0) / (reads - factors)
                factors += 1
            expected[i] += frequencies[kind] * (1 - missed)
        if not 0 <= depth <= reads:
            expected[i] = np.nan
    return expected
