"""Lloyd's iterations: assign the rows, update the centroids, and repeat until nothing moves."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seqtools.errors import InputError
from seqtools.kmeans.bounds import Bounds, new_bounds
from seqtools.kmeans.centroids import Centroids, count_moves, move_rows, new_centroids
from seqtools.kmeans.profiles import Profiles, correlations
from seqtools.kmeans.pruning import TIE, assign_rows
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

    labels: NDArray[np.uint32]  # profiles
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
    """Move the unit vectors `start`, in place. The last iteration is one that moves no row."""
    count, k = len(profiles.rows), len(start)
    centroids = new_centroids(start, profiles.columns)
    bounds = new_bounds(count, centroids)
    labels, sizes = bounds.labels[:count], np.zeros(k + 1, np.int64)
    iterations, computed, latest, converged = 0, 0, count * k, False
    while not converged and iterations < search.max_iterations:
        moves, latest = assign_rows(
            profiles, centroids, bounds, workers, prune=search.prune, expected=latest
        )
        if iterations == 0:
            moves = np.empty((count, 3), np.uint32)
            moves[:, 0], moves[:, 1], moves[:, 2] = np.arange(count), k, labels
        if count_moves(moves, sizes):
            moves = np.concatenate([moves, _refill(profiles, centroids, bounds, sizes, workers)])
        move_rows(centroids, profiles, moves, workers)
        computed += min(latest, count * k)
        iterations += 1
        converged = len(moves) == 0
        advance(1)
    fits = correlations(profiles, centroids.exact, labels, workers)
    return Run(labels, centroids.exact, fits, iterations, converged, computed)


def nearest(profiles: Profiles, vectors: NDArray[np.float64], workers: Workers) -> Run:
    """Give each profile the best of some unit vectors, which stay as they are."""
    centroids = new_centroids(vectors, profiles.columns)
    bounds = new_bounds(len(profiles.rows), centroids)
    pairs = len(profiles.rows) * len(vectors)
    if pairs:
        assign_rows(profiles, centroids, bounds, workers, prune=False, expected=pairs)
    labels = bounds.labels[: len(profiles.rows)]
    return Run(labels, vectors, correlations(profiles, vectors, labels, workers), 1, True, pairs)


def _refill(
    profiles: Profiles, centroids: Centroids, bounds: Bounds, sizes: NDArray, workers: Workers
) -> NDArray[np.uint32]:
    """Move to each empty cluster the worst-fitting row that is not alone; return the moves."""
    sizes, moves = sizes[:-1], []
    labels = bounds.labels[: len(profiles.rows)]
    fits = correlations(profiles, centroids.exact, labels, workers)
    for cluster in np.flatnonzero(sizes == 0):
        fits[sizes[labels] == 1] = np.inf
        worst = fits.min()
        if worst >= 1 - TIE:
            raise TooFewProfilesError(len(sizes))
        row = int(np.argmax(fits <= worst + TIE))
        moves.append((row, labels[row], cluster))
        sizes[labels[row]] -= 1
        labels[row], sizes[cluster] = cluster, 1
        bounds.forget(row)
    return np.array(moves, np.uint32)
