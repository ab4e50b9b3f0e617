import gzip
import json
import logging
import random
import shutil

import numpy as np
import pytest
from esprit.twins import hard_reads, random_bases, reverse_complement, tied_reads, write_fasta
from support import needs, rows

from seqtools.esprit import forecast

LINKAGES = ["complete", "average", "single"]
AWKWARD = [
    "a b",
    'say "x"',
    "x,y",
    "<b>$1$</b>",
    "=SUM(A1)",
    "tab\there",
    "NA",
    "pooled",
    "a_b",
    "é",
]


@pytest.fixture(scope="module")
def reads(tmp_path_factory):
    sequences = [*hard_reads(1, 60, 80), *tied_reads(2, 60, 80)]
    rng = random.Random(3)
    records = [
        (f"r{i};sample=s{i % 3};size={rng.choice([1, 1, 1, 4])}", rng.choice(sequences).decode())
        for i in range(300)
    ]
    return write_fasta(tmp_path_factory.mktemp("reads") / "reads.fasta", records)


@pytest.fixture(scope="module")
def shards(run, reads):
    folders = [reads.with_name(f"part{i}") for i in (1, 2, 3)]
    for i, folder in enumerate(folders, 1):
        run("esprit", "distances", reads, "--shard", f"{i}/3", "-o", folder)
    return folders


def tables(folder):
    return {
        path.name: path.read_bytes() for path in folder.iterdir() if path.name != "summary.json"
    }


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


@needs("parasail")
@pytest.mark.parametrize("linkage", LINKAGES)
def test_every_route_gives_the_same_bytes(run, reads, shards, tmp_path, linkage):
    routes = {
        "one": ["cluster", reads, "--threads", 1],
        "two": ["cluster", reads, "--threads", 2],
        "parasail": ["cluster", reads, "--aligner", "parasail"],
        "shards": ["hcluster", *shards[::-1]],
    }
    for name, words in routes.items():
        run("esprit", *words, "--linkage", linkage, "-o", tmp_path / name)
        assert tables(tmp_path / name) == tables(tmp_path / "one")
    assert summary(tmp_path / "shards")["parameters"] == summary(tmp_path / "one")["parameters"]


def test_threads_change_no_byte_of_a_larger_run(run, tmp_path):
    reads = write_fasta(tmp_path / "in.fa", enumerate(map(bytes.decode, tied_reads(4, 1200, 90))))
    for name in "cluster", "distances":
        for threads in 1, 2:
            run("esprit", name, reads, "-t", threads, "-o", tmp_path / f"{name}{threads}")
        assert tables(tmp_path / f"{name}1") == tables(tmp_path / f"{name}2")


def test_shards_are_even_and_together_hold_every_pair_once(run, reads, shards, tmp_path):
    run("esprit", "distances", reads, "-o", tmp_path / "whole")
    whole, *parts = (
        gzip.decompress((folder / "distances.dist.gz").read_bytes()).splitlines()
        for folder in [tmp_path / "whole", *shards]
    )
    assert sorted(whole) == sorted(line for part in parts for line in part)
    assert max(map(len, parts)) < 1.3 * min(map(len, parts))


def test_our_distance_file_and_count_table_stand_alone(run, shards, tmp_path):
    files = [folder / "distances.dist.gz" for folder in shards]
    counts = shards[0] / "uniques.count_table"
    run("esprit", "hcluster", *files, "--count-table", counts, "-o", tmp_path / "files")
    run("esprit", "hcluster", *shards, "-o", tmp_path / "folders")
    for name in "merges.tsv", "richness.tsv", "otus.shared":
        assert tables(tmp_path / "files")[name] == tables(tmp_path / "folders")[name]


