"""The Python API. `values` is an array or a pandas or polars frame, with a row for each gene.

Nothing here transforms its input or changes it.
"""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqtools.errors import InputError
from seqtools.kmeans.clustering import (
    Clustering,
    Sweep,
    assign_profiles,
    by_row,
    find_clusters,
    sweep_k,
)
from seqtools.kmeans.profiles import standardise
from seqtools.kmeans.quality import silhouettes
from seqtools.kmeans.reading.table import as_numbers
from seqtools.kmeans.settings import STARTS, SWEEP_RESTARTS, Search
from seqtools.parallel import Workers


def cluster(
    values: Any,
    k: int,
    *,
    init: Any = STARTS[0],
    seed: int = Search.seed,
    restarts: int = Search.restarts,
    prune: bool = Search.prune,
    max_iterations: int = Search.max_iterations,
    threads: int | None = None,
) -> Clustering:
    """Cluster rows by Pearson correlation.

    `init` is "bradley-fayyad", "kmeans++", "random", or k x columns starting centroids.
    """
    search = Search(seed=seed, restarts=restarts, prune=prune, max_iterations=max_iterations)
    start = init if isinstance(init, str) else _as_centroids(init, values)
    with Workers(threads) as workers:
        profiles, _ = standardise(_as_array(values), workers)
        return find_clusters(profiles, operator.index(k), start, search, workers)


def sweep(
    values: Any,
    ks: Iterable[int],
    *,
    init: str = STARTS[0],
    seed: int = Search.seed,
    restarts: int = SWEEP_RESTARTS,
    threads: int | None = None,
) -> Sweep:
    """Cluster at each k, and keep the one with the highest mean silhouette."""
    search = Search(seed=seed, restarts=restarts)
    with Workers(threads) as workers:
        profiles, _ = standardise(_as_array(values), workers)
        return sweep_k(profiles, map(operator.index, ks), init, search, workers)


def assign(values: Any, centroids: Any, *, threads: int | None = None) -> Clustering:
    """Give each row the best-correlated of some centroids, which do not move."""
    with Workers(threads) as workers:
        profiles, _ = standardise(_as_array(values), workers)
        return assign_profiles(profiles, _as_centroids(centroids, values), workers)


def silhouette(values: Any, labels: Any, *, threads: int | None = None) -> NDArray[np.float64]:
    """Return each row's exact silhouette; NaN where its label is negative or it is unusable."""
    array, labels = _as_array(values), np.asarray(labels)
    if labels.shape != (len(array),) or labels.dtype.kind not in "iu":
        raise InputError(None, f"labels must be {len(array):,} whole numbers, one for each row")
    with Workers(threads) as workers:
        profiles, _ = standardise(array, workers)
        return by_row(profiles, silhouettes(profiles, labels[profiles.rows], workers))


def _as_centroids(centroids: Any, values: Any) -> NDArray:
    if hasattr(centroids, "columns") and hasattr(values, "columns"):
        from seqtools.kmeans.reading.frames import in_order_of

        centroids = in_order_of(values, centroids)
    return _as_array(centroids)


def _as_array(values: Any) -> NDArray:
    if hasattr(values, "columns"):
        from seqtools.kmeans.reading.frames import frame_values

        values = frame_values(values)
    return as_numbers(values)
