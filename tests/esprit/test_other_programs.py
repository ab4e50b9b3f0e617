"""The programs that users go on with, on what esprit writes."""

import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from support import needs, rows

PRIMERS = "--primer", "GTGYCAGCMGCCGCGGTAA", "--reverse-primer", "GGACTACNVGGGTWTCTAAT"


@pytest.fixture(scope="module")
def result(run, examples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("esprit") / "otus"
    run("esprit", "cluster", *sorted(examples.glob("esprit/*.fastq.gz")), *PRIMERS, "-o", folder)
    return folder


def outside(*words, folder):
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "[ERROR]" not in done.stdout, done.stdout + done.stderr
    return done.stdout


def list_levels(path):
    lines = (line.split() for line in path.read_text().splitlines()[1:])
    return {label: {frozenset(otu.split(",")) for otu in otus} for label, _, *otus in lines}


@needs("mothur")
def test_mothur_reads_the_list_and_the_shared_file(result):
    steps = [
        "summary.single(shared=otus.shared, calc=nseqs-sobs-chao)",
        "summary.single(list=otus.list, calc=nseqs-sobs-chao)",
        "make.shared(list=otus.list, count=otus.count_table, outputdir=remade)",
    ]
    (result / "remade").mkdir()
    outside("mothur", "#" + ";".join(steps), folder=result)
    ours = {(row["sample"], row["level"]): row for row in rows(result / "richness.tsv")}
    theirs = [*rows(result / "otus.groups.summary"), *rows(result / "otus.summary")]
    assert len(theirs) == len(ours)
    for row in theirs:
        mine = ours[row.get("group", "pooled"), row["label"]]
        same = {"nseqs": "reads", "sobs": "otus", "chao": "chao1", "chao_lci": "chao1_low"}
        if mine["singletons"] != "1":
            same["chao_hci"] = "chao1_high"
        for name, our_name in same.items():
            assert float(row[name]) == pytest.approx(float(mine[our_name]), abs=1e-5)
    remade, written = (
        sorted(
            line.replace("-", "_").split()
            for line in path.read_text().splitlines()
            if line[:4] == "0.03"
        )
        for path in (result / "remade" / "otus.shared", result / "otus.shared")
    )
    assert remade == written


@needs("mothur")
def test_complete_linkage_equals_mothurs_without_ties(run, tmp_path):
    distances = pdist(np.random.default_rng(1).random((80, 3)) / 5)
    assert len(set(distances.astype(np.float32))) == len(distances)
    pairs = zip(combinations(range(80), 2), distances, strict=True)
    (tmp_path / "in.dist").write_text("".join(f"s{i} s{j} {d}\n" for (i, j), d in pairs))
    (tmp_path / "in.names").write_text("".join(f"s{i}\ts{i}\n" for i in range(80)))
    command = "#cluster(column=in.dist, name=in.names, method=furthest, cutoff=0.1, precision=100)"
    outside("mothur", command, folder=tmp_path)
    run("esprit", "hcluster", tmp_path / "in.dist", "-o", tmp_path / "out")
    ours, theirs = list_levels(tmp_path / "out" / "otus.list"), list_levels(tmp_path / "in.fn.list")
    del theirs["unique"]
    assert len(theirs) >= 8 and theirs.items() <= ours.items()


@needs("biom")
def test_biom_validates_the_table(result):
    biom = Path(sys.executable).with_name("biom")
    said = outside(biom, "validate-table", "-i", "otu_table.0.03.biom", folder=result)
    assert "not a valid" not in said
    outside(biom, "convert", "-i", "otu_table.0.03.biom", "--to-tsv", "-o", "back", folder=result)
    back = (result / "back").read_text().replace(".0", "").splitlines()
    assert back[2:] == (result / "otu_table.0.03.tsv").read_text().splitlines()[1:]


@needs("Rscript")
def test_phyloseq_imports_the_tables_and_vegan_rarefies_alike(result):
    script = """
        suppressMessages(library(phyloseq))
        counts <- as.matrix(read.delim("otu_table.0.03.tsv", row.names = 1, check.names = FALSE))
        plain <- otu_table(counts, taxa_are_rows = TRUE)
        biom <- otu_table(import_biom("otu_table.0.03.biom"))
        stopifnot(all(biom[taxa_names(plain), sample_names(plain)] == plain))
        shared <- import_mothur(mothur_shared_file = "otus.shared")
        stopifnot(identical(sample_sums(shared) + 0, sample_sums(plain) + 0))
        curves <- subset(read.delim("rarefaction.tsv"), level == 0.03 & sample != "pooled")
        theirs <- mapply(function(s, n) vegan::rarefy(counts[, s], n), curves$sample, curves$reads)
        cat(nrow(curves), max(abs(theirs - curves$otus)))
    """
    points, difference = outside("Rscript", "-e", script, folder=result).split()
    assert int(points) > 40 and float(difference) < 1e-8