def test_parts_that_do_not_fit_are_refused(run, reads, shards, tmp_path):
    def refusal(*words, code=1):
        message = run("esprit", "hcluster", *words, "-o", tmp_path / "out", code=code).stderr
        assert not (tmp_path / "out").exists()
        return message

    assert "shard 2/3 is missing" in refusal(shards[0], shards[2])
    assert "is shard 1, and so is" in refusal(*shards, shards[0])
    assert "above the 0.1" in refusal(*shards, "--cutoff", 0.2, code=2)
    fewer = tmp_path / "fewer.fasta"
    fewer.write_text("\n".join(reads.read_text().splitlines()[2:]))
    for what, words in {
        "reads": [fewer, "--shard", "3/3"],
        "options": [reads, "--shard", "3/3", "--gaps", "each"],
        "numbers of shards": [reads, "--shard", "3/4"],
    }.items():
        run("esprit", "distances", *words, "-o", tmp_path / what)
        assert f"their {what} differ" in refusal(*shards[:2], tmp_path / what)
    damaged = shutil.copytree(shards[2], tmp_path / "damaged")
    (damaged / "distances.dist.gz").write_bytes(gzip.compress(b""))
    assert "has 0 distances" in refusal(*shards[:2], damaged)
    (damaged / "uniques.fasta").write_text(">r\nACGT\n")
    assert "has changed" in refusal(damaged, *shards[:2])


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize(("kinds", "copies"), [(1, 1), (1, 5), (4, 1)])
def test_the_simplest_inputs(run, tmp_path, linkage, kinds, copies):
    sequences = [random_bases(random.Random(seed), 80) for seed in range(kinds)] * copies
    reads = write_fasta(tmp_path / "in.fa", enumerate(sequences))
    run("esprit", "cluster", reads, "--linkage", linkage, "-o", tmp_path / "direct")
    run("esprit", "distances", reads, "-o", tmp_path / "pairs")
    run("esprit", "hcluster", tmp_path / "pairs", "--linkage", linkage, "-o", tmp_path / "staged")
    assert tables(tmp_path / "direct") == tables(tmp_path / "staged")
    found = [(row["reads"], row["otus"]) for row in rows(tmp_path / "direct" / "richness.tsv")]
    assert found == [(str(kinds * copies), str(kinds))] * 22
    assert rows(tmp_path / "direct" / "merges.tsv") == []


def test_the_exports_agree_with_each_other(run, reads, tmp_path):
    out = tmp_path / "out"
    run("esprit", "cluster", reads, "--cutoff", 0.05, "--step", 0.02, "--level", 0.025, "-o", out)
    records = rows(out / "otus.tsv")
    assert list(records[0]) == [
        "read",
        "sample",
        "count",
        "0.000",
        "0.020",
        "0.025",
        "0.040",
        "0.050",
    ]
    table = {row.pop("otu"): row for row in rows(out / "otu_table.0.025.tsv")}
    for otu, row in table.items():
        members = [record for record in records if record["0.025"] == otu]
        assert row == {
            s: str(sum(int(r["count"]) for r in members if r["sample"] == s)) for s in row
        }
    totals = [sum(map(int, row.values())) for row in table.values()]
    assert totals == sorted(totals, reverse=True)
    headers = (out / "representatives.0.025.fasta").read_text().splitlines()[::2]
    otu_of = {record["read"]: record["0.025"] for record in records}
    assert [(h.split()[0][1:], otu_of[h.split()[1]]) for h in headers] == [(o, o) for o in table]

    for name, options in ("shared", []), ("list", ["--count-table", out / "otus.count_table"]):
        run("esprit", "richness", out / f"otus.{name}", *options, "-o", tmp_path / name)
        assert tables(tmp_path / name).items() <= tables(out).items()


def test_awkward_names_stay_text(run, tmp_path):
    bases = tied_reads(5, 10, 80)
    names = ["r", "r", "r_2", "a,b", '"q"', "=1+1", "<i>", "#", "NA", "'"]
    records = zip(names, AWKWARD, bases, strict=True)
    reads = write_fasta(
        tmp_path / "in.fa", [(f"{n};sample={s}", b.decode()) for n, s, b in records]
    )
    out = tmp_path / "out"
    run("esprit", "cluster", reads, "-o", out, "--report", "--multiqc", "--figure-format", "svg")
    guarded = ["'" * name.startswith("=") + name for name in AWKWARD]
    assert [row["sample"] for row in rows(out / "otus.tsv")] == guarded
    assert list(rows(out / "otu_table.0.03.tsv")[0])[1:] == guarded
    assert rows(out / "richness.tsv")[-1]["sample"] == "pooled_"
    assert [
        c["id"] for c in json.loads((out / "otu_table.0.03.biom").read_text())["columns"]
    ] == AWKWARD
    assert list(json.loads((out / "seqtools_mqc.json").read_text())["data"]) == AWKWARD
    assert "&lt;b&gt;$1$&lt;/b&gt;" in (out / "report.html").read_text()
    shared = [line.split() for line in (out / "otus.shared").read_text().splitlines()[1:11]]
    assert len({cells[1] for cells in shared}) == 10 and {len(cells) for cells in shared} == {13}
    last_level = (out / "otus.list").read_text().splitlines()[-1]
    assert len(set(last_level.replace(",", " ").split()[2:])) == 10

    run("esprit", "distances", reads, "-o", tmp_path / "pairs")
    run("esprit", "hcluster", tmp_path / "pairs", "-o", tmp_path / "staged")
    assert tables(tmp_path / "staged").items() <= tables(out).items()
    run("esprit", "richness", out / "otu_table.0.03.tsv", "-o", tmp_path / "again", "--report")
    assert [row["sample"] for row in rows(tmp_path / "again" / "richness.tsv")][:-1] == guarded


