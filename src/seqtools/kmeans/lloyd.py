"""Lloyd's iterations: assign the rows, update the centroids, and repeat until nothing moves."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seqtools.errors import InputError
from seqtools.kmeans.centroids import Centroids, move_rows, new_centroids
from seqtools.kmeans.profiles import Profiles, correlations
from seqtools.kmeans.pruning import TIE, Bounds, assign_rows, new_bounds
from seqtools.kmeans.settings import Search
from seqtools.parallel import Workers


class TooFewProfilesError(InputError):
    def __init__(self, k: int, distinct: int | None = None) -> None:
        found = "fewer" if distinct is None else f"only {distinct:,}"
        super().__init__(
            None, f"k is {k}, but the usable rows have {found} distinct profiles; choose a lower k"
        )


@dataclass(frozen=True)
class Run:
    """The outcome of one start."""

    labels: NDArray[np.int16]  # profiles
    centroids: NDArray[np.float64]  # k x padded columns
    correlations: NDArray[np.float64]  # profiles
    iterations: int
    converged: bool
    computed: int  # correlations, of the iterations x profiles x k that plain Lloyd computes


def iterate(
    profiles: Profiles,
    start: NDArray[np.float64],
    search: Search,
    workers: Workers,
    advance: Callable[[float], None] = lambda amount: None,
) -> Run:
    """Run from the unit vectors `start`. The last iteration is the one that moves no row."""
    count, k = len(profiles.rows), len(start)
    centroids = new_centroids(start, profiles.columns)
    bounds = new_bounds(count, centroids)
    labels, before = bounds.labels, np.full(count, -1, np.int16)
    sizes = np.zeros(k, np.int64)
    iterations, computed, latest, converged = 0, 0, count * k, False
    while not converged and iterations < search.max_iterations:
        latest = assign_rows(
            profiles, centroids, bounds, workers, prune=search.prune, expected=latest
        )
        computed += min(latest, count * k)
        iterations += 1
        moved = np.flatnonzero(labels != before)
        old, new = before[moved], labels[moved]
        sizes += np.bincount(new, minlength=k) - np.bincount(old + 1, minlength=k + 1)[1:]
        if not sizes.all():
            _refill(profiles, centroids, bounds, sizes, workers)
            moved = np.flatnonzero(labels != before)
            old, new = before[moved], labels[moved]
        move_rows(centroids, profiles, moved, old, new, workers)
        before[moved] = new
        converged = len(moved) == 0
        advance(1)
    fits = correlations(profiles, centroids.exact, labels, workers)
    return Run(labels, centroids.exact, fits, iterations, converged, computed)


def nearest(profiles: Profiles, vectors: NDArray[np.float64], workers: Workers) -> Run:
    """Give each profile the best of some unit vectors, which stay as they are."""
    centroids = new_centroids(vectors, profiles.columns)
    bounds = new_bounds(len(profiles.rows), centroids)
    pairs = len(profiles.rows) * len(vectors)
    assign_rows(profiles, centroids, bounds, workers, prune=False, expected=pairs)
    fits = correlations(profiles, vectors, bounds.labels, workers)
    return Run(bounds.labels, vectors, fits, 1, True, pairs)


def _refill(
    profiles: Profiles, centroids: Centroids, bounds: Bounds, sizes: NDArray, workers: Workers
) -> None:
    """Move to each empty cluster the worst-fitting row that is not alone in its own."""
    labels = bounds.labels
    fits = correlations(profiles, centroids.exact, labels, workers)
    for cluster in np.flatnonzero(sizes == 0):
        fits[sizes[labels] == 1] = np.inf
        worst = fits.min()
        if worst >= 1 - TIE:
            raise TooFewProfilesError(len(sizes))
        row = int(np.argmax(fits <= worst + TIE))
        sizes[labels[row]] -= 1
        labels[row], sizes[cluster] = cluster, 1
        bounds.forget(row)
