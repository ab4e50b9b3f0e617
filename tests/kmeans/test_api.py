import numpy as np
import pandas as pd
import polars as pl
import pytest
from kmeans.twins import planted, same_partition, unit
from sklearn.metrics import adjusted_rand_score, silhouette_samples

from seqtools import kmeans
from seqtools.errors import InputError, OptionError
from seqtools.kmeans.quality import adjusted_rand, stays_with_cluster

pytestmark = pytest.mark.kernels
STARTS = ["bradley-fayyad", "kmeans++", "random"]


@pytest.mark.parametrize("init", STARTS[:2])
def test_planted_clusters_are_found(init):
    values, truth = planted(3000, 30, 20, noise=0.2)
    assert same_partition(kmeans.cluster(values, 20, init=init).labels, truth)


def test_clusters_are_numbered_by_size():
    result = kmeans.cluster(np.random.default_rng(0).normal(size=(900, 8)), 12)
    sizes = np.bincount(result.labels).tolist()
    assert sizes == sorted(sizes, reverse=True)


@pytest.mark.parametrize("init", STARTS)
@pytest.mark.parametrize("kind", ["normal", "counts"])
def test_scaling_or_shifting_rows_changes_no_label(init, kind):
    random = np.random.default_rng(1)
    values = random.normal(size=(1500, 9)) if kind == "normal" else random.poisson(1, (1500, 5))
    shifted = values + random.uniform(-100, 100, (1500, 1))
    scaled = shifted * 10 ** random.uniform(-200, 200, (1500, 1))
    plain, changed = (kmeans.cluster(each, 15, init=init).labels for each in (values, scaled))
    assert plain.tolist() == changed.tolist()


def test_unusable_rows_get_no_label():
    nan, inf = np.nan, np.inf
    rows = {
        (1, 2, 3, 4, 5, 6, 7, 8): 0,
        (0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, nan): -1,
        (0.3, 0.1 + 0.2, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3): -1,
        (0, 0, 0, 0, 0, 0, 0, 0): -1,
        (1, 2, 3, 4, nan, nan, inf, -inf): 0,
        (1, 2, 3, nan, nan, nan, nan, inf): -1,
        (nan,) * 8: -1,
        (1e9 + 1, 1e9, 1e9, 1e9, 1e9, 1e9, 1e9, 1e9): 0,
    }
    result = kmeans.cluster(list(rows), 1)
    assert result.labels.tolist() == list(rows.values())
    assert np.isnan(result.correlations).tolist() == [label < 0 for label in rows.values()]


def test_a_wide_constant_row_is_seen_as_constant():
    values = np.repeat([[0.1], [1 / 3], [7e22]], 100_001, axis=1)
    values[0, 0] = 1
    assert kmeans.cluster(values, 1).labels.tolist() == [0, -1, -1]


@pytest.mark.parametrize("init", STARTS)
def test_k_may_equal_but_not_pass_the_distinct_profiles(init):
    shapes = np.random.default_rng(2).normal(size=(6, 7))
    truth = np.r_[np.zeros(3000, int), np.arange(6)]
    values = shapes[truth] * np.arange(1, len(truth) + 1)[:, None] + 5
    assert same_partition(kmeans.cluster(values, 6, init=init).labels, truth)
    with pytest.raises(InputError, match="only 6 distinct profiles"):
        kmeans.cluster(values, 7, init=init)


def test_k_of_one_gives_the_mean_profile():
    values = planted(100, 6, 3)[0]
    np.testing.assert_allclose(
        kmeans.cluster(values, 1).centroids, unit([unit(values).mean(axis=0)])
    )


def test_silhouette_equals_scikit_learns():
    values = planted(700, 11, 6, noise=1)[0]
    labels = kmeans.cluster(values, 9).labels * 2
    labels[5] = 99  # Alone in its cluster.
    labels[:3] = -1
    found = kmeans.silhouette(values, labels)
    expected = silhouette_samples(values[3:], labels[3:], metric="correlation")
    assert np.isnan(found[:3]).all()
    np.testing.assert_allclose(found[3:], expected, atol=1e-12)


@pytest.mark.parametrize("k", [3, 7, 12])
def test_the_sweep_recovers_a_planted_k(k):
    values, truth = planted(900, 24, k, noise=0.6, seed=k)
    found = kmeans.sweep(values, range(1, 16), restarts=2)
    assert found.best.k == k and same_partition(found.best.labels, truth)
    assert [trial.k for trial in found.trials] == list(range(1, 16))
    assert found.best.stability == 1