def test_distances_have_no_report(run, shards):
    assert "run `seqtools esprit hcluster`" in run("report", shards[0], code=1).stderr


@pytest.mark.parametrize(
    "words",
    [
        ["cluster", "--cutoff", "3"],
        ["cluster", "--cutoff", "nan"],
        ["cluster", "--level", "0.2"],
        ["cluster", "--step", "0.00001"],
        ["cluster", "--mismatch", "4"],
        ["cluster", "--gap-extend", "11"],
        ["cluster", "--qiime-labels", "--sample", "x"],
        ["distances", "--shard", "0/2"],
        ["distances", "--shard", "half"],
    ],
)
def test_bad_options_are_usage_errors(run, reads, tmp_path, words):
    assert words[1] in run("esprit", *words, reads, "-o", tmp_path / "out", code=2).stderr


@needs("parasail")
def test_align(run, tmp_path):
    one = random_bases(random.Random(6), 50)
    other = reverse_complement(one[:20] + one[23:])
    reads = write_fasta(tmp_path / "in.fa", [("a;size=2", one), ("b", other)])
    for words in [one, other], [reads], ["a", "b", "--reads", reads]:
        shown = run("esprit", "align", *words).stdout
        assert "turned round" in shown and "|---|" in shown
        assert shown.endswith(f"differences\t1\ncolumns\t48\ndistance\t{1 / 48}\n")
    assert "distance\tNA" in run("esprit", "align", one, one[25:] + one[:25]).stdout
    assert (
        "no record named 'c'" in run("esprit", "align", "a", "c", "--reads", reads, code=1).stderr
    )


@pytest.mark.parametrize(("seconds_a_pair", "said"), [(2e-6, "roughly 3 hours"), (1e-9, None)])
def test_a_long_job_is_forecast_from_small_samples(monkeypatch, caplog, seconds_a_pair, said):
    clock = np.zeros(1)
    monkeypatch.setattr(forecast.time, "perf_counter", clock.item)
    with caplog.at_level(logging.INFO, "seqtools"):
        forecast.forecast(
            lambda ranks: clock.__iadd__(len(ranks) ** 2 / 2 * seconds_a_pair), [b"A"] * 100_000
        )
    assert said in caplog.text if said else not caplog.text
    assert clock < 5


@pytest.mark.parametrize(
    ("name", "options", "samples"),
    [
        ("sogin_v6_1000.fasta.gz", ["--groups", "sogin_v6_1000.groups"], 8),
        ("qiime_fasting_454_v2.fasta.gz", ["--qiime-labels"], 9),
        ("qiime_fasting_454_v2_raw.fasta.gz", ["--primer", "CATGCTGCCTCCCGTAGGAGT"], 1),
        ("miseq_sop_mock_rawR1.fastq.gz", [], 1),
        ("pacbio_fecal_ccs.fastq.gz", ["--cutoff", "0.03"], None),
    ],
)
def test_real_sets_run_in_one_command(run, data, tmp_path, monkeypatch, name, options, samples):
    monkeypatch.chdir(data / "amplicons")
    run("esprit", "cluster", name, *options, "-o", tmp_path / "out")
    found = summary(tmp_path / "out")
    assert found["kept"] > 0.95 * found["reads"]
    assert found["otus"]["0.03"] < found["uniques"]
    assert (
        len(found["samples"]) == samples if samples else 0.3 < found["turned"] / found["kept"] < 0.5
    )
