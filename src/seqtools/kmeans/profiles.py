"""Rows as profiles: centred and scaled to length 1, so that correlation is a dot product.

Only a 16-bit copy of the profiles is stored. Where the last digits matter, a profile is made
again in float64 from the caller's own array, with the row's mean and scale.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqtools.jit import inline, kernel
from seqtools.kmeans.coarse import aligned_zeros, coarsen, padded
from seqtools.kmeans.settings import LEAST_VALUES
from seqtools.kmeans.tasks import row_chunks, run_in_pieces
from seqtools.kmeans.vectors import load_end, magnitude, prefetch
from seqtools.parallel import Workers
from seqtools.simd import bits, convert, count_ones, largest, load, select, splat, store, total

# Beyond this, a row's sum could overflow. Such values are gaps, as the infinities are.
_HUGE = 1e290
# A row whose values differ by less than this share of their size differs by rounding alone.
_ROUNDING = 1e-13


class Flaw(IntEnum):
    """Why a row is not clustered. Its name, in lower case, is the row's note."""

    NONE = 0
    CONSTANT = 1
    TOO_FEW_VALUES = 2
    MOSTLY_MISSING = 3
    LOW_EXPRESSION = 4
    LOW_VARIANCE = 5
    LOW_CORRELATION = 6


class Profiles(NamedTuple):
    """Profile i is `(values[rows[i]] - mean) * scale`, with gaps at 0."""

    values: NDArray  # all rows x columns, float32 or float64, read-only
    moments: NDArray[np.float64]  # all rows x (mean, scale)
    rows: NDArray[np.uint32]
    coarse: NDArray[np.int32]  # profiles x padded pairs

    @property
    def columns(self) -> int:
        return self.values.shape[1]

    def subset(self, chosen: NDArray) -> "Profiles":
        coarse = aligned_zeros((len(chosen), self.coarse.shape[1]), np.int32)
        np.take(self.coarse, chosen, axis=0, out=coarse, mode="clip")
        return self._replace(rows=self.rows[chosen], coarse=coarse)

    def exact(self, chosen: NDArray) -> NDArray[np.float64]:
        """Return some profiles in float64, as chosen x padded columns."""
        out = np.zeros((len(chosen), padded(self.columns)))
        _exact_profiles(self, chosen.astype(np.int64, copy=False), out)
        return out


