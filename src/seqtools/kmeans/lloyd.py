"""Lloyd's iterations: assign the rows, update the centroids, and repeat until nothing moves."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seqtools.errors import InputError
from seqtools.kmeans.centroids import (
    Centroids,
    list_moves,
    move_rows,
    new_centroids,
    new_membership,
)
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
    """Run from the unit vectors `start`. The last iteration is the one that moves no row."""
    count, k = len(profiles.rows), len(start)
    centroids = new_centroids(start, profiles.columns)
    bounds = new_bounds(count, centroids)
    labels, membership = bounds.labels[:count], new_membership(count, k)
    iterations, computed, latest, converged = 0, 0, count * k, False
    while not converged and iterations < search.max_iterations:
        latest = assign_rows(
            profiles, centroids, bounds, workers, prune=search.prune, expected=latest
        )
        computed += min(latest, count * k)
        iterations += 1
        moves, some_are_empty = list_moves(labels, membership, 0)
        if some_are_empty:
            _refill(profiles, centroids, bounds, membership.sizes[:k].copy(), workers)
            moves, _ = list_moves(labels, membership, moves)
        move_rows(centroids, profiles, membership.moves[:moves], workers)
        converged = moves == 0
        advance(1)
    fits = correlations(profiles, centroids.exact, labels, workers)
    return Run(labels, centroids.exact, fits, iterations, converged, computed)


def nearest(profiles: Profiles, vectors: NDArray[np.float64], workers: Workers) -> Run:
    """Give each profile the best of some unit vectors, which stay as they are."""
    centroids = new_centroids(vectors, profiles.columns)
    bounds = new_bounds(len(profiles.rows), centroids)
    pairs = len(profiles.rows) * len(vectors)
    assign_rows(profiles, centroids, bounds, workers, prune=False, expected=pairs)
    labels = bounds.labels[: len(profiles.rows)]
    return Run(labels, vectors, correlations(profiles, vectors, labels, workers), 1, True, pairs)


def _refill(
    profiles: Profiles, centroids: Centroids, bounds: Bounds, sizes: NDArray, workers: Workers
) -> None:
    """Move to each empty cluster the worst-fitting row that is not alone in its own."""
    labels = bounds.labels[: len(profiles.rows)]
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
