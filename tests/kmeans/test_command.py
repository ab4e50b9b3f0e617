"""`seqtools kmeans`, as users run it."""

import csv
import json
import resource
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from Bio import Cluster
from kmeans.twins import as_text, planted, same_partition, unit
from sklearn.metrics import silhouette_score
from support import rows

from seqtools.kmeans import tasks
from seqtools.kmeans.reading import matrix

VALUES, TRUTH = planted(240, 8, 4, noise=0.3)
COUNTS = np.random.default_rng(0).poisson(2 ** (VALUES + 5) * np.linspace(0.2, 5, 8))
# Fewer genes than samples, at levels that differ as real genes' do.
PANEL = np.random.default_rng(0).poisson(np.geomspace(5, 5e4, 20)[:, None] * np.linspace(1, 3, 60))
AWKWARD = ["a b", 'say "hi"', "x,y", "tab\there", "two\nlines", "<b>$x$</b>", "=1+1", "cluster"]


@pytest.fixture
def kmeans(run, tmp_path):
    """Run on a table given as text, into a new folder; return that, and keep the messages."""

    def invoke(text, *options, code=0):
        number = len(list(tmp_path.glob("table*")))
        table, folder = tmp_path / f"table{number}.tsv", tmp_path / f"result{number}"
        table.write_text(text, "utf-8")
        invoke.said = run("kmeans", table, "-o", folder, *options, code=code).output
        assert folder.exists() == (code == 0)
        return folder

    return invoke


def column(folder, name, file="clusters.tsv"):
    return [row[name] for row in rows(folder / file)]


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def centroids(folder):
    return pd.read_csv(folder / "centroids.tsv", sep="\t", index_col=0).to_numpy()


def assert_clustered(folder, prepared):
    """The result is a fixed point of Lloyd's iterations on the `prepared` values."""
    products = unit(prepared) @ centroids(folder).T
    assert column(folder, "cluster") == [str(best + 1) for best in products.argmax(axis=1)]
    np.testing.assert_allclose(
        np.array(column(folder, "correlation"), float), products.max(axis=1), atol=1e-6
    )


def test_the_tables_agree_with_each_other(kmeans):
    folder = kmeans(as_text(VALUES), "-k", 4)
    labels = np.array(column(folder, "cluster"), int)
    assert list(rows(folder / "clusters.tsv")[0]) == ["id", "cluster", "correlation", "note"]
    assert same_partition(labels, TRUTH)
    assert_clustered(folder, VALUES)
    assert column(folder, "size", "quality.tsv") == ["60"] * 4
    expected = silhouette_score(VALUES, labels, metric="correlation")
    assert summary(folder)["silhouette"] == pytest.approx(expected)
    scores = unit(VALUES) * 8**0.5
    for name, measure in ("mean", np.mean), ("sd", np.std):
        found = np.array(column(folder, name, "profiles.tsv"), float).reshape(4, 8)
        np.testing.assert_allclose(
            found, [measure(scores[labels == c], axis=0) for c in range(1, 5)], atol=1e-4
        )
    assert "ids: id" in kmeans.said and "data: 8 columns: s0, s1" in kmeans.said


def test_every_row_is_accounted_for(kmeans):
    odd = [[1] * 8, [1, 2] + [np.nan] * 6, [1, 2, 3] + [-np.inf] * 5, [9, -9] * 4, VALUES[0] - 50]
    text = as_text([*VALUES, *odd])
    folder = kmeans(text, "-k", 4, "--min-correlation", 0.7, "--min-expression", -5)
    notes = ["constant", "too_few_values", "mostly_missing", "low_correlation", "low_expression"]
    assert column(folder, "note")[-5:] == notes
    assert [row["cluster"] == "NA" for row in rows(folder / "clusters.tsv")] == [
        note != "NA" for note in column(folder, "note")
    ]
    found = summary(folder)
    assert found["rows"] == found["assigned"] + sum(found["unassigned"].values()) == 245
    assert sum(map(int, column(folder, "size", "quality.tsv"))) == found["assigned"]
    assert "5 infinite values count as missing" in kmeans.said


