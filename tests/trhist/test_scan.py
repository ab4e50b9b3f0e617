import gzip
import json
import os
import threading
from pathlib import Path

import pytest
from Bio import SeqIO
from support import rows
from trhist.genomes import random_bases, write_fastq

from seqtools import reads, trhist

FLANK = "TTGTCATCTTACTTTGTCTTGATCATGCTT"


def tables(folder):
    return {p.name: p.read_bytes() for p in folder.iterdir() if p.name != "summary.json"}


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.fixture(scope="module")
def example(examples):
    folder = examples / "trhist"
    lanes = [sorted(folder.glob(f"patient_L{lane}_*")) for lane in (1, 2)]
    return lanes, ["--reference", folder / "reference.fa", "--catalog", folder / "catalog.bed"]


def test_the_tables_of_a_scan(run, tmp_path):
    mate = random_bases(150, 1)
    pairs = [["CAG" * 50, mate], [mate, FLANK + "CAG" * 30 + FLANK], ["CAG" * 39, "AT" * 10 + "GG"]]
    run("trhist", "scan", *write_fastq(tmp_path / "x", pairs), "-o", out := tmp_path / "out")
    assert (out / "histogram.tsv").read_text() == (
        "motif\tlength\tcount\nAT\t20\t1\nAGC\t90\t1\nAGC\t117\t1\nAGC\t150\t1\n"
    )
    # The read of 117 bases is filled, but is under 80% of the usual length.
    assert rows(out / "motifs.tsv")[0] == {
        **{"motif": "AGC", "familiar": "CAG", "repeats": "3", "bases": "357", "longest": "150"},
        **{"long_repeats": "3", "full_reads": "1"},
        **{"repeats_per_million": "500000.0000", "full_per_million": "166666.6667"},
    }
    assert rows(out / "reads.tsv.gz")[1] == {
        **{"read": "pair1/2", "end": "2", "motif": "AGC", "position": "31", "length": "90"},
        **{"mutations": "0", "read_length": "150", "left_flank": FLANK, "repeat": "CAG" * 30},
        **{"right_flank": FLANK, "mate": mate, "alignment": "NA", "mate_alignment": "NA"},
    }
    with gzip.open(out / "anchors.fastq.gz", "rt") as file:
        anchors = {record.id: record.seq for record in SeqIO.parse(file, "fastq")}
    assert anchors["pair0/1:1:1:AGC:mate"] == mate
    assert anchors["pair1/2:2:31:AGC:left"] == FLANK
    assert (summary(out)["reads"], summary(out)["bases"]) == (6, 4 * 150 + 117 + 22)


def test_a_read_is_full_by_its_own_length_less_its_adapter(tmp_path):
    adapter = "CAG" * 42 + "AGATCGGAAGAGCACACGTCTGAA"
    pairs = [["CAG" * 50, "CAG" * 40], ["CAG" * 50, adapter], ["CAG" * 45 + "TTGTCATCTTACTTT"] * 2]
    assert (
        trhist.scan(write_fastq(tmp_path / "x", pairs), tmp_path / "out").summary["full_reads"] == 4
    )


def test_reads_without_repeats_leave_tables_with_headers(run, tmp_path, example):
    files = write_fastq(tmp_path / "x", [[random_bases(100, 1), random_bases(100, 2)]])
    run("trhist", "scan", *files, *example[1], "-o", tmp_path / "out", "--report", "--multiqc")
    for name in "histogram.tsv", "motifs.tsv", "reads.tsv.gz", "loci.tsv":
        assert rows(tmp_path / "out" / name) == []
    assert {row["status"] for row in rows(tmp_path / "out" / "catalog.tsv")} == {"no reads"}


def test_the_same_bytes_at_any_threads_and_batch_size(run, tmp_path, example, monkeypatch):
    lanes, options = example
    run("trhist", "scan", *lanes[0], *options, "-t", 1, "-o", tmp_path / "one")
    monkeypatch.setattr(reads, "BLOCK_BYTES", 3_000)
    run("trhist", "scan", *lanes[0], *options, "-t", 2, "-o", tmp_path / "two")
    assert tables(tmp_path / "one") == tables(tmp_path / "two")
    assert summary(tmp_path / "one") == summary(tmp_path / "two")


def test_other_layouts_of_the_same_reads(run, tmp_path, example):
    first, second = (gzip.decompress(path.read_bytes()).splitlines(True) for path in example[0][0])
    woven = (b"".join(first[i : i + 4] + second[i : i + 4]) for i in range(0, len(first), 4))
    (interleaved := tmp_path / "both.fq").write_bytes(b"".join(woven))
    run("trhist", "scan", *example[0][0], "-o", tmp_path / "pairs")
    run(
        "trhist",
        "scan",
        "-",
        "--interleaved",
        "-o",
        tmp_path / "woven",
        stdin=interleaved.read_bytes(),
    )
    assert tables(tmp_path / "pairs") == tables(tmp_path / "woven")
    expected = (tmp_path / "pairs" / "histogram.tsv").read_text()
    unpaired = run("trhist", "scan", interleaved, "-o", "-")
    assert (unpaired.stdout, "give --interleaved" in unpaired.stderr) == (expected, True)
    assert "--interleaved" not in run("trhist", "scan", example[0][0][0], "-o", "-").stderr
    assert run("trhist", "scan", *example[0][0], "--single-end", "-o", "-").stdout == expected

    pipes = [tmp_path / "R1", tmp_path / "R2"]
    for pipe, lines in zip(pipes, (first, second), strict=True):
        os.mkfifo(pipe)
        threading.Thread(target=pipe.write_bytes, args=[b"".join(lines)], daemon=True).start()
    assert run("trhist", "scan", *pipes, "-o", "-").stdout == expected


