"""Pruned labels against unpruned float64 Lloyd, Bio.Cluster and the paper."""

import numpy as np
import pytest
from Bio import Cluster
from hypothesis import given
from hypothesis import strategies as st
from kmeans.twins import lloyd, planted, unit

from seqtools import kmeans
from seqtools.kmeans import tasks
from seqtools.kmeans.coarse import SCALE, score_error
from seqtools.kmeans.profiles import standardise
from seqtools.parallel import Workers

pytestmark = pytest.mark.kernels


def simulate(kind, rows, columns, random):
    noise = random.normal(size=(rows, columns))
    if kind == "smooth":
        return noise.cumsum(axis=1)
    if kind == "near copies":  # All within the 16-bit error of each other.
        return random.normal(size=columns) + 1e-4 * noise
    if kind == "ties":
        values = random.poisson(0.7, (rows, columns)).astype(float)
        values[np.arange(rows), random.integers(columns, size=rows)] = -1
        return values
    if kind == "spikes":  # One column holds nearly all of a row's length.
        noise[np.arange(rows), random.integers(columns, size=rows)] = 1e4
    if kind == "gaps":
        noise[:, 3::2][random.random(noise[:, 3::2].shape) < 0.4] = np.nan
    return noise


def assert_equals_lloyd(values, start, **options):
    labels, centroids, iterations = lloyd(values, start)
    result = kmeans.cluster(values, len(start), init=start, **options)
    assert result.labels.tolist() == labels.tolist()
    assert result.iterations == iterations
    np.testing.assert_allclose(result.centroids, centroids, atol=1e-11)
    np.testing.assert_allclose(
        result.correlations, (unit(values) * centroids[labels]).sum(axis=1), atol=1e-11
    )
    return result


KINDS = ["noise", "smooth", "near copies", "ties", "spikes", "gaps"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("rows", "columns", "k"), [(3000, 5, 9), (1537, 33, 70), (700, 601, 17), (1024, 16, 8)]
)
def test_labels_equal_unpruned_float64_lloyd(kind, rows, columns, k):
    values = simulate(kind, rows, columns, np.random.default_rng(rows))
    assert_equals_lloyd(values, values[:k], threads=1)


@given(st.sampled_from(KINDS), st.integers(60, 600), st.integers(6, 40), st.integers(1, 30))
def test_any_shape_equals_lloyd(kind, rows, columns, k):
    random = np.random.default_rng([rows, columns, k])
    values = simulate(kind, rows, columns, random)
    assert_equals_lloyd(values, random.normal(size=(k, columns)), threads=1)


def test_float32_input_is_clustered_in_float64():
    values = simulate("smooth", 4000, 21, np.random.default_rng(1)).astype(np.float32)
    assert_equals_lloyd(values, values[:30])


@pytest.mark.parametrize(
    ("name", "k"),
    [("all_leukemia.tsv.gz", 100), ("spellman_cellcycle.tsv.gz", 30), ("hsmm_fpkm.tsv.gz", 20)],
)
def test_real_tables_equal_lloyd(data, name, k):
    values = kmeans.read_matrix(data / "matrices" / name).values
    values = values[kmeans.cluster(values, 1).labels == 0][:10_000]
    assert assert_equals_lloyd(values, values[:k]).pruned > 0.5


def test_labels_equal_bio_cluster():
    rows = unit(planted(600, 12, 7, noise=1.2)[0])
    first = np.arange(len(rows)) % 5
    start = [rows[first == cluster].mean(axis=0) for cluster in range(5)]
    expected, _, _ = Cluster.kcluster(rows, 5, dist="c", initialid=first)
    assert kmeans.cluster(rows, 5, init=start).labels.tolist() == expected.tolist()


def test_no_prune_computes_everything_and_changes_nothing():
    values = simulate("smooth", 3000, 20, np.random.default_rng(2))
    pruned, plain = (kmeans.cluster(values, 40, prune=prune) for prune in (True, False))
    assert plain.pruned == 0 and pruned.pruned > 0.6
    assert pruned.centroids.tobytes() == plain.centroids.tobytes()


@pytest.mark.parametrize("init", ["bradley-fayyad", "kmeans++", "random"])
def test_threads_and_cuts_change_no_bit(init, monkeypatch):
    values = simulate("gaps", 5000, 19, np.random.default_rng(3))
    whole = kmeans.cluster(values, 21, init=init, threads=1)
    monkeypatch.setattr(tasks, "_SHORTEST_PIECE", 1000)
    for threads in 2, 7:
        cut = kmeans.cluster(values, 21, init=init, threads=threads)
        assert cut.centroids.tobytes() == whole.centroids.tobytes()
        assert cut.correlations.tobytes() == whole.correlations.tobytes()
        assert (cut.iterations, cut.pruned) == (whole.iterations, whole.pruned)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("columns", [3, 50, 3000])
def test_scores_stay_within_their_error(kind, columns):
    values = simulate(kind, 200, columns, np.random.default_rng(4))
    profiles, _ = standardise(values, Workers(1))
    coarse = profiles.coarse.view(np.int16).astype(float)
    exact = unit(values[profiles.rows])
    assert np.abs(coarse @ coarse.T - SCALE**2 * exact @ exact.T).max() < score_error(columns)


def test_a_tie_goes_to_the_lower_index():
    left, right, between = [1, 0, 0, 0], [0, 1, 0, 0], [1, 1, 0, 0]
    for centroids in [left, right], [right, left]:
        assert kmeans.assign([between], centroids).labels.tolist() == [0]


def test_an_emptied_cluster_restarts_from_the_worst_row():
    values = [[1, 2, 3, 4], [1, 2, 3, 5], [1, 3, 2, 4], [0, 1, 2, 3.1]]
    result = kmeans.cluster(values, 2, init=[[1, 2, 3, 4], [4, 3, 2, 1]])
    assert result.labels.tolist() == [0, 0, 1, 0]


def test_rows_that_cancel_keep_their_centroid():
    result = kmeans.cluster([[1, 2, 4], [-1, -2, -4]], 1)
    assert sorted(result.correlations.round(9)) == [-1, 1]


@pytest.mark.parametrize(
    ("first", "second", "distance", "places"),
    [
        ((9, 3, 1), (3, 1, 9), 1.5, 3),
        ((3, 1, 9), (1, 3, 9), 0.115, 3),
        ((9, 3, 1), (1, 3, 9), 1.846, 3),
        ((1, 3, 9), (0.1, 0.3, 0.9), 0, 9),
        ((0.9, 0.3, 0.1), (0.1, 0.3, 0.9), 1.84615, 5),
        ((0.1, 0.3, 10), (0.1, 0.1, 1), 0.00016, 5),
        ((0.1, 1, 10), (0.1, 0.1, 1), 0.00338, 5),
    ],
)
def test_distances_of_the_papers_examples(first, second, distance, places):
    correlation = kmeans.assign([first], [second]).correlations[0]
    assert round(1 - correlation, places) == distance


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        ([(1, 3, 9), (0.9, 0.3, 0.1), (0.1, 0.3, 0.9)], [0, 1, 0]),
        ([(0.1, 0.3, 10), (0.1, 1, 10), (0.1, 0.1, 1)], [0, 1, 0]),
    ],
)
def test_the_papers_examples_group_by_correlation_not_distance(rows, labels):
    assert kmeans.cluster(rows, 2, init=rows[:2]).labels.tolist() == labels
