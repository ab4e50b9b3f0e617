"""From profiles to a result: starts, restarts, the numbering of clusters, and the choice of k."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from seqtools import progress
from seqtools.errors import InputError, OptionError
from seqtools.kmeans import seeding
from seqtools.kmeans.lloyd import Run, TooFewProfilesError, iterate, nearest
from seqtools.kmeans.profiles import Profiles, distinct_profiles, standardise
from seqtools.kmeans.quality import adjusted_rand, silhouettes, stays_with_cluster
from seqtools.kmeans.settings import Search, check_k
from seqtools.parallel import Workers


@dataclass(frozen=True)
class Clustering:
    """Row i is in cluster `labels[i]`, whose centroid is `centroids[labels[i]]`.

    A row that cannot be clustered has the label -1, and NaN for its numbers.
    """

    labels: NDArray[np.int32]
    centroids: NDArray[np.float64]  # k x columns, each with mean 0 and length 1
    correlations: NDArray[np.float64]  # each row's, with its centroid
    iterations: int
    converged: bool
    pruned: float  # the share of plain Lloyd's correlations that was not computed
    stability: float | None = None  # mean adjusted Rand index with the other starts
    row_stability: NDArray[np.float64] | None = None

    @property
    def k(self) -> int:
        return len(self.centroids)

    @property
    def mean_correlation(self) -> float:
        return float(self.correlations[self.labels >= 0].mean())


@dataclass(frozen=True)
class Trial:
    """How well one k did."""

    k: int
    mean_correlation: float
    silhouette: float
    stability: float | None


@dataclass(frozen=True)
class Sweep:
    """`best` is the clustering with the highest mean silhouette; on a tie, with the lowest k."""

    trials: list[Trial]
    best: Clustering


def _check_enough(profiles: Profiles, k: int) -> None:
    check_k(k)
    if len(profiles.rows) == 0:
        raise InputError(None, "no row can be clustered: each is constant, missing or filtered out")
    if (distinct := distinct_profiles(profiles, k)) < k:
        raise TooFewProfilesError(k, distinct)


def _unit_centroids(values: NDArray, columns: int) -> NDArray[np.float64]:
    """Standardise centroids that the user gave, as k x padded columns."""
    if values.shape[1] != columns:
        problem = f"the centroids have {values.shape[1]} columns, but the data has {columns}"
        raise InputError(None, problem)
    check_k(len(values))
    profiles, flaws = standardise(np.ascontiguousarray(values, np.float64), Workers(1))
    if flaws.any():
        raise InputError(None, f"centroid {np.argmax(flaws > 0) + 1} is constant or mostly missing")
    return profiles.exact(np.arange(len(values)))


def find_clusters(
    profiles: Profiles, k: int, init: str | NDArray, search: Search, workers: Workers
) -> Clustering:
    """Keep the best of the starts. Given centroids keep their order; others go by size."""
    _check_enough(profiles, k)
    if not isinstance(init, str):
        if len(init) != k:
            raise OptionError(f"k is {k}, but {len(init)} starting centroids are given")
        if search.restarts > 1:
            raise OptionError("restarts would all begin from the same given centroids")
        with progress.step("Iterating") as advance:
            run = iterate(
                profiles, _unit_centroids(init, profiles.columns), search, workers, advance
            )
        return _as_clustering(profiles, run)
    if init not in seeding.BY_NAME:
        raise OptionError(f"init must be centroids or one of {', '.join(seeding.BY_NAME)}")
    runs = []
    with progress.step(f"Iterating at k = {k}") as advance:
        for random in np.random.default_rng(search.seed).spawn(search.restarts):
            start = seeding.BY_NAME[init](profiles, k, random, workers)
            runs.append(iterate(profiles, start, search, workers, advance))
    best = seeding.best_run(runs)
    result = _as_clustering(profiles, _largest_first(best))
    if others := [run.labels for run in runs if run is not best]:
        stays = sum(stays_with_cluster(best.labels, labels) / len(others) for labels in others)
        result = replace(
            result,
            stability=float(np.mean([adjusted_rand(best.labels, labels) for labels in others])),
            row_stability=by_row(profiles, np.round(stays, 12)),
        )
    return result


def assign_profiles(profiles: Profiles, centroids: NDArray, workers: Workers) -> Clustering:
    vectors = _unit_centroids(centroids, profiles.columns)
    return _as_clustering(profiles, nearest(profiles, vectors, workers))


def sweep_k(
    profiles: Profiles, ks: Iterable[int], init: str, search: Search, workers: Workers
) -> Sweep:
    ks = sorted(set(ks))
    if not ks:
        raise OptionError("a sweep needs at least one k")
    _check_enough(profiles, ks[-1])
    trials, best, highest = [], None, -np.inf
    with progress.step("Trying each k", len(ks)) as advance:
        for k in ks:
            result = find_clusters(profiles, k, init, search, workers)
            silhouette = float(silhouettes(profiles, result.labels[profiles.rows], workers).mean())
            trials.append(Trial(k, result.mean_correlation, silhouette, result.stability))
            if best is None or silhouette > highest + 1e-12:
                # k = 1 has no silhouette, and gives way to any other.
                best, highest = result, silhouette if k > 1 else -np.inf
            advance(1)
    assert best is not None
    return Sweep(trials, best)


def _largest_first(run: Run) -> Run:
    k = len(run.centroids)
    first_rows = np.full(k, len(run.labels))
    np.minimum.at(first_rows, run.labels, np.arange(len(run.labels)))
    order = np.lexsort((first_rows, -np.bincount(run.labels, minlength=k)))
    return replace(
        run, labels=np.argsort(order).astype(np.uint32)[run.labels], centroids=run.centroids[order]
    )


def by_row(profiles: Profiles, numbers: NDArray, missing: float = np.nan) -> NDArray:
    """Spread one number for each profile over all the rows."""
    if len(numbers) == len(profiles.values):
        return numbers
    spread = np.full(len(profiles.values), missing, numbers.dtype)
    spread[profiles.rows] = numbers
    return spread


def _as_clustering(profiles: Profiles, run: Run) -> Clustering:
    unpruned = run.iterations * len(run.labels) * len(run.centroids)
    return Clustering(
        labels=by_row(profiles, run.labels.astype(np.int32), -1),
        centroids=run.centroids[:, : profiles.columns].copy(),
        correlations=by_row(profiles, run.correlations),
        iterations=run.iterations,
        converged=run.converged,
        pruned=1 - run.computed / max(1, unpruned),
    )
