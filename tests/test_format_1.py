"""Result folders that the first release wrote, from the simulated examples, keep opening."""

import shutil
from pathlib import Path

import pytest
from support import rows


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "copy"))


@pytest.mark.parametrize("folder", ["otus", "patient", "calls", "clusters"])
def test_reports(run, folder):
    run("report", folder, "--multiqc")
    assert "<img" in Path(folder, "report.html").read_text()


def test_distances_cluster_as_they_did(run):
    run("esprit", "hcluster", "distances", "--cutoff", 0.03, "-o", "new")
    assert rows(Path("new/otus.tsv")) == rows(Path("otus/otus.tsv"))


def test_old_scans_compare_with_new_ones(run, examples):
    reference = "--reference", examples / "trhist/reference.fa"
    run("trhist", "merge", "patient", *reference, "-o", "merged")
    run("trhist", "scan", *sorted(examples.glob("trhist/father_*")), *reference, "-o", "father")
    run("trhist", "compare", "--case=merged", "--control=mother", "--control=father", "-o", "new")
    assert {call["motif"] for call in rows(Path("new/expansions.tsv"))} == {
        "AAATG",
        "CCCCGG",
        "AGC",
    }


def test_saved_centroids_assign_as_they_did(run, examples):
    words = examples / "kmeans/counts.tsv", "--assign", "clusters", "--top-variable", 20
    run("kmeans", *words, "-o", "new")
    new, old = (rows(Path(folder, "clusters.tsv")) for folder in ("new", "clusters"))
    assert [row["cluster"] for row in new] == [row["cluster"] for row in old]