@pytest.mark.parametrize(
    ("name", "unassigned"),
    [("spellman_cellcycle", {"mostly_missing": 46}), ("hsmm_fpkm", {"constant": 20_659})],
)
def test_real_tables_run_with_defaults(run, data, tmp_path, name, unassigned):
    path = data / "matrices" / f"{name}.tsv.gz"
    run("kmeans", path, "-k", 10, "-o", tmp_path)
    assert summary(tmp_path)["unassigned"] == unassigned
    assert column(tmp_path, "id") == [row["id"] for row in rows(path)]


def log_cpm(counts):
    return np.log2(counts / counts.sum(axis=0) * 1e6 + 1)


@pytest.mark.parametrize(
    ("values", "options", "prepared"),
    [
        (COUNTS, [], log_cpm(COUNTS)),
        (COUNTS, ["--transform", "none"], COUNTS),
        (COUNTS, ["--transform", "log"], np.log2(COUNTS + 1)),
        (COUNTS + 0.5, [], COUNTS),
        (COUNTS - 50, [], COUNTS),
        (COUNTS + 0.5, ["--transform", "log-cpm"], log_cpm(COUNTS + 0.5)),
        (COUNTS.T, ["--transpose"], log_cpm(COUNTS)),
        (COUNTS, ["--transpose"], log_cpm(COUNTS).T),
        (PANEL, [], log_cpm(PANEL)),
        (PANEL, ["--transpose"], log_cpm(PANEL).T),
        (PANEL.T, ["--transpose"], log_cpm(PANEL)),
        (PANEL[:, :9].T, [], log_cpm(PANEL[:, :9]).T),
        (VALUES.round(), ["--spearman"], pd.DataFrame(VALUES.round()).rank(axis=1)),
    ],
)
def test_transforms(kmeans, values, options, prepared):
    assert_clustered(kmeans(as_text(values), "-k", 4, *options), prepared)


def test_the_side_taken_for_the_samples_is_stated(kmeans):
    kmeans(as_text(PANEL.T), "-k", 2, "--transpose")
    assert "each sample (the file's rows)" in kmeans.said and "do not show" not in kmeans.said
    kmeans(as_text(COUNTS), "-k", 2, "--transpose")
    assert "(the file's columns)" in kmeans.said and "do not show which side" in kmeans.said


def test_estimated_counts_are_normalised_but_logs_in_that_layout_are_not(kmeans):
    for values, transform in (COUNTS + 0.5, "log-cpm"), (log_cpm(COUNTS), "none"):
        text = as_text(values).replace("id", "gene_id\tgene_name").replace("\ng", "\nG\tg")
        folder = kmeans(text, "-k", 4)
        assert summary(folder)["recipe"]["transform"] == transform
        assert ("log2(CPM + 1)" in kmeans.said) == (transform == "log-cpm")
        assert column(folder, "gene_name")[:2] == ["g0", "g1"]


def test_a_sample_without_counts_is_a_gap(kmeans):
    folder = kmeans(as_text(np.c_[COUNTS, np.zeros(240)]), "-k", 4)
    assert_clustered(folder, np.c_[log_cpm(COUNTS), np.full(240, np.nan)])
    assert "no counts are treated as missing: s8" in kmeans.said


def test_ranks_keep_gaps(kmeans):
    values = VALUES.copy()
    values[::3, 2:4] = np.nan
    assert_clustered(
        kmeans(as_text(values), "-k", 4, "--spearman"), pd.DataFrame(values).rank(axis=1)
    )


def test_top_variable(kmeans):
    folder = kmeans(as_text(COUNTS), "-k", 2, "--top-variable", 50)
    kept = [row for row, note in enumerate(column(folder, "note")) if note != "low_variance"]
    assert kept == sorted(np.argsort(-log_cpm(COUNTS).var(axis=1))[:50])