def standardise(
    values: NDArray, workers: Workers, flaws: NDArray[np.uint8] | None = None
) -> tuple[Profiles, NDArray[np.uint8]]:
    """Return the profiles of the usable rows, and each row's Flaw. Given `flaws` are kept."""
    count, columns = values.shape
    values = values.view()
    values.flags.writeable = False
    flaws = np.zeros(count, np.uint8) if flaws is None else flaws.copy()
    moments = np.empty((count, 2))
    coarse = aligned_zeros((count, padded(columns) // 2), np.int32)
    run_in_pieces(workers, _standardise, count, 20 + columns, values, flaws, moments, coarse)
    rows = np.flatnonzero(flaws == 0).astype(np.uint32)
    if len(rows) < count:
        # Close the gaps in place. Rows only move up, so none is overwritten before it has moved.
        usable = coarse[: len(rows)]
        for some in row_chunks(usable):
            usable[some] = coarse.take(rows[some], axis=0)
    return Profiles(values, moments, rows, coarse[: len(rows)]), flaws


def distinct_profiles(profiles: Profiles, enough: int) -> int:
    """Count the profiles that differ at 16 bits, and stop at `enough`."""
    seen = set()
    for row in profiles.coarse:
        seen.add(row.tobytes())
        if len(seen) == enough:
            break
    return len(seen)


@kernel
def _standardise(
    first: int, last: int, values: NDArray, flaws: NDArray, moments: NDArray, coarse: NDArray
) -> None:
    # A row comes from memory once. Centring before squaring keeps a large offset harmless, and
    # dividing by the largest value keeps the squares in range.
    columns = values.shape[1]
    zeros = splat(0.0, 8)
    for i in range(first, last):
        if flaws[i]:
            continue
        given = values[i]
        sums, peaks, present = zeros, zeros, 0
        for at in range(0, columns, 8):
            prefetch(given, at + columns + 64)
            part = _part(given, at)
            finite = magnitude(part) < _HUGE
            part = select(finite, part, 0.0)
            sums, peaks = sums + part, max(peaks, magnitude(part))
            present += count_ones(bits(finite))
        if present < LEAST_VALUES or 2 * present < columns:
            few = present < LEAST_VALUES
            flaws[i] = Flaw.TOO_FEW_VALUES.value if few else Flaw.MOSTLY_MISSING.value
            continue
        mean, shrink = total(sums) / present, 1 / max(largest(peaks), 1 / _HUGE)
        squares = zeros
        for at in range(0, columns, 8):
            part = _centred(given, at, mean, shrink)
            squares += part * part
        length = np.sqrt(total(squares))
        # The mean of equal values is off by up to one rounding for each addition in a lane.
        if length <= np.sqrt(present) * (_ROUNDING + columns * 2e-17):
            flaws[i] = Flaw.CONSTANT.value
            continue
        scale = shrink / length
        moments[i, 0], moments[i, 1] = mean, scale
        for at in range(0, columns, 8):
            coarsen(_centred(given, at, mean, scale), coarse[i], at)


@inline
def _part(given: NDArray, at: int) -> Any:
    return convert(load(given, at, 8) if at + 8 <= len(given) else load_end(given, at), np.float64)


@inline
def _centred(given: NDArray, at: int, mean: float, scale: float) -> Any:
    part = _part(given, at)
    return select(magnitude(part) < _HUGE, (part - mean) * scale, 0.0)


@inline
def exact_profile(profiles: Profiles, i: int, out: NDArray) -> None:
    """Write profile i to the start of `out`, leaving the padding as it is."""
    row = profiles.rows[i]
    given, mean, scale = profiles.values[row], profiles.moments[row, 0], profiles.moments[row, 1]
    for at in range(0, len(given), 8):
        store(out, at, _centred(given, at, mean, scale))


@inline
def fetch_profile(profiles: Profiles, i: int) -> None:
    """Start to fetch what `exact_profile` will read first."""
    row = np.int64(profiles.rows[i])
    prefetch(profiles.moments, 2 * row)
    columns = profiles.values.shape[1]
    for at in range(0, min(columns + 7, 256), 8):
        prefetch(profiles.values, row * columns + at)


@inline
def exact_dot(left: NDArray, right: NDArray) -> float:
    """Multiply two padded float64 vectors, in an order that is the same on every CPU."""
    sums = splat(0.0, 16)
    for at in range(0, len(left), 16):
        sums += load(left, at, 16) * load(right, at, 16)
    return total(sums)


@kernel
def _exact_profiles(profiles: Profiles, chosen: NDArray, out: NDArray) -> None:
    for i in range(len(chosen)):
        exact_profile(profiles, chosen[i], out[i])


def correlations(
    profiles: Profiles, centroids: NDArray, labels: NDArray, workers: Workers
) -> NDArray[np.float64]:
    """Return each profile's float64 correlation with the padded centroid that its label names."""
    out = np.empty(len(labels))
    cost = 5 + profiles.columns
    run_in_pieces(workers, _correlations, len(labels), cost, profiles, centroids, labels, out)
    return out


@kernel
def _correlations(
    first: int, last: int, profiles: Profiles, centroids: NDArray, labels: NDArray, out: NDArray
) -> None:
    profile = np.zeros(centroids.shape[1])
    for i in range(first, last):
        exact_profile(profiles, i, profile)
        out[i] = min(1.0, max(-1.0, exact_dot(profile, centroids[labels[i]])))