def test_restarts_keep_the_best_and_rate_each_row():
    values = np.random.default_rng(3).normal(size=(800, 10))
    one, many = (kmeans.cluster(values, 12, init="random", restarts=n) for n in (1, 8))
    assert many.mean_correlation > one.mean_correlation
    assert one.row_stability is None and 0 < many.stability < 0.9
    assert np.corrcoef(many.row_stability, many.correlations)[0, 1] > 0.1


def test_agreement_between_partitions():
    first, second = np.random.default_rng(4).integers(5, size=(2, 300))
    second[:200] = first[:200]
    assert adjusted_rand(first, second) == pytest.approx(adjusted_rand_score(first, second))
    stays = stays_with_cluster(np.array([0, 0, 0, 1, 1]), np.array([2, 2, 0, 0, 0]))
    assert stays.tolist() == [True, True, False, True, True]


def test_frames_and_any_array_give_the_same_and_are_not_changed():
    values = planted(200, 6, 4)[0].round(2)
    values[3, 2] = np.nan
    names, ids = list("abcdef"), [f"g{row}" for row in range(200)]
    pandas = pd.DataFrame(values, ids, names)
    polars = pl.DataFrame(values, names, orient="row").fill_nan(None)
    frozen = values.copy()
    frozen.flags.writeable = False
    inputs = [
        *(pandas, pandas.reset_index(), pandas.astype("Float64"), pd.DataFrame(values)),
        *(polars, polars.with_columns(gene=pl.Series(ids), gene_id=pl.int_range(200))),
        polars.with_row_index("", 1),
        *(frozen, np.asfortranarray(values), values.tolist(), np.ma.masked_invalid(values)),
    ]
    expected = kmeans.cluster(values, 4).centroids.tobytes()
    for given in inputs:
        assert kmeans.cluster(given, 4).centroids.tobytes() == expected
    for kept in values, pandas.to_numpy(), polars.to_numpy():
        np.testing.assert_array_equal(kept, frozen)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_of_centroids_is_matched_by_name(frame):
    values = planted(60, 5, 3)[0]
    result = kmeans.cluster(values, 3)
    centroids = frame({"cluster": [1, 2, 3], **dict(zip("abcde", result.centroids.T, strict=True))})
    backwards = frame(dict(zip("edcba", values.T[::-1], strict=True)))
    np.testing.assert_array_equal(kmeans.assign(backwards, centroids).labels, result.labels)
    np.testing.assert_array_equal(
        kmeans.cluster(backwards, 3, init=centroids).labels, result.labels
    )


@pytest.mark.parametrize("names", [list("xyzuv"), ["a", "WT_ID", "c", "d", "e"]])
def test_counts_that_only_look_like_labels_are_data(names):
    counts = np.random.default_rng(0).poisson(2, (100, 5))
    counts[:3, 0] = 1, 2, 3
    result = kmeans.cluster(pd.DataFrame(counts, columns=names), 3)
    np.testing.assert_array_equal(result.centroids, kmeans.cluster(counts, 3).centroids)


def test_a_stray_word_in_a_frame_names_its_cell():
    frame = pd.DataFrame(planted(9, 4, 2)[0], columns=list("abcd")).astype({"c": object})
    frame.loc[4, "c"] = "oops"
    with pytest.raises(InputError, match="row 5, column 'c': 'oops'"):
        kmeans.cluster(frame, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k": 0}, "k must be from 1"),
        ({"k": 10_001}, "k must be from 1"),
        ({"seed": -1}, "seed must be"),
        ({"threads": 0}, "threads must be"),
        ({"init": "best"}, "init must be"),
        ({"init": np.eye(3, 5)}, "3 starting centroids"),
        ({"init": np.eye(2, 4)}, "centroids have 4 columns"),
        ({"init": np.ones((2, 5))}, "centroid 1 is constant"),
        ({"init": np.eye(2, 5), "restarts": 2}, "same given centroids"),
        ({"values": np.ones((9, 5))}, "no row can be clustered"),
        ({"values": np.ones((0, 5))}, "no row can be clustered"),
        ({"values": np.eye(2)}, "3 or more columns"),
        ({"values": [1, 2, 3]}, "not rows and columns"),
        ({"values": [["a", "b", "c"]]}, "not rows and columns"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises((InputError, OptionError), match=message):
        kmeans.cluster(**{"values": np.eye(5), "k": 2, **change})


def test_histone_genes_share_a_cluster(data):
    table = kmeans.read_matrix(data / "matrices" / "spellman_alpha.tsv.gz")
    histones = "YBL002W YBL003C YBR009C YBR010W YDR224C YDR225W YNL030W YNL031C"
    rows = [table.ids.index(gene) for gene in histones.split()]
    runs = [kmeans.cluster(table.values, 8, seed=seed).labels[rows] for seed in range(12)]
    assert sum(len(set(labels)) == 1 for labels in runs) >= 10