@pytest.fixture
def sheet(tmp_path):
    path = tmp_path / "samples.csv"
    path.write_text("Sample,Condition\n" + "".join(f"s{i},t{i % 4}\n" for i in range(8)))
    return path


def test_replicates_are_averaged_after_the_log(kmeans, sheet):
    folder = kmeans(as_text(COUNTS), "-k", 4, "--replicates", sheet)
    assert list(rows(folder / "centroids.tsv")[0]) == ["cluster", "t0", "t1", "t2", "t3"]
    assert_clustered(folder, log_cpm(COUNTS).reshape(-1, 2, 4).mean(axis=1))
    kmeans(as_text(COUNTS).replace("s7", "s9"), "-k", 4, "--replicates", sheet, code=1)
    assert "no group for the table's column 's9', and its sample 's7'" in kmeans.said


@pytest.mark.parametrize("ks", ["1..7", "2,4,9"])
def test_a_sweep_keeps_the_best_k(kmeans, ks):
    folder = kmeans(as_text(VALUES), "-k", ks)
    assert [row["k"] for row in rows(folder / "sweep.tsv") if row["chosen"] == "yes"] == ["4"]
    assert "Chose k = 4" in kmeans.said and "highest mean silhouette" in kmeans.said
    assert set(column(folder, "stability")) == {"1.000000"}


def test_saved_centroids_start_a_run(kmeans):
    first = kmeans(as_text(VALUES), "-k", 6)
    again = kmeans(as_text(VALUES), "--init", first / "centroids.tsv", "--no-prune")
    assert (again / "clusters.tsv").read_bytes() == (first / "clusters.tsv").read_bytes()
    assert (summary(again)["iterations"], summary(again)["share_pruned"]) == (2, 0)


@pytest.mark.parametrize("options", [[], ["--spearman"], ["--transform", "log"], ["--replicates"]])
def test_assign_follows_the_saved_transform(kmeans, sheet, options):
    first = kmeans(as_text(COUNTS), "-k", 4, *options, *[sheet] * ("--replicates" in options))
    reversed_names = [f"s{i}" for i in range(8)][::-1]
    some = kmeans(
        as_text(COUNTS[:30, ::-1], columns=reversed_names), "--assign", first / "centroids.tsv"
    )
    assert rows(some / "clusters.tsv") == rows(first / "clusters.tsv")[:30]


def test_assign_normalises_a_whole_new_table_by_its_own_depths(kmeans):
    first = kmeans(as_text(COUNTS), "-k", 4)
    deeper = kmeans(as_text(COUNTS * np.arange(1, 9)), "--assign", first)
    assert rows(deeper / "clusters.tsv") == rows(first / "clusters.tsv")
    kmeans(as_text(COUNTS).replace("s3", "other"), "--assign", first, code=1)
    assert "only one of them has 'other'" in kmeans.said


def test_assign_tells_the_same_libraries_from_others_by_their_rows(kmeans, sheet):
    first = kmeans(as_text(COUNTS), "-k", 4, "--replicates", sheet)
    for count, options in (
        (200, []),
        (30, ["--replicates", sheet]),
        (30, ["--transform", "log-cpm"]),
    ):
        some = kmeans(as_text(COUNTS[:count]), "--assign", first, *options)
        assert rows(some / "clusters.tsv") == rows(first / "clusters.tsv")[:count]
    others = (COUNTS * np.arange(1, 9))[:100]
    folder = kmeans(as_text(others), "--assign", first)
    assert_clustered(folder, log_cpm(others).reshape(-1, 2, 4).mean(axis=1))
    assert "own sums, over 100 rows where the first had 240" in kmeans.said


