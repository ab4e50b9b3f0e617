"""How good a clustering is: silhouettes, and agreement between starts."""

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from seqtools.jit import kernel
from seqtools.kmeans.coarse import padded
from seqtools.kmeans.profiles import Profiles, exact_profile
from seqtools.kmeans.tasks import run_in_pieces
from seqtools.parallel import Workers

_CHUNK_VALUES = 1 << 17


def group_sums(
    profiles: Profiles, groups: NDArray, count: int, workers: Workers
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Sum the profiles in each group, and their squares, as count x padded columns. -1 is none."""
    sums, squares = np.zeros((2, count, padded(profiles.columns)))
    cost = len(groups) / max(1, count) * (5 + profiles.columns)
    arguments = profiles, groups.astype(np.int64), sums, squares
    run_in_pieces(workers, _group_sums, count, cost, *arguments)
    return sums, squares


@kernel
def _group_sums(
    first: int, last: int, profiles: Profiles, groups: NDArray, sums: NDArray, squares: NDArray
) -> None:
    # One call adds up the whole of a group, in the order of the rows.
    profile = np.zeros(sums.shape[1])
    for i in range(len(groups)):
        if first <= groups[i] < last:
            exact_profile(profiles, i, profile)
            plain, squared = sums[groups[i]], squares[groups[i]]
            for column in range(len(profile)):
                plain[column] += profile[column]
                squared[column] += profile[column] * profile[column]


def silhouettes(profiles: Profiles, labels: NDArray, workers: Workers) -> NDArray[np.float64]:
    """Return each profile's silhouette under the distance 1 - correlation.

    A profile's mean correlation with the rows of a cluster is its product with their mean, so
    this is exact and needs no pairs of rows. It is NaN for a negative label, or a single cluster.
    """
    widths, labelled = np.full(len(labels), np.nan), np.flatnonzero(labels >= 0)
    clusters = np.full(len(labels), -1)
    _, clusters[labelled], sizes = np.unique(
        labels[labelled], return_inverse=True, return_counts=True
    )
    if len(sizes) < 2:
        return widths
    means = group_sums(profiles, clusters, len(sizes), workers)[0] / sizes[:, None]
    step = max(128, _CHUNK_VALUES // max(means.shape))

    def score(first: int) -> NDArray:
        chosen = labelled[first : first + step]
        own, rows = clusters[chosen], np.arange(len(chosen))
        products = profiles.exact(chosen) @ means.T
        within = (1 - products[rows, own]) * sizes[own] / np.maximum(1, sizes[own] - 1)
        products[rows, own] = -np.inf
        between = 1 - products.max(axis=1)
        larger = np.maximum(within, between)
        defined = (sizes[own] > 1) & (larger > 1e-12)
        return np.divide(between - within, larger, out=np.zeros(len(own)), where=defined)

    with threadpool_limits(1, "blas"):
        widths[labelled] = np.concatenate(list(workers.map(score, range(0, len(labelled), step))))
    return widths


def _overlaps(labels: NDArray, others: NDArray) -> tuple[NDArray, NDArray]:
    """Return the size of each overlap of two clusters, and the overlap that each row is in."""
    codes = labels.astype(np.int64) * (int(others.max()) + 1) + others
    _, overlap_of_row, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    return sizes, overlap_of_row


def adjusted_rand(labels: NDArray, others: NDArray) -> float:
    """Return 1 for the same partition, and about 0 for unrelated ones."""

    def pairs(sizes: NDArray) -> int:
        return int((sizes * (sizes - 1) // 2).sum())

    both = pairs(_overlaps(labels, others)[0])
    first, second = pairs(np.bincount(labels)), pairs(np.bincount(others))
    if both == first == second:
        return 1.0
    chance = first * second / pairs(np.array([len(labels)]))
    return (both - chance) / ((first + second) / 2 - chance)


def stays_with_cluster(labels: NDArray, others: NDArray) -> NDArray[np.bool_]:
    """Say for each row whether `others` keeps it with the largest part of its cluster."""
    sizes, overlap_of_row = _overlaps(labels, others)
    company = sizes[overlap_of_row]
    largest = np.zeros(int(labels.max()) + 1, np.int64)
    np.maximum.at(largest, labels, company)
    return company == largest[labels]