@pytest.mark.parametrize("is_located_early", [False, True])
def test_merged_lanes_have_the_bytes_of_one_scan(run, tmp_path, example, is_located_early):
    lanes, options = example
    early, late = (options, []) if is_located_early else ([], options[:2])
    run("trhist", "scan", *lanes[0], *lanes[1], *early, *late, "-o", tmp_path / "whole")
    for number, lane in enumerate(lanes, 1):
        run("trhist", "scan", *lane, *early, "--part", f"{number}/2", "-o", tmp_path / str(number))
    run("trhist", "merge", tmp_path / "2", tmp_path / "1", *late, "-o", tmp_path / "merged")
    assert "loci.tsv" in tables(tmp_path / "merged")
    assert tables(tmp_path / "merged") == tables(tmp_path / "whole")
    differing = {
        k for k, v in summary(tmp_path / "whole").items() if summary(tmp_path / "merged")[k] != v
    }
    assert differing == {"command", "inputs"}


def test_locating_later_gives_the_same_loci(run, tmp_path, example):
    lane, reference = example[0][0], example[1][:2]
    run("trhist", "scan", *lane, *reference, "-o", tmp_path / "at once")
    run("trhist", "scan", *lane, "-o", tmp_path / "later", "--report")
    run("trhist", "locate", tmp_path / "later", *reference, "-o", tmp_path / "copy")
    run("trhist", "locate", tmp_path / "later", *reference)
    assert tables(tmp_path / "at once") == tables(tmp_path / "later") == tables(tmp_path / "copy")


def test_merge_refuses_missing_repeated_and_mismatched_parts(run, tmp_path, example, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (first, second), options = example
    for name, words in {
        "1 of 3": [*first, "--part", "1/3"],
        "2 of 3": [*second, "--part", "2/3"],
        "first": first,
        "again": first,
        "short units": [*second, "--max-unit", 6],
        "catalogued": [*second, *options],
    }.items():
        run("trhist", "scan", *words, "-o", name)
    for parts, message in [
        (["1 of 3", "2 of 3"], "part 3/3 is missing"),
        (["1 of 3", "1 of 3"], "repeats part 1/3"),
        (["2 of 3", "first"], "not one of 3 parts"),
        (["first", "again"], "repeats reads"),
        (["first", "short units"], "--max-unit 20 and 6"),
        (["first", "catalogued"], "different catalogs"),
        (["first", "absent"], "no such folder"),
    ]:
        assert message in run("trhist", "merge", *parts, "-o", "merged", code=1).stderr
        assert not Path("merged").exists()
    words = "--case", "1 of 3", "--control", "first"
    assert "merge the parts first" in run("trhist", "compare", *words, code=1).stderr


def test_files_that_make_no_sample_are_refused(run, tmp_path, example):
    (first, second), out = example[0], tmp_path / "out"
    copies = [tmp_path / path.name for path in first]
    for path, copy in zip(first, copies, strict=True):
        copy.write_bytes(path.read_bytes())
    for words, code, message in [
        ([first[0], first[0]], 1, "one file"),
        ([*first, *copies], 1, "holds the same reads"),
        ([first[0], second[0], first[1], second[1]], 1, "is not the mate"),
        ([*first, second[0]], 2, "R1 then R2"),
        ([*first, tmp_path / "absent", second[1]], 1, "absent"),
        ([*first, "--max-unit", 251], 2, "limit of 250"),
        ([*first, "--min-length", 5], 2, "--min-length"),
        ([*first, "--part", "3/2"], 2, "--part"),
        ([*first, *example[1][2:]], 2, "needs --reference"),
    ]:
        assert message in run("trhist", "scan", *words, "-o", out, code=code).stderr
        assert not out.exists()


def test_names_stay_text(run, tmp_path, example):
    names = ['=1+"a",', "<b>é</b>$x$", "NA", "'=quoted"]
    pairs = [[gzip.decompress(path.read_bytes()).decode() for path in example[0][0]]]
    for name in names:
        files = [tmp_path / f"{mate}.fq" for mate in (1, 2)]
        for file, text in zip(files, pairs[0], strict=True):
            file.write_text(text.replace("@patient.", "@" + name))
        scan = trhist.scan(files, tmp_path / "out", reference=example[1][1], force=True)
        for table in "reads", "evidence":
            assert scan.table(table)["read"].str.starts_with(name).all()
            assert not any(
                row["read"].startswith("=") for row in rows(scan.folder / f"{table}.tsv.gz")
            )


def test_an_assembly_is_scanned_and_placed(tmp_path):
    left, right = random_bases(20_000, 1) + "T", "T" + random_bases(20_000, 2)
    (reference := tmp_path / "reference.fa").write_text(f">c\n{left}{'CAG' * 10}{right}\n")
    (assembly := tmp_path / "assembly.fa").write_text(f">tig\n{left}{'CAG' * 60_000}{right}\n")
    (locus,) = trhist.scan(assembly, tmp_path / "out", reference=reference).table("loci").to_dicts()
    assert (locus["start"], locus["size_basis"]) == (20_001, "spanning reads")
    assert locus["size"] == pytest.approx(180_000, abs=10)


def test_a_damaged_scan_is_named(run, tmp_path, example):
    run("trhist", "scan", *example[0][0], "-o", scan := tmp_path / "scan")
    content = gzip.decompress((scan / "reads.tsv.gz").read_bytes())
    for damaged in gzip.compress(content)[:-20], gzip.compress(content[:-300]), b"":
        (scan / "reads.tsv.gz").write_bytes(damaged)
        assert "reads.tsv.gz" in run("trhist", "locate", scan, *example[1][:2], code=1).stderr