def test_assign_takes_unknown_rows_for_more_genes_and_says_if_in_doubt(kmeans):
    first = kmeans(as_text(COUNTS), "-k", 4)
    for counts, doubted in (COUNTS, False), (COUNTS * np.arange(1, 9), True):
        folder = kmeans(as_text(counts).replace("\ng", "\nnew"), "--assign", first)
        assert_clustered(folder, np.log2(counts / COUNTS.sum(axis=0) * 1e6 + 1))
        assert ("if these are other libraries" in kmeans.said) == doubted


def test_assign_keeps_the_side_that_held_the_samples(kmeans):
    first = kmeans(as_text(COUNTS), "-k", 3, "--transpose")
    genes, samples = [f"g{i}" for i in range(240)], [f"s{i}" for i in range(8)]
    again = kmeans(as_text(COUNTS.T, samples, genes), "--assign", first)
    assert rows(again / "clusters.tsv") == rows(first / "clusters.tsv")


@pytest.mark.parametrize("tables", [(COUNTS, log_cpm(COUNTS)), (log_cpm(COUNTS), COUNTS)])
def test_assign_warns_of_another_kind_of_value(kmeans, tables):
    kmeans(as_text(tables[1]), "--assign", kmeans(as_text(tables[0]), "-k", 4))
    assert "counts, but it gets the saved transform" in kmeans.said


def test_assign_lists_rows_of_which_none_is_usable(kmeans):
    first = kmeans(as_text(VALUES), "-k", 4)
    folder = kmeans(as_text(np.full((2, 8), 0.5)), "--assign", first, "--report", "--treeview")
    assert column(folder, "note") == ["constant"] * 2


def test_assign_matches_a_table_without_a_header_by_position(kmeans):
    first = kmeans(as_text(COUNTS), "-k", 4)
    again = kmeans(as_text(COUNTS).partition("\n")[2], "--assign", first)
    assert rows(again / "clusters.tsv") == rows(first / "clusters.tsv")


def test_treeview_files_are_read_by_bio_cluster(kmeans):
    values = VALUES.copy()
    values[0, 1] = np.nan
    folder = kmeans(as_text(values), "-k", 4, "--treeview")
    with (folder / "treeview_K_G4.cdt").open() as file:
        record = Cluster.read(file)
    order = [int(name[1:]) for name in record.geneid]
    np.testing.assert_allclose(np.where(record.mask, record.data, np.nan), values[order])
    groups = rows(folder / "treeview_K_G4.kgg")
    assert [row["ID"] for row in groups] == record.geneid
    assert [row["GROUP"] for row in groups] == [column(folder, "cluster")[row] for row in order]
    assert [row["GROUP"] for row in groups] == sorted(column(folder, "cluster"))


def test_deeptools_input_gives_a_bed_for_each_cluster(kmeans):
    about = {"sample_labels": ["s"], "sample_boundaries": [0, 8]}
    about |= {"group_labels": ["all"], "group_boundaries": [0, 240]}
    lines = (
        f"chr1\t{i},500\t400,{i + 600}\t=p{i}\t.\t+\t" + "\t".join(map(str, row))
        for i, row in enumerate(COUNTS)
    )
    folder = kmeans(f"@{json.dumps(about)}\n" + "\n".join(lines), "-k", 3)
    assert_clustered(folder, COUNTS)
    for number in "123":
        members = (i for i, label in enumerate(column(folder, "cluster")) if label == number)
        expected = {f"chr1\t{i}\t{i + 600}\t'=p{i}\t.\t+" for i in members}
        assert set((folder / f"cluster_{number}.bed").read_text().splitlines()) == expected


