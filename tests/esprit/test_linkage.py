import functools
from itertools import combinations

import numpy as np
import pytest
from esprit.twins import (
    SCORINGS,
    average_merges,
    hard_reads,
    partition,
    scipy_partitions,
    tied_reads,
)
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from support import rows

from seqtools import esprit
from seqtools.esprit import Scoring, links, linktable, spool, stages
from seqtools.esprit.aligner import Aligner
from seqtools.parallel import Workers

pytestmark = pytest.mark.kernels

LEVELS = [0, 0.01, 0.02, 0.03, 0.05, 0.08, 0.1]
CASES = {
    "ties": (lambda: tied_reads(1, 600, 100), "default"),
    "hard": (lambda: hard_reads(2, 300, 120), "default"),
    "hard-each": (lambda: hard_reads(3, 300, 80), "half-overlap"),
    "short": (lambda: hard_reads(4, 300, 25), "mothur"),
}


def full_matrix(aligner):
    """Every distance, by the aligner that test_distances.py checks."""
    first, second = map(np.ascontiguousarray, np.triu_indices(len(aligner.lengths), 1))
    return squareform(aligner.measure(first, second, np.inf))


@functools.cache
def case(name):
    make, scoring = CASES[name]
    aligner = Aligner(make(), SCORINGS[scoring], Workers(1))
    return aligner, full_matrix(aligner)


def assert_exact(aligner, matrix, abundances, linkage, scratch):
    tree = stages.link(aligner, abundances, linkage, 0.1, scratch, Workers(1))
    if linkage == "average":
        merges = list(zip(*tree.pairs.T, tree.distances, strict=True))
        assert merges == average_merges(matrix, abundances, 0.1)
    else:
        found = [partition(tree.tops(level)) for level in LEVELS]
        assert found == scipy_partitions(matrix, linkage, LEVELS)


@pytest.mark.parametrize("linkage", ["complete", "single", "average"])
@pytest.mark.parametrize("steepness", [0, 1])
@pytest.mark.parametrize("name", CASES)
def test_lazy_linkage_equals_that_of_the_full_matrix(
    name, steepness, linkage, monkeypatch, tmp_path
):
    monkeypatch.setattr(spool, "_LINKS_IN_MEMORY", 500)
    monkeypatch.setattr(linktable, "_FEWEST_SLOTS", 8)
    monkeypatch.setattr(links, "_PAIRS_PER_BATCH", 1000)
    aligner, matrix = case(name)
    abundances = 1 + steepness * 300 // np.arange(1, len(matrix) + 1)
    assert_exact(aligner, matrix, abundances, linkage, tmp_path)


@pytest.mark.parametrize("linkage", ["complete", "single", "average"])
@pytest.mark.parametrize("name", ["miseq_sop_v4_mock", "sogin_v6_1000"])
def test_real_reads(data, name, linkage, tmp_path):
    reads = esprit.prepare(data / "amplicons" / f"{name}.fasta.gz")
    aligner = Aligner(reads.sequences, Scoring(), Workers(1))
    assert_exact(aligner, full_matrix(aligner), reads.abundances, linkage, tmp_path)


def test_the_toy_example_of_the_paper(run, tmp_path):
    table = (
        "1 2 .01, 1 3 .015, 3 4 .02, 2 4 .02, 4 5 .02, 2 3 .03, 1 4 .03, 3 5 .03, 1 5 .04, 2 5 .05"
    )
    (tmp_path / "toy.dist").write_text(table.replace(", ", "\n"))
    run("esprit", "hcluster", tmp_path / "toy.dist", "-o", tmp_path / "out")
    merges = [list(row.values())[:4] for row in rows(tmp_path / "out" / "merges.tsv")]
    assert merges == [
        ["1", "2", "0.01", "6"],
        ["3", "4", "0.02", "7"],
        ["6", "7", "0.03", "8"],
        ["8", "5", "0.05", "9"],
    ]


@pytest.mark.parametrize("linkage", ["complete", "single", "average"])
def test_shuffled_and_repeated_distances_equal_scipy(tmp_path, linkage, monkeypatch):
    monkeypatch.setattr(spool, "_LINKS_IN_MEMORY", 500)
    monkeypatch.setattr(spool, "_LINKS_PER_SLICE", 10)
    rng = np.random.default_rng(5)
    points, sizes = rng.random((150, 3)) / 4, rng.integers(1, 5, 150)
    pairs = zip(combinations(range(150), 2), pdist(points).tolist(), strict=True)
    lines = [f"s{i} s{j} {d}" for (i, j), d in pairs]
    lines += [" ".join([b, a, d]) for a, b, d in map(str.split, lines[::3])] + ["s4 s4 0"]
    (tmp_path / "in.dist").write_text("\n".join(rng.permutation(lines)))
    counts = "".join(f"s{i}\t{size}\n" for i, size in enumerate(sizes))
    (tmp_path / "counts").write_text("Representative_Sequence\ttotal\n" + counts)
    otus = esprit.hcluster(tmp_path / "in.dist", count_table=tmp_path / "counts", linkage=linkage)

    # SciPy weighs by reads if it is given every read.
    tree = hierarchy.linkage(np.repeat(points, sizes, axis=0), linkage)
    heights = tree[:, 2]
    assert otus.hierarchy.distances == pytest.approx(
        heights[(heights > 0) & (heights <= 0.1)], abs=1e-9
    )
    for level in LEVELS:
        expected = hierarchy.fcluster(tree, level, "distance")[np.cumsum(sizes) - 1]
        assert partition(otus.labels(level)) == partition(expected)


@pytest.mark.parametrize("linkage", ["complete", "single", "average"])
def test_three_in_a_hundred_is_within_the_level(linkage):
    read = tied_reads(6, 1, 100)[0].decode()
    other = "".join("ACGTA"["ACGT".index(b) + (i in (20, 50, 80))] for i, b in enumerate(read))
    otus = esprit.cluster([read, other], cutoff=0.03, linkage=linkage)
    assert (otus.labels(0.029999).tolist(), otus.labels(0.03).tolist()) in [
        ([0, 1], [0, 0]),
        ([1, 0], [0, 0]),
    ]


def test_a_mean_equal_to_the_level_is_within_it(tmp_path):
    (tmp_path / "in.dist").write_text("a b 0.01\na c 0.1\nb c 0.2\n")
    otus = esprit.hcluster(tmp_path / "in.dist", linkage="average", cutoff=0.15)
    assert (0.1 + 0.2) / 2 > 0.15
    assert otus.labels(0.15).tolist() == [0, 0, 0]


def test_sorting_links_too_wide_for_one_integer():
    rng = np.random.default_rng(7)
    lower, higher = rng.integers(0, 1 << 30, (2, 500))
    distances = rng.integers(0, 50, 500) / 100
    lower, higher, found = spool.in_link_order((lower, higher, distances))
    ordered = list(zip(found, lower, higher, strict=True))
    assert ordered == sorted(ordered)