def test_awkward_names_break_no_file(kmeans):
    text = as_text(VALUES[:24], AWKWARD * 3, AWKWARD)
    folder = kmeans(text, "-k", "2,4", "--treeview", "--report", "--figure-format", "svg")
    guarded = [f"'{name}" if name[0] == "=" else name for name in AWKWARD]
    assert column(folder, "id") == guarded * 3
    assert column(folder, "column", "profiles.tsv") == guarded * 4
    for path in [*folder.glob("*.tsv"), *folder.glob("treeview*")]:
        with path.open(newline="") as file:
            lines = list(csv.reader(file, delimiter="\t"))
        assert len({len(line) for line in lines}) == 1
        assert not any(cell.startswith("=") for line in lines for cell in line)
    assert "&lt;b&gt;$x$&lt;/b&gt;" in (folder / "figure-heatmap.svg").read_text()
    again = kmeans(text, "--assign", folder / "centroids.tsv")
    assert column(again, "cluster") == column(folder, "cluster")


def test_annotation_cannot_take_a_result_columns_name(kmeans):
    text = as_text(VALUES).replace("id", "gene\tnote").replace("\ng", "\nG\tg")
    assert column(kmeans(text, "-k", 2), "note_input")[0] == "g0"


def test_one_and_two_threads_write_the_same_bytes(run, tmp_path, monkeypatch):
    monkeypatch.setattr(matrix, "CHUNK_BYTES", 3000)
    monkeypatch.setattr(tasks, "_SHORTEST_PIECE", 1000)
    text = as_text(np.random.default_rng(1).poisson(20, (3000, 12)))
    for threads in "12":
        run("kmeans", "-", "-k", "5,17", "-t", threads, "-o", tmp_path / threads, stdin=text)
    for path in (tmp_path / "1").iterdir():
        assert path.read_bytes() == (tmp_path / "2" / path.name).read_bytes()


@pytest.mark.parametrize(
    "options", [["-k", 1], ["-k", 240], ["-k", "1..5"], ["-k", 3, "--min-correlation", 1]]
)
def test_reports_of_extreme_results(kmeans, run, options):
    folder = kmeans(as_text(VALUES), *options)
    run("report", folder, "--multiqc")
    found = summary(folder)
    assert f"{found['assigned']} of 240 rows" in (folder / "report.html").read_text()
    assert (folder / "figure-heatmap.png").exists() == (found["assigned"] > 0)
    assert (folder / "figure-sweep.png").exists() == (found["sweep"] is not None)
    numbers = json.loads((folder / "seqtools_mqc.json").read_text())["data"][folder.name]
    assert numbers["Clusters"] == found["k"]


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ([], 2, "give the number of clusters"),
        (["-k", "many"], 2, "-k takes a number"),
        (["-k", "9..2"], 2, "runs downwards"),
        (["-k", "2..999999999"], 2, "k must be from 1 to 10,000"),
        (["-k", 2, "--init", "best"], 2, "--init best is not"),
        (["-k", 2, "--assign", "x"], 2, "takes no -k"),
        (["-k", 2, "--min-correlation", 2], 2, "from -1 to 1"),
        (["-k", 2, "--sheet", "x"], 2, "for Excel workbooks"),
        (["-k", 241], 1, "table0.tsv: k is 241, but the usable rows have only 240 distinct"),
        (["-k", 2, "--transform", "log"], 1, "table0.tsv, row 'g0', column 's0': -"),
        (["--assign", "absent.tsv"], 1, "absent.tsv: No such file"),
    ],
)
def test_bad_requests(kmeans, options, code, message):
    kmeans(as_text(VALUES - 5), *options, code=code)
    assert message in kmeans.said


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("cat /dev/urandom", "is not a table"),
        ("cat /dev/zero", "is not a table"),
        ("yes ACGT | tr -d '\\n'", "longer than the limit"),
        ("yes ACGT", "holds no table"),
    ],
)
def test_endless_junk_is_refused_under_a_2_gb_cap(tmp_path, source, message):
    done = subprocess.run(
        [
            "bash",
            "-c",
            f'"$0" -m seqtools kmeans <({source}) -k 2 -o "$1"',
            sys.executable,
            tmp_path / "out",
        ],
        capture_output=True,
        text=True,
        timeout=120,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
    )
    assert done.returncode == 1 and message in done.stderr
    assert not list(tmp_path.iterdir())
